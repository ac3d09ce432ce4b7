#include "report/analysis/evidence.h"

#include "decode/code/flow.h"
#include "decode/code/origin.h"
#include "decode/level/data_src.h"
#include "report/query/filter.h"
#include "report/query/footprint.h"
#include "report/query/join.h"

/* The share of a reference's accesses that must agree for something to be its rule. */
#define STEADY 0.7

enum { FEWEST_TIMER_SAMPLES = 30 };

/* An outcome packs the values of these keys, which are small, so that they take only one facet. */
enum { OUTCOME_MEM, OUTCOME_TLB, OUTCOME_CONTENTION, OUTCOME_OP, OUTCOME_PARTS };
enum { OUTCOME_BITS = 64 / OUTCOME_PARTS };

static void fill_outcome(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	static const enum key_id parts[OUTCOME_PARTS] = { KEY_MEM, KEY_TLB, KEY_CONTENTION,
							  KEY_OP };
	uint64_t values[SCAN_ROWS];
	for (size_t part = 0; part < OUTCOME_PARTS; part++) {
		keys[parts[part]].fill(&keys[parts[part]], slice, (struct key_out){ values, 1 });
		for (size_t i = 0; i < slice->rows; i++)
			out.at[i * out.stride] = (part ? out.at[i * out.stride] : 0) |
						 (values[i] == VALUE_UNKNOWN ? 0 : values[i])
							 << part * OUTCOME_BITS;
	}
	/* While the kernel works for an instruction, that is not waiting for its access. */
	for (size_t i = 0; slice->batch->col[COL_ACTIVITY] && i < slice->rows; i++)
		if (slice->batch->col[COL_ACTIVITY][i] != ACTIVITY_USER)
			out.at[i * out.stride] &= BIT(OUTCOME_OP * OUTCOME_BITS) - 1;
}

static const struct key outcome_key = { "outcome", .needs = BIT(COL_DATA_SRC) | BIT(COL_ACTIVITY),
					.fill = fill_outcome };

static uint64_t outcome_part(uint64_t outcome, unsigned part)
{
	return bit_field(outcome, part * OUTCOME_BITS, OUTCOME_BITS);
}

struct query evidence_query(const struct dataset *dataset)
{
	static const struct key line_size = { "line size", .fill = fill_line_size };
	struct query query = {
		.keys = { &keys[KEY_SYM], &keys[KEY_OBJECT], &keys[KEY_SYMOFF], &line_size },
		.key_count = REFERENCE_LINE_SIZE + 1,
		.facets = { &outcome_key, &keys[KEY_FIELD] },
		.facet_count = 2,
		.filter = dataset_has(dataset, CAP_CLOCK | CAP_STALLS) &&
					  dataset_has(dataset, CAP_LEVELS)
				  ? join_remainder()
				  : NULL,
		.means = true,
		.times = dataset_has_time(dataset),
	};
	/* Addresses cost a row each, so they are gathered only where a rule can use them. */
	if (dataset_has(dataset, CAP_STRIDES)) {
		query_add_facet(&query, &keys[KEY_STRIDE]);
		query_add_facet(&query, &keys[KEY_ACCESS_SIZE]);
		query_add_facet(&query, &keys[KEY_ADDR]);
	}
	if (dataset_has(dataset, CAP_STALLS))
		query_add_facet(&query, &footprint_facet);
	return query;
}

struct tally evidence_total(const struct dataset *dataset, const struct result *evidence)
{
	struct tally total = { 0 };
	for (size_t event = 0; event < dataset->events.len; event++)
		tally_add(&total, evidence->spans[event].total);
	total.time += total.time ? dataset_time_without_samples(dataset) : 0;
	return total;
}

void accesses_add(struct accesses *sum, const struct accesses *more)
{
	for (enum subset subset = 0; subset < SUBSETS; subset++)
		tally_add(&sum->of[subset], more->of[subset]);
}

static double part_of(struct tally some, struct tally all)
{
	return (double)tally_events(some) / (double)MAX(tally_events(all), 1);
}

double accesses_part(const struct accesses *accesses, enum subset some, enum subset all)
{
	return part_of(accesses->of[some], accesses->of[all]);
}

bool is_page_walk(uint64_t tlb)
{
	return tlb & TLB_MISS ? !(tlb & TLB_HIT) && tlb & (TLB_L2 | TLB_WALKER) : tlb & TLB_WALKER;
}

