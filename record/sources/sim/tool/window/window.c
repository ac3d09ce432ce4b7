/* Makes this process follow the window, which all processes share with memrec.
 *
 * While it is closed the process skips: its code is translated again without the simulation, and
 * last_uses.c notes only enough to fill the caches when it opens. That change is slow, and a window
 * may open a million times. So after a closing the process first stays warm for a while: it is
 * simulated, and nothing is counted. The while grows whenever skipping has not paid. */
#include "record/sources/sim/tool/turns/peers.h"

#include <callgrind.h>

/* In blocks of code. */
enum {
	FIRST_WARMTH = 10 * SLICE_BLOCKS,
	WORTH_SKIPPING = 1000 * SLICE_BLOCKS,
	WARMTH_GROWTH = 4,
};
/* Sending the totals takes too long to do at every closing. */
enum { SETTLED_CLOSINGS = 8 };

static enum { COUNTING, WARM, SKIPPING } mode;
static UShort epoch;
static ULong mode_since, warmth = FIRST_WARMTH, closings;
static Bool is_settled, has_opened, may_open = True;

UShort window_epoch(void)
{
	return epoch;
}

Bool window_skips(void)
{
	return mode == SKIPPING;
}

Bool window_may_open(void)
{
	return may_open;
}

Bool window_is_open(void)
{
	return window_word_is_open(window_state_read(&peers->head.window));
}

/* So memrec knows whether anything is missing if the process is killed outright. */
static void tell(Bool settled)
{
	ULong word = is_settled = settled;
	channel_put(tasks_header(WIRE_SETTLED), &word, sizeof(word), NULL);
	channel_flush();
}

static void settle(void)
{
	if (is_settled)
		return;
	access_settle();
	tell(True);
}

/* The core has already chosen the thread's next block, so that must not get to run. */
static void translate_anew(ThreadId running)
{
	VG_(discard_translations)(VKI_PAGE_SIZE, -(ULong)VKI_PAGE_SIZE, "memrec's window");
	time_slices_cut(running, 0);
}

static void start_counting(ThreadId running)
{
	if (mode == SKIPPING) {
		if (closings && time_slices_blocks() - mode_since < WORTH_SKIPPING)
			warmth = VG_MIN(WARMTH_GROWTH * warmth, WORTH_SKIPPING);
		heap_send_held();
		last_uses_replay();
		time_slices_shorten();
		translate_anew(running);
	}
	if (!has_opened)
		samples_start_densely();
	if (is_settled)
		tell(False);
	access_count(True);
	has_opened = True;
	mode = COUNTING;
}

static void stop_counting(void)
{
	access_count(False);
	if (closings++ < SETTLED_CLOSINGS)
		settle();
	mode = WARM;
	mode_since = time_slices_blocks();
}

static void start_skipping(ThreadId running)
{
	settle();
	mode = SKIPPING;
	mode_since = time_slices_blocks();
	translate_anew(running);
}

/* Which node a page is on depends on who touched it first, and only the simulation knows that. */
static Bool can_skip(void)
{
	return !may_open || (model.geometry.nodes == 1 && last_uses_prepare());
}

void window_follow(ThreadId running)
{
	union window_word word = window_state_read(&peers->head.window);
	Bool is_open = window_word_is_open(word);
	if (word.epoch != epoch) {
		epoch = word.epoch;
		access_discard();
		tell(is_settled);
	}
	if (is_open && mode != COUNTING)
		start_counting(running);
	else if (!is_open && mode == COUNTING)
		stop_counting();
	may_open = !(word.flags & WINDOW_OVER);
	if (mode == WARM && (!may_open || time_slices_blocks() - mode_since >= warmth) &&
	    can_skip())
		start_skipping(running);
}

static void in_child(ThreadId id UNUSED)
{
	if (is_settled)
		tell(True);
}

void window_start(void)
{
	union window_word word = window_state_read(&peers->head.window);
	epoch = word.epoch;
	may_open = !(word.flags & WINDOW_OVER);
	VG_(atfork)(NULL, NULL, in_child);
	if (window_word_is_open(word))
		return;
	access_count(False);
	mode = can_skip() ? SKIPPING : WARM;
	tell(True);
}

/* This process follows as it resumes, before its next instruction. */
void window_ask(enum window_request request)
{
	window_state_ask(&peers->head.window, request, channel_now());
}

Bool window_answer_callgrind(UWord request)
{
	enum window_request meant;
	if (request == VG_USERREQ__START_INSTRUMENTATION)
		meant = WINDOW_START;
	else if (request == VG_USERREQ__STOP_INSTRUMENTATION)
		meant = WINDOW_STOP;
	else if (request == VG_USERREQ__TOGGLE_COLLECT)
		meant = WINDOW_TOGGLE;
	else if (request == VG_USERREQ__ZERO_STATS)
		meant = WINDOW_ZERO;
	else
		return False;
	if (peers->head.ignores_callgrind)
		peers->head.has_ignored_callgrind = True;
	else
		window_ask(meant);
	return True;
}
