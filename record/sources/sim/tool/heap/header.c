/* MEMREC_ALLOC(), MEMREC_FREE() and MEMREC_NAME(). */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_aspacemgr.h>

#define MEMREC_DISABLE
#include "include/memrec.h"

enum { ARG_REQUEST, ARG_START, ARG_SIZE, ARG_NAME, ARG_SITE };

static void put_name(struct heap_event range, const HChar *given)
{
	HChar name[MEMREC_NAME_BYTES_ + 1] = "";
	for (SizeT i = 0;
	     i < MEMREC_NAME_BYTES_ &&
	     VG_(am_is_valid_for_client)((Addr)given + i, 1, VKI_PROT_READ) && given[i];
	     i++)
		name[i] = given[i];
	channel_put(tasks_header_at(WIRE_RANGE_NAME, channel_next(HEAP_EVENT_NS)), &range,
		    sizeof(range), name);
}

void header_hear_request(const UWord *args)
{
	struct heap_event event = { HEAP_UNCARVE, .start = args[ARG_START],
				    .size = args[ARG_SIZE] };
	if (!event.start)
		return;
	if (args[ARG_REQUEST] == MEMREC_NAME_) {
		put_name(event, (const HChar *)args[ARG_NAME]);
	} else if (options_settings()->heap) {
		if (args[ARG_REQUEST] == MEMREC_ALLOC_) {
			event.change = HEAP_CARVE;
			event.pool = args[ARG_SITE];
			event.stack = heap_put_stack(args[ARG_SITE]);
		}
		heap_put(event);
	}
}
