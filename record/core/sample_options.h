/* What to sample, how often, and what a sample holds. A source that cannot follow one of these says
 * so. The zero value is the default. */
#pragma once

#include "base/vec.h"

enum access_type { ACCESS_LOAD = 1, ACCESS_STORE = 2 };

/* How callers are found. */
enum call_graph { CALL_GRAPH_BEST, CALL_GRAPH_FP, CALL_GRAPH_DWARF };

struct sample_options {
	str_vec events;
	unsigned types; /* of enum access_type; 0 is both */
	uint64_t ldlat; /* 0 is the CPU's default */
	uint64_t period, frequency;
	bool call_chains, phys_data, data_page_size;
	enum call_graph call_graph;
	uint32_t stack_copy; /* bytes; 0 lets memrec choose */
	uint64_t mmap_pages; /* of each ring; 0 lets memrec choose */
};
