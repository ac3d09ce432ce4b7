#include "record/sources/sim/receiver.h"

#include <linux/perf_event.h>
#include <sys/sysmacros.h>

#include "base/cursor.h"
#include "decode/level/data_src.h"
#include "record/sources/heap/range_name.h"

enum { MAX_LOG = 256 << 10 };

struct record {
	struct wire_header header;
	union {
		struct wire_sample sample;
		struct wire_chained_sample chained;
		struct wire_unsampled unsampled;
		struct wire_total total;
		struct wire_mapping mapping;
		struct wire_fork fork;
		struct heap_event heap;
		uint64_t hidden_time, settled;
	} body;
	const char *text;
	size_t text_len;
};

void sim_describe_machine(const struct sim_geometry *geometry, bool beside_host,
			  struct sideband *sideband)
{
	if (!beside_host) {
		sideband->machine.line_size = geometry->line;
		sideband->cpus.len = 0;
	}
	for (unsigned core = 0; core < geometry->cores; core++) {
		unsigned node = sim_node_of_core(geometry, core);
		vec_push(&sideband->cpus, (struct cpu_place){ .cpu = core,
							      .node = node,
							      .socket = node,
							      .core = core,
							      .of_model = beside_host });
	}
}

void sim_receiver_deinit(struct sim_receiver *receiver)
{
	buffer_deinit(&receiver->log);
	free(receiver->failed);
	free(receiver->code.path);
	vec_deinit(&receiver->unsettled);
	vec_deinit(&receiver->settled);
	heap_tracker_destroy(receiver->heap);
	if (receiver->cgroups)
		cgroup_names_deinit(receiver->cgroups);
	free(receiver->cgroups);
}

static bool read_struct(struct cursor *in, void *out, size_t size)
{
	const uint8_t *bytes = cursor_take(in, size);
	if (bytes)
		memcpy(out, bytes, size);
	return bytes;
}

static bool read_record(struct cursor *in, struct record *record)
{
	/* No other body is larger. Clearing the callers too would be slow, and their number is
	 * known. */
	_Static_assert(sizeof(struct heap_event) <= sizeof(struct wire_sample),
		       "it is cleared too");
	record->body.sample = (struct wire_sample){ 0 };
	if (!read_struct(in, &record->header, sizeof(record->header)) ||
	    record->header.body_size > sizeof(record->body) ||
	    !read_struct(in, &record->body, record->header.body_size))
		return false;
	record->text = cursor_text(in, record->header.text_size, &record->text_len);
	return !in->overrun;
}

static void release_held(struct sim_held *held, size_t event, struct sink *sink)
{
	if (!held->holding)
		return;
	struct batch *batch = sink_batch(sink, event);
	if (batch->col[COL_CHAIN]) {
		vec_push(&batch->frames, PERF_CONTEXT_USER);
		vec_push(&batch->frames, held->row[COL_IP]);
		for (size_t i = 0; i < held->depth; i++)
			vec_push(&batch->frames, held->callers[i]);
	}
	batch_push(batch, held->row);
	held->holding = false;
}

static void hold(struct sim_held *held, const struct record *record, uint64_t cgroup)
{
	const struct wire_sample *sample = &record->body.sample;
	size_t start = offsetof(struct wire_chained_sample, callers);
	size_t size = MAX(record->header.body_size, start) - start;
	memcpy(held->callers, record->body.chained.callers, size);
	held->depth = size / sizeof(*held->callers);
	uint64_t *row = held->row;
	row[COL_IP] = sample->ip;
	row[COL_PID] = record->header.pid;
	row[COL_TID] = record->header.tid;
	row[COL_TIME] = record->header.time;
	row[COL_PERIOD] = sample->period + held->unsampled;
	row[COL_MODE] = MODE_USER;
	row[COL_ADDR] = sample->addr;
	row[COL_DATA_SRC] = sample->size ? sample->data_src : DATA_SRC_NOTHING;
	row[COL_WEIGHT1] = sample->latency;
	row[COL_ACCESS_SIZE] = sample->size ?: VALUE_UNKNOWN;
	row[COL_STRIDE] = sample->stride;
	row[COL_CPU] = sample->core;
	row[COL_ACTIVITY] = sample->faulted ? ACTIVITY_PAGE_FAULT : ACTIVITY_USER;
	row[COL_DURATION] = sample->duration;
	row[COL_STALL] = sample->stall;
	row[COL_MISS_KIND] = sample->miss < MISS_KINDS ? sample->miss : VALUE_UNKNOWN;
	row[COL_CGROUP] = cgroup;
	held->unsampled = 0;
	held->holding = true;
}

static struct sim_stream *find_stream(struct sim_receiver *receiver, uint64_t op)
{
	return op < SIM_OPS && receiver->streams[op].wanted ? &receiver->streams[op] : NULL;
}

