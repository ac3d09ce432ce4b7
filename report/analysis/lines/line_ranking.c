#include "report/analysis/lines/line_ranking.h"

enum {
	MOST_SUMMED = (1 << 20) - 2 * SCAN_ROWS, /* 56 MiB */
	MOST_LISTED = 1 << 16,
	MOST_SLIGHT = 1 << 13,
	LEADERS = 32, /* more than a report shows by default */
};

/* A row of the table. */
struct line_sums {
	uint64_t line[KEY_MOST_WORDS];
	uint64_t samples, events, time;
	uint64_t of_kind; /* the events of the kind that ranks first, if there is one */
};

/* The best so far. Once it has been cut, the last that stayed is the one to beat. */
struct shortlist {
	VEC(struct line_sums) lines;
	size_t most;
	bool is_cut;
};

struct line_ranking {
	struct sweep sweep;
	struct dataset *dataset;
	struct line_ranking_options options;
	pthread_mutex_t lock;
	struct rowmap sums;
	struct value_range hashes; /* of the lines that this sweep sums */
};

static bool is_summed(const struct line_ranking *ranking, const uint64_t *line)
{
	uint64_t hash = hash_mix(1, rowmap_hash(line, KEY_MOST_WORDS));
	return hash >= ranking->hashes.first && hash <= ranking->hashes.last;
}

static struct line_sums *sums_at(const struct line_ranking *ranking, size_t index)
{
	return (struct line_sums *)rowmap_key(&ranking->sums, index);
}

static void halve(struct line_ranking *ranking)
{
	struct value_range *hashes = &ranking->hashes;
	hashes->last = hashes->first + (hashes->last - hashes->first) / 2;
	size_t count = ranking->sums.len;
	rowmap_clear(&ranking->sums);
	for (size_t i = 0; i < count; i++) {
		struct line_sums sums = *sums_at(ranking, i);
		if (is_summed(ranking, sums.line))
			*sums_at(ranking, rowmap_intern(&ranking->sums, sums.line)) = sums;
	}
}

static struct error *visit(void *context, size_t worker UNUSED, struct slice *slice)
{
	struct line_ranking *ranking = context;
	uint64_t lines[SCAN_ROWS][KEY_MOST_WORDS], kinds[SCAN_ROWS];
	fill_contended_line(NULL, slice, (struct key_out){ *lines, KEY_MOST_WORDS });
	uint32_t rows[SCAN_ROWS] = { 0 }, places[SCAN_ROWS];
	size_t contended = 0, count = 0;
	for (size_t i = 0; i < slice->rows; i++) {
		rows[contended] = i;
		contended += lines[i][0] != VALUE_UNKNOWN;
	}
	if (!contended)
		return NULL;
	enum contention kind = ranking->options.kind;
	if (kind)
		fill_contention(NULL, slice, (struct key_out){ kinds, 1 });
	const uint64_t *time = dataset_has_time(slice->dataset) ? slice_time(slice) : NULL;

	pthread_mutex_lock(&ranking->lock);
	for (size_t i = 0; i < contended; i++) {
		rows[count] = rows[i];
		memmove(lines[count], lines[rows[i]], sizeof(*lines));
		count += is_summed(ranking, lines[count]);
	}
	rowmap_intern_all(&ranking->sums, *lines, count, places);
	for (size_t i = 0; i < count; i++) {
		struct line_sums *sums = sums_at(ranking, places[i]);
		uint64_t period = batch_value(slice->batch, COL_PERIOD, rows[i], 0);
		uint64_t events = period && period != VALUE_UNKNOWN ? period : 1;
		sums->samples++;
		sums->events += events;
		sums->of_kind += kind && kinds[rows[i]] == kind ? events : 0;
		sums->time += time && time[rows[i]] != VALUE_UNKNOWN ? time[rows[i]] : 0;
	}
	if (ranking->sums.len > MOST_SUMMED && ranking->hashes.first < ranking->hashes.last)
		halve(ranking);
	pthread_mutex_unlock(&ranking->lock);
	return NULL;
}

struct line_ranking *line_ranking_create(struct dataset *dataset,
					 struct line_ranking_options options)
{
	struct line_ranking *ranking = xmalloc(sizeof(*ranking));
	*ranking = (struct line_ranking){
		{ .columns = LINE_COLUMNS | BIT(COL_DATA_SRC) | slice_time_columns(dataset),
		  .visit = visit,
		  .context = ranking },
		dataset,
		options,
		PTHREAD_MUTEX_INITIALIZER,
		.hashes = { 0, UINT64_MAX },
	};
	rowmap_init(&ranking->sums, KEY_MOST_WORDS,
		    sizeof(struct line_sums) / sizeof(uint64_t) - KEY_MOST_WORDS);
	return ranking;
}

void line_ranking_destroy(struct line_ranking *ranking)
{
	if (ranking)
		rowmap_deinit(&ranking->sums);
	free(ranking);
}

const struct sweep *line_ranking_sweep(const struct line_ranking *ranking)
{
	return &ranking->sweep;
}

static int compare_ranks(const void *left, const void *right)
{
	const struct line_sums *a = left, *b = right;
	int order = COMPARE(b->of_kind, a->of_kind) ?: COMPARE(b->time, a->time);
	order = order ?: COMPARE(b->events, a->events);
	return order ?: COMPARE(a->line[1], b->line[1]) ?: COMPARE(a->line[0], b->line[0]);
}

static void cut(struct shortlist *list)
{
	vec_sort(&list->lines, compare_ranks);
	list->is_cut = list->lines.len >= list->most;
	list->lines.len = MIN(list->lines.len, list->most);
}

static void offer(struct shortlist *list, const struct line_sums *sums)
{
	if (list->is_cut && compare_ranks(sums, &list->lines.at[list->most - 1]) > 0)
		return;
	vec_push(&list->lines, *sums);
	if (list->lines.len / 2 >= list->most)
		cut(list);
}

/* Moves on to the next part of the lines, if there is one. */
static bool next_part(struct line_ranking *ranking)
{
	struct value_range done = ranking->hashes;
	rowmap_clear(&ranking->sums);
	ranking->hashes =
		(struct value_range){ done.last + 1, done.last + 1 + (done.last - done.first) };
	return done.last != UINT64_MAX;
}

struct error *line_ranking_finish(struct line_ranking *ranking, struct rowmap *lines,
				  struct line_counts *counts)
{
	bool all = ranking->options.all;
	struct shortlist lists[] = { { .most = all ? SIZE_MAX : MOST_LISTED },
				     { .most = all ? SIZE_MAX : MOST_SLIGHT } };
	*counts = (struct line_counts){ 0 };
	struct error *err = NULL;
	do {
		for (size_t i = 0; i < ranking->sums.len; i++) {
			bool slight = sums_at(ranking, i)->samples < ranking->options.fewest;
			counts->all++;
			counts->slight += slight;
			offer(&lists[slight], sums_at(ranking, i));
		}
	} while (next_part(ranking) && !(err = sweep_run(ranking->dataset, &ranking->sweep, 1)));
	rowmap_deinit(&ranking->sums);

	for (struct shortlist *list = lists; list < lists + ARRAY_LEN(lists); list++) {
		cut(list);
		for (size_t i = 0; i < MIN(list->lines.len, LEADERS); i++)
			rowmap_intern(lines, list->lines.at[i].line);
	}
	counts->with_leaders = lines->len;
	for (struct shortlist *list = lists; list < lists + ARRAY_LEN(lists); list++) {
		vec_for_each(sums, &list->lines)
			rowmap_intern(lines, sums->line);
		vec_deinit(&list->lines);
	}
	return err;
}
