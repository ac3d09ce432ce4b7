/* What is in the traces: the recording, its events, and the binaries that it mentions. */
#include <time.h>

#include "base/human.h"
#include "fmt/trace/outcome.h"
#include "report/provenance/provenance.h"
#include "report/query/field.h"
#include "report/view/view.h"

static size_t count_distinct(const struct sideband *sideband, size_t member)
{
	SCOPED(u64_vec_deinit) u64_vec values = { 0 };
	vec_for_each(cpu, &sideband->cpus) {
		uint64_t value;
		memcpy(&value, (const char *)cpu + member, sizeof(value));
		if (value != VALUE_UNKNOWN && !cpu->of_model)
			vec_push(&values, value);
	}
	u64_vec_sort_unique(&values);
	return values.len;
}

static void add_recording(const struct trace *trace, struct document *document)
{
	const struct sideband *sideband = &trace->sideband;
	const struct machine *machine = &sideband->machine;
	/* The simulator on its own records its CPUs and lines, not the host's. */
	bool modelled = sideband_has_source(sideband, FROM_SIMULATOR) &&
			!sideband_has_source(sideband, FROM_TIMER);
	char started[32] = "";
	struct tm utc;
	if (machine->started && gmtime_r(&(time_t){ (time_t)machine->started }, &utc))
		strftime(started, sizeof(started), "%Y-%m-%d %H:%M:%S UTC", &utc);
	const struct fact facts[] = {
		{ "format", "Format", cell_text(trace->format->name) },
		{ "bytes", NULL, cell_integer(trace->bytes) },
		{ NULL, "Size",
		  cell_text(arena_strdup(&document->arena, human_size(trace->bytes).text)) },
		{ "recorder", "Recorder", cell_text_if_any(machine->recorder) },
		{ "started", "Started", cell_text_if_any(started) },
		{ NULL, "Ended",
		  cell_text(outcome_is_abnormal(sideband)
				    ? NULL
				    : arena_strdup(&document->arena,
						   outcome_describe(sideband).text)) },
		{ "hostname", NULL, cell_text_if_any(machine->hostname) },
		{ "arch", NULL, cell_text_if_any(machine->arch) },
		{ "kernel", NULL, cell_text_if_any(machine->release) },
		{ "cpuid", "CPU ID", cell_text_if_any(machine->cpuid) },
		{ "topology", NULL, cell_text(modelled ? "modelled" : "recorded") },
		{ "cpus", modelled ? "Model CPUs" : "CPUs",
		  cell_if_any(count_distinct(sideband, offsetof(struct cpu_place, cpu))) },
		{ "sockets", modelled ? "Model sockets" : "Sockets",
		  cell_if_any(count_distinct(sideband, offsetof(struct cpu_place, socket))) },
		{ "nodes", modelled ? "Model nodes" : "Nodes",
		  cell_if_any(count_distinct(sideband, offsetof(struct cpu_place, node))) },
		{ "line_size", modelled ? "Model line size" : "Line size",
		  cell_if_any(machine->line_size) },
	};
	for (size_t i = 0; i < ARRAY_LEN(facts); i++)
		document_add_fact(document, facts[i].name, facts[i].heading, facts[i].value);
}

static void add_caches(const struct machine *machine, struct document *document)
{
	static const char *const names[] = { "l1_size", "l2_size", "l3_size" };
	const uint64_t sizes[] = { machine->l1_size, machine->l2_size, machine->l3_size };
	for (size_t i = 0; i < ARRAY_LEN(sizes); i++)
		document_add_fact(document, names[i], NULL, cell_if_any(sizes[i]));
	document_add_fact(document, NULL, "Caches",
			  cell_text(provenance_caches(machine, &document->arena)));
}

