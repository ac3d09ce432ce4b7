/* A program that is edited by macros. SHIFT moves its lines down by one, so that each hot line
 * takes the number of another. LOOKUP names a function, and MORE is the percentage of its work. */
#include <stdlib.h>

#ifndef LOOKUP
#define LOOKUP lookup
#endif
#ifndef MORE
#define MORE 100
#endif
#ifndef SHIFT
#define SHIFT 0
#endif

enum { WORDS = 1 << 18, STEPS = 100000 };

static volatile long small[512];

#if SHIFT
#define FIRST_LINE 101
#else
#define FIRST_LINE 100
#endif
#line FIRST_LINE
static __attribute__((noinline)) long LOOKUP(const volatile long *table, unsigned long steps)
{
	long sum = 0;
	for (unsigned long i = 0; i < steps; i++) {
		sum += table[(i * i * 0xd6e8feb86659fd93) >> 46];
		sum += small[i % 512];
	}
	return sum;
}

__attribute__((noinline)) long scan(const volatile long *table)
{
	long sum = 0;
	for (long i = 0; i < WORDS; i++)
		sum += table[i];
	return sum;
}

#ifdef ADDED
__attribute__((noinline)) long added(const volatile long *table)
{
	long sum = 0;
	for (long i = 0; i < WORDS; i += 8)
		sum += table[i];
	return sum;
}
#else
#define added(table) 0
#endif

int main(void)
{
	long *first = calloc(WORDS, sizeof(long));
	long *second = calloc(WORDS, sizeof(long));
	long sum = LOOKUP(first, STEPS / 100 * MORE) + scan(second) + added(second);
	free(first);
	free(second);
	return sum != 0;
}
