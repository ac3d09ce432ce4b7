#include "report/provenance/provenance.h"

#include <inttypes.h>
#include <math.h>

#include "base/human.h"
#include "base/text/text.h"
#include "fmt/trace/outcome.h"
#include "report/provenance/model_text.h"
#include "report/provenance/redact.h"
#include "report/query/field.h"
#include "report/query/time_span.h"

enum {
	ENOUGH_SAMPLES = 1000, /* for shares good to about 3 points */
	LONGEST_COMMAND = 170,
};

static const char *const source_meanings[] = {
	[FROM_UNKNOWN] = "unknown: the trace's description of an event is lost",
	[FROM_HARDWARE] = "hardware samples",
	[FROM_SOFTWARE] = "software events, which cannot tell memory levels",
	[FROM_SIMULATOR] = "simulated caches, not measured: latencies are modelled",
	[FROM_TIMER] = "a timer, which measures CPU time and cannot tell memory levels",
};

static const struct {
	const char *name, *noun, *rest;
} losses[LOSS_KIND_COUNT] = {
	[LOSS_RING] = { "lost_in_ring", "lost sample", "(the buffer was full)" },
	[LOSS_SAMPLES] = { "lost_by_pmu", "lost sample", "(dropped before the buffer)" },
	[LOSS_THROTTLE] = { "throttled", "throttling", "(the kernel paused sampling, uncounted)" },
	[LOSS_TRUNCATED] = { "truncated", "truncation", "of AUX data" },
	[LOSS_COLLISION] = { "collisions", "AUX record", "with sample collisions" },
};

const char *latency_unit(const struct event *event)
{
	return event->provenance == FROM_SIMULATOR ? "modelled cycles" : "cycles";
}

static void put_item(struct buffer *list, const char *separator, const char *item)
{
	if (*item)
		buffer_printf(list, "%s%s", list->len ? separator : "", item);
}

static void describe_files(const struct dataset *dataset, struct document *document)
{
	const struct trace *first = dataset->inputs.at[0].trace;
	size_t others = dataset->inputs.len - 1;
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	buffer_puts(&text, first->path);
	if (others)
		buffer_printf(&text, " and %zu other file%s", others, plural(others));
	document_add_fact(document, "trace", "Trace", cell_text(buffer_str(&text)));
}

/* Events without samples, such as perf's own "dummy", say nothing about the numbers shown. */
static void describe_source(const struct app *app, const struct result *result,
			    struct document *document)
{
	const struct dataset *dataset = app->dataset;
	uint64_t kinds = 0;
	const char *model = "";
	for (size_t i = 0; i < dataset->events.len; i++) {
		const struct event *event = &dataset->events.at[i];
		if (result && result_rows(result) ? result->spans[i].rows
						  : !event_is_dummy(event)) {
			kinds |= BIT(event->provenance);
			model = *event->model ? event->model : model;
		}
	}
	SCOPED(buffer_deinit) struct buffer names = { 0 };
	SCOPED(buffer_deinit) struct buffer meanings = { 0 };
	bits_for_each(kind, kinds) {
		put_item(&names, "+", provenance_name(kind));
		put_item(&meanings, "; ", source_meanings[kind]);
		if (kind == FROM_SIMULATOR && dataset_models_time(dataset))
			buffer_puts(&meanings, ", and so is time");
	}
	document_add_fact(document, "source", NULL, cell_text_if_any(buffer_str(&names)));
	struct cell meaning = cell_text_if_any(buffer_str(&meanings));
	meaning.tone = kinds & BIT(FROM_SIMULATOR) ? TONE_CAUTION : TONE_PLAIN;
	document_add_fact(document, NULL, "Source", meaning);
	document_add_fact(document, "model", NULL, cell_text_if_any(model));
	document_add_fact(document, NULL, "Model",
			  cell_text_if_any(app->shows_whole_model
						   ? model
						   : model_summary(model, &document->arena)));
}

struct cell provenance_source(const struct document *document)
{
	vec_for_each(fact, &document->facts)
		if (fact->name && str_eq(fact->name, "source"))
			return fact->value;
	return cell_unknown();
}

static void describe_machine(const struct dataset *dataset, struct document *document)
{
	const struct machine *machine = &dataset->inputs.at[0].trace->sideband.machine;
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	put_item(&text, ", ", machine->hostname);
	put_item(&text, ", ", *machine->cpu_name ? machine->cpu_name : machine->cpuid);
	put_item(&text, ", ", machine->arch);
	if (*machine->release)
		buffer_printf(&text, "%sLinux %s", text.len ? ", " : "", machine->release);
	vec_for_each(input, &dataset->inputs) {
		if (!str_eq(input->trace->sideband.machine.hostname, machine->hostname)) {
			put_item(&text, ", ", "and others");
			break;
		}
	}
	document_add_fact(document, "machine", "Machine", cell_text_if_any(buffer_str(&text)));
}

