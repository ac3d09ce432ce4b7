/* The histogram: for each event, a row for each combination of the sort keys. */
#include "report/app/selection.h"
#include "report/provenance/provenance.h"
#include "report/view/listing.h"
#include "report/view/view.h"

#define USUAL_KEYS "mem,sym"
#define MEM_MODE_KEYS "mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked"

/* People get the figures first, as in perf, and scripts the keys first. */
static void add_columns(struct listing *listing, const struct selection *selection,
			enum output_format format, bool tells_kernel, bool has_latency)
{
	bool for_people = format == FORMAT_TABLE;
	const struct field *leading[MOST_FIELDS];
	size_t count =
		for_people ? selection_fields(selection, tells_kernel, has_latency, leading) : 0;
	for (size_t i = 0; i < count; i++)
		listing_add_field(listing, leading[i]);
	if (!for_people || selection->show_event)
		listing_add_event(listing);
	for (size_t i = 0; i < selection->key_count; i++)
		listing_add_key(listing, selection->keys[i].index)->name = selection->keys[i].name;
	if (!for_people) {
		listing_add_field(listing, &all_fields[FIELD_SAMPLES]);
		listing_add_field(listing, &all_fields[FIELD_WEIGHT]);
		listing_add_field(listing, &all_fields[FIELD_OVERHEAD]);
		for (size_t i = 0; i < selection->field_count; i++)
			listing_add_field(listing, selection->fields[i]);
	}
}

static void add_tables(const struct app *app, const struct selection *selection,
		       const struct result *result, struct document *document)
{
	const struct settings *settings = app->settings;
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
			    selection, settings->format, !dataset_joins(dataset, event),
			    span.total.weight);
		provenance_caveats(event, span.total, &document->arena, &table->remarks);
	}
	if (!result_rows(result)) {
		struct table *table = document_add_table(document, "rows", NULL);
		add_columns(listing_create(document, table, result, (struct event_span){ 0 }, 0),
			    selection, settings->format, true, false);
	}
}

static struct error *run(struct app *app, struct document *document)
{
	const struct settings *settings = app->settings;
	bool shaped = settings->sort || settings->fields || settings->mem_mode ||
		      settings->hierarchy || settings->callers;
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
	TRY(selection_parse(settings->sort, settings->fields, &selection));
	if (!settings->sort && !selection.query.key_count)
		TRY(selection_parse(settings->mem_mode ? MEM_MODE_KEYS : USUAL_KEYS,
				    settings->fields, &selection));
	if (settings->callers)
		TRY(selection_add_key(&selection, &keys[KEY_CALLERS], "callers"));
	TRY(app_open(app));
	if (settings->format == FORMAT_TABLE)
		selection_add_time(&selection, app->dataset);
	/* Scripts get the innermost rows only, so that their sums stay right. */
	if ((settings->hierarchy || settings->callers) && selection.query.key_count > 1 &&
	    settings->format == FORMAT_TABLE)
		return view_nested(app, &selection, document);
	const struct result *result;
	TRY(view_query(app, &selection.query, document, &result));
	provenance_note_gaps(app, result);
	add_tables(app, &selection, result, document);
	return result->query.key_count && result->query.keys[0] == &keys[KEY_OBJECT]
		       ? view_put_pool_hint(app, document)
		       : NULL;
}

const struct view report_view = {
	.name = "report",
	.help = "an overview, or with --sort a histogram (the default)",
	.options = "sort,fields,mem-mode,format,percent-limit,hierarchy,call-graph,dump-raw-trace",
	.run = run,
};
