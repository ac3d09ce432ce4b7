/* Adds up the tables of sums that threads have filled apart. */
#pragma once

#include "base/rowmap.h"

/* Adds each row of `from` to the row of the same key in `to`. */
void merge_into(struct rowmap *to, const struct rowmap *from);

/* Adds the other maps to the first, faster than merge_into() but at a price: the first can no
 * longer be searched, only read by index. moved[m][i], for m above 0, gets the new index of row i
 * of map m. */
void merge_all(struct rowmap *const *maps, size_t count, size_t jobs, uint32_t *const *moved);
