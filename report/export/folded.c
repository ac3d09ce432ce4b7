/* Folded stacks, for flame graphs: "comm;caller;function;level COUNT", sorted. A flame graph adds
 * up all its lines, so a file holds one event, or the modelled time of loads and stores. */
#include "base/file.h"
#include "base/text.h"
#include "report/analysis/name_list.h"
#include "report/export/export.h"
#include "report/export/stack.h"
#include "report/provenance/provenance.h"

enum { BY_STACK, BY_COMM, BY_LEVEL, BY_ACTIVITY };

struct folded {
	const struct result *result;
	size_t event;
	size_t first_added; /* the user's first key */
	enum weight_by measure;
	struct name_list stacks;
	struct buffer line, name;
	site_vec sites;
};

static void folded_deinit(struct folded *folded)
{
	name_list_deinit(&folded->stacks);
	buffer_deinit(&folded->line);
	buffer_deinit(&folded->name);
	vec_deinit(&folded->sites);
}

/* Moves `name` to the line, without the characters that the format gives a meaning. */
static void end_frame(struct folded *folded)
{
	struct buffer *line = &folded->line;
	buffer_puts(line, line->len ? ";" : "");
	size_t start = line->len;
	text_put_printable(line, folded->name.len ? buffer_str(&folded->name) : "[unknown]");
	for (uint8_t *byte = line->data + start; byte < line->data + line->len; byte++)
		*byte = *byte == ';' ? ':' : *byte == ' ' ? '_' : *byte;
	folded->name.len = 0;
}

/* A frame for each address of a stripped binary would shred the graph. */
static void put_function(struct folded *folded, struct site site)
{
	if (site.symbol != SITE_NONE) {
		stack_put_function(folded->result->dataset, site, &folded->name);
	} else if (site.binary != SITE_NONE) {
		const char *name = path_base(binary_path(
			binary_set_get(folded->result->dataset->binaries, site.binary)));
		buffer_printf(&folded->name, *name == '[' ? "%s" : "[%s]", name);
	}
}

static void spell_row(struct folded *folded, size_t row)
{
	folded->line.len = 0;
	result_put_label(folded->result, row, BY_COMM, &folded->name);
	end_frame(folded);
	stack_sites(folded->result->dataset, *result_key(folded->result, row, BY_STACK),
		    &folded->sites);
	for (size_t i = folded->sites.len; i--;) {
		put_function(folded, folded->sites.at[i]);
		end_frame(folded);
	}
	for (size_t key = folded->first_added; key < folded->result->query.key_count; key++) {
		result_put_label(folded->result, row, key, &folded->name);
		end_frame(folded);
	}
	const struct event *event = &folded->result->dataset->events.at[folded->event];
	/* The kernel's work for the function comes before a level, and mere work has neither. */
	size_t last = BY_LEVEL;
	if (event->columns & BIT(COL_ACTIVITY)) {
		bool has_level =
			place_level(*result_key(folded->result, row, BY_LEVEL)) != LEVEL_UNKNOWN;
		bool in_kernel = *result_key(folded->result, row, BY_ACTIVITY) != ACTIVITY_USER;
		if (!has_level && !in_kernel)
			return;
		if (!has_level || (in_kernel && folded->measure == WEIGHT_TIME))
			last = BY_ACTIVITY;
	}
	result_put_label(folded->result, row, last, &folded->name);
	if (event->provenance == FROM_SIMULATOR)
		buffer_puts(&folded->name, " (simulated)");
	end_frame(folded);
}

static void fold_rows(struct folded *folded, struct event_span span)
{
	for (size_t row = span.first; row < span.first + span.rows; row++) {
		struct tally tally = result_tally(folded->result, row);
		uint64_t count = folded->measure == WEIGHT_TIME	     ? tally.time
				 : folded->measure == WEIGHT_LATENCY ? tally_cycles(tally)
				 : folded->measure == WEIGHT_STALL   ? tally.stall
				 : folded->measure == WEIGHT_PERIOD && span.total.period
					 ? tally.period
					 : tally.samples;
		if (!count)
			continue;
		spell_row(folded, row);
		name_list_add(&folded->stacks, buffer_str(&folded->line), count);
	}
}

static struct error *write_lines(const struct folded *folded, int fd)
{
	SCOPED(str_vec_deinit) str_vec sorted = { 0 };
	vec_append(&sorted, &folded->stacks.names.strings);
	vec_sort(&sorted, compare_texts);
	SCOPED(buffer_deinit) struct buffer out = { 0 };
	vec_for_each(stack, &sorted) {
		buffer_printf(&out, "%s ", *stack);
		buffer_put_decimal(
			&out,
			folded->stacks.weights.at[strset_find(&folded->stacks.names, *stack)]);
		buffer_putc(&out, '\n');
	}
	return file_write(fd, out.data, out.len);
}

