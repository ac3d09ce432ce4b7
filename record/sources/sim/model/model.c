#include "record/sources/sim/model/model.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))
/* Keeps a huge page's number apart from those of small ones in the TLBs. */
#define HUGE_PAGES (UINT64_C(1) << 40)

void sim_site_describe(struct sim_site *site, const struct sim_model *model, enum sim_op op,
		       uint32_t size)
{
	site->op = op;
	site->size = size;
	site->locked = site->bypasses_caches = false;
	uint64_t fits = size && size <= model->geometry.line ? model->geometry.line - size + 1 : 0;
	site->fits = fits < UINT8_MAX ? fits : UINT8_MAX;
}

void sim_site_bypass_caches(struct sim_site *site)
{
	site->bypasses_caches = true;
	site->fits = 0;
}

/* An address on its way through the model. */
struct request {
	uint64_t addr, line;
	struct sim_region *region;
	struct sim_core *core;
	/* Copies of the model's. On the path of most misses they are constants. */
	unsigned line_shift, page_shift;
	bool colours, has_nodes;
};

static ALWAYS_INLINE struct request request_for(const struct sim_model *model, uint64_t addr,
						bool usual)
{
	unsigned line_shift = usual ? SIM_USUAL_LINE_SHIFT : model->line_shift;
	return (struct request){ addr,
				 addr >> line_shift,
				 sim_region_at(&model->pages, addr),
				 model->core,
				 line_shift,
				 usual ? SIM_UNIT_SHIFT : model->page_shift,
				 usual || model->colours,
				 !usual && model->geometry.nodes > 1 };
}

static inline uint64_t line_size(struct request request)
{
	return UINT64_C(1) << request.line_shift;
}

static inline uint64_t page_size(struct request request)
{
	return UINT64_C(1) << request.page_shift;
}

/* In a virtual machine a translation covers no more than the host's page. */
static inline bool is_translated_whole(const struct sim_model *model, struct request request)
{
	return __builtin_expect(request.region->huge, 0) &&
	       model->geometry.host_page >> SIM_REGION_SHIFT;
}

static inline uint64_t page_number(const struct sim_model *model, struct request request)
{
	return is_translated_whole(model, request) ? request.addr >> SIM_REGION_SHIFT | HUGE_PAGES
						   : request.addr >> request.page_shift;
}

/* The kernel hands out pages in no order, so only strides within a page always meet in one set.
 * Here pages are shuffled within every aligned run, so that an array that fits a cache still does.
 */
static ALWAYS_INLINE uint64_t physical_line(const struct sim_model *model, struct request request)
{
	if (!request.colours)
		return request.line;
	uint64_t page = request.addr >> request.page_shift;
	page ^= page >> 3;
	page ^= page >> 7;
	page ^= page >> 13;
	uint64_t kept = page_size(request) - 1;
	if (is_translated_whole(model, request))
		kept |= (1 << SIM_REGION_SHIFT) - 1;
	return ((page << request.page_shift & ~kept) | (request.addr & kept)) >> request.line_shift;
}

/* Without an `answer`, the second TLB is left to the caller, and taken to miss. */
static ALWAYS_INLINE enum sim_translation translate(struct sim_model *model, struct request request,
						    struct sim_outcome *answer)
{
	struct sim_core *core = request.core;
	sim_hint *hint = sim_page_hint(core, request.addr);
	struct sim_slot *slot = sim_hinted(core->slots, *hint);
	if (request.addr - slot->start < page_size(request)) {
		slot->used = model->clock;
		return SIM_TLB1;
	}
	uint64_t page = page_number(model, request);
	bool hit = sim_slots_touch(&core->tlb1, page, request.page_shift, model->clock, hint);
	if (is_translated_whole(model, request)) {
		slot = &core->slots[1 + (size_t)(hint - core->page_hints) % SIM_STAND_INS];
		slot->start = request.addr & -page_size(request);
		*hint = sim_hint_for(core->slots, slot);
	}
	if (hit)
		return SIM_TLB1;
	uint32_t reuse = sim_reuse_miss(&model->page_tables, page / SIM_PAGES_OF_LINE);
	if (!answer)
		return SIM_WALK;
	answer->walk = request.region->huge	? SIM_WALK_SHORT
		       : reuse > SIM_NEAR_WALKS ? SIM_WALK_FAR
						: SIM_WALK_NEAR;
	sim_cache_catch_up(&core->tlb2);
	return sim_cache_touch(&core->tlb2, page) ? SIM_TLB2 : SIM_WALK;
}

