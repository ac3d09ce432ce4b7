#include "decode/level/capability.h"

static const unsigned by_column[COLUMN_COUNT] = {
	[COL_DATA_SRC] = CAP_LEVELS, [COL_MMCRA] = CAP_LEVELS | CAP_LEVELS_FROM_CODE,
	[COL_WEIGHT1] = CAP_LATENCY, [COL_ADDR] = CAP_DATA_ADDRESS,
	[COL_STRIDE] = CAP_STRIDES,  [COL_ACCESS_SIZE] = CAP_ACCESS_SIZES,
};

unsigned event_capabilities(const struct event *event)
{
	unsigned found = event_promises_exact_ip(event) ? CAP_EXACT_IP : 0;
	bits_for_each(column, event->columns & ALL_COLUMNS)
		found |= by_column[column];
	/* The kernel gives its own events a data_src if asked, but an empty one. */
	if (event->provenance == FROM_SOFTWARE)
		return (found & ~CAP_LEVELS) | CAP_EXACT_IP;
	if (event->provenance == FROM_SIMULATOR)
		return found | CAP_EXACT_IP | CAP_PLAIN_DATA_SRC | CAP_PREFETCH_MARKS |
		       CAP_MODELLED_CONTENTION | CAP_DECLARED_STACKS;
	return found;
}
