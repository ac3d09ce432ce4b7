/* Updates a 128 MB table at random, and nearly every update needs a page walk. The fix asks for
 * transparent huge pages, which also saves page faults.
 * Pattern: tlb in update */
#include <string.h>
#include <sys/mman.h>

#include "pattern.h"

enum { WORDS = 1 << 24, UPDATES = 10000000, HUGE_PAGE = 1 << 21 };

SEPARATE void update(uint64_t *table)
{
	uint64_t state = 1;
	for (int i = 0; i < UPDATES; i++)
		table[random_below(&state, WORDS)]++;
}

int main(void)
{
	size_t size = WORDS * sizeof(uint64_t);
	uint64_t *table = checked(aligned_alloc(HUGE_PAGE, size));
#ifdef FIXED
	if (madvise(table, size, MADV_HUGEPAGE))
		perror("no huge pages");
#endif
	memset(table, 1, size);
	update(table);
	printf("%llx\n", (unsigned long long)table[5]);
	free(table);
}
