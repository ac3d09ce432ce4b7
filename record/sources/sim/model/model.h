/* The simulated machine: which level serves an access, and what that is taken to cost.
 *
 * Each core has a TLB, an L1, an L2 and a prefetcher, and the cores of a node share an L3. A miss
 * fills every level that it passed through, for stores as for loads, and an eviction from one level
 * leaves the others alone. One thread runs at a time; the caller says which.
 *
 * The model's files use no libc, because they are also compiled into the Valgrind tool. */
#pragma once

#include "record/sources/sim/model/cache.h"
#include "record/sources/sim/model/pages.h"
#include "record/sources/sim/model/prefetch.h"
#include "record/sources/sim/model/price.h"
#include "record/sources/sim/model/reuse.h"
#include "record/sources/sim/model/sharing.h"

/* One load or store of one instruction. It starts as zeros, and sim_site_describe() follows. */
struct sim_site {
	uint64_t previous; /* the address of its latest access; 0 before the first */
	uint64_t accesses; /* see sim_site_take_total() */
	uint64_t excess;   /* what they cost beyond as many hits, modulo 2^64 */
	uint8_t op;
	uint8_t fits; /* it stays within a line at offsets below this */
	uint16_t size : 14;
	bool locked : 1;	  /* part of an atomic instruction; the caller sets it afterwards */
	bool bypasses_caches : 1; /* see sim_site_bypass_caches() */
	struct sim_stride_detector detector;
};

_Static_assert(sizeof(struct sim_site) == 32, "two fit in a line of the host's cache");

enum {
	SIM_LINE_HINTS = 4096,
	SIM_PAGE_HINTS = 1024,
	SIM_STAND_INS = 256,
	SIM_REMEMBERED_LINES = 1024
};

struct sim_core {
	/* Into L1 and the first TLB. A line has a hint only while the rest of the model need not
	 * see its hits. */
	sim_hint line_hints[SIM_LINE_HINTS][SIM_OPS], page_hints[SIM_PAGE_HINTS];
	struct sim_slots l1, tlb1;
	struct sim_cache l2, tlb2, *l3;
	struct sim_streams streams;
	unsigned number, node;
	/* Lines that have something special to them when they next miss L1. */
	struct sim_marked_line {
		uint64_t line;
		bool invalidated, prefetched;
		uint8_t source; /* of a prefetched one */
	} marked[SIM_REMEMBERED_LINES];
	uint8_t mark_tags[SIM_REMEMBERED_LINES]; /* answer most questions from the host's L1 */
	uint64_t combining;			 /* the line of the latest non-temporal store */
	/* The base of both kinds of hint. After the empty slot come those that
	 * stand in for the part of a huge page that a hint is for. */
	struct sim_slot slots[];
};

enum { SIM_ZEROED_PAGES = 8, SIM_USUAL_LINE_SHIFT = 6, SIM_WAITING_SPLITS = 64 };

/* An access to two lines costs as much as the slower, which is not known at once. */
struct sim_split {
	struct sim_site *site;
	uint64_t costs[2];
};

/* What other processes did with the line of an access to shared memory. */
typedef struct sim_verdict sim_others_fn(uint64_t addr, enum sim_use use);

struct sim_model {
	struct sim_core *core; /* the one that is running */
	uint64_t clock;	       /* counts the uses of slots */
	struct sim_geometry geometry;
	unsigned line_shift, page_shift;
	bool colours;  /* sets beyond L1 go by made-up physical addresses */
	bool is_usual; /* it has those, lines of 64 bytes, pages of 4 KiB and one node */
	sim_allocator *allocate;
	sim_backing_fn *backing_at;
	sim_others_fn *ask_others; /* NULL while no other process shares memory with this one */
	struct sim_core *cores[SIM_MAX_CORES];
	uint32_t threads[SIM_MAX_CORES]; /* alive on each core */
	uint64_t threads_started;
	struct sim_cache l3[SIM_MAX_NODES];
	struct sim_sharing sharing;
	struct sim_penalties penalties;
	uint64_t zeroed[SIM_ZEROED_PAGES],
		faults; /* the latest pages that the kernel has cleared */
	struct sim_split splits[SIM_WAITING_SPLITS];
	size_t split_count;
	struct sim_reuse reuse, page_tables; /* of L1's misses, and of the first TLB's */
	struct sim_pages pages;
};

