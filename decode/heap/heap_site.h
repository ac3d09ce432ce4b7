/* Allocation sites: for each stack of a heap, the call that says what its blocks are for.
 *
 * A stack is read from the allocator outwards, inlined calls included, up to the first function
 * that is no wrapper. A function is a wrapper by its name (see heap_wrapper.h) or by how it is
 * used. Lines come from the trace's saved calls, or else from DWARF. Once made, threads may share
 * it. */
#pragma once

#include "decode/heap/heap.h"
#include "decode/name/heap_wrapper.h"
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

/* A call in a stack: an index in its callers, and one among the functions that are inlined there.
 */
struct stack_place {
	size_t frame, depth;
};

/* Where the site is. The frame is SIZE_MAX for a stack of nothing but wrappers. */
struct stack_place heap_site_place(const struct heap_sites *sites, size_t stack_id);

/* Equal strings have one address. */
struct heap_call {
	const char *label, *name; /* as a site's, and only the function */
	uint64_t line;		  /* 0 if it is not known */
	enum wrapper wrapper;
};

/* The rest is for one thread. This is false past the outermost function at the caller. */
bool heap_site_call(struct heap_sites *sites, struct site caller, size_t depth,
		    struct heap_call *out);
/* Replaces `callers` with all the calls in the stack, tail calls included, innermost first. */
void heap_site_callers(struct heap_sites *sites, size_t stack_id, site_vec *callers);
