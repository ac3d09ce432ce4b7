#include "report/analysis/sharing.h"

#include "base/human.h"
#include "report/analysis/line_time.h"
#include "report/analysis/lines/line_sieve.h"
#include "report/analysis/overlap.h"
#include "report/analysis/shared_memory.h"
#include "report/dataset/data_src_map.h"
#include "report/query/merge.h"

#define RULE "contention"

static const struct key line_identity = {
	.name = "line", .needs = LINE_COLUMNS, .two_words = true, .fill = fill_line_identity
};

enum {
	BY_LINE,
	BY_CONTENTION,
	BY_ADDR,
	BY_SIZE,
	BY_TID,
	BY_NODE,
	BY_OP,
	BY_LOCKED,
	BY_INSTRUCTION,
	BY_SYM,
	BY_SYMLINE,
	BY_OBJECT,
	BY_FIELD,
	BY_PID,
	BY_INPUT
};

void sharing_deinit(struct sharing *sharing)
{
	vec_deinit(&sharing->lines);
	vec_deinit(&sharing->accesses);
	result_destroy(sharing->totals);
	gaps_deinit(&sharing->gaps);
	line_ranking_destroy(sharing->ranking);
}

double sharing_share(const struct sharing *sharing, const struct shared_line *line)
{
	if (sharing->gaps.total.time)
		return cost_share(line->contended, sharing->gaps.total);
	return 100.0 * (double)tally_events(line->contended) /
	       (double)tally_events(sharing->contended);
}

static struct query accesses_query(const struct dataset *dataset, const struct filter *filter)
{
	return (struct query){
		.keys = { &line_identity, &keys[KEY_CONTENTION], &keys[KEY_ADDR],
			  &keys[KEY_ACCESS_SIZE], &keys[KEY_TID], &keys[KEY_NODE], &keys[KEY_OP],
			  &keys[KEY_LOCKED], &keys[KEY_SYMOFF], &keys[KEY_SYM], &keys[KEY_SYMLINE],
			  &keys[KEY_DATA], &keys[KEY_FIELD], &keys[KEY_PID], &input_key },
		.key_count = BY_INPUT + 1,
		.filter = filter,
		.times = dataset_has_time(dataset),
	};
}

/* Adds the part of a timer's access that is contended, and the rest. */
static void add_timer_access(struct line_access access, const struct overlap *overlap,
			     struct sharing *sharing)
{
	struct overlap_use use = overlap_of(overlap, &access);
	struct tally all = access.tally, part = tally_scale(all, use.contended, use.contended);
	part.samples = MAX(part.samples, use.contended > 0);
	access.writes |= use.writes;
	access.takes_lock = use.takes_lock;
	access.tally = tally_scale(all, 1 - use.contended, 1 - use.contended);
	access.tally.samples = all.samples - part.samples;
	if (access.tally.samples)
		vec_push(&sharing->accesses, access);
	access.contention = CONTENTION_INFERRED;
	access.tally = part;
	if (access.tally.samples)
		vec_push(&sharing->accesses, access);
}

