#include "record/sources/sim/model.h"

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

uint64_t sim_data_src(const struct sim_site *site, const struct sim_outcome *outcome)
{
	return (site->op == SIM_LOAD ? PERF_MEM_S(OP, LOAD) : PERF_MEM_S(OP, STORE)) |
	       PERF_MEM_S(LVL, HIT) | level_bits[outcome->level] |
	       translation_bits[outcome->translation] |
	       (site->locked ? PERF_MEM_S(LOCK, LOCKED) : 0) | PERF_MEM_S(BLK, NA);
}

void sim_site_describe(struct sim_site *site, const struct sim_model *model, enum sim_op op,
		       uint32_t size)
{
	site->op = op;
	site->size = size;
	site->locked = false;
	site->fits = size <= model->geometry.line ? model->geometry.line - size + 1 : 0;
}

/* Unless `answer` is set, the second TLB is left to the caller, and taken to miss. */
static inline __attribute__((always_inline)) enum sim_translation
translate(struct sim_model *model, uint64_t addr, bool answer)
{
	struct sim_core *core = model->core;
	sim_hint *hint = sim_page_hint(core, addr);
	struct sim_slot *slot = sim_hinted(core->slots, *hint);
	if (addr - slot->start < model->geometry.page) {
		slot->used = model->clock;
		return SIM_TLB1;
	}
	uint64_t page = addr >> model->page_shift;
	if (sim_slots_touch(&core->tlb1, page, model->clock, hint))
		return SIM_TLB1;
	if (!answer)
		return SIM_WALK;
	sim_cache_catch_up(&core->tlb2);
	return sim_cache_touch(&core->tlb2, page) ? SIM_TLB2 : SIM_WALK;
}

/* Unless `answer` is set, L2 and L3 are left to the caller, and taken to miss. */
static inline __attribute__((always_inline)) enum sim_level
fetch_beyond_l1(struct sim_model *model, uint64_t addr, bool answer)
{
	struct sim_core *core = model->core;
	uint64_t line = addr >> model->line_shift;
	/* Before the caches, which may hold lines of what was mapped here earlier. */
	bool remote = model->geometry.nodes > 1 &&
		      sim_numa_touch(&model->numa, addr >> model->page_shift, core->node,
				     model->allocate) != core->node;
	if (answer) {
		sim_cache_catch_up(&core->l2);
		if (sim_cache_touch(&core->l2, line))
			return SIM_L2;
		if (sim_cache_touch(core->l3, line))
			return SIM_L3;
	}
	return remote ? SIM_REMOTE_RAM : SIM_RAM;
}

static inline __attribute__((always_inline)) bool
foresee(struct sim_model *model, struct sim_site *site, uint64_t addr, int64_t stride)
{
	uint64_t size = model->geometry.line;
	/* Both must learn from every miss. */
	bool by_stride = sim_stride_foresees(&site->detector, stride);
	bool by_stream = sim_streams_foresee(&model->core->streams, addr & -size, size);
	return by_stride || by_stream;
}

static __attribute__((noinline)) void invalidate(struct sim_model *model, uint64_t line,
						 uint64_t holders)
{
	for (; holders; holders &= holders - 1) {
		for (unsigned i = __builtin_ctzll(holders); i < SIM_MAX_CORES; i += 64) {
			struct sim_core *other = model->cores[i];
			if (!other)
				continue;
			sim_slots_drop(&other->l1, line);
			sim_cache_drop(&other->l2, line);
			if (other->l3 != model->core->l3)
				sim_cache_drop(other->l3, line);
		}
	}
}

/* What happened to the part of an access that lies in one line. */
struct fetch {
	enum sim_level level;
	enum sim_translation translation;
	bool foreseen, missed_l1;
};

static inline __attribute__((always_inline)) struct fetch fetch_line(struct sim_model *model,
								     struct sim_site *site,
								     uint64_t addr, int64_t stride,
								     bool answer)
{
	struct sim_core *core = model->core;
	uint64_t line = addr >> model->line_shift, now = ++model->clock;
	struct fetch fetch = { SIM_L1, translate(model, addr, answer), false, false };
	sim_hint *hint = sim_line_hint(core, site->op, addr);
	struct sim_slot *slot = sim_hinted(core->slots, *hint);
	if (addr - slot->start < model->geometry.line) {
		slot->used = now;
	} else if (!sim_slots_touch(&core->l1, line, now, hint)) {
		fetch.missed_l1 = true;
		fetch.level = fetch_beyond_l1(model, addr, answer);
		fetch.foreseen = model->geometry.prefetch && foresee(model, site, addr, stride);
	}
	if (!model->sharing.lines) {
		*sim_line_hint(core, !site->op, addr) = *hint;
		return fetch;
	}
	struct sim_verdict verdict = sim_sharing_access(&model->sharing, line,
							site->op == SIM_STORE || site->locked, now);
	invalidate(model, line, verdict.stale);
	if (verdict.watched)
		*sim_line_hint(core, SIM_LOAD, addr) = *hint = SIM_NO_HINT;
	if (verdict.contended)
		fetch = (struct fetch){ SIM_CONTENDED, fetch.translation, false, fetch.missed_l1 };
	return fetch;
}

