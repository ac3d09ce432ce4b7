#include "decode/event/catalog.h"

#include <math.h>

#include "base/parse.h"
#include "decode/event/board.h"
#include "decode/event/catalog_entry.h"
#include "decode/event/catalog_model.h"

struct loader {
	struct pmu_catalog *catalog;
	struct notes *notes;
	struct catalog_tree tree;
	struct strset event_keys; /* by the event's index */
	struct strset metric_names;
	const char *standard_arch; /* whose records `standard` holds */
	json_record_vec standard;
	struct arena scratch;
};

static void loader_deinit(struct loader *loader)
{
	catalog_tree_deinit(&loader->tree);
	strset_deinit(&loader->event_keys);
	strset_deinit(&loader->metric_names);
	vec_deinit(&loader->standard);
	arena_deinit(&loader->scratch);
}

static struct error *read_records(const struct catalog_file *file, bool strict, struct arena *arena,
				  json_record_vec *records)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	TRY(catalog_file_read(file, &text));
	return json_records_parse(file->path, buffer_str(&text), strict, arena, records);
}

static struct error *find_standard(struct loader *loader, const char *arch, const char *name,
				   const struct json_record **found)
{
	if (!str_eq(arch, loader->standard_arch)) {
		loader->standard_arch = arch;
		loader->standard.len = 0;
		vec_for_each(file, &loader->tree.files)
			if (catalog_file_is_in(file, arch))
				TRY(read_records(file, false, &loader->scratch, &loader->standard));
	}
	vec_for_each(record, &loader->standard) {
		if (!strcasecmp(json_record_get(record, "EventName"), name) ||
		    !strcasecmp(json_record_get(record, "MetricName"), name)) {
			*found = record;
			return NULL;
		}
	}
	return error_new(ERR_FORMAT, "no file beside a mapfile.csv defines this ArchStdEvent: give "
				     "--catalog the architecture's whole directory");
}

static void add_event(struct loader *loader, struct event_entry event)
{
	const char *key =
		arena_lower(&loader->scratch, arena_printf(&loader->scratch, "%s %s %s", event.name,
							   event.pmu, event.compat));
	size_t index = strset_id(&loader->event_keys, key, strlen(key));
	if (index == loader->catalog->events.len)
		vec_push(&loader->catalog->events, event);
	else
		loader->catalog->events.at[index] = event;
}

/* A user need not know which PMU the metric that they replace was for. */
static bool hides(const struct metric_entry *metric, const struct metric_entry *old)
{
	bool loose = metric->is_users && !old->is_users;
	return !strcasecmp(metric->name, old->name) &&
	       (str_eq(metric->pmu, old->pmu) || (loose && !*metric->pmu)) &&
	       (str_eq(metric->compat, old->compat) || (loose && !*metric->compat));
}

/* Linux's files have no parents, and some leave "ICT" unexplained. */
static void inherit(struct metric_entry *metric, const struct metric_entry *old,
		    struct arena *arena)
{
	static const char table[] = "Instruction Completion Table";
	/* It has some of the portable metrics too, whose groups must stay whole. */
	if (!metric->is_users && str_starts(old->file, CATALOG_PORTABLE))
		metric->groups = arena_printf(arena, "%s%s%s", metric->groups,
					      *metric->groups ? ";" : "", old->groups);
	if (!*metric->parent)
		metric->parent = old->parent;
	if (!metric->is_users && strstr(old->description, table) &&
	    !strstr(metric->description, table))
		metric->description = old->description;
}

static struct error *add_metric(struct loader *loader, struct metric_entry metric)
{
	struct pmu_catalog *catalog = loader->catalog;
	size_t known = loader->metric_names.strings.len;
	if (strset_caseless_id(&loader->metric_names, metric.name) == known) {
		vec_push(&catalog->metrics, metric);
		return NULL;
	}
	size_t kept = 0;
	vec_for_each(old, &catalog->metrics) {
		if (!hides(&metric, old))
			catalog->metrics.at[kept++] = *old;
		else if (old->is_users)
			return error_new(ERR_FORMAT, "it is defined twice, the first time in %s",
					 old->file);
		else
			inherit(&metric, old, &catalog->arena);
	}
	catalog->metrics.len = kept;
	vec_push(&catalog->metrics, metric);
	return NULL;
}

