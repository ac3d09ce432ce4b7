/* What the samples tell of each struct: where they fell on it, and where others may have.
 *
 * A sample counts for one type at most, and many have none. So a field without samples is known to
 * be cold only if none of the others can have been in it. */
#pragma once

#include "report/query/aggregate.h"

struct heat {
	uint64_t samples, loads, stores;
	uint64_t undirected; /* samples that do not say which they are */
	double cost;	     /* cycles, or events if there is no latency */
};

void heat_add(struct heat *sum, struct heat more);

/* The samples of one place in one object. */
struct spot {
	struct place place;
	uint64_t object;
	enum evidence evidence;
	uint64_t room; /* no larger struct can have been there */
	struct heat heat;
};
typedef VEC(struct spot) spot_vec;

struct drawing {
	const struct type *type;
	struct heat heat;
	spot_vec spots;
};

struct survey {
	VEC(struct drawing) drawings; /* the costliest first */
	spot_vec spots;
	struct heat all, unknown, scalar;
	bool has_latency;
};

/* `result` is for the caller to release. */
struct error *survey_take(struct dataset *dataset, struct survey *survey, struct result **result);
void survey_deinit(struct survey *survey);
/* Adds it if it has no samples. */
struct drawing *survey_drawing(struct survey *survey, const struct type *type);

/* The samples that count for no type or for another, but may have been in a drawing's. */
struct doubts {
	const struct type *type;
	struct heat anywhere; /* without a type */
	spot_vec inner;	      /* of a type that a member may have */
	spot_vec outer;	      /* of a type that contains it; the places are its own */
};

void doubts_init(struct doubts *doubts, const struct survey *survey, const struct drawing *drawing);
void doubts_deinit(struct doubts *doubts);
/* Those that may have been in these bytes. */
struct heat doubts_about(const struct doubts *doubts, uint64_t offset, uint64_t end);
