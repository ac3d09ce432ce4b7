/* Wakes the recorder as soon as a process maps code, while the file is still there to be opened.
 *
 * The sample rings wake it only when they fill. So each CPU gets one more event, whose tiny ring
 * signals every record and is never read. It is a help, not a need: what cannot be opened is left
 * out. The zero value is a wakeup that never rings. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

struct mmap_wakeup {
	VEC(struct wakeup_event) events;
};

/* Watches the task and its descendants, or ANY_TASK, and makes `epoll` ready. */
void mmap_wakeup_add(struct mmap_wakeup *wakeup, pid_t task, const u64_vec *cpus, int epoll);
void mmap_wakeup_deinit(struct mmap_wakeup *wakeup);
