/* pprof's profile.proto. A location is an address in a binary's own terms, so all processes and
 * files share one mapping a binary. IDs are given in the order of the result's rows. */
#include <elf.h>
#include <stdarg.h>

#include "base/text/text.h"
#include "decode/binary/srcline.h"
#include "decode/level/data_src.h"
#include "decode/name/demangle.h"
#include "decode/name/symbol_name.h"
#include "report/export/export.h"
#include "report/export/protobuf.h"
#include "report/key/caller.h"
#include "report/provenance/provenance.h"

/* The field numbers of each message. */
/* clang-format off */
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
       PROFILE_STRING, PROFILE_TIME = 9, PROFILE_COMMENT = 13, PROFILE_DEFAULT_TYPE };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum { MAP_ID = 1, MAP_START, MAP_LIMIT, MAP_OFFSET, MAP_PATH, MAP_BUILD_ID, MAP_HAS_FUNCTIONS,
       MAP_HAS_FILES, MAP_HAS_LINES, MAP_HAS_INLINES };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_RAW_NAME, FUNCTION_FILE };
/* clang-format on */

enum { BY_STACK, BY_LEVEL }; /* the query's first keys */

enum measure {
	MEASURE_SAMPLES,
	MEASURE_LATENCY,
	MEASURE_ACCESSES,
	MEASURE_PERIOD,
	MEASURE_COST,
	MEASURE_STALL,
	MEASURE_TIME,
	MEASURE_COUNT
};
static const char *const measure_names[MEASURE_COUNT] = { "samples", "latency", "accesses",
							  "period",  "cost",	"stall",
							  "cpu" };

static const struct {
	const char *name;
	enum key_id key;
} usual_labels[] = {
	{ "level", KEY_MEM },  { "op", KEY_OP },     { "object", KEY_OBJECT },
	{ "thread", KEY_TID }, { "comm", KEY_COMM }, { "pid", KEY_PID },
};

/* What is known of a binary's locations. */
enum { USE_LOWEST, USE_HIGHEST, USE_HAS_LINES, USE_WORDS };

struct profile {
	struct dataset *dataset;
	const struct result *result;
	const char *label_names[QUERY_MOST_KEYS]; /* by the query's key; the first is the stack */
	/* Simulated samples never share a value with others. */
	struct value_type {
		bool simulated;
		enum measure measure;
	} types[2 * MEASURE_COUNT];
	size_t type_count;

	struct strset strings;
	/* In these three, a row's index + 1 is its ID. */
	struct rowmap mappings;	 /* binary -> USE_WORDS */
	struct rowmap locations; /* binary and symbol, address */
	struct rowmap functions; /* name, raw name, file */
	struct buffer out, text;
};

static void profile_deinit(struct profile *profile)
{
	strset_deinit(&profile->strings);
	rowmap_deinit(&profile->mappings);
	rowmap_deinit(&profile->locations);
	rowmap_deinit(&profile->functions);
	buffer_deinit(&profile->out);
	buffer_deinit(&profile->text);
}

/* Protobuf's strings must be UTF-8, and pprof prints them as they are. */
static uint64_t string_id(struct profile *profile, const char *text)
{
	SCOPED(buffer_deinit) struct buffer safe = { 0 };
	text_put_printable(&safe, text);
	return strset_id(&profile->strings, buffer_str(&safe), safe.len);
}

/* The ID of what was put in `text`, which is emptied. */
static uint64_t take_text(struct profile *profile)
{
	uint64_t id = string_id(profile, buffer_str(&profile->text));
	profile->text.len = 0;
	return id;
}

/* The outermost frame is the site's own function, which is named as in reports. */
static uint64_t function_id(struct profile *profile, const struct srcline_frame *frame,
			    struct site site, bool outermost)
{
	const char *raw = frame->function ?: "[unknown]";
	if (outermost && site.symbol != SITE_NONE)
		raw = binary_symbol(binary_set_get(profile->dataset->binaries, site.binary),
				    site.symbol)
			      ->name;
	if (outermost && (site.symbol != SITE_NONE || !frame->function)) {
		put_function_or_address(profile->dataset, site, &profile->text);
	} else {
		SCOPED(free_ptr)
		char *function = frame_function(
			binary_set_get(profile->dataset->binaries, site.binary), site.vaddr, raw);
		demangle(function, &profile->text);
	}
	uint64_t key[3] = { take_text(profile) };
	key[1] = str_eq(raw, "[unknown]") ? 0 : string_id(profile, raw);
	if (frame->file && *frame->file != '/' && frame->folder)
		buffer_printf(&profile->text, "%s/", frame->folder);
	buffer_puts(&profile->text, frame->file ?: "");
	key[2] = take_text(profile);
	return 1 + rowmap_intern(&profile->functions, key);
}

