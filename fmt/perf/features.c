/* perf.data's feature sections. */
#include "base/buffer.h"
#include "base/parse.h"
#include "fmt/perf/abi.h"
#include "fmt/perf/header.h"

static const char *take_string(struct perf_header *header, struct cursor *in)
{
	size_t len;
	uint32_t size = cursor_u32(in);
	if (size > LIMIT_STRING) {
		header->has_long_strings = true;
		cursor_fail(in);
	}
	const char *text = cursor_text(in, size, &len);
	return strset_keep_n(&header->sideband->strings, text, len);
}

static void skip_strings(struct cursor *in, uint32_t count)
{
	for (; count && !in->overrun; count--)
		cursor_skip(in, cursor_u32(in), 1);
}

static struct cpu_place *cpu_place(struct perf_header *header, uint64_t cpu)
{
	size_t index = rowmap_intern(&header->cpu_places, &cpu);
	if (index == header->sideband->cpus.len)
		vec_push(&header->sideband->cpus,
			 (struct cpu_place){ cpu, VALUE_UNKNOWN, VALUE_UNKNOWN, VALUE_UNKNOWN });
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
		header->has_high_cpus = true;
		cursor_fail(in);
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

static uint64_t known_or_not(uint32_t id)
{
	return id == UINT32_MAX ? VALUE_UNKNOWN : id;
}

static void take_topology(struct perf_header *header, struct cursor *in)
{
	skip_strings(in, cursor_u32(in)); /* CPUs that share a socket */
	skip_strings(in, cursor_u32(in)); /* CPUs that share a core */
	/* Files from before Linux 4.4 end here. */
	if (cursor_left(in) < (uint64_t)header->cpu_count * 2 * sizeof(uint32_t))
		return;
	for (uint32_t cpu = 0; cpu < header->cpu_count; cpu++) {
		struct cpu_place *place = cpu_place(header, cpu);
		place->core = known_or_not(cursor_u32(in));
		place->socket = known_or_not(cursor_u32(in));
	}
}

static void take_nodes(struct perf_header *header, struct cursor *in)
{
	size_t listed = 0;
	for (uint32_t count = cursor_u32(in); count && !in->overrun; count--) {
		uint32_t node = cursor_u32(in);
		cursor_skip(in, 2, sizeof(uint64_t)); /* total and free memory */
		SCOPED(u64_vec_deinit) u64_vec cpus = { 0 };
		const char *list = take_string(header, in); /* empty for a node of memory alone */
		if ((*list && !parse_ranges(list, &cpus)) || (listed += cpus.len) > LIMIT_CPUS)
			cursor_fail(in);
		if (cpus.len && *vec_last(&cpus) >= LIMIT_CPUS) {
			header->has_high_cpus = true;
			cursor_fail(in);
		}
		for (size_t i = 0; i < cpus.len && !in->overrun; i++)
			cpu_place(header, cpus.at[i])->node = known_or_not(node);
	}
}

static void take_pmu_names(struct perf_header *header, struct cursor *in)
{
	for (uint32_t count = cursor_u32(in); count && !in->overrun; count--) {
		uint32_t type = cursor_u32(in);
		const char *name = take_string(header, in);
		vec_for_each(event, &header->sideband->events)
			if (event->type == type)
				event->pmu = name;
	}
}

static void take_line_size(struct perf_header *header, struct cursor *in)
{
	uint32_t version = cursor_u32(in), caches = cursor_u32(in);
	if (version != 1 || !caches)
		return;
	cursor_u32(in); /* the level: the first is 1 */
	header->sideband->machine.line_size = cursor_u32(in);
}

static void take_wall_clock(struct perf_header *header, struct cursor *in)
{
	cursor_skip(in, 2, sizeof(uint32_t)); /* version and clock */
	header->sideband->machine.started = cursor_u64(in) / 1000000000;
}

/* A section is either parsed by a function, or is one string for this field of the machine. */
static const struct {
	enum perf_feature feature;
	void (*take)(struct perf_header *header, struct cursor *in);
	size_t string_field;
} sections[] = {
	{ FEATURE_BUILD_ID, .take = take_build_ids },
	{ FEATURE_HOSTNAME, .string_field = offsetof(struct machine, hostname) },
	{ FEATURE_OSRELEASE, .string_field = offsetof(struct machine, release) },
	{ FEATURE_VERSION, .take = take_version },
	{ FEATURE_ARCH, .string_field = offsetof(struct machine, arch) },
	{ FEATURE_NRCPUS, .take = take_cpu_count },
	{ FEATURE_CPUDESC, .string_field = offsetof(struct machine, cpu_name) },
	{ FEATURE_CPUID, .string_field = offsetof(struct machine, cpuid) },
	{ FEATURE_CMDLINE, .take = take_command },
	{ FEATURE_EVENT_DESC, .take = take_event_names },
	{ FEATURE_CPU_TOPOLOGY, .take = take_topology },
	{ FEATURE_NUMA_TOPOLOGY, .take = take_nodes },
	{ FEATURE_PMU_MAPPINGS, .take = take_pmu_names },
	{ FEATURE_CACHE, .take = take_line_size },
	{ FEATURE_CLOCK_DATA, .take = take_wall_clock },
};

bool perf_header_add_feature(struct perf_header *header, uint64_t feature, struct cursor in)
{
	/* In a pipe, an empty feature past the recorder's last one ends the list. */
	header->unknown_features += feature > FEATURE_LAST_KNOWN && cursor_left(&in);
	for (size_t i = 0; i < ARRAY_LEN(sections) && cursor_left(&in); i++) {
		if (sections[i].feature != feature)
			continue;
		if (sections[i].take) {
			sections[i].take(header, &in);
		} else {
			const char *text = take_string(header, &in);
			memcpy((char *)&header->sideband->machine + sections[i].string_field, &text,
			       sizeof(text));
		}
	}
	return !in.overrun;
}
