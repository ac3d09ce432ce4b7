#include "record/sources/sim/calibrate.h"

#include <errno.h>
#include <math.h>
#include <sys/mman.h>
#include <time.h>

#include "base/human.h"
#include "record/sources/sim/model/sampler.h"

enum {
	SMALLEST_SET = 8 << 10,
	FINE_STEPS_UP_TO = 32 << 20,
	USUAL_LARGEST_SET = 256 << 20,
	LARGEST_SET = 1 << 30,
	LOADS = 200000,
	MOST_WARMING_LOADS = 1 << 20,
	ADDITIONS = 1 << 22,
	TRIES = 5, /* the median counts */
};

static double cpu_nanoseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare_doubles(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

static double median(double tries[TRIES])
{
	qsort(tries, TRIES, sizeof(*tries), compare_doubles);
	return tries[TRIES / 2];
}

/* An addition that waits for the one before takes a cycle on every CPU. */
static double measure_ghz(void)
{
	double tries[TRIES];
	for (int try = 0; try < TRIES; try++) {
		uint64_t sum = 0, step = 1;
		__asm__ volatile("" : "+r"(step));
		double start = cpu_nanoseconds();
#pragma GCC unroll 16
		for (int i = 0; i < ADDITIONS; i++) {
			sum += step;
			__asm__ volatile("" : "+r"(sum));
		}
		tries[try] = ADDITIONS / (cpu_nanoseconds() - start);
	}
	return median(tries);
}

/* Grows one cycle through all the lines from `old` lines to `count`, by putting each new line after
 * a random one. Every order is equally likely, so no prefetcher can follow. */
static void grow_ring(char *memory, size_t line, size_t old, size_t count, uint64_t *random)
{
	for (size_t i = old; i < count; i++) {
		void **added = (void **)(memory + i * line);
		void **before = (void **)(memory + (i ? sim_random(random) % i : 0) * line);
		*added = *before;
		*before = added;
	}
}

static void *chase(void *at, size_t loads)
{
	for (size_t i = 0; i < loads; i++)
		at = *(void *volatile *)at;
	return at;
}

static double measure_load(void *ring, size_t lines)
{
	double tries[TRIES];
	ring = chase(ring, MIN(2 * lines, MOST_WARMING_LOADS));
	for (int try = 0; try < TRIES; try++) {
		double start = cpu_nanoseconds();
		ring = chase(ring, LOADS);
		tries[try] = (cpu_nanoseconds() - start) / LOADS;
	}
	return median(tries);
}

/* What the model's TLBs add to a load of such a chase. */
static double translation_cycles(const struct sim_geometry *geometry, uint64_t bytes)
{
	double pages = (double)bytes / (double)geometry->page;
	double in_first = fmin(1, (double)geometry->tlbs[0].size / pages);
	double in_either = fmax(in_first, fmin(1, (double)geometry->tlbs[1].size / pages));
	return (in_either - in_first) * (double)geometry->tlbs[1].latency +
	       (1 - in_either) * (double)geometry->walk_latency;
}

/* The mean of logs[first..end), and in `error` the squared distances from it. */
static double plateau(const double *logs, size_t first, size_t end, double *error)
{
	double mean = 0;
	for (size_t i = first; i < end; i++)
		mean += logs[i] / (double)(end - first);
	*error = 0;
	for (size_t i = first; i < end; i++)
		*error += (logs[i] - mean) * (logs[i] - mean);
	return mean;
}

/* In the model a chase is served wholly by the first level that holds it, so its latency is a
 * staircase. This finds the staircase with the least relative error, by dynamic programming. */
void calibrate_fit(const struct chase_point *points, size_t count, struct sim_geometry *geometry)
{
	struct sim_shape ram = { 0 }, *levels[SIM_CACHES + 1];
	size_t level_count = 0;
	for (int level = 0; level < SIM_CACHES; level++)
		if (geometry->caches[level].size)
			levels[level_count++] = &geometry->caches[level];
	levels[level_count++] = &ram;
	double logs[MOST_CHASE_POINTS] = { 0 }, error;
	for (size_t i = 0; i < count; i++)
		logs[i] = log(fmax(points[i].cycles - translation_cycles(geometry, points[i].bytes),
				   points[i].cycles / 2));

	/* For the first n levels over the first `end` points: the least error, and the last one's
	 * start. */
	double least[SIM_CACHES + 2][MOST_CHASE_POINTS + 1] = { 0 };
	size_t starts[SIM_CACHES + 2][MOST_CHASE_POINTS + 1] = { 0 };
	for (size_t n = 1; n <= level_count; n++) {
		for (size_t end = n; end <= count; end++) {
			least[n][end] = INFINITY;
			for (size_t start = n - 1; start < (n == 1 ? 1 : end); start++) {
				plateau(logs, start, end, &error);
				if (least[n - 1][start] + error < least[n][end]) {
					least[n][end] = least[n - 1][start] + error;
					starts[n][end] = start;
				}
			}
		}
	}
	for (size_t n = level_count, end = count; n && end; end = starts[n--][end]) {
		double cycles = exp(plateau(logs, starts[n][end], end, &error));
		/* The capacity lies between the last set that fitted and the first that did not. */
		levels[n - 1]->size =
			(points[end - 1].bytes + points[MIN(end, count - 1)].bytes) / 2;
		levels[n - 1]->latency = llround(fmax(cycles, 1));
		while (levels[n - 1] != &ram &&
		       levels[n - 1]->size / geometry->line % levels[n - 1]->ways)
			levels[n - 1]->ways--;
	}
	geometry->remote_latency = geometry->remote_latency * ram.latency / geometry->ram_latency;
	geometry->ram_latency = ram.latency;
}

/* 8K, 12K, 16K, 24K and so on. */
static uint64_t next_size(uint64_t bytes)
{
	if (bytes >= FINE_STEPS_UP_TO)
		return 2 * bytes;
	return bytes % 3 ? bytes / 2 * 3 : bytes / 3 * 4;
}

struct error *calibrate(struct sim_geometry *geometry, FILE *log)
{
	uint64_t largest = USUAL_LARGEST_SET, random = 1;
	while (largest < 4 * geometry->caches[SIM_L3].size && largest < LARGEST_SET)
		largest *= 2;
	char *memory =
		mmap(NULL, largest, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return error_system(errno, "--calibrate needs %s of memory",
				    human_size(largest).text);

	double ghz = measure_ghz();
	geometry->mhz = llround(fmax(ghz * 1000, 1));
	if (log)
		fprintf(log, "memrec: a random pointer chase, measured at %.2f GHz:\n", ghz);
	struct chase_point points[MOST_CHASE_POINTS];
	size_t count = 0, lines = 0;
	for (uint64_t bytes = SMALLEST_SET; bytes <= largest; bytes = next_size(bytes)) {
		grow_ring(memory, geometry->line, lines, bytes / geometry->line, &random);
		lines = bytes / geometry->line;
		double nanoseconds = measure_load(memory, lines);
		points[count++] = (struct chase_point){ bytes, nanoseconds * ghz };
		if (log)
			fprintf(log, "%12s %8.1f ns %6.0f cycles\n", human_size(bytes).text,
				nanoseconds, nanoseconds * ghz);
	}
	munmap(memory, largest);
	calibrate_fit(points, count, geometry);
	return NULL;
}
