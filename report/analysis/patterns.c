/* The rules about how one function walks one object. Each instruction is judged by its own samples,
 * and those of a kind add up to a finding. */
#include <inttypes.h>

#include "base/human.h"
#include "decode/arch/arch.h"
#include "decode/code/origin.h"
#include "report/analysis/advice.h"
#include "report/analysis/name_list.h"

enum { BY_SYM, BY_OBJECT, BY_INSTRUCTION, BY_LINE_SIZE };
static const struct key line_size = { .name = "line size", .fill = fill_line_size };
/* Addresses cost a row each, so those from OF_STRIDE on are gathered only where there are strides.
 */
enum facet { OF_MEM, OF_TLB, OF_CONTENTION, OF_FIELD, OF_STRIDE, OF_SIZE, OF_ADDR, OF_OP, FACETS };
static const char *const facet_names[FACETS] = { "mem",	   "tlb",	  "contention", "field",
						 "stride", "access_size", "addr",	"op" };
enum { PAGE = 4096, NAMES_SHOWN = 4 };

/* Shares of an instruction's accesses. */
#define STEADY 0.7	  /* have one stride, for it to be the instruction's */
#define CHASE_MISSES 0.25 /* go beyond L2 */
#define STRIDE_MISSES 0.1 /* go beyond L2, or for a large stride beyond L1 */
#define TLB_MISSES 0.2
#define REMOTE_SHARE 0.25 /* of those that reach RAM */
/* Of the bytes fetched, at most so many are used. */
#define SPARSE_USE 0.3
#define LARGE_STRIDE_USE 0.5
#define ONE_PASS 1.5 /* with room for sampling error */

struct instruction {
	size_t row;
	struct tally all, beyond_l1, beyond_l2, prefetched, ram, remote, walks;
	struct tally
		other_chip; /* of `remote`, those of which the CPU does not tell cache from RAM */
	int64_t stride;	    /* 0 if there is no steady one */
	uint64_t size;	    /* 0 if not known */
	bool contended;
	enum finding_kind kind; /* FINDING_KINDS if it shows no fault of its own */
	uint64_t explained;	/* of its cost, by the finding that has most of it */
};

/* One function's instructions that touch one object. */
struct walk {
	struct instruction *at;
	size_t len;
	struct disassembly *code; /* empty until it is needed */
};

struct study {
	struct dataset *dataset;
	struct advice *advice;
	const struct result *result;
};

static double part(struct tally some, struct tally all)
{
	return (double)tally_events(some) / (double)MAX(tally_events(all), 1);
}

/* Empty for a facet that was left out. */
static struct facet_bins bins(const struct study *study, size_t row, enum facet facet)
{
	return facet < result_query(study->result)->facet_count
		       ? result_facet_at(study->result, row, facet)
		       : (struct facet_bins){ 0 };
}

/* The value that at least STEADY of the accesses have, or VALUE_UNKNOWN. */
static uint64_t usual_value(const struct study *study, size_t row, enum facet facet)
{
	struct facet_bins values = bins(study, row, facet);
	vec_for_each(bin, &values)
		if (part(bin->tally, result_tally(study->result, row)) >= STEADY)
			return bin->value[0];
	return VALUE_UNKNOWN;
}

static const char *label(const struct study *study, size_t row, size_t key)
{
	return key_keep_label(result_query(study->result)->keys[key], study->dataset,
			      result_key(study->result, row, key), &study->advice->arena);
}

/* Whether threads were found to take the object's lines from each other. */
static bool is_shared(const struct study *study, size_t row)
{
	vec_for_each(finding, &study->advice->findings)
		if ((finding->kind == FINDING_FALSE_SHARING ||
		     finding->kind == FINDING_TRUE_SHARING) &&
		    str_eq(finding->object ?: "", label(study, row, BY_OBJECT) ?: ""))
			return true;
	return false;
}

