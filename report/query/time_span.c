#include "report/query/time_span.h"

#include <ctype.h>
#include <math.h>

#include "base/parse.h"
#include "report/query/join.h"
#include "report/query/rerun.h"
#include "report/query/sweep.h"

enum { NANOSECONDS = 1000000000, MOST_RUNS_TOLD = 4 };
enum form { FORM_SHARES, FORM_ELAPSED, FORM_BARE, FORMS };

/* How far a run has come is counted in so many steps for each percent. */
#define STEPS 1e10
/* Times count half nanoseconds, and those since the start lie in the middle of theirs. So a span of
 * the clock includes its end, as in perf, and other spans have no sample in common with the next.
 */
#define LATEST (UINT64_MAX / 2 - 1)
#define NO_END UINT64_MAX
/* A value that is in each condition's last range. */
#define ALWAYS (UINT64_MAX - 1)

static uint64_t value_of(enum form form, const struct slice *slice, uint64_t time)
{
	struct value_range run = slice->input->times;
	if (time == VALUE_UNKNOWN)
		return time;
	if (form == FORM_BARE && slice->dataset->time_is_clock)
		return 2 * MIN(time, LATEST);
	if (form != FORM_SHARES)
		return 2 * MIN(time - slice->input->start, LATEST) + 1;
	return llrint((double)(time - run.first) *
		      (100 * STEPS / (double)MAX(run.last - run.first, 1)));
}

static void fill_span(const struct key *key, struct slice *slice, struct key_out out)
{
	bool by_code = slice_is_rerun(slice) && !slice->dataset->time_is_clock;
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] =
			!by_code		     ? value_of(key->param, slice,
								batch_value(slice->batch, COL_TIME, i, VALUE_UNKNOWN))
			: rerun_is_in_span(slice, i) ? ALWAYS
						     : VALUE_UNKNOWN;
}

/* With only CODE_COLUMNS it would pass for a key that needs no more than the instruction. */
#define SPAN_KEY(form)                                                                 \
	[form] = { "time", .needs = CODE_COLUMNS | BIT(COL_EXACT_IP), .param = (form), \
		   .fill = fill_span }

static const struct key span_keys[FORMS] = { SPAN_KEY(FORM_SHARES), SPAN_KEY(FORM_ELAPSED),
					     SPAN_KEY(FORM_BARE) };

/* Exactly, since a double has too few digits for an uptime in nanoseconds. "" leaves *time alone.
 */
static bool parse_time(const char *text, uint64_t *time)
{
	static const struct {
		const char *name;
		uint64_t nanoseconds;
	} units[] = { { "", NANOSECONDS },
		      { "s", NANOSECONDS },
		      { "ms", 1000000 },
		      { "us", 1000 },
		      { "ns", 1 } };
	if (!*text)
		return true;
	const char *name = text + strspn(text, "0123456789.");
	uint64_t unit = 0;
	for (size_t i = 0; i < ARRAY_LEN(units); i++)
		unit = str_eq(name, units[i].name) ? units[i].nanoseconds : unit;
	char *end;
	uint64_t whole = strtoull(text, &end, 10);
	if (!unit || !isdigit((unsigned char)text[*text == '.']) || whole >= UINT64_MAX / unit - 1)
		return false;
	uint64_t sum = whole * unit;
	for (end += *end == '.'; isdigit((unsigned char)*end); end++)
		sum += (*end - '0') * (unit /= 10);
	*time = 2 * MIN(sum, LATEST);
	return end == name;
}

static bool parse_times(const char *text, struct value_range *range)
{
	SCOPED(free_ptr) char *copy = xstrdup(text);
	char *stop = copy;
	return parse_time(strsep(&stop, ","), &range->first) &&
	       parse_time(stop ?: "", &range->last) && range->first <= range->last;
}

/* "10%-30%", or "10%/2" for the second tenth. */
static bool parse_share(const char *text, struct value_range *range)
{
	char *end;
	double from = strtod(text, &end), to = from;
	uint64_t nth = 0;
	if (str_starts(end, "%/") && parse_u64(end + 2, &nth) && nth) {
		to = from * (double)nth;
		from = to - from;
	} else if (str_starts(end, "%-")) {
		to = strtod(end + 2, &end);
	} else {
		from = 0;
	}
	if (!(nth || str_eq(end, "%")) || !(from >= 0 && from < to && to <= 100))
		return false;
	range->first = llrint(from * STEPS);
	/* Neighbouring shares have no sample in common. */
	range->last = to == 100 ? UINT64_MAX : (uint64_t)MAX(llrint(to * STEPS), 1) - 1;
	return true;
}

void time_span_split(const char *text, struct arena *arena, str_vec *spans)
{
	parse_split(text, strchr(text, '%') ? ", " : " ", arena, spans);
}

