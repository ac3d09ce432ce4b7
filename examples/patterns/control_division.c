/* No memory fault: the time goes on a chain of divisions. FIXED masks instead, as the divisor is a
 * power of two, and so is faster for a reason that lies outside memory.
 * Pattern: none in scramble */
#include "pattern.h"

enum { LENGTH = 2048, ROUNDS = 8000 };

SEPARATE uint32_t scramble(const uint32_t *values, uint32_t hash, uint32_t modulus)
{
	for (int i = 0; i < LENGTH; i++) {
#ifdef FIXED
		hash = (hash * 40503 + values[i]) & (modulus - 1);
#else
		hash = (hash * 40503 + values[i]) % modulus;
#endif
	}
	return hash;
}

int main(void)
{
	uint32_t *values = shuffled(LENGTH), hash = 1;
	for (int round = 0; round < ROUNDS; round++)
		hash = scramble(values, hash, 1 << 20);
	printf("%u\n", hash);
	free(values);
}