static void tally_places(const struct study *study, struct instruction *instruction)
{
	const struct event *event =
		&study->dataset->events.at[result_event(study->result, instruction->row)];
	struct facet_bins places = bins(study, instruction->row, OF_MEM);
	vec_for_each(bin, &places) {
		enum tier tier = place_tier(bin->value[0]);
		if (tier != TIER_L1 && tier != TIER_UNKNOWN)
			tally_add(&instruction->beyond_l1, bin->tally);
		enum level level = place_level(bin->value[0]);
		/* What another chip served was in its RAM, unless sharing explains it. */
		bool other_chip = level == LEVEL_REMOTE && !is_shared(study, instruction->row);
		if (other_chip)
			tally_add(&instruction->other_chip, bin->tally);
		if ((tier >= TIER_L3 && tier <= TIER_OTHER) ||
		    (tier == TIER_MISS && level >= LEVEL_L2))
			tally_add(&instruction->beyond_l2, bin->tally);
		if (tier == TIER_LFB && event_has(event, CAP_PREFETCH_MARKS))
			tally_add(&instruction->prefetched, bin->tally);
		if (tier == TIER_RAM || tier == TIER_REMOTE_RAM || other_chip)
			tally_add(&instruction->ram, bin->tally);
		if (tier == TIER_REMOTE_RAM || other_chip)
			tally_add(&instruction->remote, bin->tally);
	}
}

static bool is_page_walk(uint64_t tlb)
{
	return tlb & TLB_MISS ? !(tlb & TLB_HIT) && tlb & (TLB_L2 | TLB_WALKER) : tlb & TLB_WALKER;
}

static struct instruction examine(const struct study *study, size_t row)
{
	struct instruction instruction = { .row = row,
					   .all = result_tally(study->result, row),
					   .kind = FINDING_KINDS };
	tally_places(study, &instruction);
	struct facet_bins translations = bins(study, row, OF_TLB);
	vec_for_each(bin, &translations)
		if (is_page_walk(bin->value[0]))
			tally_add(&instruction.walks, bin->tally);
	uint64_t stride = usual_value(study, row, OF_STRIDE),
		 size = usual_value(study, row, OF_SIZE);
	instruction.stride = stride == VALUE_UNKNOWN ? 0 : stride_of_value(stride);
	instruction.size = size == VALUE_UNKNOWN ? 0 : size;
	/* SPE says `peer` of all that comes from another chip. */
	instruction.contended = usual_value(study, row, OF_CONTENTION) != CONTENTION_NONE &&
				part(instruction.other_chip, instruction.all) <= 1 - STEADY;
	return instruction;
}

static uint64_t step_of(const struct instruction *instruction)
{
	return instruction->stride < 0 ? -(uint64_t)instruction->stride
				       : (uint64_t)instruction->stride;
}

static uint64_t line_size_of(const struct study *study, const struct instruction *instruction)
{
	return *result_key(study->result, instruction->row, BY_LINE_SIZE);
}

/* How many bytes of each step the instructions with the stride and line size of `like` touch
 * between them. */
static uint64_t bytes_a_step(const struct study *study, struct walk walk,
			     const struct instruction *like)
{
	const uint64_t step = step_of(like), line = line_size_of(study, like);
	bool touched[PAGE] = { 0 };
	uint64_t distinct = 0, sum = 0;
	vec_for_each(instruction, &walk) {
		if (step_of(instruction) != step || line_size_of(study, instruction) != line)
			continue;
		sum += instruction->size;
		struct facet_bins addresses = bins(study, instruction->row, OF_ADDR);
		vec_for_each(bin, &addresses) {
			for (uint64_t i = 0; step < PAGE && i < MIN(instruction->size, step); i++) {
				bool *byte = &touched[(bin->value[0] + i) % step];
				distinct += !*byte;
				*byte = true;
			}
		}
	}
	return step < PAGE ? MIN(distinct, sum) : sum;
}

/* The bytes that the whole walk uses, over those that its misses fetch, in the inputs that have the
 * line size of `like`. */
