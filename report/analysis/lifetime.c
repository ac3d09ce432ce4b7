#include "report/analysis/lifetime.h"

enum { LIFE_OVER_MOMENT = 10 };

/* A thread's values. Its ID may have been used several times. */
enum { FIRST_START, LAST_START, LAST_EXIT, THREAD_WORDS };

static void fill_input(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] = dataset_index(slice->dataset, slice->input);
}

const struct key input_key = { .name = "input", .fill = fill_input };

static void add_tasks(struct rowmap *threads, uint64_t input, const struct sideband *sideband)
{
	vec_for_each(task, &sideband->tasks) {
		if (task->change == TASK_NAME || task->time == VALUE_UNKNOWN)
			continue;
		uint64_t *times = rowmap_at(threads, (uint64_t[]){ input, task->tid });
		if (task->change == TASK_EXIT) {
			times[LAST_EXIT] = MAX(times[LAST_EXIT], task->time);
		} else {
			times[FIRST_START] = MIN(times[FIRST_START] ?: task->time, task->time);
			times[LAST_START] = MAX(times[LAST_START], task->time);
		}
	}
	vec_for_each(task, &sideband->tasks) {
		uint64_t *process = rowmap_get(threads, (uint64_t[]){ input, task->pid });
		if (task->change == TASK_EXIT && process &&
		    process[LAST_EXIT] > process[LAST_START])
			process[LAST_EXIT] = MAX(process[LAST_EXIT], task->time);
	}
}

void lifetimes_init(struct rowmap *lifetimes, const struct dataset *dataset)
{
	rowmap_init(lifetimes, 2, THREAD_WORDS);
	vec_for_each(input, &dataset->inputs)
		add_tasks(lifetimes, dataset_index(dataset, input), &input->trace->sideband);
}

struct value_range lifetime_of(const struct rowmap *lifetimes, uint64_t input, uint64_t tid)
{
	const uint64_t *times = rowmap_get(lifetimes, (uint64_t[]){ input, tid });
	bool ended = times && times[LAST_EXIT] > times[LAST_START];
	return (struct value_range){ times ? times[FIRST_START] : 0,
				     ended ? times[LAST_EXIT] : UINT64_MAX };
}

bool lifetimes_overlap(struct value_range a, struct value_range b)
{
	uint64_t first = MAX(a.first, b.first), last = MIN(a.last, b.last);
	uint64_t shorter = MIN(a.last - a.first, b.last - b.first);
	return first < last && last - first >= shorter / LIFE_OVER_MOMENT;
}
