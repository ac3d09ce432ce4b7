#include "record/sources/pmu/aux.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* Room is given back in steps, so that the CPU can go on writing during a long drain. */
enum { RELEASE_BYTES = 1 << 16 };

/* Read once, before any sample: a short counter converts rightly only after the page's epoch. */
static struct counter_clock read_clock(const volatile struct perf_event_mmap_page *control)
{
	struct counter_clock clock;
	uint32_t version;
	do {
		version = __atomic_load_n(&control->lock, __ATOMIC_ACQUIRE);
		clock = (struct counter_clock){
			.shift = control->time_shift,
			.mult = control->cap_user_time_zero ? control->time_mult : 0,
			.zero = control->time_zero,
			.cycles = control->time_cycles,
			.mask = control->cap_user_time_short ? control->time_mask : 0,
		};
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
	} while (version & 1 || version != control->lock);
	return clock;
}

void aux_init(struct aux *aux, struct perf_event_mmap_page *control, const uint8_t *data,
	      struct aux_owner owner)
{
	*aux = (struct aux){ .control = control,
			     .data = data,
			     .size = control->aux_size,
			     .event = owner.event,
			     .spe = { .midr = owner.midr,
				      .known_events = owner.known_events,
				      .period = spe_period(owner.period),
				      .cpu = owner.cpu,
				      .tid = VALUE_UNKNOWN,
				      .clock = read_clock(control),
				      .schedule = &aux->schedule },
			     .stream = { .position = control->aux_tail },
			     .mark = control->aux_tail };
	schedule_init(&aux->schedule);
}

int aux_map(struct aux *aux, const struct ring *ring, int fd, size_t size, struct aux_owner owner)
{
	off_t offset = sysconf(_SC_PAGESIZE) + (off_t)ring->size;
	ring->control->aux_offset = offset;
	ring->control->aux_size = size;
	/* Writable, or the CPU would overwrite what we have not read. */
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
	if (data == MAP_FAILED)
		return errno;
	aux_init(aux, ring->control, data, owner);
	aux->mapped = true;
	return 0;
}

void aux_deinit(struct aux *aux)
{
	if (aux->mapped)
		munmap((void *)aux->data, aux->size);
	if (aux->control)
		schedule_deinit(&aux->schedule);
	*aux = (struct aux){ 0 };
}

uint64_t aux_now(const struct aux *aux UNUSED)
{
#ifdef __aarch64__
	uint64_t ticks;
	/* The barriers keep the read in its place among the caller's reads of other clocks. */
	__asm__ volatile("isb; mrs %0, cntvct_el0; isb" : "=r"(ticks) : : "memory");
	return counter_clock_time(&aux->spe.clock, ticks);
#else
	return VALUE_UNKNOWN;
#endif
}

void aux_mark(struct aux *aux)
{
	if (aux->control)
		aux->mark = __atomic_load_n(&aux->control->aux_head, __ATOMIC_ACQUIRE);
}

void aux_observe(struct aux *aux, const struct perf_decoder *decoder,
		 const struct perf_record *record)
{
	if (!aux->control)
		return;
	uint64_t flags = perf_aux_flags(record);
	aux->told_cuts += (flags & PERF_AUX_FLAG_PARTIAL) != 0;
	aux->stopped |= flags & PERF_AUX_FLAG_TRUNCATED || record->type == PERF_RECORD_LOST;
	schedule_add_record(&aux->schedule, decoder, record, aux->spe.cpu);
}

static void report_damage(struct aux *aux, struct sink *sink)
{
	uint64_t told = MIN(aux->told_cuts, aux->stream.damage);
	if (aux->stream.damage > told)
		vec_push(&sink_sideband(sink)->losses,
			 (struct loss){ .kind = LOSS_TRUNCATED,
					.count = aux->stream.damage - told,
					.event = aux->event });
	aux->told_cuts -= told;
	aux->stream.damage = 0;
}

static void decode(struct aux *aux, struct cursor in, struct sink *sink)
{
	uint64_t values[COLUMN_COUNT] = { [COL_TIME] = 0 };
	for (struct spe_record record; spe_stream_next(&aux->stream, &in, &record);)
		if (spe_sample(&aux->spe, &record, values))
			batch_push(sink_batch(sink, aux->event), values);
	/* Samples without times have no use for any turn. */
	schedule_forget(&aux->schedule, values[COL_TIME]);
}

enum aux_need aux_drain(struct aux *aux, struct sink *sink)
{
	if (!aux->control)
		return AUX_NEEDS_NOTHING;
	struct spe_stream *stream = &aux->stream;
	enum aux_need need = stream->position != aux->mark ? AUX_NEEDS_ENABLE : AUX_NEEDS_NOTHING;
	if (aux->stopped)
		need = AUX_NEEDS_RESTART;
	aux->stopped = false;
	if (aux->mark - stream->position > aux->size) {
		stream->damage++;
		spe_stream_restart(stream, aux->mark);
	}
	do {
		size_t offset = stream->position & (aux->size - 1);
		size_t size = MIN(aux->mark - stream->position, aux->size - offset);
		decode(aux, cursor_le(aux->data + offset, MIN(size, RELEASE_BYTES)), sink);
		/* The ABI asks for a full barrier between reading the data and freeing it. */
		__atomic_thread_fence(__ATOMIC_SEQ_CST);
		__atomic_store_n(&aux->control->aux_tail, stream->position, __ATOMIC_RELEASE);
	} while (stream->position != aux->mark);
	report_damage(aux, sink);
	return need;
}

void aux_settle(struct aux *aux, struct sink *sink)
{
	spe_stream_restart(&aux->stream, aux->stream.position);
	report_damage(aux, sink);
}
