/* Cuts a run into stretches that differ from their neighbours.
 *
 * Each sample is in one category of each of a few features. Two stretches differ if, for some
 * feature, a third of the weight would have to change its category to make them alike, and if there
 * are samples enough to rule out chance. Starting from some hundred cells, the most similar
 * neighbours are joined until all differ. Stretches that keep taking turns are joined too, and so
 * are small ones. Each cut is then moved to the sample at which the change is likeliest. */
#pragma once

#include "base/vec.h"

enum { FEATURES = 3, CATEGORIES = 256, MOST_STRETCHES = 5 };

struct observation {
	uint64_t time;
	double weight; /* above 0 */
	uint8_t categories[FEATURES];
};

struct change_points {
	size_t count;
	size_t ends[MOST_STRETCHES]; /* of each stretch, among the observations */
	size_t rounds; /* how often the run repeats itself, if all of it does, and slowly; or 0 */
};

/* The observations are in order of time. */
struct change_points change_points_find(const struct observation *observations, size_t count);
