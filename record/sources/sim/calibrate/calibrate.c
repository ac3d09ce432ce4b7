#include "record/sources/sim/calibrate/calibrate.h"

#include <math.h>

#include "base/human.h"
#include "record/sources/sim/calibrate/measure.h"
#include "record/sources/sim/calibrate/trials.h"

enum { CLOCK_TRIES = 32, PASSES = 4 };

struct calibration {
	struct sim_geometry *geometry;
	FILE *log;
	struct test_memory memory;
	struct tries ghz;
	struct sharing_times sharing;
};

static PRINTF_LIKE(2, 3) void tell(const struct calibration *run, const char *format, ...)
{
	SCOPED(free_ptr) char *text = FORMATTED(format);
	if (run->log)
		fputs(text, run->log);
}

static void tell_time(const struct calibration *run, const char *loop, double cycles)
{
	if (!isnan(cycles))
		tell(run, "  %-44s %9.1f\n", loop, cycles);
}

static void tell_unmeasured(const struct calibration *run, const char *what, const char *why)
{
	tell(run, "memrec: not measured, and left unchanged: %s (%s)\n", what, why);
}

/* The clock's rate varies, so it is looked at all through the run. */
static void update_clock(struct calibration *run)
{
	for (int try = 0; try < CLOCK_TRIES; try++)
		tries_add(&run->ghz, trial_ghz());
	run->geometry->mhz = llround(fmax(tries_median(&run->ghz) * 1000, 1));
}

static void tell_core(const struct calibration *run, const struct core_times *times)
{
	tell(run, "memrec: cycles measured within a core:\n");
	tell_time(run, "100 independent additions", times->wide * 100 / WIDE_INSTRUCTIONS);
	tell_time(run, "a regular branch", times->regular_branch);
	tell_time(run, "a random branch", times->random_branch);
	tell_time(run, "an indexed counter", times->counter);
	tell_time(run, "a plain counter", times->plain_counter);
	tell_time(run, "a plain counter across two lines", times->split_counter);
	tell_time(run, "an atomic counter", times->atomic_counter);
	tell_time(run, "a load of lines in one set", times->same_set[SIM_LOAD]);
	tell_time(run, "a load of lines in different sets", times->padded[SIM_LOAD]);
	tell_time(run, "an update of lines in one set", times->same_set[SIM_STORE]);
	tell_time(run, "an update of lines in different sets", times->padded[SIM_STORE]);
	tell_time(run, "a chase within the first TLB", times->in_tlb1);
	tell_time(run, "a chase within the second TLB", times->in_tlb2);
	tell_time(run, "a chase of a line a page, beyond the TLBs", times->paged);
	tell_time(run, "the same in huge pages", times->paged_huge);
	tell_time(run, "a chase of as many lines side by side", times->packed);
	tell_time(run, "an independent load of a line a page", times->column);
	if (isnan(times->paged))
		tell_unmeasured(run, "the walk's tlb-latency and overlap",
				"the TLBs hold all of the memory");
}

static void tell_chases(const struct calibration *run, const struct chase_times *times)
{
	tell(run,
	     "memrec: cycles measured in a random pointer chase and in a stream, in %s pages:\n",
	     times->has_huge ? "huge" : "small");
	for (const struct chase_point *point = times->points; point < times->points + times->count;
	     point++) {
		tell(run, "%12s %8.1f %6.1f", human_size(point->bytes).text,
		     times->has_huge ? point->huge : point->small, point->stream);
		if (times->has_huge && !isnan(point->small))
			tell(run, ", and a chase in small pages %.1f", point->small);
		tell(run, "\n");
	}
}

static void calibrate_core_and_levels(struct calibration *run)
{
	struct core_times core = unmeasured_core();
	struct chase_times chases = unmeasured_chases(&run->memory);
	measure_core(&run->memory, run->geometry, &core);
	for (int pass = 0; pass < PASSES; pass++) {
		update_clock(run);
		measure_chases(&run->memory, run->geometry, &chases);
		measure_core(&run->memory, run->geometry, &core);
		measure_sharing(&run->sharing);
	}
	solve_core(&core, run->geometry);
	solve_chases(&chases, run->geometry);
	tell_core(run, &core);
	tell_chases(run, &chases);
	if (!shows_far_walks(&chases, run->geometry))
		tell_unmeasured(run, "far-walk and host-page",
				"they need pages of both 4 KiB and 2 MiB");
}

static void calibrate_memory(struct calibration *run)
{
	struct memory_times times;
	measure_memory(&run->memory, run->geometry, &times);
	update_clock(run);
	solve_memory(&times, run->geometry);
	tell(run, "memrec: cycles measured beyond L1:\n");
	tell_time(run, "a line of a stream from L2", times.streams[0]);
	tell_time(run, "a line of a stream from L3", times.streams[1]);
	tell_time(run, "a line of a stream from RAM", times.streams[2]);
	tell_time(run, "a miss that waits for the one before", times.serial_gather);
	tell_time(run, "an independent miss in huge pages", times.huge_gather);
	for (int i = 0; i < FILLERS; i++) {
		SCOPED(free_ptr)
		char *loop =
			xasprintf("an independent miss and %d instructions", SHORTEST_FILLER << i);
		tell_time(run, loop, times.filled_gathers[i]);
	}
	tell_time(run, "a new small page", times.small_fault);
	tell_time(run, "a new huge page", times.huge_fault);
	if (isnan(times.small_fault))
		tell_unmeasured(run, "a small page's fault", "too little memory");
	if (!run->memory.huge)
		tell_unmeasured(run, "the misses' overlap and a huge page's fault",
				"the kernel gave no huge pages of 2 MiB");
	else if (isnan(times.huge_fault))
		tell_unmeasured(run, "a huge page's fault", "the kernel gave no more of them");
}

static void calibrate_sharing(struct calibration *run)
{
	const char *obstacle = measure_sharing(&run->sharing);
	const struct sharing_times times = run->sharing;
	if (obstacle) {
		tell_unmeasured(run, "contended and hold", obstacle);
		return;
	}
	solve_sharing(&times, run->geometry);
	tell(run, "memrec: cycles measured on two cores:\n");
	tell_time(run, "a line's way from one to the other", times.one_way);
	tell_time(run, "a counter in a line of its own", times.alone[0]);
	tell_time(run, "a counter in a shared line", times.shared[0]);
	tell_time(run, "an atomic counter in a line of its own", times.alone[1]);
	tell_time(run, "an atomic counter in a shared line", times.shared[1]);
	tell_time(run, "a histogram in a line of its own", times.alone[2]);
	tell_time(run, "a histogram in a shared line", times.shared[2]);
}

struct error *calibrate(struct sim_geometry *geometry, FILE *log)
{
	struct calibration run = { geometry, .log = log };
	struct error *err = test_memory_init(&run.memory, geometry);
	if (!err) {
		tell(&run, "memrec: timing some loops, which takes a few seconds\n");
		calibrate_core_and_levels(&run);
		calibrate_memory(&run);
		calibrate_sharing(&run);
		tell_unmeasured(&run, "line, store-buffer and the TLBs' sizes",
				"there is no loop for them");
		sim_geometry_clamp(geometry);
	}
	test_memory_deinit(&run.memory);
	return err;
}
