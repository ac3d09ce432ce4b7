#include "fmt/trace/windows.h"

#include "base/buffer.h"
#include "base/human.h"
#include "fmt/trace/outcome.h"

static struct windows_total windows_of_run(const struct sideband *sideband, bool simulated)
{
	struct windows_total total = { 0 };
	vec_for_each(row, &sideband->windows) {
		if ((row->simulated != 0) != simulated || !row->count)
			continue;
		uint64_t start = row->start - MIN(row->start, row->origin);
		total.start = total.count ? MIN(total.start, start) : start;
		total.end = MAX(total.end, row->end - MIN(row->end, row->origin));
		total.count += row->count;
		total.length += row->length;
		total.causes |= row->causes;
	}
	return total;
}

static bool is_only_simulated(const struct sideband *sideband)
{
	return !windows_of_run(sideband, false).count;
}

struct windows_total windows_total(const struct sideband *sideband)
{
	return windows_of_run(sideband, is_only_simulated(sideband));
}

bool windows_match(const struct sideband *timed, const struct sideband *simulated)
{
	struct windows_total a = windows_of_run(timed, false), b = windows_of_run(simulated, true);
	/* A window by the clock is a sample of a steady state, whose levels hold for any other. */
	if ((a.causes | b.causes) & WINDOW_CAUSE_OUTSIDE)
		return !b.count || a.count || outcome_has(timed, OUTCOME_DETACHED);
	return !a.count == !b.count;
}

static struct human seconds(uint64_t ns)
{
	return human_seconds((double)ns / 1e9);
}

const char *windows_describe(const struct sideband *sideband, struct arena *arena)
{
	struct windows_total total = windows_total(sideband);
	if (!total.count)
		return NULL;
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	if (total.count > 1)
		buffer_printf(&text, "%s parts, %s s in all, ", human_count(total.count).text,
			      seconds(total.length).text);
	else
		buffer_printf(&text, "%s s, ", seconds(total.length).text);
	buffer_printf(&text, "from %s to %s s of the %srun%s", seconds(total.start).text,
		      seconds(total.end).text, is_only_simulated(sideband) ? "slowed " : "",
		      total.causes & WINDOW_CAUSE_PROGRAM ? ", as the program asked" : "");
	return arena_strdup(arena, buffer_str(&text));
}

void windows_add_facts(const struct sideband *sideband, const char *file, struct document *document)
{
	struct windows_total total = windows_total(sideband);
	const char *text = windows_describe(sideband, &document->arena);
	document_add_fact(document, "window", NULL, cell_text(text));
	document_add_fact(document, "windows", NULL,
			  text ? cell_integer(total.count) : cell_unknown());
	document_add_fact(document, "window_seconds", NULL,
			  text ? cell_number((double)total.length / 1e9) : cell_unknown());
	if (text)
		document_add_fact(document, NULL, "Window",
				  cell_text(arena_printf(&document->arena, "%s%s%s", file ?: "",
							 file ? ": " : "", text)));
}