/* How far a timer's samples of loads and stores have an address. */
static struct error *add_addresses(struct dataset *dataset, struct document *document)
{
	struct query query = { .keys = { &keys[KEY_ADDR_KIND], &keys[KEY_OP] }, .key_count = 2 };
	SCOPED(result_release) struct result *result = NULL;
	TRY(aggregate(dataset, &query, &result));
	uint64_t samples[ADDR_KINDS] = { 0 }, all = 0;
	for (size_t row = 0; row < result_rows(result); row++) {
		uint64_t kind = *result_key(result, row, 0), op = *result_key(result, row, 1);
		if (kind < ADDR_KINDS && op && op != VALUE_UNKNOWN) {
			samples[kind] += result_tally(result, row).samples;
			all += result_tally(result, row).samples;
		}
	}
	if (!all)
		return NULL;
	struct table *table = document_add_table(
		document, "addresses",
		arena_printf(&document->arena,
			     "%.1f%% of the %s sample%s on loads and stores have an address",
			     100 * (double)(all - samples[ADDR_NONE]) / (double)all,
			     human_count(all).text, plural(all)));
	table_add_column(table, "addr_kind", keys[KEY_ADDR_KIND].heading, COLUMN_TEXT);
	table_add_column(table, "samples", "Samples", COLUMN_INTEGER);
	table_add_column(table, "share", "Share", COLUMN_PERCENT);
	for (uint64_t i = 1; i <= ADDR_KINDS; i++) {
		uint64_t kind = i % ADDR_KINDS; /* none comes last */
		table_add_row(
			document, table,
			(struct cell[]){ cell_text(key_keep_label(&keys[KEY_ADDR_KIND], dataset,
								  &kind, &document->arena)),
					 cell_integer(samples[kind]),
					 cell_number(100 * (double)samples[kind] / (double)all) });
	}
	return NULL;
}

static void add_events(const struct dataset *dataset, const struct result *result,
		       struct document *document)
{
	struct table *table = document_add_table(document, "rows", NULL);
	table_add_column(table, "event", "Event", COLUMN_TEXT);
	table_add_column(table, "source", "Source", COLUMN_TEXT);
	table_add_column(table, "samples", "Samples", COLUMN_INTEGER);
	table_add_column(table, "period", "Period", COLUMN_INTEGER);
	table_add_column(table, "frequency", "Hz", COLUMN_INTEGER);
	table_add_column(table, "ldlat", "ldlat", COLUMN_INTEGER);
	table_add_column(table, "model", NULL, COLUMN_TEXT);
	table_add_column(table, "fields", NULL, COLUMN_TEXT);
	table_add_column(table, "seconds",
			 !result->query.times		? NULL
			 : dataset_models_time(dataset) ? "Modelled seconds"
							: "Seconds",
			 COLUMN_SECONDS);
	table_add_column(table, "stall", dataset_has_stall(dataset) ? "Stall" : NULL, COLUMN_SHARE);
	SCOPED(buffer_deinit) struct buffer fields = { 0 };
	for (size_t i = 0; i < dataset->events.len; i++) {
		const struct event *event = &dataset->events.at[i];
		uint64_t samples = result->spans[i].total.samples;
		struct tally counted = dataset_counts_time(dataset, event) ? result->spans[i].total
									   : (struct tally){ 0 };
		fields.len = 0;
		bits_for_each(column, event->columns)
			buffer_printf(&fields, "%s%s", fields.len ? " " : "", column_name(column));
		table_add_row(document, table,
			      (struct cell[]){ cell_text(event->name),
					       cell_text(provenance_name(event->provenance)),
					       cell_integer(samples), cell_if_any(event->period),
					       cell_if_any(event->frequency),
					       cell_if_any(event->min_latency),
					       cell_text_if_any(event->model),
					       cell_text(buffer_str(&fields)),
					       cell_seconds(counted.time),
					       cell_number(tally_stall_share(counted)) });
		if (samples)
			table_add_remark(document, table, "%s has: %s", event->name,
					 buffer_str(&fields));
	}
}

static void add_files(const struct dataset *dataset, struct document *document)
{
	struct table *table = document_add_table(document, "files", NULL);
	bool several = dataset->inputs.len > 1;
	table_add_column(table, "file", several ? "File" : NULL, COLUMN_TEXT);
	table_add_column(table, "hostname", several ? "Host" : NULL, COLUMN_TEXT);
	table_add_column(table, "command", several ? "Command" : NULL, COLUMN_TEXT);
	table_add_column(table, "outcome", several ? "Ended" : NULL, COLUMN_TEXT);
	table_add_column(table, "incomplete", NULL, COLUMN_TEXT);
	vec_for_each(input, &dataset->inputs) {
		const struct sideband *sideband = &input->trace->sideband;
		const struct machine *machine = &sideband->machine;
		struct outcome_text ending = outcome_describe(sideband);
		table_add_row(
			document, table,
			(struct cell[]){ cell_text(input->trace->path),
					 cell_text_if_any(machine->hostname),
					 cell_text_if_any(machine->command),
					 cell_text(outcome_ending(sideband) ? ending.text : NULL),
					 cell_text(outcome_why_incomplete(sideband)) });
	}
}