void pmu_catalog_add_group(struct pmu_catalog *catalog, const char *name, const char *description)
{
	vec_for_each(group, &catalog->groups)
		if (!strcasecmp(group->name, name))
			return;
	vec_push(&catalog->groups,
		 (struct metric_group){ arena_strdup(&catalog->arena, name),
					arena_strdup(&catalog->arena, description) });
}

/* A file that is being read. */
struct json_file {
	const char *path, *arch;
	bool is_users;
	struct strset events; /* a user's, so far */
};

/* Linux's own files have misspelt keys and objects that define nothing. A user is told of both. */
static struct error *check_users(struct loader *loader, struct json_file *from,
				 const struct entry_input *input)
{
	const struct json_record *record = input->record;
	const char *event = entry_value(input, "EventName");
	if (!*event && !*entry_value(input, "MetricName"))
		return record->has_records || !strcasecmp(record->key, "Header")
			       ? NULL
			       : error_new(ERR_FORMAT, "it has no MetricName or EventName");
	for (size_t i = 0; i < record->count; i++)
		if (!entry_key_is_known(record->fields[i].key))
			notes_add(loader->notes, "%s: the key '%s' is unknown, and is ignored",
				  from->path, record->fields[i].key);
	if (!*event)
		return NULL;
	static const char *const codes[] = { "EventCode", "ConfigCode",	      "EventidCode",
					     "UMask",	  "LegacyConfigCode", "LegacyCacheCode" };
	bool coded = false;
	for (size_t i = 0; i < ARRAY_LEN(codes); i++)
		coded |= *entry_value(input, codes[i]) != 0;
	if (!coded)
		return error_new(ERR_FORMAT, "it has no EventCode");
	const char *key = arena_printf(&loader->scratch, "%s %s %s", event,
				       entry_value(input, "Unit"), entry_value(input, "Compat"));
	return strset_add(&from->events, key) ? NULL : error_new(ERR_FORMAT, "it is defined twice");
}

static struct error *add_record(struct loader *loader, struct json_file *from,
				const struct json_record *record)
{
	struct entry_input input = { .record = record, .arena = &loader->catalog->arena };
	const char *standard = json_record_get(record, "ArchStdEvent");
	if (*standard)
		TRY(find_standard(loader, from->arch, standard, &input.standard));
	if (from->is_users)
		TRY(check_users(loader, from, &input));
	if (*entry_value(&input, "EventName")) {
		struct event_entry event;
		TRY(entry_read_event(&input, &event));
		add_event(loader, event);
	}
	if (!*entry_value(&input, "MetricName"))
		return NULL;
	struct metric_entry metric;
	TRY(entry_read_metric(&input, &metric));
	metric.file = from->path;
	metric.is_users = from->is_users;
	return add_metric(loader, metric);
}

static struct error *add_file(struct loader *loader, const struct catalog_file *file,
			      const char *arch, bool is_users)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(vec_release) json_record_vec records = { 0 };
	TRY(read_records(file, is_users, &arena, &records));
	if (is_users && !records.len)
		return error_new(ERR_FORMAT, "%s defines no metric and no event", file->path);
	struct json_file from = { .path = arena_strdup(&loader->catalog->arena, file->path),
				  .arch = arch,
				  .is_users = is_users };
	struct error *err = NULL;
	for (size_t i = 0; !err && i < records.len; i++) {
		const struct json_record *record = &records.at[i];
		if (!strcasecmp(path_base(file->path), "metricgroups.json"))
			for (size_t j = 0; j < record->count; j++)
				pmu_catalog_add_group(loader->catalog, record->fields[j].key,
						      record->fields[j].text);
		else if ((err = add_record(loader, &from, record))) {
			const char *name = json_record_get(record, "MetricName");
			name = *name ? name : json_record_get(record, "EventName");
			name = *name ? name : json_record_get(record, "ArchStdEvent");
			err = *name ? error_wrap(err, "%s: %s", file->path, name)
				    : error_wrap(err, "%s: entry %zu", file->path, i + 1);
		}
	}
	strset_deinit(&from.events);
	return err;
}

