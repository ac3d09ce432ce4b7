/* Finds the processes that lose their events by executing a program that is privileged, or that
 * they may not read. What they had counted by then looks like a very short run.
 *
 * The kernel takes the events away after it has reported the exec and before it maps the program,
 * and reports that as an exit. So the sign is an exec and an exit with no mapping between them.
 * Records come from several rings, in no order. */
#pragma once

#include "base/notes.h"
#include "base/rowmap.h"
#include "record/os/target.h"

struct privileged_execs {
	struct rowmap processes; /* by PID */
	u64_vec suspects;	 /* PIDs that show the sign so far */
	size_t ripe;		 /* how many of them did when the rings were last read */
	bool has_losses;
	struct strset comms;
	struct strset found; /* the programs' names */
};

void privileged_execs_init(struct privileged_execs *privileged);
void privileged_execs_deinit(struct privileged_execs *privileged);

/* How long some of a side-band's tables are. */
struct privileged_execs_mark {
	size_t tasks, mappings, losses;
};

struct privileged_execs_mark privileged_execs_mark(const struct sideband *sideband);
/* Takes the rows that came after the mark. */
void privileged_execs_observe(struct privileged_execs *privileged, const struct sideband *sideband,
			      struct privileged_execs_mark from);
/* Call it each time that all rings have been read. A suspect is judged at the next call, when its
 * mappings have come if it has any, or at once if this is the `last`. */
void privileged_execs_settle(struct privileged_execs *privileged, bool last);

/* The gap's text for the programs that were found, for the caller to free; or NULL. */
char *privileged_execs_explain(const struct privileged_execs *privileged);

/* Foresees, from its file, whether the target's command will lose them. If so, it adds a note. */
bool privilege_drops_events(const struct target *target, struct notes *notes);
