// A pool in C++, and an allocator that is linked in. See pools.c for TOUCH().
//
// Record it with --alloc-fn store::Pool::take --free-fn store::Pool::clear.
#include <cstdlib>
#include <new>

#define APART __attribute__((noinline))
#define TOUCH(block, site) (*reinterpret_cast<volatile char *>(block) = 1)
#define SITE(name, call)                                       \
	APART char *name(size_t size)                          \
	{                                                      \
		void *block = call;                            \
		__asm__ volatile("" ::"r"(block), "r"(#name)); \
		return static_cast<char *>(block);             \
	}

extern "C" {
__attribute__((weak)) void *mallocx(size_t size, int flags);
__attribute__((weak)) void sdallocx(void *block, size_t size, int flags);
}

namespace store
{
struct Pool {
	char *start;
	size_t used, room;

	APART void *take(size_t size)
	{
		if (used + size > room)
			throw std::bad_alloc();
		used += size;
		return start + used - size;
	}

	APART void clear()
	{
		used = 0;
	}
} pool;
} // namespace store

static void *aligned(size_t size)
{
	void *block;
	return posix_memalign(&block, 64, size) ? nullptr : block;
}

static void *old;

SITE(by_new, new char[size])
SITE(zeroed, calloc(4, size))
SITE(grown, realloc(old, size))
SITE(by_own_name, mallocx ? mallocx(size, 0) : malloc(size))
SITE(taken, store::pool.take(size))
SITE(refused, store::pool.take(size))

APART char *with_alignment(size_t size)
{
	char *volatile block = static_cast<char *>(aligned(size));
	return block;
}

int main()
{
	char *a = by_new(1000);
	TOUCH(a + 999, by_new);
	store::pool = { a, 0, 1000 };
	try {
		refused(2000);
	} catch (const std::bad_alloc &) {
		taken(100);
	}
	TOUCH(a + 99, taken);
	TOUCH(a + 100, by_new);
	store::pool.clear();
	TOUCH(a, by_new);
	delete[] a;

	old = a = zeroed(250);
	TOUCH(a + 999, zeroed);
	a = grown(5000);
	TOUCH(a + 4999, grown);
	free(a);
	a = by_own_name(5000);
	TOUCH(a, by_own_name);
	sdallocx ? sdallocx(a, 5000, 0) : free(a);
	a = with_alignment(5000);
	TOUCH(a, aligned);
	free(a);
}
