#include "record/sources/event/sysfs.h"

#include <dirent.h>
#include <inttypes.h>

#include "base/cli/suggest.h"
#include "base/file.h"
#include "base/parse.h"
#include "fmt/perf_abi/abi.h"

struct lazy_catalog {
	struct pmu_catalog_options options; /* its lists are borrowed */
	struct pmu_catalog catalog;
	struct notes notes; /* from loading it */
	bool loaded;
};

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static str_vec list_directory(const char *dir, struct arena *arena)
{
	str_vec names = { 0 };
	struct dirent **entries = NULL;
	int count = scandir(dir, &entries, is_visible, versionsort);
	for (int i = 0; i < count; i++) {
		vec_push(&names, arena_strdup(arena, entries[i]->d_name));
		free(entries[i]);
	}
	free((void *)entries);
	return names;
}

/* Files such as ALIAS.unit describe an alias, and are none themselves. */
static bool is_annotation(const char *name)
{
	return str_ends(name, ".unit") || str_ends(name, ".scale") || str_ends(name, ".per-pkg") ||
	       str_ends(name, ".snapshot");
}

static void read_entries(const char *dir, struct arena *arena, sysfs_entry_vec *entries)
{
	SCOPED(str_vec_deinit) str_vec names = list_directory(dir, arena);
	vec_for_each(name, &names) {
		SCOPED(free_ptr) char *text = file_read_text("%s/%s", dir, *name);
		if (text && !is_annotation(*name))
			vec_push(entries, (struct sysfs_entry){ *name, arena_strdup(arena, text) });
	}
}

/* Leaves the PMU's CPUs empty if sysfs does not restrict them. */
static struct error *read_pmu(struct sysfs *host, const char *devices, const char *name)
{
	struct arena *arena = &host->arena;
	const char *dir = arena_printf(arena, "%s/%s", devices, name);
	uint64_t type;
	if (!file_read_u64(&type, "%s/type", dir))
		return NULL;
	SCOPED(free_ptr) char *cpus = file_read_text("%s/cpus", dir);
	bool core = cpus || str_eq(name, "cpu");
	if (!cpus)
		cpus = file_read_text("%s/cpumask", dir);

	sysfs_pmu_vec *list = cpus && !*cpus ? &host->offline : &host->pmus;
	vec_push(list, (struct sysfs_pmu){ .name = name,
					   .dir = dir,
					   .type = type,
					   .core = core && !str_starts(name, "arm_spe") });
	struct sysfs_pmu *pmu = vec_last(list);
	pmu->max_precise = sysfs_capability(pmu, "max_precise", MOST_PRECISE);
	SCOPED(free_ptr) char *identifier = file_read_text("%s/identifier", dir);
	pmu->identifier = identifier ? arena_strdup(arena, identifier) : NULL;
	read_entries(arena_printf(arena, "%s/format", dir), arena, &pmu->formats);
	read_entries(arena_printf(arena, "%s/events", dir), arena, &pmu->aliases);
	if (cpus && *cpus && !parse_ranges(cpus, &pmu->cpus))
		return error_new(ERR_FORMAT, "%s: '%s' is not a list of CPUs", dir, cpus);
	return NULL;
}

static int compare_pmus(const void *a, const void *b)
{
	const char *left = ((const struct sysfs_pmu *)a)->name;
	const char *right = ((const struct sysfs_pmu *)b)->name;
	return str_eq(right, "cpu_core") - str_eq(left, "cpu_core") ?: strverscmp(left, right);
}

/* A partial copy of sysfs may name its CPUs only in the PMUs' directories. */
static void find_cpus(const char *sysfs, struct sysfs *host)
{
	if (!file_exists("%s/devices/system/cpu/online", sysfs))
		vec_for_each(pmu, &host->pmus)
			if (pmu->core || str_starts(pmu->name, "arm_spe"))
				vec_append(&host->cpus, &pmu->cpus);
	u64_vec_sort_unique(&host->cpus);
	if (!host->cpus.len)
		machine_online_cpus(sysfs, &host->cpus);

	vec_for_each(pmu, &host->pmus) {
		SCOPED(u64_vec_deinit) u64_vec listed = pmu->cpus;
		pmu->cpus = (u64_vec){ 0 };
		vec_for_each(cpu, &host->cpus)
			if (!listed.len || u64_vec_has(&listed, *cpu))
				vec_push(&pmu->cpus, *cpu);
	}
}

/* Some drivers go on listing the CPUs that are offline. */
static void set_aside_offline(struct sysfs *host)
{
	size_t kept = 0;
	vec_for_each(pmu, &host->pmus)
		if (pmu->cpus.len)
			host->pmus.at[kept++] = *pmu;
		else
			vec_push(&host->offline, *pmu);
	host->pmus.len = kept;
}