static void add_accesses(const struct result *result, const struct overlap *overlap,
			 struct sharing *sharing)
{
	vec_reserve(&sharing->accesses, result_rows(result));
	for (size_t row = 0; row < result_rows(result); row++) {
		uint64_t size = *result_key(result, row, BY_SIZE);
		uint64_t contention = *result_key(result, row, BY_CONTENTION);
		const struct event *event = &result->dataset->events.at[result_event(result, row)];
		struct line_access access = {
			.addr = *result_key(result, row, BY_ADDR),
			.size = size == VALUE_UNKNOWN ? 0 : MAX(size, 1),
			.input = *result_key(result, row, BY_INPUT),
			.pid = *result_key(result, row, BY_PID),
			.tid = *result_key(result, row, BY_TID),
			.node = *result_key(result, row, BY_NODE),
			.sym = *result_key(result, row, BY_SYM),
			.symline = *result_key(result, row, BY_SYMLINE),
			.object = *result_key(result, row, BY_OBJECT),
			.field = { result_key(result, row, BY_FIELD)[0],
				   result_key(result, row, BY_FIELD)[1] },
			.contention = is_contention(contention) ? contention : CONTENTION_NONE,
			.load = *result_key(result, row, BY_OP) & OP_LOAD,
			.store = *result_key(result, row, BY_OP) & OP_STORE,
			.locked = *result_key(result, row, BY_LOCKED) == LOCK_YES,
			.timer = event_has(event, CAP_STALLS),
			.rank = row,
			.tally = result_tally(result, row),
		};
		memcpy(access.line, result_key(result, row, BY_LINE), sizeof(access.line));
		memcpy(access.symoff, result_key(result, row, BY_INSTRUCTION),
		       sizeof(access.symoff));
		access.writes = access.store || access.locked;
		if (access.timer)
			add_timer_access(access, overlap, sharing);
		else
			vec_push(&sharing->accesses, access);
	}
}

static int compare_accesses(const void *left, const void *right)
{
	const struct line_access *a = left, *b = right;
	const uint64_t first[] = { a->line[0], a->line[1], a->timer,	 a->tid,
				   a->addr,    a->rank,	   a->contention };
	const uint64_t second[] = { b->line[0], b->line[1], b->timer,	  b->tid,
				    b->addr,	b->rank,    b->contention };
	size_t i = 0;
	while (i + 1 < ARRAY_LEN(first) && first[i] == second[i])
		i++;
	return COMPARE(first[i], second[i]);
}

static void sum_up(struct shared_line *line)
{
	uint64_t most = 0;
	SCOPED(u64_vec_deinit) u64_vec pids = { 0 };
	vec_for_each(access, line) {
		if (access->contention)
			vec_push(&pids, access->pid);
		line->by_kind[access->contention] += access->tally.samples;
		line->threads += access->tid != VALUE_UNKNOWN &&
				 (access == line->at || access[-1].tid != access->tid);
		if (access->contention)
			tally_add(&line->contended, access->tally);
		if (access->contention && tally_events(access->tally) > most) {
			most = tally_events(access->tally);
			line->most_contended = access;
			line->address = access->addr & -line->size;
		}
	}
	u64_vec_sort_unique(&pids);
	line->processes = pids.len;
}

static int compare_functions(const void *left, const void *right)
{
	const struct line_access *const *a = left, *const *b = right;
	return COMPARE((*a)->symoff[0], (*b)->symoff[0])
		       ?: COMPARE((*a)->symoff[1], (*b)->symoff[1]);
}

/* Hardware does not record the size, but the instruction tells it. Only a verdict needs it. */
static void decode_sizes(struct dataset *dataset, struct sharing *sharing)
{
	VEC(struct line_access *) wanted = { 0 };
	vec_for_each(line, &sharing->lines)
		vec_for_each(access, line)
			if (!access->size && line->contended.samples >= FEWEST_CONTENDED)
				vec_push(&wanted, access);
	vec_sort(&wanted, compare_functions);
	for (size_t i = 0; i < wanted.len;) {
		const uint64_t *first = wanted.at[i]->symoff;
		SCOPED(disassembly_deinit) struct disassembly function = { 0 };
		for (; i < wanted.len && wanted.at[i]->symoff[0] == first[0]; i++) {
			const uint64_t *symoff = wanted.at[i]->symoff;
			if (symoff == first || symoff[1] != wanted.at[i - 1]->symoff[1])
				decode_function_of(dataset, symoff, &function);
			const struct insn *code = disassembly_find(&function, symoff[1]);
			const struct operand *memory = code ? insn_memory(code) : NULL;
			wanted.at[i]->size = memory ? memory->size : 0;
		}
	}
	vec_deinit(&wanted);
}

