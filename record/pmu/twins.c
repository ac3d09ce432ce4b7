#include "record/pmu/twins.h"

enum { CLAIM_ID, CLAIM_TIME, CLAIM_WORDS };

void twins_init(struct twins *twins)
{
	rowmap_init(&twins->claims, 3, CLAIM_WORDS);
	rowmap_init(&twins->exits, 1, 1);
}

void twins_deinit(struct twins *twins)
{
	rowmap_deinit(&twins->claims);
	rowmap_deinit(&twins->exits);
}

bool twins_admit(struct twins *twins, const struct twin_sample *sample)
{
	uint64_t key[] = { sample->tid, sample->event, sample->cpu };
	uint64_t *claim = rowmap_at(&twins->claims, key);
	const uint64_t *ended = rowmap_get(&twins->exits, &sample->tid);
	if (!claim[CLAIM_ID] || (ended && claim[CLAIM_TIME] <= *ended && *ended < sample->time)) {
		claim[CLAIM_ID] = sample->id;
		claim[CLAIM_TIME] = sample->time;
	}
	return claim[CLAIM_ID] == sample->id;
}

void twins_note_exit(struct twins *twins, uint64_t tid, uint64_t time)
{
	uint64_t *ended = rowmap_at(&twins->exits, &tid);
	*ended = MAX(*ended, time);
}
