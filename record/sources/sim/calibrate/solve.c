#include "record/sources/sim/calibrate/solve.h"

#include <math.h>

#include "base/util.h"

enum {
	FAULT_UNIT = 4096,
	WINDOW_STEP = 8,
	FEWEST_L3_WAYS = 16, /* the model knows a line's depth only to a way */
	OWN_L3_STEPS = 256,
	/* What the model adds to these settings in their loops, in cycles. */
	ADDITION = 1,
	AROUND_LOAD = 2, /* for its address and its result, once nothing runs ahead */
};

/* A cache this close to its stated size has that size: its edge is never sharp. */
static const double SAME_SIZE = 1.5;
/* A loop that takes less than this times as long as another is not clearly slower. */
static const double NO_SLOWER = 1.2;
static const double FEWEST_FAR_WALKS = 0.1; /* of a chase's loads */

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

/* The whole number by which `cycles` is divided to come closest to `wanted`, as a ratio. */
static double divisor(double cycles, double wanted)
{
	double exact = cycles / wanted, below = floor(exact);
	return exact * exact > below * (below + 1) ? below + 1 : below;
}

void solve_core(const struct core_times *times, struct sim_geometry *geometry)
{
	struct sim_pipeline *pipeline = &geometry->pipeline;
	set_positive(&pipeline->width, WIDE_INSTRUCTIONS / times->wide);
	/* Half of the guesses are wrong, and each is found out once its byte is loaded. */
	set(&pipeline->mispredict,
	    2 * (times->random_branch - times->regular_branch) - times->in_tlb1 - AROUND_LOAD);
	set(&pipeline->forward, times->counter - ADDITION);
	set(&pipeline->split, times->split_counter - times->plain_counter);
	set(&pipeline->atomic, times->atomic_counter - ADDITION);
	for (enum sim_op op = SIM_LOAD; op < SIM_OPS; op++)
		set(&pipeline->same_set[op],
		    times->same_set[op] < NO_SLOWER * times->padded[op] ? 0 : times->same_set[op]);
	/* An update is a load too. */
	pipeline->same_set[SIM_STORE] =
		MAX(pipeline->same_set[SIM_STORE], pipeline->same_set[SIM_LOAD]);
	set(&geometry->tlbs[1].latency, times->in_tlb2 - times->in_tlb1);
	set(&geometry->walk_latency, times->paged - times->packed);
	set_positive(&pipeline->walkers, divisor((double)geometry->walk_latency, times->column));
	/* Where huge pages save no walks, a walk still takes half as long. */
	double left = (times->paged_huge - times->packed) / (times->paged - times->packed);
	set(&geometry->host_page, left < 0.25 ? HUGE_PAGE : left >= 0.25 ? geometry->page : NAN);
}

/* The share of random accesses to so many bytes that miss the model's first `tlbs` TLBs. */
static double missing_tlbs(const struct sim_geometry *geometry, int tlbs, uint64_t bytes,
			   uint64_t page)
{
	uint64_t entries = MAX(geometry->tlbs[0].size, geometry->tlbs[tlbs - 1].size);
	return fmax(0, 1 - (double)(entries * page) / (double)bytes);
}

/* What translation adds to a random access if every page table is in a cache. */
static double near_cycles(const struct sim_geometry *geometry, uint64_t bytes, uint64_t page)
{
	double walks = missing_tlbs(geometry, 2, bytes, page);
	return (missing_tlbs(geometry, 1, bytes, page) - walks) *
		       (double)geometry->tlbs[1].latency +
	       walks * (double)geometry->walk_latency;
}

/* What it adds in huge pages. */
static double huge_cycles(const struct sim_geometry *geometry, uint64_t bytes, uint64_t page)
{
	if (geometry->host_page >= HUGE_PAGE)
		return 0;
	return near_cycles(geometry, bytes, page) -
	       missing_tlbs(geometry, 2, bytes, page) * (double)geometry->walk_latency / 2;
}

