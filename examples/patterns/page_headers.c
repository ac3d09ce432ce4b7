/* Visits a header in each of 4,096 buffers. The headers fit L2, but each is on a page of its own,
 * and the TLB holds fewer. The fix asks for transparent huge pages.
 * Pattern: tlb in visit */
#include <sys/mman.h>

#include "pattern.h"

enum { BUFFERS = 4096, VISITS = 6000000, HUGE_PAGE = 1 << 21 };

struct buffer {
	uint32_t next;
	char bytes[4156]; /* a page and a line in all, so that the headers use every set */
};

SEPARATE uint32_t visit(const struct buffer *buffers)
{
	uint32_t at = 0;
	for (int i = 0; i < VISITS; i++)
		at = buffers[at].next;
	return at;
}

int main(void)
{
	size_t size = (BUFFERS * sizeof(struct buffer) / HUGE_PAGE + 1) * HUGE_PAGE;
	struct buffer *buffers = checked(aligned_alloc(HUGE_PAGE, size));
#ifdef FIXED
	if (madvise(buffers, size, MADV_HUGEPAGE))
		perror("no huge pages");
#endif
	uint32_t *order = shuffled(BUFFERS);
	for (int i = 0; i < BUFFERS; i++)
		buffers[order[i]].next = order[(i + 1) % BUFFERS];
	printf("%u\n", visit(buffers));
	free(order);
	free(buffers);
}
