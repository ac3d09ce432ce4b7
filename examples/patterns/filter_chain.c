/* Applies 16 filters to 48 MB, each to the whole before the next begins. The fix does the same work
 * on a block of 16 KiB at a time, which stays in L1.
 * Pattern: repeated-pass in apply */
#include "pattern.h"

enum { LENGTH = 12 << 20, FILTERS = 16 };
#ifdef FIXED
enum { BLOCK = 4096 };
#else
enum { BLOCK = LENGTH };
#endif

SEPARATE void apply(uint32_t *samples, uint32_t offset)
{
	for (int i = 0; i < BLOCK; i += 8)
		for (int lane = 0; lane < 8; lane++)
			samples[i + lane] += offset;
}

int main(void)
{
	static uint32_t samples[LENGTH];
	for (int i = 0; i < LENGTH; i++)
		samples[i] = i;
	for (int start = 0; start < LENGTH; start += BLOCK)
		for (int filter = 0; filter < FILTERS; filter++)
			apply(samples + start, filter);
	printf("%u\n", samples[LENGTH - 5]);
}
