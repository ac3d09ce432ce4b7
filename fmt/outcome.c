#include "fmt/outcome.h"

#include <inttypes.h>
#include <stdio.h>

const struct outcome *outcome_ending(const struct sideband *sideband)
{
	vec_for_each(outcome, &sideband->outcomes)
		if (!outcome_is_gap(outcome))
			return outcome;
	return NULL;
}

bool outcome_is_abnormal(const struct sideband *sideband)
{
	const struct outcome *end = outcome_ending(sideband);
	return end && end->kind != OUTCOME_DETACHED && (end->kind != OUTCOME_EXITED || end->value);
}

bool outcomes_differ(const struct sideband *a, const struct sideband *b)
{
	const struct outcome *left = outcome_ending(a), *right = outcome_ending(b);
	return left && right && (left->kind != right->kind || left->value != right->value);
}

struct outcome_text outcome_describe(const struct sideband *sideband)
{
	const struct outcome *end = outcome_ending(sideband);
	struct outcome_text out = { "unknown" };
	if (!end)
		return out;
	if (end->kind == OUTCOME_EXITED)
		snprintf(out.text, sizeof(out.text), "the command exited with status %" PRIu64,
			 end->value);
	else if (end->kind == OUTCOME_KILLED && end->text && *end->text)
		snprintf(out.text, sizeof(out.text), "the command was killed by SIG%s", end->text);
	else if (end->kind == OUTCOME_KILLED)
		snprintf(out.text, sizeof(out.text), "the command was killed by signal %" PRIu64,
			 end->value);
	else if (end->kind == OUTCOME_DETACHED)
		out = (struct outcome_text){ "memrec stopped watching what it had not started" };
	else
		out = (struct outcome_text){ "the simulator failed before the command had ended" };
	return out;
}

const char *outcome_why_incomplete(const struct sideband *sideband)
{
	vec_for_each(outcome, &sideband->outcomes)
		if (outcome_is_gap(outcome))
			return outcome->text;
	return NULL;
}
