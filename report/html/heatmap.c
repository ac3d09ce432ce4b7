/* Heat maps of address by time, for the costliest large objects and their costliest functions.
 *
 * One sweep finds each map's own span of time, the regions that it touches and its usual stride; a
 * second adds their periods up in cells. Samples lie thousands of accesses apart, so a walk with a
 * large stride fills a map as evenly as a chase does. Each map therefore has a second grid, of the
 * address modulo the stride, on which the walk is a line and the chase is still noise. */
#include <inttypes.h>
#include <math.h>

#include "report/html/tables.h"

enum { COLUMNS = 120, ROWS = 48, CELLS = COLUMNS * ROWS };
enum { CANDIDATES = 48, MOST_OBJECTS = 10, MOST_FUNCTIONS = 8, MOST_STRIDES = 4 };
enum { MOST_FUNCTION_MAPS = 30 }; /* which the objects share */
enum { FEWEST_SAMPLES = 20, PAGE = 4096, SHORTEST_FOLD = 128 };
/* Addresses are followed in chunks, and chunks without a sample take no room on the axis. */
enum { CHUNK_BITS = 22, LONGEST_STRIDE = 1 << 24 };

/* What a map or a part of it covers. */
struct cover {
	uint64_t samples, period;
	struct value_range addr, time;
};

struct stride {
	uint64_t value, period;
};

struct map {
	size_t object, function; /* rows of the hotspots; the latter is ROWMAP_ABSENT for all */
	size_t input;		 /* the one with most samples: files do not share a clock */
	struct cover cover;
	u64_vec starts, offsets; /* each region's first address, and its place on the axis */
	uint64_t bytes, fold;
	VEC(struct stride) strides;
	uint64_t *cells; /* by address, then folded; NULL if the map is not shown */
};

/* Both are by map and input first. */
struct survey {
	struct rowmap chunks;  /* -> struct cover */
	struct rowmap strides; /* -> period */
};

struct heatmaps {
	struct dataset *dataset;
	const struct hotspots *hotspots;
	VEC(struct map) maps;		  /* an object's own, then those of its functions */
	struct rowmap by_object, by_pair; /* the event and the keys' values -> index in `maps` */
	uint64_t **grids;	/* the cells that each worker has counted, by worker and then map */
	struct survey *surveys; /* by worker; NULL in the second sweep */
};

static void heatmaps_deinit(struct heatmaps *all)
{
	vec_for_each(map, &all->maps) {
		vec_deinit(&map->starts);
		vec_deinit(&map->offsets);
		vec_deinit(&map->strides);
		free(map->cells);
	}
	vec_deinit(&all->maps);
	rowmap_deinit(&all->by_object);
	rowmap_deinit(&all->by_pair);
	free(all->grids);
}

static void nominate(struct heatmaps *all, size_t event, size_t object)
{
	const struct hotspots *hotspots = all->hotspots;
	uint64_t name = *result_key(hotspots->objects, object, 0);
	*rowmap_at(&all->by_object, (uint64_t[]){ event, name }) = all->maps.len;
	vec_push(&all->maps, (struct map){ .object = object, .function = ROWMAP_ABSENT });
	struct event_span span = hotspots->pairs->spans[event];
	for (size_t row = span.first, room = MOST_FUNCTIONS; room && row < span.first + span.rows;
	     row++) {
		uint64_t sym = *result_key(hotspots->pairs, row, PAIR_SYM);
		if (hotspots->object_of[row] != object || sym == VALUE_UNKNOWN ||
		    result_tally(hotspots->pairs, row).samples < FEWEST_SAMPLES)
			continue;
		*rowmap_at(&all->by_pair, (uint64_t[]){ event, name, sym }) = all->maps.len;
		vec_push(&all->maps,
			 (struct map){ .object = object, .function = hotspots->function_of[row] });
		room--;
	}
}

/* The events take turns, so that each gets maps. */
static void nominate_all(struct heatmaps *all)
{
	const struct result *objects = all->hotspots->objects;
	for (size_t rank = 0; rank < CANDIDATES; rank++) {
		for (size_t event = 0; event < all->dataset->events.len; event++) {
			struct event_span span = objects->spans[event];
			if (all->by_object.len < CANDIDATES && rank < span.rows &&
			    event_has(&all->dataset->events.at[event], CAP_DATA_ADDRESS) &&
			    result_tally(objects, span.first + rank).samples >= FEWEST_SAMPLES)
				nominate(all, event, span.first + rank);
		}
	}
}

static void cover_add(struct cover *sum, struct cover more)
{
	if (sum->samples) {
		more.addr.first = MIN(more.addr.first, sum->addr.first);
		more.addr.last = MAX(more.addr.last, sum->addr.last);
		more.time.first = MIN(more.time.first, sum->time.first);
		more.time.last = MAX(more.time.last, sum->time.last);
		more.samples += sum->samples;
		more.period += sum->period;
	}
	*sum = more;
}

