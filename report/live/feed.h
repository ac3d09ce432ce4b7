/* A trace that is still being written, read into a window: from a file, from a pipe, or from a
 * memrec of our own. One thread at a time. */
#pragma once

#include "fmt/native/stream.h"
#include "report/live/recorder.h"
#include "report/live/window.h"

struct feed {
	struct buffer name;
	int fd;		 /* -1 once nothing more will come */
	bool is_file;	 /* so its end is only the end so far */
	bool is_ours;	 /* it comes from the recorder */
	bool is_behind;	 /* a file has more than was read */
	uint64_t offset; /* how much was read */
	struct recorder recorder;
	struct chunk_stream stream;
	struct window window;
	uint64_t sampled_at;   /* monotonic_ns() when samples last came */
	uint64_t search_at;    /* likewise: when next to look for tasks that ended unseen */
	struct error *failure; /* why it broke off */
};

/* `feed` is deinitialized whether or not this fails. `*grows` is false for a file that is finished
 * or in another format, of which nothing is then read. */
struct error *feed_open(struct feed *feed, const struct settings *settings, bool *grows);
void feed_deinit(struct feed *feed);

/* Takes a bounded amount, waiting at most so long for it. */
void feed_read(struct feed *feed, int most_ms);

static inline bool feed_is_over(const struct feed *feed)
{
	return feed->fd < 0;
}

/* Whether the trace shows that the threads that memrec attached to have all ended. */
bool feed_target_has_ended(const struct feed *feed);
