/* The potential energy of a small star cluster. Nothing is wrong: the stars fit in the first cache
 * and square roots set the pace. FIXED only unrolls the loop.
 *
 * Pattern: none in potential
 */
#include "../pattern.h"

#include <math.h>

enum { STARS = 400, STEPS = 130 };

static struct star {
	double x, y, z, mass;
} stars[STARS];

SEPARATE double potential(double softening)
{
	double energy = 0;
	for (int i = 0; i < STARS; i++) {
#ifdef FIXED
#pragma GCC unroll 2
#endif
		for (int j = 0; j < i; j++) {
			double x = stars[i].x - stars[j].x, y = stars[i].y - stars[j].y;
			double z = stars[i].z - stars[j].z;
			energy -= stars[i].mass * stars[j].mass /
				  sqrt(x * x + y * y + z * z + softening);
		}
	}
	return energy;
}

int main(void)
{
	uint64_t seed = 8;
	for (int i = 0; i < STARS; i++) {
		stars[i].x = random_below(&seed, 1000);
		stars[i].y = random_below(&seed, 1000);
		stars[i].z = random_below(&seed, 1000);
		stars[i].mass = 1 + i % 5;
	}
	double total = 0;
	for (int step = 1; step <= STEPS; step++)
		total += potential(step);
	printf("%.2f\n", total);
}
