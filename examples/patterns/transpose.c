/* Transposes a 23 MB matrix a row at a time, so that each store goes to another line and page.
 * Swapping the loops would only move the stride to the loads. The fix works in tiles.
 * Pattern: large-stride in transpose */
#include "pattern.h"

enum { SIDE = 2400, TILE = 100, ROUNDS = 6 };

SEPARATE void transpose(float *to, const float *from, long side)
{
#ifdef FIXED
	for (long top = 0; top < side; top += TILE)
		for (long left = 0; left < side; left += TILE)
			for (long c = left; c < left + TILE; c++)
				for (long r = top; r < top + TILE; r++)
					to[c * side + r] = from[r * side + c];
#else
	for (long r = 0; r < side; r++)
		for (long c = 0; c < side; c++)
			to[c * side + r] = from[r * side + c];
#endif
}

int main(void)
{
	float *from = zeroed(SIDE * SIDE, sizeof(*from)), *to = zeroed(SIDE * SIDE, sizeof(*to));
	for (int i = 0; i < SIDE * SIDE; i++)
		from[i] = i;
	for (int round = 0; round < ROUNDS; round++)
		transpose(to, from, SIDE);
	printf("%.0f\n", to[5]);
	free(from);
	free(to);
}
