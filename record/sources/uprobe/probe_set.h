/* The probes in one binary, as two events: one where a watched allocation begins, whose samples
 * have a copy of the stack, and one for frees and returns. Every probe has the same fields. */
#pragma once

#include "record/sources/heap/watch_finder.h"
#include "record/sources/uprobe/tracefs.h"

enum probe_kind { PROBES_PLAIN, PROBES_WITH_STACK, PROBE_KINDS };

/* The words after the header of a sample's raw data. The first is one of the following, or counts
 * on from them through the watches. */
enum probe_field { FIELD_PROBE, FIELD_STACK_POINTER, FIELD_RETURN_ADDRESS, FIELD_VALUES };
enum { PROBE_RETURN, PROBE_AFTER_CALL, PROBE_FIRST_WATCH };
enum { PROBE_HEADER_BYTES = 16, PROBE_FIELDS = FIELD_VALUES + WATCH_ROLES };

struct probe_set {
	uint64_t events[PROBE_KINDS]; /* the tracepoints' IDs, or 0 */
};

/* Fails if this build cannot place probes here. */
struct error *probes_check_machine(void);
/* Numbers the watches' probes from `first`. */
struct error *probe_set_define(struct tracefs *tracefs, int file, const watch_vec *watches,
			       size_t first, struct probe_set *set);