static struct cover *cover_at(const struct rowmap *chunks, size_t row)
{
	return (struct cover *)rowmap_values(chunks, row);
}

static uint64_t magnitude(uint64_t stride)
{
	return stride >> 63 ? -stride : stride;
}

/* Which of `parts` equal parts of [0, last] holds the value. */
static size_t part_of(uint64_t value, uint64_t last, size_t parts)
{
	return MIN((size_t)((double)value * (double)parts / ((double)last + 1)), parts - 1);
}

static void count_in_cells(const struct map *map, uint64_t addr, uint64_t time, uint64_t period,
			   uint64_t *cells)
{
	size_t region = count_up_to(map->starts.at, map->starts.len, addr);
	if (!region)
		return; /* the file changed between the sweeps */
	uint64_t offset = addr - map->starts.at[region - 1] + map->offsets.at[region - 1];
	struct value_range span = map->cover.time;
	uint64_t *column = cells + part_of(time - span.first, span.last - span.first, COLUMNS);
	uint64_t folded = map->fold == PAGE ? addr % PAGE : addr % map->fold; /* saves a division */
	column[COLUMNS * part_of(offset, map->bytes - 1, ROWS)] += period;
	column[CELLS + COLUMNS * part_of(folded, map->fold - 1, ROWS)] += period;
}

static void take_sample(const struct heatmaps *all, size_t worker, const struct slice *slice,
			size_t row, size_t index)
{
	const struct batch *batch = slice->batch;
	uint64_t addr = slice_address(slice, row), time = batch->col[COL_TIME][row];
	uint64_t period = batch_value(batch, COL_PERIOD, row, 0);
	period = period && period != VALUE_UNKNOWN ? period : 1;
	size_t input = dataset_index(all->dataset, slice->input);
	const struct map *map = &all->maps.at[index];
	if (!addr || time == VALUE_UNKNOWN)
		return;
	if (!all->surveys) {
		uint64_t **grid = &all->grids[worker * all->maps.len + index];
		if (!map->cells || map->input != input)
			return;
		if (!*grid)
			*grid = xcalloc(CELLS, 2 * sizeof(**grid));
		count_in_cells(map, addr, time, period, *grid);
		return;
	}
	struct survey *survey = &all->surveys[worker];
	size_t chunk = rowmap_intern_n(&survey->chunks,
				       (uint64_t[]){ index, input, addr >> CHUNK_BITS }, 3);
	cover_add(cover_at(&survey->chunks, chunk),
		  (struct cover){ 1, period, { addr, addr }, { time, time } });
	const uint64_t *strides = batch->col[COL_STRIDE];
	if (strides && magnitude(strides[row]) <= LONGEST_STRIDE)
		*rowmap_at(&survey->strides, (uint64_t[]){ index, input, strides[row] }) += period;
}

static struct error *visit(void *context, size_t worker, struct slice *slice)
{
	const struct heatmaps *all = context;
	const struct query *query = &all->hotspots->objects->query;
	/* The halves of a joined trace need not share their addresses or their span of time. */
	if (!slice->batch->col[COL_ADDR] || !slice->batch->col[COL_TIME] ||
	    (query->pools_joined && slice->capabilities & CAP_CLOCK))
		return NULL;
	size_t event = query_event(query, all->dataset, slice->event);
	const struct key *object = &keys[KEY_DATA], *sym = &keys[KEY_SYM];
	uint64_t objects[SCAN_ROWS], functions[SCAN_ROWS];
	object->fill(object, slice, (struct key_out){ objects, 1 });
	sym->fill(sym, slice, (struct key_out){ functions, 1 });
	for (size_t row = 0; row < slice->rows; row++) {
		const uint64_t key[] = { event, objects[row], functions[row] };
		uint32_t whole = *rowmap_slot(&all->by_object, key, 2);
		if (!whole)
			continue;
		take_sample(all, worker, slice, row, *rowmap_values(&all->by_object, whole - 1));
		uint32_t part = *rowmap_slot(&all->by_pair, key, 3);
		if (part)
			take_sample(all, worker, slice, row,
				    *rowmap_values(&all->by_pair, part - 1));
	}
	return NULL;
}

/* One of `beside` and `query` may share the pass. */
static struct error *sweep_maps(struct heatmaps *all, const struct sweep *beside,
				const struct query *query, struct result **result)
{
	uint64_t columns = SITE_COLUMNS | BIT(COL_ADDR_KIND) | BIT(COL_PERIOD) |
			   (all->surveys ? BIT(COL_STRIDE) : 0);
	struct sweep sweeps[2] = { { .columns = columns, .visit = visit, .context = all } };
	if (query) {
		struct query both = *query;
		both.beside = sweeps;
		return aggregate(all->dataset, &both, result);
	}
	if (beside)
		sweeps[1] = *beside;
	return all->maps.len || beside ? sweep_run(all->dataset, sweeps, beside ? 2 : 1) : NULL;
}

