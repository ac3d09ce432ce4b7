/* What the programmer calls the blocks of each allocation stack: "matrix (make_matrix, a.c:61)".
 *
 * A site with many small blocks makes a crowd, such as the nodes of a list. No one variable holds
 * those, so they go by their type or by the nearest member, whichever way the site was reached.
 * Other blocks go by the outermost variable that gets them, and twins that are left with one label
 * by the call at which their stacks part. Names come from the trace, or else from the binaries.
 * Once made, threads may share it. */
#pragma once

#include "decode/heap/heap_site.h"

struct data_names;

/* Keeps nothing that it is given. Appends to `found`, unless that is NULL, the names that it took
 * from binaries. */
struct data_names *data_names_create(const struct heap *heap, struct heap_sites *sites,
				     const struct sideband *sideband, struct binary_set *set,
				     struct sideband *found);
void data_names_destroy(struct data_names *names);

/* NULL where heap_site_label() is. Stacks with one label here have one there too. */
const char *data_name_label(const struct data_names *names, size_t stack_id);
/* That one, or NULL if no stack has this label. */
const char *data_name_site(const struct data_names *names, const char *label);
