/* The running processes or threads that -p or --tid names. The zero value is none. */
#pragma once

#include "base/error.h"
#include "record/os/proc.h"
#include "record/request.h"

struct targets {
	VEC(struct proc_task) tasks;
	bool whole_processes;
	u64_vec pids; /* the processes that they are, or belong to */
};

/* Deinitialize `targets` whether or not this fails. */
struct error *targets_find(const struct request *request, struct targets *targets);
void targets_deinit(struct targets *targets);

/* True if there were some, and all have ended. */
bool targets_ended(const struct targets *targets);
