#include "record/sources/sim/calibrate/solve.h"

#include <math.h>

#include "base/util.h"

enum {
	FAULT_UNIT = 4096,
	WINDOW_STEP = 8,
	/* What the model adds to these settings in their loops, in cycles. */
	ADDITION = 1,
	AROUND_LOAD = 2, /* for its address and its result, once nothing runs ahead */
};

/* A cache this close to its stated size has that size: its edge is never sharp. */
static const double SAME_SIZE = 1.5;
/* Lines in one set that take less than this times as long as padded ones do not get in each other's
 * way. */
static const double NO_SLOWER = 1.2;

static void set(uint64_t *setting, double value)
{
	if (!isnan(value))
		*setting = llround(fmin(fmax(value, 0), UINT32_MAX));
}

/* For a setting that others are divided by. */
static void set_positive(uint64_t *setting, double value)
{
	set(setting, value < 1 ? 1 : value);
}

void solve_core(const struct core_times *times, struct sim_geometry *geometry)
{
	struct sim_pipeline *pipeline = &geometry->pipeline;
	set_positive(&pipeline->width, WIDE_INSTRUCTIONS / times->wide);
	/* Half of the guesses are wrong, and each is found out once its byte is loaded. */
	set(&pipeline->mispredict,
	    2 * (times->random_branch - times->regular_branch) - times->in_tlb1 - AROUND_LOAD);
	set(&pipeline->forward, times->counter - ADDITION);
	set(&pipeline->split, times->split_counter - (double)pipeline->forward - ADDITION);
	set(&pipeline->atomic, times->atomic_counter - ADDITION);
	set(&pipeline->same_set[SIM_STORE],
	    times->same_set < NO_SLOWER * times->padded ? 0 : times->same_set);
	set(&geometry->tlbs[1].latency, times->in_tlb2 - times->in_tlb1);
}

/* The share of random accesses to so many bytes that miss the model's first `tlbs` TLBs. */
static double missing_tlbs(const struct sim_geometry *geometry, int tlbs, uint64_t bytes,
			   uint64_t page)
{
	uint64_t entries = MAX(geometry->tlbs[0].size, geometry->tlbs[tlbs - 1].size);
	return fmax(0, 1 - (double)(entries * page) / (double)bytes);
}

static double tlb2_cycles(const struct sim_geometry *geometry, uint64_t bytes, uint64_t page)
{
	return (missing_tlbs(geometry, 1, bytes, page) - missing_tlbs(geometry, 2, bytes, page)) *
	       (double)geometry->tlbs[1].latency;
}

static double walk_cycles(const struct sim_geometry *geometry, uint64_t bytes, uint64_t page)
{
	return missing_tlbs(geometry, 2, bytes, page) * (double)geometry->walk_latency;
}

/* In the model a chase is served wholly by the first level that holds it. */
static double chase_cycles(const struct sim_geometry *geometry, uint64_t bytes)
{
	enum sim_level level = SIM_L1;
	while (level < SIM_RAM && geometry->caches[level].size < bytes)
		level++;
	return (double)sim_level_latency(geometry, level);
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

/* The sets stay a power of two, or strides that collide on the machine would not in the model. */
static void resize(struct sim_shape *cache, uint64_t size, uint64_t line)
{
	if (fabs(log((double)size / (double)cache->size)) <= log(SAME_SIZE))
		return;
	uint64_t way = line;
	while (2 * way * cache->ways <= size)
		way *= 2;
	cache->ways = size / way;
	cache->size = cache->ways * way;
}

/* Finds the staircase with the least relative error, by dynamic programming. */
static void fit_levels(const struct chase_times *times, struct sim_geometry *geometry)
{
	const struct chase_point *points = times->points;
	struct sim_shape ram = { 0 }, *levels[SIM_CACHES + 1];
	size_t level_count = 0, count = times->count;
	for (int level = 0; level < SIM_CACHES; level++)
		if (geometry->caches[level].size)
			levels[level_count++] = &geometry->caches[level];
	levels[level_count++] = &ram;
	double logs[MOST_CHASE_POINTS] = { 0 }, error;
	for (size_t i = 0; i < count; i++) {
		double translation = tlb2_cycles(geometry, points[i].bytes, times->page) +
				     walk_cycles(geometry, points[i].bytes, times->page);
		logs[i] = log(times->has_huge
				      ? points[i].huge
				      : fmax(points[i].small - translation, points[i].small / 2));
	}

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
		set_positive(&levels[n - 1]->latency,
			     exp(plateau(logs, starts[n][end], end, &error)));
		/* The capacity lies between the last set that fitted and the first that did not. */
		if (n < level_count)
			resize(levels[n - 1], (points[end - 1].bytes + points[end].bytes) / 2,
			       geometry->line);
	}
	if (!ram.latency)
		return;
	geometry->remote_latency = geometry->remote_latency * ram.latency / geometry->ram_latency;
	geometry->ram_latency = ram.latency;
	geometry->pipeline.own_l3 = geometry->caches[SIM_L3].size;
}

