/* Where a key's names stand in the alphabet, so that rows are ordered by what they show while
 * comparing only integers. */
#pragma once

#include "report/key/key.h"

/* The rank of each row of `values`, whose one word is a value's first; for the caller to free.
 * Ranks count from 0, and namesakes share one. What has no name gets one of the two largest
 * numbers. */
uint32_t *key_rank(const struct key *key, struct dataset *dataset, const struct rowmap *values);
