/* When a process gains privileges by exec, or executes a file that it may not read, the kernel
 * takes its events away. What they had counted by then looks like a very short run. This foresees
 * it for the command; record/sources/perf/privileged_execs.h sees it happen to any process. */
#pragma once

#include "base/notes.h"
#include "record/os/target.h"

/* Whether that will happen to events that follow the target's command. If so, it adds a note. */
bool privilege_drops_events(const struct target *target, struct notes *notes);
