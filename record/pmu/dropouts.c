#include "record/pmu/dropouts.h"

#include "base/buffer.h"

enum { EXEC_TIME, MAPPING_TIME, EXIT_TIME, COMM, WORDS };
enum {
	/* After a loss the mappings may just be missing, but not if the exit came this soon. */
	AT_ONCE_NS = 1000 * 1000,
	MOST_NAMED = 3,
};

void dropouts_init(struct dropouts *dropouts)
{
	*dropouts = (struct dropouts){ 0 };
	rowmap_init(&dropouts->processes, 1, WORDS);
}

void dropouts_deinit(struct dropouts *dropouts)
{
	rowmap_deinit(&dropouts->processes);
	vec_deinit(&dropouts->suspects);
	strset_deinit(&dropouts->comms);
	strset_deinit(&dropouts->found);
}

struct dropouts_mark dropouts_mark(const struct sideband *sideband)
{
	return (struct dropouts_mark){ sideband->tasks.len, sideband->mappings.len,
				       sideband->losses.len };
}

static bool shows_sign(const uint64_t *process)
{
	return process[MAPPING_TIME] < process[EXEC_TIME] &&
	       process[EXEC_TIME] <= process[EXIT_TIME];
}

static void observe_task(struct dropouts *dropouts, const struct task *task)
{
	if (task->pid != task->tid || (task->change != TASK_EXEC && task->change != TASK_EXIT))
		return;
	uint64_t *process = rowmap_at(&dropouts->processes, &task->pid);
	if (task->change == TASK_EXIT) {
		process[EXIT_TIME] = MAX(process[EXIT_TIME], task->time);
	} else if (task->time > process[EXEC_TIME]) {
		process[EXEC_TIME] = task->time;
		process[COMM] = strset_id(&dropouts->comms, task->comm, strlen(task->comm));
	}
	if (shows_sign(process))
		vec_push(&dropouts->suspects, task->pid);
}

void dropouts_observe(struct dropouts *dropouts, const struct sideband *sideband,
		      struct dropouts_mark from)
{
	for (size_t i = from.mappings; i < sideband->mappings.len; i++) {
		const struct mapping *mapping = &sideband->mappings.at[i];
		uint64_t *process = rowmap_at(&dropouts->processes, &mapping->pid);
		process[MAPPING_TIME] = MAX(process[MAPPING_TIME], mapping->time);
	}
	for (size_t i = from.tasks; i < sideband->tasks.len; i++)
		observe_task(dropouts, &sideband->tasks.at[i]);
	for (size_t i = from.losses; i < sideband->losses.len; i++)
		dropouts->has_losses |= sideband->losses.at[i].kind == LOSS_RING;
}

void dropouts_settle(struct dropouts *dropouts, bool last)
{
	u64_vec *suspects = &dropouts->suspects;
	size_t due = last ? suspects->len : dropouts->ripe;
	for (size_t i = 0; i < due; i++) {
		const uint64_t *process = rowmap_at(&dropouts->processes, &suspects->at[i]);
		if (shows_sign(process) &&
		    (!dropouts->has_losses || process[EXIT_TIME] - process[EXEC_TIME] < AT_ONCE_NS))
			strset_keep(&dropouts->found, dropouts->comms.strings.at[process[COMM]]);
	}
	for (size_t i = due; i < suspects->len; i++)
		suspects->at[i - due] = suspects->at[i];
	dropouts->ripe = suspects->len -= due;
}

char *dropouts_explain(const struct dropouts *dropouts)
{
	const str_vec *names = &dropouts->found.strings;
	if (!names->len)
		return NULL;
	SCOPED(buffer_deinit) struct buffer list = { 0 };
	for (size_t i = 0; i < MIN(names->len, MOST_NAMED); i++)
		buffer_printf(&list, "%s%s", i ? ", " : "", names->at[i]);
	return xasprintf("the kernel dropped the events of a process that ran a privileged or "
			 "unreadable program (%s%s), so its work and its children's is missing: "
			 "record with -a, as root",
			 buffer_str(&list), names->len > MOST_NAMED ? " and more" : "");
}
