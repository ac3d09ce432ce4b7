/* The first screen: levels, latencies and the top functions of the event that matters most, and a
 * line for each other event. */
#include <inttypes.h>
#include <math.h>

#include "base/human.h"
#include "report/provenance/provenance.h"
#include "report/query/statistics.h"
#include "report/view/first_screen.h"
#include "report/view/listing.h"

enum { SCREEN_WIDTH = 100, LATENCY_BUCKETS = 64, MOST_BUCKETS_SHOWN = 12 };

struct overview {
	const struct result *result; /* by function, with the facets `mem` and `local_weight` */
	const struct result *events; /* the same with a row for each event */
	struct document *document;
	double percent_limit;
};

static struct facet_bins bins_of(const struct overview *overview, size_t event, enum key_id facet)
{
	return result_facet(overview->events, overview->events->spans[event].first, &keys[facet]);
}

/* The event's places from near to far, without the samples that have no level, and their sum. */
static struct facet_bins known_places(const struct overview *overview, size_t event,
				      struct tally *sum)
{
	struct facet_bins places = bins_of(overview, event, KEY_MEM);
	places.len -= place_level(vec_last(&places)->value[0]) == LEVEL_UNKNOWN;
	*sum = (struct tally){ 0 };
	vec_for_each(place, &places)
		tally_add(sum, place->tally);
	return places;
}

static double percent(struct tally part, struct tally whole)
{
	return whole.samples ? 100.0 * (double)tally_events(part) / (double)tally_events(whole)
			     : NAN;
}

static void add_levels(const struct overview *overview, const struct event *event,
		       struct tally total, const struct facet_bins *places, struct tally known)
{
	struct document *document = overview->document;
	struct table *table = document_add_table(
		document, NULL,
		provenance_event_title(overview->result->dataset, event, total, document));
	table_add_column(table, NULL, "Level", COLUMN_TEXT);
	table_add_column(table, NULL, "Samples", COLUMN_INTEGER);
	table_add_column(table, NULL, "Share", COLUMN_PERCENT);
	table_add_column(table, NULL, "", COLUMN_BAR);
	table_add_column(table, NULL, total.weight ? "Overhead" : NULL, COLUMN_PERCENT);
	table_add_column(table, NULL, total.weight ? "Mean latency" : NULL, COLUMN_INTEGER);
	vec_for_each(place, places) {
		struct tally tally = place->tally;
		struct cell share = cell_number(percent(tally, known));
		table_add_row(
			document, table,
			(struct cell[]){
				cell_text(
					view_level_name(event, place->value[0], &document->arena)),
				cell_integer(tally.samples), share, share,
				cell_number(tally.weight ? tally_overhead(tally, total) : NAN),
				cell_number(tally_mean(tally)) });
	}
	if (known.samples && known.samples < total.samples)
		table_add_remark(
			document, table,
			"%s samples give no level (N/A), as for an instruction that accesses no "
			"memory. They are left out of the levels' shares.",
			human_count(total.samples - known.samples).text);
	if (!known.samples)
		table_add_remark(document, table, "%s", provenance_why_no_levels(event));
	provenance_caveats(event, total, &document->arena, &table->remarks);
}

/* A bucket for each power of two. */
static void add_histogram(const struct overview *overview, const struct event *event,
			  struct facet_bins bins)
{
	struct tally buckets[LATENCY_BUCKETS] = { 0 }, total = { 0 };
	unsigned first = LATENCY_BUCKETS - 1, last = 0;
	vec_for_each(bin, &bins) {
		if (bin->value[0] == VALUE_UNKNOWN)
			continue;
		unsigned bucket = 63 - __builtin_clzll(bin->value[0]);
		tally_add(&buckets[bucket], bin->tally);
		tally_add(&total, bin->tally);
		first = MIN(first, bucket);
		last = MAX(last, bucket);
	}
	bool open_ended = last >= first + MOST_BUCKETS_SHOWN;
	for (; last >= first + MOST_BUCKETS_SHOWN; last--)
		tally_add(&buckets[last - 1], buckets[last]);

	struct document *document = overview->document;
	struct table *table = document_add_table(document, NULL, NULL);
	table_add_column(table, NULL,
			 arena_printf(&document->arena, "Latency, %s", latency_unit(event)),
			 COLUMN_TEXT);
	table_add_column(table, NULL, "Samples", COLUMN_INTEGER);
	table_add_column(table, NULL, "Share", COLUMN_PERCENT);
	table_add_column(table, NULL, "", COLUMN_BAR);
	for (unsigned bucket = first; bucket <= last && bucket < LATENCY_BUCKETS; bucket++) {
		const char *range =
			open_ended && bucket == last
				? arena_printf(&document->arena, "%5" PRIu64 " and more",
					       BIT(bucket))
				: arena_printf(&document->arena, "%5" PRIu64 " - %" PRIu64,
					       BIT(bucket), 2 * BIT(bucket) - 1);
		struct cell share = cell_number(percent(buckets[bucket], total));
		table_add_row(document, table,
			      (struct cell[]){ cell_text(range),
					       cell_integer(buckets[bucket].samples), share,
					       share });
	}
}

