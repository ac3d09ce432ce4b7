#include "fmt/trace/outcome.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/buffer.h"
#include "fmt/trace/windows.h"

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
	else if (end->kind == OUTCOME_DETACHED && end->value == DETACHED_COMMAND)
		out = (struct outcome_text){ "memrec ended the command after the window" };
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

static struct cell value_if(const struct outcome *end, enum outcome_kind kind)
{
	return end && end->kind == kind ? cell_integer(end->value) : cell_unknown();
}

void outcome_add_facts(const struct sideband *sideband, const char *file, struct document *document)
{
	const struct outcome *end = outcome_ending(sideband);
	struct outcome_text ending = outcome_describe(sideband);
	const char *gap = outcome_why_incomplete(sideband);
	document_add_fact(document, "outcome", NULL, cell_text(end ? ending.text : NULL));
	document_add_fact(document, "exit_status", NULL, value_if(end, OUTCOME_EXITED));
	document_add_fact(document, "signal", NULL, value_if(end, OUTCOME_KILLED));
	document_add_fact(document, "incomplete", NULL, cell_text(gap));
	windows_add_facts(sideband, file, document);
	bool abnormal = outcome_is_abnormal(sideband);
	if (!abnormal && !gap)
		return;
	struct cell text =
		cell_text(arena_printf(&document->arena, "%s%s%s%s%s", file ?: "", file ? ": " : "",
				       abnormal ? ending.text : "", abnormal && gap ? "; " : "",
				       gap ? "the recording is incomplete" : ""));
	text.tone = TONE_ALERT;
	document_add_fact(document, NULL, "Outcome", text);
}

void outcome_warn(const struct sideband *sideband, const char *file, struct notes *notes)
{
	if (outcome_is_abnormal(sideband))
		notes_add(notes, "when %s was recorded, %s", file, outcome_describe(sideband).text);
	vec_for_each(outcome, &sideband->outcomes)
		if (outcome_is_gap(outcome))
			notes_add(notes, "the recording in %s is incomplete: %s", file,
				  outcome->text);
	vec_for_each(remark, &sideband->remarks)
		notes_add(notes, "when it was recorded: %s", remark->text);
}

void outcome_add(struct sideband *sideband, struct outcome row)
{
	row.text = sideband_keep(sideband, row.text ?: "");
	vec_for_each(known, &sideband->outcomes) {
		if (!outcome_is_gap(known) && !outcome_is_gap(&row)) {
			*known = row;
			return;
		}
		if (known->kind == row.kind && str_eq(known->text, row.text))
			return;
	}
	vec_push(&sideband->outcomes, row);
}

void outcome_add_gap(struct sideband *sideband, enum outcome_kind kind, const char *format, ...)
{
	SCOPED(free_ptr) char *text = FORMATTED(format);
	outcome_add(sideband, (struct outcome){ .kind = kind, .text = text });
}

void outcome_copy(const struct sideband *from, struct sideband *to)
{
	vec_for_each(outcome, &from->outcomes)
		outcome_add(to, *outcome);
	to->windows.len = 0;
	vec_append(&to->windows, &from->windows);
}

bool outcome_has(const struct sideband *sideband, enum outcome_kind kind)
{
	vec_for_each(outcome, &sideband->outcomes)
		if (outcome->kind == kind)
			return true;
	return false;
}
