/* Records the allocations of what runs natively: a source around the source of samples.
 *
 * It hears of blocks from the shim, which it preloads and whose ring it owns, and from feeds. It
 * merges them with the samples by time, so that the tracker learns which blocks were touched. Until
 * there is a shim or a feed that has something to tell, it does nothing. */
#pragma once

#include "record/core/source.h"
#include "record/sources/heap/backlog.h"

/* Another way to hear of blocks. It embeds this as its first member. */
struct heap_feed {
	/* After the source of samples has started. May be NULL. */
	struct error *(*start)(struct heap_feed *feed, pid_t child, int epoll, struct sink *sink);
	/* Whether it has, or may soon have, anything to tell. That never ends. */
	bool (*is_active)(const struct heap_feed *feed);
	/* Adds at least all that happened until a time, of which the sink has shown everything. */
	void (*drain)(struct heap_feed *feed, uint64_t until, struct backlog *backlog,
		      struct sink *sink);
	void (*explain)(const struct heap_feed *feed, struct notes *notes);
	void (*destroy)(struct heap_feed *feed);
};

enum heap_shim {
	SHIM_NONE,
	SHIM_IF_POSSIBLE, /* the program uses <memrec.h>, and the user has not chosen */
	SHIM_ASKED_FOR,
};

struct heap_options {
	enum heap_shim shim;
	struct heap_feed *feeds[2]; /* each may be NULL */
};

/* Replaces *source by one that owns it and the feeds. */
struct error *heap_source_wrap(const struct heap_options *options, struct source **source);
