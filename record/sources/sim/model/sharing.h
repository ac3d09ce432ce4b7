/* Which threads use a line, and whether they would fight over it if they ran at the same time.
 *
 * Threads take turns, so a line that two of them hammer changes hands only once a turn, and plain
 * coherence would see nothing. Instead, neighbouring turns are taken to be simultaneous, even if
 * the threads share a core. An access is contended if its line keeps coming back to threads that
 * had it, and another thread used it all through a slice of its last turn in a way that conflicts:
 * any use against a write, writes against a read. The rival's count of accesses bounds how many it
 * can spoil. A lock may be visited just once a turn, so taking it is contended if the line has gone
 * round for many turns. A contest's first two turns or so are missed, which is all of a thread that
 * ends within some 4,000 blocks. Uses no libc. */
#pragma once

#include "record/sources/sim/model/cache.h"

enum { SIM_MAX_THREADS = 2048, SIM_SHARED_LINES = 1 << 16 };

enum sim_use { SIM_READS, SIM_WRITES, SIM_LOCKS /* reads and writes atomically */ };

/* What a thread did with a line in a turn: the counts of its busiest slice, or 0 for mere visits.
 */
struct sim_turn {
	uint32_t slice, busy; /* its last, and its last with more than a visit */
	uint16_t thread;
	uint16_t accesses, writes;
	bool locked;
};

struct sim_shared_line {
	uint64_t line;
	uint64_t holders;		     /* by core modulo 64: who has a copy */
	uint64_t users;			     /* by thread modulo 64: who may have used it lately */
	uint32_t since;			     /* the slice from which `users` and `returns` count */
	struct sim_turn now, before, writer; /* `writer` is the latest finished turn with writes */
	uint32_t first_clock, last_clock;    /* this and the next: of the present slice */
	uint16_t accesses, writes;
	uint32_t written; /* the slice of the latest write */
	uint8_t returns, locked_turns;
	bool came_back; /* the thread that has it now had it before */
};

struct sim_thread {
	bool alive;
	uint16_t core;
	uint32_t born;	 /* the first slice that can be its own, as numbers are used again */
	uint32_t paused; /* the last slice of its previous turn; 0 if it had none */
};

/* Starts as zeros, with thread 0 running. */
struct sim_sharing {
	struct sim_shared_line *lines; /* a table of fixed size; NULL until a second thread runs */
	unsigned running;
	uint32_t slice, turn_start;
	uint32_t memory; /* the slices for which a use stays recent */
	struct sim_thread threads[SIM_MAX_THREADS];
};

struct sim_verdict {
	bool contended;
	bool watched;	/* every access to the line must be reported, not only the first */
	bool fetched;	/* another core has the line, and this one is not known to */
	bool outdated;	/* and it has been written, so any copy here is old */
	uint64_t stale; /* bit N: cores N, N + 64 and so on may hold a copy that this write ends */
};

/* Returns the lowest free number. Fewer than SIM_MAX_THREADS may be alive before. */
unsigned sim_sharing_add_thread(struct sim_sharing *sharing, unsigned core);
/* Starts a slice, and a turn if the thread is another. */
void sim_sharing_run(struct sim_sharing *sharing, unsigned thread, sim_allocator *allocate);
/* The same two for a caller that numbers the threads and keeps the table of lines itself. */
void sim_sharing_start_thread(struct sim_sharing *sharing, unsigned number, unsigned core);
void sim_sharing_next_slice(struct sim_sharing *sharing, unsigned thread);
/* Must see at least the first read and the first write of a line in each slice. `clock` counts
 * the accesses of the program, reported or not. */
struct sim_verdict sim_sharing_access(struct sim_sharing *sharing, struct sim_shared_line *lines,
				      uint64_t line, enum sim_use use, uint32_t clock);
