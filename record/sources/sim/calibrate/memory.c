/* The loops that miss the caches, and page faults. */
#include <errno.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/human.h"
#include "record/sources/sim/calibrate/measure.h"
#include "record/sources/sim/calibrate/trials.h"

enum {
	SMALLEST_SET = 8 << 10,
	FINE_STEPS_UP_TO = 32 << 20,
	LARGEST_SET = 1 << 30,
	CHASE_TRIES = 3,
	LOADS = 1 << 14,
	MOST_WARMING_LOADS = 1 << 18,
	ROUNDS = 15,
	STREAMED_LINES = 1 << 18, /* at least */
	STREAM_WARM_UPS = 4,
	FAULTED_BYTES = 16 << 20,
};

/* Aligned for huge pages. NULL on failure. */
static char *map(size_t size, int advice)
{
	char *start = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (start == MAP_FAILED)
		return NULL;
	size_t skipped = -(uintptr_t)start % HUGE_PAGE;
	if (skipped)
		munmap(start, skipped);
	munmap(start + skipped + size, HUGE_PAGE - skipped);
	madvise(start + skipped, size, advice);
	return start + skipped;
}

static size_t faults_so_far(void)
{
	struct rusage usage;
	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_minflt;
}

/* Returns whether nine tenths or more turned out to be in huge pages. */
static bool touch(volatile char *memory, size_t size, size_t page)
{
	size_t before = faults_so_far();
	for (size_t at = 0; at < size; at += page)
		memory[at] = 1;
	size_t faults = faults_so_far() - before;
	return faults >= size / HUGE_PAGE && faults <= size / HUGE_PAGE + size / page / 10;
}

struct error *test_memory_init(struct test_memory *memory, const struct sim_geometry *geometry)
{
	size_t size = WALKS_UP_TO;
	while (size < 4 * geometry->caches[SIM_L3].size && size < LARGEST_SET)
		size *= 2;
	*memory = (struct test_memory){ .size = size, .page = sysconf(_SC_PAGESIZE) };
	memory->huge = map(size, MADV_HUGEPAGE);
	if (memory->huge && !touch(memory->huge, size, memory->page)) {
		munmap(memory->huge, size);
		memory->huge = NULL;
	}
	memory->small = map(size, MADV_NOHUGEPAGE);
	if (!memory->small)
		return error_system(errno, "--calibrate needs %s of memory",
				    human_size(2 * size).text);
	touch(memory->small, size, memory->page);
	return NULL;
}

void test_memory_deinit(struct test_memory *memory)
{
	if (memory->small)
		munmap(memory->small, memory->size);
	if (memory->huge)
		munmap(memory->huge, memory->size);
}

/* 8K, 12K, 16K, 24K and so on. */
static uint64_t next_size(uint64_t bytes)
{
	if (bytes >= FINE_STEPS_UP_TO)
		return 2 * bytes;
	return bytes % 3 ? bytes / 2 * 3 : bytes / 3 * 4;
}

struct chase_times unmeasured_chases(const struct test_memory *memory)
{
	struct chase_times times = { .page = memory->page, .has_huge = memory->huge };
	for (uint64_t bytes = SMALLEST_SET; bytes <= memory->size; bytes = next_size(bytes))
		times.points[times.count++] = (struct chase_point){ bytes, NAN, NAN, NAN };
	return times;
}

static size_t whole_rounds(size_t lines)
{
	return (STREAMED_LINES + lines - 1) / lines * lines;
}

static double time_chase(struct loop_data *ring, size_t bytes)
{
	struct tries tries = { 0 };
	loop_grow_ring(ring, bytes);
	loop_chase(ring, MIN(2 * bytes / ring->stride, MOST_WARMING_LOADS));
	for (int try = 0; try < CHASE_TRIES; try++)
		tries_add(&tries, trial_cycles(loop_chase, ring, LOADS));
	return tries_median(&tries);
}

/* A cache may need several rounds to take a stream in. */
static double time_stream(char *memory, size_t bytes, size_t line)
{
	struct loop_data data = { memory, bytes, .stride = line };
	size_t lines = bytes / line;
	loop_stream(&data, bytes <= FINE_STEPS_UP_TO ? STREAM_WARM_UPS * lines : lines);
	return trial_cycles(loop_stream, &data, whole_rounds(lines));
}

