/* What an access is taken to cost on its own, and how a sample says where it was served. */
#pragma once

#include "record/sources/sim/model/machine.h"

/* What each step away from the core adds to the cost of an access, modulo 2^64. */
struct sim_penalties {
	uint64_t tlbs[SIM_TLBS];
	uint64_t caches[2][2][SIM_CACHES]; /* by whether it is foreseen, and whether it is remote */
	uint64_t hit, contended;	   /* what a plain hit costs, and contention adds */
};

struct sim_penalties sim_penalties_of(const struct sim_geometry *geometry);

/* Sets the outcome's level and latency, from its source, translation and lead. */
void sim_price(const struct sim_geometry *geometry, struct sim_outcome *outcome);

/* A union perf_mem_data_src. */
uint64_t sim_data_src(enum sim_op op, bool locked, const struct sim_outcome *outcome);
