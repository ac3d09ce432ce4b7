/* Transposes an 18 MB matrix a row at a time, so that each store goes to another line and page.
 * Swapping the loops would only move the stride to the loads. The fix works in tiles.
 * Pattern: large-stride in transpose */
#include "pattern.h"

enum { SIDE = 1500, TILE = 20, ROUNDS = 10 };

SEPARATE void transpose(double *to, const double *from)
{
#ifdef FIXED
	for (long top = 0; top < SIDE; top += TILE)
		for (long left = 0; left < SIDE; left += TILE)
			for (long c = left; c < left + TILE; c++)
				for (long r = top; r < top + TILE; r++)
					to[c * SIDE + r] = from[r * SIDE + c];
#else
	for (long r = 0; r < SIDE; r++)
		for (long c = 0; c < SIDE; c++)
			to[c * SIDE + r] = from[r * SIDE + c];
#endif
}

int main(void)
{
	double *from = zeroed(SIDE * SIDE, sizeof(*from)), *to = zeroed(SIDE * SIDE, sizeof(*to));
	for (int i = 0; i < SIDE * SIDE; i++)
		from[i] = i;
	for (int round = 0; round < ROUNDS; round++)
		transpose(to, from);
	printf("%.0f\n", to[5]);
	free(from);
	free(to);
}