static void add_row(const struct dataset *dataset, const struct result *evidence, size_t row,
		    bool shared, struct accesses *accesses)
{
	const struct event *event = &dataset->events.at[result_event(evidence, row)];
	unsigned capabilities = event_capabilities(event);
	struct facet_bins outcomes = result_facet(evidence, row, &outcome_key);
	bool timer = capabilities & CAP_STALLS;
	/* These also have samples of page faults, and of code that makes no access. */
	bool samples_time =
		timer || (capabilities & CAP_LEVELS && event->columns & BIT(COL_ACTIVITY));
	bool located = timer && *result_key(evidence, row, REFERENCE_OBJECT) != VALUE_UNKNOWN;
	vec_for_each(bin, &outcomes) {
		uint64_t outcome = bin->value[0], tlb = outcome_part(outcome, OUTCOME_TLB);
		enum tier tier = place_tier(outcome_part(outcome, OUTCOME_MEM));
		enum level level = place_level(outcome_part(outcome, OUTCOME_MEM));
		if (samples_time && !outcome_part(outcome, OUTCOME_OP))
			continue;
		/* What another chip served was in its RAM, unless sharing explains it. */
		bool other_chip = level == LEVEL_REMOTE && !shared;
		const bool is[SUBSETS] = {
			[SUBSET_ALL] = true,
			[SUBSET_STORES] = outcome_part(outcome, OUTCOME_OP) == OP_STORE,
			[SUBSET_UNCONTENDED] = !outcome_part(outcome, OUTCOME_CONTENTION),
			[SUBSET_BEYOND_L1] = tier != TIER_L1 && tier != TIER_UNKNOWN,
			[SUBSET_BEYOND_L2] = (tier >= TIER_L3 && tier <= TIER_OTHER) ||
					     (tier == TIER_MISS && level >= LEVEL_L2),
			[SUBSET_PREFETCHED] = tier == TIER_LFB && capabilities & CAP_PREFETCH_MARKS,
			[SUBSET_RAM] = tier == TIER_RAM || tier == TIER_REMOTE_RAM || other_chip,
			[SUBSET_REMOTE_RAM] = tier == TIER_REMOTE_RAM || other_chip,
			[SUBSET_OTHER_CHIP] = other_chip,
			[SUBSET_PAGE_WALKS] = is_page_walk(tlb),
			[SUBSET_TIMER] = located,
			[SUBSET_NO_MISSES] = tier == TIER_UNKNOWN && !located,
			[SUBSET_NO_LEVEL] = tier == TIER_UNKNOWN,
			[SUBSET_NO_TLB] = !tlb,
			[SUBSET_NO_STRIDE] = !(capabilities & CAP_STRIDES),
		};
		for (enum subset subset = 0; subset < SUBSETS; subset++)
			if (is[subset])
				tally_add(&accesses->of[subset], bin->tally);
	}
}

struct accesses evidence_sum(const struct dataset *dataset, const struct result *evidence)
{
	struct accesses sum = { 0 };
	for (size_t row = 0; row < result_rows(evidence); row++)
		add_row(dataset, evidence, row, false, &sum);
	return sum;
}

bool reference_is_chased(const struct traversal *traversal, const struct reference *reference)
{
	decode_function_of(traversal->dataset, reference->symoff, traversal->code);
	return address_origin_at(traversal->code, reference->symoff[1]) == ORIGIN_CHASED;
}

bool reference_outgrows_caches(const struct traversal *traversal, const struct reference *reference)
{
	/* Twice, since a footprint is an estimate and a cache that holds half hides half. */
	uint64_t least = 0;
	vec_for_each(input, &traversal->dataset->inputs)
		least = MAX(least, 2 * machine_private_cache(&input->trace->sideband.machine));
	if (reference->accesses.of[SUBSET_TIMER].samples < FEWEST_TIMER_SAMPLES ||
	    reference->footprint <= least)
		return false;
	decode_function_of(traversal->dataset, reference->symoff, traversal->code);
	return !flow_loop_divides(traversal->code, reference->symoff[1]);
}

struct visitor {
	struct dataset *dataset;
	const struct result *evidence;
	struct tally total;
	const struct strset *shared;
	void (*visit)(void *context, const struct traversal *traversal);
	void *context;
};

/* VALUE_UNKNOWN if there is none. */
static uint64_t steady_value(const struct result *evidence, size_t row, enum key_id facet)
{
	struct facet_bins values = result_facet(evidence, row, &keys[facet]);
	vec_for_each(bin, &values)
		if (part_of(bin->tally, result_tally(evidence, row)) >= STEADY)
			return bin->value[0];
	return VALUE_UNKNOWN;
}

