/* A library with an allocator of its own, whose functions have jemalloc's or mimalloc's names after
 * PREFIX; and, without PREFIX, a program that loads such libraries. See pools.c for TOUCH(). */
#include <dlfcn.h>
#include <stddef.h>

#ifdef PREFIX
#define JOIN(prefix, name) prefix##name
#define WITH(prefix, name) JOIN(prefix, name)
#define OWN(name) WITH(PREFIX, name)
#define HIDDEN __attribute__((noinline, visibility("hidden")))
#define TOUCH(block, site) (*(volatile char *)(block) = 1)

static char memory[4096];
static volatile size_t used;

HIDDEN void *OWN(mallocx)(size_t size, int flags)
{
	used += size + flags;
	return memory + used - size;
}

HIDDEN void OWN(sdallocx)(void *block, size_t size, int flags)
{
	used -= block ? size + flags : 0;
}

HIDDEN void *OWN(malloc)(size_t size)
{
	return (char *)OWN(mallocx)(size + 16, 0) + 16;
}

HIDDEN void OWN(free)(void *block)
{
	OWN(sdallocx)((char *)block - 16, used, 0);
}

/* As zlib's callers have it, which is no function of theirs. */
HIDDEN void *zalloc(void *opaque, size_t size)
{
	return opaque ?: memory + size;
}

void run(void)
{
	char *block = OWN(malloc)(100);
	TOUCH(block + 99, run);
	TOUCH(block + 100, nothing);
	TOUCH(block - 1, nothing);
	OWN(free)(block);
	TOUCH(block, nothing);
	block = zalloc(NULL, 2000);
	TOUCH(block, nothing);
}
#else
int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		((void (*)(void))dlsym(library, "run"))();
		dlclose(library);
	}
}
#endif
