/* Wakes the recorder as soon as a process maps code, while the file is still there to be opened.
 *
 * The sample rings wake it only when they fill. So each CPU gets one more event, whose tiny ring
 * signals every record and is never read. It is a help, not a need: what cannot be opened is left
 * out. The zero value is a doorbell that never rings. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

struct doorbell {
	VEC(struct doorbell_wire) wires;
};

/* Watches the task and its descendants, or ANY_TASK, and makes `epoll` ready. */
void doorbell_add(struct doorbell *doorbell, pid_t task, const u64_vec *cpus, int epoll);
void doorbell_deinit(struct doorbell *doorbell);
