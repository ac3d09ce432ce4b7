#include "record/sources/pmu/duplicates.h"

enum { CHOSEN_ID, CHOSEN_TIME, CHOSEN_WORDS };

void duplicate_filter_init(struct duplicate_filter *duplicates)
{
	rowmap_init(&duplicates->chosen, 3, CHOSEN_WORDS);
	rowmap_init(&duplicates->exits, 1, 1);
}

void duplicate_filter_deinit(struct duplicate_filter *duplicates)
{
	rowmap_deinit(&duplicates->chosen);
	rowmap_deinit(&duplicates->exits);
}

bool duplicate_filter_admit(struct duplicate_filter *duplicates, const struct sample_copy *sample)
{
	uint64_t key[] = { sample->tid, sample->event, sample->cpu };
	uint64_t *chosen = rowmap_at(&duplicates->chosen, key);
	const uint64_t *ended = rowmap_get(&duplicates->exits, &sample->tid);
	if (!chosen[CHOSEN_ID] ||
	    (ended && chosen[CHOSEN_TIME] <= *ended && *ended < sample->time)) {
		chosen[CHOSEN_ID] = sample->id;
		chosen[CHOSEN_TIME] = sample->time;
	}
	return chosen[CHOSEN_ID] == sample->id;
}

void duplicate_filter_note_exit(struct duplicate_filter *duplicates, uint64_t tid, uint64_t time)
{
	uint64_t *ended = rowmap_at(&duplicates->exits, &tid);
	*ended = MAX(*ended, time);
}