static struct reference reference_at(const struct visitor *visitor, size_t row, bool shared)
{
	const struct result *evidence = visitor->evidence;
	uint64_t value = steady_value(evidence, row, KEY_STRIDE);
	int64_t stride = value == VALUE_UNKNOWN ? 0 : stride_of_value(value);
	uint64_t size = steady_value(evidence, row, KEY_ACCESS_SIZE);
	struct accesses accesses = { 0 };
	add_row(visitor->dataset, evidence, row, shared, &accesses);
	return (struct reference){
		.symoff = result_key(evidence, row, REFERENCE_SYMOFF),
		.accesses = accesses,
		.stride = stride,
		.step = stride < 0 ? -(uint64_t)stride : (uint64_t)stride,
		.size = size == VALUE_UNKNOWN ? 0 : size,
		.line_size = *result_key(evidence, row, REFERENCE_LINE_SIZE),
		.footprint = bins_footprint(result_facet(evidence, row, &footprint_facet)),
		.stores = accesses_part(&accesses, SUBSET_STORES, SUBSET_ALL) >= STEADY,
		/* SPE says `peer` of all that comes from another chip. */
		.contended = accesses_part(&accesses, SUBSET_UNCONTENDED, SUBSET_ALL) < STEADY &&
			     accesses_part(&accesses, SUBSET_OTHER_CHIP, SUBSET_ALL) <= 1 - STEADY,
		.fields = result_facet(evidence, row, &keys[KEY_FIELD]),
		.addresses = result_facet(evidence, row, &keys[KEY_ADDR]),
	};
}

static bool is_costly(const struct visitor *visitor, const size_t *rows, size_t count)
{
	struct tally all = { 0 };
	for (size_t i = 0; i < count; i++)
		tally_add(&all, result_tally(visitor->evidence, rows[i]));
	return cost_matters(all, visitor->total);
}

static void visit_rows(const struct visitor *visitor, const size_t *rows, size_t count)
{
	if (!is_costly(visitor, rows, count))
		return;
	SCOPED(disassembly_deinit) struct disassembly code = { 0 };
	SCOPED(free_ptr) struct reference *references = xcalloc(count, sizeof(*references));
	struct traversal traversal = {
		.dataset = visitor->dataset,
		.sym = *result_key(visitor->evidence, *rows, REFERENCE_SYM),
		.object = *result_key(visitor->evidence, *rows, REFERENCE_OBJECT),
		.at = references,
		.len = count,
		.code = &code,
	};
	bool shared = traversal.object != VALUE_UNKNOWN &&
		      strset_find(visitor->shared, dataset_name(visitor->dataset,
								traversal.object)) != STRSET_ABSENT;
	for (size_t i = 0; i < count; i++) {
		references[i] = reference_at(visitor, rows[i], shared);
		accesses_add(&traversal.accesses, &references[i].accesses);
	}
	visitor->visit(visitor->context, &traversal);
}

/* All code without symbols has one `sym`, and is told apart here. */
static void visit_unnamed(const struct visitor *visitor, const size_t *rows, size_t count)
{
	for (size_t first = 0, end = 0; first < count; first = end) {
		const uint64_t *start =
			result_key(visitor->evidence, rows[first], REFERENCE_SYMOFF);
		uint64_t last = unnamed_function_end(visitor->dataset, start);
		for (; end < count; end++) {
			const uint64_t *symoff =
				result_key(visitor->evidence, rows[end], REFERENCE_SYMOFF);
			if (symoff[0] != start[0] || symoff[1] > last)
				break;
		}
		visit_rows(visitor, rows + first, end - first);
	}
}

static int compare_traversals(const struct visitor *visitor, size_t a, size_t b)
{
	const struct result *evidence = visitor->evidence;
	int order = 0;
	for (size_t key = REFERENCE_SYM; !order && key <= REFERENCE_OBJECT; key++)
		order = key_compare(evidence->query.keys[key], visitor->dataset,
				    result_key(evidence, a, key), result_key(evidence, b, key));
	return order;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct visitor *visitor = context;
	size_t a = *(const size_t *)left, b = *(const size_t *)right;
	const uint64_t *here = result_key(visitor->evidence, a, REFERENCE_SYMOFF);
	const uint64_t *there = result_key(visitor->evidence, b, REFERENCE_SYMOFF);
	int order = compare_traversals(visitor, a, b) ?: COMPARE(here[0], there[0]);
	return order ?: COMPARE(here[1], there[1]) ?: COMPARE(a, b);
}

void evidence_visit(struct dataset *dataset, const struct result *evidence,
		    const struct strset *shared,
		    void (*visit)(void *context, const struct traversal *traversal), void *context)
{
	struct visitor visitor = { dataset, evidence, evidence_total(dataset, evidence),
				   shared,  visit,    context };
	size_t count = result_rows(evidence);
	SCOPED(free_ptr) size_t *rows = xcalloc(count, sizeof(*rows));
	for (size_t row = 0; row < count; row++)
		rows[row] = row;
	qsort_r(rows, count, sizeof(*rows), compare_rows, &visitor);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && !compare_traversals(&visitor, rows[first], rows[end]))
			end++;
		if (*result_key(evidence, rows[first], REFERENCE_SYM) != VALUE_UNKNOWN)
			visit_rows(&visitor, rows + first, end - first);
		else if (is_costly(&visitor, rows + first, end - first))
			visit_unnamed(&visitor, rows + first, end - first);
	}
}
