#include "record/pmu/collect.h"

struct delivery {
	struct collector *collector;
	const struct perf_decoder *decoder;
	struct sink *sink;
	size_t malformed;
};

static bool deliver_sample(struct delivery *to, const struct perf_record *record)
{
	size_t event;
	return perf_record_event(to->decoder, record, &event) &&
	       perf_decode_sample(&to->decoder->layouts.at[event], record,
				  sink_batch(to->sink, event));
}

static bool deliver_sideband(struct delivery *to, const struct perf_record *record)
{
	struct sideband *sideband = sink_sideband(to->sink);
	size_t first = sideband->losses.len;
	bool sound = perf_decode_sideband(to->decoder, record, sideband);
	for (size_t i = first; i < sideband->losses.len; i++)
		if (sideband->losses.at[i].kind == LOSS_RING)
			to->collector->lost += sideband->losses.at[i].count;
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
	TRY(ring_drain(&collector->ring, deliver, &delivery));
	if (delivery.malformed)
		return error_new(ERR_FORMAT, "the kernel sent records that memrec cannot read, and "
					     "they are missing from the trace");
	return NULL;
}

void collector_settle(struct collector *collector, uint64_t total_lost, struct sink *sink)
{
	if (total_lost <= collector->lost)
		return;
	vec_push(&sink_sideband(sink)->losses, (struct loss){ .time = monotonic_ns(),
							      .kind = LOSS_RING,
							      .count = total_lost - collector->lost,
							      .event = VALUE_UNKNOWN });
	collector->lost = total_lost;
}
