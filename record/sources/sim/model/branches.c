#include "record/sources/sim/model/branches.h"

enum { MOST_CONFIDENCE = 3 };

/* By how many bits a branch moves each path on: they remember 0, 4, 16 and 64 branches. */
static const unsigned shifts[SIM_BRANCH_TABLES] = { 0, 16, 4, 1 };

static uint64_t mix(uint64_t bits)
{
	return (bits ^ bits >> 32) * UINT64_C(0x9e3779b97f4a7c15);
}

static void train(struct sim_guess *guess, uint16_t target)
{
	if (guess->target == target)
		guess->confidence += guess->confidence < MOST_CONFIDENCE;
	else if (guess->confidence)
		guess->confidence--;
	else
		guess->target = target;
}

bool sim_branches_predict(struct sim_branches *branches, uint64_t from, uint64_t to)
{
	uint16_t target = mix(to) >> 48, tags[SIM_BRANCH_TABLES];
	struct sim_guess *guesses[SIM_BRANCH_TABLES];
	int longest = -1, decides = -1;
	for (int table = 0; table < SIM_BRANCH_TABLES; table++) {
		uint64_t *path = &branches->paths[table], hash = mix(*path + from * 0x10001);
		guesses[table] = &branches->tables[table][hash >> (64 - SIM_BRANCH_BITS)];
		tags[table] = hash >> 32;
		*path = table ? *path << shifts[table] ^ target : 0;
		if (guesses[table]->tag != tags[table])
			continue;
		longest = table;
		/* A new guess may be of a chance event, so it must first have been right once. */
		if (guesses[table]->confidence || decides < 0)
			decides = table;
	}
	bool right = decides >= 0 && guesses[decides]->target == target;
	if (decides >= 0)
		train(guesses[decides], target);
	if (longest > decides)
		train(guesses[longest], target);
	if (!right && longest + 1 < SIM_BRANCH_TABLES) {
		struct sim_guess *longer = guesses[longest + 1];
		if (longer->confidence)
			longer->confidence--;
		else
			*longer = (struct sim_guess){ tags[longest + 1], target, 0 };
	}
	return right;
}
