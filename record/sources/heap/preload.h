/* The environment that makes a command load the allocation shim. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

/* Edits `envp`, which ends with NULL; new strings go in `arena`. `ring` is the path by which the
 * shim finds memrec's ring, or NULL under the simulator. A failure leaves `envp` as it was. */
struct error *heap_preload(str_vec *envp, const char *ring, struct arena *arena);
