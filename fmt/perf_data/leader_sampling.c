#include "fmt/perf_data/leader_sampling.h"

#include "fmt/perf_abi/abi.h"

/* Of an event that takes no samples itself. The address, source and latencies in a sample describe
 * the leader's access, and say nothing of the other events. */
#define MEMBER_COLUMNS                                                              \
	(BIT(COL_IP) | BIT(COL_PID) | BIT(COL_TID) | BIT(COL_TIME) | BIT(COL_CPU) | \
	 BIT(COL_PERIOD) | BIT(COL_MODE) | BIT(COL_CHAIN))

enum { KEY_ID, KEY_THREAD, KEY_LEADER, KEY_BLOCK, COUNTER_KEYS = KEY_BLOCK, START_KEYS };
enum { LATEST_VALUE, LATEST_BLOCK, LATEST_VALUES };

void leader_sampling_init(struct leader_sampling *sampling)
{
	*sampling = (struct leader_sampling){ 0 };
	rowmap_init(&sampling->latest, COUNTER_KEYS, LATEST_VALUES);
	rowmap_init(&sampling->starts, START_KEYS, 1);
	rowmap_init(&sampling->leaders, 1, 1);
}

void leader_sampling_deinit(struct leader_sampling *sampling)
{
	rowmap_deinit(&sampling->latest);
	rowmap_deinit(&sampling->starts);
	rowmap_deinit(&sampling->leaders);
}

/* The counters in one sample, and the one in hand. */
struct counter_list {
	const struct perf_decoder *decoder;
	struct cursor in;
	uint64_t format, left;
	uint64_t key[START_KEYS], value, event;
};

static void skip_times(struct counter_list *list)
{
	uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	cursor_skip(&list->in, __builtin_popcountll(list->format & times), PERF_WORD);
}

/* The list's decoder and its key's leader and block are set. */
static bool open_list(struct counter_list *list, bool whole_cpus, const struct perf_record *sample)
{
	const struct perf_layout *layout = &list->decoder->layouts.at[list->key[KEY_LEADER]];
	const uint64_t type = layout->sample_type;
	if (!(type & PERF_SAMPLE_READ) || !(layout->read_format & PERF_FORMAT_ID) ||
	    layout->backward)
		return false;
	if (layout->inherit && type & PERF_SAMPLE_TID && !whole_cpus) {
		struct cursor ids = sample->body;
		cursor_skip(&ids, perf_field_offset(type, PERF_SAMPLE_TID) + sizeof(uint32_t), 1);
		list->key[KEY_THREAD] = cursor_u32(&ids);
	}
	list->in = sample->body;
	list->format = layout->read_format;
	list->left = 1;
	/* They follow the period, where a weight would be without them. */
	cursor_skip(&list->in, perf_field_offset(type, PERF_SAMPLE_WEIGHT), 1);
	if (list->format & PERF_FORMAT_GROUP) {
		list->left = cursor_u64(&list->in);
		skip_times(list);
	}
	return !list->in.overrun;
}

/* The event is VALUE_UNKNOWN if the file does not list the counter. */
static bool next_counter(struct counter_list *list)
{
	if (!list->left--)
		return false;
	list->value = cursor_u64(&list->in);
	if (!(list->format & PERF_FORMAT_GROUP))
		skip_times(list);
	list->key[KEY_ID] = cursor_u64(&list->in);
	cursor_skip(&list->in, (list->format & READ_FORMAT_LOST) != 0, PERF_WORD);
	const uint64_t *event = rowmap_get(&list->decoder->events_by_id, &list->key[KEY_ID]);
	list->event = event ? *event : VALUE_UNKNOWN;
	return !list->in.overrun;
}

static void note_unused(const struct perf_header *header, const char *why)
{
	notes_add(header->trace->notes,
		  "%s: counts that its samples read from their group are left out, as %s",
		  header->trace->path, why);
}