const char *provenance_caches(const struct machine *machine, struct arena *arena)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	const uint64_t sizes[] = { machine->l1_size, machine->l2_size, machine->l3_size };
	for (size_t i = 0; i < ARRAY_LEN(sizes); i++)
		if (sizes[i])
			buffer_printf(&text, "%sL%zu %s", text.len ? ", " : "", i + 1,
				      human_size(sizes[i]).text);
	return text.len ? arena_strdup(arena, buffer_str(&text)) : NULL;
}

static void describe_command(const struct app *app, struct document *document)
{
	const struct sideband *sideband = &app->dataset->inputs.at[0].trace->sideband;
	const char *command =
		app->hides_arguments ? redact_command(sideband) : sideband->machine.command;
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	text_put_shortened(&text, command, LONGEST_COMMAND);
	document_add_fact(document, "command", NULL, cell_text_if_any(command));
	document_add_fact(document, NULL, "Command", cell_text_if_any(buffer_str(&text)));
}

static int trouble_of(const struct trace *trace)
{
	const struct sideband *sideband = &trace->sideband;
	return 8 * (outcome_why_incomplete(sideband) != NULL) + 4 * outcome_is_abnormal(sideband) +
	       2 * !outcome_ending(sideband) + (sideband->windows.len > 0);
}

/* Several files are as good as the worst. */
static void describe_outcome(const struct dataset *dataset, struct document *document)
{
	const struct trace *worst = dataset->inputs.at[0].trace;
	vec_for_each(input, &dataset->inputs)
		if (trouble_of(input->trace) > trouble_of(worst))
			worst = input->trace;
	outcome_add_facts(&worst->sideband, dataset->inputs.len > 1 ? worst->path : NULL, document);
}

static void put_losses(const struct dataset *dataset, struct buffer *out)
{
	for (enum loss_kind kind = 0; kind < LOSS_KIND_COUNT; kind++) {
		uint64_t count = dataset_losses(dataset, kind);
		if (count)
			buffer_printf(out, "%s%s %s%s %s", out->len ? ", " : "",
				      human_count(count).text, losses[kind].noun, plural(count),
				      losses[kind].rest);
	}
}

void provenance_note_losses(const struct app *app)
{
	SCOPED(buffer_deinit) struct buffer lost = { 0 };
	put_losses(app->dataset, &lost);
	if (lost.len)
		notes_add(app->notes, "the recording had %s", buffer_str(&lost));
}

static void describe_samples(const struct dataset *dataset, const struct result *result,
			     struct document *document)
{
	SCOPED(buffer_deinit) struct buffer lost = { 0 };
	put_losses(dataset, &lost);
	for (enum loss_kind kind = 0; kind < LOSS_KIND_COUNT; kind++)
		document_add_fact(document, losses[kind].name, NULL,
				  cell_integer(dataset_losses(dataset, kind)));
	document_add_fact(document, "lost", NULL, cell_integer(dataset_lost_samples(dataset)));
	if (!result) {
		document_add_fact(document, NULL, "Losses", cell_text_if_any(buffer_str(&lost)));
		return;
	}
	uint64_t samples = result_total(result).samples;
	document_add_fact(document, "samples", NULL, cell_integer(samples));
	document_add_fact(
		document, NULL, "Samples",
		cell_text(arena_printf(&document->arena, "%s; %s", human_count(samples).text,
				       lost.len ? buffer_str(&lost) : "none lost")));
}

/* Under the simulator a program's seconds are not its own. */
static void describe_clock(const struct app *app, const struct result *result,
			   struct document *document)
{
	bool shown = app->settings->filter.time && !strchr(app->settings->filter.time, '%');
	for (size_t k = 0; result && k < result->query.key_count; k++)
		shown |= key_is_time(result->query.keys[k]);
	vec_for_each(event, &app->dataset->events) {
		if (!shown || event->provenance != FROM_SIMULATOR)
			continue;
		document_add_fact(
			document, NULL, "Clock",
			cell_text(
				dataset_is_rerun(app->dataset, event)
					? "the timer's run: simulated samples have no time in it"
					: "the simulator's run, which is slower than a real one"));
		return;
	}
}

#define NOT_OF_ALL ", so these are not shares of all accesses."

static const char *const effects[SAMPLE_FILTERS] = {
	[SAMPLED_L3_MISSES] = "l3missonly filtered the samples: it kept only L3 misses",
	[SAMPLED_STREAMING_STORES] = "strmst filtered the samples: it kept only streaming stores",
	[SAMPLED_BY_SPE_EVENTS] =
		"An event_filter kept only the operations with, or without, certain events",
	[SAMPLED_BY_SPE_SOURCE] = "A data_src_filter kept only the loads from certain sources",
	[SAMPLED_BY_THRESHOLD] = "A threshold filters the instructions by how long they take",
	[SAMPLED_BY_OUTCOME] =
		"This event is a filter: it samples only one kind of access, such as misses",
};

