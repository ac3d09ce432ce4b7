#include "report/analysis/diff/gate.h"

#include <math.h>
#include <strings.h>

#include "base/human.h"

/* Smaller rows come and go with every rebuild. */
#define LEAST_ROW_SHARE 0.01
/* A row whose size is itself noise matters only if it moves the total by this share. */
#define LEAST_DOUBTFUL_CHANGE 0.05

struct gate {
	bool any_row; /* else the total */
	enum measure measure;
	bool above;
	double percent;
};

/* Each is worse than the one before. */
enum answer {
	PASSES,
	PASSES_WITHIN_NOISE, /* short of the threshold, but the noise reaches past it */
	TOO_FEW_SAMPLES,     /* the same for time, by its sampling error alone */
	PAST_WITHIN_NOISE,
	HOLDS,
};

static const char *const measure_names[MEASURES] = { "accesses", "cost", "period", "seconds" };

static bool take_word(const char **text, const char *word)
{
	*text += strspn(*text, " ");
	bool found = !strncasecmp(*text, word, strlen(word));
	*text += found ? strlen(word) : 0;
	return found;
}

static struct error *gate_parse(const char *text, struct gate *gate)
{
	const char *at = text;
	*gate = (struct gate){ .any_row = take_word(&at, "any:") };
	while (gate->measure < MEASURES && !take_word(&at, measure_names[gate->measure]))
		gate->measure++;
	bool named = gate->measure < MEASURES;
	gate->above = take_word(&at, ">");
	bool compares = gate->above || take_word(&at, "<");
	char *end;
	gate->percent = strtod(at, &end);
	bool has_number = end != at && isfinite(gate->percent);
	at = end;
	if (!named || !compares || !has_number || !take_word(&at, "%") || at[strspn(at, " ")])
		return error_new(ERR_USAGE,
				 "--fail-if: expected seconds, cost, accesses or period, > or <, "
				 "and a change "
				 "in percent, as in 'cost>5%%' or 'any:accesses>20%%'; not '%s'",
				 text);
	return NULL;
}

struct error *gates_validate(const str_vec *conditions)
{
	vec_for_each(text, conditions)
		TRY(gate_parse(*text, &(struct gate){ 0 }));
	return NULL;
}

static bool is_past(const struct gate *gate, double change)
{
	return gate->above ? change > gate->percent : change < gate->percent;
}

/* The change in percent, if it were nearer to the threshold by so much. */
static double worst_change(const struct gate *gate, const struct compared *row, double margin)
{
	double difference = compared_difference(row, gate->measure);
	return 100 * (difference + (gate->above ? margin : -margin)) /
	       row->estimates[gate->measure][OLD].value;
}

static enum answer check_row(const struct gate *gate, const struct comparison *comparison,
			     const struct compared *row)
{
	enum measure measure = gate->measure;
	bool past = is_past(gate, compared_change(row, measure));
	if (compared_differs(comparison, row, measure)) {
		if (past)
			return HOLDS;
	} else if (is_past(gate, 0)) {
		return HOLDS; /* a gain that was asked for has not been shown */
	} else if (past) {
		return PAST_WITHIN_NOISE;
	}
	if (compared_is_exact(comparison, row, measure) ||
	    !is_past(gate, worst_change(gate, row, compared_noise(comparison, row, measure))))
		return PASSES;
	return measure == MEASURE_TIME && comparison->measured &&
			       is_past(gate, worst_change(gate, row,
							  compared_sampling_error(row, measure)))
		       ? TOO_FEW_SAMPLES
		       : PASSES_WITHIN_NOISE;
}

static double larger_side(const struct compared *row, enum measure measure)
{
	return fmax(row->estimates[measure][OLD].value, row->estimates[measure][NEW].value);
}

static bool matters(const struct comparison *comparison, const struct compared *row,
		    enum measure measure, enum answer answer)
{
	double total = larger_side(&comparison->total, measure), size = larger_side(row, measure);
	if (answer == HOLDS)
		return size >= LEAST_ROW_SHARE * total;
	return size - compared_noise(comparison, row, measure) >= LEAST_ROW_SHARE * total ||
	       fabs(compared_difference(row, measure)) >= LEAST_DOUBTFUL_CHANGE * total;
}

/* Unless it passes, `*row` is the row, or the total, that gives the answer. */
static enum answer check(const struct gate *gate, const struct comparison *comparison,
			 const struct compared **row)
{
	*row = &comparison->total;
	if (!gate->any_row)
		return check_row(gate, comparison, *row);
	enum answer worst = PASSES;
	vec_for_each(each, &comparison->rows) {
		enum answer answer = check_row(gate, comparison, each);
		if (answer > worst && matters(comparison, each, gate->measure, answer)) {
			worst = answer;
			*row = each;
		}
	}
	return worst;
}