static inline enum sim_level memory_of(struct request request)
{
	bool remote = request.has_nodes &&
		      request.region->homes[sim_unit_of(request.addr)] != request.core->node + 1;
	return remote ? SIM_REMOTE_RAM : SIM_RAM;
}

static void fetch_beyond_l1(struct sim_model *model, struct request request,
			    struct sim_outcome *outcome)
{
	struct sim_core *core = model->core;
	uint64_t line = physical_line(model, request);
	sim_cache_catch_up(&core->l2);
	outcome->source = SIM_L2;
	if (sim_cache_touch(&core->l2, line))
		return;
	uint64_t place = sim_cache_touch(core->l3, line);
	outcome->source = place ? SIM_L3 : memory_of(request);
	uint64_t depth = place * core->l3->sets.count << model->line_shift;
	double chance = (double)(line * UINT64_C(0x9e3779b97f4a7c15) >> 56) / 256;
	outcome->lost = place && chance < sim_lost_to_others(&model->geometry.pipeline, depth);
}

static ALWAYS_INLINE enum sim_lead foresee(struct sim_model *model, struct sim_site *site,
					   struct request request, int64_t stride)
{
	uint64_t size = line_size(request);
	if (!model->geometry.prefetch)
		return SIM_UNFORESEEN;
	/* Both must learn from every miss. */
	bool by_stride = sim_stride_foresees(&site->detector, stride);
	bool by_stream = sim_streams_foresee(&request.core->streams, request.addr & -size, size);
	return by_stream ? SIM_BY_STREAM : by_stride ? SIM_BY_STRIDE : SIM_UNFORESEEN;
}

static inline size_t mark_index(uint64_t line)
{
	return line * UINT64_C(0x9e3779b97f4a7c15) / (UINT64_MAX / SIM_REMEMBERED_LINES + 1);
}

static inline uint8_t mark_tag(uint64_t line)
{
	return line | 0x80;
}

static void mark(struct sim_core *core, struct sim_marked_line marked)
{
	core->marked[mark_index(marked.line)] = marked;
	core->mark_tags[mark_index(marked.line)] = mark_tag(marked.line);
}

static inline bool is_marked(struct sim_core *core, uint64_t line)
{
	return __builtin_expect(core->mark_tags[mark_index(line)] == mark_tag(line), 0) &&
	       core->marked[mark_index(line)].line == line;
}

static __attribute__((noinline)) void invalidate(struct sim_model *model, uint64_t addr,
						 uint64_t holders)
{
	struct request request = request_for(model, addr, false);
	uint64_t physical = physical_line(model, request);
	for (; holders; holders &= holders - 1) {
		for (unsigned i = __builtin_ctzll(holders); i < SIM_MAX_CORES; i += 64) {
			struct sim_core *other = model->cores[i];
			if (!other)
				continue;
			bool in_l1 = sim_slots_drop(&other->l1, request.line);
			if (sim_cache_drop(&other->l2, physical) || in_l1)
				mark(other,
				     (struct sim_marked_line){ request.line, .invalidated = true });
			if (other->l3 != model->core->l3)
				sim_cache_drop(other->l3, physical);
		}
	}
}

static inline enum sim_use use_by(const struct sim_site *site)
{
	return site->locked ? SIM_LOCKS : site->op == SIM_STORE ? SIM_WRITES : SIM_READS;
}

/* Whether the access is contended. The line's hint for its own operation has just been set. */
static ALWAYS_INLINE bool share(struct sim_model *model, const struct sim_site *site,
				struct request request)
{
	sim_hint *hint = sim_line_hint(request.core, site->op, request.addr);
	if (!model->sharing.lines) {
		*sim_line_hint(request.core, !site->op, request.addr) = *hint;
		return false;
	}
	struct sim_verdict verdict = sim_sharing_access(&model->sharing, model->sharing.lines,
							request.line, use_by(site), model->clock);
	if (verdict.stale)
		invalidate(model, request.addr, verdict.stale);
	if (verdict.watched)
		*sim_line_hint(request.core, SIM_LOAD, request.addr) = *hint = SIM_NO_HINT;
	return verdict.contended;
}