static void add_functions(const struct overview *overview, struct event_span span,
			  const struct facet_bins *places)
{
	struct table *table = document_add_table(overview->document, NULL, NULL);
	struct event_span top = { span.first, MIN(span.rows, TOP_FUNCTIONS), span.total };
	struct listing *listing = listing_create(overview->document, table, overview->result, top,
						 overview->percent_limit);
	listing_add_field(listing, &all_fields[FIELD_OVERHEAD]);
	listing_add_field(listing, &all_fields[FIELD_SAMPLES]);
	uint64_t tiers = 0;
	vec_for_each(place, places)
		tiers |= BIT(place_tier(place->value[0]));
	bits_for_each(tier, tiers)
		listing_add_field(listing, field_of_tier(tier));
	if (span.total.weight) {
		listing_add_field(listing, &all_fields[FIELD_MEDIAN]);
		listing_add_field(listing, &all_fields[FIELD_P99]);
	}
	listing_add_key(listing, 0)->heading = "Function";
	listing_add_key(listing, 1)->heading = "In";
	provenance_explain_unnamed(overview->result, span, 0, 1, overview->document, table);
}

static void add_main_event(const struct overview *overview, size_t index)
{
	const struct event *event = &overview->result->dataset->events.at[index];
	struct event_span span = overview->result->spans[index];
	struct tally known;
	struct facet_bins places = known_places(overview, index, &known);
	add_levels(overview, event, span.total, &places, known);
	if (span.total.weight)
		add_histogram(overview, event, bins_of(overview, index, KEY_LOCAL_WEIGHT));
	add_functions(overview, span, &places);
}

static void add_other_event(const struct overview *overview, size_t index, struct table *table)
{
	struct event_span span = overview->result->spans[index];
	struct tally known;
	struct facet_bins places = known_places(overview, index, &known);
	SCOPED(buffer_deinit) struct buffer shares = { 0 };
	vec_for_each(place, &places) {
		buffer_puts(&shares, shares.len ? ", " : ": ");
		place_put_name(place->value[0], &shares);
		double share = percent(place->tally, known);
		buffer_printf(&shares, share < 0.05 ? " <%.1f%%" : " %.1f%%", fmax(share, 0.1));
	}
	table_add_remark(overview->document, table, "Also %s, %s sample%s%s",
			 overview->result->dataset->events.at[index].name,
			 human_count(span.total.samples).text, plural(span.total.samples),
			 buffer_str(&shares));
}

static const char *next_step(const struct overview *overview, size_t main_event)
{
	const struct dataset *dataset = overview->result->dataset;
	if (result_rows(overview->result)) {
		struct tally known;
		if (known_places(overview, main_event, &known).len)
			return "Next: 'memrep advise' says what to change; --sort=mem,sym lists "
			       "every function, and --sort=data,sym the data.";
		return event_has(&dataset->events.at[main_event], CAP_DATA_ADDRESS)
			       ? "Next: --sort=sym lists every function, and --sort=data,sym the "
				 "data."
			       : "Next: --sort=sym lists every function.";
	}
	if (dataset->filter)
		return "No sample passes the filters.";
	return dataset->inputs.at[0].trace->sideband.counters.len
		       ? "There are no samples, but there are counts: 'memrep stat' shows them."
		       : "There are no samples. Record for longer, or with a smaller -c.";
}

struct error *view_overview(struct app *app, struct document *document)
{
	struct query query = { .keys = { &keys[KEY_SYM], &keys[KEY_DSO] },
			       .key_count = 2,
			       .facets = { &keys[KEY_MEM], &keys[KEY_LOCAL_WEIGHT] },
			       .facet_count = 2,
			       .means = true };
	SCOPED(phase_finder_release)
	struct phase_finder *finder = phase_finder_create(app->dataset);
	query.beside = phase_finder_sweep(finder);
	const struct result *result;
	TRY(view_query(app, &query, document, &result));
	SCOPED(result_release) struct result *events = result_coarsen(result, 0, 0);
	struct overview overview = { result, events, document, app->settings->percent_limit };
	document->width = SCREEN_WIDTH;
	size_t main_event = result_costliest_event(result);
	if (result_rows(result))
		add_main_event(&overview, main_event);
	first_screen_add_phases(finder, main_event, document);
	struct table *rest = document_add_table(document, NULL, NULL);
	for (size_t i = 0; i < app->dataset->events.len; i++)
		if (i != main_event && result->spans[i].rows)
			add_other_event(&overview, i, rest);
	table_add_remark(document, rest, "%s", next_step(&overview, main_event));
	return NULL;
}
