/* Turns the tool's packets into samples and side-band rows.
 *
 * The latest sample of each event and class is held back, so that the accesses that follow a
 * program's last sample can be added to its period. That makes the periods add up to the true
 * count. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "record/core/sink.h"
#include "record/os/cgroup.h"
#include "record/sources/heap/tracker.h"
#include "record/sources/sim/wire.h"

#define SIM_COLUMNS                                                                    \
	(BIT(COL_IP) | BIT(COL_PID) | BIT(COL_TID) | BIT(COL_TIME) | BIT(COL_PERIOD) | \
	 BIT(COL_MODE) | BIT(COL_ADDR) | BIT(COL_DATA_SRC) | BIT(COL_WEIGHT1) |        \
	 BIT(COL_ACCESS_SIZE) | BIT(COL_STRIDE) | BIT(COL_CPU) | BIT(COL_ACTIVITY) |   \
	 BIT(COL_DURATION) | BIT(COL_STALL) | BIT(COL_MISS_KIND) | BIT(COL_CGROUP))

struct sim_held {
	bool holding;
	uint64_t row[COLUMN_COUNT];
	uint64_t callers[WIRE_MAX_CALLERS];
	size_t depth;
	uint64_t unsampled; /* accesses that came before any sample */
};

struct sim_stream {
	bool wanted;
	size_t event;
	struct sim_held held[WIRE_CLASSES];
};

/* The owner sets `command`, `heap`, and `wanted` and `event` of the streams; the rest starts as
 * zeros. */
struct sim_receiver {
	struct sim_stream streams[SIM_OPS];
	struct heap_tracker *heap;    /* owned; NULL if allocations are not recorded */
	struct cgroup_names *cgroups; /* owned; made for the first sample */
	pid_t command;
	bool begun;	     /* the tool has got as far as the command */
	bool command_ended;  /* its process has sent everything */
	bool command_failed; /* Valgrind gave up on its process */
	char *failed;	     /* the first program on which Valgrind gave up, or NULL */
	u64_vec unsettled;   /* the other processes that have more to send */
	u64_vec settled;     /* the processes that are outside the window and have sent all */
	uint16_t epoch;	     /* the latest of the window's */
	/* The file of the latest mapping of code. */
	struct {
		char *path;
		uint64_t device, inode;
	} code;
	struct buffer log; /* the start of what Valgrind said */
};

/* Adds the simulated CPUs, to which the samples refer. They and the line size replace the host's,
 * unless other samples need those. */
void sim_describe_machine(const struct sim_geometry *geometry, bool beside_host,
			  struct sideband *sideband);

void sim_receiver_deinit(struct sim_receiver *receiver);
struct error *sim_receiver_take(struct sim_receiver *receiver, const void *packet, size_t size,
				struct sink *sink);
/* Passes on the samples that are held back. */
void sim_receiver_flush(struct sim_receiver *receiver, struct sink *sink);
