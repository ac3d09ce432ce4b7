/* Sets the loops up and times them. `geometry` says what the machine is believed to be. */
#pragma once

#include "base/error.h"
#include "record/sources/sim/calibrate/solve.h"

/* Two mappings of one size, a power of two, whose pages exist. */
struct test_memory {
	char *small, *huge; /* the latter is NULL if the kernel gives no huge pages */
	size_t size, page;
};

struct error *test_memory_init(struct test_memory *memory, const struct sim_geometry *geometry);
void test_memory_deinit(struct test_memory *memory);

/* Others on the host can slow a core for seconds on end. So each of these is one pass of several,
 * and keeps the least time of any. Times start as NAN. */
void measure_core(const struct test_memory *memory, const struct sim_geometry *geometry,
		  struct core_times *times);
void measure_chases(const struct test_memory *memory, const struct sim_geometry *geometry,
		    struct chase_times *times);
struct core_times unmeasured_core(void);
struct chase_times unmeasured_chases(const struct test_memory *memory);

void measure_memory(const struct test_memory *memory, const struct sim_geometry *geometry,
		    struct memory_times *out);
/* The host of a virtual machine moves its CPUs near each other and far apart, for seconds at a
 * time, and idle ones differently from busy ones. So this too is one pass of several, keeps both
 * busy, and gives the mean of all so far. Times start as zeros. Returns NULL, or why there are
 * none. */
const char *measure_sharing(struct sharing_times *times);