static bool add_sample(struct sim_receiver *receiver, const struct record *record,
		       struct sink *sink)
{
	const struct wire_sample *sample = &record->body.sample;
	struct sim_stream *stream = find_stream(receiver, sample->op);
	if (!stream || sample->class >= WIRE_CLASSES)
		return false;
	if (receiver->heap && sample->size)
		heap_tracker_touch(receiver->heap, record->header.pid, sample->addr,
				   sink_sideband(sink));
	if (!receiver->cgroups)
		cgroup_names_init(receiver->cgroups = xmalloc(sizeof(*receiver->cgroups)));
	uint64_t cgroup = cgroup_names_of_process(receiver->cgroups, record->header.pid,
						  record->header.time, sink_sideband(sink));
	/* One that was taken for its time alone must not come to stand for other accesses. */
	struct sim_held passing, *held = &stream->held[sample->class];
	if (sample->by_time) {
		passing.unsampled = 0;
		hold(&passing, record, cgroup);
		release_held(&passing, stream->event, sink);
	} else {
		release_held(held, stream->event, sink);
		hold(held, record, cgroup);
	}
	return true;
}

static bool add_unsampled(struct sim_receiver *receiver, const struct wire_unsampled *unsampled)
{
	struct sim_stream *stream = find_stream(receiver, unsampled->op);
	if (!stream || unsampled->class >= WIRE_CLASSES)
		return false;
	struct sim_held *held = &stream->held[unsampled->class];
	*(held->holding ? &held->row[COL_PERIOD] : &held->unsampled) += unsampled->count;
	return true;
}

static bool add_hidden_time(const struct sim_receiver *receiver, uint64_t time,
			    struct sideband *sideband)
{
	const struct sim_stream *streams = receiver->streams;
	vec_push(&sideband->unsampled,
		 (struct unsampled_time){
			 streams[streams[SIM_LOAD].wanted ? SIM_LOAD : SIM_STORE].event,
			 .other = time });
	return true;
}

static bool add_total(struct sim_receiver *receiver, const struct record *record,
		      struct sideband *sideband)
{
	const struct wire_total *from = &record->body.total;
	const struct sim_stream *stream = find_stream(receiver, from->op);
	if (!stream)
		return false;
	struct code_total total = {
		.time = from->time,
		.pid = record->header.pid,
		.ip = from->ip,
		.event = stream->event,
		.data_src = !from->total.accesses  ? PERF_MEM_S(OP, NA)
			    : from->op == SIM_LOAD ? PERF_MEM_S(OP, LOAD)
						   : PERF_MEM_S(OP, STORE),
		.accesses = from->total.accesses,
		.cost = from->total.cost,
		.duration = from->duration,
		.stall = from->stall,
	};
	vec_push(&sideband->totals, total);
	return true;
}

static bool add_mapping(struct sim_receiver *receiver, const struct record *record,
			struct sideband *sideband)
{
	const struct wire_mapping *from = &record->body.mapping;
	struct mapping mapping = {
		.time = record->header.time,
		.pid = record->header.pid,
		.start = from->start,
		.size = from->size,
		.offset = from->offset,
		.flags = (from->read ? MAPPING_READ : 0) | (from->write ? MAPPING_WRITE : 0) |
			 (from->exec ? MAPPING_EXEC : 0) | (from->shared ? MAPPING_SHARED : 0) |
			 (from->stack ? MAPPING_STACK : 0),
		.device = (uint64_t)major(from->device) << 32 | minor(from->device),
		.inode = from->inode,
		.path = strset_keep_n(&sideband->strings, record->text, record->text_len),
		.build_id = "",
	};
	vec_push(&sideband->mappings, mapping);
	if (from->exec) {
		free(receiver->code.path);
		receiver->code = (typeof(receiver->code)){ xstrdup(mapping.path), from->device,
							   from->inode };
	}
	return true;
}

static bool add_task(const struct record *record, enum task_change change,
		     struct sideband *sideband)
{
	struct task task = {
		.time = record->header.time,
		.change = change,
		.pid = record->header.pid,
		.tid = record->header.tid,
		.parent_pid = record->body.fork.parent_pid,
		.parent_tid = record->body.fork.parent_tid,
		.comm = strset_keep_n(&sideband->strings, record->text, record->text_len),
	};
	vec_push(&sideband->tasks, task);
	return true;
}

/* Returns whether the record is a count from before the latest discard. */
static bool follow_epoch(struct sim_receiver *receiver, struct wire_header header,
			 struct sink *sink)
{
	if (header.kind != WIRE_FAILED && (int16_t)(header.epoch - receiver->epoch) > 0) {
		receiver->epoch = header.epoch;
		for (int op = 0; op < SIM_OPS; op++)
			memset(receiver->streams[op].held, 0, sizeof(receiver->streams[op].held));
		sink_discard(sink);
	}
	return header.epoch != receiver->epoch &&
	       (header.kind == WIRE_SAMPLE || header.kind == WIRE_UNSAMPLED ||
		header.kind == WIRE_TOTAL || header.kind == WIRE_HIDDEN_TIME);
}

