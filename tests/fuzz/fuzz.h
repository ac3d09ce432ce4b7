/* Fuzz targets: each takes any bytes, and must neither crash, leak, hang nor exhaust memory.
 *
 * A target is a function and a row in targets.c. libfuzzer.c runs one under libFuzzer, and replay.c
 * runs all on the inputs in regressions/. Files lie in a scratch folder, outside which nothing that
 * an input names can be opened. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/vec.h"

struct fuzz_input {
	const uint8_t *data;
	size_t size;
	const char *text;    /* the same, ended by a NUL */
	bool thorough;	     /* try every report, where fuzzing picks one */
	struct cursor fixed; /* what came before all that, and is never changed */
};

typedef void fuzz_fn(const struct fuzz_input *input);

struct fuzz_target {
	const char *name;
	fuzz_fn *run;
	bool has_fixed_part; /* its inputs start with one, after its size in 32 bits */
};

/* A NULL name ends it. */
extern const struct fuzz_target fuzz_targets[];

fuzz_fn fuzz_native, fuzz_native_columns, fuzz_perf_data, fuzz_spe, fuzz_instructions;
fuzz_fn fuzz_frame_expression, fuzz_unwinder, fuzz_data_flow, fuzz_control, fuzz_link, fuzz_words;
fuzz_fn fuzz_events, fuzz_formula, fuzz_catalog, fuzz_stat_text, fuzz_symbol_lists, fuzz_names;

/* Enters a new scratch folder, which is removed at exit, and discards standard output. */
void fuzz_start(void);
void fuzz_run(const struct fuzz_target *target, const uint8_t *data, size_t size, bool thorough);
/* Where the bytes that may be changed start. */
size_t fuzz_fixed_size(const struct fuzz_target *target, const uint8_t *data, size_t size);
/* Whether to try this one of so many reports. */
bool fuzz_picks(const struct fuzz_input *input, size_t index, size_t count);

/* Makes a file in the scratch folder, with the folders above it. */
void fuzz_write(const char *path, const void *bytes, size_t size);
void fuzz_write_text(const char *path, const char *text);
/* Runs memrep in this process. `command` is a view and its arguments, separated by spaces. */
void fuzz_memrep(const char *command);
/* Only parses it: nothing is recorded. */
void fuzz_memrec_line(const str_vec *words);
/* Runs reports on a trace that was made from the input. */
void fuzz_reports(const struct fuzz_input *input, const void *trace, size_t size);
