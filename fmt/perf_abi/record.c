#include "fmt/perf_abi/record.h"

#include <sys/mman.h>

#include "fmt/perf_abi/abi.h"

void perf_decoder_init(struct perf_decoder *decoder)
{
	*decoder = (struct perf_decoder){ 0 };
	rowmap_init(&decoder->events_by_id, 1, 1);
}

void perf_decoder_deinit(struct perf_decoder *decoder)
{
	vec_deinit(&decoder->layouts);
	rowmap_deinit(&decoder->events_by_id);
}

size_t perf_decoder_add_event(struct perf_decoder *decoder, const struct perf_layout *layout)
{
	vec_push(&decoder->layouts, *layout);
	decoder->copies_stacks |= (layout->sample_type & PERF_SAMPLE_STACK_USER) != 0;
	decoder->reads_counters |= (layout->sample_type & PERF_SAMPLE_READ) != 0;
	return decoder->layouts.len - 1;
}

void perf_decoder_add_id(struct perf_decoder *decoder, uint64_t id, size_t event)
{
	*rowmap_at(&decoder->events_by_id, &id) = event;
}

/* The fields that end every record but a sample, if the event has sample_id_all. */
#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

static size_t bytes_of(uint64_t sample_type, uint64_t fields)
{
	return sizeof(uint64_t) * __builtin_popcountll(sample_type & fields);
}

static uint64_t word_at(struct cursor body, size_t offset)
{
	cursor_skip(&body, offset, 1);
	return cursor_u64(&body);
}

/* All events of a recording keep their ID in the same place, so the first one's layout tells.
 * 0 if the record has none. */
