#include "fmt/perf_data/header.h"

#include <inttypes.h>

#include "fmt/perf_abi/abi.h"
#include "fmt/perf_abi/generic.h"

void perf_header_init(struct perf_header *header, struct trace *trace, struct perf_decoder *decoder)
{
	struct sideband *sideband = &trace->sideband;
	*header = (struct perf_header){ .trace = trace, .sideband = sideband, .decoder = decoder };
	rowmap_init(&header->build_ids, 1, 1);
	rowmap_init(&header->cpu_places, 1, 0);
	sideband->machine = (struct machine){ .hostname = "",
					      .arch = "",
					      .release = "",
					      .cpuid = "",
					      .cpu_name = "",
					      .command = "",
					      .program = "",
					      .recorder = "perf" };
}

void perf_header_deinit(struct perf_header *header)
{
	rowmap_deinit(&header->build_ids);
	rowmap_deinit(&header->cpu_places);
}

/* A big-endian compiler lays out bit-fields from the most significant bit down. */
static uint64_t attr_flag(uint64_t flags, bool big_endian, unsigned first, unsigned width)
{
	return bit_field(flags, big_endian ? 64 - first - width : first, width);
}

/* Fields past the end of an older, shorter attr read as 0, which is what they mean. */
void perf_header_add_event(struct perf_header *header, struct cursor attr, struct cursor ids)
{
	struct event event = { .name = "", .pmu = "", .model = "", .type = cursor_u32(&attr) };
	struct perf_layout layout = { 0 };
	cursor_u32(&attr); /* size */
	event.config = cursor_u64(&attr);
	uint64_t rate = cursor_u64(&attr);
	layout.sample_type = cursor_u64(&attr);
	layout.read_format = cursor_u64(&attr);
	uint64_t flags = cursor_u64(&attr);
	cursor_skip(&attr, 2, sizeof(uint32_t)); /* wakeup_events, bp_type */
	event.config1 = cursor_u64(&attr);
	event.config2 = cursor_u64(&attr);
	layout.branch_sample_type = cursor_u64(&attr);
	layout.regs_user = cursor_u64(&attr);
	cursor_skip(&attr, 2, sizeof(uint32_t)); /* sample_stack_user, clockid */
	layout.regs_intr = cursor_u64(&attr);
	cursor_skip(&attr, 3, sizeof(uint64_t)); /* from aux_watermark to sig_data */
	event.config3 = cursor_u64(&attr);
	event.config4 = cursor_u64(&attr);

	event.precise_ip = attr_flag(flags, attr.big_endian, ATTR_PRECISE_IP, 2);
	layout.sample_id_all = attr_flag(flags, attr.big_endian, ATTR_SAMPLE_ID_ALL, 1);
	layout.inherit = attr_flag(flags, attr.big_endian, ATTR_INHERIT, 1);
	layout.backward = attr_flag(flags, attr.big_endian, ATTR_WRITE_BACKWARD, 1);
	if (attr_flag(flags, attr.big_endian, ATTR_FREQ, 1))
		event.frequency = rate;
	else
		event.period = layout.period = rate;

	vec_push(&header->sideband->events, event);
	size_t index = perf_decoder_add_event(header->decoder, &layout);
	while (cursor_left(&ids) >= sizeof(uint64_t))
		perf_decoder_add_id(header->decoder, cursor_u64(&ids), index);
}

static bool take_attr_record(struct perf_header *header, struct cursor in)
{
	struct cursor ahead = in;
	cursor_u32(&ahead);
	uint32_t size = cursor_u32(&ahead);
	struct cursor attr = cursor_slice(&in, size ? size : PERF_ATTR_SIZE_VER0);
	if (in.overrun)
		return false;
	perf_header_add_event(header, attr, in);
	return true;
}

static bool take_event_update(struct perf_header *header, struct cursor in)
{
	uint64_t what = cursor_u64(&in), id = cursor_u64(&in);
	const uint64_t *event = rowmap_get(&header->decoder->events_by_id, &id);
	if (what == EVENT_UPDATE_NAME && event)
		header->sideband->events.at[*event].name = perf_take_name(&in, header->sideband);
	return !in.overrun;
}

bool perf_header_add_record(struct perf_header *header, const struct perf_record *record)
{
	struct cursor in = record->body;
	switch (record->type) {
	case RECORD_ATTR:
		return take_attr_record(header, in);
	case RECORD_EVENT_UPDATE:
		return take_event_update(header, in);
	case RECORD_THREAD_MAP: {
		uint64_t threads = cursor_u64(&in);
		header->whole_cpus = threads == 1 && (uint32_t)cursor_u64(&in) == UINT32_MAX;
		return !in.overrun;
	}
	case RECORD_BUILD_ID:
		return perf_header_add_build_id(header, record);
	case RECORD_FEATURE: {
		uint64_t feature = cursor_u64(&in);
		perf_header_add_feature(header, feature, in);
		return !in.overrun;
	}
	default:
		return true;
	}
}

