/* Folded stacks, for flame graphs: "comm;caller;function;level COUNT", sorted. A flame graph adds
 * up all its lines, so a file holds one event, or the modelled time of loads and stores. */
#include "base/file.h"
#include "base/text/text.h"
#include "report/export/export.h"
#include "report/key/caller.h"
#include "report/provenance/provenance.h"

enum { BY_STACK, BY_COMM, BY_LEVEL, BY_ACTIVITY };

enum { FLUSH_BYTES = 1 << 18 };

/* A line is spelled out only as it is written. Each of its parts ends in a semicolon. */
struct line {
	const char *comm, *tail; /* the latter has what follows the stack, if anything */
	uint32_t stack;
	uint64_t count;
};

struct folded {
	const struct result *result;
	size_t event;
	size_t first_added; /* the user's first key */
	enum weight_by measure;
	VEC(struct line) lines;
	struct strset parts;
	str_vec functions; /* their parts, by frame; NULL until one is needed */
	struct buffer text, name;
	frame_vec frames[2];
};

static void folded_deinit(struct folded *folded)
{
	vec_deinit(&folded->lines);
	strset_deinit(&folded->parts);
	vec_deinit(&folded->functions);
	buffer_deinit(&folded->text);
	buffer_deinit(&folded->name);
	vec_deinit(&folded->frames[0]);
	vec_deinit(&folded->frames[1]);
}

/* Moves `name` to the text, without the characters that the format gives a meaning. */
static void end_frame(struct folded *folded)
{
	struct buffer *text = &folded->text;
	size_t start = text->len;
	text_put_printable(text, folded->name.len ? buffer_str(&folded->name) : "[unknown]");
	for (uint8_t *byte = text->data + start; byte < text->data + text->len; byte++)
		*byte = *byte == ';' ? ':' : *byte == ' ' ? '_' : *byte;
	buffer_putc(text, ';');
	folded->name.len = 0;
}

static const char *take_part(struct folded *folded)
{
	const char *part = strset_keep(&folded->parts, buffer_str(&folded->text));
	folded->text.len = 0;
	return part;
}

static const char *function_part(struct folded *folded, uint32_t frame)
{
	while (folded->functions.len <= frame)
		vec_push(&folded->functions, NULL);
	if (!folded->functions.at[frame]) {
		struct dataset *dataset = folded->result->dataset;
		put_function_name(dataset, chains_site(dataset->chains, frame), &folded->name);
		end_frame(folded);
		folded->functions.at[frame] = take_part(folded);
	}
	return folded->functions.at[frame];
}

static void spell_tail(struct folded *folded, size_t row)
{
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

static void add_line(struct folded *folded, size_t row, uint64_t count)
{
	result_put_label(folded->result, row, BY_COMM, &folded->name);
	end_frame(folded);
	const char *comm = take_part(folded);
	spell_tail(folded, row);
	vec_push(&folded->lines,
		 (struct line){ comm, take_part(folded), *result_key(folded->result, row, BY_STACK),
				count });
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
		add_line(folded, row, count);
	}
}

/* Reads a line's text from some frame on. */
struct reader {
	const frame_vec *frames;
	size_t next;
	const char *rest, *tail;
};

static bool has_more(struct folded *folded, struct reader *reader)
{
	if (!*reader->rest && reader->next <= reader->frames->len) {
		reader->rest = reader->next < reader->frames->len
				       ? function_part(folded, reader->frames->at[reader->next])
				       : reader->tail;
		reader->next++;
	}
	return *reader->rest;
}

/* 0 in place of the last semicolon. */
static uint8_t next_byte(struct folded *folded, struct reader *reader)
{
	uint8_t byte = *reader->rest++;
	return has_more(folded, reader) ? byte : 0;
}

/* As their texts would. */
static int compare_lines(const void *left, const void *right, void *context)
{
	const struct line *a = left, *b = right;
	struct folded *folded = context;
	if (a->comm != b->comm)
		return strcmp(a->comm, b->comm);
	frame_vec *frames = folded->frames;
	chains_get(folded->result->dataset->chains, a->stack, &frames[0]);
	chains_get(folded->result->dataset->chains, b->stack, &frames[1]);
	size_t same = 0;
	while (same < MIN(frames[0].len, frames[1].len) && frames[0].at[same] == frames[1].at[same])
		same++;
	struct reader first = { &frames[0], same, ";", a->tail };
	struct reader second = { &frames[1], same, ";", b->tail };
	for (;;) {
		uint8_t x = next_byte(folded, &first), y = next_byte(folded, &second);
		if (x != y || !x)
			return COMPARE(x, y);
	}
}

static struct error *write_lines(struct folded *folded, int fd)
{
	if (folded->lines.len)
		qsort_r(folded->lines.at, folded->lines.len, sizeof(*folded->lines.at),
			compare_lines, folded);
	SCOPED(buffer_deinit) struct buffer out = { 0 };
	vec_for_each(line, &folded->lines) {
		if (line < vec_last(&folded->lines) && !compare_lines(line, line + 1, folded)) {
			line[1].count += line->count;
			continue;
		}
		buffer_puts(&out, line->comm);
		chains_get(folded->result->dataset->chains, line->stack, folded->frames);
		vec_for_each(frame, folded->frames)
			buffer_puts(&out, function_part(folded, *frame));
		buffer_puts(&out, line->tail);
		out.data[out.len - 1] = ' ';
		buffer_put_decimal(&out, line->count);
		buffer_putc(&out, '\n');
		if (out.len >= FLUSH_BYTES) {
			TRY(file_write(fd, out.data, out.len));
			out.len = 0;
		}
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
	struct query query = { .keys = { [BY_STACK] = &function_stack_key,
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