struct error *time_span_parse(const char *text, struct filter *filter)
{
	enum form form = strchr(text, '%')   ? FORM_SHARES
			 : strchr(text, 's') ? FORM_ELAPSED
					     : FORM_BARE;
	struct condition *condition = filter_add(filter, &span_keys[form]);
	SCOPED(str_vec_deinit) str_vec spans = { 0 };
	time_span_split(text, &filter->arena, &spans);
	bool valid = spans.len;
	vec_for_each(span, &spans) {
		struct value_range range = { 0, NO_END };
		valid &= (form == FORM_SHARES ? parse_share : parse_times)(*span, &range);
		vec_push(&condition->ranges, range);
	}
	vec_push(&condition->ranges, (struct value_range){ ALWAYS, ALWAYS });
	return valid ? NULL
		     : error_new(ERR_USAGE,
				 "--time: expected START,STOP such as 2,5 or 500ms,2s, or a share "
				 "such as 10%%-30%% or 10%%/2, not '%s'",
				 text);
}

static bool has_times(const struct input *input)
{
	return input->times.first <= input->times.last;
}

/* What the bare numbers may mean. */
struct readings {
	bool clock, elapsed; /* some number lies within a run, if it is read so */
	/* Of those that lie in none: one is nearer to a clock's times; one starts a span that
	 * reaches those, and is
	 * many times what the run took. */
	bool near_clock, far_start;
};

/* `stop` is that of the span which it starts, or 0. */
static void judge_number(const struct dataset *dataset, uint64_t time, uint64_t stop,
			 struct readings *readings)
{
	uint64_t longest = 0, earliest = UINT64_MAX;
	vec_for_each(input, &dataset->inputs) {
		if (!has_times(input))
			continue;
		readings->clock |= time >= input->start && time <= input->times.last;
		longest = MAX(longest, input->times.last - input->start);
		earliest = MIN(earliest, input->start);
	}
	readings->elapsed |= time <= longest;
	readings->near_clock |= time > longest / 2 + earliest / 2;
	readings->far_start |=
		stop >= earliest && (double)time > sqrt((double)longest * (double)earliest);
}

static void choose_reading(const struct condition *condition, struct dataset *dataset)
{
	struct readings readings = { 0 };
	for (size_t i = 0; i + 1 < condition->ranges.len; i++) {
		struct value_range range = condition->ranges.at[i];
		if (range.first)
			judge_number(dataset, range.first / 2, range.last / 2, &readings);
		if (range.last != NO_END)
			judge_number(dataset, range.last / 2, 0, &readings);
	}
	dataset->time_is_clock = readings.clock ||
				 (!readings.elapsed && (readings.near_clock || readings.far_start));
	if (!dataset->time_is_clock ||
	    (!readings.elapsed && (readings.clock || readings.near_clock)))
		return;
	notes_add(dataset->notes, "--time: these numbers were taken for the recording's clock; for "
				  "seconds since the start give a unit, as in 2s,5s");
	time_span_note_runs(dataset);
}

static bool meets_a_run(const struct dataset *dataset, struct value_range range)
{
	vec_for_each(input, &dataset->inputs) {
		uint64_t start = dataset->time_is_clock ? 0 : input->start;
		if (has_times(input) && range.first / 2 <= input->times.last - start &&
		    range.last / 2 >= input->times.first - start)
			return true;
	}
	return false;
}

void time_span_note_runs(struct dataset *dataset)
{
	size_t told = 0;
	vec_for_each(input, &dataset->inputs)
		if (has_times(input) && told++ < MOST_RUNS_TOLD)
			notes_add(dataset->notes,
				  "--time: the samples of %s are from %.3f to %.3f s after its "
				  "start, "
				  "which is from %.6f to %.6f s by its clock",
				  input->trace->path,
				  (double)(input->times.first - input->start) / 1e9,
				  (double)(input->times.last - input->start) / 1e9,
				  (double)input->times.first / 1e9,
				  (double)input->times.last / 1e9);
	if (!told)
		notes_add(dataset->notes, "--time: no sample has a time");
}

static bool has_rerun(const struct dataset *dataset)
{
	vec_for_each(event, &dataset->events)
		if (dataset_is_rerun(dataset, event))
			return true;
	return false;
}

struct error *time_span_attach(const struct filter *filter, struct dataset *dataset)
{
	vec_for_each(condition, &filter->conditions) {
		if (condition->key->fill != fill_span)
			continue;
		TRY(sweep_find_times(dataset));
		if (condition->key->param == FORM_BARE)
			choose_reading(condition, dataset);
		for (size_t i = 0;
		     condition->key->param != FORM_SHARES && i + 1 < condition->ranges.len; i++) {
			if (meets_a_run(dataset, condition->ranges.at[i]))
				continue;
			notes_add(dataset->notes, "--time: %s span lies outside the run",
				  condition->ranges.len > 2 ? "a" : "the");
			time_span_note_runs(dataset);
		}
		if (dataset->time_is_clock || !has_rerun(dataset))
			continue;
		notes_add(dataset->notes,
			  "--time selects a span of the timer's run, and the simulated samples "
			  "that match it only roughly: by each instruction's progress");
		TRY(rerun_match(dataset, condition));
		TRY(join_time_within(dataset,
				     &(struct filter){ .conditions = { condition, 1, 1 } }));
	}
	return NULL;
}