uint64_t perf_pmu_type(const struct event *event)
{
	bool generic = event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE;
	return generic && event->config >> 32 ? event->config >> 32 : event->type;
}

/* For a file that lacks its feature sections, as a killed recorder leaves it. */
static const char *name_from_attr(const struct event *event, struct arena *arena)
{
	const struct generic_event *generic = generic_event_coded(
		event->type,
		perf_pmu_type(event) == event->type ? event->config : (uint32_t)event->config);
	if (generic)
		return generic->name;
	if (event->type == PERF_TYPE_RAW)
		return arena_printf(arena, "r%" PRIx64, event->config);
	return arena_printf(arena, "type %" PRIu64 " config 0x%" PRIx64, event->type,
			    event->config);
}

static enum provenance provenance_of(const struct event *event)
{
	if (str_starts(event->name, SIMULATED_PREFIX))
		return FROM_SIMULATOR;
	bool software = event->type == PERF_TYPE_SOFTWARE || event->type == PERF_TYPE_TRACEPOINT ||
			event->type == PERF_TYPE_BREAKPOINT || str_ends(event->pmu, "probe");
	return software ? FROM_SOFTWARE : FROM_HARDWARE;
}

static uint64_t min_latency_of(const struct event *event, const struct machine *machine)
{
	if (event->provenance == FROM_SIMULATOR)
		return event->config1;
	if (str_eq(event->pmu, "ibs_op"))
		return bit_field(event->config1, 0, 12);
	if (str_starts(event->pmu, "arm_spe"))
		return bit_field(event->config2, 0, 12);
	/* Intel's load-latency events: Nehalem's, the later big cores' and the efficient cores'. */
	uint64_t code = bit_field(event->config, 0, 16);
	bool intel = !*machine->cpuid || str_starts(machine->cpuid, "GenuineIntel");
	return intel && event->type >= PERF_TYPE_RAW &&
			       (code == 0x100b || code == 0x1cd || code == 0x5d0)
		       ? bit_field(event->config1, 0, 16)
		       : 0;
}

static void attach_build_ids(const struct perf_header *header)
{
	const struct strset *strings = &header->sideband->strings;
	vec_for_each(mapping, &header->sideband->mappings) {
		uint64_t path = strset_find(strings, str_starts(mapping->path, PERF_KERNEL_PATH)
							     ? PERF_KERNEL_PATH
							     : mapping->path);
		const uint64_t *build_id = rowmap_get(&header->build_ids, &path);
		if (build_id && !*mapping->build_id)
			mapping->build_id = strings->strings.at[*build_id];
	}
}

/* perf ends a recording by reading each event's count of ring losses, and writes that as a
 * LOST_SAMPLES record without a time. The LOST records have told of the same losses, but for the
 * last ones. Keep only the excess. */
static void drop_repeated_losses(const struct perf_header *header)
{
	uint64_t told = sideband_losses(header->sideband, LOSS_RING);
	vec_for_each(loss, &header->sideband->losses) {
		if (loss->kind != LOSS_SAMPLES || loss->time || loss->event == VALUE_UNKNOWN ||
		    !(header->decoder->layouts.at[loss->event].read_format & READ_FORMAT_LOST))
			continue;
		uint64_t repeated = MIN(told, loss->count);
		told -= repeated;
		loss->count -= repeated;
		loss->kind = LOSS_RING;
	}
}

void perf_header_finish(struct perf_header *header)
{
	struct sideband *sideband = header->sideband;
	for (size_t i = 0; i < sideband->events.len; i++) {
		struct event *event = &sideband->events.at[i];
		struct perf_layout *layout = &header->decoder->layouts.at[i];
		layout->power = str_starts(sideband->machine.arch, "ppc");
		if (!*event->name)
			event->name = name_from_attr(event, &sideband->strings.arena);
		event->provenance = provenance_of(event);
		/* On an unknown machine, a missing flag says nothing. */
		layout->precise = *sideband->machine.arch &&
				  perf_is_precise(event->provenance, event->pmu, event->precise_ip);
		event->columns = perf_layout_columns(layout);
		event->min_latency = min_latency_of(event, &sideband->machine);
	}
	attach_build_ids(header);
	drop_repeated_losses(header);
}
