/* The command line and environment that run a command under the Valgrind tool. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"
#include "record/sources/sim/wire.h"

struct sim_launch {
	str_vec argv, envp; /* each ends with NULL */
	struct arena arena;
};

/* Fills a zeroed `launch`, which borrows the command's words and is to be deinitialized even after
 * a failure. Fails with ERR_UNSUPPORTED if Valgrind or the tool is missing, and with
 * ERR_FORMAT if the program is of a kind that Valgrind cannot run. */
struct error *sim_launch_init(struct sim_launch *launch, const struct wire_settings *settings,
			      const str_vec *command);
void sim_launch_deinit(struct sim_launch *launch);