static void say_what_is_counted(const struct folded *folded, struct notes *notes)
{
	const struct event *events = folded->result->dataset->events.at,
			   *event = &events[folded->event];
	bool weighed = folded->result->spans[folded->event].total.period;
	const struct dataset *dataset = folded->result->dataset;
	SCOPED(buffer_deinit) struct buffer names = { 0 };
	for (size_t i = 0; i < dataset->events.len; i++)
		if (query_event(&folded->result->query, dataset, i) == folded->event)
			buffer_printf(&names, "%s%s", names.len ? " and " : "", events[i].name);
	SCOPED(free_ptr) char *time = xasprintf("nanoseconds of %s", dataset_time_name(dataset));
	const char *what =
		folded->measure == WEIGHT_TIME	    ? time
		: folded->measure == WEIGHT_STALL   ? "nanoseconds of modelled stall"
		: folded->measure == WEIGHT_LATENCY ? latency_unit(event)
		: folded->measure == WEIGHT_PERIOD
			? period_unit_name(event_has(event, CAP_CLOCK) ? PERIOD_NANOSECONDS
								       : PERIOD_EVENTS)
			: "samples";
	SCOPED(free_ptr)
	char *text = xasprintf("the counts are %s%s of %s (%s)",
			       folded->measure == WEIGHT_SAMPLES ? ""
			       : weighed			 ? "estimated "
								 : "sampled ",
			       what, buffer_str(&names), provenance_name(event->provenance));
	text_message("memrep", text);
	for (size_t i = 0; i < folded->result->dataset->events.len; i++)
		if (i != folded->event && folded->result->spans[i].rows)
			notes_add(notes,
				  "%s (%s) is left out, as a flame graph would add the events up: "
				  "choose one with --event",
				  events[i].name, provenance_name(events[i].provenance));
}

/* By time where the run's is known. The part of it that another event was joined to is counted only
 * on request. */
static struct error *choose_counts(struct folded *folded, enum weight_by wanted)
{
	const struct result *result = folded->result;
	const struct event *events = result->dataset->events.at;
	size_t slowest = result_slowest_event(result, CAP_CLOCK);
	slowest = slowest != SIZE_MAX ? slowest : result_slowest_event(result, 0);
	if (wanted == WEIGHT_TIME && slowest == SIZE_MAX)
		return error_new(
			ERR_UNSUPPORTED,
			"the samples have no time: record with --source timer or --source sim");
	if (wanted == WEIGHT_STALL) {
		folded->event = result_slowest_event(result, CAP_MODELLED_TIME);
		folded->measure = wanted;
		return folded->event != SIZE_MAX && result->spans[folded->event].total.modelled
			       ? NULL
			       : error_new(ERR_UNSUPPORTED,
					   "the samples have no stall: record with --source sim");
	}
	bool by_time =
		wanted == WEIGHT_TIME || (wanted == WEIGHT_AUTO && slowest != SIZE_MAX &&
					  dataset_counts_time(result->dataset, &events[slowest]));
	folded->event = by_time ? slowest : result_costliest_event(result);
	bool has_latency = result->spans[folded->event].total.weight;
	if (wanted == WEIGHT_LATENCY && !has_latency)
		return error_new(ERR_UNSUPPORTED,
				 "the samples of %s have no latencies: use --weight-by period",
				 events[folded->event].name);
	folded->measure = by_time ? WEIGHT_TIME : wanted ?: has_latency ? WEIGHT_LATENCY : WEIGHT_PERIOD;
	return NULL;
}

static struct error *write_file(const struct export_job *job)
{
	struct dataset *dataset = job->app->dataset;
	enum weight_by wanted = job->app->settings->weight_by;
	struct query query = { .keys = { [BY_STACK] = &stack_key,
					 [BY_COMM] = &keys[KEY_COMM],
					 [BY_LEVEL] = &keys[KEY_MEM] },
			       .key_count = BY_LEVEL + 1,
			       .times = dataset_has_time(dataset) || wanted >= WEIGHT_TIME,
			       .pools_events = wanted == WEIGHT_STALL ||
					       (dataset_models_time(dataset) &&
						(wanted == WEIGHT_AUTO || wanted == WEIGHT_TIME)) };
	if (dataset_has_activities(dataset))
		query_add_key(&query, &keys[KEY_ACTIVITY]);
	size_t first_added = query.key_count;
	for (size_t i = 0; i < job->key_count; i++)
		query_add_key(&query, job->keys[i].key);
	SCOPED(result_release) struct result *result = NULL;
	TRY(aggregate(dataset, &query, &result));

	SCOPED(free_ptr) struct tally *totals = xcalloc(dataset->events.len + 1, sizeof(*totals));
	SCOPED(folded_deinit)
	struct folded folded = { .result = result, .first_added = first_added };
	if (result_rows(result)) {
		TRY(choose_counts(&folded, wanted));
		struct event_span span = result->spans[folded.event];
		totals[folded.event] = span.total;
		say_what_is_counted(&folded, job->app->notes);
		fold_rows(&folded, span);
	}
	export_note_caveats(job, totals);
	return write_lines(&folded, job->fd);
}

const struct export_format folded_export = {
	.name = "folded",
	.help = "folded stacks, for flame graphs",
	.write = write_file,
	.one_value = true,
};