void measure_chases(const struct test_memory *memory, const struct sim_geometry *geometry,
		    struct chase_times *times)
{
	struct loop_data small = { memory->small, .stride = geometry->line };
	struct loop_data huge = { memory->huge, .stride = geometry->line };
	for (struct chase_point *point = times->points; point < times->points + times->count;
	     point++) {
		if (memory->huge)
			point->huge = fmin(point->huge, time_chase(&huge, point->bytes));
		if (!memory->huge || (point->bytes >= WALKS_FROM && point->bytes <= WALKS_UP_TO))
			point->small = fmin(point->small, time_chase(&small, point->bytes));
		point->stream = fmin(point->stream, time_stream(memory->huge ?: memory->small,
								point->bytes, geometry->line));
	}
}

/* The life of `count` pages of `stride` bytes. A failure sets the size to 0. */
static void loop_fault(struct loop_data *data, size_t count)
{
	bool huge = data->stride == HUGE_PAGE;
	size_t size = count * data->stride;
	char *memory = map(size, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	if (!memory || touch(memory, size, sysconf(_SC_PAGESIZE)) != huge)
		data->size = 0;
	if (memory)
		munmap(memory, size);
}

static void try_faults(size_t page, struct tries *tries)
{
	struct loop_data data = { .size = FAULTED_BYTES, .stride = page };
	double cycles = trial_cycles(loop_fault, &data, FAULTED_BYTES / page);
	if (data.size)
		tries_add(tries, cycles);
}

static void measure_faults(const struct test_memory *memory, struct memory_times *out)
{
	struct tries small = { 0 }, huge = { 0 };
	for (int round = 0; round < ROUNDS; round++) {
		try_faults(memory->page, &small);
		if (memory->huge)
			try_faults(HUGE_PAGE, &huge);
	}
	out->small_fault = tries_median(&small);
	out->huge_fault = tries_median(&huge);
}

/* Over a set that lies midway, as a ratio, between the sizes of a level and of the one before. Of
 * L3 only the part that others leave counts. */
static struct trial stream_trial(const struct test_memory *memory,
				 const struct sim_geometry *geometry, enum sim_level level,
				 double *cycles)
{
	size_t size = memory->size, line = geometry->line, warm_ups = 0;
	if (level < SIM_RAM) {
		uint64_t before = geometry->caches[level - 1].size ?: geometry->caches[SIM_L1].size;
		uint64_t own = geometry->caches[level].size;
		if (level == SIM_L3)
			own = MIN(own, MAX(geometry->pipeline.own_l3, 4 * before));
		size = (size_t)fmin(sqrt((double)before * (double)own), (double)size);
		warm_ups = STREAM_WARM_UPS;
	}
	size_t lines = MAX(size / line, 1);
	return (struct trial){ cycles,
			       loop_stream,
			       { memory->small, lines * line, .stride = line },
			       whole_rounds(lines),
			       warm_ups * lines };
}

static struct trial gather_trial(char *memory, size_t size, loop_function *loop, double *cycles)
{
	/* Each has addresses of its own, or it would find the lines that another had fetched. */
	return (struct trial){
		cycles, loop, { memory, size, .random = (uintptr_t)cycles }, LOADS, LOADS
	};
}

void measure_memory(const struct test_memory *memory, const struct sim_geometry *geometry,
		    struct memory_times *out)
{
	*out = (struct memory_times){ { NAN, NAN, NAN }, memory->page, .huge_gather = NAN };
	struct trial trials[SIM_CACHES + 2 + FILLERS], *next = trials;
	for (enum sim_level level = SIM_L2; level <= SIM_RAM; level++)
		if (level == SIM_RAM || geometry->caches[level].size)
			*next++ = stream_trial(memory, geometry, level,
					       &out->streams[level - SIM_L2]);
	if (memory->huge)
		*next++ = gather_trial(memory->huge, memory->size, loop_gather, &out->huge_gather);
	for (int i = 0; i < FILLERS; i++)
		*next++ = gather_trial(memory->huge ?: memory->small, memory->size,
				       loop_gather_with_filler[i], &out->filled_gathers[i]);
	*next++ = gather_trial(memory->huge ?: memory->small, memory->size, loop_gather_serially,
			       &out->serial_gather);
	for (struct trial *trial = trials; trial < next; trial++)
		*trial->cycles = NAN;
	trials_run(trials, next - trials, ROUNDS);
	measure_faults(memory, out);
}
