#include "tests/fuzz/fuzz.h"

const struct fuzz_target fuzz_targets[] = {
	{ "native", fuzz_native },
	{ "native_columns", fuzz_native_columns },
	{ "perf_data", fuzz_perf_data },
	{ "spe", fuzz_spe },
	{ "instructions", fuzz_instructions },
	{ "frame_expression", fuzz_frame_expression },
	{ "events", fuzz_events },
	{ "formula", fuzz_formula },
	{ "catalog", fuzz_catalog },
	{ "stat_text", fuzz_stat_text },
	{ "symbol_lists", fuzz_symbol_lists },
	{ 0 },
};
