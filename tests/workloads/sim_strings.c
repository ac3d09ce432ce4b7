/* Runs x86's repeated moves and stores in many shapes, and prints a hash of what each kind left in
 * memory and in the registers. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

enum { PAGE = 4096, MIDDLE = PAGE / 2 };

static _Alignas(PAGE) union {
	unsigned char bytes[2 * PAGE];
	uint64_t words[2 * PAGE / 8];
} area;
static uint64_t hash;

static void add(uint64_t value)
{
	hash = (hash ^ hash >> 29 ^ value) * UINT64_C(0x9e3779b97f4a7c15);
}

#define DEFINE(name, code)                                                     \
	static void name(unsigned char *to, unsigned char *from, size_t count) \
	{                                                                      \
		__asm__ volatile(code "; cld"                                  \
				 : "+D"(to), "+S"(from), "+c"(count)           \
				 : "a"(UINT64_C(0x0123456789abcdef) + hash)    \
				 : "memory");                                  \
		add(to - area.bytes);                                          \
		add(from - area.bytes);                                        \
		add(count);                                                    \
	}

DEFINE(move_1, "rep movsb")
DEFINE(move_2, "rep movsw")
DEFINE(move_4, "rep movsl")
DEFINE(move_8, "rep movsq")
DEFINE(store_1, "rep stosb")
DEFINE(store_2, "rep stosw")
DEFINE(store_4, "rep stosl")
DEFINE(store_8, "rep stosq")
DEFINE(move_back, "std; rep movsb")
DEFINE(store_back, "std; rep stosq")

static void add_and_refill(size_t first, size_t end)
{
	for (size_t i = first / 8; i < end / 8; i++) {
		add(area.words[i]);
		area.words[i] = hash;
	}
}

static void allow(int number)
{
	(void)number;
	/* NOLINTNEXTLINE(bugprone-signal-handler): on Linux it is a plain system call */
	mprotect(area.bytes + PAGE, PAGE, PROT_READ | PROT_WRITE);
}

int main(void)
{
	static void (*const kinds[])(unsigned char *, unsigned char *,
				     size_t) = { move_1,  move_2,  move_4,  move_8,    store_1,
						 store_2, store_4, store_8, move_back, store_back };
	static const int counts[] = { 0, 7, 8, 9, 16, 33, 63, 64, 65, 127, 128, 150 };
	static const int distances[] = { -700, -65, -64, -63, -1, 0, 1, 63, 64, 65, 100, 700 };
	for (size_t kind = 0; kind < sizeof(kinds) / sizeof(*kinds); kind++) {
		for (int i = 0; i < 12 * 12; i++) {
			unsigned char *to = area.bytes + MIDDLE + i * 7 % 64;
			kinds[kind](to, to + distances[i / 12], counts[i % 12]);
			add_and_refill(0, PAGE);
		}
		printf("%zu %lx\n", kind, hash);
	}
	/* A move goes on after a fault in its store, and in its load. */
	signal(SIGSEGV, allow);
	for (int loads = 0; loads < 2; loads++) {
		unsigned char *across = area.bytes + PAGE - 301;
		mprotect(area.bytes + PAGE, PAGE, PROT_NONE);
		move_1(loads ? area.bytes : across, loads ? across : area.bytes, 1000);
		add_and_refill(0, sizeof(area));
		printf("fault %lx\n", hash);
	}
}