static void survey_merge(struct survey *sum, const struct survey *more)
{
	for (size_t row = 0; row < more->chunks.len; row++)
		cover_add((struct cover *)rowmap_at(&sum->chunks, rowmap_key(&more->chunks, row)),
			  *cover_at(&more->chunks, row));
	for (size_t row = 0; row < more->strides.len; row++)
		*rowmap_at(&sum->strides, rowmap_key(&more->strides, row)) +=
			*rowmap_values(&more->strides, row);
}

static size_t busiest_input(const struct heatmaps *all, const struct rowmap *chunks, size_t index)
{
	SCOPED(free_ptr) uint64_t *samples = xcalloc(all->dataset->inputs.len, sizeof(*samples));
	for (size_t row = 0; row < chunks->len; row++)
		if (rowmap_key(chunks, row)[0] == index)
			samples[rowmap_key(chunks, row)[1]] += cover_at(chunks, row)->samples;
	size_t best = 0;
	for (size_t input = 1; input < all->dataset->inputs.len; input++)
		best = samples[input] > samples[best] ? input : best;
	return best;
}

static void lay_out_axis(struct map *map, size_t index, const struct rowmap *chunks)
{
	SCOPED(u64_vec_deinit) u64_vec touched = { 0 };
	for (size_t row = 0; row < chunks->len; row++) {
		const uint64_t *key = rowmap_key(chunks, row);
		if (key[0] == index && key[1] == map->input)
			vec_push(&touched, key[2]);
	}
	u64_vec_sort_unique(&touched);
	vec_for_each(chunk, &touched) {
		const struct cover *cover = (const struct cover *)rowmap_get(
			chunks, (uint64_t[]){ index, map->input, *chunk });
		if (chunk == touched.at || chunk[-1] + 1 != *chunk) {
			vec_push(&map->starts, cover->addr.first);
			vec_push(&map->offsets, map->bytes);
		}
		map->bytes =
			*vec_last(&map->offsets) + cover->addr.last - *vec_last(&map->starts) + 1;
		cover_add(&map->cover, *cover);
	}
}

static int compare_strides(const void *left, const void *right)
{
	const struct stride *a = left, *b = right;
	return a->period != b->period ? COMPARE(b->period, a->period) : COMPARE(a->value, b->value);
}

static void choose_fold(struct map *map, size_t index, const struct rowmap *strides)
{
	for (size_t row = 0; row < strides->len; row++) {
		const uint64_t *key = rowmap_key(strides, row);
		if (key[0] == index && key[1] == map->input)
			vec_push(&map->strides,
				 (struct stride){ key[2], *rowmap_values(strides, row) });
	}
	vec_sort(&map->strides, compare_strides);
	map->strides.len = MIN(map->strides.len, MOST_STRIDES);
	bool steady = map->strides.len && map->strides.at[0].period > map->cover.period / 2;
	uint64_t step = steady ? magnitude(map->strides.at[0].value) : 0;
	map->fold = step >= SHORTEST_FOLD ? step : PAGE;
}

/* Gives cells to the maps that will be shown. */
static void choose_maps(struct heatmaps *all, const struct survey *survey)
{
	size_t objects = 0;
	bool shown = false;
	vec_for_each(map, &all->maps) {
		size_t index = map - all->maps.at;
		bool whole = map->function == ROWMAP_ABSENT;
		if (whole ? objects == MOST_OBJECTS : !shown) {
			shown = false;
			continue;
		}
		map->input = busiest_input(all, &survey->chunks, index);
		lay_out_axis(map, index, &survey->chunks);
		if (whole) {
			shown = map->bytes >= PAGE;
			objects += shown;
		}
		if (shown && map->cover.samples) {
			choose_fold(map, index, &survey->strides);
			map->cells = xcalloc(CELLS, 2 * sizeof(*map->cells));
		}
	}
}

static void drop_surplus_functions(struct heatmaps *all)
{
	size_t objects = 0, rank = 0;
	vec_for_each(map, &all->maps)
		objects += map->cells && map->function == ROWMAP_ABSENT;
	vec_for_each(map, &all->maps) {
		rank = map->function == ROWMAP_ABSENT ? 0 : rank + 1;
		if (rank * objects > MOST_FUNCTION_MAPS) {
			free(map->cells);
			map->cells = NULL;
		}
	}
}

