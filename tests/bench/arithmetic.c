/* arithmetic KERNEL ROUNDS: floating-point loops that compilers turn into fused multiply-adds. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 128, LENGTH = 2048, SUMS = 16, BODIES = 256 };

static double a[SIDE][SIDE], b[SIDE][SIDE], c[SIDE][SIDE];
static float u[LENGTH], v[LENGTH];
static struct body {
	double at[3], speed[3], mass;
} bodies[BODIES];

static double matrix(void)
{
	for (int i = 0; i < SIDE; i++)
		for (int k = 0; k < SIDE; k++)
			for (int j = 0; j < SIDE; j++)
				c[i][j] += a[i][k] * b[k][j];
	return c[1][2];
}

static double dot(void)
{
	float sums[SUMS] = { 0 };
	for (int pass = 0; pass < 1000; pass++)
		for (int i = 0; i < LENGTH; i += SUMS)
			for (int j = 0; j < SUMS; j++)
				sums[j] += u[i + j] * v[i + j];
	double sum = 0;
	for (int j = 0; j < SUMS; j++)
		sum += sums[j];
	return sum;
}

static double nbody(void)
{
	for (struct body *p = bodies; p < bodies + BODIES; p++) {
		for (const struct body *q = bodies; q < bodies + BODIES; q++) {
			double apart[3], square = 0.01;
			for (int i = 0; i < 3; i++) {
				apart[i] = q->at[i] - p->at[i];
				square += apart[i] * apart[i];
			}
			double pull = q->mass / (square * sqrt(square));
			for (int i = 0; i < 3; i++)
				p->speed[i] += apart[i] * pull;
		}
	}
	for (struct body *p = bodies; p < bodies + BODIES; p++)
		for (int i = 0; i < 3; i++)
			p->at[i] += 0.001 * p->speed[i];
	return bodies->at[0];
}

/* Nothing but arithmetic on registers. */
static double polynomial(void)
{
	double sum = 0;
	for (int i = 0; i < 100000; i++) {
		double x = i * 1e-5, y = 0.3;
		for (int power = 0; power < 12; power++)
			y = y * x + 0.7;
		sum += y;
	}
	return sum;
}

static double libm(void)
{
	double sum = 0;
	for (int i = 1; i < 10000; i++)
		sum += exp(i * 1e-4) + log(i) + sin(i) + pow(i, 0.3);
	return sum;
}

static void fill(void)
{
	for (int i = 0; i < SIDE; i++)
		for (int j = 0; j < SIDE; j++)
			a[i][j] = drand48(), b[i][j] = drand48();
	for (int i = 0; i < LENGTH; i++)
		u[i] = (float)drand48(), v[i] = (float)drand48();
	for (int i = 0; i < BODIES; i++)
		bodies[i] = (struct body){ { drand48(), drand48(), drand48() }, .mass = drand48() };
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		double (*volatile run)(void);
	} kernels[] = { { "matrix", matrix },
			{ "dot", dot },
			{ "nbody", nbody },
			{ "polynomial", polynomial },
			{ "libm", libm } };
	fill();
	for (size_t i = 0; argc == 3 && i < sizeof(kernels) / sizeof(*kernels); i++) {
		if (strcmp(argv[1], kernels[i].name) != 0)
			continue;
		double sum = 0;
		for (long rounds = strtol(argv[2], NULL, 10); rounds > 0; rounds--)
			sum += kernels[i].run();
		printf("%a\n", sum);
		return 0;
	}
	fputs("usage: arithmetic matrix|dot|nbody|polynomial|libm ROUNDS\n", stderr);
	return 2;
}
