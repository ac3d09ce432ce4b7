#include "record/sources/pmu/collect.h"

struct delivery {
	struct collector *collector;
	const struct perf_decoder *decoder;
	struct sink *sink;
	size_t malformed;
};

/* Every planned event's samples begin with its ID, the instruction, the thread and the time. */
static bool is_duplicate(struct delivery *to, const struct perf_record *record, size_t event)
{
	struct cursor in = record->body;
	struct sample_copy sample = { .event = event, .cpu = to->collector->cpu };
	sample.id = cursor_u64(&in);
	cursor_take(&in, sizeof(uint64_t) + sizeof(uint32_t));
	sample.tid = cursor_u32(&in);
	sample.time = cursor_u64(&in);
	return !in.overrun && !duplicate_filter_admit(to->collector->duplicates, &sample);
}

static bool deliver_sample(struct delivery *to, const struct perf_record *record)
{
	size_t event;
	if (!perf_record_event(to->decoder, record, &event))
		return false;
	if (to->collector->drops_samples ||
	    (to->collector->duplicates && is_duplicate(to, record, event)))
		return true;
	if (sample_queue_takes(to->collector->queue, event))
		return sample_queue_add(to->collector->queue, event, record);
	return perf_decode_sample(&to->decoder->layouts.at[event], record,
				  sink_batch(to->sink, event));
}

static bool deliver_sideband(struct delivery *to, const struct perf_record *record)
{
	struct sideband *sideband = sink_sideband(to->sink);
	struct privileged_execs_mark before = privileged_execs_mark(sideband);
	aux_observe(&to->collector->aux, to->decoder, record);
	bool sound = perf_decode_sideband(to->decoder, record, sideband);
	if (to->collector->privileged)
		privileged_execs_observe(to->collector->privileged, sideband, before);
	for (size_t i = before.losses; i < sideband->losses.len; i++)
		if (sideband->losses.at[i].kind == LOSS_RING)
			to->collector->lost += sideband->losses.at[i].count;
	if (to->collector->duplicates && record->type == PERF_RECORD_EXIT &&
	    sideband->tasks.len > before.tasks)
		duplicate_filter_note_exit(to->collector->duplicates,
					   sideband->tasks.at[before.tasks].tid,
					   sideband->tasks.at[before.tasks].time);
	return sound;
}

static void deliver(void *context, const struct perf_record *record)
{
	struct delivery *to = context;
	to->malformed += !(record->type == PERF_RECORD_SAMPLE ? deliver_sample(to, record)
							      : deliver_sideband(to, record));
}

struct error *collector_drain(struct collector *collector, const struct perf_decoder *decoder,
			      struct sink *sink)
{
	struct delivery delivery = { .collector = collector, .decoder = decoder, .sink = sink };
	aux_mark(&collector->aux);
	TRY(ring_drain(&collector->ring, deliver, &delivery));
	if (delivery.malformed)
		return error_new(ERR_FORMAT, "the kernel sent records that memrec cannot read, and "
					     "they are missing from the trace");
	return NULL;
}

void collector_settle(struct collector *collector, uint64_t total_lost, struct sink *sink)
{
	aux_settle(&collector->aux, sink);
	if (total_lost <= collector->lost)
		return;
	enum loss_kind kind = ring_may_have_ended_full(&collector->ring) ? LOSS_RING : LOSS_SAMPLES;
	vec_push(&sink_sideband(sink)->losses, (struct loss){ .time = monotonic_ns(),
							      .kind = kind,
							      .count = total_lost - collector->lost,
							      .event = VALUE_UNKNOWN });
	collector->lost = total_lost;
}