static ALWAYS_INLINE bool touch_l1(struct sim_model *model, const struct sim_site *site,
				   struct request request)
{
	struct sim_core *core = request.core;
	sim_hint *hint = sim_line_hint(core, site->op, request.addr);
	struct sim_slot *slot = sim_hinted(core->slots, *hint);
	if (request.addr - slot->start >= line_size(request))
		return sim_slots_touch(&core->l1, request.line, request.line_shift, model->clock,
				       hint);
	slot->used = model->clock;
	return true;
}

/* Returns whether nothing had touched the line. */
static inline bool use_line(struct request request)
{
	uint64_t *lines = &request.region->lines[sim_unit_of(request.addr)];
	uint64_t bit = UINT64_C(1) << (request.addr & -line_size(request)) / 64 % 64;
	if (*lines & bit)
		return false;
	*lines |= bit;
	return true;
}

static uint64_t page_start(const struct sim_model *model, struct request request)
{
	return request.addr &
	       -(request.region->huge ? UINT64_C(1) << SIM_REGION_SHIFT : model->geometry.page);
}

static struct request make_page(struct sim_model *model, uint64_t addr, struct sim_outcome *outcome)
{
	struct request request = request_for(model, addr, false);
	request.region =
		request.region ?: sim_pages_add_region(&model->pages, addr, model->allocate);
	if (request.region->homes[sim_unit_of(addr)])
		return request;
	enum sim_backing backing = model->backing_at(addr);
	outcome->fault = sim_region_fault(request.region, addr, model->geometry.page,
					  model->core->node, backing);
	if ((backing & ~SIM_BACKING_SHARED) != SIM_BACKING_FILE)
		model->zeroed[model->faults++ % SIM_ZEROED_PAGES] = page_start(model, request);
	return request;
}

void sim_model_assume(struct sim_model *model, uint64_t addr, bool used)
{
	struct request request = request_for(model, addr, false);
	request.region =
		request.region ?: sim_pages_add_region(&model->pages, addr, model->allocate);
	if (!request.region->homes[sim_unit_of(addr)])
		sim_region_fault(request.region, addr, model->geometry.page, model->core->node,
				 model->backing_at(addr));
	if (used)
		use_line(request);
}

static bool was_just_zeroed(const struct sim_model *model, struct request request)
{
	for (int i = 0; i < SIM_ZEROED_PAGES; i++)
		if (model->zeroed[i] == page_start(model, request))
			return true;
	return false;
}

static void miss_l1(struct sim_model *model, struct sim_site *site, struct request request,
		    struct sim_outcome *outcome)
{
	fetch_beyond_l1(model, request, outcome);
	outcome->lead = foresee(model, site, request, outcome->stride);
	outcome->reuse = sim_reuse_miss(&model->reuse, request.line);
	outcome->cold = use_line(request);
	outcome->zeroed = outcome->cold && was_just_zeroed(model, request);
	if (!is_marked(model->core, request.line))
		return;
	struct sim_marked_line *marked = &model->core->marked[mark_index(request.line)];
	outcome->invalidated = marked->invalidated;
	if (marked->prefetched && outcome->source <= SIM_L3) {
		outcome->source = marked->source;
		outcome->lead = SIM_BY_SOFTWARE;
	}
	model->core->mark_tags[mark_index(request.line)] = 0;
}

/* The stores to a line gather in a buffer, so only the first pays for it, as in a stream. */
static void bypass_caches(struct sim_model *model, struct request request,
			  struct sim_outcome *outcome)
{
	struct sim_core *core = model->core;
	if (core->combining == request.line)
		return;
	core->combining = request.line;
	outcome->source = memory_of(request);
	outcome->lead = SIM_BY_STREAM;
	outcome->cold = use_line(request);
	sim_slots_drop(&core->l1, request.line);
	sim_cache_drop(&core->l2, physical_line(model, request));
	sim_cache_drop(core->l3, physical_line(model, request));
}

static inline bool is_shared(const struct sim_model *model, struct request request)
{
	return model->ask_others && sim_region_is_shared(request.region, request.addr);
}

/* Each process has caches of its own, so it learns of the others' use of a line only as it comes to
 * the line. Returns whether the access is contended, by them or by its own threads. */
