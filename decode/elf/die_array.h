/* What DWARF says of an array's bounds, and of where its elements are.
 *
 * Fortran's allocatable, pointer and assumed-shape arrays are descriptors: a few words that hold
 * the elements' address, the bounds and the strides. DWARF has only expressions that read those
 * words, so their places are taken from there. Every call needs the lock of the binary's
 * debug_info. */
#pragma once

#include <elfutils/libdw.h>

#include "base/util.h"

enum { MOST_DIMENSIONS = 32 };

/* How many elements an array has in one dimension; 0 if that is not known. */
uint64_t subrange_count(Dwarf_Die *range);

/* All in bytes from the descriptor's start. */
struct descriptor {
	bool indirect; /* the object is only its address, as in what OpenMP's threads share */
	uint64_t size, data;
	/* The words that hold a distance between elements in bytes, without repeats. */
	uint64_t strides[MOST_DIMENSIONS];
	size_t stride_count, rank;
};

/* False if the array has no descriptor of a known form. */
bool descriptor_read(Dwarf_Die *array, struct descriptor *out);