static struct error *survey_maps(struct heatmaps *all, const struct sweep *beside)
{
	size_t jobs = all->dataset->jobs;
	SCOPED(free_ptr) struct survey *surveys = xcalloc(jobs, sizeof(*surveys));
	for (size_t i = 0; i < jobs; i++) {
		rowmap_init(&surveys[i].chunks, 3, sizeof(struct cover) / sizeof(uint64_t));
		rowmap_init(&surveys[i].strides, 3, 1);
	}
	all->surveys = surveys;
	struct error *err = sweep_maps(all, beside, NULL, NULL);
	all->surveys = NULL;
	for (size_t i = 1; i < jobs; i++)
		survey_merge(&surveys[0], &surveys[i]);
	choose_maps(all, &surveys[0]);
	for (size_t i = 0; i < jobs; i++) {
		rowmap_deinit(&surveys[i].chunks);
		rowmap_deinit(&surveys[i].strides);
	}
	return err;
}

static struct error *fill_maps(struct heatmaps *all, const struct query *query,
			       struct result **result)
{
	size_t count = all->dataset->jobs * all->maps.len;
	all->grids = xcalloc(count, sizeof(*all->grids));
	struct error *err = sweep_maps(all, NULL, query, result);
	for (size_t i = 0; i < count; i++) {
		for (size_t cell = 0; all->grids[i] && cell < 2 * (size_t)CELLS; cell++)
			all->maps.at[i % all->maps.len].cells[cell] += all->grids[i][cell];
		free(all->grids[i]);
	}
	return err;
}

/* The cells with spaces between them, row by row from the lowest address. They are in units of the
 * map's mean period, which keeps the page small. A 0 is left empty. */
static const char *spell_cells(const struct map *map, const uint64_t *cells, struct buffer *out)
{
	for (size_t i = 0; i < CELLS; i++) {
		double heat =
			(double)cells[i] * (double)map->cover.samples / (double)map->cover.period;
		buffer_puts(out, i ? " " : "");
		if (heat >= 0.5)
			buffer_put_decimal(out, (uint64_t)round(heat));
		else if (cells[i])
			buffer_printf(out, "%.1g", heat);
	}
	return buffer_str(out);
}

static void add_map(const struct heatmaps *all, const struct map *map, struct document *document,
		    struct table *table)
{
	const struct hotspots *hotspots = all->hotspots;
	struct dataset *dataset = all->dataset;
	bool whole = map->function == ROWMAP_ABSENT;
	SCOPED(buffer_deinit) struct buffer cells = { 0 };
	SCOPED(buffer_deinit) struct buffer folded = { 0 };
	table_add_row(document, table,
		      (struct cell[]){
			      cell_integer(table->rows),
			      cell_integer(result_event(hotspots->objects, map->object)),
			      cell_integer(map->object),
			      page_label(document, hotspots->objects, map->object, 0),
			      whole ? cell_unknown() : cell_integer(map->function),
			      whole ? cell_unknown()
				    : page_label(document, hotspots->functions, map->function, 0),
			      cell_text(dataset->inputs.len > 1
						? dataset->inputs.at[map->input].trace->path
						: NULL),
			      cell_integer(map->cover.samples),
			      cell_text(arena_printf(&document->arena, "0x%" PRIx64,
						     map->cover.addr.first)),
			      cell_integer(map->bytes), cell_integer(map->starts.len),
			      cell_integer(map->cover.time.last - map->cover.time.first),
			      cell_integer(map->fold), cell_integer(COLUMNS),
			      cell_text(spell_cells(map, map->cells, &cells)),
			      cell_text(spell_cells(map, map->cells + CELLS, &folded)) });
}

struct error *page_put_heatmaps(struct dataset *dataset, const struct hotspots *hotspots,
				const struct sweep *beside, const struct query *query,
				struct result **result, struct document *document)
{
	SCOPED(heatmaps_deinit)
	struct heatmaps all = { .dataset = dataset, .hotspots = hotspots };
	rowmap_init(&all.by_object, 2, 1);
	rowmap_init(&all.by_pair, 3, 1);
	nominate_all(&all);
	TRY(survey_maps(&all, beside));
	drop_surplus_functions(&all);
	TRY(fill_maps(&all, query, result));

	struct table *maps = page_table(document, "maps",
					"id event object name func sym file samples start bytes "
					"regions duration fold columns cells folded");
	struct table *strides = page_table(document, "strides", "map bytes share");
	vec_for_each(map, &all.maps) {
		if (!map->cells)
			continue;
		vec_for_each(stride, &map->strides)
			table_add_row(document, strides,
				      (struct cell[]){ cell_integer(maps->rows),
						       cell_number((double)(int64_t)stride->value),
						       cell_number(100.0 * (double)stride->period /
								   (double)map->cover.period) });
		add_map(&all, map, document, maps);
	}
	return NULL;
}