static double line_use(const struct study *study, struct walk walk, const struct instruction *like)
{
	const uint64_t step = step_of(like), line = line_size_of(study, like);
	double fetched = 0, used = 0, steps = 0;
	vec_for_each(instruction, &walk) {
		if (line_size_of(study, instruction) != line)
			continue;
		fetched += (double)line * (double)instruction->beyond_l1.period;
		if (step_of(instruction) != step)
			used += (double)instruction->size * (double)instruction->all.period;
		else
			steps = MAX(steps, (double)instruction->all.period);
	}
	return fetched ? (used + steps * (double)bytes_a_step(study, walk, like)) / fetched : 1;
}

static const uint64_t *place_of(const struct study *study, const struct instruction *instruction)
{
	return result_key(study->result, instruction->row, BY_INSTRUCTION);
}

static bool is_chased(const struct study *study, struct walk walk,
		      const struct instruction *instruction)
{
	const uint64_t *value = place_of(study, instruction);
	decode_function_of(study->dataset, value, walk.code);
	return address_origin_at(walk.code, value[1]) == ORIGIN_CHASED;
}

/* Stores that pass over their data once a run are setting it up. Its layout is for the readers to
 * judge.
 */
static bool is_set_up(const struct study *study, const struct instruction *instruction)
{
	struct facet_bins addresses = bins(study, instruction->row, OF_ADDR);
	if (!addresses.len || usual_value(study, instruction->row, OF_OP) != OP_STORE)
		return false;
	double span = (double)(addresses.at[addresses.len - 1].value[0] - addresses.at[0].value[0]);
	double runs = 0;
	vec_for_each(input, &study->dataset->inputs)
		runs += machine_line_size(&input->trace->sideband.machine) ==
			line_size_of(study, instruction);
	return (double)instruction->all.period * (double)step_of(instruction) <
	       ONE_PASS * span * runs;
}

static enum finding_kind classify(const struct study *study, struct walk walk,
				  const struct instruction *instruction)
{
	uint64_t step = step_of(instruction);
	double far = part(instruction->beyond_l2, instruction->all);
	if (instruction->contended)
		return FINDING_KINDS;
	if (far >= CHASE_MISSES && is_chased(study, walk, instruction))
		return FINDING_CHASE;
	if (step >= PAGE && part(instruction->beyond_l1, instruction->all) >= STRIDE_MISSES &&
	    line_use(study, walk, instruction) <= LARGE_STRIDE_USE)
		return FINDING_LARGE_STRIDE;
	if (step && step < PAGE &&
	    far + part(instruction->prefetched, instruction->all) >= STRIDE_MISSES &&
	    line_use(study, walk, instruction) <= SPARSE_USE && !is_set_up(study, instruction))
		return FINDING_SPARSE_LINE;
	return FINDING_KINDS;
}

/* The samples of an instruction that count for a kind of finding. */
static struct tally counted(const struct instruction *instruction, enum finding_kind kind)
{
	if (kind == FINDING_REMOTE)
		return instruction->remote;
	/* The remedies of the other faults mend their TLB misses too. */
	if (kind == FINDING_TLB)
		return instruction->kind == FINDING_KINDS && !instruction->contended
			       ? instruction->walks
			       : (struct tally){ 0 };
	return instruction->kind == kind ? instruction->all : (struct tally){ 0 };
}

