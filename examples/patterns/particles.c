/* Moves 51 MB of particles, using 16 of each one's 128 bytes. The fix keeps the other fields in an
 * array of their own.
 * Pattern: sparse-line in move */
#include "pattern.h"

enum { PARTICLES = 400000, STEPS = 50 };

struct details {
	char name[48];
	double history[8];
};

struct particle {
	double x, speed;
#ifndef FIXED
	struct details details;
#endif
};

static struct particle all[PARTICLES];
#ifdef FIXED
static struct details details[PARTICLES];
#define DETAILS(i) details[i]
#else
#define DETAILS(i) all[i].details
#endif

SEPARATE void move(struct particle *particles, double time)
{
	for (int i = 0; i < PARTICLES; i++)
		particles[i].x += particles[i].speed * time;
}

int main(void)
{
	for (int i = 0; i < PARTICLES; i++) {
		all[i].speed = i & 15;
		DETAILS(i).history[0] = i;
	}
	for (int step = 0; step < STEPS; step++)
		move(all, 0.5);
	printf("%.1f\n", all[5].x + DETAILS(5).history[0]);
}
