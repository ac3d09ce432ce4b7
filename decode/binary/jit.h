/* Code that a process made itself, and named in /tmp/perf-PID.map: "START SIZE NAME", in hex.
 *
 * A map counts as a binary whose own addresses are the process's. It carries no proof of whose it
 * is, so it is refused where its age or its addresses show that it is another process's. */
#pragma once

#include "decode/binary/binary.h"

/* Whether the mapping is executable memory that no program on disk stands behind. */
bool jit_may_fill(const struct mapping *mapping);
/* The process that such a path is the map of, or VALUE_UNKNOWN. */
uint64_t jit_map_pid(const char *path);

struct jit_process {
	uint64_t pid;
	struct span code; /* from the first to the last of its mappings that jit_may_fill() */
	bool is_new;	  /* it began during the recording */
};

/* NULL if the process has no map. */
struct binary *jit_add(struct binary_set *set, const struct jit_process *process);