static void put_evidence(const struct study *study, struct walk walk, enum finding_kind kind,
			 const struct instruction *sum, const char *fields, struct buffer *out)
{
	uint64_t step = step_of(sum);
	if (kind == FINDING_CHASE)
		buffer_printf(out,
			      "each address comes from an earlier load, and %.0f%% go beyond L2",
			      100 * part(sum->beyond_l2, sum->all));
	else if (kind == FINDING_LARGE_STRIDE)
		buffer_printf(out, "steps %s bytes at a time, and %.0f%% miss L1",
			      human_count(step).text, 100 * part(sum->beyond_l1, sum->all));
	else if (kind == FINDING_SPARSE_LINE)
		buffer_printf(out,
			      "uses %" PRIu64 " bytes of each step of %" PRIu64
			      ", about %.0f%% of what it fetches",
			      bytes_a_step(study, walk, sum), step,
			      100 * line_use(study, walk, sum));
	else if (kind == FINDING_REMOTE && sum->other_chip.samples)
		buffer_printf(out,
			      "%.0f%% of its accesses beyond this chip's caches go to another chip",
			      100 * part(sum->remote, sum->ram));
	else if (kind == FINDING_REMOTE)
		buffer_printf(out, "%.0f%% of its RAM accesses go to another node",
			      100 * part(sum->remote, sum->ram));
	if (part(sum->walks, sum->all) >= TLB_MISSES)
		buffer_printf(out, "%s%.0f%% miss the TLB", out->len ? "; " : "",
			      100 * part(sum->walks, sum->all));
	buffer_printf(out, " (%s samples", human_count(sum->all.samples).text);
	if (sum->all.timed)
		buffer_printf(out, ", mean latency %.0f cycles", tally_mean(sum->all));
	buffer_putc(out, ')');
	if (fields)
		buffer_printf(out, ": %s", fields);
}

static void add_instruction(struct instruction *sum, const struct instruction *more)
{
	tally_add(&sum->all, more->all);
	tally_add(&sum->beyond_l1, more->beyond_l1);
	tally_add(&sum->beyond_l2, more->beyond_l2);
	tally_add(&sum->ram, more->ram);
	tally_add(&sum->remote, more->remote);
	tally_add(&sum->other_chip, more->other_chip);
	tally_add(&sum->walks, more->walks);
}

static void try_kind(const struct study *study, struct walk walk, enum finding_kind kind)
{
	struct advice *advice = study->advice;
	struct finding finding = { .kind = kind };
	struct instruction sum = { 0 };
	double most = -1;
	vec_for_each(instruction, &walk) {
		struct tally its = counted(instruction, kind);
		if (its.samples || kind == FINDING_REMOTE)
			add_instruction(&sum, instruction);
		tally_add(&finding.tally, its);
		if (its.samples && scope_share(&advice->scope, its) > most) {
			most = scope_share(&advice->scope, its);
			sum.row = instruction->row;
			sum.stride = instruction->stride;
		}
	}
	if (!advice_worth_telling(advice, finding.tally) ||
	    (kind == FINDING_REMOTE && part(sum.remote, sum.ram) < REMOTE_SHARE) ||
	    (kind == FINDING_TLB && part(sum.walks, sum.all) < TLB_MISSES))
		return;

	SCOPED(name_list_deinit) struct name_list fields = { 0 };
	vec_for_each(instruction, &walk) {
		uint64_t cost = scope_cost(&advice->scope, counted(instruction, kind));
		instruction->explained = MAX(instruction->explained, cost);
		struct facet_bins names = bins(study, instruction->row, OF_FIELD);
		bool takes_part =
			counted(instruction, kind).samples ||
			(kind == FINDING_SPARSE_LINE && instruction->stride == sum.stride);
		for (size_t i = 0; takes_part && i < names.len; i++)
			name_list_add_member(&fields, study->dataset, names.at[i].value,
					     tally_events(names.at[i].tally));
	}
	SCOPED(buffer_deinit) struct buffer evidence = { 0 };
	put_evidence(study, walk, kind, &sum, name_list_text(&fields, NAMES_SHOWN, &advice->arena),
		     &evidence);
	finding.evidence = arena_strdup(&advice->arena, buffer_str(&evidence));
	finding.sym = label(study, sum.row, BY_SYM);
	finding.object = label(study, sum.row, BY_OBJECT);
	advice_locate(advice, study->dataset, place_of(study, &sum), &finding);
	vec_push(&advice->findings, finding);
}

static bool is_costly(const struct study *study, const struct instruction *at, size_t count)
{
	struct tally all = { 0 };
	for (size_t i = 0; i < count; i++)
		tally_add(&all, at[i].all);
	return advice_worth_telling(study->advice, all);
}

