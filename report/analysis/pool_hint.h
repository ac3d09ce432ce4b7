/* Whether one piece of data is really a pool, which a flag would open.
 *
 * It must have the largest part of the cost of the misses, and be large blocks that hold many
 * objects each of several structs that no struct has side by side. Or else they are the chunks of
 * an allocator that is far busier than their number explains. An ordinary array or struct is
 * neither. Only a bounded part of the samples is read. */
#pragma once

#include "base/arena.h"
#include "report/dataset/dataset.h"

/* Sets `*hint` to a few sentences in the arena, or to NULL. */
struct error *pool_hint_find(struct dataset *dataset, struct arena *arena, const char **hint);
