#include "report/analysis/line_callers.h"

enum { BY_LINE, BY_OP, BY_CONTENTION };

static void fill_line_index(const struct key *key, struct slice *slice, struct key_out out)
{
	const struct line_callers *callers =
		(const void *)((const char *)key - offsetof(struct line_callers, line_key));
	uint64_t lines[SCAN_ROWS][KEY_MOST_WORDS];
	fill_line_identity(key, slice, (struct key_out){ (uint64_t *)lines, KEY_MOST_WORDS });
	bool timer = event_has(&slice->dataset->events.at[slice->event], CAP_STALLS);
	for (size_t i = 0; i < slice->rows; i++) {
		size_t index = rowmap_find(&callers->lines,
					   (uint64_t[]){ lines[i][0], lines[i][1], timer });
		out.at[i * out.stride] = index == ROWMAP_ABSENT ? VALUE_UNKNOWN : index;
	}
}

struct error *line_callers_find(struct dataset *dataset, const struct shared_line *lines,
				size_t count, bool by_call, struct line_callers *callers)
{
	*callers = (struct line_callers){
		.line_key = { .name = "line", .needs = LINE_COLUMNS, .fill = fill_line_index },
		.stacks = xcalloc(count, sizeof(*callers->stacks))
	};
	rowmap_init(&callers->lines, KEY_MOST_WORDS + 1, 0);
	for (size_t i = 0; i < count; i++) {
		const struct line_access *access = lines[i].at;
		rowmap_intern(&callers->lines,
			      (uint64_t[]){ access->line[0], access->line[1], access->timer });
	}
	SCOPED(filter_deinit) struct filter filter = { 0 };
	struct condition *on_lines = filter_add(&filter, &callers->line_key);
	vec_push(&on_lines->ranges, (struct value_range){ 0, count });
	struct query query = { .keys = { &callers->line_key, &keys[KEY_OP], &keys[KEY_CONTENTION] },
			       .key_count = BY_CONTENTION + 1,
			       .filter = &filter };
	TRY(calls_find(dataset, &query, false, by_call, &callers->calls));
	for (size_t row = 0; row < result_rows(callers->calls.stacks); row++)
		vec_push(&callers->stacks[*result_key(callers->calls.stacks, row, BY_LINE)], row);
	return NULL;
}

void line_callers_deinit(struct line_callers *callers)
{
	for (size_t i = 0; i < callers->lines.len; i++)
		vec_deinit(&callers->stacks[i]);
	free(callers->stacks);
	rowmap_deinit(&callers->lines);
	calls_deinit(&callers->calls);
}

void line_callers_count(const struct line_callers *callers, size_t stack, struct line_samples *sum)
{
	const struct result *stacks = callers->calls.stacks;
	struct tally tally = result_tally(stacks, stack);
	uint64_t op = *result_key(stacks, stack, BY_OP);
	sum->samples += tally.samples;
	sum->accesses += tally_events(tally);
	sum->loads += op & OP_LOAD ? tally.samples : 0;
	sum->stores += op & OP_STORE ? tally.samples : 0;
	sum->contended +=
		is_contention(*result_key(stacks, stack, BY_CONTENTION)) ? tally.samples : 0;
}

void line_callers_fill(struct line_callers *callers, size_t line, struct call_tree *tree)
{
	vec_for_each(stack, &callers->stacks[line])
		calls_add_path(&callers->calls, (struct call_member){ *stack, SAMPLED_FRAME },
			       PART_WHOLE,
			       tally_events(result_tally(callers->calls.stacks, *stack)), tree);
}
