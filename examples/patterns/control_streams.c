/* No fault: a dense pass over four arrays, which uses every byte that it fetches. They come from
 * one call of calloc, and FIXED only gives each a call of its own.
 * Pattern: none in blend */
#include "pattern.h"

enum { LENGTH = 1000000, ROUNDS = 30 };

SEPARATE void blend(double *out, const double *a, const double *b, const double *c)
{
	for (int i = 0; i < LENGTH; i++)
		out[i] = a[i] * b[i] + c[i];
}

SEPARATE void allocate(double **arrays, int count)
{
	for (int k = 0; k < count; k++)
		arrays[k] = zeroed(LENGTH, sizeof(double));
}

int main(void)
{
	double *arrays[4];
#ifdef FIXED
	arrays[0] = zeroed(LENGTH, sizeof(double));
	arrays[1] = zeroed(LENGTH, sizeof(double));
	arrays[2] = zeroed(LENGTH, sizeof(double));
	arrays[3] = zeroed(LENGTH, sizeof(double));
#else
	allocate(arrays, 4);
#endif
	for (int i = 0; i < LENGTH; i++)
		arrays[1][i] = arrays[2][i] = arrays[3][i] = i;
	for (int round = 0; round < ROUNDS; round++)
		blend(arrays[0], arrays[1], arrays[2], arrays[3]);
	printf("%.0f\n", arrays[0][5]);
	for (int k = 0; k < 4; k++)
		free(arrays[k]);
}
