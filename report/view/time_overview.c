/* The first screen of a trace that has time: where that goes, by function and by data, and how far
 * each ranges beside the machine's caches. */
#include <math.h>

#include "base/human.h"
#include "report/provenance/provenance.h"
#include "report/query/field.h"
#include "report/query/footprint.h"
#include "report/query/statistics.h"
#include "report/view/first_screen.h"

enum { TOP_DATA = 8 };

static struct facet_bins bins_of(const struct first_screen *screen, size_t event, enum key_id facet)
{
	return result_facet(screen->whole, screen->whole->spans[event].first, &keys[facet]);
}

static struct table *add_bars(const struct first_screen *screen, const char *title,
			      const char *heading)
{
	struct table *table = document_add_table(screen->document, NULL, title);
	table_add_column(table, NULL, heading, COLUMN_TEXT);
	table_add_column(table, NULL, "Seconds", COLUMN_SECONDS);
	table_add_column(table, NULL, "Share", COLUMN_PERCENT);
	table_add_column(table, NULL, "", COLUMN_BAR);
	return table;
}

static void add_bar(const struct first_screen *screen, struct table *table, const char *name,
		    uint64_t time)
{
	struct cell share = cell_number(share_of(screen, time));
	if (time)
		table_add_row(screen->document, table,
			      (struct cell[]){ cell_text(name), cell_seconds(time), share, share });
}

static void add_activities(const struct first_screen *screen)
{
	static const char *const names[ACTIVITIES] = { "The program's own code",
						       "Kernel: page faults",
						       "Kernel: system calls",
						       "Kernel: other work" };
	struct arena *arena = &screen->document->arena;
	const struct event *event = &screen->dataset->events.at[screen->clock];
	struct tally all = screen->whole->spans[screen->clock].total;
	struct table *table = add_bars(
		screen,
		arena_printf(arena, "%s s of CPU time, measured with %s sample%s of %s",
			     human_seconds(screen->total / 1e9).text, human_count(all.samples).text,
			     plural(all.samples), event->name),
		"Spent in");
	struct facet_bins activities = bins_of(screen, screen->clock, KEY_ACTIVITY);
	vec_for_each(bin, &activities)
		add_bar(screen, table,
			bin->value[0] < ACTIVITIES ? names[bin->value[0]] : "The sampled code",
			bin->tally.time);
	add_bar(screen, table, "Kernel: not sampled",
		dataset_unsampled_time(screen->dataset).kernel);
	provenance_caveats(event, all, arena, &table->remarks);
}

static void add_levels(const struct first_screen *screen)
{
	const struct event *event = &screen->dataset->events.at[screen->levels];
	struct table *table = add_bars(
		screen,
		event->provenance == FROM_SIMULATOR
			? "The measured time of loads and stores, by their simulated levels"
			: "The measured time of loads and stores, by their sampled levels",
		"Level");
	struct facet_bins places = bins_of(screen, screen->levels, KEY_MEM);
	vec_for_each(place, &places)
		if (share_of(screen, place->tally.time) >= LEAST_SHOWN)
			add_bar(screen, table,
				view_level_name(event, place->value[0], &screen->document->arena),
				place->tally.time);
	if (dataset_has_stall(screen->dataset))
		table_add_remark(screen->document, table,
				 "Stall, below, is the part of the measured time that the model "
				 "has waiting for memory.");
}

static const struct machine *machine_of(const struct first_screen *screen)
{
	return &screen->dataset->inputs.at[0].trace->sideband.machine;
}

/* The largest cache that is too small for so many bytes. */
static const char *outgrown_cache(const struct first_screen *screen, uint64_t bytes)
{
	const struct machine *machine = machine_of(screen);
	if (!bytes || !machine->l1_size)
		return "-";
	return machine->l3_size && bytes > machine->l3_size   ? "L3"
	       : machine->l2_size && bytes > machine->l2_size ? "L2"
	       : bytes > machine->l1_size		      ? "L1"
							      : "none";
}

/* A table of the rows with most time. The caller's two texts follow the figures. */
static struct table *add_ranking(const struct first_screen *screen, const char *title, bool kernel,
				 const char *const headings[2])
{
	const struct table_column columns[] = {
		{ NULL, "Share", COLUMN_PERCENT },
		{ NULL, "Seconds", COLUMN_SECONDS },
		{ NULL, dataset_has_stall(screen->dataset) ? "Stall" : NULL, COLUMN_SHARE },
		{ NULL, kernel ? "Kernel" : NULL, COLUMN_SHARE },
		{ NULL, dataset_has(screen->dataset, CAP_DATA_ADDRESS) ? "Footprint" : NULL,
		  COLUMN_BYTES },
		{ NULL, dataset_has(screen->dataset, CAP_DATA_ADDRESS) ? "Exceeds" : NULL,
		  COLUMN_TEXT },
		{ NULL, headings[0], COLUMN_TEXT },
		{ NULL, headings[1], COLUMN_TEXT },
	};
	struct table *table = document_add_table(screen->document, NULL, title);
	table_add_columns(table, columns, ARRAY_LEN(columns));
	return table;
}

