/* perf.data's feature sections. */
#include "base/buffer.h"
#include "base/parse.h"
#include "fmt/perf_abi/abi.h"
#include "fmt/perf_data/header.h"
#include "fmt/perf_data/simpleperf.h"

/* Ends the section. */
static void pass_limit(struct perf_header *header, struct cursor *in, struct error *limit)
{
	header->excess = error_first(header->excess, limit);
	cursor_fail(in);
}

static const char *take_text(struct perf_header *header, struct cursor *in, size_t *len)
{
	uint32_t size = cursor_u32(in);
	if (size > LIMIT_STRING)
		pass_limit(header, in, limit_passed_size("a string", LIMIT_STRING));
	return cursor_text(in, size, len);
}

static const char *take_string(struct perf_header *header, struct cursor *in)
{
	size_t len;
	const char *text = take_text(header, in, &len);
	return strset_keep_n(&header->sideband->strings, text, len);
}

static void skip_strings(struct perf_header *header, struct cursor *in)
{
	size_t len;
	for (uint32_t count = cursor_u32(in); count && !in->overrun; count--)
		take_text(header, in, &len);
}

static struct cpu_place *cpu_place(struct perf_header *header, uint64_t cpu)
{
	size_t index = rowmap_intern(&header->cpu_places, &cpu);
	if (index == header->sideband->cpus.len)
		vec_push(&header->sideband->cpus,
			 (struct cpu_place){ cpu, VALUE_UNKNOWN, VALUE_UNKNOWN,
					     .core = VALUE_UNKNOWN });
	return &header->sideband->cpus.at[index];
}

bool perf_header_add_build_id(struct perf_header *header, const struct perf_record *record)
{
	struct cursor in = record->body;
	cursor_u32(&in); /* the machine */
	const uint8_t *id = cursor_take(&in, BUILD_ID_BYTES + 4);
	size_t len, size = BUILD_ID_BYTES;
	const char *path = cursor_text(&in, cursor_left(&in), &len);
	if (!id)
		return false;
	enum cpu_mode mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	if (mode == MODE_GUEST_KERNEL || mode == MODE_GUEST_USER)
		return true;
	if (record->misc & MISC_BUILD_ID_SIZE)
		size = id[BUILD_ID_BYTES];
	else /* a shorter ID is padded with zeros */
		while (size && !load_u32(id + size - 4, false))
			size -= 4;
	struct strset *strings = &header->sideband->strings;
	uint64_t path_id = strset_id(strings, path, len);
	*rowmap_at(&header->build_ids, &path_id) =
		strset_find(strings, perf_keep_build_id(header->sideband, id, size));
	return true;
}

static void take_build_ids(struct perf_header *header, struct cursor *in)
{
	struct perf_record record;
	while (cursor_left(in))
		if (!perf_record_next(in, &record) || !perf_header_add_build_id(header, &record))
			cursor_fail(in);
}

static void take_version(struct perf_header *header, struct cursor *in)
{
	const char *version = take_string(header, in);
	header->sideband->machine.recorder = arena_printf(&header->sideband->strings.arena,
							  "perf%s%s", *version ? " " : "", version);
}

static void take_cpu_count(struct perf_header *header, struct cursor *in)
{
	header->cpu_count = cursor_u32(in);
	if (header->cpu_count > LIMIT_CPUS) {
		header->cpu_count = 0;
		pass_limit(header, in, limit_passed("the number of CPUs", LIMIT_CPUS));
	}
}

static void take_command(struct perf_header *header, struct cursor *in)
{
	SCOPED(buffer_deinit) struct buffer command = { 0 };
	for (uint32_t words = cursor_u32(in); words && !in->overrun; words--)
		buffer_printf(&command, "%s%s", command.len ? " " : "", take_string(header, in));
	header->sideband->machine.command = sideband_keep(header->sideband, buffer_str(&command));
}

static void take_event_names(struct perf_header *header, struct cursor *in)
{
	uint32_t count = cursor_u32(in), attr_size = cursor_u32(in);
	for (uint32_t i = 0; i < count && !in->overrun; i++) {
		cursor_skip(in, attr_size, 1);
		uint32_t id_count = cursor_u32(in);
		const char *name = take_string(header, in);
		struct cursor ids = cursor_slice(in, (uint64_t)id_count * sizeof(uint64_t));
		const uint64_t *by_id =
			rowmap_get(&header->decoder->events_by_id, &(uint64_t){ cursor_u64(&ids) });
		size_t event = by_id ? *by_id : i;
		if (event < header->sideband->events.len && !in->overrun)
			header->sideband->events.at[event].name = name;
	}
}

static void take_topology(struct perf_header *header, struct cursor *in)
{
	skip_strings(header, in); /* CPUs that share a socket */
	skip_strings(header, in); /* CPUs that share a core */
	/* Files from before Linux 4.4 end here. */
	if (cursor_left(in) < (uint64_t)header->cpu_count * 2 * sizeof(uint32_t))
		return;
	for (uint32_t cpu = 0; cpu < header->cpu_count; cpu++) {
		struct cpu_place *place = cpu_place(header, cpu);
		place->core = perf_take_id(in);
		place->socket = perf_take_id(in);
	}
}

