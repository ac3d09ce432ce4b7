/* The histogram: for each event, a row for each combination of the sort keys. */
#include "report/app/selection.h"
#include "report/calls/calls.h"
#include "report/provenance/provenance.h"
#include "report/view/first_screen.h"
#include "report/view/listing.h"

#define USUAL_KEYS "mem,sym"
#define CHILDREN_KEYS "sym,dso"
#define MEM_MODE_KEYS "mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked"

/* What --children finds. */
struct with_children {
	struct calls calls;
	struct result *rows;
	struct own_rows own;
};

static void release_children(void *context)
{
	struct with_children *children = context;
	own_rows_deinit(&children->own);
	result_destroy(children->rows);
	calls_deinit(&children->calls);
}

void view_explain_callers(const struct app *app, struct calls *calls, size_t index,
			  struct document *document, struct table *table)
{
	enum { NOTICEABLE_PERCENT = 5 };
	if (calls->children)
		table_add_remark(
			document, table,
			"Self is a row's own; its other figures take in all that it called.%s",
			calls->of_frames.conditions.len
				? " Filters on code choose among callers too, and do not change "
				  "what shares are of."
				: "");
	const struct event *event = &app->dataset->events.at[index];
	if (!(event->columns & BIT(COL_CHAIN)) || app->dataset->max_stack)
		return;
	double broken = calls_broken_share(calls, index);
	if (broken < NOTICEABLE_PERCENT)
		return;
	const char *text =
		arena_printf(&document->arena,
			     "%.0f%% of %s has chains that are not seen to reach main or a "
			     "thread's start, so outer "
			     "callers may have too small a share.%s",
			     broken, event->name,
			     event->provenance == FROM_SIMULATOR
				     ? ""
				     : " They need --call-graph dwarf, with enough of the stack.");
	if (app->settings->format == FORMAT_TABLE)
		table_add_remark(document, table, "%s", text);
	else
		notes_add(app->notes, "%s", text);
}

/* Each figure is a row's own. With children it comes again, after them all. */
static void add_script_fields(struct listing *listing, const struct selection *selection,
			      const struct own_rows *own, struct arena *arena)
{
	const struct field *fields[MOST_FIELDS] = { &all_fields[FIELD_SAMPLES],
						    &all_fields[FIELD_WEIGHT],
						    &all_fields[FIELD_OVERHEAD] };
	size_t count = 3;
	for (size_t i = 0; i < selection->field_count; i++)
		fields[count++] = selection->fields[i];
	for (size_t i = 0; i < count; i++)
		listing_add_shown(listing, (struct shown_field){ fields[i], .own = own }, own);
	for (size_t i = 0; own && i < count; i++)
		listing_add_field(listing, fields[i])->name =
			fields[i] == &all_fields[FIELD_OVERHEAD]
				? "children"
				: arena_printf(arena, "children_%s", fields[i]->name);
}

/* People get the figures first, as in perf, and scripts the keys first. */
static void add_columns(struct listing *listing, const struct selection *selection,
			const struct own_rows *own, enum output_format format, bool tells_kernel,
			bool has_latency, struct arena *arena)
{
	bool for_people = format == FORMAT_TABLE;
	struct shown_field leading[MOST_SHOWN_FIELDS];
	size_t count =
		for_people ? selection_fields(selection, tells_kernel, has_latency, leading) : 0;
	for (size_t i = 0; i < count; i++)
		listing_add_shown(listing, leading[i], own);
	if (!for_people || selection->show_event)
		listing_add_event(listing);
	for (size_t i = 0; i < selection->key_count; i++)
		listing_add_key(listing, selection->keys[i].index)->name = selection->keys[i].name;
	if (!for_people)
		add_script_fields(listing, selection, own, arena);
}

/* `children` may be NULL. */
static void add_tables(const struct app *app, const struct selection *selection,
		       const struct result *result, struct with_children *children,
		       struct document *document)
{
	const struct settings *settings = app->settings;
	const struct own_rows *own = children ? &children->own : NULL;
	struct dataset *dataset = app->dataset;
	for (size_t i = 0; i < dataset->events.len; i++) {
		const struct event *event = &dataset->events.at[i];
		struct event_span span = result->spans[i];
		if (!span.rows)
			continue;
		struct table *table = document_add_table(
			document, "rows",
			provenance_event_title(dataset, event, span.total, document));
		add_columns(listing_create(document, table, result, span, settings->percent_limit),
			    selection, own, settings->format, !dataset_joins(dataset, event),
			    span.total.weight, &document->arena);
		if (children)
			view_explain_callers(app, &children->calls, i, document, table);
		provenance_caveats(event, span.total, &document->arena, &table->remarks);
	}
	if (!result_rows(result)) {
		provenance_note_no_samples(app);
		struct table *table = document_add_table(document, "rows", NULL);
		add_columns(listing_create(document, table, result, (struct event_span){ 0 }, 0),
			    selection, own, settings->format, true, false, &document->arena);
	}
}