/* The share of random accesses whose page table is in no cache. */
static double far_walks(const struct sim_geometry *geometry, uint64_t bytes, uint64_t page)
{
	return missing_tlbs(geometry, 2, bytes, page) *
	       exp(-(double)(page * SIM_NEAR_WALKS * SIM_PAGES_OF_LINE) / (double)bytes);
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

static bool is_near(uint64_t size, uint64_t other)
{
	return fabs(log((double)size / (double)other)) <= log(SAME_SIZE);
}

/* The sets stay a power of two, or strides that collide on the machine would not in the model. */
static void resize(struct sim_shape *cache, uint64_t size, uint64_t line)
{
	if (is_near(size, cache->size))
		return;
	uint64_t way = line;
	while (2 * way * cache->ways <= size)
		way *= 2;
	cache->ways = size / way;
	cache->size = cache->ways * way;
}

/* A capacity lies between the last set that fitted and the first that did not. */
static uint64_t edge_before(const struct chase_point *point)
{
	return (point[-1].bytes + point->bytes) / 2;
}

/* Finds the staircase with the least relative error, by dynamic programming. Step n is from
 * bounds[n] to before bounds[n + 1]. */
static void fit_staircase(const double *logs, size_t count, size_t steps, size_t *bounds)
{
	/* For the first n steps over the first `end` points: the least error, and the last one's
	 * start. */
	double least[SIM_CACHES + 2][MOST_CHASE_POINTS + 1] = { 0 }, error;
	size_t starts[SIM_CACHES + 2][MOST_CHASE_POINTS + 1] = { 0 };
	for (size_t n = 1; n <= steps; n++) {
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
	bounds[steps] = count;
	for (size_t n = steps; n; n--)
		bounds[n - 1] = starts[n][bounds[n]];
}

/* Chases stay in L3 from point `first` to before `end`. Others on the machine shorten that, but
 * hardly a stream's stay, so L3 ends where a stream's rate is nearer to RAM's. */
static void fit_l3(const struct chase_times *times, size_t first, size_t end,
		   struct sim_geometry *geometry)
{
	const struct chase_point *points = times->points;
	struct sim_shape *l3 = &geometry->caches[SIM_L3];
	double near = points[(first + end) / 2].stream, far = points[times->count - 1].stream;
	uint64_t size = MAX(l3->size, edge_before(&points[end]));
	if (far > NO_SLOWER * near) {
		size_t slow = times->count - 1;
		while (slow > end && points[slow - 1].stream > sqrt(near * far))
			slow--;
		size = edge_before(&points[slow]);
	}
	resize(l3, size, geometry->line);
	while (l3->ways < FEWEST_L3_WAYS && l3->size / l3->ways % (2 * geometry->line) == 0)
		l3->ways *= 2;
}

/* The part of L3 with which the model's chases, from point `first` on, come closest. */
static void fit_own_l3(const struct chase_times *times, const double *logs, size_t first,
		       struct sim_geometry *geometry)
{
	const struct sim_shape *l3 = &geometry->caches[SIM_L3];
	uint64_t way = l3->size / l3->ways;
	double hit = (double)l3->latency, miss = (double)geometry->ram_latency, least = INFINITY;
	for (uint64_t step = OWN_L3_STEPS; step; step--) {
		struct sim_pipeline tried = { .own_l3 = l3->size * step / OWN_L3_STEPS };
		double error = 0;
		for (size_t i = first; i < times->count && times->points[i].bytes <= l3->size;
		     i++) {
			uint64_t depth = (times->points[i].bytes + way - 1) / way * way;
			double cycles = hit + sim_lost_to_others(&tried, depth) * (miss - hit);
			error += pow(log(cycles) - logs[i], 2);
		}
		if (error < least) {
			least = error;
			geometry->pipeline.own_l3 = tried.own_l3;
		}
	}
}

/* The logarithm of a chase's time without its translation. */
static double log_latency(const struct chase_times *times, const struct chase_point *point,
			  const struct sim_geometry *geometry)
{
	double whole = point->huge, translation = huge_cycles(geometry, point->bytes, times->page);
	if (!times->has_huge) {
		whole = point->small;
		translation = near_cycles(geometry, point->bytes, times->page) +
			      far_walks(geometry, point->bytes, times->page) *
				      (double)geometry->pipeline.far_walk;
	}
	return log(fmax(whole - translation, whole / 2));
}

static void fit_levels(const struct chase_times *times, struct sim_geometry *geometry)
{
	const struct chase_point *points = times->points;
	struct sim_shape *caches[SIM_CACHES], *l3 = &geometry->caches[SIM_L3];
	size_t levels = 0, bounds[SIM_CACHES + 2];
	for (int level = 0; level < SIM_CACHES; level++)
		if (geometry->caches[level].size)
			caches[levels++] = &geometry->caches[level];
	double logs[MOST_CHASE_POINTS] = { 0 }, error;
	for (size_t i = 0; i < times->count; i++)
		logs[i] = log_latency(times, &points[i], geometry);
	fit_staircase(logs, times->count, levels + 1, bounds);
	for (size_t n = 0; n < levels; n++) {
		set_positive(&caches[n]->latency,
			     exp(plateau(logs, bounds[n], bounds[n + 1], &error)));
		if (caches[n] == l3)
			fit_l3(times, bounds[n], bounds[n + 1], geometry);
		else
			resize(caches[n], edge_before(&points[bounds[n + 1]]), geometry->line);
	}

	size_t in_ram = bounds[levels];
	while (in_ram + 1 < times->count && points[in_ram].bytes <= l3->size)
		in_ram++;
	uint64_t before = geometry->ram_latency;
	set_positive(&geometry->ram_latency, exp(plateau(logs, in_ram, times->count, &error)));
	geometry->remote_latency = geometry->remote_latency * geometry->ram_latency / before;
	geometry->pipeline.own_l3 = l3->size;
	if (l3->size && !is_near(edge_before(&points[bounds[levels]]), l3->size))
		fit_own_l3(times, logs, bounds[levels - 1], geometry);
}

/* Far walks get what small pages take beyond huge ones and near walks, by least squares of the
 * relative error. A set that was faster than a smaller one met a rare quiet moment. */
static void fit_far_walk(const struct chase_times *times, struct sim_geometry *geometry)
{
	double products = 0, squares = 0, small = 0;
	for (const struct chase_point *point = times->points; point < times->points + times->count;
	     point++) {
		if (point->bytes < WALKS_FROM || point->bytes > WALKS_UP_TO)
			continue;
		small = fmax(small, point->small);
		double walks = far_walks(geometry, point->bytes, times->page) / small;
		double rest = point->huge - huge_cycles(geometry, point->bytes, times->page) +
			      near_cycles(geometry, point->bytes, times->page);
		products += walks * (1 - rest / small);
		squares += walks * walks;
	}
	set(&geometry->pipeline.far_walk, products / squares);
}

bool shows_far_walks(const struct chase_times *times, const struct sim_geometry *geometry)
{
	return times->has_huge && far_walks(geometry, WALKS_UP_TO, times->page) > FEWEST_FAR_WALKS;
}

void solve_chases(const struct chase_times *times, struct sim_geometry *geometry)
{
	fit_levels(times, geometry);
	if (shows_far_walks(times, geometry))
		fit_far_walk(times, geometry);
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

/* How many misses overlap goes by the latency that was measured among them, and so in the same
 * conditions. */
void solve_memory(const struct memory_times *times, struct sim_geometry *geometry)
{
	struct sim_pipeline *pipeline = &geometry->pipeline;
	for (int i = 0; i < SIM_CACHES; i++)
		set_positive(&pipeline->bandwidth[i],
			     (double)(geometry->line * geometry->mhz) / times->streams[i]);
	set_positive(&pipeline->miss_buffers, divisor(times->serial_gather, times->huge_gather));
	fit_window(times, geometry);
	set(&pipeline->fault[0], times->small_fault * FAULT_UNIT / (double)times->page);
	set(&pipeline->fault[1], times->huge_fault);
}

/* A core works at full speed while it holds the line, and then waits for it. A plain counter first
 * has to load its index again. */
void solve_sharing(const struct sharing_times *times, struct sim_geometry *geometry)
{
	set_positive(&geometry->contended_latency, times->one_way);
	for (enum sim_holder i = 0; i < SIM_HOLDERS; i++) {
		double slowdown = times->shared[i] / times->alone[i];
		double restart = i == SIM_HOLDS_LOCKED
					 ? 0
					 : (double)geometry->caches[SIM_L1].latency + AROUND_LOAD;
		double hold =
			((double)geometry->contended_latency + restart * slowdown) / (slowdown - 1);
		set(&geometry->pipeline.hold[i], slowdown <= 1 ? INFINITY : hold);
	}
}
