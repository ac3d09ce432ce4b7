/* The cache model: which level serves an access, and what that is taken to cost.
 *
 * Each level is set-associative with true LRU replacement. A miss fills every level that it passed
 * through, for stores as for loads, and an eviction from one level leaves the others alone. This
 * file and model.c use no libc, because they are also compiled into the Valgrind tool. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum sim_level { SIM_L1, SIM_L2, SIM_L3, SIM_RAM };
enum { SIM_CACHES = SIM_RAM };

enum sim_op { SIM_LOAD, SIM_STORE, SIM_OPS };

enum { SIM_TLBS = 2, SIM_MAX_CORES = 256, SIM_MAX_NODES = 64 };

/* A cache's size is in bytes, and a multiple of ways * line; a TLB's is in entries, and a multiple
 * of ways. Only L1 and the first TLB must exist: another level is left out by a size of 0. */
struct sim_shape {
	uint64_t size, ways;
	uint64_t latency; /* of a load served there; for a TLB, what it adds */
};

/* The machine that is modelled. Latencies are in cycles. */
struct sim_geometry {
	struct sim_shape caches[SIM_CACHES], tlbs[SIM_TLBS];
	uint64_t line, page; /* bytes: powers of two */
	uint64_t ram_latency, remote_latency, contended_latency;
	uint64_t walk_latency; /* added when no TLB has the page */
	uint64_t prefetch;     /* 0 or 1 */
	uint64_t cores;	       /* more threads than this share them */
	uint64_t nodes;	       /* at most `cores`; 1 is no NUMA */
	uint64_t mhz;	       /* only so that people can turn cycles into time */
};

struct sim_cache {
	/* Set after set, most recently used first. A tag is the complement of a line's number, so
	 * that zeroed memory is an empty cache whose pages need not be touched. */
	uint64_t *tags;
	uint64_t sets, ways;
	uint64_t mask; /* sets - 1 if sets is a power of two, else 0 */
};

struct sim_model {
	uint64_t line_shift;
	struct sim_cache caches[SIM_CACHES];
};

/* The bytes of zeroed memory that sim_model_init() borrows. */
size_t sim_model_size(const struct sim_geometry *geometry);
void sim_model_init(struct sim_model *model, const struct sim_geometry *geometry, void *memory);

/* Simulates an access of at least one byte. One that spans lines gets the farthest one's level. */
enum sim_level sim_model_access(struct sim_model *model, uint64_t addr, uint64_t size);

/* A short cut that most accesses take: if true, sim_model_access() would say L1 and change nothing.
 * Where `mask` picks the wrong set, the tag cannot match. */
static inline bool sim_model_repeats(const struct sim_model *model, uint64_t addr, uint64_t size)
{
	const struct sim_cache *l1 = &model->caches[SIM_L1];
	uint64_t first = addr >> model->line_shift, last = (addr + size - 1) >> model->line_shift;
	return __builtin_expect(first == last, 1) &&
	       l1->tags[(first & l1->mask) * l1->ways] == ~first;
}

/* A union perf_mem_data_src. */
uint64_t sim_data_src(enum sim_op op, enum sim_level level);
/* In cycles. */
uint64_t sim_latency(enum sim_level level);
