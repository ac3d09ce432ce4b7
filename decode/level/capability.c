#include "decode/level/capability.h"

#include <linux/perf_event.h>

static const unsigned by_column[COLUMN_COUNT] = {
	[COL_DATA_SRC] = CAP_LEVELS,	    [COL_MMCRA] = CAP_LEVELS | CAP_LEVELS_FROM_CODE,
	[COL_WEIGHT1] = CAP_LATENCY,	    [COL_ADDR] = CAP_DATA_ADDRESS,
	[COL_STRIDE] = CAP_STRIDES,	    [COL_ADDR_KIND] = CAP_STALLS,
	[COL_DURATION] = CAP_MODELLED_TIME,
};

static bool is_clock(const struct event *event)
{
	return event->type == PERF_TYPE_SOFTWARE && event->columns & BIT(COL_PERIOD) &&
	       (event->config == PERF_COUNT_SW_CPU_CLOCK ||
		event->config == PERF_COUNT_SW_TASK_CLOCK);
}

unsigned event_capabilities(const struct event *event)
{
	unsigned found = event_promises_exact_ip(event) ? CAP_EXACT_IP : 0;
	bits_for_each(column, event->columns & ALL_COLUMNS)
		found |= by_column[column];
	/* Of such a sample's data_src, only the operation is known. */
	if (found & CAP_STALLS || event->provenance == FROM_TIMER)
		return (found & ~(CAP_LEVELS | CAP_LATENCY | CAP_EXACT_IP)) | CAP_PLAIN_DATA_SRC |
		       (is_clock(event) ? CAP_CLOCK : 0);
	/* The kernel gives its own events a data_src if asked, but an empty one. */
	if (event->provenance == FROM_SOFTWARE)
		return (found & ~CAP_LEVELS) | CAP_EXACT_IP | (is_clock(event) ? CAP_CLOCK : 0);
	if (event->provenance == FROM_SIMULATOR)
		return found | CAP_EXACT_IP | CAP_PLAIN_DATA_SRC | CAP_PREFETCH_MARKS |
		       CAP_MODELLED_CONTENTION | CAP_DECLARED_STACKS;
	return found;
}
