/* Defines uprobes as tracepoints, for perf_event_open() to sample.
 *
 * The kernel's uprobe PMU needs no definition, but its events cannot follow threads and children:
 * each fork reads the path again from the forking process's memory, and fails. A tracepoint is
 * inherited, and one can stand for many probes. A definition does nothing until it is opened, and
 * those that a killed memrec has left are removed by the next. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct tracefs {
	int folder, definitions;
	VEC(char *) events;
};

#define TRACEFS_NONE ((struct tracefs){ .folder = -1, .definitions = -1 })

/* Where tracefs is not mounted, it makes a mount that is in no folder and goes with memrec. */
struct error *tracefs_open(struct tracefs *tracefs);
/* Removes the events, whose descriptors must have been closed. */
void tracefs_close(struct tracefs *tracefs);

/* Returns a new event's name, which lasts as long as `tracefs` is open. */
const char *tracefs_add_event(struct tracefs *tracefs);
/* All probes of an event must have the same names in `fields`. */
struct error *tracefs_add_probe(const struct tracefs *tracefs, const char *event, int file,
				uint64_t offset, const char *fields);
/* For perf_event_attr.config. False if the event has no probes. */
bool tracefs_event_id(const struct tracefs *tracefs, const char *event, uint64_t *id);