struct ranked {
	uint64_t samples;
	struct binary *binary;
};

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;
	int order = COMPARE(b->samples, a->samples);
	order = order ?: strcmp(binary_path(a->binary), binary_path(b->binary));
	order = order ?: strcmp(binary_build_id(a->binary), binary_build_id(b->binary));
	return order ?: COMPARE(binary_id(a->binary), binary_id(b->binary));
}

static void add_binary(struct binary *binary, uint64_t samples, struct document *document,
		       struct table *table)
{
	static const struct {
		const char *name, *meaning;
	} states[] = {
		[BINARY_SAVED] = { "saved", "saved in the trace" },
		[BINARY_FOUND] = { "found", "found" },
		[BINARY_MISSING] = { "missing", "missing" },
		[BINARY_CHANGED] = { "changed", "changed, so not used" },
	};
	struct binary_status status = binary_status(binary);
	if (status.state == BINARY_UNUSED)
		return;
	table_add_row(document, table,
		      (struct cell[]){ cell_integer(samples), cell_text(states[status.state].name),
				       cell_text(states[status.state].meaning),
				       cell_text(status.dwarf_path ? "yes" : "no"),
				       cell_text(binary_path(binary)),
				       cell_text_if_any(binary_build_id(binary)),
				       cell_text(status.path), cell_text(status.dwarf_path),
				       cell_text(status.problem) });
}

static void add_binaries(const struct dataset *dataset, const struct result *result,
			 struct document *document)
{
	size_t count = binary_set_count(dataset->binaries);
	SCOPED(free_ptr) struct ranked *ranked = xcalloc(count, sizeof(*ranked));
	for (size_t id = 0; id < count; id++)
		ranked[id].binary = binary_set_get(dataset->binaries, id);
	for (size_t row = 0; row < result_rows(result); row++)
		if (*result_key(result, row, 0) != VALUE_UNKNOWN)
			ranked[*result_key(result, row, 0)].samples +=
				result_tally(result, row).samples;
	qsort(ranked, count, sizeof(*ranked), compare_ranked);

	struct table *table = document_add_table(document, "binaries", NULL);
	table_add_column(table, "samples", "Samples", COLUMN_INTEGER);
	table_add_column(table, "status", NULL, COLUMN_TEXT);
	table_add_column(table, NULL, "Symbols", COLUMN_TEXT);
	table_add_column(table, NULL, "DWARF", COLUMN_TEXT);
	table_add_column(table, "path", "Binary", COLUMN_TEXT);
	table_add_column(table, "build_id", "Build ID", COLUMN_TEXT);
	table_add_column(table, "found_at", NULL, COLUMN_TEXT);
	table_add_column(table, "dwarf_at", NULL, COLUMN_TEXT);
	table_add_column(table, "problem", NULL, COLUMN_TEXT);
	for (size_t i = 0; i < count; i++)
		add_binary(ranked[i].binary, ranked[i].samples, document, table);
}

static struct error *run(struct app *app, struct document *document)
{
	const struct result *result;
	TRY(app_open(app));
	struct dataset *dataset = app->dataset;
	struct query query = { .keys = { &keys[KEY_DSO] },
			       .key_count = 1,
			       .times = dataset_has(dataset, CAP_CLOCK) ||
					dataset_has_time(dataset) };
	app->shows_whole_model = true;
	TRY(view_query(app, &query, document, &result));
	if (dataset->inputs.len == 1) {
		add_recording(dataset->inputs.at[0].trace, document);
		add_caches(&dataset->inputs.at[0].trace->sideband.machine, document);
	}
	add_files(dataset, document);
	add_events(dataset, result, document);
	if (dataset_has(dataset, CAP_STALLS))
		TRY(add_addresses(dataset, document));
	add_binaries(dataset, result, document);
	return NULL;
}

const struct view info_view = {
	.name = "info",
	.help = "the machine, command, events, losses and binaries",
	.options = "format",
	.run = run,
};
