/* No memory fault: the time goes on a branch that cannot be predicted. FIXED does without the
 * branch, and so is faster for a reason that lies outside memory.
 * Pattern: none in keep_small */
#include "pattern.h"

enum { DRAWS = 2048, ROUNDS = 8000, LIMIT = 1000 };

SEPARATE int keep_small(uint32_t *kept, uint64_t state)
{
	int count = 0;
	for (int i = 0; i < DRAWS; i++) {
		uint32_t value = random_below(&state, 2 * LIMIT);
#ifdef FIXED
		kept[count] = value;
		count += value < LIMIT;
#else
		if (value < LIMIT)
			kept[count++] = value;
#endif
	}
	return count;
}

int main(void)
{
	static uint32_t kept[DRAWS];
	long total = 0;
	for (int round = 0; round < ROUNDS; round++)
		total += keep_small(kept, round);
	printf("%ld\n", total + kept[5]);
}
