#include "fmt/perf_data/auxtrace.h"

#include "base/file.h"
#include "base/human.h"
#include "fmt/perf_abi/abi.h"

enum { BLOCK_BYTES = 1 << 18, PIECE_ALIGNMENT = 8 };
enum { KIND_SPE = 4, FIRST_SPE_INFO_BYTES = 16 };
enum { CORE_MIDR, CORE_PMU_TYPE, CORE_LEAST_PERIOD, CORE_KNOWN_EVENTS, CORE_VALUES };

#define CORE_MAGIC UINT64_C(0x1010101010101010)

static const char *const kind_names[] = {
	[1] = "Intel PT",	[2] = "Intel BTS",     [3] = "CoreSight",
	[KIND_SPE] = "Arm SPE", [5] = "s390 sampling", [6] = "HiSilicon PTT",
};

void auxtrace_init(struct auxtrace *aux)
{
	*aux = (struct auxtrace){ .pmu_type = VALUE_UNKNOWN };
	rowmap_init(&aux->cores, 1, CORE_VALUES);
	schedule_init(&aux->schedule);
}

void auxtrace_deinit(struct auxtrace *aux)
{
	rowmap_deinit(&aux->cores);
	schedule_deinit(&aux->schedule);
	vec_deinit(&aux->pieces);
	vec_deinit(&aux->blocks);
}

/* Up to perf 6.12 this is the PMU's type and a flag. Later it is a header, then a list of CPUs. */
static void take_spe_info(struct auxtrace *aux, struct cursor *in)
{
	if (cursor_left(in) <= FIRST_SPE_INFO_BYTES) {
		aux->pmu_type = cursor_u64(in);
		return;
	}
	struct cursor header = *in;
	cursor_u64(&header); /* the version */
	cursor_skip(in, cursor_u64(&header), sizeof(uint64_t));
	aux->pmu_type = cursor_u64(&header);
	while (cursor_left(in) && cursor_u64(in) == CORE_MAGIC) {
		uint64_t cpu = cursor_u64(in), words = cursor_u64(in);
		struct cursor values = *in;
		cursor_skip(in, words, sizeof(uint64_t));
		for (size_t i = 0; i < MIN(words, CORE_VALUES) && words > CORE_PMU_TYPE; i++)
			rowmap_at(&aux->cores, &cpu)[i] = cursor_u64(&values);
	}
}

static void take_clock(struct counter_clock *clock, struct cursor *in)
{
	*clock = (struct counter_clock){ .shift = cursor_u64(in) };
	clock->mult = cursor_u64(in);
	clock->zero = cursor_u64(in);
	if (!cursor_left(in)) /* as before perf 5.10 */
		return;
	clock->cycles = cursor_u64(in);
	uint64_t mask = cursor_u64(in);
	cursor_u8(in); /* cap_user_time_zero, without which perf writes no such record */
	clock->mask = cursor_u8(in) ? mask : 0;
}

bool auxtrace_add_record(struct auxtrace *aux, const struct perf_decoder *decoder,
			 const struct perf_record *record)
{
	struct cursor in = record->body;
	if (record->type == RECORD_AUXTRACE_INFO) {
		aux->kind = cursor_u32(&in);
		cursor_u32(&in);
		if (aux->kind == KIND_SPE)
			take_spe_info(aux, &in);
	} else if (record->type == RECORD_TIME_CONV) {
		take_clock(&aux->clock, &in);
	} else if (aux->kind == KIND_SPE) {
		aux->told_cuts += (perf_aux_flags(record) & PERF_AUX_FLAG_PARTIAL) != 0;
		schedule_add_record(&aux->schedule, decoder, record, VALUE_UNKNOWN);
	}
	return !in.overrun;
}

bool auxtrace_add_piece(struct auxtrace *aux, const struct perf_record *record, int fd,
			uint64_t offset, uint64_t size)
{
	struct cursor in = record->body;
	struct aux_piece piece = { .fd = fd, .offset = offset, .size = size };
	cursor_u64(&in); /* the size */
	piece.position = cursor_u64(&in);
	cursor_u64(&in); /* the counter when perf copied it */
	piece.stream = cursor_u32(&in);
	uint64_t tid = perf_take_id(&in);
	piece.cpu = perf_take_id(&in);
	/* For a CPU's buffer perf gives the command's first thread, whoever ran. */
	piece.tid = piece.cpu == VALUE_UNKNOWN ? tid : VALUE_UNKNOWN;
	if (!in.overrun && size)
		vec_push(&aux->pieces, piece);
	return !in.overrun;
}

/* The first event of that PMU, or else of any SPE PMU; NULL if there is none. */
static struct event *find_event(const struct sideband *sideband, uint64_t pmu_type)
{
	vec_for_each(event, &sideband->events)
		if (event->type == pmu_type)
			return event;
	vec_for_each(event, &sideband->events)
		if (str_starts(event->pmu, "arm_spe"))
			return event;
	return NULL;
}