static void take_nodes(struct perf_header *header, struct cursor *in)
{
	size_t listed = 0;
	for (uint32_t count = cursor_u32(in); count && !in->overrun; count--) {
		uint64_t node = perf_take_id(in);
		cursor_skip(in, 2, sizeof(uint64_t)); /* total and free memory */
		SCOPED(u64_vec_deinit) u64_vec cpus = { 0 };
		const char *list = take_string(header, in); /* empty for a node of memory alone */
		if (!parse_ranges(list, &cpus))
			cursor_fail(in);
		else if ((listed += cpus.len) > LIMIT_CPUS)
			pass_limit(header, in, limit_passed("the number of CPUs", LIMIT_CPUS));
		else if (cpus.len && *vec_last(&cpus) >= LIMIT_CPUS)
			pass_limit(header, in, limit_passed("a CPU's number", LIMIT_CPUS - 1));
		for (size_t i = 0; i < cpus.len && !in->overrun; i++)
			cpu_place(header, cpus.at[i])->node = node;
	}
}

static void take_pmu_names(struct perf_header *header, struct cursor *in)
{
	struct strset *strings = &header->sideband->strings;
	SCOPED(rowmap_deinit) struct rowmap names; /* type -> ID in `strings` */
	rowmap_init(&names, 1, 1);
	for (uint32_t count = cursor_u32(in); count && !in->overrun; count--) {
		uint64_t type = cursor_u32(in),
			 name = strset_find(strings, take_string(header, in));
		if (!in->overrun)
			*rowmap_at(&names, &type) = name;
	}
	vec_for_each(event, &header->sideband->events) {
		const uint64_t *name = rowmap_get(&names, &(uint64_t){ perf_pmu_type(event) });
		if (name)
			event->pmu = strings->strings.at[*name];
	}
}

/* They come by level, and each level starts with the first CPU's. */
static void take_caches(struct perf_header *header, struct cursor *in)
{
	struct machine *machine = &header->sideband->machine;
	uint64_t *const sizes[] = { &machine->l1_size, &machine->l2_size, &machine->l3_size };
	uint32_t version = cursor_u32(in), count = cursor_u32(in);
	for (uint32_t i = 0; version == 1 && i < count && !in->overrun; i++) {
		uint32_t index = cursor_u32(in) - 1, line_size = cursor_u32(in);
		cursor_skip(in, 2, sizeof(uint32_t)); /* sets and ways */
		const char *type = take_string(header, in), *size = take_string(header, in);
		take_string(header, in); /* its CPUs */
		if (in->overrun || str_eq(type, "Instruction"))
			continue;
		machine->line_size = machine->line_size ?: line_size;
		uint64_t bytes;
		if (index < ARRAY_LEN(sizes) && !*sizes[index] && parse_size(size, &bytes))
			*sizes[index] = bytes;
	}
}

static void take_wall_clock(struct perf_header *header, struct cursor *in)
{
	cursor_skip(in, 2, sizeof(uint32_t)); /* version and clock */
	header->sideband->machine.started = cursor_u64(in) / 1000000000;
}

/* By feature. A section is parsed by a function, or else is one string for a field of the machine.
 */
static const struct section {
	const char *name;
	void (*take)(struct perf_header *header, struct cursor *in);
	size_t string_field;
} sections[] = {
	[FEATURE_BUILD_ID] = { "build IDs", .take = take_build_ids },
	[FEATURE_HOSTNAME] = { "host name", .string_field = offsetof(struct machine, hostname) },
	[FEATURE_OSRELEASE] = { "kernel release",
				.string_field = offsetof(struct machine, release) },
	[FEATURE_VERSION] = { "perf version", .take = take_version },
	[FEATURE_ARCH] = { "architecture", .string_field = offsetof(struct machine, arch) },
	[FEATURE_NRCPUS] = { "CPU count", .take = take_cpu_count },
	[FEATURE_CPUDESC] = { "CPU name", .string_field = offsetof(struct machine, cpu_name) },
	[FEATURE_CPUID] = { "CPU ID", .string_field = offsetof(struct machine, cpuid) },
	[FEATURE_CMDLINE] = { "command line", .take = take_command },
	[FEATURE_EVENT_DESC] = { "event names", .take = take_event_names },
	[FEATURE_CPU_TOPOLOGY] = { "CPU topology", .take = take_topology },
	[FEATURE_NUMA_TOPOLOGY] = { "NUMA topology", .take = take_nodes },
	[FEATURE_PMU_MAPPINGS] = { "PMU names", .take = take_pmu_names },
	[FEATURE_CACHE] = { "cache description", .take = take_caches },
	[FEATURE_CLOCK_DATA] = { "clock data", .take = take_wall_clock },
	[FEATURE_SIMPLEPERF_META_INFO] = { "simpleperf notes", .take = simpleperf_take_meta_info },
};

bool perf_header_uses_feature(uint64_t feature)
{
	return feature < ARRAY_LEN(sections) && sections[feature].name;
}

void perf_header_skip_feature(struct perf_header *header, uint64_t feature, struct error *why)
{
	if (perf_header_uses_feature(feature))
		notes_add(header->trace->notes, "%s is damaged: skipped its header's %s: %s",
			  header->trace->path, sections[feature].name, why->message);
	error_free(why);
}

void perf_header_add_feature(struct perf_header *header, uint64_t feature, struct cursor in)
{
	/* In a pipe, an empty feature past the recorder's last one ends the list. */
	if (!cursor_left(&in))
		return;
	if (!perf_header_uses_feature(feature)) {
		header->unknown_features += feature > FEATURE_LAST_KNOWN;
		return;
	}
	const struct section *section = &sections[feature];
	if (section->take) {
		section->take(header, &in);
	} else {
		const char *text = take_string(header, &in);
		memcpy((char *)&header->sideband->machine + section->string_field, &text,
		       sizeof(text));
	}
	if (in.overrun)
		perf_header_skip_feature(
			header, feature,
			header->excess ?: error_new(ERR_FORMAT, "the section is malformed"));
	header->excess = NULL;
}