static __attribute__((noinline)) bool access_shared(struct sim_model *model, struct sim_site *site,
						    struct request request,
						    struct sim_outcome *outcome)
{
	struct sim_core *core = model->core;
	struct sim_verdict verdict = model->ask_others(request.addr, use_by(site));
	if (verdict.fetched) {
		sim_cache_catch_up(&core->l2);
		if (verdict.outdated)
			invalidate(model, request.addr, UINT64_MAX);
		sim_cache_touch(core->l3, physical_line(model, request));
		use_line(request);
	}
	if (!touch_l1(model, site, request))
		miss_l1(model, site, request, outcome);
	/* The others must also hear of the first access of the other kind. */
	sim_hint *other_hint = sim_line_hint(core, !site->op, request.addr), kept = *other_hint;
	bool contended = share(model, site, request);
	if (!model->sharing.lines)
		*other_hint = kept;
	if (verdict.watched)
		*sim_line_hint(core, site->op, request.addr) = *other_hint = SIM_NO_HINT;
	return contended || verdict.contended;
}

static inline bool access_private(struct sim_model *model, struct sim_site *site,
				  struct request request, struct sim_outcome *outcome)
{
	if (!touch_l1(model, site, request))
		miss_l1(model, site, request, outcome);
	return share(model, site, request);
}

static struct sim_outcome access_line(struct sim_model *model, struct sim_site *site, uint64_t addr,
				      int64_t stride)
{
	struct sim_outcome outcome = { .source = SIM_L1, .stride = stride, .reuse = UINT32_MAX };
	struct request request = make_page(model, addr, &outcome);
	model->clock++;
	outcome.translation = translate(model, request, &outcome);
	if (site->bypasses_caches) {
		bypass_caches(model, request, &outcome);
	} else if (is_shared(model, request) ? access_shared(model, site, request, &outcome)
					     : access_private(model, site, request, &outcome)) {
		outcome.source = SIM_CONTENDED;
		outcome.lead = SIM_UNFORESEEN;
	}
	sim_price(&model->geometry, &outcome);
	return outcome;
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
	struct sim_outcome slowest = access_line(model, site, addr, stride);
	for (uint64_t at = addr;
	     (at = (at | (model->geometry.line - 1)) + 1) - addr < site->size;) {
		struct sim_outcome part = access_line(model, site, at, stride);
		enum sim_fault fault = slowest.fault ?: part.fault;
		if (part.latency > slowest.latency ||
		    (part.latency == slowest.latency && part.level > slowest.level))
			slowest = part;
		slowest.fault = fault;
	}
	site->excess += slowest.latency - model->penalties.hit;
	return slowest;
}

/* Charges for the miss in a first level, and leaves the rest to the levels behind it. */
static inline void pass_on(struct sim_cache *cache, uint64_t number, uint64_t *cost,
			   const uint64_t *penalties)
{
	*cost += penalties[0];
	sim_cache_touch_later(cache, (struct sim_touch){ number, cost, penalties + 1 });
}

static inline bool needs_answer(struct sim_model *model, struct request request)
{
	return !request.region || !request.region->homes[sim_unit_of(request.addr)] ||
	       is_marked(request.core, request.line) || is_shared(model, request);
}

/* What the line costs beyond a hit is added to `cost`, in part later. */
static ALWAYS_INLINE enum sim_touched touch_line(struct sim_model *model, struct sim_site *site,
						 struct request request, int64_t stride,
						 uint64_t *cost)
{
	static const uint64_t none[SIM_CACHES];
	struct sim_core *core = request.core;
	model->clock++;
	if (translate(model, request, false) != SIM_TLB1)
		pass_on(&core->tlb2, page_number(model, request), cost, model->penalties.tlbs);
	bool hit = touch_l1(model, site, request), contended = share(model, site, request);
	if (contended)
		*cost += model->penalties.contended;
	if (hit)
		return contended ? SIM_MISSED : SIM_HIT;
	use_line(request);
	sim_reuse_miss(&model->reuse, request.line);
	bool foreseen = foresee(model, site, request, stride);
	pass_on(&core->l2, physical_line(model, request), cost,
		contended
			? none
			: model->penalties.caches[foreseen][memory_of(request) == SIM_REMOTE_RAM]);
	return SIM_MISSED;
}

/* Works out all costs that were left for later. */
static void settle(struct sim_model *model)
{
	sim_cache_catch_up(&model->core->l2);
	sim_cache_catch_up(&model->core->tlb2);
	for (; model->split_count; model->split_count--) {
		const struct sim_split *split = &model->splits[model->split_count - 1];
		split->site->excess +=
			split->costs[(int64_t)split->costs[1] > (int64_t)split->costs[0]];
	}
}

