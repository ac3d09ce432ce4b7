/* Two threads count atomically in neighbouring words. Each also glances at the other's count once
 * in 1,024 steps, which costs little. The fix gives each counter its own lines.
 * Pattern: false-sharing in count */
#include "pattern.h"
#include "two_threads.h"

enum { STEPS = 5000000 };

static struct counter {
	unsigned steps, seen;
#ifdef FIXED
	char padding[120];
#endif
} counters[2] __attribute__((aligned(128)));

SEPARATE void *count(void *argument)
{
	struct counter *mine = argument, *other = &counters[mine == counters];
	for (int i = 0; i < STEPS; i++) {
		__atomic_fetch_add(&mine->steps, 1, __ATOMIC_RELAXED);
		if (i % 1024 == 0)
			mine->seen = __atomic_load_n(&other->steps, __ATOMIC_RELAXED);
	}
	return NULL;
}

int main(void)
{
	run_two_threads(count, &counters[0], &counters[1]);
	printf("%u\n", counters[0].steps + counters[1].steps);
}
