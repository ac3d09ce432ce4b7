/* What the tool's processes know of each other: one table in memory that all of them map.
 *
 * peers.c gives each process a seat in it, shared_memory.c says which memory a seat has mapped, and
 * turns.c lets those that share some run one at a time. Any process may be killed or stopped at any
 * point, so no wait is without an end, and no half-made change can do more than blur a verdict. */
#pragma once

#include "record/sources/sim/tool/tool.h"

#include <stdatomic.h>

enum { PEER_SEATS = SIM_MAX_THREADS, PEER_SET_WORDS = 16 };

/* A bit for each piece of shared memory, by its hash. A false match costs only speed. */
struct memory_set {
	ULong words[PEER_SET_WORDS];
};

struct peer {
	_Atomic Int pid;     /* 0 if the seat is free */
	_Atomic Int tid;     /* of the thread that ran last; 0 for the first */
	_Atomic Int waiting; /* for its turn; a futex */
	_Atomic Bool away;   /* in a system call that may wait for others */
	_Atomic Bool young;  /* its program is still starting */
	_Atomic Bool skips;  /* it is outside the window, and takes no turns */
	/* Asking costs some microseconds, so one that stays asleep is asked about less often. */
	ULong next_look, gap;
	struct memory_set maps, writes;
};

/* Starts as zeros. */
struct peer_table {
	struct wire_table_head head;
	_Atomic UInt seats_used; /* no seat from here on was ever taken */
	_Atomic UInt changes;	 /* to the seats' sets */
	_Atomic UInt holder;	 /* the number of the seat whose turn it is, plus 1; or 0 */
	_Atomic ULong anonymous; /* counts the shared mappings without a file */
	struct peer seats[PEER_SEATS];
	/* The rest is the holder's. In `sharing`, each seat is a thread. */
	ULong looks, shortenings, blocks_since_call;
	struct sim_sharing sharing;
	struct sim_shared_line lines[SIM_SHARED_LINES];
};

extern struct peer_table *peers;

/* This process's seat; NULL if there was none left. */
struct peer *peers_self(void);
/* Notes that this process has mapped the memory. Returns whether that is news. */
Bool peers_add_memory(ULong hash, Bool writable);
/* Whether this process and that one have memory in common, which one of them may write. */
Bool peers_is_rival(const struct peer *other);
/* Whether it will come back to the tool unaided. Frees the seat of a process that is gone. */
Bool peers_is_active(struct peer *other);

static inline UInt peers_number(const struct peer *seat)
{
	return seat - peers->seats;
}

/* turns.c: a contest may begin, as this process has mapped memory that it may write. */
void turns_expect_rivals(void);
