/* The simulated machine: which level serves an access, and what that is taken to cost.
 *
 * Each core has a TLB, an L1, an L2 and a prefetcher, and the cores of a node share an L3. A miss
 * fills every level that it passed through, for stores as for loads, and an eviction from one level
 * leaves the others alone. One thread runs at a time; the caller says which.
 *
 * The model's files use no libc, because they are also compiled into the Valgrind tool. */
#pragma once

#include "record/sources/sim/cache.h"
#include "record/sources/sim/numa.h"
#include "record/sources/sim/prefetch.h"
#include "record/sources/sim/sharing.h"

/* The first four are the hierarchy, in order. */
enum sim_level { SIM_L1, SIM_L2, SIM_L3, SIM_RAM, SIM_REMOTE_RAM, SIM_PREFETCHED, SIM_CONTENDED };
enum { SIM_CACHES = SIM_RAM };

enum sim_translation { SIM_TLB1, SIM_TLB2, SIM_WALK };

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

/* One load or store of one instruction. It starts as zeros, and sim_site_describe() follows. */
struct sim_site {
	uint64_t previous; /* the address of its latest access; 0 before the first */
	uint64_t fits;	   /* it stays within a line at offsets below this */
	uint64_t accesses; /* see sim_site_take_total() */
	uint64_t excess;   /* what they cost beyond as many hits, modulo 2^64 */
	uint32_t size;
	uint8_t op;
	bool locked; /* part of an atomic instruction; the caller sets it afterwards */
	struct sim_stride_detector detector;
};

struct sim_outcome {
	enum sim_level level;
	enum sim_translation translation;
	uint64_t latency; /* cycles */
	int64_t stride;	  /* from the site's previous access; 0 for its first */
};

enum { SIM_LINE_HINTS = 2048, SIM_PAGE_HINTS = 256 };

struct sim_core {
	/* Into L1 and the first TLB. A line has a hint only while the rest of the model need not
	 * see its hits. */
	sim_hint line_hints[SIM_LINE_HINTS][SIM_OPS], page_hints[SIM_PAGE_HINTS];
	struct sim_slots l1, tlb1;
	struct sim_cache l2, tlb2, *l3;
	struct sim_streams streams;
	unsigned number, node;
	struct sim_slot slots[]; /* the base of both kinds of hint */
};

/* What each step away from the core adds to the cost of an access, modulo 2^64. */
struct sim_penalties {
	uint64_t tlbs[SIM_TLBS];
	uint64_t caches[2][2][SIM_CACHES]; /* by whether it is foreseen, and whether it is remote */
};

struct sim_model {
	struct sim_core *core; /* the one that is running */
	uint64_t clock;	       /* counts the uses of slots */
	struct sim_geometry geometry;
	unsigned line_shift, page_shift;
	sim_allocator *allocate;
	struct sim_core *cores[SIM_MAX_CORES];
	uint32_t threads[SIM_MAX_CORES]; /* alive on each core */
	uint64_t threads_started;
	struct sim_cache l3[SIM_MAX_NODES];
	struct sim_sharing sharing;
	struct sim_numa numa;
	struct sim_penalties penalties;
};

static inline unsigned sim_node_of_core(const struct sim_geometry *geometry, unsigned core)
{
	return core % geometry->nodes;
}

/* Thread 0 exists from the start, and is running on core 0. The model must not move. */
void sim_model_init(struct sim_model *model, const struct sim_geometry *geometry,
		    sim_allocator *allocate);

/* Returns the new thread's number. Its core is the least busy one of the next node. */
unsigned sim_model_add_thread(struct sim_model *model);
void sim_model_end_thread(struct sim_model *model, unsigned thread);
/* After fork: only the running thread is left. */
void sim_model_end_other_threads(struct sim_model *model);
/* Starts a time slice. Call it when the thread changes, and at even intervals while it does not. */
void sim_model_run(struct sim_model *model, unsigned thread);
/* Whoever touches these pages next places them anew. */
void sim_model_unmap(struct sim_model *model, uint64_t start, uint64_t size);

struct sim_penalties sim_penalties_of(const struct sim_geometry *geometry);

/* `size` is at least 1. */
void sim_site_describe(struct sim_site *site, const struct sim_model *model, enum sim_op op,
		       uint32_t size);

/* An access that spans lines gets the outcome of the slowest. */
struct sim_outcome sim_model_access(struct sim_model *model, struct sim_site *site, uint64_t addr);
/* The same for a caller who does not want the outcome. The site must not move until its total has
 * been taken. */
void sim_model_touch(struct sim_model *model, struct sim_site *site, uint64_t addr);

struct sim_total {
	uint64_t accesses, cost; /* the latter is the sum of their latencies */
};

/* All the site's accesses since the last call, by whichever function they were simulated. */
struct sim_total sim_site_take_total(struct sim_site *site, struct sim_model *model);

/* Hints go by the usual sizes, since constant shifts are faster. Other sizes only hit less. */
static inline sim_hint *sim_line_hint(struct sim_core *core, enum sim_op op, uint64_t addr)
{
	return &core->line_hints[addr / 64 % SIM_LINE_HINTS][op];
}

static inline sim_hint *sim_page_hint(struct sim_core *core, uint64_t addr)
{
	return &core->page_hints[addr / 4096 % SIM_PAGE_HINTS];
}

/* The short cut that most accesses take. If true, the access hit L1 and the first TLB and has been
 * simulated; if false, nothing has changed. `op` is the site's, passed so that it can be constant.
 */
static inline bool sim_model_try_hit(struct sim_model *model, struct sim_site *site, enum sim_op op,
				     uint64_t addr)
{
	struct sim_core *core = model->core;
	struct sim_slot *line = sim_hinted(core->slots, *sim_line_hint(core, op, addr));
	struct sim_slot *page = sim_hinted(core->slots, *sim_page_hint(core, addr));
	if (__builtin_expect(addr - line->start >= site->fits, 0) ||
	    __builtin_expect(addr - page->start >= model->geometry.page, 0))
		return false;
	line->used = page->used = ++model->clock;
	site->previous = addr;
	site->accesses++;
	return true;
}

/* A union perf_mem_data_src. */
uint64_t sim_data_src(const struct sim_site *site, const struct sim_outcome *outcome);
