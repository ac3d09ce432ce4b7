#include "report/analysis/gate.h"

#include <math.h>
#include <strings.h>

/* Smaller rows come and go with every rebuild. */
#define LEAST_ROW_SHARE 0.01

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

static bool holds(const struct gate *gate, const struct compared *row)
{
	/* Within the noise there is no change, which is still more than a gain that was asked for.
	 */
	double change =
		compared_differs(row, gate->measure) ? compared_change(row, gate->measure) : 0;
	return gate->above ? change > gate->percent : change < gate->percent;
}

static double larger_side(const struct compared *row, enum measure measure)
{
	return fmax(row->estimates[measure][OLD].value, row->estimates[measure][NEW].value);
}

const struct compared *gate_trips(const struct gate *gate, const struct comparison *comparison)
{
	if (!gate->any_row)
		return holds(gate, &comparison->total) ? &comparison->total : NULL;
	vec_for_each(row, &comparison->rows)
		if (larger_side(row, gate->measure) >=
			    LEAST_ROW_SHARE * larger_side(&comparison->total, gate->measure) &&
		    holds(gate, row))
			return row;
	return NULL;
}
