#include "report/analysis/change_points.h"

#include <math.h>

#include "base/hash.h"

enum { MOST_CELLS = 256, LEAST_IN_CELL = 4, SLOTS = FEATURES * CATEGORIES };
/* What comes back so often is no phase, but a turn. */
enum { LEAST_TURNS = 5, MOST_KINDS = 24, NO_KIND = MOST_KINDS };

#define LEAST_DISTANCE (1.0 / 3)
/* The distance must also exceed this by so many standard errors. */
#define SURE_DISTANCE 0.15
#define STANDARD_ERRORS 3

/* These are parts of the run. A stretch is small if it has little weight, or some and is brief. */
#define LARGE_WEIGHT 0.04
#define LEAST_WEIGHT 0.01
#define LARGE_SIZE 0.05
#define LONGEST_GAP 0.01 /* no pause between samples counts for more */
#define SLOW_TURN 0.015
/* Of the time from one turn to the next. Rarer ones, such as a garbage collector's, bind nothing.
 */
#define LEAST_TURN_SHARE 0.15

struct stretch {
	size_t first, end;
	/* The mean of its shares of the weight and of the time, so that a slow trickle is seen. */
	double size;
	/* The observations are dealt into two halves, to test on one what the other suggests. */
	double weights[2], squares;
	float sums[2][SLOTS];
	/* Beside the next one. */
	double loss;
	bool differs;
	/* For join_turns(). */
	size_t kind;
	bool is_turn;
};

struct run {
	const struct observation *observations;
	double weight, time, longest_gap;
	VEC(struct stretch *) stretches;
};

static double gap_before(const struct run *run, size_t index)
{
	const struct observation *at = run->observations + index;
	return index ? fmin((double)(at->time - at[-1].time), run->longest_gap) : 0;
}

static double size_of(const struct run *run, size_t index)
{
	return (run->observations[index].weight / run->weight +
		gap_before(run, index) / run->time) /
	       2;
}

static void observe(const struct run *run, struct stretch *stretch, size_t index)
{
	const struct observation *observation = &run->observations[index];
	double weight = observation->weight / run->weight;
	size_t half = hash_mix(0, hash_mix(0, index)) >> 63;
	stretch->end = index + 1;
	stretch->size += size_of(run, index);
	stretch->weights[half] += weight;
	stretch->squares += weight * weight;
	for (size_t f = 0; f < FEATURES; f++)
		stretch->sums[half][f * CATEGORIES + observation->categories[f]] += (float)weight;
}

static double weight_of(const struct stretch *stretch)
{
	return stretch->weights[0] + stretch->weights[1];
}

static bool is_small(const struct stretch *stretch)
{
	return weight_of(stretch) < (stretch->size < LARGE_SIZE ? LARGE_WEIGHT : LEAST_WEIGHT);
}

/* The total variation distance in the feature where it is largest. Summed naively, it would grow
 * with the number of categories by chance alone. */
static double distance(const struct stretch *a, const struct stretch *b)
{
	double of_a[2], of_b[2], most = 0;
	for (size_t half = 0; half < 2; half++) {
		if (!a->weights[half] || !b->weights[half])
			return 0;
		of_a[half] = 1 / a->weights[half];
		of_b[half] = 1 / b->weights[half];
	}
	for (size_t first = 0; first < SLOTS; first += CATEGORIES) {
		double sum = 0;
		for (size_t i = first; i < first + CATEGORIES; i++) {
			double one = a->sums[0][i] * of_a[0] - b->sums[0][i] * of_b[0];
			double other = a->sums[1][i] * of_a[1] - b->sums[1][i] * of_b[1];
			sum += COMPARE(one, 0) * other + COMPARE(other, 0) * one;
		}
		most = fmax(most, sum / 4);
	}
	return most;
}

/* Of a share near one half. A few heavy samples tell as little as a few samples. */
static double variance(const struct stretch *stretch)
{
	return stretch->squares / (4 * weight_of(stretch) * weight_of(stretch));
}

