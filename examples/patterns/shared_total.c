/* Two threads add every draw to one atomic total. Padding cannot help. The fix sums in each thread,
 * and adds to the total once.
 * Pattern: true-sharing in add_draws */
#include "pattern.h"
#include "two_threads.h"

enum { DRAWS = 5000000 };

SEPARATE void *add_draws(void *argument)
{
	unsigned long *total = argument;
	uint64_t state = 1;
#ifdef FIXED
	unsigned long sum = 0;
	for (int i = 0; i < DRAWS; i++)
		sum += random_below(&state, 100);
	__atomic_fetch_add(total, sum, __ATOMIC_RELAXED);
#else
	for (int i = 0; i < DRAWS; i++)
		__atomic_fetch_add(total, random_below(&state, 100), __ATOMIC_RELAXED);
#endif
	return NULL;
}

int main(void)
{
	static unsigned long total;
	run_two_threads(add_draws, &total, &total);
	printf("%lu\n", total);
}
