/* Sums the columns of a matrix that fits L2, a column at a time. Each step is a row of 320 bytes,
 * so every load misses L1. The fix swaps the loops.
 * Pattern: large-stride in sum_columns */
#include "pattern.h"

enum { ROWS = 1200, COLUMNS = 80, ROUNDS = 500 };

static float matrix[ROWS][COLUMNS], totals[COLUMNS];

SEPARATE void sum_columns(int rows)
{
#ifdef FIXED
	for (int r = 0; r < rows; r++)
		for (int c = 0; c < COLUMNS; c++)
			totals[c] += matrix[r][c];
#else
	for (int c = 0; c < COLUMNS; c++)
		for (int r = 0; r < rows; r++)
			totals[c] += matrix[r][c];
#endif
}

int main(void)
{
	for (int r = 0; r < ROWS; r++)
		for (int c = 0; c < COLUMNS; c++)
			matrix[r][c] = (r ^ c) & 7;
	for (int round = 0; round < ROUNDS; round++)
		sum_columns(ROWS);
	printf("%.0f\n", totals[5]);
}
