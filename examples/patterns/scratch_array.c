/* Allocates and frees a 40 MB scratch array at each step. malloc gives it back to the kernel, so
 * every page faults again. The fix keeps the array.
 * Pattern: page-churn in fill */
#include "pattern.h"

enum { LENGTH = 5000000, STEPS = 8 };

SEPARATE long fill(long *scratch, long step)
{
	for (long i = 0; i < LENGTH; i++)
		scratch[i] = i + step;
	return scratch[step];
}

int main(void)
{
	long total = 0, *scratch = NULL;
	for (int step = 0; step < STEPS; step++) {
		if (!scratch)
			scratch = checked(malloc(LENGTH * sizeof(*scratch)));
		total += fill(scratch, step);
#ifndef FIXED
		free(scratch);
		scratch = NULL;
#endif
	}
	printf("%ld\n", total);
	free(scratch);
}
