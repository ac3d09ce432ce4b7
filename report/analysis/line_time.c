#include "report/analysis/line_time.h"

#include <math.h>

#include "decode/code/update.h"
#include "report/analysis/shared_memory.h"

enum { BY_INSTRUCTION, BY_JOINS };

/* What is known of an instruction. */
enum {
	MEASURED, /* the timer's time */
	TAKEN,	  /* of that, by the timer's own lines */
	WEIGHT,	  /* of all its samples that tell levels */
	CLAIMS,	  /* the weight of the contended instructions that its time goes to */
	PARTNER,  /* if it is contended: the address of its update's other half, or its own */
	JUDGED,	  /* BIT() of each kind of contention with which a line's verdict covers it */
	VALUES
};

static void fill_joins(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] = slice->capabilities & CAP_LEVELS
						 ? slice_ip_is_exact(slice, i)
						 : slice_measures_access(slice, i);
}

bool line_time_query(const struct dataset *dataset, struct query *out)
{
	static const struct key joins = { "joins", .needs = JOIN_COLUMNS, .fill = fill_joins };
	*out = (struct query){ .keys = { &keys[KEY_SYMOFF], &joins },
			       .key_count = 2,
			       .unfiltered = true,
			       .times = true };
	return dataset_has(dataset, CAP_CLOCK | CAP_STALLS) && dataset_has(dataset, CAP_LEVELS);
}

static uint64_t weight_of(struct tally tally)
{
	return tally_cycles(tally) ?: tally_events(tally);
}

static void add_instructions(const struct result *result, struct rowmap *code)
{
	for (size_t row = 0; row < result_rows(result); row++) {
		if (!*result_key(result, row, BY_JOINS))
			continue;
		uint64_t *sums = rowmap_at(code, result_key(result, row, BY_INSTRUCTION));
		if (event_has(&result->dataset->events.at[result_event(result, row)], CAP_LEVELS))
			sums[WEIGHT] += weight_of(result_tally(result, row));
		else
			sums[MEASURED] += result_tally(result, row).time;
	}
}

static void claim(struct dataset *dataset, struct rowmap *code, const struct shared_line *line,
		  struct line_access *access)
{
	uint64_t *own = rowmap_at(code, access->symoff);
	uint64_t weight = own[PARTNER] ? 0 : own[WEIGHT];
	uint64_t judged = line->verdict && own[WEIGHT] ? BIT(access->contention) : 0;
	if (!own[PARTNER]) {
		SCOPED(disassembly_deinit) struct disassembly function = { 0 };
		decode_function_of(dataset, access->symoff, &function);
		const struct insn *partner = update_partner(&function, access->symoff[1]);
		own[PARTNER] = partner ? partner->vaddr : access->symoff[1];
	}
	own[CLAIMS] += weight;
	own[JUDGED] |= judged;
	access->partner[0] = access->symoff[0];
	access->partner[1] = own[PARTNER];
	if (access->partner[1] == access->symoff[1])
		return;
	uint64_t *other = rowmap_at(code, access->partner);
	other[CLAIMS] += weight;
	other[JUDGED] |= judged;
}

/* Where the code shows no update, the samples may: the same thread and function use the same
 * address the other way. Such an access lends its joined time, once. */
static void claim_by_address(struct rowmap *code, const struct shared_line *line,
			     struct line_access *access)
{
	struct line_access *other = access;
	while (other > line->at && other[-1].tid == access->tid && other[-1].addr == access->addr)
		other--;
	for (; other < line->at + line->len && other->tid == access->tid &&
	       other->addr == access->addr;
	     other++) {
		uint64_t *sums = rowmap_at(code, other->symoff);
		if (other->contention || other->sym != access->sym ||
		    other->store == access->store || sums[CLAIMS] || !other->tally.time)
			continue;
		sums[JUDGED] |= line->verdict ? BIT(access->contention) : 0;
		memcpy(access->partner, other->symoff, sizeof(access->partner));
		access->partner_time = other->tally.time;
		other->tally.time = 0;
		return;
	}
}

static bool is_repetition(const struct dataset *dataset, struct rowmap *code,
			  const struct shared_line *line)
{
	bool unseen = line->processes > 1 && shared_memory_is_unseen(dataset);
	uint64_t able = unseen ? ~BIT(CONTENTION_SIMULATED) : UINT64_MAX, seen = 0;
	vec_for_each(access, line)
		if (access->contention && rowmap_at(code, access->symoff)[JUDGED] & able)
			seen += access->tally.samples;
	return 2 * seen > line->contended.samples;
}

static void settle_timer_line(const struct dataset *dataset, struct rowmap *code,
			      struct shared_line *line)
{
	if (is_repetition(dataset, code, line)) {
		line->contended = (struct tally){ 0 };
		return;
	}
	vec_for_each(access, line)
		if (access->contention)
			rowmap_at(code, access->symoff)[TAKEN] += access->tally.time;
}

/* `part` out of `whole` of the instruction's time that the timer's own lines have left. */
static uint64_t part_of_rest(const uint64_t *sums, uint64_t part, uint64_t whole)
{
	uint64_t rest = (sums[MEASURED] - MIN(sums[TAKEN], sums[MEASURED])) & INT64_MAX;
	return whole ? (uint64_t)((double)rest * (double)MIN(part, whole) / (double)whole) : 0;
}

static void give_time(struct rowmap *code, struct line_access *access)
{
	const uint64_t *own = rowmap_get(code, access->symoff);
	const uint64_t *other = rowmap_get(code, access->partner);
	uint64_t weight = own[WEIGHT] ? weight_of(access->tally) : 0;
	if (access->partner_time)
		access->partner_time = part_of_rest(other, access->partner_time, other[MEASURED]);
	else if (other != own)
		access->partner_time = part_of_rest(other, weight, other[CLAIMS]);
	struct tally *tally = &access->tally;
	double stall = tally_stall_share(*tally) / 100;
	tally->time = part_of_rest(own, weight, own[CLAIMS]) + access->partner_time;
	tally->modelled = isnan(stall) ? 0 : tally->time;
	tally->stall = isnan(stall) ? 0 : (uint64_t)(stall * (double)tally->time);
}

void line_time_share(struct dataset *dataset, const struct result *result,
		     struct shared_line *lines, size_t count)
{
	SCOPED(rowmap_deinit) struct rowmap code;
	rowmap_init(&code, KEY_MOST_WORDS, VALUES);
	add_instructions(result, &code);
	struct shared_line *end = lines + count;
	for (struct shared_line *line = lines; line < end; line++)
		vec_for_each(access, line)
			if (!access->timer && access->contention)
				claim(dataset, &code, line, access);
	for (struct shared_line *line = lines; line < end; line++)
		vec_for_each(access, line)
			if (!access->timer && access->contention &&
			    access->partner[1] == access->symoff[1])
				claim_by_address(&code, line, access);
	for (struct shared_line *line = lines; line < end; line++)
		if (line->at->timer)
			settle_timer_line(dataset, &code, line);
	for (struct shared_line *line = lines; line < end; line++) {
		if (line->at->timer)
			continue;
		line->contended = (struct tally){ 0 };
		vec_for_each(access, line) {
			if (!access->contention)
				continue;
			give_time(&code, access);
			tally_add(&line->contended, access->tally);
		}
	}
}