/* The information that joining them would lose. */
static double loss_of(const struct stretch *a, const struct stretch *b)
{
	double loss = 0, of_a = 1 / weight_of(a), of_b = 1 / weight_of(b);
	for (size_t i = 0; i < SLOTS; i++) {
		double p = (a->sums[0][i] + a->sums[1][i]) * of_a;
		double q = (b->sums[0][i] + b->sums[1][i]) * of_b;
		if (p == q)
			continue;
		double mean = (a->size * p + b->size * q) / (a->size + b->size);
		loss += (p ? a->size * p * log(p / mean) : 0) +
			(q ? b->size * q * log(q / mean) : 0);
	}
	return loss;
}

static void compare_with_next(const struct run *run, size_t index)
{
	if (index + 1 >= run->stretches.len)
		return;
	struct stretch *a = run->stretches.at[index], *b = run->stretches.at[index + 1];
	a->loss = loss_of(a, b);
	a->differs = distance(a, b) >=
		     fmax(LEAST_DISTANCE,
			  SURE_DISTANCE + STANDARD_ERRORS * sqrt(variance(a) + variance(b)));
}

static void compare_all(const struct run *run)
{
	for (size_t i = 0; i < run->stretches.len; i++)
		compare_with_next(run, i);
}

static void join_with_next(struct run *run, size_t index)
{
	struct stretch **at = run->stretches.at + index, *a = at[0], *b = at[1];
	a->end = b->end;
	a->size += b->size;
	a->squares += b->squares;
	for (size_t half = 0; half < 2; half++) {
		a->weights[half] += b->weights[half];
		for (size_t i = 0; i < SLOTS; i++)
			a->sums[half][i] += b->sums[half][i];
	}
	free(b);
	memmove(at + 1, at + 2, (--run->stretches.len - index - 1) * sizeof(*at));
	compare_with_next(run, index);
	if (index)
		compare_with_next(run, index - 1);
}

/* Joins those that do not differ. To be `final`, also small ones, and any beyond MOST_STRETCHES. */
static void join_similar(struct run *run, bool final)
{
	for (;;) {
		struct stretch **at = run->stretches.at;
		size_t best = SIZE_MAX, count = run->stretches.len;
		for (size_t i = 0; i + 1 < count; i++) {
			bool must = final && (count > MOST_STRETCHES || is_small(at[i]) ||
					      is_small(at[i + 1]));
			if ((must || !at[i]->differs) &&
			    (best == SIZE_MAX || at[i]->loss < at[best]->loss))
				best = i;
		}
		if (best == SIZE_MAX)
			return;
		join_with_next(run, best);
	}
}

static void make_cells(struct run *run, size_t count)
{
	struct stretch *cell = NULL;
	for (size_t i = 0; i < count; i++) {
		if (!cell || (cell->size >= 1.0 / MOST_CELLS && i - cell->first >= LEAST_IN_CELL)) {
			cell = xcalloc(1, sizeof(*cell));
			cell->first = i;
			vec_push(&run->stretches, cell);
		}
		observe(run, cell, i);
	}
	compare_all(run);
}

/* Stretches that are alike. */
struct kind {
	const struct stretch *largest;
	size_t count;
	double size;
};

static size_t sort_into_kinds(const struct run *run, struct kind kinds[MOST_KINDS])
{
	vec_for_each(stretch, &run->stretches)
		(*stretch)->kind = NO_KIND;
	size_t count = 0;
	for (; count < MOST_KINDS; count++) {
		struct kind *kind = &kinds[count];
		*kind = (struct kind){ 0 };
		vec_for_each(stretch, &run->stretches)
			if ((*stretch)->kind == NO_KIND &&
			    (!kind->largest || (*stretch)->size > kind->largest->size))
				kind->largest = *stretch;
		if (!kind->largest)
			break;
		vec_for_each(stretch, &run->stretches) {
			if ((*stretch)->kind != NO_KIND ||
			    distance(kind->largest, *stretch) >= LEAST_DISTANCE)
				continue;
			(*stretch)->kind = count;
			kind->count++;
			kind->size += (*stretch)->size;
		}
	}
	return count;
}

/* The next turn of the same kind, if only other turns and small stretches lie between; or `index`.
 */
static size_t next_turn(const struct run *run, size_t index)
{
	struct stretch *const *at = run->stretches.at;
	double between = 0;
	for (size_t i = index + 1; i < run->stretches.len && (at[i]->is_turn || is_small(at[i]));
	     i++) {
		double own = (at[index]->size + at[i]->size) / 2;
		if (at[i]->kind == at[index]->kind)
			return own >= LEAST_TURN_SHARE * (own + between) ? i : index;
		between += at[i]->size;
	}
	return index;
}

