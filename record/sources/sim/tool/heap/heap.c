/* Adds the callers and the time to heap events, the shim's and the tool's own, and sends them on.
 *
 * Most blocks are freed at once, and while the process skips no sample can touch them. So the
 * latest allocations are then held back, and one that is freed meanwhile is never told of. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_libcfile.h>
#include <pub_tool_machine.h>
#include <pub_tool_threadstate.h>

static ULong stack_salt, sent_stacks[HEAP_SENT_STACKS];
static Bool begun, shim_started;
static struct heap_event last_fork;

enum { MOST_HELD = 32 };
/* A ring. Those that were freed have a `start` and a `size` of 0. */
static struct held {
	ULong start, size, stack;
} held[MOST_HELD];
static ULong oldest_held, next_held;

Bool heap_is_shim(Addr code)
{
	const NSegment *segment = options_settings()->heap ? VG_(am_find_nsegment)(code) : NULL;
	const HChar *path = segment ? VG_(am_get_filename)(segment) : NULL;
	return path && VG_(strcmp)(VG_(basename)(path), HEAP_SHIM_NAME) == 0;
}

static void send(struct heap_event event)
{
	struct wire_header header = tasks_header_at(WIRE_HEAP, channel_next(HEAP_EVENT_NS));
	event.pid = header.pid;
	event.time = header.time;
	channel_put(header, &event, sizeof(event), NULL);
}

static void send_oldest_held(void)
{
	const struct held *block = &held[oldest_held++ % MOST_HELD];
	if (block->start)
		send((struct heap_event){ HEAP_ALLOC, .start = block->start, .size = block->size,
					  .stack = block->stack });
}

void heap_send_held(void)
{
	while (oldest_held < next_held)
		send_oldest_held();
}

static void hold(const struct heap_event *event)
{
	if (next_held - oldest_held == MOST_HELD)
		send_oldest_held();
	held[next_held++ % MOST_HELD] = (struct held){ event->start, event->size, event->stack };
}

/* False if memrec must hear of it. It may overtake the held blocks that it does not concern. */
static Bool free_held(Addr start)
{
	for (ULong i = next_held; i-- > oldest_held;) {
		struct held *block = &held[i % MOST_HELD];
		if (block->start == start) {
			*block = (struct held){ 0 };
			while (next_held > oldest_held && !held[(next_held - 1) % MOST_HELD].start)
				next_held--;
			return True;
		}
		if (start - block->start < block->size)
			heap_send_held();
	}
	return False;
}

static void put(struct heap_event event)
{
	if (event.change == HEAP_ALLOC && event.start && !event.old && window_skips()) {
		hold(&event);
	} else if (event.change != HEAP_FREE) {
		heap_send_held();
		send(event);
	} else if (!free_held(event.start)) {
		send(event);
	}
}

void heap_begin(void)
{
	if (!begun)
		put((struct heap_event){ .change = HEAP_START });
	begun = True;
}

/* Nothing tells when a pool's block on a stack ends, and the next frames there would get its name.
 */
static Bool is_on_stack(Addr addr)
{
	ThreadId id = VG_(get_running_tid)();
	Addr top = VG_(thread_get_stack_max)(id), depth = top - VG_(get_SP)(id);
	return depth <= VG_(thread_get_stack_size)(id) && top - addr <= depth;
}

void heap_put(struct heap_event event)
{
	heap_begin();
	if (event.change != HEAP_CARVE || !is_on_stack(event.start))
		put(event);
}

ULong heap_put_stack(Addr site)
{
	heap_begin();
	uint64_t frames[HEAP_STACK_DEPTH] = { site };
	UInt depth = site != 0;
	depth += calls_list(frames + depth, HEAP_STACK_DEPTH - depth);
	/* <memrec.h> asks from a function of its own, so its site is also the first caller. */
	if (site && depth > 1 && frames[1] == site)
		depth = calls_list(frames, HEAP_STACK_DEPTH);
	ULong id = heap_stack_id(stack_salt, frames, depth);
	if (sent_stacks[id % HEAP_SENT_STACKS] != id)
		for (UInt i = 0; i < depth; i++)
			put((struct heap_event){ .change = HEAP_FRAME,
						 .start = frames[i],
						 .size = i,
						 .old = site != 0,
						 .stack = id });
	sent_stacks[id % HEAP_SENT_STACKS] = id;
	return id;
}

Bool heap_answer_shim(Addr request, UWord *result)
{
	if (!options_settings()->heap)
		return False;
	struct heap_event event = *(const struct heap_event *)request;
	*result = 1;
	if (event.change == HEAP_START) {
		shim_started = True;
		heap_begin();
	} else if (!heap_has_stack(event.change)) {
		if (event.change != HEAP_OWN_MALLOC || !watches_have_malloc())
			heap_put(event);
	} else if (!allocators_are_inside()) {
		event.stack = heap_put_stack(0);
		heap_put(event);
	}
	return True;
}

Bool heap_shim_has_started(void)
{
	return shim_started;
}

void heap_code_changed(void)
{
	stack_salt++;
}

void heap_replaced(Addr start, SizeT size)
{
	if (begun)
		put((struct heap_event){ .change = HEAP_UNMAP, .start = start, .size = size });
}

void heap_before_fork(void)
{
	last_fork =
		(struct heap_event){ HEAP_FORKING, .start = channel_next(1), .old = VG_(getpid)() };
	if (begun)
		put(last_fork);
}

void heap_forked(void)
{
	heap_code_changed();
	last_fork.change = HEAP_FORKED;
	if (begun)
		put(last_fork);
}