static __attribute__((noinline)) enum sim_touched
touch_two_lines(struct sim_model *model, struct sim_site *site, uint64_t addr)
{
	struct sim_core *core = model->core;
	uint64_t size = model->geometry.line, next = (addr | (size - 1)) + 1;
	if (!site->fits || addr + site->size <= next)
		return SIM_UNUSUAL;
	struct sim_slot *page = sim_hinted(core->slots, *sim_page_hint(core, addr));
	struct sim_slot *first = sim_hinted(core->slots, *sim_line_hint(core, site->op, addr));
	struct sim_slot *second = sim_hinted(core->slots, *sim_line_hint(core, site->op, next));
	if ((addr - page->start < model->geometry.page) &
	    (next - page->start < model->geometry.page) & (addr - first->start < size) &
	    (second->start == next)) {
		step_to(site, addr);
		first->used = ++model->clock;
		second->used = page->used = ++model->clock;
		return SIM_HIT;
	}
	if (needs_answer(model, request_for(model, addr, false)) ||
	    needs_answer(model, request_for(model, next, false)))
		return SIM_UNUSUAL;
	if (model->split_count == SIM_WAITING_SPLITS)
		settle(model);
	struct sim_split *split = &model->splits[model->split_count++];
	*split = (struct sim_split){ .site = site };
	int64_t stride = step_to(site, addr);
	bool missed = false;
	for (int i = 0; i < 2; i++)
		missed |= touch_line(model, site, request_for(model, i ? next : addr, false),
				     stride, &split->costs[i]) == SIM_MISSED;
	return missed ? SIM_MISSED : SIM_HIT;
}

static ALWAYS_INLINE enum sim_touched touch_one_line(struct sim_model *model, struct sim_site *site,
						     struct request request)
{
	if (__builtin_expect(needs_answer(model, request), 0))
		return SIM_UNUSUAL;
	return touch_line(model, site, request, step_to(site, request.addr), &site->excess);
}

static __attribute__((noinline)) enum sim_touched
touch_any_line(struct sim_model *model, struct sim_site *site, uint64_t addr)
{
	return touch_one_line(model, site, request_for(model, addr, false));
}

enum sim_touched sim_model_touch(struct sim_model *model, struct sim_site *site, uint64_t addr)
{
	if (__builtin_expect((addr & (model->geometry.line - 1)) >= site->fits, 0))
		return touch_two_lines(model, site, addr);
	if (__builtin_expect(!model->is_usual, 0))
		return touch_any_line(model, site, addr);
	return touch_one_line(model, site, request_for(model, addr, true));
}

struct sim_outcome sim_model_prefetch(struct sim_model *model, uint64_t addr)
{
	struct sim_core *core = model->core;
	struct sim_outcome outcome = { .source = SIM_L1 };
	struct request request = request_for(model, addr, false);
	if (!request.region || !request.region->homes[sim_unit_of(addr)] ||
	    is_marked(core, request.line) || sim_slots_have(&core->l1, request.line))
		return outcome;
	model->clock++;
	outcome.translation = translate(model, request, &outcome);
	fetch_beyond_l1(model, request, &outcome);
	mark(core, (struct sim_marked_line){ request.line, .prefetched = true,
					     .source = outcome.source });
	return outcome;
}

enum sim_miss sim_model_classify(const struct sim_model *model, uint64_t addr,
				 const struct sim_outcome *outcome)
{
	if (outcome->source == SIM_L1)
		return SIM_NO_MISS;
	if (outcome->source == SIM_CONTENDED || outcome->invalidated)
		return SIM_COHERENCE;
	if (outcome->cold)
		return SIM_COLD;
	int missed = outcome->source > SIM_L3 ? SIM_L3 : outcome->source - 1;
	while (!model->geometry.caches[missed].size)
		missed--;
	/* Misses do not count the lines that stayed in L1 meanwhile, which also took room. */
	uint64_t lines = model->geometry.caches[missed].size >> model->line_shift;
	bool had_room = outcome->reuse < lines - lines / 4 &&
			(missed != SIM_L1 ||
			 sim_slots_are_crowded(&model->core->l1, addr >> model->line_shift));
	return had_room ? SIM_CONFLICT : SIM_CAPACITY;
}

struct sim_total sim_site_take_total(struct sim_site *site, struct sim_model *model)
{
	settle(model);
	struct sim_total total = { site->accesses,
				   site->accesses * model->penalties.hit + site->excess };
	site->accesses = site->excess = 0;
	return total;
}
