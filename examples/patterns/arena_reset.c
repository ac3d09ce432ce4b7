/* An arena gives its 256 KiB back to the kernel after each request, and the next one faults them in
 * again. The fix keeps the pages.
 * Pattern: page-churn in serve */
#include <sys/mman.h>

#include "pattern.h"

enum { WORDS = 1 << 15, REQUESTS = 1000 };

SEPARATE uint64_t serve(uint64_t *arena, uint64_t request)
{
	uint64_t sum = 0;
	for (int i = 0; i < WORDS; i++) {
		arena[i] = request ^ i;
		sum += arena[i / 2];
	}
	return sum;
}

int main(void)
{
	static uint64_t arena[WORDS] __attribute__((aligned(1 << 16)));
	uint64_t total = 0;
	for (int request = 0; request < REQUESTS; request++) {
		total += serve(arena, request);
#ifndef FIXED
		if (madvise(arena, sizeof(arena), MADV_DONTNEED)) {
			perror("madvise");
			return 1;
		}
#endif
	}
	printf("%llu\n", (unsigned long long)total);
}
