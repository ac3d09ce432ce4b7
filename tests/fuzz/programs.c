/* Reports on a program and a trace of it, one part of which is fuzzed: the code, the call frame
 * tables or the samples. The rest of the ELF file stays sound, since reading that is elfutils'
 * work.
 *
 *     fixed part = u32 the program's size, u32 start, u32 size, the program, the trace
 *
 * What follows it is laid over those two, from `start` on and up to that size. */
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

static void run(const struct fuzz_input *input, const char *const *reports, size_t count)
{
	struct cursor in = input->fixed;
	size_t program = cursor_u32(&in), start = cursor_u32(&in), size = cursor_u32(&in);
	struct cursor files = cursor_slice(&in, cursor_left(&in));
	if (!files.size || program > files.size || start > files.size || size > files.size - start)
		abort();
	SCOPED(free_ptr) uint8_t *both = xmalloc(files.size);
	memcpy(both, files.data, files.size);
	memcpy(both + start, input->data, MIN(size, input->size));
	fuzz_write("empty/program", both, program);
	fuzz_write("trace", both + program, files.size - program);
	for (size_t i = 0; i < count; i++)
		if (fuzz_picks(input, i, count))
			fuzz_memrep(reports[i]);
	unlink("empty/program");
}

/* The trace has registers and copies of the stack. */
void fuzz_unwinder(const struct fuzz_input *input)
{
	static const char *const reports[] = {
		"report -i trace -s sym,callers",
		"export -i trace --to memrec -o -",
	};
	run(input, reports, ARRAY_LEN(reports));
}

/* The trace has a block from each chain of calls to malloc(), and a sample on each instruction. */
void fuzz_data_flow(const struct fuzz_input *input)
{
	static const char *const reports[] = {
		"report -i trace -s object,alloc",
		"report -i trace -s type,field",
		"advise -i trace",
		"annotate -i trace",
		"layout -i trace",
	};
	run(input, reports, ARRAY_LEN(reports));
}
