/* The feature sections that the writer makes. features.c reads them. */
#include <inttypes.h>

#include "fmt/perf_abi/abi.h"
#include "fmt/perf_data/encode.h"

/* perf finds the end of some sections by assuming this padding. */
enum { STRING_ALIGNMENT = 64 };

static void put_u32(struct buffer *out, uint64_t value)
{
	buffer_put_le(out, value, sizeof(uint32_t));
}

static void put_string(struct buffer *out, const char *text)
{
	size_t len = strlen(text), padding = STRING_ALIGNMENT - len % STRING_ALIGNMENT;
	put_u32(out, len + padding);
	buffer_put(out, text, len);
	buffer_fill(out, 0, padding);
}

static void put_events(const struct perf_encoder *encoder, struct buffer *out)
{
	put_u32(out, encoder->sideband->events.len);
	put_u32(out, encoder->attr_size);
	for (size_t i = 0; i < encoder->sideband->events.len; i++) {
		const struct event *event = &encoder->sideband->events.at[i];
		bool unmarked = event->provenance == FROM_SIMULATOR &&
				!str_starts(event->name, SIMULATED_PREFIX);
		SCOPED(free_ptr)
		char *name = xasprintf("%s%s", unmarked ? SIMULATED_PREFIX : "", event->name);
		perf_encode_attr(encoder, i, out);
		put_u32(out, 1);
		put_string(out, name);
		buffer_put_le(out, perf_event_id(i), sizeof(uint64_t));
	}
}

static void put_pmus(const struct sideband *sideband, struct buffer *out)
{
	SCOPED(u64_vec_deinit) u64_vec types = { 0 };
	SCOPED(buffer_deinit) struct buffer entries = { 0 };
	vec_for_each(event, &sideband->events) {
		if (!*event->pmu || event->provenance == FROM_SIMULATOR ||
		    u64_vec_has(&types, event->type))
			continue;
		vec_push(&types, event->type);
		put_u32(&entries, event->type);
		put_string(&entries, event->pmu);
	}
	if (types.len)
		put_u32(out, types.len);
	buffer_put(out, entries.data, entries.len);
}

/* By CPU, for the caller to free. What is not known is written as -1. */
static struct cpu_place *all_places(const struct perf_encoder *encoder)
{
	struct cpu_place *places = xcalloc(encoder->cpu_count, sizeof(*places));
	for (uint64_t cpu = 0; cpu < encoder->cpu_count; cpu++)
		places[cpu] = (struct cpu_place){ cpu, VALUE_UNKNOWN, VALUE_UNKNOWN,
						  .core = VALUE_UNKNOWN };
	vec_for_each(place, &encoder->sideband->cpus)
		if (place->cpu < encoder->cpu_count && !place->of_model)
			places[place->cpu] = *place;
	return places;
}

enum grouping { BY_NODE, BY_SOCKET, BY_CORE };

struct member {
	uint64_t group, cpu;
};

/* The number of groups, then each one's list of CPUs. `perf c2c` needs every CPU to be in a node,
 * so those whose node is unknown form one too. */
static void put_groups(const struct perf_encoder *encoder, const struct cpu_place *places,
		       enum grouping by, struct buffer *out)
{
	size_t count = encoder->cpu_count, groups = 0;
	SCOPED(free_ptr) struct member *members = xcalloc(count, sizeof(*members));
	for (size_t cpu = 0; cpu < count; cpu++) {
		const uint64_t keys[] = { places[cpu].node, places[cpu].socket,
					  places[cpu].socket << 32 | (uint32_t)places[cpu].core };
		members[cpu] = (struct member){ keys[by], cpu };
	}
	qsort(members, count, sizeof(*members), compare_u64_pairs);
	SCOPED(buffer_deinit) struct buffer entries = { 0 };
	SCOPED(buffer_deinit) struct buffer list = { 0 };
	for (size_t i = 0; i < count; i++) {
		buffer_printf(&list, "%s%" PRIu64, list.len ? "," : "", members[i].cpu);
		if (i + 1 < count && members[i + 1].group == members[i].group)
			continue;
		if (by == BY_NODE) {
			put_u32(&entries, members[i].group);
			buffer_fill(&entries, 0, 2 * sizeof(uint64_t)); /* total and free memory */
		}
		put_string(&entries, buffer_str(&list));
		list.len = 0;
		groups++;
	}
	put_u32(out, groups);
	buffer_put(out, entries.data, entries.len);
}

static void put_topology(const struct perf_encoder *encoder, unsigned feature, struct buffer *out)
{
	SCOPED(free_ptr) struct cpu_place *places = all_places(encoder);
	if (feature == FEATURE_NUMA_TOPOLOGY) {
		put_groups(encoder, places, BY_NODE, out);
		return;
	}
	put_groups(encoder, places, BY_SOCKET, out);
	put_groups(encoder, places, BY_CORE, out);
	for (uint64_t cpu = 0; cpu < encoder->cpu_count; cpu++) {
		put_u32(out, places[cpu].core);
		put_u32(out, places[cpu].socket);
	}
}

/* One cache, of which only the level and the line size are known. */
static void put_line_size(uint64_t line_size, struct buffer *out)
{
	const uint64_t version = 1, caches = 1, level = 1, sets = 0, ways = 0;
	const uint64_t numbers[] = { version, caches, level, line_size, sets, ways };
	for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
		put_u32(out, numbers[i]);
	put_string(out, "Data");
	put_string(out, ""); /* its size */
	put_string(out, ""); /* its CPUs */
}

void perf_encode_feature(const struct perf_encoder *encoder, unsigned feature, struct buffer *out)
{
	const struct machine *machine = &encoder->sideband->machine;
	const char *exporter = "format, exported by memrep " VERSION;
	const char *const strings[] = {
		[FEATURE_HOSTNAME] = machine->hostname, [FEATURE_OSRELEASE] = machine->release,
		[FEATURE_VERSION] = exporter,		[FEATURE_ARCH] = machine->arch,
		[FEATURE_CPUDESC] = machine->cpu_name,	[FEATURE_CPUID] = machine->cpuid,
	};
	switch (feature) {
	case FEATURE_BUILD_ID:
		perf_encode_build_ids(encoder, out);
		break;
	case FEATURE_NRCPUS:
		put_u32(out, encoder->cpu_count); /* available */
		put_u32(out, encoder->cpu_count); /* online */
		break;
	case FEATURE_CMDLINE:
		put_u32(out, 1);
		put_string(out, machine->command);
		break;
	case FEATURE_EVENT_DESC:
		put_events(encoder, out);
		break;
	case FEATURE_CPU_TOPOLOGY:
	case FEATURE_NUMA_TOPOLOGY:
		put_topology(encoder, feature, out);
		break;
	case FEATURE_PMU_MAPPINGS:
		put_pmus(encoder->sideband, out);
		break;
	case FEATURE_CACHE:
		if (machine->line_size)
			put_line_size(machine->line_size, out);
		break;
	default:
		if (feature < ARRAY_LEN(strings) && strings[feature] && *strings[feature])
			put_string(out, strings[feature]);
	}
}