static uint64_t level_latency(const struct sim_geometry *geometry, enum sim_level level)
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

static struct sim_outcome price(const struct sim_geometry *geometry, struct fetch fetch)
{
	struct sim_outcome outcome = { fetch.level, fetch.translation,
				       .latency = level_latency(geometry, fetch.level) };
	if (fetch.foreseen) {
		/* A remote line keeps its level and the cost of the link between the nodes, or a
		 * stream would show no sign of bad placement. */
		uint64_t local = outcome.latency, floor = geometry->caches[SIM_L1].latency;
		if (fetch.level == SIM_REMOTE_RAM && geometry->ram_latency < local)
			local = geometry->ram_latency;
		if (local > floor)
			outcome.latency -= local - floor - (local - floor) / UNHIDDEN_SHARE;
		if (fetch.level == SIM_L3 || fetch.level == SIM_RAM)
			outcome.level = SIM_PREFETCHED;
	}
	outcome.latency += fetch.translation == SIM_WALK
				   ? geometry->walk_latency
				   : geometry->tlbs[fetch.translation].latency;
	return outcome;
}

static uint64_t latency_of(const struct sim_geometry *geometry, enum sim_level level,
			   enum sim_translation translation, bool foreseen)
{
	struct fetch fetch = { .level = level, .translation = translation, .foreseen = foreseen };
	return price(geometry, fetch).latency;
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
	};
	for (int foreseen = 0; foreseen < 2; foreseen++)
		for (int remote = 0; remote < 2; remote++)
			fill_cache_penalties(geometry, foreseen, remote ? SIM_REMOTE_RAM : SIM_RAM,
					     penalties.caches[foreseen][remote]);
	return penalties;
}

static inline int64_t step_to(struct sim_site *site, uint64_t addr)
{
	int64_t stride = site->previous ? (int64_t)(addr - site->previous) : 0;
	site->previous = addr;
	site->accesses++;
	return stride;
}

struct sim_outcome sim_model_access(struct sim_model *model, struct sim_site *site, uint64_t addr)
{
	int64_t stride = step_to(site, addr);
	struct sim_outcome slowest = { 0 };
	for (uint64_t at = addr; at - addr < site->size;
	     at = (at | (model->geometry.line - 1)) + 1) {
		struct sim_outcome part =
			price(&model->geometry, fetch_line(model, site, at, stride, true));
		if (at == addr || part.latency > slowest.latency ||
		    (part.latency == slowest.latency && part.level > slowest.level))
			slowest = part;
	}
	slowest.stride = stride;
	site->excess += slowest.latency - hit_latency(&model->geometry);
	return slowest;
}

/* Charges for the miss in a first level, and leaves the rest to the levels behind it. */
static inline void pass_on(struct sim_cache *cache, uint64_t number, struct sim_site *site,
			   const uint64_t *penalties)
{
	site->excess += penalties[0];
	sim_cache_touch_later(cache, (struct sim_touch){ number, &site->excess, penalties + 1 });
}

void sim_model_touch(struct sim_model *model, struct sim_site *site, uint64_t addr)
{
	static const uint64_t none[SIM_CACHES];
	/* Which of several lines is the slowest cannot be worked out later. */
	if (__builtin_expect((addr & (model->geometry.line - 1)) >= site->fits, 0)) {
		sim_model_access(model, site, addr);
		return;
	}
	struct fetch fetch = fetch_line(model, site, addr, step_to(site, addr), false);
	if (fetch.level == SIM_CONTENDED)
		site->excess += latency_of(&model->geometry, SIM_CONTENDED, SIM_TLB1, false) -
				hit_latency(&model->geometry);
	if (fetch.translation != SIM_TLB1)
		pass_on(&model->core->tlb2, addr >> model->page_shift, site, model->penalties.tlbs);
	if (fetch.missed_l1)
		pass_on(&model->core->l2, addr >> model->line_shift, site,
			fetch.level == SIM_CONTENDED
				? none
				: model->penalties
					  .caches[fetch.foreseen][fetch.level == SIM_REMOTE_RAM]);
}

struct sim_total sim_site_take_total(struct sim_site *site, struct sim_model *model)
{
	sim_cache_catch_up(&model->core->l2);
	sim_cache_catch_up(&model->core->tlb2);
	struct sim_total total = { site->accesses,
				   site->accesses * hit_latency(&model->geometry) + site->excess };
	site->accesses = site->excess = 0;
	return total;
}

void sim_model_unmap(struct sim_model *model, uint64_t start, uint64_t size)
{
	/* A page that is only partly unmapped stays where it is. */
	uint64_t first = (start + model->geometry.page - 1) >> model->page_shift;
	uint64_t end = (start + size) >> model->page_shift;
	if (first < end)
		sim_numa_forget(&model->numa, first, end - first);
}
