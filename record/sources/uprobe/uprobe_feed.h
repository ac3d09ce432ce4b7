/* The blocks of allocators that the shim cannot stand in for, natively: those of --alloc-fn, and
 * the known ones that are linked into the program. Their functions are watched through uprobes.
 *
 * A binary is probed before the command starts if it can be foreseen, and else when it is mapped.
 */
#pragma once

#include "record/os/target.h"
#include "record/sources/heap/heap.h"
#include "record/sources/heap/watch_options.h"

/* Borrows both. Fails if the user has named functions and they cannot be probed; for known ones,
 * that gives only a note. */
struct error *uprobe_feed_create(const struct watch_options *options, const struct target *target,
				 struct heap_feed **out);
