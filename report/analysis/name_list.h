/* Names with a weight each, to be listed heaviest first. The zero value is an empty list. */
#pragma once

#include "report/key/key.h"

struct name_list {
	struct strset names;
	u64_vec weights; /* by the name's ID */
};

void name_list_deinit(struct name_list *list);
void name_list_add(struct name_list *list, const char *name, uint64_t weight);
/* Adds the label of a value of the key, if that is known. */
void name_list_add_value(struct name_list *list, struct dataset *dataset, enum key_id key,
			 const uint64_t *value, uint64_t weight);

/* The same for the key `field`. False unless it names a member of a struct. */
bool name_list_add_member(struct name_list *list, struct dataset *dataset, const uint64_t *field,
			  uint64_t weight);

/* "a, b, c and 4 more", in the arena; NULL if it is empty. With a `most` of 1, just the heaviest.
 */
const char *name_list_text(const struct name_list *list, size_t most, struct arena *arena);