/* False if the row is too small, as all later ones then are. */
static bool add_ranked(const struct first_screen *screen, struct table *table,
		       const struct result *result, size_t row, const char *const texts[2])
{
	uint64_t time = result_tally(result, row).time;
	if (share_of(screen, time) < fmax(screen->percent_limit, LEAST_SHOWN))
		return false;
	uint64_t footprint = bins_footprint(result_facet(result, row, &footprint_facet));
	table_add_row(screen->document, table,
		      (struct cell[]){ cell_number(share_of(screen, time)), cell_seconds(time),
				       cell_number(tally_stall_share(result_tally(result, row))),
				       cell_number(bins_kernel_share(
					       result_facet(result, row, &keys[KEY_ACTIVITY]))),
				       cell_if_any(footprint),
				       cell_text(outgrown_cache(screen, footprint)),
				       cell_text(texts[0]), cell_text(texts[1]) });
	return true;
}

static void add_functions(const struct first_screen *screen)
{
	struct table *table =
		add_ranking(screen, "By function",
			    bins_kernel_share(bins_of(screen, screen->clock, KEY_ACTIVITY)) > 0,
			    (const char *[]){ "Function", "In" });
	const struct result *result = screen->functions;
	struct event_span span = result->spans[screen->clock];
	for (size_t row = span.first; row < span.first + MIN(span.rows, TOP_FUNCTIONS); row++)
		if (!add_ranked(
			    screen, table, result, row,
			    (const char *[]){ first_screen_label(screen, result, row, BY_SYM),
					      first_screen_label(screen, result, row, BY_DSO) }))
			break;
	provenance_explain_unnamed(result, span, BY_SYM, BY_DSO, screen->document, table);
}

static void add_data(const struct first_screen *screen, size_t event)
{
	const struct result *result = screen->data;
	struct table *table = add_ranking(screen, "By the data that the instruction was accessing",
					  false, (const char *[]){ "Data", "Mostly in" });
	SCOPED(free_ptr) size_t *parents = result_parents(result, screen->fine, BY_OBJECT);
	struct event_span span = result->spans[event];
	for (size_t row = span.first, shown = 0; row < span.first + span.rows && shown < TOP_DATA;
	     row++) {
		struct data_label label = first_screen_data_label(screen, row);
		if (!label.first)
			continue;
		size_t slowest = 0;
		while (parents[slowest] != row)
			slowest++;
		if (!add_ranked(
			    screen, table, result, row,
			    (const char *[]){ label.first, first_screen_label(screen, screen->fine,
									      slowest, BY_SYM) }))
			break;
		first_screen_finish_label(screen, table, label);
		shown++;
	}
	table_add_remark(
		screen->document, table,
		"A footprint is an estimate of the bytes over which the addresses range. The "
		"machine's caches: %s. Time on a load is no proof of a miss, least of all where "
		"the data fits.",
		provenance_caches(machine_of(screen), &screen->document->arena) ?: "unknown");
}

static const char *next_step(const struct first_screen *screen)
{
	if (screen->clock == SIZE_MAX)
		return screen->dataset->filter
			       ? "No sample passes the filters."
			       : "There are no samples of time: the target hardly ran. Record for "
				 "longer, while it is busy, or with a higher -F.";
	if (!dataset_has(screen->dataset, CAP_STALLS))
		return "These samples have no data addresses. Next: --sort=sym lists every "
		       "function.";
	return screen->levels == SIZE_MAX
		       ? "Next: 'memrep advise' says what to change; --sort=srcline,field -F "
			 "footprint "
			 "has the details. For levels too, record a command with --source "
			 "timer,sim."
		       : "Next: 'memrep advise' says what to change; --sort=mem,sym lists every "
			 "function's time by level.";
}

struct error *view_time_overview(struct app *app, struct document *document)
{
	struct query query = first_screen_query();
	query_add_facet(&query, &footprint_facet);
	SCOPED(phase_finder_release)
	struct phase_finder *finder = phase_finder_create(app->dataset);
	query.beside = phase_finder_sweep(finder);
	const struct result *fine;
	TRY(view_query(app, &query, document, &fine));
	SCOPED(first_screen_deinit)
	struct first_screen screen = first_screen_create(app, fine, document);
	screen.clock = result_slowest_event(fine, CAP_CLOCK);
	screen.levels = result_slowest_event(fine, CAP_LEVELS);
	if (screen.clock != SIZE_MAX) {
		screen.total = (double)(fine->spans[screen.clock].total.time +
					dataset_unsampled_time(app->dataset).kernel);
		add_activities(&screen);
		if (screen.levels != SIZE_MAX)
			add_levels(&screen);
		add_functions(&screen);
		if (dataset_has(app->dataset, CAP_STALLS))
			add_data(&screen,
				 screen.levels != SIZE_MAX && !app->dataset->rerun_steps.len
					 ? screen.levels
					 : screen.clock);
		first_screen_add_phases(finder, screen.clock, document);
	}
	table_add_remark(document, document_add_table(document, NULL, NULL), "%s",
			 next_step(&screen));
	return NULL;
}
