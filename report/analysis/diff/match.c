#include "report/analysis/diff/match.h"

#include <math.h>

#include "report/analysis/diff/stable_names.h"

/* Where all lines keep their labels, they count as exchanged only if no more than this share of
 * their changes is left. */
#define LEFT_BY_EXCHANGE 0.25
/* A row that is gone and one that is new are alike within this factor. */
#define ALIKE 1.25
/* Of the total. It bounds the search, which tries every pair. */
#define LEAST_RENAMED_SHARE 0.0005

/* One side of a row, as it was before any matching. */
struct half {
	struct compared *row;
	size_t group;
	double size;
	bool taken;
};

typedef VEC(struct half) halves;

struct pair {
	struct compared *from, *to;
};

struct matcher {
	struct comparison *comparison;
	enum measure measure;
	halves open[SIDES]; /* of rows that their labels do not explain */
	VEC(struct pair) pairs;
	struct rowmap names; /* side, key, label */
};

static double size_of(const struct matcher *matcher, const struct compared *row, enum side side)
{
	/* A store's latency is often not given. */
	return row->estimates[matcher->measure][side].value
		       ?: row->estimates[MEASURE_PERIOD][side].value;
}

static bool is_in_both(const struct compared *row)
{
	return compared_is_in(row, OLD) && compared_is_in(row, NEW);
}

/* Rows that differ only in their positions are a group. */
static size_t group_of(const struct comparison *comparison, const struct compared *row,
		       struct strset *groups)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	buffer_printf(&text, "%p", (const void *)row->event);
	for (size_t k = 0; k < comparison->query.key_count; k++) {
		buffer_putc(&text, '\n');
		if (row->labels[k] && key_has_positions(comparison->query.keys[k]))
			put_without_positions(row->labels[k], &text);
		else
			buffer_printf(&text, "%p", (const void *)row->labels[k]);
	}
	return strset_id(groups, buffer_str(&text), text.len);
}

/* By group, and then by falling size. */
static int compare_halves(const void *left, const void *right)
{
	const struct half *a = left, *b = right;
	return COMPARE(a->group, b->group) ?: COMPARE(b->size, a->size) ?: COMPARE(a->row, b->row);
}

/* Modelled time is less certain than the accesses beside it, so it serves only where it is all. */
static enum measure measure_of(const struct comparison *comparison, const struct compared *row)
{
	const struct estimate *periods = row->estimates[MEASURE_PERIOD];
	return row->of_clock || (!periods[OLD].value && !periods[NEW].value)
		       ? compared_measure(comparison, row)
		       : comparison_memory_measure(comparison);
}

/* Which paths the system's libraries take varies between runs, as with the alignment of a string.
 * A row of theirs that comes or goes within the noise is no sign of an edit. Nor is one of time
 * alone, which meets most small functions in one run only. */
static bool needs_explaining(const struct matcher *matcher, const struct compared *row)
{
	const struct estimate *sides = row->estimates[MEASURE_PERIOD];
	bool is_systems = sides[OLD].system + sides[NEW].system > 0 &&
			  sides[OLD].system == sides[OLD].value &&
			  sides[NEW].system == sides[NEW].value;
	return (!is_in_both(row) && !is_systems && !row->of_clock &&
		matcher->measure != MEASURE_TIME) ||
	       compared_differs(matcher->comparison, row, matcher->measure);
}

static void find_open_rows(struct matcher *matcher)
{
	struct comparison *comparison = matcher->comparison;
	SCOPED(strset_deinit) struct strset groups = { 0 };
	vec_for_each(row, &comparison->rows) {
		bool open = measure_of(comparison, row) == matcher->measure &&
			    needs_explaining(matcher, row);
		size_t group = open ? group_of(comparison, row, &groups) : 0;
		for (enum side side = 0; side < SIDES; side++) {
			if (!compared_is_in(row, side))
				continue;
			for (size_t k = 0; k < comparison->query.key_count; k++)
				rowmap_intern(&matcher->names,
					      (uint64_t[]){ side, k, (uintptr_t)row->labels[k] });
			if (open)
				vec_push(&matcher->open[side],
					 (struct half){ row, group, size_of(matcher, row, side),
							false });
		}
	}
	vec_sort(&matcher->open[OLD], compare_halves);
	vec_sort(&matcher->open[NEW], compare_halves);
}

static void pair_up(struct matcher *matcher, struct half *old, struct half *new)
{
	old->taken = new->taken = true;
	if (old->row != new->row)
		vec_push(&matcher->pairs, (struct pair){ old->row, new->row });
}

/* Whether the group's rows are better matched by their rank in size than by their labels. */
static bool has_moved(const struct matcher *matcher, const halves group[SIDES])
{
	double by_label = 0, by_rank = 0;
	bool alone[SIDES] = { false };
	for (size_t i = 0; i < MAX(group[OLD].len, group[NEW].len); i++)
		by_rank += fabs((i < group[NEW].len ? group[NEW].at[i].size : 0) -
				(i < group[OLD].len ? group[OLD].at[i].size : 0));
	for (enum side side = 0; side < SIDES; side++) {
		vec_for_each(half, &group[side]) {
			bool both = is_in_both(half->row);
			alone[side] |= !both && compared_differs(matcher->comparison, half->row,
								 matcher->measure);
			if (side == NEW || !both)
				by_label += fabs(size_of(matcher, half->row, NEW) -
						 size_of(matcher, half->row, OLD));
		}
	}
	return by_rank < by_label * (alone[OLD] && alone[NEW] ? 1 : LEFT_BY_EXCHANGE);
}