static uint64_t read_kernel_release(const struct machine_options *machine, const char *sysfs)
{
	if (!machine->procfs && !str_eq(sysfs, "/sys"))
		return 0;
	SCOPED(free_ptr)
	char *text = file_read_text("%s/sys/kernel/osrelease", machine->procfs ?: "/proc");
	char *dot = text ? strchr(text, '.') : NULL;
	return dot ? KERNEL_RELEASE(strtoull(text, NULL, 10), strtoull(dot + 1, NULL, 10)) : 0;
}

struct error *sysfs_catalog(const struct sysfs *host, const str_vec *wanted, struct notes *notes,
			    const struct pmu_catalog **catalog)
{
	struct lazy_catalog *names = host->names;
	*catalog = &names->catalog;
	if (!names->loaded) {
		pmu_catalog_deinit(&names->catalog);
		names->catalog = (struct pmu_catalog){ 0 };
		TRY(pmu_catalog_load(&names->options, wanted, NULL, &names->notes,
				     &names->catalog));
		names->loaded = true;
	}
	sysfs_catalog_notes(host, notes);
	return NULL;
}

void sysfs_catalog_notes(const struct sysfs *host, struct notes *notes)
{
	notes_add_all(notes, &host->names->notes);
}

bool sysfs_has_catalog(const struct sysfs *host)
{
	const struct pmu_catalog_options *options = &host->names->options;
	return options->directory || options->metric_files.len || HAVE_JANSSON;
}

bool sysfs_pmu_has_entry(const struct sysfs_pmu *pmu, const struct event_entry *entry)
{
	return *entry->terms &&
	       (*entry->pmu ? pmu_name_matches(entry->pmu, pmu->name) : pmu->core) &&
	       pmu_identifier_matches(entry->compat, pmu->identifier);
}

/* An ID that only a catalogue knows, such as a model's name, leaves `cpu` unknown. */
static struct error *identify_cpu(const struct machine_options *machine, struct sysfs *host)
{
	host->cpuid = machine->cpuid;
	if (host->native) {
		SCOPED(free_ptr) char *text = cpu_id_native();
		host->cpuid = text ? arena_strdup(&host->arena, text) : NULL;
	}
	host->names = arena_alloc(&host->arena, sizeof(*host->names));
	host->event_names = arena_alloc(&host->arena, sizeof(*host->event_names));
	host->names->options = machine->catalog;
	/* The model of a real machine is never guessed from the names that are asked for. */
	host->names->options.cpuid = host->cpuid ?: host->native ? "unknown" : NULL;
	struct error *err = host->cpuid ? cpu_id_parse(host->cpuid, &host->cpu) : NULL;
	if (err && !host->native) {
		const struct pmu_catalog *catalog = NULL;
		struct error *unread =
			sysfs_has_catalog(host) ? sysfs_catalog(host, NULL, NULL, &catalog) : NULL;
		if (unread || !catalog || !catalog->model || !*catalog->model)
			return error_first(unread, error_wrap(err, "--cpuid"));
	}
	error_free(err);
	return NULL;
}

struct error *sysfs_read(const struct machine_options *machine, struct sysfs *host)
{
	const char *sysfs = host->root = machine_sysfs(machine);
	if (machine->sysfs && !file_exists("%s/.", sysfs))
		return error_new(ERR_USAGE, "--sysfs: %s is not a directory", sysfs);
	host->native = str_eq(sysfs, "/sys") && !machine->cpuid;
	TRY(identify_cpu(machine, host));

	const char *devices = arena_printf(&host->arena, "%s/bus/event_source/devices", sysfs);
	SCOPED(str_vec_deinit) str_vec names = list_directory(devices, &host->arena);
	vec_for_each(name, &names)
		TRY(read_pmu(host, devices, *name));
	vec_sort(&host->pmus, compare_pmus);
	find_cpus(sysfs, host);
	vec_for_each(pmu, &host->pmus)
		host->cores += pmu->core;
	set_aside_offline(host);
	host->kernel = read_kernel_release(machine, sysfs);
	return NULL;
}

static void pmus_deinit(sysfs_pmu_vec *pmus)
{
	vec_for_each(pmu, pmus) {
		vec_deinit(&pmu->cpus);
		vec_deinit(&pmu->formats);
		vec_deinit(&pmu->aliases);
	}
	vec_deinit(pmus);
}