static struct aux_block describe_piece(const struct auxtrace *aux, const struct aux_piece *piece,
				       struct sideband *sideband)
{
	const uint64_t *core = rowmap_get(&aux->cores, &piece->cpu);
	struct event *event = core ? find_event(sideband, core[CORE_PMU_TYPE]) : NULL;
	if (!event)
		event = find_event(sideband, aux->pmu_type);
	event->columns = spe_columns(event->config) & ~(aux->clock.mult ? 0 : BIT(COL_TIME));
	return (struct aux_block){
		.fd = piece->fd,
		.event = event - sideband->events.at,
		.spe = { .midr = core ? core[CORE_MIDR] : spe_midr(sideband->machine.cpuid),
			 .known_events = core ? core[CORE_KNOWN_EVENTS] : 0,
			 .period = spe_period(event->period),
			 .cpu = piece->cpu,
			 .tid = piece->tid,
			 .clock = aux->clock,
			 .schedule = &aux->schedule },
	};
}

static struct error *walk_piece(struct auxtrace *aux, const struct aux_piece *piece,
				struct sideband *sideband, struct spe_stream *stream)
{
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	struct aux_block block = describe_piece(aux, piece, sideband);
	for (uint64_t done = 0; done < piece->size; done += block.size) {
		block.offset = piece->offset + done;
		block.size = MIN(piece->size - done, BLOCK_BYTES);
		block.start = *stream;
		vec_push(&aux->blocks, block);
		TRY(file_read_at(block.fd, block.offset, block.size, &bytes));
		struct cursor in = cursor_le(bytes.data, bytes.len);
		for (struct spe_record record; spe_stream_next(stream, &in, &record);)
			continue;
	}
	return NULL;
}

static struct error *walk_streams(struct auxtrace *aux, struct sideband *sideband, uint64_t *damage)
{
	vec_sort(&aux->pieces, compare_u64_pairs);
	struct spe_stream stream = { .position = aux->pieces.at->position };
	vec_for_each(piece, &aux->pieces) {
		const struct aux_piece *next = piece == vec_last(&aux->pieces) ? NULL : piece + 1;
		/* perf pads a piece with zeros, and only the next one's position tells how many. */
		uint64_t excess = next ? piece->position + piece->size - next->position : 0;
		bool continued = next && next->stream == piece->stream &&
				 excess < MIN(PIECE_ALIGNMENT, piece->size);
		if (continued)
			piece->size -= excess;
		TRY(walk_piece(aux, piece, sideband, &stream));
		if (!continued)
			spe_stream_restart(&stream, next ? next->position : 0);
	}
	*damage = stream.damage;
	return NULL;
}

static void note_skipped(const struct auxtrace *aux, const struct trace *trace)
{
	uint64_t bytes = 0;
	vec_for_each(piece, &aux->pieces)
		bytes += piece->size;
	const char *name = aux->kind < ARRAY_LEN(kind_names) ? kind_names[aux->kind] : NULL;
	notes_add(trace->notes, "%s: skipped %s bytes of %s trace data: %s", trace->path,
		  human_count(bytes).text, name ? name : "unknown hardware",
		  aux->kind == KIND_SPE ? "the file lists no event for it"
					: "only Arm SPE is decoded");
}

struct error *auxtrace_finish(struct auxtrace *aux, struct trace *trace)
{
	struct sideband *sideband = &trace->sideband;
	if (!aux->pieces.len)
		return NULL;
	if (aux->kind != KIND_SPE || !find_event(sideband, aux->pmu_type)) {
		note_skipped(aux, trace);
		return NULL;
	}
	if (!aux->cores.len && !spe_midr(sideband->machine.cpuid))
		notes_add(trace->notes,
			  "%s does not name its CPU, so SPE's data sources cannot be read: levels "
			  "come from the cache events alone",
			  trace->path);
	vec_for_each(task, &sideband->tasks)
		schedule_add_thread(&aux->schedule, (struct thread_id){ task->pid, task->tid });
	schedule_sort(&aux->schedule);

	uint64_t damage = 0;
	TRY(walk_streams(aux, sideband, &damage));
	if (damage > aux->told_cuts)
		vec_push(&sideband->losses, (struct loss){ .kind = LOSS_TRUNCATED,
							   .count = damage - aux->told_cuts,
							   .event = VALUE_UNKNOWN });
	vec_deinit(&aux->pieces);
	return NULL;
}

struct error *auxtrace_scan(const struct trace *trace, const struct aux_block *block,
			    uint64_t columns, batch_fn *receive, void *context)
{
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	TRY(file_read_at(block->fd, block->offset, block->size, &bytes));
	if (bytes.len != block->size)
		return error_new(ERR_FORMAT, "%s changed while it was being read", trace->path);
	SCOPED(batch_deinit) struct batch batch;
	batch_init(&batch, block->event, columns & trace->sideband.events.at[block->event].columns,
		   SCAN_ROWS);
	struct spe_stream stream = block->start;
	struct cursor in = cursor_le(bytes.data, bytes.len);
	uint64_t values[COLUMN_COUNT] = { 0 };
	for (struct spe_record record; spe_stream_next(&stream, &in, &record);) {
		if (spe_sample(&block->spe, &record, values))
			batch_push(&batch, values);
		if (batch.rows == SCAN_ROWS) {
			TRY(receive(context, &batch));
			batch_clear(&batch);
		}
	}
	return batch.rows ? receive(context, &batch) : NULL;
}
