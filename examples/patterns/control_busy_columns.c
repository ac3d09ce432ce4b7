/* No fault: it walks down the columns of a matrix, but computes so long on each element that the
 * misses are hidden. FIXED swaps the loops, to no gain.
 * Pattern: none in fold */
#include "pattern.h"

enum { ROWS = 600, COLUMNS = 72, ROUNDS = 40 };

static void stir(uint64_t *hash, uint64_t *sum, uint64_t element)
{
	*sum += element;
	for (int i = 0; i < 16; i++)
		*hash = (*hash ^ *hash >> 29) * 0x9e3779b97f4a7c15;
}

SEPARATE uint64_t fold(const uint64_t *matrix, uint64_t hash)
{
	uint64_t sum = 0;
#ifdef FIXED
	for (int r = 0; r < ROWS; r++)
		for (int c = 0; c < COLUMNS; c++)
			stir(&hash, &sum, matrix[r * COLUMNS + c]);
#else
	for (int c = 0; c < COLUMNS; c++)
		for (int r = 0; r < ROWS; r++)
			stir(&hash, &sum, matrix[r * COLUMNS + c]);
#endif
	return hash + sum;
}

int main(void)
{
	static uint64_t matrix[ROWS * COLUMNS];
	for (int i = 0; i < ROWS * COLUMNS; i++)
		matrix[i] = i;
	uint64_t hash = 1;
	for (int round = 0; round < ROUNDS; round++)
		hash = fold(matrix, hash);
	printf("%llx\n", (unsigned long long)hash);
}
