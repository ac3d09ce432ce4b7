#include "record/os/proc.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/parse.h"
#include "decode/elf/kallsyms.h"

const char *proc_field(const char *text, const char *key)
{
	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (!str_starts(line, key))
			continue;
		const char *colon = line + strlen(key) + strspn(line + strlen(key), " \t");
		if (*colon == ':')
			return colon + 1 + strspn(colon + 1, " \t");
	}
	return "";
}

uint64_t proc_stat_number(const char *stat, enum proc_stat_field field)
{
	const char *at = strrchr(stat, ')');
	for (unsigned i = 0; at && i <= field; i++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}

bool proc_task_read(uint64_t tid, struct proc_task *task)
{
	SCOPED(free_ptr) char *status = file_read_text("/proc/%" PRIu64 "/status", tid);
	SCOPED(free_ptr)
	char *stat = file_read_text("/proc/%" PRIu64 "/task/%" PRIu64 "/stat", tid, tid);
	const char *group = proc_field(status, "Tgid");
	const char *name_end = stat ? strrchr(stat, ')') : NULL;
	if (!*group || !name_end || !name_end[1])
		return false;
	const char *state = name_end + 2;
	*task = (struct proc_task){ .pid = strtoull(group, NULL, 10),
				    .tid = tid,
				    .parent = proc_stat_number(stat, STAT_PARENT),
				    .started = proc_stat_number(stat, STAT_STARTED),
				    .threads = proc_stat_number(stat, STAT_THREADS),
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

/* The list is sorted and slow to read in full. Before the text come at most the per-CPU symbols. */
enum { MAX_LINES_BEFORE_TEXT = 4096 };
enum { KERNEL_FLAGS = MAPPING_READ | MAPPING_EXEC | MAPPING_KERNEL };

/* As in perf.data, the path names a symbol and the offset holds its address, by which a reader can
 * undo the boot's random placement. The offset stays 0 if the address is hidden from us. */
static void find_reference(const char *procfs, struct mapping *mapping)
{
	SCOPED(free_ptr) char *path = xasprintf("%s/kallsyms", procfs);
	FILE *symbols = fopen(path, "re");
	if (!symbols)
		return;
	char line[1024];
	for (int i = 0; i < MAX_LINES_BEFORE_TEXT && fgets(line, sizeof(line), symbols); i++) {
		bool is_text = str_ends(line, " _text\n");
		uint64_t address = strtoull(line, NULL, 16);
		if (mapping->offset && address > mapping->offset)
			break;
		if (!is_text && !str_ends(line, " _stext\n"))
			continue;
		mapping->path = is_text ? "[kernel.kallsyms]_text" : "[kernel.kallsyms]_stext";
		mapping->offset = address;
		if (is_text || !address)
			break;
	}
	fclose(symbols);
}

/* "NAME SIZE USERS DEPENDENTS STATE ADDRESS" */
static void add_module(const char *sysfs, const char *line, struct sideband *sideband)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec words = { 0 };
	parse_split(line, " ", &arena, &words);
	struct mapping module = { .pid = VALUE_UNKNOWN, .flags = KERNEL_FLAGS };
	if (words.len < 6 || !parse_u64(words.at[1], &module.size) ||
	    !parse_u64(words.at[5], &module.start) || !module.start)
		return;
	module.path = sideband_keep(sideband, arena_printf(&arena, "[%s]", words.at[0]));
	module.build_id =
		sideband_keep(sideband, kallsyms_running_build_id(sysfs, words.at[0]).text);
	vec_push(&sideband->mappings, module);
}

void proc_describe_kernel(const char *sysfs, const char *procfs, struct sideband *sideband)
{
	struct mapping kernel = {
		.pid = VALUE_UNKNOWN,
		.flags = KERNEL_FLAGS,
		.path = "[kernel.kallsyms]",
		.build_id = sideband_keep(sideband, kallsyms_running_build_id(sysfs, "").text),
	};
	find_reference(procfs, &kernel);
	/* Without a reference, all that we know is the upper half. */
	kernel.start = kernel.offset ?: BIT(63);
	kernel.size = UINT64_MAX - kernel.start;
	vec_push(&sideband->mappings, kernel);

	SCOPED(free_ptr) char *modules = file_read_text("%s/modules", procfs);
	for (char *rest = modules, *line; (line = strsep(&rest, "\n"));)
		add_module(sysfs, line, sideband);
}