static void put_filter(const struct event *event, enum sampler sampler, enum sample_filter filter,
		       struct buffer *out)
{
	if (filter == SAMPLED_SLOW_LOADS)
		buffer_printf(out,
			      "ldlat=%" PRIu64
			      " hid the fast loads: only slower ones were sampled, so these are "
			      "not shares of all loads. Record %s to see them all.",
			      event->min_latency,
			      sampler == SAMPLER_IBS ? "without it" : "with --ldlat 3");
	else if (filter == SAMPLED_SLOW_OPERATIONS)
		buffer_printf(out,
			      "min_latency=%" PRIu64 " (--ldlat) hid the fast loads and stores: "
			      "only slower ones were sampled" NOT_OF_ALL,
			      event->min_latency);
	else
		buffer_printf(out, "%s" NOT_OF_ALL, effects[filter]);
}

/* What an event's samples leave out or favour, in whole sentences; NULL if they are a fair choice.
 */
static const char *bias_describe(const struct dataset *dataset, const struct event *event,
				 struct arena *arena)
{
	struct event_sampling sampling = dataset_sampling(dataset, event);
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	bits_for_each(filter, sampling.filters) {
		buffer_puts(&text, text.len ? " " : "");
		put_filter(event, sampling.sampler, filter, &text);
	}
	/* Samples of other cycle events have no level and no latency, and are taken for time. */
	if (sampling.unit == PERIOD_CYCLES && sampling.sampler == SAMPLER_IBS &&
	    event_has(event, CAP_LEVELS))
		buffer_printf(
			&text,
			"%sIts periods count cycles (cnt_ctl=0), so shares favour the operations "
			"that follow a stall, and period and cost serve only to compare.",
			text.len ? " " : "");
	return text.len ? arena_strdup(arena, buffer_str(&text)) : NULL;
}

/* People get it among the facts, and scripts among the notes too. */
static void add_bias(const struct app *app, const char *text, struct document *document,
		     struct buffer *all)
{
	struct cell cell = cell_text(text);
	cell.tone = TONE_CAUTION;
	document_add_fact(document, NULL, "Sampled", cell);
	put_item(all, " ", text);
	if (app->settings->format != FORMAT_TABLE)
		notes_add(app->notes, "%s", text);
}

static void describe_bias(const struct app *app, const struct result *result,
			  struct document *document)
{
	const struct dataset *dataset = app->dataset;
	SCOPED(buffer_deinit) struct buffer all = { 0 };
	vec_for_each(event, &dataset->events) {
		const char *text = bias_describe(dataset, event, &document->arena);
		if (!text || (result && result_rows(result) &&
			      !result->spans[event - dataset->events.at].rows))
			continue;
		add_bias(app, arena_printf(&document->arena, "%s: %s", event->name, text), document,
			 &all);
	}
	const char *unmet = result ? provenance_unmet_threshold(result, &document->arena) : NULL;
	if (unmet)
		add_bias(app, unmet, document, &all);
	document_add_fact(document, "sampled", NULL, cell_text_if_any(buffer_str(&all)));
}

const char *provenance_unsampled_time(const struct dataset *dataset, struct arena *arena)
{
	struct unsampled_time missing = dataset_unsampled_time(dataset);
	if (missing.other)
		return arena_printf(arena,
				    "%s s more of modelled time is in code that -t or --ldlat left "
				    "out, and counts for no function",
				    human_seconds((double)missing.other / 1e9).text);
	if (!missing.kernel)
		return NULL;
	const char *faults = missing.page_faults == VALUE_UNKNOWN
				     ? ""
				     : arena_printf(arena, ", with %s page fault%s,",
						    human_count(missing.page_faults).text,
						    plural(missing.page_faults));
	return arena_printf(
		arena, "%s s more in the kernel%s could not be sampled and counts for no function",
		human_seconds((double)missing.kernel / 1e9).text, faults);
}

static void describe_unsampled_time(const struct app *app, struct document *document)
{
	const char *text = provenance_unsampled_time(app->dataset, &document->arena);
	struct unsampled_time missing = dataset_unsampled_time(app->dataset);
	document_add_fact(document, "unsampled_kernel_seconds", NULL, cell_seconds(missing.kernel));
	document_add_fact(document, "unsampled_modelled_seconds", NULL,
			  cell_seconds(missing.other));
	if (!text)
		return;
	document_add_fact(document, NULL, missing.other ? "Left out" : "Kernel", cell_text(text));
	if (app->settings->format == FORMAT_CSV)
		notes_add(app->notes, "%s", text);
}