static void set_member(u64_vec *pids, uint64_t pid, bool is_member)
{
	if (u64_vec_has(pids, pid) == is_member)
		return;
	if (is_member) {
		vec_push(pids, pid);
	} else {
		pids->at[vec_first_from(pids, &pid, compare_u64)] = *vec_last(pids);
		pids->len--;
	}
	u64_vec_sort_unique(pids);
}

static bool add_range_name(struct sim_receiver *receiver, const struct record *record,
			   struct sideband *sideband)
{
	SCOPED(free_ptr) char *name = xasprintf("%.*s", (int)record->text_len, record->text);
	struct range_name row = { record->header.time, record->header.pid, record->body.heap.start,
				  record->body.heap.size, name };
	range_name_add(row, sideband);
	if (receiver->heap) {
		heap_tracker_touch(receiver->heap, row.pid, row.start, sideband);
		heap_tracker_touch(receiver->heap, row.pid, row.start + row.size - 1, sideband);
	}
	return true;
}

static bool add_record(struct sim_receiver *receiver, const struct record *record,
		       struct sink *sink)
{
	if (follow_epoch(receiver, record->header, sink))
		return true;
	if (record->header.kind == WIRE_EXEC || record->header.kind == WIRE_END)
		set_member(&receiver->settled, record->header.pid, false);
	if (receiver->heap && (record->header.kind == WIRE_EXEC || record->header.kind == WIRE_END))
		heap_tracker_forget(receiver->heap, record->header.pid);
	switch (record->header.kind) {
	case WIRE_HEAP:
		if (receiver->heap)
			heap_tracker_apply(receiver->heap, &record->body.heap, sink_sideband(sink));
		return receiver->heap;
	case WIRE_RANGE_NAME:
		return add_range_name(receiver, record, sink_sideband(sink));
	case WIRE_SAMPLE:
		return add_sample(receiver, record, sink);
	case WIRE_UNSAMPLED:
		return add_unsampled(receiver, &record->body.unsampled);
	case WIRE_TOTAL:
		return add_total(receiver, record, sink_sideband(sink));
	case WIRE_HIDDEN_TIME:
		return add_hidden_time(receiver, record->body.hidden_time, sink_sideband(sink));
	case WIRE_MAPPING:
		return add_mapping(receiver, record, sink_sideband(sink));
	case WIRE_EXEC:
		return add_task(record, TASK_EXEC, sink_sideband(sink));
	case WIRE_NAME:
		return add_task(record, TASK_NAME, sink_sideband(sink));
	case WIRE_FORK:
		return add_task(record, TASK_FORK, sink_sideband(sink));
	case WIRE_EXIT:
		return add_task(record, TASK_EXIT, sink_sideband(sink));
	case WIRE_END:
		receiver->command_ended |= (pid_t)record->header.pid == receiver->command;
		return true;
	case WIRE_SETTLED:
		set_member(&receiver->settled, record->header.pid, record->body.settled);
		return true;
	case WIRE_BEFORE_EXEC:
		return true;
	case WIRE_FAILED:
		receiver->command_failed |= (pid_t)record->header.pid == receiver->command;
		if (!receiver->failed)
			receiver->failed = xasprintf("%.*s", (int)record->text_len, record->text);
		return true;
	default:
		return false;
	}
}

/* `last` ends a packet, all of which is from one process. */
static void track_process(struct sim_receiver *receiver, struct wire_header last)
{
	set_member(&receiver->unsettled, last.pid,
		   (pid_t)last.pid != receiver->command && last.kind != WIRE_END &&
			   last.kind != WIRE_BEFORE_EXEC && last.kind != WIRE_FAILED &&
			   !u64_vec_has(&receiver->settled, last.pid));
}

struct error *sim_receiver_take(struct sim_receiver *receiver, const void *packet, size_t size,
				struct sink *sink)
{
	struct cursor in = cursor_make(packet, size, HOST_BIG_ENDIAN);
	if (cursor_u64(&in) != WIRE_MAGIC) {
		buffer_put(&receiver->log, packet, MIN(size, MAX_LOG - receiver->log.len));
		return NULL;
	}
	while (cursor_left(&in)) {
		struct record record;
		if (!read_record(&in, &record) || !add_record(receiver, &record, sink))
			return error_new(ERR_FORMAT, "the cache simulator sent a damaged record");
		receiver->begun |= record.header.kind != WIRE_FAILED;
		if (!cursor_left(&in))
			track_process(receiver, record.header);
	}
	return NULL;
}

void sim_receiver_flush(struct sim_receiver *receiver, struct sink *sink)
{
	for (struct sim_stream *stream = receiver->streams; stream < receiver->streams + SIM_OPS;
	     stream++) {
		/* The few accesses of a class that got no sample go to the nearest that did. */
		uint64_t strays = 0;
		for (int class = 0; class < WIRE_CLASSES; class ++)
			strays += stream->held[class].unsampled;
		for (int class = 0; class < WIRE_CLASSES; class ++) {
			struct sim_held *held = &stream->held[class];
			held->row[COL_PERIOD] += strays;
			strays = held->holding ? 0 : strays;
			release_held(held, stream->event, sink);
		}
	}
}
