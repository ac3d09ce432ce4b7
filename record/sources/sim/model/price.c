#include "record/sources/sim/model/price.h"

#include <linux/perf_event.h>

/* A prefetched line still costs one part in so many of its latency, for the bandwidth it takes. */
enum { UNHIDDEN_SHARE = 16 };

#define SERVED(old, number, snoop) \
	(PERF_MEM_S(LVL, old) | PERF_MEM_S(LVLNUM, number) | PERF_MEM_S(SNOOP, snoop))

static const uint64_t level_bits[] = {
	[SIM_L1] = SERVED(L1, L1, NONE),
	[SIM_L2] = SERVED(L2, L2, NONE),
	[SIM_L3] = SERVED(L3, L3, NONE),
	[SIM_RAM] = SERVED(LOC_RAM, RAM, MISS),
	[SIM_REMOTE_RAM] = SERVED(REM_RAM1, RAM, MISS) | PERF_MEM_S(REMOTE, REMOTE),
	[SIM_PREFETCHED] = SERVED(LFB, LFB, NONE),
	[SIM_CONTENDED] = SERVED(L3, L3, HITM),
};

static const uint64_t translation_bits[] = {
	[SIM_TLB1] = PERF_MEM_S(TLB, L1) | PERF_MEM_S(TLB, HIT),
	[SIM_TLB2] = PERF_MEM_S(TLB, L2) | PERF_MEM_S(TLB, HIT),
	[SIM_WALK] = PERF_MEM_S(TLB, L2) | PERF_MEM_S(TLB, MISS),
};

uint64_t sim_data_src(enum sim_op op, bool locked, const struct sim_outcome *outcome)
{
	return (op == SIM_LOAD ? PERF_MEM_S(OP, LOAD) : PERF_MEM_S(OP, STORE)) |
	       PERF_MEM_S(LVL, HIT) | level_bits[outcome->level] |
	       translation_bits[outcome->translation] | (locked ? PERF_MEM_S(LOCK, LOCKED) : 0) |
	       PERF_MEM_S(BLK, NA);
}

void sim_price(const struct sim_geometry *geometry, struct sim_outcome *outcome)
{
	enum sim_level source = outcome->level = outcome->source;
	outcome->latency = sim_level_latency(geometry, source);
	if (outcome->lead) {
		/* A remote line keeps its level and the cost of the link between the nodes, or a
		 * stream would show no sign of bad placement. */
		uint64_t local = outcome->latency, floor = geometry->caches[SIM_L1].latency;
		if (source == SIM_REMOTE_RAM && geometry->ram_latency < local)
			local = geometry->ram_latency;
		if (local > floor)
			outcome->latency -= local - floor - (local - floor) / UNHIDDEN_SHARE;
		if (source == SIM_L3 || source == SIM_RAM)
			outcome->level = SIM_PREFETCHED;
	}
	outcome->latency += sim_translation_latency(geometry, outcome->translation);
}

static uint64_t latency_of(const struct sim_geometry *geometry, enum sim_level source,
			   enum sim_translation translation, bool foreseen)
{
	struct sim_outcome outcome = { .source = source,
				       .translation = translation,
				       .lead = foreseen ? SIM_BY_STREAM : SIM_UNFORESEEN };
	sim_price(geometry, &outcome);
	return outcome.latency;
}

static uint64_t hit_latency(const struct sim_geometry *geometry)
{
	return latency_of(geometry, SIM_L1, SIM_TLB1, false);
}

static void fill_cache_penalties(const struct sim_geometry *geometry, bool foreseen,
				 enum sim_level memory, uint64_t *penalties)
{
	uint64_t l2 = latency_of(geometry, SIM_L2, SIM_TLB1, foreseen);
	uint64_t l3 = latency_of(geometry, SIM_L3, SIM_TLB1, foreseen);
	penalties[SIM_L1] = l2 - hit_latency(geometry);
	penalties[SIM_L2] = l3 - l2;
	penalties[SIM_L3] = latency_of(geometry, memory, SIM_TLB1, foreseen) - l3;
}

struct sim_penalties sim_penalties_of(const struct sim_geometry *geometry)
{
	uint64_t tlb2 = latency_of(geometry, SIM_L1, SIM_TLB2, false);
	struct sim_penalties penalties = {
		.tlbs = { tlb2 - hit_latency(geometry),
			  latency_of(geometry, SIM_L1, SIM_WALK, false) - tlb2 },
		.hit = hit_latency(geometry),
		.contended = latency_of(geometry, SIM_CONTENDED, SIM_TLB1, false) -
			     hit_latency(geometry),
	};
	for (int foreseen = 0; foreseen < 2; foreseen++)
		for (int remote = 0; remote < 2; remote++)
			fill_cache_penalties(geometry, foreseen, remote ? SIM_REMOTE_RAM : SIM_RAM,
					     penalties.caches[foreseen][remote]);
	return penalties;
}