static inline unsigned sim_node_of_core(const struct sim_geometry *geometry, unsigned core)
{
	return core % geometry->nodes;
}

/* Thread 0 exists from the start, and is running on core 0. The model starts as zeros, and must not
 * move. */
void sim_model_init(struct sim_model *model, const struct sim_geometry *geometry,
		    sim_allocator *allocate, sim_backing_fn *backing_at);

/* Returns the new thread's number. Its core is the least busy one of the next node. */
unsigned sim_model_add_thread(struct sim_model *model);
void sim_model_end_thread(struct sim_model *model, unsigned thread);
/* After fork: only the running thread is left. */
void sim_model_end_other_threads(struct sim_model *model);
/* Starts a time slice. Call it when the thread changes, and at even intervals while it does not. */
void sim_model_run(struct sim_model *model, unsigned thread);
/* Other processes may have run, and are to be asked about shared pages. NULL ends that. */
void sim_model_meet_others(struct sim_model *model, sim_others_fn *ask_others);
/* The page exists, and its line has perhaps been `used`, though the model has seen neither. */
void sim_model_assume(struct sim_model *model, uint64_t addr, bool used);
/* Whoever touches these pages next makes them anew. */
void sim_model_unmap(struct sim_model *model, uint64_t start, uint64_t size);

/* A site of size 0 makes no access, and takes no short cut. */
void sim_site_describe(struct sim_site *site, const struct sim_model *model, enum sim_op op,
		       uint32_t size);

/* For a non-temporal store, which goes straight to RAM. */
void sim_site_bypass_caches(struct sim_site *site);

/* An access that spans lines gets the outcome of the slowest. */
struct sim_outcome sim_model_access(struct sim_model *model, struct sim_site *site, uint64_t addr);

/* SIM_UNUSUAL has changed nothing, and sim_model_access() must follow. */
enum sim_touched { SIM_HIT, SIM_MISSED, SIM_UNUSUAL };
/* Faster, for a caller who wants only to know whether the level is L1. The site must not move until
 * its total has been taken. */
enum sim_touched sim_model_touch(struct sim_model *model, struct sim_site *site, uint64_t addr);

/* A prefetch instruction. Its line waits in L2, so that the access that it was for can be told. */
struct sim_outcome sim_model_prefetch(struct sim_model *model, uint64_t addr);

/* The numbers are those of enum miss_kind. */
enum sim_miss { SIM_COLD, SIM_CAPACITY, SIM_CONFLICT, SIM_COHERENCE, SIM_NO_MISS };
/* Why a very recent access was not in the last cache that it missed. */
enum sim_miss sim_model_classify(const struct sim_model *model, uint64_t addr,
				 const struct sim_outcome *outcome);

struct sim_total {
	uint64_t accesses, cost; /* the latter is the sum of their latencies */
};

/* All the site's accesses since the last call, by whichever function they were simulated. */
struct sim_total sim_site_take_total(struct sim_site *site, struct sim_model *model);

/* Hints go by the usual sizes, since constant shifts are faster. Other sizes only hit less. */
static inline sim_hint *sim_line_hint(struct sim_core *core, size_t op, uint64_t addr)
{
	return &core->line_hints[addr / 64 % SIM_LINE_HINTS][op];
}

static inline sim_hint *sim_page_hint(struct sim_core *core, uint64_t addr)
{
	return &core->page_hints[addr / 4096 % SIM_PAGE_HINTS];
}

/* The short cut that most accesses take. If true, the access hit L1 and the first TLB and has been
 * simulated; if false, nothing has changed. `op` is the site's, which the caller may know sooner.
 */
static inline __attribute__((always_inline)) bool
sim_model_try_hit(struct sim_model *model, struct sim_site *site, enum sim_op op, uint64_t addr)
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

/* What sim_model_access() gives, by the short cut where that works. */
static inline void sim_model_answer(struct sim_model *model, struct sim_site *site, uint64_t addr,
				    struct sim_outcome *outcome)
{
	uint64_t previous = site->previous ?: addr;
	if (sim_model_try_hit(model, site, site->op, addr))
		*outcome = (struct sim_outcome){ .latency = model->penalties.hit,
						 .stride = (int64_t)(addr - previous) };
	else
		*outcome = sim_model_access(model, site, addr);
}
