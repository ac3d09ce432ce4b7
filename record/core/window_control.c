#include "record/core/window_control.h"

#include "fmt/trace/outcome.h"

enum { MS = 1000 * 1000, COMMANDS_PER_TICK = 64 };

#define NEVER UINT64_MAX

struct error *window_control_init(struct window_control *window, const struct target *target,
				  void (*tell)(const char *text), int epoll)
{
	window->target = target;
	window->tell = tell;
	return target->control ? error_wrap(control_open(&window->control, target->control, epoll),
					    "--control")
			       : NULL;
}

void window_control_deinit(struct window_control *window)
{
	control_deinit(&window->control);
}

void window_control_begin(struct window_control *window, struct source *source, struct sink *sink)
{
	uint64_t now = monotonic_ns();
	window->source = source;
	window->sink = sink;
	window->state = source->window ?: &window->own;
	window->begun_at = source->is_starting ? 0 : now;
	window_state_init(window->state, window->target->delay_ms, now);
}

struct error *window_control_ask(struct window_control *window, enum window_request request)
{
	struct source *source = window->source;
	union window_word old = window_state_read(window->state);
	window_state_ask(window->state, request, monotonic_ns());
	if (source->window)
		return NULL;
	union window_word now = window_state_read(window->state);
	bool was_open = window_word_is_open(old), is_open = window_word_is_open(now);
	bool discards = now.epoch != old.epoch;
	struct error *err = NULL;
	if (was_open && (discards || !is_open))
		err = source->set_window(source, WINDOW_CLOSES, window->sink);
	if (discards) {
		err = error_first(err, source->set_window(source, WINDOW_DISCARDS, window->sink));
		sink_discard(window->sink);
	}
	if (is_open && (discards || !was_open))
		err = error_first(err, source->set_window(source, WINDOW_OPENS, window->sink));
	return err;
}

static uint64_t end_of_delay(const struct window_control *window)
{
	return window->begun_at && window_state_read(window->state).flags & WINDOW_DELAYED &&
			       !window->ended_by
		       ? window->begun_at + (uint64_t)window->target->delay_ms * MS
		       : NEVER;
}

/* It counts from the first opening. */
static uint64_t end_of_duration(const struct window_control *window)
{
	uint64_t start = window->state->spans[0].start, duration = window->target->duration_ns;
	return duration && window->begun_at && !window->ended_by && start &&
			       window_state_read(window->state).openings
		       ? MAX(start, window->begun_at) + duration
		       : NEVER;
}

int window_control_patience(const struct window_control *window, int most_ms)
{
	uint64_t due = MIN(end_of_delay(window), end_of_duration(window)), now = monotonic_ns();
	return due <= now ? 0 : (int)MIN((due - now) / MS + 1, (uint64_t)most_ms);
}

static struct error *end_for_good(struct window_control *window, const char *cause)
{
	window->ended_by = window->ended_by ?: cause;
	return window_control_ask(window, WINDOW_END);
}

static struct error *obey(struct window_control *window, enum control_command command)
{
	struct error *err = NULL;
	bool refused = command == CONTROL_OTHER || (command == CONTROL_ENABLE && window->ended_by);
	if (refused) {
		SCOPED(free_ptr)
		char *text = xasprintf("--control: '%s' was refused: %s", window->control.line,
				       command == CONTROL_ENABLE
					       ? "the recording has ended"
					       : "the commands are enable, disable, ping and stop, "
						 "each for all events");
		window->tell(text);
	} else if (command == CONTROL_STOP) {
		err = end_for_good(window, "--control's stop");
	} else if (command != CONTROL_PING) {
		err = window_control_ask(window, command == CONTROL_ENABLE ? WINDOW_ENABLE
									   : WINDOW_DISABLE);
	}
	control_answer(&window->control, !refused && !err);
	return err;
}

struct error *window_control_tick(struct window_control *window)
{
	uint64_t now = monotonic_ns();
	if (!window->begun_at && !window->source->is_starting)
		window->begun_at = now;
	if (now >= end_of_delay(window))
		TRY(window_control_ask(window, WINDOW_DELAY_ENDS));
	if (now >= end_of_duration(window))
		TRY(end_for_good(window, "--duration"));
	enum control_command command;
	for (int i = 0; i < COMMANDS_PER_TICK && control_next(&window->control, &command); i++)
		TRY(obey(window, command));
	return NULL;
}

static const char *why_never_open(const struct window_control *window, union window_word word)
{
	if (word.flags & WINDOW_DELAYED)
		return "the recording ended before the delay (-D) did";
	if (word.epoch)
		return "it stayed closed after the program had discarded what came before";
	if (window->target->control)
		return "--control was not told to enable, and the program did not call "
		       "MEMREC_START()";
	return "-D -1 waits for MEMREC_START() or for --control's enable, and neither came "
	       "(callgrind's "
	       "requests work only with --source sim alone)";
}

/* Processes that are killed in the midst of a change can leave any times. */
static void store_spans(struct window_control *window, union window_word word, uint64_t now)
{
	const struct window_state *state = window->state;
	size_t spans = MIN(word.openings, (uint32_t)WINDOW_SPANS);
	bool is_open = window_word_is_open(word);
	uint64_t rest = state->length + (is_open ? now : 0);
	for (size_t i = 0; i < spans; i++) {
		bool is_last = i + 1 == spans;
		uint64_t start = state->spans[i].start, first = state->spans[0].start;
		uint64_t end = is_last && is_open ? now : state->spans[i].end;
		struct recorded_window row = {
			.simulated = window->source->window != NULL,
			.origin = MIN(window->begun_at, first),
			.start = start,
			.end = MAX(start, end),
			.count = is_last ? word.openings - i : 1,
			.causes = (word.flags & WINDOW_BY_PROGRAM ? WINDOW_CAUSE_PROGRAM : 0) |
				  (word.flags & WINDOW_FROM_OUTSIDE ? WINDOW_CAUSE_OUTSIDE : 0),
		};
		row.length = row.count > 1 ? MIN(rest, row.end - start) : row.end - start;
		rest -= row.length;
		vec_push(&sink_outcome(window->sink)->windows, row);
	}
}

void window_control_end(struct window_control *window)
{
	union window_word word = window_state_read(window->state);
	bool is_whole = !window->target->delay_ms && !word.epoch && word.openings == 1 &&
			window_word_is_open(word);
	if (!word.openings)
		outcome_add_gap(sink_outcome(window->sink), OUTCOME_NO_WINDOW,
				"the window never opened%s, so nothing was recorded: %s",
				window->source->is_rerun ? " in the second run" : "",
				why_never_open(window, word));
	else if (!is_whole)
		store_spans(window, word, monotonic_ns());
}
