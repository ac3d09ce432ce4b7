#include "record/sources/sim/receiver.h"

#include <linux/perf_event.h>
#include <sys/sysmacros.h>

#include "base/cursor.h"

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
	vec_deinit(&receiver->unsettled);
	heap_tracker_destroy(receiver->heap);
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
	*record = (struct record){ 0 };
	if (!read_struct(in, &record->header, sizeof(record->header)) ||
	    record->header.body_size > sizeof(record->body) ||
	    !read_struct(in, &record->body, record->header.body_size))
		return false;
	record->text = cursor_text(in, record->header.text_size, &record->text_len);
	return !in->overrun;
}

static void release_held(struct sim_stream *stream, struct sink *sink)
{
	if (!stream->holding)
		return;
	struct batch *batch = sink_batch(sink, stream->event);
	if (batch->col[COL_CHAIN]) {
		vec_push(&batch->frames, PERF_CONTEXT_USER);
		vec_push(&batch->frames, stream->held[COL_IP]);
		for (size_t i = 0; i < stream->held_depth; i++)
			vec_push(&batch->frames, stream->held_callers[i]);
	}
	batch_push(batch, stream->held);
	stream->holding = false;
}

static void hold_callers(struct sim_stream *stream, const struct record *record)
{
	size_t start = offsetof(struct wire_chained_sample, callers);
	size_t size = MAX(record->header.body_size, start) - start;
	memcpy(stream->held_callers, record->body.chained.callers, size);
	stream->held_depth = size / sizeof(*stream->held_callers);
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
	if (!stream)
		return false;
	release_held(stream, sink);
	hold_callers(stream, record);
	if (receiver->heap)
		heap_tracker_touch(receiver->heap, record->header.pid, sample->addr,
				   sink_sideband(sink));
	uint64_t *row = stream->held;
	row[COL_IP] = sample->ip;
	row[COL_PID] = record->header.pid;
	row[COL_TID] = record->header.tid;
	row[COL_TIME] = record->header.time;
	row[COL_PERIOD] = sample->period + stream->unsampled;
	row[COL_MODE] = MODE_USER;
	row[COL_ADDR] = sample->addr;
	row[COL_DATA_SRC] = sample->data_src;
	row[COL_WEIGHT1] = sample->latency;
	row[COL_ACCESS_SIZE] = sample->size;
	row[COL_STRIDE] = sample->stride;
	row[COL_CPU] = sample->core;
	stream->unsampled = 0;
	stream->holding = true;
	return true;
}

static bool add_unsampled(struct sim_receiver *receiver, const struct wire_unsampled *unsampled)
{
	struct sim_stream *stream = find_stream(receiver, unsampled->op);
	if (!stream)
		return false;
	*(stream->holding ? &stream->held[COL_PERIOD] : &stream->unsampled) += unsampled->count;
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
		.data_src = from->op == SIM_LOAD ? PERF_MEM_S(OP, LOAD) : PERF_MEM_S(OP, STORE),
		.accesses = from->total.accesses,
		.cost = from->total.cost,
	};
	vec_push(&sideband->totals, total);
	return true;
}

static bool add_mapping(const struct record *record, struct sideband *sideband)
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

static bool add_record(struct sim_receiver *receiver, const struct record *record,
		       struct sink *sink)
{
	if (receiver->heap && (record->header.kind == WIRE_EXEC || record->header.kind == WIRE_END))
		heap_tracker_forget(receiver->heap, record->header.pid);
	switch (record->header.kind) {
	case WIRE_HEAP:
		if (receiver->heap)
			heap_tracker_apply(receiver->heap, &record->body.heap, sink_sideband(sink));
		return receiver->heap;
	case WIRE_SAMPLE:
		return add_sample(receiver, record, sink);
	case WIRE_UNSAMPLED:
		return add_unsampled(receiver, &record->body.unsampled);
	case WIRE_TOTAL:
		return add_total(receiver, record, sink_sideband(sink));
	case WIRE_MAPPING:
		return add_mapping(record, sink_sideband(sink));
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
	u64_vec *pids = &receiver->unsettled;
	for (size_t i = pids->len; i--;)
		if (pids->at[i] == last.pid)
			pids->at[i] = pids->at[--pids->len];
	if ((pid_t)last.pid != receiver->command && last.kind != WIRE_END &&
	    last.kind != WIRE_BEFORE_EXEC && last.kind != WIRE_FAILED)
		vec_push(pids, last.pid);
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
	for (int op = 0; op < SIM_OPS; op++)
		release_held(&receiver->streams[op], sink);
}
