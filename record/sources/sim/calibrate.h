/* --calibrate: measures the caches that programs really get, since a VM's sysfs describes a host
 * that it shares with others. */
#pragma once

#include <stdio.h>

#include "record/sources/sim/geometry.h"

/* The time of a load in a random pointer chase over a working set. */
struct chase_point {
	uint64_t bytes;
	double cycles;
};

enum { MOST_CHASE_POINTS = 48 };

/* Sets the sizes and latencies of the geometry's caches, and RAM's latency, to those with which the
 * model best reproduces the points. These rise in size, and outnumber the levels. */
void calibrate_fit(const struct chase_point *points, size_t count, struct sim_geometry *geometry);

/* Measures this machine, starting from `geometry`, which takes a few seconds. Tells `log` what it
 * finds as it goes. */
struct error *calibrate(struct sim_geometry *geometry, FILE *log);
