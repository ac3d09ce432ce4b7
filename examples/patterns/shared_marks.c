/* Two threads mark the values that they draw in one small table, with stores that take no lock.
 * Nearly every mark is there already. The fix looks before it stores, so that both can keep the
 * lines.
 * Pattern: true-sharing in mark */
#include "pattern.h"
#include "two_threads.h"

enum { VALUES = 512, DRAWS = 4000000 };

SEPARATE void *mark(void *argument)
{
	char *seen = argument;
	uint64_t state = 1;
	for (int i = 0; i < DRAWS; i++) {
		char *flag = &seen[random_below(&state, VALUES)];
#ifdef FIXED
		if (__atomic_load_n(flag, __ATOMIC_RELAXED))
			continue;
#endif
		__atomic_store_n(flag, 1, __ATOMIC_RELAXED);
	}
	return NULL;
}

int main(void)
{
	static char seen[VALUES] __attribute__((aligned(128)));
	run_two_threads(mark, seen, seen);
	int count = 0;
	for (int i = 0; i < VALUES; i++)
		count += seen[i];
	printf("%d\n", count);
}
