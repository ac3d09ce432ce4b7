#include "report/provenance/bias.h"

#include <inttypes.h>

#define NOT_OF_ALL ", so these are not shares of all accesses."

static const char *const effects[SAMPLE_FILTERS] = {
	[SAMPLED_L3_MISSES] = "l3missonly filtered the samples: it kept only L3 misses",
	[SAMPLED_STREAMING_STORES] = "strmst filtered the samples: it kept only streaming stores",
	[SAMPLED_BY_SPE_EVENTS] =
		"An event_filter kept only the operations with, or without, certain events",
	[SAMPLED_BY_SPE_SOURCE] = "A data_src_filter kept only the loads from certain sources",
	[SAMPLED_BY_THRESHOLD] = "A threshold filters the instructions by how long they take",
	[SAMPLED_BY_OUTCOME] =
		"This event is a filter: it samples only one kind of access, such as misses",
};

static void put_filter(const struct event *event, enum sampler sampler, enum sample_filter filter,
		       struct buffer *out)
{
	if (filter == SAMPLED_SLOW_LOADS)
		buffer_printf(out,
			      "ldlat=%" PRIu64
			      " hid the fast loads: only slower ones were sampled, so these are "
			      "not shares of all loads. Record %s to see them all.",
			      event->min_latency,
			      sampler == SAMPLER_IBS ? "without it" : "with --ldlat 3");
	else if (filter == SAMPLED_SLOW_OPERATIONS)
		buffer_printf(out,
			      "min_latency=%" PRIu64 " (--ldlat) hid the fast loads and stores: "
			      "only slower ones were sampled" NOT_OF_ALL,
			      event->min_latency);
	else
		buffer_printf(out, "%s" NOT_OF_ALL, effects[filter]);
}

const char *bias_describe(const struct dataset *dataset, const struct event *event,
			  struct arena *arena)
{
	struct event_sampling sampling = dataset_sampling(dataset, event);
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	bits_for_each(filter, sampling.filters) {
		buffer_puts(&text, text.len ? " " : "");
		put_filter(event, sampling.sampler, filter, &text);
	}
	/* Samples of other cycle events have no level and no latency, and are taken for time. */
	if (sampling.unit == PERIOD_CYCLES && sampling.sampler == SAMPLER_IBS &&
	    event_has(event, CAP_LEVELS))
		buffer_printf(
			&text,
			"%sIts periods count cycles (cnt_ctl=0), so shares favour the operations "
			"that follow a stall, and period and cost serve only to compare.",
			text.len ? " " : "");
	return text.len ? arena_strdup(arena, buffer_str(&text)) : NULL;
}
