#include "report/analysis/evidence/accesses.h"

#include "decode/arch/arch.h"
#include "decode/level/data_src.h"
#include "report/dataset/data_src_map.h"
#include "report/query/filter.h"
#include "report/query/join.h"

/* An outcome packs the values of these keys, which are small, so that they take only one facet. */
enum { OUTCOME_MEM, OUTCOME_TLB, OUTCOME_CONTENTION, OUTCOME_OP, OUTCOME_PARTS };
enum { OUTCOME_BITS = 15 };
/* Above them come these. */
enum {
	OUTCOME_FAULT = OUTCOME_PARTS * OUTCOME_BITS,
	OUTCOME_KERNEL,
	OUTCOME_CONFLICT,
	OUTCOME_SPLIT
};

#define MARK_COLUMNS (BIT(COL_ACTIVITY) | BIT(COL_MISS_KIND) | BIT(COL_ACCESS_SIZE))

static uint64_t marks_of(const struct slice *slice, size_t row, uint64_t line_size)
{
	const struct batch *batch = slice->batch;
	uint64_t activity = batch_value(batch, COL_ACTIVITY, row, ACTIVITY_USER);
	if (activity != ACTIVITY_USER)
		return BIT(activity == ACTIVITY_PAGE_FAULT ? OUTCOME_FAULT : OUTCOME_KERNEL);
	uint64_t addr = slice_address(slice, row),
		 size = batch_value(batch, COL_ACCESS_SIZE, row, 0);
	bool conflict = batch_value(batch, COL_MISS_KIND, row, MISS_COLD) == MISS_CONFLICT;
	bool split = addr && size < line_size && (addr & (line_size - 1)) + size > line_size;
	return (uint64_t)conflict << OUTCOME_CONFLICT | (uint64_t)split << OUTCOME_SPLIT;
}

static uint64_t outcome_of(const struct slice *slice, uint64_t data_src)
{
	const uint64_t parts[OUTCOME_PARTS] = {
		[OUTCOME_MEM] = data_src_place(data_src),
		[OUTCOME_TLB] = data_src_aspect_as(data_src, ASPECT_TLB, slice->capabilities),
		[OUTCOME_CONTENTION] = contention_of(slice, data_src),
		[OUTCOME_OP] = data_src_aspect_as(data_src, ASPECT_OP, slice->capabilities),
	};
	uint64_t outcome = 0;
	for (size_t part = 0; part < OUTCOME_PARTS; part++)
		outcome |= (parts[part] == VALUE_UNKNOWN ? 0 : parts[part]) << part * OUTCOME_BITS;
	return outcome;
}

static void fill_outcome(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	data_src_map(slice, outcome_of, out.at, out.stride);
	if (!(slice->batch->columns & MARK_COLUMNS))
		return;
	uint64_t line_size = machine_line_size(&slice_sideband(slice)->machine);
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] |= marks_of(slice, i, line_size);
}

static const struct key outcome_key = { "outcome",
					.needs = BIT(COL_DATA_SRC) | MARK_COLUMNS | ADDRESS_COLUMNS,
					.fill = fill_outcome };

static uint64_t outcome_part(uint64_t outcome, unsigned part)
{
	return bit_field(outcome, part * OUTCOME_BITS, OUTCOME_BITS);
}

struct query evidence_query(const struct dataset *dataset)
{
	static const struct key line_size = { "line size", .fill = fill_line_size };
	return (struct query){
		.keys = { &keys[KEY_SYM], &keys[KEY_DATA], &keys[KEY_SYMOFF], &line_size },
		.key_count = REFERENCE_LINE_SIZE + 1,
		.facets = { &outcome_key, &place_key },
		.facet_count = 2,
		.filter = dataset_has(dataset, CAP_CLOCK | CAP_STALLS) &&
					  dataset_has(dataset, CAP_LEVELS)
				  ? join_remainder()
				  : NULL,
		.means = true,
		.times = dataset_has_time(dataset),
	};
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

double accesses_part(const struct accesses *accesses, enum subset some, enum subset all)
{
	return (double)tally_events(accesses->of[some]) /
	       (double)MAX(tally_events(accesses->of[all]), 1);
}

bool is_page_walk(uint64_t tlb)
{
	return tlb & TLB_MISS ? !(tlb & TLB_HIT) && tlb & (TLB_L2 | TLB_WALKER) : tlb & TLB_WALKER;
}

struct accesses evidence_of_row(const struct dataset *dataset, const struct result *evidence,
				size_t row, bool shared)
{
	struct accesses accesses = { 0 };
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
		/* While the kernel works for an instruction, that is not waiting for its access. */
		bool user = !(outcome & (BIT(OUTCOME_FAULT) | BIT(OUTCOME_KERNEL)));
		tally_add(&accesses.of[user			      ? SUBSET_USER
				       : outcome & BIT(OUTCOME_FAULT) ? SUBSET_FAULTS
								      : SUBSET_KERNEL],
			  bin->tally);
		if (!user || (samples_time && !outcome_part(outcome, OUTCOME_OP)))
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
			[SUBSET_CONFLICTS] = outcome & BIT(OUTCOME_CONFLICT),
			[SUBSET_SPLIT] = outcome & BIT(OUTCOME_SPLIT) &&
					 (tier == TIER_L1 || tier == TIER_UNKNOWN),
			[SUBSET_TIMER] = located,
			[SUBSET_NO_MISSES] = tier == TIER_UNKNOWN && !located,
			[SUBSET_NO_LEVEL] = tier == TIER_UNKNOWN,
			[SUBSET_NO_TLB] = !tlb,
		};
		for (enum subset subset = 0; subset < SUBSETS; subset++)
			if (is[subset])
				tally_add(&accesses.of[subset], bin->tally);
	}
	return accesses;
}