/* Why a gate must not trust the figures, or NULL. */
static const char *doubt(const struct comparison *comparison, enum measure measure)
{
	const struct compared *total = &comparison->total;
	if (comparison_knows(comparison, measure) && comparison_sums(comparison, total, measure))
		return NULL;
	if (measure == MEASURE_TIME && !comparison_knows(comparison, measure))
		return "a trace has no time: record both with --source timer, or both with "
		       "--source sim";
	if (measure == MEASURE_TIME)
		return "there are several clocks, so choose one with --event";
	if (!comparison_knows(comparison, measure) && comparison_knows(comparison, MEASURE_TIME))
		return "a timer counts no accesses and has no latencies: use 'seconds' for the "
		       "time, "
		       "which is its 'period'";
	if (measure == MEASURE_ACCESSES && !comparison_knows(comparison, measure) &&
	    comparison_knows(comparison, MEASURE_PERIOD))
		return "the periods count no accesses: use 'period' to compare what they do count";
	if (!comparison_knows(comparison, measure))
		return measure == MEASURE_COST ? "a trace gives no latencies or no periods"
					       : "a trace gives no periods";
	if (total->unrecorded[OLD] || total->unrecorded[NEW])
		return "only one trace has some of the events, so choose with --event";
	return "the events count unlike things, so choose one with --event";
}

static void put_change(const struct compared *row, enum measure measure, struct buffer *out)
{
	const struct estimate *sides = row->estimates[measure];
	buffer_printf(out, "the %s of %s went from ", measure_names[measure],
		      row->event ? row->spellings[0] ?: "[unknown]" : "the whole");
	if (measure == MEASURE_TIME)
		buffer_printf(out, "%s to %s", human_seconds(sides[OLD].value / 1e9).text,
			      human_seconds(sides[NEW].value / 1e9).text);
	else
		buffer_printf(out, "%.0f to %.0f", sides[OLD].value, sides[NEW].value);
}

/* Why the answer is in doubt, and what would settle it. */
static void put_doubt(const struct gate *gate, const struct comparison *comparison,
		      const struct compared *row, enum answer answer, struct buffer *out)
{
	double noise = compared_noise(comparison, row, gate->measure);
	double error = compared_sampling_error(row, gate->measure);
	if (answer == PAST_WITHIN_NOISE)
		buffer_puts(out, ", which is past the threshold but within the noise; ");
	else
		buffer_printf(out, ", and %s could hide a change of %+.1f%%; ",
			      answer == TOO_FEW_SAMPLES ? "so few samples" : "the noise",
			      worst_change(gate, row, answer == TOO_FEW_SAMPLES ? error : noise));
	if (compared_is_exact(comparison, row, gate->measure) && gate->measure == MEASURE_TIME)
		buffer_puts(out,
			    "modelled time is an estimate, so raise the threshold, or go by cost");
	else if (compared_is_exact(comparison, row, gate->measure))
		buffer_puts(out, "give the program more work, or raise the threshold");
	else if (gate->measure != MEASURE_TIME || !comparison->measured)
		buffer_puts(out, "record for longer, or with a smaller -c");
	else if (answer == TOO_FEW_SAMPLES || 2 * error > noise)
		buffer_puts(out, "record for longer, or with a higher -F");
	else
		buffer_puts(out, "measured time varies so much from run to run, and a simulation "
				 "does not");
}

/* A condition that holds is the answer, even if another is undecided. */
struct error *gates_check(const str_vec *conditions, const struct comparison *comparison,
			  const char *unlike, struct notes *notes, bool *holds)
{
	SCOPED(buffer_deinit) struct buffer undecided = { 0 };
	*holds = false;
	vec_for_each(text, conditions) {
		struct gate gate;
		TRY(gate_parse(*text, &gate));
		const char *why = *unlike ? unlike : doubt(comparison, gate.measure);
		if (why)
			return error_new(ERR_FORMAT, "--fail-if %s cannot be checked: %s", *text,
					 why);
		const struct compared *row;
		enum answer answer = check(&gate, comparison, &row);
		if (answer == PASSES)
			continue;
		SCOPED(buffer_deinit) struct buffer change = { 0 };
		put_change(row, gate.measure, &change);
		if (answer != HOLDS)
			put_doubt(&gate, comparison, row, answer, &change);
		if (answer == HOLDS || answer == PASSES_WITHIN_NOISE)
			notes_add(notes, "--fail-if %s %s: %s", *text,
				  answer == HOLDS ? "holds" : "passes, but not beyond doubt",
				  buffer_str(&change));
		else if (!undecided.len)
			buffer_printf(&undecided, "--fail-if %s cannot be checked: %s", *text,
				      buffer_str(&change));
		*holds |= answer == HOLDS;
	}
	return undecided.len && !*holds ? error_new(ERR_FORMAT, "%s", buffer_str(&undecided))
					: NULL;
}