/* Walks get what small pages take beyond the staircase, by least squares of the relative error. */
static void fit_walks(const struct chase_times *times, struct sim_geometry *geometry)
{
	double products = 0, squares = 0;
	for (const struct chase_point *point = times->points; point < times->points + times->count;
	     point++) {
		if (point->bytes < WALKS_FROM || point->bytes > WALKS_UP_TO)
			continue;
		double walks = missing_tlbs(geometry, 2, point->bytes, times->page) / point->small;
		double rest = chase_cycles(geometry, point->bytes) +
			      tlb2_cycles(geometry, point->bytes, times->page);
		products += walks * (1 - rest / point->small);
		squares += walks * walks;
	}
	if (squares > 0)
		set(&geometry->walk_latency,
		    fmax(products / squares, (double)geometry->tlbs[1].latency));
}

void solve_chases(const struct chase_times *times, struct sim_geometry *geometry)
{
	fit_levels(times, geometry);
	if (times->has_huge)
		fit_walks(times, geometry);
}

/* A miss enters the window once the last that does not fit with it has retired, and the
 * instructions that were still outside have entered. */
static double filled_gather_cycles(double window, double width, double latency, double instructions)
{
	double in_flight = ceil(window / instructions);
	return fmax(instructions / width,
		    (latency + (in_flight * instructions - window) / width) / in_flight);
}

static void fit_window(const struct memory_times *times, struct sim_geometry *geometry)
{
	double least = INFINITY;
	for (int window = WINDOW_STEP; window <= SIM_MAX_WINDOW; window += WINDOW_STEP) {
		double error = 0;
		for (int i = 0; i < FILLERS; i++) {
			double cycles = filled_gather_cycles(
				window, (double)geometry->pipeline.width, times->serial_gather,
				GATHER_INSTRUCTIONS + (SHORTEST_FILLER << i));
			error += pow(log(cycles / times->filled_gathers[i]), 2);
		}
		if (error < least) {
			least = error;
			geometry->pipeline.window = window;
		}
	}
}

/* The whole number by which `cycles` is divided to come closest to `wanted`, as a ratio. */
static double divisor(double cycles, double wanted)
{
	double exact = cycles / wanted, below = floor(exact);
	return exact * exact > below * (below + 1) ? below + 1 : below;
}

/* How many misses overlap goes by the latency that was measured among them, and so in the same
 * conditions. */
void solve_memory(const struct memory_times *times, struct sim_geometry *geometry)
{
	struct sim_pipeline *pipeline = &geometry->pipeline;
	for (int i = 0; i < SIM_CACHES; i++)
		set_positive(&pipeline->bandwidth[i],
			     (double)(geometry->line * geometry->mhz) / times->streams[i]);
	set_positive(&pipeline->miss_buffers, divisor(times->serial_gather, times->huge_gather));
	if (!isnan(times->huge_gather)) {
		double walkers = divisor(walk_cycles(geometry, times->bytes, times->page),
					 times->small_gather);
		/* Walks that hold nothing up show only that there are enough walkers. */
		bool are_enough = times->small_gather < NO_SLOWER * times->huge_gather;
		set_positive(&pipeline->walkers,
			     are_enough ? fmax(walkers, (double)pipeline->walkers) : walkers);
	}
	fit_window(times, geometry);
	set(&pipeline->fault[0], times->small_fault * FAULT_UNIT / (double)times->page);
	set(&pipeline->fault[1], times->huge_fault);
}

/* A core works at full speed while it holds the line, and then waits for it. A plain counter first
 * has to load its index again. */
void solve_sharing(const struct sharing_times *times, struct sim_geometry *geometry)
{
	set_positive(&geometry->contended_latency, times->one_way);
	for (int atomic = 0; atomic < 2; atomic++) {
		double slowdown = times->shared[atomic] / times->alone[atomic];
		double restart =
			atomic ? 0 : (double)geometry->caches[SIM_L1].latency + AROUND_LOAD;
		double hold =
			((double)geometry->contended_latency + restart * slowdown) / (slowdown - 1);
		set(&geometry->pipeline.hold[atomic], slowdown <= 1 ? INFINITY : hold);
	}
}
