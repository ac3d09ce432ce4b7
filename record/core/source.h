/* A source of samples: perf events or the simulator.
 *
 * The session forks the command and holds it before exec, starts the source, lets the command go,
 * drains the source until the command ends, and finishes it. All on one thread. A source embeds
 * this struct as its first member. What creates one sets it even if that fails, for the caller to
 * destroy. */
#pragma once

#include <sys/types.h>

#include "base/notes.h"
#include "record/core/link.h"
#include "record/core/sink.h"
#include "record/core/window_state.h"

/* Hardware that keeps its samples back until its buffer fills, and times them by a clock of its
 * own. Both functions are for a source that has started. */
struct sample_buffer {
	/* That clock in nanoseconds, or VALUE_UNKNOWN. */
	uint64_t (*now)(void *context);
	/* Makes the next drain take all samples so far. It pauses the sampling, so call it seldom.
	 */
	void (*flush)(void *context);
	void *context; /* NULL if there is no such hardware */
};

enum window_change {
	WINDOW_OPENS,
	WINDOW_CLOSES,
	/* While it is closed: pass all to the sink, which is about to drop it, and count from 0. */
	WINDOW_DISCARDS,
};

struct source {
	/* What to execute in the command's place, and its environment. NULL changes nothing. */
	char *const *argv, *const *envp;
	int passed_fds[3]; /* those of its descriptors that `argv` is to inherit, and then 0 */
	/* `argv` has yet to get as far as the command. Never so where the exec itself tells. */
	bool is_starting;
	/* Its times are not by CLOCK_MONOTONIC. */
	bool has_own_clock;
	struct sample_buffer buffer;
	/* The session sets this, for a source that waits for a reader when it finishes. */
	struct stop_check stop;
	/* And this, if the trace already has a run of the command, with its machine and events. */
	bool is_rerun;
	/* Where the command's processes follow the window by themselves; else NULL. */
	struct window_state *window;

	/* Adds its events to the sink, and to `epoll` whatever tells that there is something to
	 * drain. `child` has not yet called exec; it is 0 without a command. */
	struct error *(*start)(struct source *source, pid_t child, int epoll, struct sink *sink);
	/* Takes what is there, without blocking. It is called at each tick too, even after a
	 * failure. */
	struct error *(*drain)(struct source *source, struct sink *sink);
	/* For a source without `window`. It starts open unless the target has a delay, and follows
	 * mappings, tasks and allocations all the time. */
	struct error *(*set_window)(struct source *source, enum window_change change,
				    struct sink *sink);
	/* Takes the rest. `status` is the command's, from waitpid(); `notes` are for the user,
	 * and are stored in the trace. What leaves a part of the run out goes to sink_outcome(). */
	struct error *(*finish)(struct source *source, int status, struct sink *sink,
				struct notes *notes);
	void (*destroy)(struct source *source);
};

static inline void source_destroy(struct source **source)
{
	if (*source)
		(*source)->destroy(*source);
	*source = NULL;
}

/* One for each run of the command. */
struct run_sources {
	struct source *first;
	struct source *second; /* the simulator, or NULL */
	struct link *link;     /* to the first run's programs, unless they are simulated */
};

static inline void run_sources_destroy(struct run_sources *sources)
{
	source_destroy(&sources->first);
	source_destroy(&sources->second);
	link_destroy(sources->link);
	sources->link = NULL;
}