static int compare_lines(const void *left, const void *right)
{
	const struct shared_line *a = left, *b = right;
	int order = COMPARE(b->contended.time, a->contended.time);
	order = order ?: COMPARE(tally_events(b->contended), tally_events(a->contended));
	order = order ?: COMPARE(a->address, b->address);
	order = order ?: COMPARE(a->size, b->size);
	return order ?: compare_accesses(a->at, b->at);
}

/* What a sample says of other cores. */
enum { SNOOP_UNSEEN, SNOOP_SEEN, CONTENDED_NOWHERE, CONTENDED_ON_LINE };

static uint64_t snoop_state(const struct slice *slice, uint64_t data_src)
{
	if (is_contention(contention_of(slice, data_src)))
		return CONTENDED_NOWHERE;
	return data_src_aspect_as(data_src, ASPECT_SNOOP, slice->capabilities) ? SNOOP_SEEN
									       : SNOOP_UNSEEN;
}

static void fill_snoop_state(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	data_src_map(slice, snoop_state, out.at, out.stride);
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] +=
			(out.at[i * out.stride] == CONTENDED_NOWHERE) & slice_uses_line(slice, i);
}

struct query sharing_query(struct dataset *dataset, struct sharing *sharing)
{
	static const struct key state = { "snoop state", .needs = LINE_COLUMNS | BIT(COL_DATA_SRC),
					  .fill = fill_snoop_state };
	sharing->ranking = line_ranking_create(
		dataset, (struct line_ranking_options){ sharing->examines_all, sharing->ranks_by,
							FEWEST_CONTENDED });
	return (struct query){ .keys = { &state },
			       .key_count = 1,
			       .times = dataset_has_time(dataset),
			       .beside = line_ranking_sweep(sharing->ranking) };
}

/* Whether the event has snoop results and addresses. Adds its contended samples without one. */
static bool sees_snoops(const struct result *totals, size_t event, struct tally *nowhere)
{
	struct event_span span = totals->spans[event];
	bool sees = false;
	if (!event_has(&totals->dataset->events.at[event], CAP_DATA_ADDRESS))
		return false;
	for (size_t row = span.first; row < span.first + span.rows; row++) {
		sees |= *result_key(totals, row, 0) != SNOOP_UNSEEN;
		if (*result_key(totals, row, 0) == CONTENDED_NOWHERE)
			tally_add(nowhere, result_tally(totals, row));
	}
	return sees;
}

static struct tally timer_total(const struct result *totals)
{
	struct tally total = { 0 };
	for (size_t event = 0; event < totals->dataset->events.len; event++)
		if (event_has(&totals->dataset->events.at[event], CAP_STALLS))
			tally_add(&total, totals->spans[event].total);
	return total;
}

static const char *const doubt_reasons[DOUBTS] = {
	[DOUBT_APART] =
		"threads use the same written lines there, but were not seen running at the "
		"same time: record where each has an idle CPU, or with --source sim",
	[DOUBT_THIN] = "threads use the same written lines there, but too few of their samples "
		       "meet: record for longer, or with a higher -F",
	[DOUBT_UNADDRESSED] =
		"other threads ran meanwhile, and those samples have no exact address",
	[DOUBT_UNPLACED] = "those samples do not say when or on which CPU they were taken: perf "
			   "record needs --sample-cpu",
};

