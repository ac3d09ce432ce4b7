#include "report/calls/calls.h"

enum { MOST_WORDS = 1 + QUERY_MOST_KEYS * KEY_MOST_WORDS };

struct error *calls_find(struct dataset *dataset, const struct query *query, bool children,
			 bool by_call, struct calls *calls)
{
	*calls = (struct calls){ .children = children };
	rowmap_init(&calls->values, 2, KEY_MOST_WORDS);
	rowmap_init(&calls->verdicts, 1 + KEY_MOST_WORDS, 1);
	struct query stacks = *query;
	if (children && dataset->filter) {
		vec_for_each(condition, &dataset->filter->conditions) {
			struct filter *filter = key_follows_frames(condition->key)
							? &calls->of_frames
							: &calls->of_samples;
			vec_push(&filter->conditions, *condition);
			by_call |= key_needs_calls(condition->key);
		}
		stacks.unfiltered = true;
		stacks.filter = &calls->of_samples;
	}
	for (size_t k = 0; children && k < query->key_count; k++)
		by_call |= key_needs_calls(query->keys[k]);
	query_add_key(&stacks, by_call ? &stack_key : &function_stack_key);
	return aggregate(dataset, &stacks, &calls->stacks);
}

void calls_deinit(struct calls *calls)
{
	result_destroy(calls->stacks);
	vec_deinit(&calls->of_samples.conditions);
	vec_deinit(&calls->of_frames.conditions);
	rowmap_deinit(&calls->values);
	rowmap_deinit(&calls->verdicts);
	vec_deinit(&calls->frames);
	free(calls->outlines);
}

static uint32_t chain_of(const struct calls *calls, size_t stack)
{
	return *result_key(calls->stacks, stack, calls->stacks->query.key_count - 1);
}

static void load_frames(struct calls *calls, size_t stack)
{
	chains_get(calls->stacks->dataset->chains, chain_of(calls, stack), &calls->frames);
}

/* These are about the loaded stack's frame at `depth`, which counts from 1. */

static void find_value(struct calls *calls, const struct key *key, size_t depth, uint64_t *value)
{
	struct dataset *dataset = calls->stacks->dataset;
	if (key->needs & BIT(COL_CHAIN)) {
		key_value_of_frames(key, dataset, calls->frames.at, depth, value);
		return;
	}
	size_t known = calls->values.len;
	size_t row = rowmap_intern_n(
		&calls->values, (uint64_t[]){ (uint64_t)(key - keys), calls->frames.at[depth - 1] },
		2);
	uint64_t *kept = rowmap_values(&calls->values, row);
	if (row == known)
		key_value_of_frames(key, dataset, calls->frames.at, depth, kept);
	memcpy(value, kept, KEY_MOST_WORDS * sizeof(*value));
}

static bool frame_passes(struct calls *calls, size_t depth)
{
	enum { UNTRIED, REFUSED, ACCEPTED };
	vec_for_each(condition, &calls->of_frames.conditions) {
		uint64_t asked[1 + KEY_MOST_WORDS] = { (uintptr_t)condition };
		find_value(calls, condition->key, depth, asked + 1);
		uint64_t *verdict = rowmap_at(&calls->verdicts, asked);
		if (*verdict == UNTRIED)
			*verdict = condition_accepts(condition, calls->stacks->dataset, asked + 1)
					   ? ACCEPTED
					   : REFUSED;
		if (*verdict == REFUSED)
			return false;
	}
	return true;
}

/* The words of the frame's row among `rows`. False if it has none. */
static bool find_words(struct calls *calls, const struct result *rows, size_t stack, size_t depth,
		       uint64_t *words)
{
	if (!frame_passes(calls, depth))
		return false;
	memcpy(words, result_words(calls->stacks, stack), rows->key_width * sizeof(*words));
	for (size_t k = 0; depth < calls->frames.len && k < rows->query.key_count; k++) {
		const struct key *key = rows->query.keys[k];
		uint64_t value[KEY_MOST_WORDS];
		if (!key_follows_frames(key))
			continue;
		find_value(calls, key, depth, value);
		memcpy(words + rows->key_offsets[k], value, key_words(key) * sizeof(*words));
	}
	return true;
}