void leader_sampling_index(struct leader_sampling *sampling, const struct perf_header *header,
			   const struct perf_record *sample, size_t block)
{
	size_t leader;
	if (!perf_record_event(header->decoder, sample, &leader))
		return;
	/* An event that has samples of its own is read at those, and at no others. */
	*rowmap_at(&sampling->leaders, &(uint64_t){ leader }) = leader;
	if (!sampling->latest.len)
		sampling->whole_cpus = header->whole_cpus;
	struct counter_list list = { .decoder = header->decoder,
				     .key = { [KEY_LEADER] = leader, [KEY_BLOCK] = block } };
	if (!open_list(&list, sampling->whole_cpus, sample)) {
		const struct perf_layout *layout = &header->decoder->layouts.at[leader];
		if (layout->sample_type & PERF_SAMPLE_READ &&
		    layout->read_format & PERF_FORMAT_GROUP)
			note_unused(header, layout->backward
						    ? "--overwrite keeps the samples out of order"
						    : "they have no IDs");
		return;
	}
	while (next_counter(&list)) {
		if (list.event == VALUE_UNKNOWN) {
			note_unused(header, "the file does not say of which events they are");
			continue;
		}
		if (!rowmap_get(&sampling->leaders, &list.event))
			*rowmap_at(&sampling->leaders, &list.event) = leader;
		uint64_t *latest = rowmap_at(&sampling->latest, list.key);
		if (latest[LATEST_VALUE] && latest[LATEST_BLOCK] != block + 1)
			*rowmap_at(&sampling->starts, list.key) = latest[LATEST_VALUE];
		latest[LATEST_VALUE] = list.value;
		latest[LATEST_BLOCK] = block + 1;
	}
}

void leader_sampling_finish(const struct leader_sampling *sampling,
			    const struct perf_header *header)
{
	struct event *events = header->sideband->events.at;
	for (size_t i = 0; i < sampling->leaders.len; i++) {
		size_t index = *rowmap_key(&sampling->leaders, i);
		size_t leader = *rowmap_values(&sampling->leaders, i);
		if (index == leader)
			continue;
		events[index].columns = (events[leader].columns & MEMBER_COLUMNS) | BIT(COL_PERIOD);
		events[index].precise_ip = events[index].min_latency = 0;
		events[index].period = events[index].frequency = 0;
	}
}

void leader_scan_init(struct leader_scan *scan)
{
	*scan = (struct leader_scan){ 0 };
	rowmap_init(&scan->values, COUNTER_KEYS, 1);
}

void leader_scan_deinit(struct leader_scan *scan)
{
	rowmap_deinit(&scan->values);
	vec_deinit(&scan->deltas);
}

void leader_scan_start(struct leader_scan *scan, size_t block)
{
	scan->block = block;
	rowmap_clear(&scan->values);
}

bool leader_scan_sample(struct leader_scan *scan, const struct leader_sampling *sampling,
			const struct perf_decoder *decoder, size_t leader,
			const struct perf_record *sample)
{
	struct counter_list list = { .decoder = decoder,
				     .key = { [KEY_LEADER] = leader, [KEY_BLOCK] = scan->block } };
	if (!open_list(&list, sampling->whole_cpus, sample))
		return false;
	bool has_own = false;
	scan->deltas.len = 0;
	while (next_counter(&list)) {
		const uint64_t *read_by = rowmap_get(&sampling->leaders, &list.event);
		if (!read_by || *read_by != leader)
			continue;
		has_own |= list.event == leader;
		size_t known = scan->values.len;
		uint64_t *last = rowmap_at(&scan->values, list.key);
		const uint64_t *start =
			scan->values.len > known ? rowmap_get(&sampling->starts, list.key) : NULL;
		uint64_t before = start ? *start : *last;
		/* A count that fell was reset, or is of a new thread with an old one's ID. */
		uint64_t period = list.value - (before <= list.value ? before : 0);
		*last = list.value;
		if (period)
			vec_push(&scan->deltas, (struct counter_delta){ list.event, period });
	}
	return has_own;
}
