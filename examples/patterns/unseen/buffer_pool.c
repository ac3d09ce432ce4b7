/* Look-ups in a database buffer pool read one slot in each page they visit. The slots fit in the
 * caches, but the pages are too many for the TLB. The fix asks for huge pages.
 *
 * Pattern: tlb in descend
 */
#include "../pattern.h"

#include <sys/mman.h>

enum { PAGES = 12288, PAGE = 16384, HUGE_PAGE = 2 << 20, LOOKUPS = 60000, DEPTH = 64 };

static inline uint32_t *slot(char *pool, uint32_t page)
{
	return (uint32_t *)(pool + (size_t)page * PAGE + (page * 0x9e3779b1U >> 24) * 64);
}

SEPARATE uint32_t descend(char *pool, uint32_t page)
{
	for (int level = 0; level < DEPTH; level++)
		page = *slot(pool, page);
	return page;
}

int main(void)
{
	char *pool = checked(aligned_alloc(HUGE_PAGE, (size_t)PAGES * PAGE));
#ifdef FIXED
	madvise(pool, (size_t)PAGES * PAGE, MADV_HUGEPAGE);
#endif
	uint32_t *child = shuffled(PAGES);
	for (uint32_t page = 0; page < PAGES; page++)
		*slot(pool, page) = child[page];
	uint64_t total = 0;
	for (int i = 0; i < LOOKUPS; i++)
		total += descend(pool, (total + i) % PAGES);
	printf("%lu\n", total);
	free(child);
	free(pool);
}
