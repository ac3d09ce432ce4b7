/* Folded stacks, for flame graphs: "comm;caller;function;level COUNT", sorted. A flame graph adds
 * up all its lines, so a file holds one event. */
#include "base/file.h"
#include "base/text.h"
#include "report/export/export.h"
#include "report/export/stack.h"
#include "report/provenance/provenance.h"

enum { BY_STACK, BY_COMM, BY_LEVEL, FLUSH_BYTES = 1 << 16 };

struct folder {
	struct dataset *dataset;
	const struct result *result;
	size_t event;
	enum weight_by measure;
	struct strset stacks;
	u64_vec counts; /* by ID in `stacks` */
	struct buffer line, name;
	site_vec sites;
};

static void folder_deinit(struct folder *folder)
{
	strset_deinit(&folder->stacks);
	vec_deinit(&folder->counts);
	buffer_deinit(&folder->line);
	buffer_deinit(&folder->name);
	vec_deinit(&folder->sites);
}

/* Moves `name` to the line, without the characters that the format gives a meaning. */
static void end_frame(struct folder *folder)
{
	struct buffer *line = &folder->line;
	buffer_puts(line, line->len ? ";" : "");
	size_t start = line->len;
	text_put_printable(line, folder->name.len ? buffer_str(&folder->name) : "[unknown]");
	for (uint8_t *byte = line->data + start; byte < line->data + line->len; byte++)
		*byte = *byte == ';' ? ':' : *byte == ' ' ? '_' : *byte;
	folder->name.len = 0;
}

static void put_key(struct folder *folder, size_t row, size_t key)
{
	key_put_label(result_query(folder->result)->keys[key], folder->dataset,
		      result_key(folder->result, row, key), &folder->name);
}

/* A frame for each address of a stripped binary would shred the graph. */
static void put_function(struct folder *folder, struct site site)
{
	if (site.symbol != SITE_NONE) {
		stack_put_function(folder->dataset, site, &folder->name);
	} else if (site.binary != SITE_NONE) {
		const char *name = path_base(
			binary_path(binary_set_get(folder->dataset->binaries, site.binary)));
		buffer_printf(&folder->name, *name == '[' ? "%s" : "[%s]", name);
	}
}

static void spell_row(struct folder *folder, size_t row)
{
	folder->line.len = 0;
	put_key(folder, row, BY_COMM);
	end_frame(folder);
	stack_sites(folder->dataset, *result_key(folder->result, row, BY_STACK), &folder->sites);
	for (size_t i = folder->sites.len; i--;) {
		put_function(folder, folder->sites.at[i]);
		end_frame(folder);
	}
	for (size_t key = BY_LEVEL + 1; key < result_query(folder->result)->key_count; key++) {
		put_key(folder, row, key);
		end_frame(folder);
	}
	put_key(folder, row, BY_LEVEL);
	if (folder->dataset->events.at[folder->event].provenance == FROM_SIMULATOR)
		buffer_puts(&folder->name, " (simulated)");
	end_frame(folder);
}

static void fold_rows(struct folder *folder, struct event_span span)
{
	for (size_t row = span.first; row < span.first + span.rows; row++) {
		struct tally tally = result_tally(folder->result, row);
		uint64_t count = folder->measure == WEIGHT_LATENCY  ? tally_cycles(tally)
				 : folder->measure == WEIGHT_PERIOD ? tally_events(tally)
								    : tally.samples;
		if (!count)
			continue;
		spell_row(folder, row);
		size_t id = strset_id(&folder->stacks, buffer_str(&folder->line), folder->line.len);
		if (id == folder->counts.len)
			vec_push(&folder->counts, 0);
		folder->counts.at[id] += count;
	}
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static struct error *write_lines(const struct folder *folder, int fd)
{
	SCOPED(str_vec_deinit) str_vec sorted = { 0 };
	vec_for_each(stack, &folder->stacks.strings)
		vec_push(&sorted, *stack);
	vec_sort(&sorted, compare_texts);
	SCOPED(buffer_deinit) struct buffer out = { 0 };
	vec_for_each(stack, &sorted) {
		buffer_printf(&out, "%s ", *stack);
		buffer_put_decimal(&out, folder->counts.at[strset_find(&folder->stacks, *stack)]);
		buffer_putc(&out, '\n');
		if (out.len >= FLUSH_BYTES || stack == vec_last(&sorted)) {
			TRY(file_write(fd, out.data, out.len));
			out.len = 0;
		}
	}
	return NULL;
}

static void say_what_is_counted(const struct folder *folder, struct notes *notes)
{
	const struct event *events = folder->dataset->events.at, *event = &events[folder->event];
	bool weighed = result_span(folder->result, folder->event).total.period;
	const char *what = folder->measure == WEIGHT_LATENCY  ? latency_unit(event)
			   : folder->measure == WEIGHT_PERIOD ? "events"
							      : "samples";
	SCOPED(free_ptr)
	char *text = xasprintf("the counts are %s%s of %s (%s)",
			       folder->measure == WEIGHT_SAMPLES ? ""
			       : weighed			 ? "estimated "
								 : "sampled ",
			       what, event->name, provenance_name(event->provenance));
	text_message("memrep", text);
	for (size_t i = 0; i < folder->dataset->events.len; i++)
		if (i != folder->event && result_span(folder->result, i).rows)
			notes_add(notes,
				  "%s (%s) is left out, as a flame graph would add the events up: "
				  "choose one with --event",
				  events[i].name, provenance_name(events[i].provenance));
}

static struct error *write_file(const struct export_job *job)
{
	struct dataset *dataset = job->app->dataset;
	struct query query = { .keys = { [BY_STACK] = &stack_key,
					 [BY_COMM] = &keys[KEY_COMM],
					 [BY_LEVEL] = &keys[KEY_MEM] },
			       .key_count = BY_LEVEL + 1 };
	for (size_t i = 0; i < job->key_count; i++)
		query_add_key(&query, job->keys[i].key);
	SCOPED(result_release) struct result *result = NULL;
	TRY(aggregate(dataset, &query, &result));

	SCOPED(free_ptr) struct tally *totals = xcalloc(dataset->events.len + 1, sizeof(*totals));
	SCOPED(folder_deinit)
	struct folder folder = { .dataset = dataset,
				 .result = result,
				 .event = result_costliest_event(result) };
	if (result_rows(result)) {
		struct event_span span = result_span(result, folder.event);
		const struct settings *settings = job->app->settings;
		if (settings->weight_by == WEIGHT_LATENCY && !span.total.weight)
			return error_new(
				ERR_UNSUPPORTED,
				"the samples of %s have no latencies: use --weight-by period",
				dataset->events.at[folder.event].name);
		folder.measure = settings->weight_by
					 ?: span.total.weight ? WEIGHT_LATENCY
							      : WEIGHT_PERIOD;
		totals[folder.event] = span.total;
		say_what_is_counted(&folder, job->app->notes);
		fold_rows(&folder, span);
	}
	export_note_caveats(job, totals);
	return write_lines(&folder, job->fd);
}

const struct export_format folded_export = {
	.name = "folded",
	.help = "folded stacks, for flame graphs",
	.write = write_file,
	.one_value = true,
};