void sysfs_deinit(struct sysfs *host)
{
	pmus_deinit(&host->pmus);
	pmus_deinit(&host->offline);
	if (host->names) {
		pmu_catalog_deinit(&host->names->catalog);
		notes_deinit(&host->names->notes);
		words_deinit(host->event_names);
	}
	vec_deinit(&host->cpus);
	arena_deinit(&host->arena);
}

struct error *sysfs_offline_error(const struct sysfs_pmu *pmu)
{
	return error_new(ERR_UNSUPPORTED,
			 "the PMU %s has no CPU online; `chcpu -e` brings CPUs online", pmu->name);
}

const char *sysfs_lookup(const sysfs_entry_vec *entries, const char *name)
{
	vec_for_each(entry, entries)
		if (!strcasecmp(entry->name, name))
			return entry->text;
	return NULL;
}

uint64_t sysfs_capability(const struct sysfs_pmu *pmu, const char *name, uint64_t otherwise)
{
	uint64_t value;
	return file_read_u64(&value, "%s/caps/%s", pmu->dir, name) ? value : otherwise;
}

/* The words that terms set. Older headers end before the last. */
static const struct word {
	const char *name;
	size_t offset;
} words[] = {
	{ "config", offsetof(struct perf_event_attr, config) },
	{ "config1", offsetof(struct perf_event_attr, config1) },
	{ "config2", offsetof(struct perf_event_attr, config2) },
	{ "config3", 128 },
};

struct field {
	size_t offset;
	uint64_t mask; /* a value's bits go to these, lowest first; 0 if there is no such field */
};

/* A format reads "config:0-7,32-35". */
static struct field find_field(const struct sysfs_pmu *pmu, const char *term)
{
	const char *format = (pmu ? sysfs_lookup(&pmu->formats, term) : NULL) ?: term;
	size_t len = strcspn(format, ":");
	struct field field = { 0 };
	for (const struct word *word = words; word < words + ARRAY_LEN(words); word++) {
		if (strlen(word->name) != len || strncasecmp(format, word->name, len) != 0)
			continue;
		SCOPED(u64_vec_deinit) u64_vec bits = { 0 };
		field.offset = word->offset;
		if (parse_ranges(format[len] ? format + len + 1 : "0-63", &bits))
			vec_for_each(bit, &bits)
				field.mask |= *bit < 64 ? BIT(*bit) : 0;
	}
	return field;
}

bool sysfs_has_term(const struct sysfs_pmu *pmu, const char *term)
{
	return find_field(pmu, term).mask != 0;
}

static struct error *unknown_term(const struct sysfs_pmu *pmu, const char *term)
{
	SCOPED(words_deinit) struct words known = { 0 };
	for (size_t i = 0; pmu && i < pmu->formats.len; i++)
		words_add(&known, pmu->formats.at[i].name, NULL);
	words_add_split(&known, "config config1 config2 name period freq", " ");
	const char *terms = words_join(&known);
	for (size_t i = 0; pmu && i < pmu->aliases.len; i++)
		words_add(&known, pmu->aliases.at[i].name, NULL);
	return error_new(
		ERR_USAGE,
		"unknown event or term '%s'%s; the terms are %s, and --list shows the events", term,
		suggest_word(term, &known), terms);
}

struct error *sysfs_set_term(const struct sysfs_pmu *pmu, const char *term, uint64_t value,
			     struct perf_event_attr *attr)
{
	struct field field = find_field(pmu, term);
	if (!field.mask)
		return unknown_term(pmu, term);
	if (field.offset >= sizeof(*attr))
		return value ? error_new(ERR_UNSUPPORTED,
					 "'%s' needs a memrec built with the "
					 "headers of Linux 6.3 or later",
					 term)
			     : NULL;
	uint64_t word, rest = value, largest = 0;
	memcpy(&word, (char *)attr + field.offset, sizeof(word));
	word &= ~field.mask;
	bits_for_each(bit, field.mask) {
		word |= (rest & 1) << bit;
		rest >>= 1;
		largest = largest << 1 | 1;
	}
	if (rest)
		return error_new(ERR_USAGE,
				 "%s=%" PRIu64 " is too large: the most is %" PRIu64 " (%#" PRIx64
				 ")",
				 term, value, largest, largest);
	memcpy((char *)attr + field.offset, &word, sizeof(word));
	return NULL;
}

uint64_t sysfs_get_term(const struct sysfs_pmu *pmu, const char *term,
			const struct perf_event_attr *attr)
{
	struct field field = find_field(pmu, term);
	uint64_t word = 0, value = 0, place = 0;
	if (field.offset < sizeof(*attr))
		memcpy(&word, (const char *)attr + field.offset, sizeof(word));
	bits_for_each(bit, field.mask)
		value |= (word >> bit & 1) << place++;
	return value;
}