/* Latencies that were measured on another CPU are a guess, and must not pass for more. */
static struct error *check_platform(struct loader *loader, const char *path,
				    const struct json_record *platform)
{
	const char *own = loader->catalog->model, *model;
	uint64_t family, number;
	if (!*own || !parse_u64(json_record_get(platform, "CPU family"), &family) ||
	    !parse_u64(json_record_get(platform, "Model"), &number))
		return NULL;
	const char *id = arena_printf(&loader->scratch, "GenuineIntel-%u-%X", (unsigned)family,
				      (unsigned)number);
	TRY(catalog_model_of(&loader->tree, arena_printf(&loader->scratch, "%s-0", id), &model));
	if (!model || !str_eq(model, own))
		notes_add(loader->notes,
			  "the retire latencies in %s were measured on another CPU (%s%s%s), and "
			  "may be far from those of %s",
			  path, id, model ? ", " : "", model ?: "", own);
	return NULL;
}

/* Intel measures the large cores only. */
static void set_latencies(struct loader *loader, const struct event_entry *measured)
{
	bool known = false;
	vec_for_each(event, &loader->catalog->events) {
		if (strcasecmp(event->name, measured->name) != 0 || str_eq(event->pmu, "cpu_atom"))
			continue;
		event->latency_mean = measured->latency_mean;
		known = true;
	}
	if (!known)
		add_event(loader, *measured);
}

static struct error *add_latencies(struct loader *loader, const struct catalog_file *file)
{
	SCOPED(vec_release) json_record_vec records = { 0 };
	TRY(read_records(file, true, &loader->scratch, &records));
	bool any = false;
	vec_for_each(record, &records) {
		if (!strcasecmp(record->key, "Platform")) {
			TRY(check_platform(loader, file->path, record));
		} else if (*record->key && !record->has_records) {
			struct entry_input input = { .record = record };
			struct event_entry event = entry_blank_event(
				arena_strdup(&loader->catalog->arena, record->key));
			TRY(error_wrap(entry_read_latency(&input, "Mean", &event.latency_mean),
				       "%s: %s", file->path, record->key));
			if (isnan(event.latency_mean))
				return error_new(ERR_FORMAT, "%s: %s has no MEAN", file->path,
						 record->key);
			set_latencies(loader, &event);
			any = true;
		}
	}
	return any ? NULL
		   : error_new(ERR_FORMAT,
			       "%s holds no retire latencies: expected {\"Data\": {\"EVENT\": "
			       "{\"MIN\": 0, \"MAX\": 900, \"MEAN\": 6.1}}}",
			       file->path);
}

static bool holds_latencies(const struct catalog_file *file)
{
	return str_ends(file->path, "retire_latency.json") ||
	       str_ends(file->path, "retire-latency.json");
}

static struct error *add_folder(struct loader *loader, const struct catalog_folder *folder)
{
	vec_for_each(file, &loader->tree.files)
		if (catalog_folder_holds(folder, file) && !holds_latencies(file))
			TRY(add_file(loader, file, folder->arch, false));
	vec_for_each(file, &loader->tree.files)
		if (catalog_folder_holds(folder, file) && holds_latencies(file))
			TRY(add_latencies(loader, file));
	return NULL;
}

/* Reads all layers afresh for the catalogue's model. */
static struct error *add_layers(struct loader *loader, const struct pmu_catalog_options *options)
{
	struct pmu_catalog *catalog = loader->catalog;
	catalog->events.len = catalog->metrics.len = catalog->groups.len = 0;
	strset_deinit(&loader->event_keys);
	strset_deinit(&loader->metric_names);
	const char *arch = "";
	for (int builtin = 1; builtin >= 0; builtin--) {
		vec_for_each(folder, &loader->tree.folders) {
			if (folder->builtin != builtin ||
			    (folder->model && !str_eq(folder->model, catalog->model)))
				continue;
			TRY(add_folder(loader, folder));
			arch = folder->model ? folder->arch : arch;
		}
	}
	vec_for_each(path, &options->metric_files)
		TRY(add_file(loader, &(struct catalog_file){ .path = *path }, arch, true));
	vec_for_each(path, &options->latency_files)
		TRY(add_latencies(loader, &(struct catalog_file){ .path = *path }));
	return NULL;
}

static bool defines(const struct pmu_catalog *catalog, const char *name)
{
	vec_for_each(metric, &catalog->metrics)
		if (!strcasecmp(metric->name, name) || parse_list_has(metric->groups, ';', name))
			return true;
	const struct event_entry *event = pmu_catalog_event(catalog, NULL, name);
	return (event && *event->terms) || !strcasecmp(name, "all");
}