static uint64_t mapping_id(struct profile *profile, struct site site, bool has_lines)
{
	size_t known = profile->mappings.len;
	size_t index = rowmap_intern(&profile->mappings, &(uint64_t){ site.binary });
	uint64_t *use = rowmap_values(&profile->mappings, index);
	use[USE_LOWEST] = index == known ? site.vaddr : MIN(use[USE_LOWEST], site.vaddr);
	use[USE_HIGHEST] = MAX(use[USE_HIGHEST], site.vaddr);
	use[USE_HAS_LINES] |= has_lines;
	return index + 1;
}

static uint64_t location_id(struct profile *profile, struct site site)
{
	size_t known = profile->locations.len;
	uint64_t id = 1 + rowmap_intern(&profile->locations,
					(uint64_t[]){ variable_value(site), site.vaddr });
	if (id <= known)
		return id;
	SCOPED(vec_release) srcline_frames frames = { 0 };
	SCOPED(buffer_deinit) struct buffer location = { 0 };
	SCOPED(buffer_deinit) struct buffer line = { 0 };
	proto_put_number(&location, LOCATION_ID, id);
	if (site.binary != SITE_NONE) {
		bool found = srcline_find(binary_set_get(profile->dataset->binaries, site.binary),
					  site.vaddr, &frames);
		proto_put_number(&location, LOCATION_MAPPING, mapping_id(profile, site, found));
	}
	proto_put_number(&location, LOCATION_ADDRESS, site.vaddr == VALUE_UNKNOWN ? 0 : site.vaddr);
	if (!frames.len)
		vec_push(&frames, (struct srcline_frame){ 0 });
	vec_for_each(frame, &frames) {
		proto_put_number(&line, LINE_FUNCTION,
				 function_id(profile, frame, site, frame == vec_last(&frames)));
		proto_put_number(&line, LINE_NUMBER, frame->line);
		proto_move(&location, LOCATION_LINE, &line);
	}
	proto_move(&profile->out, PROFILE_LOCATION, &location);
	return id;
}

/* The span of addresses that a mapping covers: its code segment, where that holds them all. */
static struct segment mapped_part(const struct binary *binary, const uint64_t *use)
{
	vec_for_each(segment, &binary_segments(binary)->list)
		if (segment->flags & PF_X && segment->vaddr <= use[USE_LOWEST] &&
		    use[USE_HIGHEST] - segment->vaddr < segment->memory_size)
			return *segment;
	return (struct segment){ .memory_size = use[USE_HIGHEST] + 1 };
}

static bool is_program(const struct binary *binary)
{
	return binary_kind(binary) == BINARY_FILE && !strstr(path_base(binary_path(binary)), ".so");
}

static void put_mappings(struct profile *profile, bool programs)
{
	SCOPED(buffer_deinit) struct buffer mapping = { 0 };
	for (size_t i = 0; i < profile->mappings.len; i++) {
		const struct binary *binary = binary_set_get(profile->dataset->binaries,
							     *rowmap_key(&profile->mappings, i));
		if (is_program(binary) != programs)
			continue;
		const uint64_t *use = rowmap_values(&profile->mappings, i);
		struct segment part = mapped_part(binary, use);
		proto_put_number(&mapping, MAP_ID, i + 1);
		proto_put_number(&mapping, MAP_START, part.vaddr);
		proto_put_number(&mapping, MAP_LIMIT, part.vaddr + part.memory_size);
		proto_put_number(&mapping, MAP_OFFSET, part.offset);
		proto_put_number(&mapping, MAP_PATH, string_id(profile, binary_path(binary)));
		proto_put_number(&mapping, MAP_BUILD_ID,
				 string_id(profile, binary_build_id(binary) ?: ""));
		/* Otherwise pprof would look names up itself, in whatever file is at that path. */
		proto_put_number(&mapping, MAP_HAS_FUNCTIONS, true);
		for (unsigned field = MAP_HAS_FILES; field <= MAP_HAS_INLINES; field++)
			proto_put_number(&mapping, field, use[USE_HAS_LINES]);
		proto_move(&profile->out, PROFILE_MAPPING, &mapping);
	}
}

static void put_functions(struct profile *profile)
{
	SCOPED(buffer_deinit) struct buffer function = { 0 };
	for (size_t i = 0; i < profile->functions.len; i++) {
		proto_put_number(&function, FUNCTION_ID, i + 1);
		for (unsigned field = FUNCTION_NAME; field <= FUNCTION_FILE; field++)
			proto_put_number(&function, field,
					 rowmap_key(&profile->functions, i)[field - FUNCTION_NAME]);
		proto_move(&profile->out, PROFILE_FUNCTION, &function);
	}
}

