/* The machine that is modelled, and what the parts of the model say of an access. Uses no libc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Returns zeroed memory and does not fail. The model frees nothing. */
typedef void *sim_allocator(size_t size);

/* The first four are the hierarchy, in order. */
enum sim_level { SIM_L1, SIM_L2, SIM_L3, SIM_RAM, SIM_REMOTE_RAM, SIM_PREFETCHED, SIM_CONTENDED };
enum { SIM_CACHES = SIM_RAM };

enum sim_translation { SIM_TLB1, SIM_TLB2, SIM_WALK };

enum sim_op { SIM_LOAD, SIM_STORE, SIM_OPS };

enum { SIM_TLBS = 2, SIM_MAX_CORES = 256, SIM_MAX_NODES = 64, SIM_MAX_WINDOW = 1024 };

/* As in /sys/kernel/mm/transparent_hugepage/enabled. */
enum sim_thp { SIM_THP_NEVER, SIM_THP_MADVISE, SIM_THP_ALWAYS };

/* A cache's size is in bytes, and a multiple of ways * line; a TLB's is in entries, and a multiple
 * of ways. Only L1 and the first TLB must exist: another level is left out by a size of 0. */
struct sim_shape {
	uint64_t size, ways;
	uint64_t latency; /* of a load served there; for a TLB, what it adds */
};

/* How a core uses a contended line: plainly at one address, atomically, or plainly here and there.
 */
enum sim_holder { SIM_HOLDS_WORD, SIM_HOLDS_LOCKED, SIM_HOLDS_WORDS, SIM_HOLDERS };

/* What only time depends on, and no level or latency. Costs are in cycles. */
struct sim_pipeline {
	uint64_t width;			/* instructions a cycle */
	uint64_t window, store_buffer;	/* entries, at most SIM_MAX_WINDOW */
	uint64_t miss_buffers, walkers; /* how many misses, and page walks, can overlap */
	uint64_t bandwidth[SIM_CACHES]; /* of one core's stream from L2, L3 and RAM, in MB/s */
	uint64_t own_l3;		/* bytes; see sim_lost_to_others() */
	uint64_t far_walk;		/* what a walk adds if its page table is in no cache */
	uint64_t mispredict;		/* from a branch's result to the next instruction */
	uint64_t forward;		/* from a store's data to a load of it */
	uint64_t atomic;		/* a locked update in L1 */
	uint64_t split;			/* what crossing a line adds to a load and its store */
	uint64_t same_set[SIM_OPS];	/* from one miss to the next in a set of L1, if read and if
					   written */
	uint64_t hold[SIM_HOLDERS];	/* how long a core keeps a contended line */
	uint64_t fault[2]; /* the kernel's work for 4 KiB of a new page, and for a huge page */
};

/* Latencies are in cycles. */
struct sim_geometry {
	struct sim_shape caches[SIM_CACHES], tlbs[SIM_TLBS];
	uint64_t line, page; /* bytes: powers of two */
	uint64_t host_page;  /* the largest that the machine below a virtual one gives it */
	uint64_t ram_latency, remote_latency, contended_latency;
	uint64_t walk_latency; /* added when no TLB has the page */
	uint64_t prefetch;     /* 0 or 1 */
	uint64_t thp;	       /* enum sim_thp */
	uint64_t cores;	       /* more threads than this share them */
	uint64_t nodes;	       /* at most `cores`; 1 is no NUMA */
	uint64_t mhz;
	struct sim_pipeline pipeline;
};

/* Of a load served there, without its translation. */
static inline uint64_t sim_level_latency(const struct sim_geometry *geometry, enum sim_level level)
{
	switch (level) {
	case SIM_RAM:
		return geometry->ram_latency;
	case SIM_REMOTE_RAM:
		return geometry->remote_latency;
	case SIM_CONTENDED:
		return geometry->contended_latency;
	default:
		return geometry->caches[level].latency;
	}
}

static inline uint64_t sim_translation_latency(const struct sim_geometry *geometry,
					       enum sim_translation translation)
{
	return translation == SIM_WALK ? geometry->walk_latency
				       : geometry->tlbs[translation].latency;
}

/* The share of the lines at this depth in L3, in bytes, that others on the machine push out. They
 * need time for that, so a prefetcher's lines come round again too soon. */
static inline double sim_lost_to_others(const struct sim_pipeline *pipeline, uint64_t depth)
{
	double own = (double)pipeline->own_l3 / (double)depth;
	return own < 1 ? 1 - own * own : 0;
}

/* A page table's line has so many entries, and stays in the caches for so many misses of TLB1. */
enum { SIM_PAGES_OF_LINE = 8, SIM_NEAR_WALKS = 4096 };

/* What set a line on its way before the access asked for it. */
enum sim_lead { SIM_UNFORESEEN, SIM_BY_STREAM, SIM_BY_STRIDE, SIM_BY_SOFTWARE };

/* A huge page has a level of tables less, which in a virtual machine halves the walk. */
enum sim_walk { SIM_WALK_NEAR, SIM_WALK_FAR, SIM_WALK_SHORT };

enum sim_fault { SIM_NO_FAULT, SIM_FAULT_SMALL, SIM_FAULT_HUGE, SIM_FAULT_FILE };

struct sim_outcome {
	enum sim_level level; /* as a sample shows it */
	enum sim_translation translation;
	uint64_t latency; /* cycles */
	int64_t stride;	  /* from the site's previous access; 0 for its first */

	uint8_t source;	  /* enum sim_level: where the line was, so never SIM_PREFETCHED */
	uint8_t lead;	  /* enum sim_lead */
	uint8_t fault;	  /* enum sim_fault */
	bool cold;	  /* nothing had touched the line */
	bool zeroed;	  /* and the kernel has just cleared it, which left it in a cache */
	bool lost;	  /* it was in L3, but others on the machine would have pushed it out */
	uint8_t walk;	  /* enum sim_walk, if the translation was one */
	bool invalidated; /* another core's write had ended this one's copy */
	uint32_t reuse;	  /* L1's misses since the line's last; UINT32_MAX if that is long ago */
};
