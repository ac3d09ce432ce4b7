#include "decode/range/history.h"

struct history_track {
	u64_vec times;
	VEC(const void *) values;
};

void history_init(struct history *history)
{
	*history = (struct history){ 0 };
	rowmap_init(&history->ids, 1, 0);
}

void history_deinit(struct history *history)
{
	vec_for_each(track, &history->tracks) {
		vec_deinit(&track->times);
		vec_deinit(&track->values);
	}
	vec_deinit(&history->tracks);
	rowmap_deinit(&history->ids);
}

void history_add(struct history *history, uint64_t id, uint64_t time, const void *value)
{
	size_t index = rowmap_intern(&history->ids, &id);
	if (index == history->tracks.len) {
		vec_push(&history->tracks, (struct history_track){ 0 });
		time = 0;
	}
	struct history_track *track = &history->tracks.at[index];
	vec_push(&track->times, time);
	vec_push(&track->values, value);
}

const void *history_find(const struct history *history, uint64_t id, uint64_t time,
			 struct span *valid)
{
	size_t index = rowmap_find(&history->ids, &id);
	if (index == ROWMAP_ABSENT)
		return NULL;
	const struct history_track *track = &history->tracks.at[index];
	size_t next = count_up_to(track->times.at, track->times.len, time);
	if (valid) {
		span_cut(valid, time, track->times.at[next - 1]);
		if (next < track->times.len)
			span_cut(valid, time, track->times.at[next]);
	}
	return track->values.at[next - 1];
}
