#include "record/sources/perf/privileged_execs.h"

#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "record/core/child.h"

enum { EXEC_TIME, MAPPING_TIME, EXIT_TIME, COMM, WORDS };
enum {
	/* After a loss the mappings may just be missing, but not if the exit came this soon. */
	AT_ONCE_NS = 1000 * 1000,
	MOST_NAMED = 3,
};

void privileged_execs_init(struct privileged_execs *privileged)
{
	*privileged = (struct privileged_execs){ 0 };
	rowmap_init(&privileged->processes, 1, WORDS);
}

void privileged_execs_deinit(struct privileged_execs *privileged)
{
	rowmap_deinit(&privileged->processes);
	vec_deinit(&privileged->suspects);
	strset_deinit(&privileged->comms);
	strset_deinit(&privileged->found);
}

struct privileged_execs_mark privileged_execs_mark(const struct sideband *sideband)
{
	return (struct privileged_execs_mark){ sideband->tasks.len, sideband->mappings.len,
					       sideband->losses.len };
}

static bool shows_sign(const uint64_t *process)
{
	return process[MAPPING_TIME] < process[EXEC_TIME] &&
	       process[EXEC_TIME] <= process[EXIT_TIME];
}

static void observe_task(struct privileged_execs *privileged, const struct task *task)
{
	if (task->pid != task->tid || (task->change != TASK_EXEC && task->change != TASK_EXIT))
		return;
	uint64_t *process = rowmap_at(&privileged->processes, &task->pid);
	if (task->change == TASK_EXIT) {
		process[EXIT_TIME] = MAX(process[EXIT_TIME], task->time);
	} else if (task->time > process[EXEC_TIME]) {
		process[EXEC_TIME] = task->time;
		process[COMM] = strset_id(&privileged->comms, task->comm, strlen(task->comm));
	}
	if (shows_sign(process))
		vec_push(&privileged->suspects, task->pid);
}

void privileged_execs_observe(struct privileged_execs *privileged, const struct sideband *sideband,
			      struct privileged_execs_mark from)
{
	for (size_t i = from.mappings; i < sideband->mappings.len; i++) {
		const struct mapping *mapping = &sideband->mappings.at[i];
		uint64_t *process = rowmap_at(&privileged->processes, &mapping->pid);
		process[MAPPING_TIME] = MAX(process[MAPPING_TIME], mapping->time);
	}
	for (size_t i = from.tasks; i < sideband->tasks.len; i++)
		observe_task(privileged, &sideband->tasks.at[i]);
	for (size_t i = from.losses; i < sideband->losses.len; i++)
		privileged->has_losses |= sideband->losses.at[i].kind == LOSS_RING;
}

void privileged_execs_settle(struct privileged_execs *privileged, bool last)
{
	u64_vec *suspects = &privileged->suspects;
	size_t due = last ? suspects->len : privileged->ripe;
	for (size_t i = 0; i < due; i++) {
		const uint64_t *process = rowmap_at(&privileged->processes, &suspects->at[i]);
		if (shows_sign(process) && (!privileged->has_losses ||
					    process[EXIT_TIME] - process[EXEC_TIME] < AT_ONCE_NS))
			strset_keep(&privileged->found,
				    privileged->comms.strings.at[process[COMM]]);
	}
	vec_drop_first(suspects, due);
	privileged->ripe = suspects->len;
}

char *privileged_execs_explain(const struct privileged_execs *privileged)
{
	const str_vec *names = &privileged->found.strings;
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

/* What about the program costs its events, or NULL. */
static const char *find_cause(const char *path)
{
	struct stat file;
	struct statvfs mount;
	if (stat(path, &file) < 0 || statvfs(path, &mount) < 0)
		return NULL;
	if (eaccess(path, R_OK) < 0)
		return "may be executed but not read";
	/* The kernel ignores a script's own bits. */
	char head[sizeof("#!")] = "";
	child_read_head(path, head, sizeof(head) - 1);
	if (mount.f_flag & ST_NOSUID || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 ||
	    str_eq(head, "#!"))
		return NULL;
	if (file.st_mode & S_ISUID && file.st_uid != getuid())
		return "is setuid";
	if (file.st_mode & S_ISGID && file.st_mode & S_IXGRP && file.st_gid != getgid())
		return "is setgid";
	if (getuid() && getxattr(path, "security.capability", NULL, 0) >= 0)
		return "has capabilities";
	return NULL;
}

bool privilege_drops_events(const struct target *target, struct notes *notes)
{
	uint64_t dumpable;
	if (!target_is_command(target) ||
	    (file_read_u64(&dumpable, "/proc/sys/fs/suid_dumpable") && dumpable == 1))
		return false;
	SCOPED(free_ptr) char *path = child_find_program(target->command.at[0]);
	const char *cause = find_cause(path);
	if (cause)
		notes_add(notes,
			  "%s %s, so the kernel drops its events as it starts: record it with -a, "
			  "as root",
			  path, cause);
	return cause;
}