static struct result *sum_rows(struct calls *calls, size_t key_count, bool children)
{
	struct result *rows = result_begin(calls->stacks, key_count, NULL);
	SCOPED(u64_vec_deinit) u64_vec last_stack = { 0 }; /* by group: the last that it took */
	for (size_t stack = 0; stack < result_rows(calls->stacks); stack++) {
		load_frames(calls, stack);
		for (size_t depth = children ? 1 : calls->frames.len; depth <= calls->frames.len;
		     depth++) {
			uint64_t words[MOST_WORDS];
			if (!find_words(calls, rows, stack, depth, words))
				continue;
			size_t group = result_group(rows, words);
			if (group >= last_stack.len)
				vec_push(&last_stack, UINT64_MAX);
			if (last_stack.at[group] != stack)
				result_add(rows, group, calls->stacks, stack);
			last_stack.at[group] = stack;
		}
	}
	result_end(rows, calls->stacks);
	return rows;
}

struct result *calls_own_rows(struct calls *calls, size_t key_count)
{
	return sum_rows(calls, key_count, false);
}

struct result *calls_rows_with_children(struct calls *calls, size_t key_count)
{
	return sum_rows(calls, key_count, true);
}

call_members *calls_members(struct calls *calls, const struct result *rows, double least_share)
{
	SCOPED(rowmap_deinit) struct rowmap wanted;
	rowmap_init(&wanted, rows->key_width, 1);
	for (size_t row = 0; row < result_rows(rows); row++)
		if (result_share(rows, row) >= least_share)
			*rowmap_at(&wanted, result_words(rows, row)) = row;
	call_members *lists = xcalloc(result_rows(rows), sizeof(*lists));
	for (size_t stack = 0; stack < result_rows(calls->stacks); stack++) {
		load_frames(calls, stack);
		for (size_t depth = calls->children ? 1 : calls->frames.len;
		     depth <= calls->frames.len; depth++) {
			uint64_t words[MOST_WORDS];
			const uint64_t *row = find_words(calls, rows, stack, depth, words)
						      ? rowmap_get(&wanted, words)
						      : NULL;
			if (row && (!lists[*row].len || vec_last(&lists[*row])->stack != stack))
				vec_push(&lists[*row], (struct call_member){ stack, depth });
		}
	}
	return lists;
}

uint64_t calls_amount(const struct calls *calls, struct tally tally, struct tally total)
{
	if (total.time && !calls->stacks->query.by_cost)
		return tally.time;
	if (tally_cycles(total))
		return total.period ? tally.cost : tally.weight;
	return total.period ? tally.period : tally.samples;
}

double calls_broken_share(struct calls *calls, size_t event)
{
	struct event_span span = calls->stacks->spans[event];
	uint64_t broken = 0;
	for (size_t stack = span.first; stack < span.first + span.rows; stack++) {
		load_frames(calls, stack);
		if (!is_whole_stack(calls->stacks->dataset, &calls->frames))
			broken +=
				calls_amount(calls, result_tally(calls->stacks, stack), span.total);
	}
	return 100 * (double)broken / (double)MAX(calls_amount(calls, span.total, span.total), 1);
}

static struct outline outline_of(struct calls *calls, size_t stack)
{
	if (!calls->outlines)
		calls->outlines = xcalloc(result_rows(calls->stacks), sizeof(*calls->outlines));
	if (!calls->outlines[stack].depth) {
		load_frames(calls, stack);
		calls->outlines[stack] =
			(struct outline){ chain_of(calls, stack), calls->frames.len,
					  count_start_up_frames(calls->stacks->dataset,
								&calls->frames) };
	}
	return calls->outlines[stack];
}

void calls_add_path(struct calls *calls, struct call_member member, enum call_part part,
		    uint64_t amount, struct call_tree *tree)
{
	struct outline stack = outline_of(calls, member.stack);
	uint32_t depth = MIN(member.depth, stack.depth);
	uint32_t first = part == PART_CALLEES ? depth : part == PART_FROM_MEMBER ? depth - 1 : 0;
	uint32_t end = part == PART_WHOLE ? depth : part == PART_CALLERS ? depth - 1 : stack.depth;
	first = MAX(first, stack.start_up);
	vec_push(&tree->paths, (struct call_path){ .amount = amount,
						   .chain = stack.chain,
						   .first = MIN(first, end),
						   .end = end,
						   .row = member.stack });
}