/* The catalogue so far holds all that needs no model. */
static struct error *guess_model(struct loader *loader, const str_vec *wanted,
				 const struct counts *counts, const char **model)
{
	SCOPED(str_vec_deinit) str_vec names = { 0 };
	SCOPED(str_vec_deinit) str_vec missing = { 0 };
	if (wanted)
		vec_for_each(list, wanted)
			parse_split(*list, ",", &loader->scratch, &names);
	vec_for_each(name, &names)
		if (!defines(loader->catalog, *name))
			vec_push(&missing, *name);
	TRY(catalog_model_guess(&loader->tree, &missing, counts, model));
	if (*model && missing.len)
		notes_add(loader->notes,
			  "the CPU is taken to be %s, the one catalogue that fits; --cpuid names "
			  "another",
			  *model);
	return NULL;
}

static struct error *known_model(struct loader *loader, const char **model)
{
	const char *cpuid = loader->catalog->cpuid, *only = loader->tree.only_model;
	*model = NULL;
	if (*cpuid)
		TRY(catalog_model_of(&loader->tree, cpuid, model));
	if (only && *cpuid && (!*model || !str_eq(*model, only)))
		notes_add(loader->notes,
			  "--catalog names the definitions for %s, and no mapfile.csv says that "
			  "they fit this CPU (%s)",
			  only, cpuid);
	*model = only ?: *model;
	return NULL;
}

struct error *pmu_catalog_load(const struct pmu_catalog_options *options, const str_vec *wanted,
			       const struct counts *counts, struct notes *notes,
			       struct pmu_catalog *catalog)
{
	const char *cpuid = options->cpuid ?: counts ? counts->cpuid : NULL, *model;
	catalog->cpuid = arena_strdup(&catalog->arena, cpuid ?: "");
	catalog->model = "";
	TRY(board_read_parameters(options, notes, catalog));
	SCOPED(loader_deinit)
	struct loader loader = { .catalog = catalog, .notes = notes, .standard_arch = "" };
	TRY(catalog_tree_open(options->directory, &loader.tree));
	TRY(known_model(&loader, &model));
	if (!model && !*catalog->cpuid) {
		TRY(add_layers(&loader, options));
		TRY(guess_model(&loader, wanted, counts, &model));
		if (!model)
			return NULL;
	}
	catalog->model = arena_strdup(&catalog->arena, model ?: "");
	return add_layers(&loader, options);
}

void pmu_catalog_deinit(struct pmu_catalog *catalog)
{
	vec_deinit(&catalog->events);
	vec_deinit(&catalog->metrics);
	vec_deinit(&catalog->groups);
	vec_deinit(&catalog->parameters);
	arena_deinit(&catalog->arena);
}

/* 0 if the entry is not the event. An alias of one word, such as "cycles", needs its PMU. */
static int rank_event(const struct event_entry *event, const char *pmu, const char *name)
{
	int rank = 0;
	/* perf's "slots" is a constant, and the CPU's a count. */
	if (!pmu && str_eq(event->pmu, PMU_TOOL))
		return 0;
	if (!strcasecmp(event->name, name))
		rank = str_eq(event->pmu, "cpu_atom") ? 2 : 3;
	else if (*name && !strcasecmp(event->alias, name))
		rank = pmu || strpbrk(name, "-_");
	return rank && (!pmu || pmu_name_matches(event->pmu, pmu)) ? rank : 0;
}

const struct event_entry *pmu_catalog_event(const struct pmu_catalog *catalog, const char *pmu,
					    const char *name)
{
	const struct event_entry *best = NULL;
	int best_rank = 1;
	vec_for_each(event, &catalog->events) {
		int rank = rank_event(event, pmu, name);
		if (rank >= best_rank) {
			best = event;
			best_rank = rank;
		}
	}
	return best;
}

void pmu_catalog_list_metrics(const struct pmu_catalog *catalog, bool groups, struct words *out)
{
	vec_for_each(metric, &catalog->metrics) {
		words_add(out, arena_strdup(&out->arena, metric->name),
			  arena_strdup(&out->arena, metric->description ?: ""));
		if (groups)
			words_add_split(out, metric->groups, ";");
	}
}