static void match_group(struct matcher *matcher, const halves group[SIDES])
{
	bool moved = has_moved(matcher, group);
	for (enum side side = 0; side < SIDES; side++)
		vec_for_each(half, &group[side])
			half->taken = !moved && is_in_both(half->row);
	for (size_t old = 0, new = 0; old < group[OLD].len &&new < group[NEW].len;) {
		if (group[OLD].at[old].taken)
			old++;
		else if (group[NEW].at[new].taken)
			new ++;
		else
			pair_up(matcher, &group[OLD].at[old], &group[NEW].at[new]);
	}
}

static void match_moves(struct matcher *matcher)
{
	size_t next[SIDES] = { 0 };
	const halves *open = matcher->open;
	while (next[OLD] < open[OLD].len && next[NEW] < open[NEW].len) {
		size_t id = MIN(open[OLD].at[next[OLD]].group, open[NEW].at[next[NEW]].group);
		halves group[SIDES];
		for (enum side side = 0; side < SIDES; side++) {
			group[side] = (halves){ .at = open[side].at + next[side] };
			for (; next[side] < open[side].len && open[side].at[next[side]].group == id;
			     next[side]++)
				group[side].len++;
		}
		match_group(matcher, group);
	}
}

static bool side_has(const struct matcher *matcher, enum side side, size_t key, const char *label)
{
	return rowmap_get(&matcher->names, (uint64_t[]){ side, key, (uintptr_t)label });
}

/* A name has changed only if the old one is gone and the new one is new. */
static bool may_be_renamed(const struct matcher *matcher, const struct compared *old,
			   const struct compared *new)
{
	const struct query *query = &matcher->comparison->query;
	for (size_t k = 0; k < query->key_count; k++) {
		const char *from = old->labels[k], *to = new->labels[k];
		if (from == to || (from && to && key_has_positions(query->keys[k])))
			continue;
		if (!from || !to || !key_has_names(query->keys[k]) ||
		    side_has(matcher, NEW, k, from) || side_has(matcher, OLD, k, to))
			return false;
	}
	return old->event == new->event;
}

static bool are_alike(const struct matcher *matcher, const struct half *old, const struct half *new)
{
	struct compared both = *new->row;
	both.estimates[matcher->measure][OLD] = old->row->estimates[matcher->measure][OLD];
	return fmax(old->size, new->size) <= ALIKE * fmin(old->size, new->size) ||
	       (both.estimates[matcher->measure][NEW].value &&
		!compared_differs(matcher->comparison, &both, matcher->measure));
}

/* Leaves the halves that are still free and matter, by falling size. */
static void keep_free(struct matcher *matcher, enum side side)
{
	halves *open = &matcher->open[side];
	double least = LEAST_RENAMED_SHARE * size_of(matcher, &matcher->comparison->total, side);
	size_t kept = 0;
	vec_for_each(half, open)
		if (!half->taken && half->size >= least)
			open->at[kept++] = (struct half){ .row = half->row, .size = half->size };
	open->len = kept;
	vec_sort(open, compare_halves);
}

static void match_renames(struct matcher *matcher)
{
	keep_free(matcher, OLD);
	keep_free(matcher, NEW);
	vec_for_each(new, &matcher->open[NEW]) {
		struct half *best = NULL;
		vec_for_each(old, &matcher->open[OLD])
			if (!old->taken &&
			    (!best || fabs(old->size - new->size) < fabs(best->size - new->size)) &&
			    may_be_renamed(matcher, old->row, new->row) &&
			    are_alike(matcher, old, new))
				best = old;
		if (best)
			pair_up(matcher, best, new);
	}
}

static void hand_over(struct compared *from, struct compared *to)
{
	to->samples[OLD] += from->samples[OLD];
	from->samples[OLD] = 0;
	for (enum measure measure = 0; measure < MEASURES; measure++) {
		estimate_add(&to->estimates[measure][OLD], from->estimates[measure][OLD]);
		from->estimates[measure][OLD] = (struct estimate){ 0 };
	}
}

/* A row may both give an old half and get one, so all are taken out before any is put in. */
static void apply_pairs(const struct matcher *matcher)
{
	SCOPED(free_ptr) struct compared *held = xcalloc(matcher->pairs.len + 1, sizeof(*held));
	for (size_t i = 0; i < matcher->pairs.len; i++)
		hand_over(matcher->pairs.at[i].from, &held[i]);
	for (size_t i = 0; i < matcher->pairs.len; i++) {
		struct pair pair = matcher->pairs.at[i];
		hand_over(&held[i], pair.to);
		for (size_t k = matcher->comparison->shown_keys; k--;)
			if (pair.from->labels[k] != pair.to->labels[k])
				pair.to->was = pair.from->spellings[k];
	}
}

static void match_by(struct comparison *comparison, enum measure measure)
{
	struct matcher matcher = { .comparison = comparison, .measure = measure };
	rowmap_init(&matcher.names, 3, 0);
	find_open_rows(&matcher);
	match_moves(&matcher);
	match_renames(&matcher);
	apply_pairs(&matcher);
	rowmap_deinit(&matcher.names);
	vec_deinit(&matcher.pairs);
	vec_deinit(&matcher.open[OLD]);
	vec_deinit(&matcher.open[NEW]);
}

void match_rows(struct comparison *comparison)
{
	match_by(comparison, comparison_memory_measure(comparison));
	if (comparison_knows(comparison, MEASURE_TIME))
		match_by(comparison, MEASURE_TIME);
}
