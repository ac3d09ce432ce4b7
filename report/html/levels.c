/* The events, the levels that served each, and the levels' latencies. */
#include "report/html/tables.h"
#include "report/provenance/provenance.h"
#include "report/query/statistics.h"

static void add_events(const struct dataset *dataset, const struct result *result,
		       struct document *document)
{
	struct table *events =
		page_table(document, "events",
			   "id name source unit samples cost has_addresses has_strides costliest");
	struct table *caveats = page_table(document, "caveats", "event text");
	for (size_t i = 0; i < dataset->events.len; i++) {
		const struct event *event = &dataset->events.at[i];
		struct tally total = result->spans[i].total;
		if (!total.samples)
			continue;
		table_add_row(document, events,
			      (struct cell[]){ cell_integer(i), cell_text(event->name),
					       cell_text(provenance_name(event->provenance)),
					       cell_text(latency_unit(event)),
					       cell_integer(total.samples),
					       cell_if_any(tally_cycles(total)),
					       cell_integer(event_has(event, CAP_DATA_ADDRESS)),
					       cell_integer(event_has(event, CAP_STRIDES)),
					       cell_integer(i == result_costliest_event(result)) });
		SCOPED(str_vec_deinit) str_vec warnings = { 0 };
		provenance_warnings(dataset, event, total, &document->arena, &warnings);
		vec_for_each(warning, &warnings)
			table_add_row(document, caveats,
				      (struct cell[]){ cell_integer(i), cell_text(*warning) });
	}
}

/* Where a latency's bucket starts. There are four to each power of two. */
static uint64_t bucket_of(uint64_t latency)
{
	return latency < 8 ? latency : latency & -BIT(61 - __builtin_clzll(latency));
}

static void add_buckets(struct document *document, struct table *table, size_t level,
			struct facet_bins bins)
{
	struct tally sum = { 0 };
	for (size_t i = 0; i < bins.len && bins.at[i].value[0] != VALUE_UNKNOWN; i++) {
		uint64_t bucket = bucket_of(bins.at[i].value[0]);
		tally_add(&sum, bins.at[i].tally);
		if (i + 1 < bins.len && bins.at[i + 1].value[0] != VALUE_UNKNOWN &&
		    bucket_of(bins.at[i + 1].value[0]) == bucket)
			continue;
		table_add_row(document, table,
			      (struct cell[]){ cell_integer(level), cell_integer(bucket),
					       cell_integer(sum.samples),
					       cell_integer(tally_events(sum)) });
		sum = (struct tally){ 0 };
	}
}

void page_put_levels(struct dataset *dataset, const struct result *result,
		     struct document *document)
{
	add_events(dataset, result, document);
	struct table *levels = page_table(document, "levels",
					  "id event name order tier prefetched samples period "
					  "weight overhead mean median p99");
	struct table *latencies = page_table(document, "latencies", "level from samples period");
	for (size_t row = 0; row < result_rows(result); row++) {
		size_t event = result_event(result, row);
		const uint64_t *place = result_key(result, row, 0);
		enum tier tier = place_tier(*place);
		bool marked = event_has(&dataset->events.at[event], CAP_PREFETCH_MARKS);
		struct tally tally = result_tally(result, row);
		struct facet_bins bins = result_facet(result, row, &keys[KEY_LOCAL_WEIGHT]);
		table_add_row(document, levels,
			      (struct cell[]){
				      cell_integer(row), cell_integer(event),
				      page_label(document, result, row, 0), cell_integer(*place),
				      cell_integer(tier), cell_integer(marked && tier == TIER_LFB),
				      cell_integer(tally.samples),
				      cell_integer(tally_events(tally)), cell_if_any(tally.weight),
				      cell_number(result_overhead(result, row)),
				      cell_number(bins_mean(bins)),
				      cell_number(bins_percentile(bins, 50)),
				      cell_number(bins_percentile(bins, 99)) });
		add_buckets(document, latencies, row, bins);
	}
}