static void find_gaps(const struct dataset *dataset, const struct overlap *overlap,
		      struct sharing *sharing)
{
	const struct result *totals = sharing->totals;
	struct tally blind = { 0 }, nowhere = { 0 }, total = result_total(totals);
	bool measured = false, modelled = false;
	for (size_t i = 0; i < dataset->events.len; i++) {
		const struct event *event = &dataset->events.at[i];
		if (event_has(event, CAP_STALLS))
			continue;
		if (sees_snoops(totals, i, &nowhere))
			*(event_has(event, CAP_MODELLED_CONTENTION) ? &modelled : &measured) = true;
		else if (!overlap->sees || !dataset_joins(dataset, event))
			tally_add(&blind, totals->spans[i].total);
	}
	sharing->has_evidence = measured || modelled || overlap->sees;
	struct gaps *gaps = &sharing->gaps;
	total.time += total.time ? dataset_time_without_samples(dataset) : 0;
	gaps_init(gaps, dataset, total);
	if (!sharing->has_evidence) {
		gaps_add(gaps, RULE, 100,
			 overlap->doubts[DOUBT_UNPLACED] > 0
				 ? doubt_reasons[DOUBT_UNPLACED]
				 : "no sample has both a data address and a snoop result");
		return;
	}
	gaps_add_part(gaps, RULE, blind,
		      "there, no sample has both a data address and a snoop result");
	gaps_add_part(gaps, RULE, nowhere, "those samples are contended, but have no address");
	/* What the timer could not tell is no gap where another event can. */
	const double *doubts = modelled ? overlap->doubts_between_processes : overlap->doubts;
	for (enum doubt doubt = 0; !measured && doubt < DOUBTS; doubt++)
		gaps_add_part(gaps, RULE,
			      tally_scale(timer_total(totals), doubts[doubt], doubts[doubt]),
			      doubt_reasons[doubt]);
}

/* What the second sweep finds. A result is NULL where there was nothing to ask. */
enum { ACCESSES, INSTRUCTIONS, SHARED_MEMORY, DETAILS };

struct details {
	struct result *of[DETAILS];
};

static void details_deinit(struct details *details)
{
	for (size_t i = 0; i < DETAILS; i++)
		result_destroy(details->of[i]);
	*details = (struct details){ 0 };
}

/* The filter is NULL if there are no lines to examine. */
static struct error *sweep_again(struct dataset *dataset, const struct filter *filter,
				 const struct sweep *beside, struct details *details)
{
	details_deinit(details);
	struct query queries[DETAILS] = { [ACCESSES] = accesses_query(dataset, filter) };
	bool asked[DETAILS] = { [ACCESSES] = filter };
	asked[INSTRUCTIONS] = filter && line_time_query(dataset, &queries[INSTRUCTIONS]);
	asked[SHARED_MEMORY] = shared_memory_query(dataset, &queries[SHARED_MEMORY]);
	size_t count = 0;
	for (size_t i = 0; i < DETAILS; i++)
		if (asked[i])
			queries[count++] = queries[i];
	struct result *results[DETAILS];
	queries[0].beside = beside;
	if (count)
		TRY(aggregate_all(dataset, queries, count, results));
	else if (beside)
		TRY(sweep_run(dataset, beside, 1));
	for (size_t i = DETAILS; i--;)
		details->of[i] = asked[i] ? results[--count] : NULL;
	return NULL;
}

/* A timer's lines are already bounded, so they are all examined. */
static struct error *find_details(struct dataset *dataset, const struct overlap *overlap,
				  const struct sharing *sharing, struct details *details,
				  struct line_counts *counts)
{
	SCOPED(rowmap_deinit) struct rowmap lines;
	rowmap_init(&lines, KEY_MOST_WORDS, 0);
	merge_into(&lines, &overlap->lines);
	TRY(line_ranking_finish(sharing->ranking, &lines, counts));
	SCOPED(line_sieve_release)
	struct line_sieve *sieve =
		line_sieve_create(&lines, sharing->examines_all ? lines.len : counts->with_leaders);
	const struct filter *filter = lines.len ? line_sieve_filter(sieve) : NULL;
	TRY(sweep_again(dataset, filter, sharing->beside, details));
	return line_sieve_retry(sieve) ? sweep_again(dataset, filter, NULL, details) : NULL;
}