static uint64_t record_id(const struct perf_layout *first, const struct perf_record *record)
{
	uint64_t type = first->sample_type;
	bool leads = type & PERF_SAMPLE_IDENTIFIER;
	if (!leads && !(type & PERF_SAMPLE_ID))
		return 0;
	if (record->type == PERF_RECORD_SAMPLE) {
		uint64_t before =
			PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
		return word_at(record->body, leads ? 0 : bytes_of(type, before));
	}
	size_t after = leads ? 0 : bytes_of(type, PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
	return first->sample_id_all ? word_at(record->body, record->body.size - after - PERF_WORD)
				    : 0;
}

static uint64_t event_of_id(const struct perf_decoder *decoder, uint64_t id)
{
	const uint64_t *event = rowmap_get(&decoder->events_by_id, &id);
	return event ? *event : VALUE_UNKNOWN;
}

bool perf_record_event(const struct perf_decoder *decoder, const struct perf_record *record,
		       size_t *event)
{
	*event = 0;
	if (decoder->layouts.len < 2)
		return decoder->layouts.len;
	/* Records that perf made up itself have ID 0, and the first event's layout. */
	uint64_t id = record_id(decoder->layouts.at, record);
	if (!id)
		return true;
	uint64_t found = event_of_id(decoder, id);
	if (found != VALUE_UNKNOWN)
		*event = found;
	return found != VALUE_UNKNOWN;
}

struct perf_trailer perf_record_trailer(const struct perf_decoder *decoder,
					const struct perf_record *record)
{
	struct perf_trailer trailer = { VALUE_UNKNOWN, VALUE_UNKNOWN, VALUE_UNKNOWN,
					VALUE_UNKNOWN };
	size_t event;
	perf_record_event(decoder, record, &event);
	if (!decoder->layouts.len || !decoder->layouts.at[event].sample_id_all)
		return trailer;
	uint64_t type = decoder->layouts.at[event].sample_type;
	struct cursor in = record->body;
	cursor_take(&in, in.size - bytes_of(type, TRAILER_FIELDS));
	if (in.overrun)
		return trailer;
	if (type & PERF_SAMPLE_TID) {
		trailer.pid = perf_take_id(&in);
		trailer.tid = perf_take_id(&in);
	}
	if (type & PERF_SAMPLE_TIME)
		trailer.time = cursor_u64(&in);
	cursor_take(&in, bytes_of(type, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
	if (type & PERF_SAMPLE_CPU)
		trailer.cpu = perf_take_id(&in);
	return trailer;
}

uint64_t perf_aux_flags(const struct perf_record *record)
{
	struct cursor in = record->body;
	cursor_skip(&in, 2, sizeof(uint64_t)); /* offset and size */
	return record->type == PERF_RECORD_AUX ? cursor_u64(&in) : 0;
}

const char *perf_take_name(struct cursor *in, struct sideband *sideband)
{
	size_t len;
	const char *text = cursor_text(in, cursor_left(in), &len);
	return strset_keep_n(&sideband->strings, text, len);
}

const char *perf_keep_build_id(struct sideband *sideband, const uint8_t *bytes, size_t size)
{
	char hex[2 * BUILD_ID_BYTES];
	size = bytes ? MIN(size, BUILD_ID_BYTES) : 0;
	for (size_t i = 0; i < 2 * size; i++)
		hex[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
	return strset_keep_n(&sideband->strings, hex, 2 * size);
}

static void take_file_identity(struct cursor *in, uint16_t misc, struct mapping *mapping,
			       struct sideband *sideband)
{
	if (misc & MISC_MMAP_BUILD_ID) {
		size_t size = cursor_u8(in);
		cursor_skip(in, 3, 1);
		mapping->build_id =
			perf_keep_build_id(sideband, cursor_take(in, BUILD_ID_BYTES), size);
	} else {
		mapping->device = (uint64_t)cursor_u32(in) << 32;
		mapping->device |= cursor_u32(in);
		mapping->inode = cursor_u64(in);
		cursor_u64(in); /* the inode's generation */
	}
}

static void take_mapping(struct cursor *in, const struct perf_record *record, uint64_t time,
			 struct sideband *sideband)
{
	struct mapping mapping = { .time = time, .pid = cursor_u32(in), .build_id = "" };
	cursor_u32(in); /* the thread */
	mapping.start = cursor_u64(in);
	mapping.size = cursor_u64(in);
	mapping.offset = cursor_u64(in);
	mapping.flags =
		MAPPING_READ | (record->misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : MAPPING_EXEC);
	if (record->type == PERF_RECORD_MMAP2) {
		take_file_identity(in, record->misc, &mapping, sideband);
		uint32_t protection = cursor_u32(in), flags = cursor_u32(in);
		/* Early versions of perf leave both empty. With flags, 0 is PROT_NONE. */
		if (protection || flags)
			mapping.flags = protection & (MAPPING_READ | MAPPING_WRITE | MAPPING_EXEC);
		if (flags & MAP_SHARED)
			mapping.flags |= MAPPING_SHARED;
	}
	enum cpu_mode mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	if (mode == MODE_KERNEL)
		mapping.flags |= MAPPING_KERNEL;
	mapping.path = perf_take_name(in, sideband);
	if (!in->overrun && mode != MODE_GUEST_KERNEL && mode != MODE_GUEST_USER)
		vec_push(&sideband->mappings, mapping);
}

static void take_comm(struct cursor *in, uint16_t misc, uint64_t time, struct sideband *sideband)
{
	struct task task = { .time = time, .pid = cursor_u32(in) };
	task.change = misc & PERF_RECORD_MISC_COMM_EXEC ? TASK_EXEC : TASK_NAME;
	task.tid = cursor_u32(in);
	task.comm = perf_take_name(in, sideband);
	if (!in->overrun)
		vec_push(&sideband->tasks, task);
}

static void take_fork_or_exit(struct cursor *in, const struct perf_record *record, uint64_t time,
			      struct sideband *sideband)
{
	struct task task = { .time = time, .pid = cursor_u32(in), .comm = "" };
	task.change = record->type == PERF_RECORD_FORK ? TASK_FORK : TASK_EXIT;
	task.parent_pid = cursor_u32(in);
	task.tid = cursor_u32(in);
	task.parent_tid = cursor_u32(in);
	/* perf marks the forks that it makes up for running processes: they share nothing now. */
	bool made_up = task.change == TASK_FORK && record->misc & MISC_FORK_EXEC;
	if (!in->overrun && !(made_up && task.pid != task.parent_pid))
		vec_push(&sideband->tasks, task);
}

static void take_cgroup(struct cursor *in, struct sideband *sideband)
{
	struct cgroup_name cgroup = { .id = cursor_u64(in) };
	cgroup.path = perf_take_name(in, sideband);
	if (!in->overrun)
		vec_push(&sideband->cgroups, cgroup);
}

static void add_loss(const struct cursor *in, struct loss loss, enum loss_kind kind, uint64_t count,
		     struct sideband *sideband)
{
	loss.kind = kind;
	loss.count = count;
	if (count && !in->overrun)
		vec_push(&sideband->losses, loss);
}

bool perf_decode_sideband(const struct perf_decoder *decoder, const struct perf_record *record,
			  struct sideband *sideband)
{
	size_t event;
	bool known = perf_record_event(decoder, record, &event);
	uint64_t time = perf_record_trailer(decoder, record).time;
	if (time == VALUE_UNKNOWN)
		time = 0;
	struct loss loss = { .time = time, .event = known ? event : VALUE_UNKNOWN };
	struct cursor in = record->body;

	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		take_mapping(&in, record, time, sideband);
		break;
	case PERF_RECORD_COMM:
		take_comm(&in, record->misc, time, sideband);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		take_fork_or_exit(&in, record, time, sideband);
		break;
	case RECORD_CGROUP:
		take_cgroup(&in, sideband);
		break;
	case PERF_RECORD_LOST:
		loss.event = event_of_id(decoder, cursor_u64(&in));
		add_loss(&in, loss, LOSS_RING, cursor_u64(&in), sideband);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		/* What the user's own BPF filter dropped is no loss. */
		if (!(record->misc & MISC_LOST_SAMPLES_BPF))
			add_loss(&in, loss, LOSS_SAMPLES, cursor_u64(&in), sideband);
		break;
	case PERF_RECORD_THROTTLE:
		add_loss(&in, loss, LOSS_THROTTLE, 1, sideband);
		break;
	case PERF_RECORD_AUX: {
		uint64_t flags = perf_aux_flags(record);
		cursor_skip(&in, 3, sizeof(uint64_t)); /* offset, size and flags */
		add_loss(&in, loss, LOSS_TRUNCATED,
			 (flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL)) != 0,
			 sideband);
		add_loss(&in, loss, LOSS_COLLISION, (flags & PERF_AUX_FLAG_COLLISION) != 0,
			 sideband);
		break;
	}
	default:
		break;
	}
	return !in.overrun;
}
