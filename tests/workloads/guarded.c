/* A library that protects parts of its .bss, and touches what lies around and in them. */
#include <stdlib.h>
#include <sys/mman.h>

enum { PIECE = 1 << 17 };

struct {
	char below[PIECE], guard[PIECE], above[PIECE], sealed[PIECE], reopened[PIECE], top[PIECE];
} pieces __attribute__((aligned(1 << 16)));

static void protect(char *piece, int protection)
{
	if (mprotect(piece, PIECE, protection) != 0)
		abort();
}

#define READER(name)                                              \
	__attribute__((noinline)) int read_##name(void)           \
	{                                                         \
		return *(volatile char *)&pieces.name[PIECE / 2]; \
	}
READER(below)
READER(above)
READER(sealed)
READER(reopened)
READER(top)

int main(void)
{
	protect(pieces.guard, PROT_NONE);
	protect(pieces.reopened, PROT_READ);
	protect(pieces.reopened, PROT_READ | PROT_WRITE);
	int sum = read_below() + read_above() + read_reopened();
	protect(pieces.sealed, PROT_READ);
	return sum + read_sealed() + read_top();
}
