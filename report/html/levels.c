/* The events, what their time went on, the levels that served each, and the levels' latencies. */
#include "report/html/tables.h"
#include "report/provenance/provenance.h"
#include "report/query/statistics.h"

/* The events with samples that count as one. */
struct pool {
	struct buffer names, sources;
	uint64_t provenances;
	unsigned capabilities;
	const char *unit;
};

static void pool_deinit(struct pool *pool)
{
	buffer_deinit(&pool->names);
	buffer_deinit(&pool->sources);
}

static void add_to_pool(struct pool *pool, const struct event *event)
{
	buffer_printf(&pool->names, "%s%s", pool->names.len ? " + " : "", event->name);
	if (!(pool->provenances & BIT(event->provenance)))
		buffer_printf(&pool->sources, "%s%s", pool->sources.len ? "+" : "",
			      provenance_name(event->provenance));
	pool->provenances |= BIT(event->provenance);
	pool->capabilities |= event_capabilities(event);
	if (!pool->unit || event_has(event, CAP_LATENCY))
		pool->unit = latency_unit(event);
}

static void add_caveats(const struct result *events, size_t index, size_t pool,
			struct document *document, struct table *table)
{
	const struct event *event = &events->dataset->events.at[index];
	SCOPED(str_vec_deinit) str_vec warnings = { 0 };
	provenance_warnings(events->dataset, event, events->spans[index].total, &document->arena,
			    &warnings);
	vec_for_each(warning, &warnings)
		table_add_row(document, table,
			      (struct cell[]){ cell_integer(pool), cell_text(event->name),
					       cell_text(*warning) });
}

static void add_events(const struct dataset *dataset, const struct hotspots *hotspots,
		       struct document *document)
{
	struct table *events = page_table(
		document, "events",
		"id name source unit samples cost has_addresses "
		"has_strides costliest seconds unsampled measured has_levels why_no_levels");
	struct table *caveats = page_table(document, "caveats", "event of text");
	const struct result *result = hotspots->levels;
	size_t first =
		result_slowest_event(result, dataset_has(dataset, CAP_CLOCK) ? CAP_CLOCK : 0);
	first = first != SIZE_MAX ? first : result_costliest_event(result);
	for (size_t i = 0; i < dataset->events.len; i++) {
		struct tally total = result->spans[i].total;
		if (!total.samples)
			continue;
		SCOPED(pool_deinit) struct pool pool = { 0 };
		for (size_t other = 0; other < dataset->events.len; other++) {
			if (query_event(&result->query, dataset, other) != i ||
			    !hotspots->events->spans[other].rows)
				continue;
			add_to_pool(&pool, &dataset->events.at[other]);
			add_caveats(hotspots->events, other, i, document, caveats);
		}
		uint64_t time = page_whole_time(result, i);
		table_add_row(
			document, events,
			(struct cell[]){
				cell_integer(i), cell_text(buffer_str(&pool.names)),
				cell_text(buffer_str(&pool.sources)), cell_text(pool.unit),
				cell_integer(total.samples), cell_if_any(tally_cycles(total)),
				cell_integer(!!(pool.capabilities & CAP_DATA_ADDRESS)),
				cell_integer(!!(pool.capabilities & CAP_STRIDES)),
				cell_integer(i == first), cell_seconds(time),
				cell_seconds(time ? time - total.time : 0),
				cell_integer(dataset_has(dataset, CAP_CLOCK)),
				cell_integer(!!(pool.capabilities & CAP_LEVELS)),
				cell_text(provenance_why_no_levels(&dataset->events.at[i])) });
	}
}

/* The time of accesses that a timer was joined to is the program's own. */
static void add_activities(const struct result *result, struct document *document)
{
	struct table *table = page_table(document, "activities", "event activity seconds");
	for (size_t row = 0; row < result_rows(result); row++) {
		struct facet_bins bins = result_facet(result, row, &keys[KEY_ACTIVITY]);
		vec_for_each(bin, &bins) {
			uint64_t activity =
				*bin->value == VALUE_UNKNOWN ? ACTIVITY_USER : *bin->value;
			if (bin->tally.time)
				table_add_row(document, table,
					      (struct cell[]){
						      cell_integer(result_event(result, row)),
						      cell_integer(MIN(activity, ACTIVITY_KERNEL)),
						      cell_seconds(bin->tally.time) });
		}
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

void page_put_levels(struct dataset *dataset, const struct hotspots *hotspots,
		     struct document *document)
{
	const struct result *result = hotspots->levels;
	add_events(dataset, hotspots, document);
	add_activities(result, document);
	document_add_fact(
		document, "caches", NULL,
		cell_text(provenance_caches(&dataset->inputs.at[0].trace->sideband.machine,
					    &document->arena)));
	struct table *levels = page_table(document, "levels",
					  "id event name order tier prefetched samples period "
					  "weight overhead mean median p99 seconds stall");
	struct table *latencies = page_table(document, "latencies", "level from samples period");
	for (size_t row = 0; row < result_rows(result); row++) {
		size_t event = result_event(result, row);
		const uint64_t *place = result_key(result, row, 0);
		enum tier tier = place_tier(*place);
		bool marked = false;
		for (size_t i = 0; i < dataset->events.len; i++)
			marked |= query_event(&result->query, dataset, i) == event &&
				  event_has(&dataset->events.at[i], CAP_PREFETCH_MARKS);
		struct tally tally = result_tally(result, row);
		struct facet_bins bins = result_facet(result, row, &keys[KEY_LOCAL_WEIGHT]);
		table_add_row(
			document, levels,
			(struct cell[]){
				cell_integer(row), cell_integer(event),
				page_label(document, result, row, 0), cell_integer(*place),
				cell_integer(tier), cell_integer(marked && tier == TIER_LFB),
				cell_integer(tally.samples), cell_integer(tally_events(tally)),
				cell_if_any(tally.weight), cell_number(page_share(result, row)),
				cell_number(bins_mean(bins)),
				cell_number(bins_percentile(bins, 50)),
				cell_number(bins_percentile(bins, 99)), cell_seconds(tally.time),
				cell_number(tally_stall_share(tally)) });
		add_buckets(document, latencies, row, bins);
	}
}
