#include "record/pmu/collect.h"

struct delivery {
	struct collector *collector;
	const struct perf_decoder *decoder;
	struct sink *sink;
	size_t malformed;
};

/* Every planned event's samples begin with its ID, the instruction, the thread and the time. */
static bool is_twin(struct delivery *to, const struct perf_record *record, size_t event)
{
	struct cursor in = record->body;
	struct twin_sample sample = { .event = event, .cpu = to->collector->cpu };
	sample.id = cursor_u64(&in);
	cursor_take(&in, sizeof(uint64_t) + sizeof(uint32_t));
	sample.tid = cursor_u32(&in);
	sample.time = cursor_u64(&in);
	return !in.overrun && !twins_admit(to->collector->twins, &sample);
}

static bool deliver_sample(struct delivery *to, const struct perf_record *record)
{
	size_t event;
	if (!perf_record_event(to->decoder, record, &event))
		return false;
	return (to->collector->twins && is_twin(to, record, event)) ||
	       perf_decode_sample(&to->decoder->layouts.at[event], record,
				  sink_batch(to->sink, event));
}

static bool deliver_sideband(struct delivery *to, const struct perf_record *record)
{
	struct sideband *sideband = sink_sideband(to->sink);
	struct dropouts_mark before = dropouts_mark(sideband);
	size_t tasks = before.tasks;
	aux_observe(&to->collector->aux, to->decoder, record);
	bool sound = perf_decode_sideband(to->decoder, record, sideband);
	if (to->collector->dropouts)
		dropouts_observe(to->collector->dropouts, sideband, before);
	for (size_t i = before.losses; i < sideband->losses.len; i++)
		if (sideband->losses.at[i].kind == LOSS_RING)
			to->collector->lost += sideband->losses.at[i].count;
	if (to->collector->twins && record->type == PERF_RECORD_EXIT && sideband->tasks.len > tasks)
		twins_note_exit(to->collector->twins, sideband->tasks.at[tasks].tid,
				sideband->tasks.at[tasks].time);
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
