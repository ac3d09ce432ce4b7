#include "report/analysis/diff/gate.h"

#include <math.h>
#include <strings.h>

/* Smaller rows come and go with every rebuild. */
#define LEAST_ROW_SHARE 0.01
/* A row whose size is itself noise matters only if it moves the total by this share. */
#define LEAST_DOUBTFUL_CHANGE 0.05

const char *measure_name(enum measure measure)
{
	static const char *const names[MEASURES] = { "accesses", "cost", "period" };
	return names[measure];
}

static bool take_word(const char **text, const char *word)
{
	*text += strspn(*text, " ");
	bool found = !strncasecmp(*text, word, strlen(word));
	*text += found ? strlen(word) : 0;
	return found;
}

struct error *gate_parse(const char *text, struct gate *gate)
{
	const char *at = text;
	*gate = (struct gate){ .any_row = take_word(&at, "any:") };
	while (gate->measure < MEASURES && !take_word(&at, measure_name(gate->measure)))
		gate->measure++;
	bool named = gate->measure < MEASURES;
	gate->above = take_word(&at, ">");
	bool compares = gate->above || take_word(&at, "<");
	char *end;
	gate->percent = strtod(at, &end);
	bool has_number = end != at && isfinite(gate->percent);
	at = end;
	if (!named || !compares || !has_number || !take_word(&at, "%") || at[strspn(at, " ")])
		return error_new(
			ERR_USAGE,
			"--fail-if: expected cost, accesses or period, > or <, and a change in "
			"percent, as in "
			"'cost>5%%' or 'any:accesses>20%%'; not '%s'",
			text);
	return NULL;
}

static bool is_past(const struct gate *gate, double change)
{
	return gate->above ? change > gate->percent : change < gate->percent;
}

static enum gate_answer check_row(const struct gate *gate, const struct comparison *comparison,
				  const struct compared *row)
{
	bool past = is_past(gate, compared_change(row, gate->measure));
	if (compared_differs(comparison, row, gate->measure))
		return past ? GATE_HOLDS : GATE_PASSES;
	/* A gain that was asked for has not been shown. */
	if (is_past(gate, 0))
		return GATE_HOLDS;
	return past ? GATE_UNDECIDED : GATE_PASSES;
}

static double larger_side(const struct compared *row, enum measure measure)
{
	return fmax(row->estimates[measure][OLD].value, row->estimates[measure][NEW].value);
}

static bool matters(const struct comparison *comparison, const struct compared *row,
		    enum measure measure, enum gate_answer answer)
{
	double total = larger_side(&comparison->total, measure), size = larger_side(row, measure);
	if (answer != GATE_UNDECIDED)
		return size >= LEAST_ROW_SHARE * total;
	return size - compared_noise(comparison, row, measure) >= LEAST_ROW_SHARE * total ||
	       fabs(compared_difference(row, measure)) >= LEAST_DOUBTFUL_CHANGE * total;
}

enum gate_answer gate_check(const struct gate *gate, const struct comparison *comparison,
			    const struct compared **row)
{
	*row = &comparison->total;
	if (!gate->any_row)
		return check_row(gate, comparison, *row);
	enum gate_answer worst = GATE_PASSES;
	vec_for_each(each, &comparison->rows) {
		enum gate_answer answer = check_row(gate, comparison, each);
		if (answer > worst && matters(comparison, each, gate->measure, answer)) {
			worst = answer;
			*row = each;
		}
	}
	return worst;
}