/* Returns how many rounds there are, if two kinds take slow turns for much of the run. */
static size_t join_turns(struct run *run)
{
	struct kind kinds[MOST_KINDS];
	size_t kind_count = sort_into_kinds(run, kinds), slow = 0, rounds = 0;
	for (const struct kind *kind = kinds; kind < kinds + kind_count; kind++) {
		if (kind->count < LEAST_TURNS || kind->size < LEAST_TURN_SHARE ||
		    kind->size < SLOW_TURN * (double)kind->count)
			continue;
		slow++;
		rounds = MAX(rounds, kind->count);
	}
	vec_for_each(stretch, &run->stretches) {
		const struct kind *kind =
			(*stretch)->kind == NO_KIND ? NULL : &kinds[(*stretch)->kind];
		(*stretch)->is_turn =
			kind && kind->count >= LEAST_TURNS && (*stretch)->size < kind->size / 2;
	}
	SCOPED(free_ptr) bool *bound = xcalloc(run->stretches.len, sizeof(*bound));
	for (size_t i = 0; i < run->stretches.len; i++)
		if (run->stretches.at[i]->is_turn)
			memset(bound + i, true, next_turn(run, i) - i);
	for (size_t i = run->stretches.len; i--;)
		if (bound[i])
			join_with_next(run, i);
	return slow > 1 ? rounds : 0;
}

static void count_categories(const struct run *run, const struct stretch *stretch, double *shares)
{
	double each = 1 / (double)(stretch->end - stretch->first);
	for (size_t i = stretch->first; i < stretch->end; i++)
		for (size_t f = 0; f < FEATURES; f++)
			shares[f * CATEGORIES + run->observations[i].categories[f]] += each;
}

static void refill(const struct run *run, struct stretch *stretch, size_t first, size_t end)
{
	memset(stretch, 0, sizeof(*stretch));
	stretch->first = first;
	for (size_t i = first; i < end; i++)
		observe(run, stretch, i);
}

/* Every sample is as good a witness as any other, whatever its weight. */
static void move_cut(const struct run *run, struct stretch *a, struct stretch *b)
{
	double before[SLOTS] = { 0 }, after[SLOTS] = { 0 }, odds[SLOTS];
	count_categories(run, a, before);
	count_categories(run, b, after);
	for (size_t i = 0; i < SLOTS; i++) {
		double stray = (before[i] + after[i]) / 50; /* so that nothing is impossible */
		odds[i] = stray ? log((before[i] + stray) / (after[i] + stray)) : 0;
	}
	size_t first = a->first, end = b->end, cut = a->end;
	double sum = 0, best = -INFINITY;
	for (size_t i = first; i + 1 < end; i++) {
		for (size_t f = 0; f < FEATURES; f++)
			sum += odds[f * CATEGORIES + run->observations[i].categories[f]];
		if (sum > best) {
			best = sum;
			cut = i + 1;
		}
	}
	if (cut == a->end)
		return;
	refill(run, a, first, cut);
	refill(run, b, cut, end);
}

static void move_cuts(const struct run *run)
{
	for (size_t i = 0; i + 1 < run->stretches.len; i++)
		move_cut(run, run->stretches.at[i], run->stretches.at[i + 1]);
	compare_all(run);
}

struct change_points change_points_find(const struct observation *observations, size_t count)
{
	struct change_points found = { 0 };
	if (!count || observations[0].time == observations[count - 1].time)
		return found;
	struct run run = { observations,
			   .longest_gap = LONGEST_GAP * (double)(observations[count - 1].time -
								 observations[0].time) };
	for (size_t i = 0; i < count; i++) {
		run.weight += observations[i].weight;
		run.time += gap_before(&run, i);
	}
	make_cells(&run, count);
	join_similar(&run, false);
	size_t rounds = join_turns(&run);
	join_similar(&run, true);
	for (int pass = 0; pass < 2; pass++) {
		move_cuts(&run);
		join_similar(&run, true);
	}
	vec_for_each(stretch, &run.stretches) {
		found.ends[found.count++] = (*stretch)->end;
		free(*stretch);
	}
	vec_deinit(&run.stretches);
	found.rounds = found.count == 1 ? rounds : 0;
	return found;
}
