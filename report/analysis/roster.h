/* Names with a weight each, to be listed heaviest first. The zero value is an empty roster. */
#pragma once

#include "report/query/key.h"

struct roster {
	struct strset names;
	u64_vec weights; /* by the name's ID */
};

void roster_deinit(struct roster *roster);
void roster_add(struct roster *roster, const char *name, uint64_t weight);
/* Adds the label of a value of the key of that name. False if the value is not known. */
bool roster_add_value(struct roster *roster, struct dataset *dataset, const char *key,
		      const uint64_t *value, uint64_t weight);

/* The same for the key `field`, which names a member only where the data is in a struct. */
bool roster_add_member(struct roster *roster, struct dataset *dataset, const uint64_t *field,
		       uint64_t weight);

/* "a, b, c and 4 more", in the arena; NULL if it is empty. With a `most` of 1, just the heaviest.
 */
const char *roster_list(const struct roster *roster, size_t most, struct arena *arena);
