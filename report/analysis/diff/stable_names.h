/* What stays the same in a name when a program is edited and built again. */
#pragma once

#include "report/query/filter.h"

/* Appends the label without the suffixes that compilers give to a function's clones and parts, such
 * as ".constprop.0" and ".cold". */
void put_without_clones(const char *label, struct buffer *out);
/* The same, and without line numbers, offsets and the numbers of threads and static variables. */
void put_without_positions(const char *label, struct buffer *out);

/* Whether the key's labels are names of symbols, and whether they have positions. */
bool key_names_symbols(const struct key *key);
bool key_has_positions(const struct key *key);

/* Makes a function's name in the filter stand for its clones too. */
void filter_accept_clones(struct filter *filter);
