/* Walks down the columns of a 50 MB matrix, 20,000 bytes at a step. The matrix and the vectors all
 * come from one call of malloc, in ones(). The fix swaps the loops.
 * Pattern: large-stride in weigh_columns */
#include "pattern.h"

enum { SIDE = 2500, ROUNDS = 4 };

SEPARATE double *ones(long count)
{
	double *values = checked(malloc(count * sizeof(*values)));
	for (long i = 0; i < count; i++)
		values[i] = 1;
	return values;
}

SEPARATE void weigh_columns(double *totals, const double *matrix, const double *weights)
{
#ifdef FIXED
	for (long r = 0; r < SIDE; r++)
		for (long c = 0; c < SIDE; c++)
			totals[c] += weights[r] * matrix[r * SIDE + c];
#else
	for (long c = 0; c < SIDE; c++)
		for (long r = 0; r < SIDE; r++)
			totals[c] += weights[r] * matrix[r * SIDE + c];
#endif
}

int main(void)
{
	double *matrix = ones(SIDE * SIDE), *weights = ones(SIDE), *totals = ones(SIDE);
	for (int round = 0; round < ROUNDS; round++)
		weigh_columns(totals, matrix, weights);
	printf("%.0f\n", totals[5]);
	free(matrix);
	free(weights);
	free(totals);
}
