/* For heap_escapes.c: a library that allocates and frees for its caller. With OWN_MALLOC it is an
 * allocator too, which keeps one large block for its next caller. */
#include <stdlib.h>

#ifdef OWN_MALLOC
void *__libc_malloc(size_t size);

enum { LARGE = 1 << 20 };
static char large[LARGE];

void *malloc(size_t size)
{
	return size == LARGE ? large : __libc_malloc(size);
}

void free(void *block)
{
	(void)block;
}
#endif

void *obtain(size_t size)
{
	void *volatile block = malloc(size);
	return block;
}

void recycle(void *block)
{
	free(block);
}
