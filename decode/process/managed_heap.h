/* Which anonymous memory is the heap of a Java, JavaScript or Go runtime.
 *
 * No record says so, but each runtime maps its heap in a way of its own:
 *
 * - HotSpot reserves the whole heap right after its code cache. With compressed pointers it is also
 *   the only memory between 2 and 32 GiB, or at 64 GiB, which shows in a process that was already
 * running. ZGC maps a file of a known name.
 * - V8 maps each page by itself, aligned to 256 KiB, at a random address.
 * - Go reserves arenas side by side from a fixed address.
 *
 * The kernel reports a mapping joined with its neighbours, so a heap may be only a part of one. */
#pragma once

#include "decode/process/space.h"
#include "decode/process/timeline.h"

/* Sets `heap` and `heap_part` in the placements of an indexed space's own mappings, which come in
 * their order. */
void managed_heaps_mark(const struct space *space, struct placement *const *placements,
			size_t count, struct binary_set *set);