/* Starts the totals with the lines that were not examined. `left` counts all that were ranked. */
static void count_unexamined(struct sharing *sharing, struct line_counts left)
{
	struct tally rest = { 0 };
	for (size_t row = 0; row < result_rows(sharing->totals); row++)
		if (*result_key(sharing->totals, row, 0) == CONTENDED_ON_LINE)
			tally_add(&rest, result_tally(sharing->totals, row));
	vec_for_each(line, &sharing->lines) {
		if (line->at->timer || !line->contended.samples)
			continue;
		tally_subtract(&rest, line->contended);
		left.all--;
		left.slight -= line->contended.samples < FEWEST_CONTENDED;
	}
	sharing->line_count = left.all;
	sharing->contended = rest;
	if (left.all == left.slight)
		sharing->scattered = rest;
	else
		gaps_add_part(
			&sharing->gaps, RULE, rest,
			arena_printf(
				&sharing->gaps.arena,
				"those samples are contended, on %s lesser lines that are too many "
				"to examine: "
				"choose fewer with a filter, or see all with memrep c2c --show-all",
				human_count(left.all).text));
}

static void drop_uncontended(struct sharing *sharing)
{
	size_t kept = 0;
	vec_for_each(line, &sharing->lines)
		if (line->contended.samples)
			sharing->lines.at[kept++] = *line;
	sharing->lines.len = kept;
}

static void judge_accesses(struct dataset *dataset, const struct rowmap *lifetimes,
			   struct sharing *sharing)
{
	vec_sort(&sharing->accesses, compare_accesses);
	vec_for_each(access, &sharing->accesses) {
		if (!sharing->lines.len || access->timer != access[-1].timer ||
		    memcmp(access[-1].line, access->line, sizeof(access->line)) != 0)
			vec_push(&sharing->lines,
				 (struct shared_line){ .at = access,
						       .size = size_of_line(access->line) });
		vec_last(&sharing->lines)->len++;
	}
	vec_for_each(line, &sharing->lines)
		sum_up(line);
	decode_sizes(dataset, sharing);
	vec_for_each(line, &sharing->lines)
		if (line->contended.samples >= FEWEST_CONTENDED)
			shared_line_judge(line, lifetimes);
}

/* A timer makes up for what an older simulator could not see, if it has the samples. */
static bool timer_covers_processes(const struct sharing *sharing)
{
	vec_for_each(line, &sharing->lines)
		if (line->at->timer && line->processes > 1)
			return true;
	return !are_few(timer_total(sharing->totals).samples);
}

struct error *sharing_find(struct dataset *dataset, struct result *totals, struct sharing *sharing)
{
	sharing->totals = totals;
	SCOPED(rowmap_deinit) struct rowmap lifetimes;
	lifetimes_init(&lifetimes, dataset);
	SCOPED(overlap_deinit) struct overlap overlap = { 0 };
	TRY(overlap_find(dataset, &lifetimes, &overlap));
	find_gaps(dataset, &overlap, sharing);

	SCOPED(details_deinit) struct details details = { 0 };
	struct line_counts counts;
	TRY(find_details(dataset, &overlap, sharing, &details, &counts));
	if (details.of[ACCESSES])
		add_accesses(details.of[ACCESSES], &overlap, sharing);
	judge_accesses(dataset, &lifetimes, sharing);
	count_unexamined(sharing, counts);
	if (details.of[INSTRUCTIONS])
		line_time_share(dataset, details.of[INSTRUCTIONS], sharing->lines.at,
				sharing->lines.len);
	drop_uncontended(sharing);
	sharing->line_count += sharing->lines.len;
	vec_for_each(line, &sharing->lines)
		tally_add(&sharing->contended, line->contended);
	vec_sort(&sharing->lines, compare_lines);
	if (details.of[SHARED_MEMORY] && !(overlap.sees && timer_covers_processes(sharing)))
		shared_memory_add_gap(dataset, details.of[SHARED_MEMORY], &lifetimes, RULE,
				      &sharing->gaps);
	return NULL;
}
