/* What the samples tell of each struct: where they fell on it, and where others may have.
 *
 * A sample counts for one type at most, and many have none. So a field without samples is known to
 * be cold only if none of the others can have been in it. */
#pragma once

#include "report/query/aggregate.h"

struct access_sum {
	uint64_t samples, loads, stores;
	uint64_t undirected; /* samples that do not say which they are */
	double cost;	     /* ns where there is time; else cycles, or events without latencies */
	uint64_t stall, modelled; /* as in a tally */
	uint64_t events;	  /* how many accesses they stand for; 0 for a timer */
};

void access_sum_add(struct access_sum *sum, struct access_sum more);

/* The samples of one place in one object. */
struct type_access {
	struct place place;
	uint64_t object;
	enum type_hint hint;
	uint64_t room; /* no larger struct can have been there */
	struct access_sum sum;
	/* Only from type_instructions_read(): a value of `symoff`, and the place in its order. */
	uint64_t instruction[KEY_MOST_WORDS];
	size_t rank;
};
typedef VEC(struct type_access) type_accesses;

struct struct_use {
	const struct type *type;
	struct access_sum sum;
	type_accesses accesses;
};

struct type_profile {
	VEC(struct struct_use) structs; /* the costliest first */
	type_accesses accesses;
	struct access_sum all, unknown, scalar; /* without what accesses no memory */
	double whole;				/* what costs are shares of */
	uint64_t step; /* costs are so many times those of the samples; 0 is 1 */
	bool has_time, has_latency;
};

/* `result` is for the caller to release. */
struct error *type_profile_make(struct dataset *dataset, struct type_profile *profile,
				struct result **result);
/* For a sweep that answers other queries too: add the key `symoff` to this query, and its result
 * gives both the profile and what type_instructions_read() would. If it saw one sample in `step`,
 * costs are scaled up. */
struct query type_profile_query(const struct dataset *dataset);
void type_profile_read_both(const struct result *result, uint64_t step,
			    struct type_profile *profile, type_accesses *by_instruction);
void type_profile_deinit(struct type_profile *profile);
/* Adds it if it has no samples. */
struct struct_use *type_profile_struct(struct type_profile *profile, const struct type *type);

/* The samples in structs by instruction and not by object, each event's costliest first. */
struct query type_instructions_query(const struct dataset *dataset);
void type_instructions_read(const struct type_profile *profile, const struct result *result,
			    type_accesses *out);

/* The samples that count for no type or for another, but may have been in this struct. */
struct doubts {
	const struct type *type;
	struct access_sum anywhere; /* without a type */
	type_accesses inner;	    /* of a type that a member may have */
	type_accesses outer;	    /* of a type that contains it; the places are its own */
};

void doubts_init(struct doubts *doubts, const struct type_profile *profile,
		 const struct struct_use *use);
void doubts_deinit(struct doubts *doubts);
/* Those that may have been in these bytes. */
struct access_sum doubts_about(const struct doubts *doubts, uint64_t offset, uint64_t end);
