#include "record/os/proc.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/parse.h"

/* Fields of /proc/PID/stat, counted from the state, which follows the name. */
enum { STAT_PARENT = 1, STAT_THREADS = 17, STAT_STARTED = 19 };

static uint64_t stat_number(const char *fields, int index)
{
	while (fields && index--)
		fields = strchr(fields + 1, ' ');
	return fields ? strtoull(fields, NULL, 10) : 0;
}

bool proc_task_read(uint64_t tid, struct proc_task *task)
{
	SCOPED(free_ptr) char *status = file_read_text("/proc/%" PRIu64 "/status", tid);
	SCOPED(free_ptr)
	char *stat = file_read_text("/proc/%" PRIu64 "/task/%" PRIu64 "/stat", tid, tid);
	const char *group = status ? strstr(status, "\nTgid:") : NULL;
	const char *name_end = stat ? strrchr(stat, ')') : NULL;
	if (!group || !name_end || !name_end[1])
		return false;
	const char *state = name_end + 2;
	*task = (struct proc_task){ .pid = strtoull(group + strlen("\nTgid:"), NULL, 10),
				    .tid = tid,
				    .parent = stat_number(state, STAT_PARENT),
				    .started = stat_number(state, STAT_STARTED),
				    .threads = stat_number(state, STAT_THREADS),
				    .ended = *state == 'Z' || *state == 'X' };
	return true;
}

static void list_numbers(const char *path, u64_vec *numbers)
{
	DIR *dir = opendir(path);
	if (!dir)
		return;
	uint64_t number;
	for (struct dirent *entry; (entry = readdir(dir));)
		if (parse_u64(entry->d_name, &number))
			vec_push(numbers, number);
	closedir(dir);
}

void proc_list_processes(u64_vec *pids)
{
	list_numbers("/proc", pids);
}

void proc_list_threads(uint64_t pid, u64_vec *tids)
{
	SCOPED(free_ptr) char *path = xasprintf("/proc/%" PRIu64 "/task", pid);
	list_numbers(path, tids);
}

/* Takes a number and the one character that ends it. */
static uint64_t take_number(const char **text, int base)
{
	char *end;
	uint64_t value = strtoull(*text, &end, base);
	*text = end + (*end != 0);
	return value;
}

/* As the kernel's own records would spell it. */
static const char *keep_path(const char *text, struct sideband *sideband)
{
	SCOPED(buffer_deinit) struct buffer path = { 0 };
	while (*text) {
		bool newline = str_starts(text, "\\012");
		buffer_putc(&path, newline ? '\n' : *text);
		text += newline ? strlen("\\012") : 1;
	}
	return path.len ? sideband_keep(sideband, buffer_str(&path)) : "//anon";
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH" */
static void add_mapping(uint64_t pid, const char *line, struct sideband *sideband)
{
	struct mapping mapping = { .pid = pid, .start = take_number(&line, 16) };
	uint64_t end = take_number(&line, 16);
	if (end <= mapping.start || strlen(line) < strlen("rwxp "))
		return;
	mapping.size = end - mapping.start;
	mapping.flags = (line[0] == 'r' ? MAPPING_READ : 0) | (line[1] == 'w' ? MAPPING_WRITE : 0) |
			(line[2] == 'x' ? MAPPING_EXEC : 0) | (line[3] == 's' ? MAPPING_SHARED : 0);
	line += strlen("rwxp ");
	mapping.offset = take_number(&line, 16);
	mapping.device = take_number(&line, 16) << 32;
	mapping.device |= take_number(&line, 16);
	mapping.inode = take_number(&line, 10);
	mapping.path = keep_path(line + strspn(line, " "), sideband);
	vec_push(&sideband->mappings, mapping);
}

void proc_add_mappings(uint64_t pid, const char *maps, struct sideband *sideband)
{
	SCOPED(free_ptr) char *copy = xstrdup(maps);
	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
		add_mapping(pid, line, sideband);
}

bool proc_describe(uint64_t pid, struct sideband *sideband)
{
	SCOPED(u64_vec_deinit) u64_vec tids = { 0 };
	SCOPED(buffer_deinit) struct buffer maps = { 0 };
	bool forbidden = false;
	proc_list_threads(pid, &tids);
	vec_for_each(tid, &tids) {
		SCOPED(free_ptr)
		char *dir = xasprintf("/proc/%" PRIu64 "/task/%" PRIu64, pid, *tid);
		SCOPED(free_ptr) char *name = file_read_text("%s/comm", dir);
		if (name)
			vec_push(&sideband->tasks,
				 (struct task){ .change = TASK_NAME,
						.pid = pid,
						.tid = *tid,
						.comm = sideband_keep(sideband, name) });
		/* A thread that has ended shows no mappings, and that may be the first. */
		if (maps.len || forbidden)
			continue;
		SCOPED(free_ptr) char *path = xasprintf("%s/maps", dir);
		struct error *err = file_read(path, &maps);
		if (err) {
			forbidden = err->errnum == EACCES || err->errnum == EPERM;
			maps.len = 0;
		}
		error_free(err);
	}
	proc_add_mappings(pid, buffer_str(&maps), sideband);
	return !forbidden;
}
