/* Multiplies matrices in the textbook's order, whose inner loop walks down a column of the 20 MB
 * right-hand one. The fix swaps the two inner loops.
 * Pattern: large-stride in multiply */
#include "pattern.h"

enum { ROWS = 12, SIDE = 1600 };

SEPARATE void multiply(double *product, const double *left, const double *right)
{
	for (long i = 0; i < ROWS; i++) {
#ifdef FIXED
		for (long k = 0; k < SIDE; k++)
			for (long j = 0; j < SIDE; j++)
				product[i * SIDE + j] += left[i * SIDE + k] * right[k * SIDE + j];
#else
		for (long j = 0; j < SIDE; j++)
			for (long k = 0; k < SIDE; k++)
				product[i * SIDE + j] += left[i * SIDE + k] * right[k * SIDE + j];
#endif
	}
}

int main(void)
{
	static double product[ROWS * SIDE], left[ROWS * SIDE], right[SIDE * SIDE];
	for (int i = 0; i < ROWS * SIDE; i++)
		left[i] = i & 7;
	for (int i = 0; i < SIDE * SIDE; i++)
		right[i] = i & 15;
	multiply(product, left, right);
	printf("%.0f\n", product[ROWS * SIDE - 1]);
}