/* Its nanoseconds are not to be added to their periods. */
static bool is_clock_beside_levels(const struct dataset *dataset, const struct event *event)
{
	return event_has(event, CAP_CLOCK) && dataset_has(dataset, CAP_LEVELS);
}

/* Where the period counts operations, those that are no accesses are told by having no level. */
static uint64_t value_of(const struct profile *profile, struct value_type type, size_t row)
{
	const struct event *event =
		&profile->dataset->events.at[result_event(profile->result, row)];
	struct tally tally = result_tally(profile->result, row);
	bool access = place_level(*result_key(profile->result, row, BY_LEVEL)) != LEVEL_UNKNOWN &&
		      period_gives_accesses(dataset_sampling(profile->dataset, event).unit);
	const uint64_t values[MEASURE_COUNT] = {
		tally.samples,
		tally.weight,
		access ? tally.period : 0,
		is_clock_beside_levels(profile->dataset, event) ? 0 : tally.period,
		tally.cost,
		event_has(event, CAP_MODELLED_TIME) ? tally.stall : 0,
		dataset_counts_time(profile->dataset, event) ? tally.time : 0
	};
	return type.simulated == (event->provenance == FROM_SIMULATOR) ? values[type.measure] : 0;
}

static bool has_values(const struct profile *profile, struct value_type type)
{
	for (size_t row = 0; row < result_rows(profile->result); row++)
		if (value_of(profile, type, row))
			return true;
	return false;
}

/* Only those that some sample has, but always one. The last is the default. */
static void put_types(struct profile *profile)
{
	bool any_real = has_values(profile, (struct value_type){ false, MEASURE_SAMPLES });
	SCOPED(buffer_deinit) struct buffer message = { 0 };
	uint64_t usual = 0;
	for (size_t i = 0; i < ARRAY_LEN(profile->types); i++) {
		struct value_type type = { i / MEASURE_COUNT, i % MEASURE_COUNT };
		if (!has_values(profile, type) && (i || result_rows(profile->result)))
			continue;
		profile->types[profile->type_count++] = type;
		bool apart = type.simulated && any_real;
		bool is_time = type.measure == MEASURE_TIME || type.measure == MEASURE_STALL;
		buffer_printf(&profile->text, "%s%s",
			      apart || (type.simulated && is_time) ? "simulated_" : "",
			      measure_names[type.measure]);
		uint64_t name = take_text(profile);
		bool is_cycles = type.measure == MEASURE_LATENCY || type.measure == MEASURE_COST;
		const char *cycles = type.simulated ? "modelled_cycles" : "cycles";
		proto_put_number(&message, TYPE_NAME, name);
		proto_put_number(&message, TYPE_UNIT,
				 string_id(profile, is_time	? "nanoseconds"
						    : is_cycles ? cycles
								: "count"));
		proto_move(&profile->out, PROFILE_SAMPLE_TYPE, &message);
		if (!apart)
			usual = name;
	}
	proto_put_number(&profile->out, PROFILE_DEFAULT_TYPE, usual);
}

static void put_label(struct profile *profile, const char *name, const char *text,
		      struct buffer *sample)
{
	SCOPED(buffer_deinit) struct buffer label = { 0 };
	proto_put_number(&label, LABEL_KEY, string_id(profile, name));
	proto_put_number(&label, LABEL_TEXT, string_id(profile, *text ? text : "[unknown]"));
	proto_move(sample, SAMPLE_LABEL, &label);
}

static void put_sample(struct profile *profile, size_t row, frame_vec *frames)
{
	const struct result *result = profile->result;
	const struct event *event = &profile->dataset->events.at[result_event(result, row)];
	SCOPED(buffer_deinit) struct buffer sample = { 0 };
	SCOPED(buffer_deinit) struct buffer part = { 0 };
	struct chains *chains = profile->dataset->chains;
	chains_get(chains, *result_key(result, row, BY_STACK), frames);
	for (size_t i = frames->len; i--;)
		buffer_put_varint(&part, location_id(profile, chains_site(chains, frames->at[i])));
	proto_move(&sample, SAMPLE_LOCATIONS, &part);
	for (size_t i = 0; i < profile->type_count; i++)
		buffer_put_varint(&part, value_of(profile, profile->types[i], row));
	proto_move(&sample, SAMPLE_VALUES, &part);

	put_label(profile, "event", event->name, &sample);
	put_label(profile, "source", provenance_name(event->provenance), &sample);
	const struct query *query = &result->query;
	for (size_t key = BY_LEVEL; key < query->key_count; key++) {
		part.len = 0;
		result_put_label(result, row, key, &part);
		put_label(profile, profile->label_names[key], buffer_str(&part), &sample);
	}
	proto_move(&profile->out, PROFILE_SAMPLE, &sample);
}

