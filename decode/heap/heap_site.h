/* Allocation sites: for each stack of a heap, the call that says what its blocks are for.
 *
 * A stack is read from the allocator outwards, inlined calls included, up to the first function
 * that is no wrapper. A function is a wrapper by its name (see heap_wrapper.h) or by how it is
 * used. Lines come from the trace's saved calls, or else from DWARF. Once made, threads may share
 * it. */
#pragma once

#include "decode/heap/heap.h"
#include "decode/process/site.h"

struct heap_sites;

/* Borrows all that it is given. Appends to `found`, unless that is NULL, the lines that the labels
 * took from DWARF. */
struct heap_sites *heap_sites_create(const struct heap *heap, const struct sideband *sideband,
				     const struct timeline *timeline, struct binary_set *set,
				     struct sideband *found);
void heap_sites_destroy(struct heap_sites *sites);

/* "function (file:line)", "function" or "binary+0xoffset"; NULL if its stack tells nothing. */
const char *heap_site_label(const struct heap_sites *sites, size_t stack_id);

/* Replaces `callers` with all the calls in the stack, innermost first. For one thread. */
void heap_site_callers(struct heap_sites *sites, size_t stack_id, site_vec *callers);