static void try_walk(const struct study *study, struct instruction *at, size_t count)
{
	static const enum finding_kind kinds[] = { FINDING_CHASE, FINDING_LARGE_STRIDE,
						   FINDING_SPARSE_LINE, FINDING_REMOTE,
						   FINDING_TLB };
	if (!is_costly(study, at, count))
		return;
	SCOPED(disassembly_deinit) struct disassembly code = { 0 };
	struct walk walk = { at, count, &code };
	vec_for_each(instruction, &walk)
		instruction->kind = classify(study, walk, instruction);
	for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
		try_kind(study, walk, kinds[i]);
}

/* All code without symbols has one `sym`, and is told apart here. */
static void try_unnamed_walks(const struct study *study, struct instruction *at, size_t count)
{
	for (size_t first = 0, end = 0; first < count; first = end) {
		const uint64_t *start = place_of(study, &at[first]);
		uint64_t last = unnamed_function_end(study->dataset, start);
		while (end < count && place_of(study, &at[end])[0] == start[0] &&
		       place_of(study, &at[end])[1] <= last)
			end++;
		try_walk(study, at + first, end - first);
	}
}

static int compare_walks(const struct study *study, const struct instruction *a,
			 const struct instruction *b)
{
	int order = 0;
	for (size_t key = BY_SYM; !order && key <= BY_OBJECT; key++)
		order = key_compare(result_query(study->result)->keys[key], study->dataset,
				    result_key(study->result, a->row, key),
				    result_key(study->result, b->row, key));
	return order;
}

static int compare_instructions(const void *left, const void *right, void *study)
{
	const struct instruction *a = left, *b = right;
	const uint64_t *here = place_of(study, a), *there = place_of(study, b);
	int order = compare_walks(study, a, b) ?: COMPARE(here[0], there[0]);
	order = order ?: COMPARE(here[1], there[1]);
	return order ?: COMPARE(a->row, b->row);
}

static void add_to_remainder(const struct study *study, const struct instruction *instruction)
{
	struct advice *advice = study->advice;
	remainder_add(&advice->remainder, place_of(study, instruction),
		      *result_key(study->result, instruction->row, BY_OBJECT),
		      *result_key(study->result, instruction->row, BY_SYM),
		      scope_cost(&advice->scope, instruction->all) - instruction->explained);
}

struct error *advise_on_patterns(struct dataset *dataset, struct advice *advice)
{
	static const char *const by[] = { "sym", "object", "symoff" };
	struct query query = { .means = true };
	for (size_t i = 0; i < ARRAY_LEN(by); i++)
		query_add_key(&query, key_named(by[i]));
	query_add_key(&query, &line_size);
	bool has_strides = false;
	vec_for_each(event, &dataset->events)
		has_strides |= event_has(event, CAP_STRIDES);
	for (enum facet facet = 0; facet < (has_strides ? FACETS : OF_STRIDE); facet++)
		query_add_facet(&query, key_named(facet_names[facet]));
	SCOPED(result_release) struct result *result = NULL;
	TRY(aggregate(dataset, &query, &result));

	struct study study = { .dataset = dataset, .advice = advice, .result = result };
	size_t count = result_rows(result);
	SCOPED(free_ptr) struct instruction *instructions = xcalloc(count, sizeof(*instructions));
	for (size_t row = 0; row < count; row++)
		instructions[row] = examine(&study, row);
	qsort_r(instructions, count, sizeof(*instructions), compare_instructions, &study);
	for (size_t first = 0, end = 1; end <= count; end++) {
		if (end < count && !compare_walks(&study, &instructions[first], &instructions[end]))
			continue;
		struct instruction *at = instructions + first;
		if (*result_key(result, at->row, BY_SYM) != VALUE_UNKNOWN)
			try_walk(&study, at, end - first);
		else if (is_costly(&study, at, end - first))
			try_unnamed_walks(&study, at, end - first);
		first = end;
	}
	for (size_t i = 0; i < count; i++)
		add_to_remainder(&study, &instructions[i]);
	add_pattern_gaps(dataset, result, BY_INSTRUCTION, &advice->scope);
	return NULL;
}
