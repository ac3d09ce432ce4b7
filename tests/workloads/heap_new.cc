// Allocates with each kind of new, and touches the blocks. It also serves as a plug-in.
#include <cstdint>
#include <cstdio>
#include <new>

#define KEEP extern "C" __attribute__((noinline))

enum { SIZE = 1 << 20, STEP = 512 };

struct plain {
	char bytes[SIZE];
};

struct alignas(4096) aligned {
	char bytes[SIZE];
};

KEEP void touch(void *block)
{
	for (int i = 0; i < SIZE; i += STEP)
		static_cast<volatile char *>(block)[i] = 1;
}

// NOLINTBEGIN(bugprone-macro-parentheses): it defines a function
#define SITE(name, expression)                     \
	KEEP void *name()                          \
	{                                          \
		void *volatile block = expression; \
		return block;                      \
	}
// NOLINTEND(bugprone-macro-parentheses)

SITE(by_new, new plain)
SITE(by_array, new char[SIZE])
SITE(by_nothrow, new (std::nothrow) plain)
SITE(by_aligned, new aligned)

KEEP int run()
{
	volatile std::size_t too_much = PTRDIFF_MAX;
	try {
		::operator delete(::operator new(too_much));
	} catch (const std::bad_alloc &) {
		std::puts("caught");
	}
	void *blocks[] = { by_new(), by_array(), by_nothrow(), by_aligned() };
	for (void *block : blocks)
		touch(block);
	bool misplaced = reinterpret_cast<std::uintptr_t>(blocks[3]) % alignof(aligned);
	delete static_cast<plain *>(blocks[0]);
	delete[] static_cast<char *>(blocks[1]);
	delete static_cast<plain *>(blocks[2]);
	delete static_cast<aligned *>(blocks[3]);
	std::fflush(stdout);
	return misplaced;
}

int main()
{
	return run();
}
