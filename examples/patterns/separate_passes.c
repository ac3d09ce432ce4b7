/* Scales, shifts and sums 64 MB in three passes, each of which fetches it all from memory. The fix
 * fuses them.
 * Pattern: repeated-pass in normalise */
#include "pattern.h"

enum { LENGTH = 1 << 23, ROUNDS = 4 };

SEPARATE uint64_t normalise(uint64_t *values, int shift, uint64_t offset)
{
	uint64_t sum = 0;
#ifdef FIXED
	for (int i = 0; i < LENGTH; i++) {
		values[i] = (values[i] >> shift) + offset;
		sum += values[i];
	}
#else
	for (int i = 0; i < LENGTH; i++)
		values[i] >>= shift;
	for (int i = 0; i < LENGTH; i++)
		values[i] += offset;
	for (int i = 0; i < LENGTH; i++)
		sum += values[i];
#endif
	return sum;
}

int main(void)
{
	static uint64_t values[LENGTH];
	for (int i = 0; i < LENGTH; i++)
		values[i] = i;
	uint64_t total = 0;
	for (int round = 0; round < ROUNDS; round++)
		total += normalise(values, 1, round);
	printf("%llu\n", (unsigned long long)total);
}