PRINTF_LIKE(2, 3) static void put_comment(struct profile *profile, const char *format, ...)
{
	SCOPED(free_ptr) char *text = FORMATTED(format);
	buffer_puts(&profile->text, text);
	proto_put_number(&profile->out, PROFILE_COMMENT, take_text(profile));
}

/* pprof prints them above every report. */
static struct error *put_comments(struct profile *profile, const struct export_job *job)
{
	const struct dataset *dataset = profile->dataset;
	SCOPED(document_deinit) struct document document = { 0 };
	TRY(provenance_describe(job->app, profile->result, &document));
	vec_for_each(fact, &document.facts)
		if (fact->heading && fact->value.kind == CELL_TEXT)
			put_comment(profile, "%s: %s", fact->heading, fact->value.text);
	SCOPED(free_ptr) struct tally *totals = xcalloc(dataset->events.len + 1, sizeof(*totals));
	size_t events = 0;
	for (size_t i = 0; i < dataset->events.len; i++) {
		totals[i] = profile->result->spans[i].total;
		const struct event *event = &dataset->events.at[i];
		events += totals[i].samples && !is_clock_beside_levels(dataset, event);
		if (totals[i].samples && !totals[i].weight && !event_has(event, CAP_CLOCK))
			put_comment(profile, "%s has no latencies: see it with -sample_index=%s",
				    event->name, totals[i].period ? "period" : "samples");
	}
	if (events > 1 && !dataset_models_time(dataset))
		put_comment(profile,
			    "pprof adds up %zu events: choose one with -tagfocus=event=NAME",
			    events);
	export_note_caveats(job, totals);
	SCOPED(str_vec_deinit) str_vec warnings = notes_sorted(job->app->notes);
	vec_for_each(warning, &warnings)
		put_comment(profile, "Warning: %s", *warning);
	return NULL;
}

static void add_label(struct profile *profile, struct query *query, const char *name,
		      const struct key *key)
{
	size_t index = query_add_key(query, key);
	if (!profile->label_names[index])
		profile->label_names[index] = name;
}

static struct error *write_file(const struct export_job *job)
{
	_Static_assert(2 + ARRAY_LEN(usual_labels) + EXPORT_MOST_KEYS <= QUERY_MOST_KEYS,
		       "keys fit");
	struct dataset *dataset = job->app->dataset;
	SCOPED(profile_deinit) struct profile profile = { .dataset = dataset };
	rowmap_init(&profile.mappings, 1, USE_WORDS);
	rowmap_init(&profile.locations, 2, 0);
	rowmap_init(&profile.functions, 3, 0);
	string_id(&profile, "");

	struct query query = { .keys = { &stack_key },
			       .key_count = 1,
			       .times = dataset_has(dataset, CAP_CLOCK) ||
					dataset_has_time(dataset) };
	for (size_t i = 0; i < ARRAY_LEN(usual_labels); i++)
		add_label(&profile, &query, usual_labels[i].name, &keys[usual_labels[i].key]);
	if (dataset->inputs.len > 1)
		add_label(&profile, &query, "file", &keys[KEY_FILE]);
	for (size_t i = 0; i < job->key_count; i++)
		add_label(&profile, &query, job->keys[i].name, job->keys[i].key);
	if (dataset_has_activities(dataset) && query.key_count < QUERY_MOST_KEYS)
		add_label(&profile, &query, "activity", &keys[KEY_ACTIVITY]);
	SCOPED(result_release) struct result *result = NULL;
	TRY(aggregate(dataset, &query, &result));
	profile.result = result;

	put_types(&profile);
	frame_vec frames = { 0 };
	for (size_t row = 0; row < result_rows(result); row++)
		put_sample(&profile, row, &frames);
	vec_deinit(&frames);
	put_mappings(&profile, true); /* pprof names a profile after its first mapping */
	put_mappings(&profile, false);
	put_functions(&profile);
	TRY(put_comments(&profile, job));
	proto_put_number(&profile.out, PROFILE_TIME,
			 dataset->inputs.at[0].trace->sideband.machine.started * 1000000000);
	vec_for_each(text, &profile.strings.strings)
		proto_put_bytes(&profile.out, PROFILE_STRING, *text, strlen(*text));
	return proto_write_gzipped(&profile.out, job->fd);
}

const struct export_format pprof_export = {
	.name = "pprof",
	.help = "a profile for pprof",
	.write = write_file,
	.binary = true,
};