struct error *provenance_describe(struct app *app, const struct result *result,
				  struct document *document)
{
	if (result && !result_rows(result) && app->settings->filter.time)
		time_span_note_runs(app->dataset);
	describe_files(app->dataset, document);
	describe_source(app, result, document);
	describe_machine(app->dataset, document);
	describe_command(app, document);
	describe_outcome(app->dataset, document);
	if (app->dataset->filter)
		document_add_fact(document, "filter", "Filter",
				  cell_text((const char *)app->filter.description.data));
	describe_clock(app, result, document);
	describe_samples(app->dataset, result, document);
	describe_bias(app, result, document);
	describe_unsampled_time(app, document);
	if (app->settings->format != FORMAT_TABLE)
		provenance_note_losses(app);
	if (result && !result_rows(result) && app->dataset->filter)
		provenance_note_no_samples(app);
	return NULL;
}

const char *provenance_event_title(const struct dataset *dataset, const struct event *event,
				   struct tally total, struct document *document)
{
	SCOPED(buffer_deinit) struct buffer title = { 0 };
	buffer_printf(&title, "%s: %s sample%s", event->name, human_count(total.samples).text,
		      plural(total.samples));
	if (event_has(event, CAP_CLOCK))
		buffer_printf(&title, "; overhead is the share of %s s of CPU time",
			      human_seconds((double)total.period / 1e9).text);
	else if (total.weight && total.period &&
		 !period_gives_accesses(dataset_sampling(dataset, event).unit))
		buffer_puts(&title, "; overhead is the share of latency times period");
	else if (total.weight)
		buffer_printf(&title, "; overhead is the share of %s %s %s",
			      total.period ? "an estimated" : "their",
			      human_count(tally_cycles(total)).text, latency_unit(event));
	else
		buffer_printf(&title, " without latencies; overhead is the share of %s",
			      total.period ? "the events" : "samples");
	if (total.time && dataset_joins(dataset, event))
		buffer_puts(&title, "; seconds are these accesses' part of the timer's");
	else if (total.time && event_has(event, CAP_MODELLED_TIME))
		buffer_puts(&title, "; time is modelled");
	return arena_strdup(&document->arena, buffer_str(&title));
}

void provenance_caveats(const struct event *event, struct tally total, struct arena *arena,
			str_vec *out)
{
	enum { ALIAS_LDLAT = 3 };
	enum { WIDEST_MARGIN = 98 }; /* over the root of the samples: 1.96 standard errors of 50% */
	/* With a period of 1 every event was recorded, so there is no sampling error. */
	if (total.samples < ENOUGH_SAMPLES && event->period != 1)
		vec_push(out,
			 arena_printf(arena,
				      "Too few samples to trust: a share may be off by %.0f "
				      "points. Record for "
				      "longer, or with a %s.",
				      ceil(WIDEST_MARGIN / sqrt((double)MAX(total.samples, 1))),
				      event_has(event, CAP_CLOCK) ? "higher -F" : "smaller -c"));
	const char *term = strstr(event->name, "ldlat=");
	uint64_t named = term ? strtoull(term + strlen("ldlat="), NULL, 0) : event->min_latency;
	if (named != event->min_latency && (named | ALIAS_LDLAT) == event->min_latency)
		vec_push(out,
			 arena_printf(
				 arena,
				 "The event's name says %" PRIu64 ", but the CPU was given %" PRIu64
				 ": perf combined it with the bits of mem-loads' own ldlat=%d.",
				 named, event->min_latency, ALIAS_LDLAT));
}

/* A binary that is missing altogether has its own warning. */
void provenance_explain_unnamed(const struct result *result, struct event_span span, size_t sym,
				size_t dso, struct document *document, struct table *table)
{
	enum { NOTICEABLE_PERCENT = 5 };
	for (size_t row = span.first;
	     row < span.first + span.rows && result_share(result, row) >= NOTICEABLE_PERCENT;
	     row++) {
		uint64_t id = *result_key(result, row, dso);
		if (*result_key(result, row, sym) != VALUE_UNKNOWN || id == VALUE_UNKNOWN)
			continue;
		struct binary *binary = binary_set_get(result->dataset->binaries, id);
		if (binary_kind(binary) == BINARY_FILE && binary_status(binary).path)
			table_add_remark(document, table,
					 "%s has no symbols for some of its code: install its "
					 "debug package, or see --sort=symoff for the addresses.",
					 path_base(binary_path(binary)));
	}
}

void provenance_warnings(const struct dataset *dataset, const struct event *event,
			 struct tally total, struct arena *arena, str_vec *out)
{
	const char *bias = bias_describe(dataset, event, arena);
	if (bias)
		vec_push(out, bias);
	if (total.samples)
		provenance_caveats(event, total, arena, out);
}