static struct error *list_with_children(struct app *app, const struct selection *selection,
					struct document *document)
{
	struct with_children *children = arena_alloc(&document->arena, sizeof(*children));
	*children = (struct with_children){ 0 };
	document_own(document, release_children, children);
	struct calls *calls = &children->calls;
	TRY(calls_find(app->dataset, &selection->query, true, false, calls));
	TRY(provenance_describe(app, calls->stacks, document));
	provenance_note_gaps(app, calls->stacks);
	children->rows = calls_rows_with_children(calls, selection->query.key_count);
	own_rows_init(&children->own, calls_own_rows(calls, selection->query.key_count),
		      children->rows);
	add_tables(app, selection, children->rows, children, document);
	return NULL;
}

static struct error *select_columns(const struct settings *settings, struct selection *selection)
{
	struct call_style style = settings_call_style(settings);
	SCOPED(buffer_deinit) struct buffer list = { 0 };
	/* As in perf, a plus adds to the usual keys. */
	bool adds = settings->sort && *settings->sort == '+';
	const char *typed = settings->sort ? settings->sort + adds : NULL;
	TRY(selection_parse(typed, settings->fields, selection));
	bool children = selection->children || settings->children;
	const char *usual = settings->mem_mode ? MEM_MODE_KEYS
			    : children	       ? CHILDREN_KEYS
					       : USUAL_KEYS;
	SCOPED(free_ptr) char *both = adds ? xasprintf("%s,%s", usual, typed) : NULL;
	const char *sort = adds ? both : typed || selection->query.key_count ? typed : usual;
	buffer_printf(&list, "%s%s", settings->fields ?: "", style.with_period ? ",period" : "");
	vec_for_each(field, &settings->more_fields)
		buffer_printf(&list, ",%s", *field);
	TRY(selection_parse(sort, list.len ? buffer_str(&list) : NULL, selection));
	selection->children = children;
	if (style.shown && settings->format != FORMAT_TABLE)
		TRY(selection_add_key(selection, &keys[KEY_CALLERS], "callers"));
	if ((children || (style.shown && settings->format == FORMAT_TABLE)) &&
	    selection->query.key_count == QUERY_MOST_KEYS)
		return error_new(ERR_USAGE, "more than %d sort keys, with the callers",
				 QUERY_MOST_KEYS);
	return NULL;
}

static struct error *run(struct app *app, struct document *document)
{
	const struct settings *settings = app->settings;
	bool with_calls = settings_call_style(settings).shown;
	bool shaped = settings->sort || settings->fields || settings->more_fields.len ||
		      settings->mem_mode || settings->hierarchy || settings->children || with_calls;
	if (settings->dump && (shaped || settings->percent_limit))
		notes_add(app->notes, "-D prints every sample whole, and ignores the "
				      "options that shape a histogram");
	if (settings->dump)
		return view_dump(app);
	if (!shaped && settings->format == FORMAT_TABLE) {
		TRY(app_open(app));
		TRY((dataset_models_time(app->dataset) ? view_model_overview
		     : dataset_has_time(app->dataset)  ? view_time_overview
						       : view_overview)(app, document));
		return view_put_pool_hint(app, document);
	}

	struct selection selection;
	TRY(select_columns(settings, &selection));
	TRY(app_open(app));
	if (settings->format == FORMAT_TABLE)
		selection_add_time(&selection, app->dataset);
	selection.query.nests = settings->hierarchy && settings->format == FORMAT_TABLE;
	/* Scripts get the innermost rows only, so that their sums stay right. */
	if ((with_calls || (settings->hierarchy && selection.query.key_count > 1)) &&
	    settings->format == FORMAT_TABLE)
		return view_nested(app, &selection, document);
	if (selection.children)
		return list_with_children(app, &selection, document);
	SCOPED(phase_finder_release)
	struct phase_finder *finder = phase_finder_create(app->dataset);
	bool with_phases = !shaped && settings->format == FORMAT_JSON;
	/* In one pass with the finder, the rows could not be summed by their codes. */
	if (with_phases && app->dataset->inputs.at[0].trace->format->flush_sums)
		TRY(sweep_run(app->dataset, phase_finder_sweep(finder), 1));
	else if (with_phases)
		selection.query.beside = phase_finder_sweep(finder);
	const struct result *result;
	TRY(view_query(app, &selection.query, document, &result));
	provenance_note_gaps(app, result);
	add_tables(app, &selection, result, NULL, document);
	if (with_phases)
		first_screen_add_phases(finder, result_costliest_event(result), document);
	return result->query.key_count && result->query.keys[0]->fill == fill_object
		       ? view_put_pool_hint(app, document)
		       : NULL;
}

const struct view report_view = {
	.name = "report",
	.help = "an overview, or with --sort a histogram (the default)",
	.options = "sort,fields,mem-mode,format,percent-limit,hierarchy,call-graph,dump-raw-trace,"
		   "children,inverted,header,header-only",
	.run = run,
};
