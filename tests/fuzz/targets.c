#include "tests/fuzz/fuzz.h"

const struct fuzz_target fuzz_targets[] = {
	{ "native", .run = fuzz_native },
	{ "native_columns", .run = fuzz_native_columns },
	{ "perf_data", .run = fuzz_perf_data },
	{ "spe", .run = fuzz_spe },
	{ "instructions", .run = fuzz_instructions },
	{ "frame_expression", .run = fuzz_frame_expression },
	{ "unwinder", .run = fuzz_unwinder, .has_fixed_part = true },
	{ "data_flow", .run = fuzz_data_flow, .has_fixed_part = true },
	{ "control", .run = fuzz_control },
	{ "link", .run = fuzz_link },
	{ "words", .run = fuzz_words, .has_fixed_part = true },
	{ "names", .run = fuzz_names },
	{ "events", .run = fuzz_events },
	{ "formula", .run = fuzz_formula },
	{ "catalog", .run = fuzz_catalog },
	{ "stat_text", .run = fuzz_stat_text },
	{ "symbol_lists", .run = fuzz_symbol_lists },
	{ 0 },
};
