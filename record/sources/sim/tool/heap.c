/* Answers the allocation shim: adds the callers and the time to its events, and sends them on. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_libcfile.h>

static ULong stack_salt, sent_stacks[HEAP_SENT_STACKS];
static Bool shim_started;

Bool heap_is_shim(Addr code)
{
	const NSegment *segment = options_settings()->heap ? VG_(am_find_nsegment)(code) : NULL;
	const HChar *path = segment ? VG_(am_get_filename)(segment) : NULL;
	return path && VG_(strcmp)(VG_(basename)(path), HEAP_SHIM_NAME) == 0;
}

static void put(struct heap_event event)
{
	struct wire_header header = tasks_header_at(WIRE_HEAP, channel_next(HEAP_EVENT_NS));
	event.pid = header.pid;
	event.time = header.time;
	channel_put(header, &event, sizeof(event), NULL);
}

static ULong put_stack(void)
{
	uint64_t frames[HEAP_STACK_DEPTH];
	UInt depth = calls_list(frames, HEAP_STACK_DEPTH);
	ULong id = heap_stack_id(stack_salt, frames, depth);
	if (sent_stacks[id % HEAP_SENT_STACKS] != id)
		for (UInt i = 0; i < depth; i++)
			put((struct heap_event){
				.change = HEAP_FRAME, .start = frames[i], .size = i, .stack = id });
	sent_stacks[id % HEAP_SENT_STACKS] = id;
	return id;
}

Bool heap_answer_shim(Addr request, UWord *result)
{
	if (!options_settings()->heap)
		return False;
	struct heap_event event = *(const struct heap_event *)request;
	if (event.change == HEAP_START) {
		shim_started = True;
		heap_code_changed();
	}
	if (heap_has_stack(event.change))
		event.stack = put_stack();
	put(event);
	*result = 1;
	return True;
}

void heap_code_changed(void)
{
	stack_salt++;
}

void heap_replaced(Addr start, SizeT size)
{
	if (shim_started)
		put((struct heap_event){ .change = HEAP_UNMAP, .start = start, .size = size });
}

void heap_forked(void)
{
	heap_code_changed();
	if (shim_started)
		put((struct heap_event){ .change = HEAP_FORKED });
}
