/* libFuzzer's entry points, for the target that FUZZ_TARGET names. The program then runs in the
 * scratch folder, so libFuzzer must be given absolute paths. */
#include <stdio.h>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

static const struct fuzz_target *target = fuzz_targets;

int LLVMFuzzerInitialize(const int *argc UNUSED, char ***argv UNUSED)
{
	const char *name = getenv("FUZZ_TARGET") ?: "";
	while (target->name && !str_eq(target->name, name))
		target++;
	if (!target->name) {
		fprintf(stderr, "FUZZ_TARGET must name a row of tests/fuzz/targets.c\n");
		exit(EXIT_FAILURE);
	}
	fuzz_start();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_run(target, data, size, false);
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed UNUSED)
{
	size_t fixed = fuzz_fixed_size(target, data, size);
	if (fixed && (fixed == size || fixed >= room))
		return size;
	return fixed + LLVMFuzzerMutate(data + fixed, size - fixed, room - fixed);
}
