/* Opens and closes a run's window (window_state.h) for -D, --duration, --control and the program,
 * and has the source follow. */
#pragma once

#include "record/core/control.h"
#include "record/core/source.h"
#include "record/os/target.h"

struct window_control {
	const struct target *target;
	void (*tell)(const char *text); /* for what the user must hear at once */
	struct control control;
	struct source *source;
	struct sink *sink;
	struct window_state own, *state; /* the source's, if it has one */
	uint64_t begun_at;		 /* 0 while the source is starting */
	const char *ended_by;		 /* "--duration", say; NULL until then */
};

#define WINDOW_CONTROL_NONE ((struct window_control){ .control = CONTROL_NONE })

struct error *window_control_init(struct window_control *window, const struct target *target,
				  void (*tell)(const char *text), int epoll);
void window_control_deinit(struct window_control *window);

/* For each run, once its source has started and before its command does. */
void window_control_begin(struct window_control *window, struct source *source, struct sink *sink);
/* When this returns, the source has made the change. Call it from the session's loop, and not from
 * within a source. */
struct error *window_control_ask(struct window_control *window, enum window_request request);
/* Does what is due, and what --control has been told. Does not block. */
struct error *window_control_tick(struct window_control *window);
/* For how long nothing is due, up to `most_ms`. */
int window_control_patience(const struct window_control *window, int most_ms);
/* At the end of a run: gives the sink's outcome the windows, unless all of it was recorded. */
void window_control_end(struct window_control *window);
