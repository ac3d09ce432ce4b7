#include "record/os/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/parse.h"

#define MOUNTS "/proc/self/mounts"

enum { KNOWN_PATH, KNOWN_DONE, KNOWN_VALUES };
enum { PROCESS_ID, PROCESS_READ_AT, PROCESS_VALUES };

char *cgroup_find_mount(const char *mounts)
{
	FILE *file = setmntent(mounts, "re");
	char *found = NULL;
	for (struct mntent *entry; file && (entry = getmntent(file));) {
		bool is_own = str_eq(entry->mnt_type, "cgroup") && hasmntopt(entry, "perf_event");
		if (is_own || (!found && str_eq(entry->mnt_type, "cgroup2"))) {
			free(found);
			found = xstrdup(entry->mnt_dir);
		}
		if (is_own)
			break;
	}
	if (file)
		endmntent(file);
	return found;
}

/* A line is "HIERARCHY:CONTROLLERS:PATH". */
char *cgroup_of_listing(const char *text)
{
	SCOPED(free_ptr) char *copy = xstrdup(text);
	const char *unified = NULL;
	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");
		const char *controllers = strsep(&line, ":");
		if (line && parse_list_has(controllers, ',', "perf_event"))
			return xstrdup(line);
		unified = line && !*controllers ? line : unified;
	}
	return unified ? xstrdup(unified) : NULL;
}

static char *read_cgroup_of(uint64_t tid)
{
	SCOPED(free_ptr) char *text = file_read_text("/proc/%" PRIu64 "/cgroup", tid);
	return text ? cgroup_of_listing(text) : NULL;
}

static bool is_on_cgroup_mount(const char *path)
{
	struct statfs system;
	return statfs(path, &system) == 0 &&
	       (system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC);
}

static bool holds(const struct cgroup *outer, const struct cgroup *inner)
{
	size_t len = strlen(outer->path);
	return str_starts(inner->path, outer->path) &&
	       (!inner->path[len] || inner->path[len] == '/');
}

static void close_one(struct cgroup *cgroup)
{
	close_fd(&cgroup->fd);
	free(cgroup->path);
}

static void add_unless_held(cgroup_vec *cgroups, struct cgroup added)
{
	vec_for_each(cgroup, cgroups) {
		if (holds(cgroup, &added)) {
			close_one(&added);
			return;
		}
	}
	size_t kept = 0;
	vec_for_each(cgroup, cgroups) {
		if (holds(&added, cgroup))
			close_one(cgroup);
		else
			cgroups->at[kept++] = *cgroup;
	}
	cgroups->len = kept;
	vec_push(cgroups, added);
}

static struct error *open_one(const char *mount, const char *name, cgroup_vec *out)
{
	bool is_path = (*name == '/' || *name == '.') && is_on_cgroup_mount(name);
	SCOPED(free_ptr) char *path = is_path ? xstrdup(name) : xasprintf("%s/%s", mount, name);
	SCOPED(close_fd) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
		return error_new(
			ERR_USAGE,
			"there is no cgroup '%s' in %s: /proc/PID/cgroup names a process's", name,
			mount);
	struct stat own, top;
	if (fd < 0 || fstat(fd, &own) < 0 || stat(mount, &top) < 0)
		return error_system(errno, "cannot open the cgroup %s", path);
	if (own.st_dev != top.st_dev)
		return error_new(ERR_USAGE, "perf events follow only the cgroups in %s, and not %s",
				 mount, name);
	struct cgroup added = { .fd = fcntl(fd, F_DUPFD_CLOEXEC, 0) };
	if (added.fd < 0)
		return error_system(errno, "cannot open the cgroup %s", path);
	added.path = realpath(path, NULL) ?: xstrdup(path);
	add_unless_held(out, added);
	return NULL;
}

struct error *cgroups_open(const str_vec *lists, cgroup_vec *out)
{
	SCOPED(free_ptr) char *mount = cgroup_find_mount(MOUNTS);
	if (!mount)
		return error_new(ERR_UNSUPPORTED,
				 "neither cgroup2 nor the perf_event controller is mounted");
	vec_for_each(list, lists) {
		SCOPED(free_ptr) char *copy = xstrdup(*list);
		for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
			if (!*name)
				return error_new(
					ERR_USAGE,
					"'%s' has an empty name: all events are recorded in "
					"each cgroup, and the root is /",
					*list);
			TRY(open_one(mount, name, out));
		}
	}
	return NULL;
}

void cgroups_close(cgroup_vec *cgroups)
{
	vec_for_each(cgroup, cgroups)
		close_one(cgroup);
	vec_deinit(cgroups);
}

bool cgroups_hold(const cgroup_vec *cgroups, uint64_t pid)
{
	SCOPED(free_ptr) char *mount = cgroup_find_mount(MOUNTS);
	SCOPED(free_ptr) char *name = read_cgroup_of(pid);
	SCOPED(free_ptr) char *path = xasprintf("%s%s", mount ?: "", name ?: "");
	vec_for_each(cgroup, cgroups)
		if (holds(cgroup, &(struct cgroup){ .path = path }))
			return true;
	return false;
}

bool cgroup_may_have_tasks(const struct cgroup *cgroup)
{
	SCOPED(free_ptr) char *events = file_read_text("%s/cgroup.events", cgroup->path);
	return !events || !strstr(events, "populated 0");
}

void cgroup_names_init(struct cgroup_names *names)
{
	*names = (struct cgroup_names){ .mount = cgroup_find_mount(MOUNTS) };
	rowmap_init(&names->known, 1, KNOWN_VALUES);
	rowmap_init(&names->processes, 1, PROCESS_VALUES);
}

void cgroup_names_deinit(struct cgroup_names *names)
{
	free(names->mount);
	strset_deinit(&names->paths);
	rowmap_deinit(&names->known);
	rowmap_deinit(&names->processes);
}

static void learn(struct cgroup_names *names, uint64_t id, const char *path)
{
	rowmap_at(&names->known, &id)[KNOWN_PATH] =
		1 + strset_id(&names->paths, path, strlen(path));
}

void cgroup_names_survey(struct cgroup_names *names)
{
	FTS *tree = names->mount
			    ? fts_open((char *[]){ names->mount, NULL },
				       FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL)
			    : NULL;
	struct stat status;
	for (FTSENT *entry; tree && (entry = fts_read(tree));)
		if (entry->fts_info == FTS_D && stat(entry->fts_path, &status) == 0)
			learn(names, status.st_ino,
			      entry->fts_level ? entry->fts_path + strlen(names->mount) : "/");
	if (tree)
		fts_close(tree);
}

/* Much quicker than a survey, if the task is still there. */
static void learn_from_task(struct cgroup_names *names, uint64_t tid)
{
	SCOPED(free_ptr) char *path = names->mount ? read_cgroup_of(tid) : NULL;
	SCOPED(free_ptr) char *folder = path ? xasprintf("%s%s", names->mount, path) : NULL;
	struct stat status;
	if (folder && stat(folder, &status) == 0)
		learn(names, status.st_ino, path);
}

static void store(struct cgroup_names *names, uint64_t id, struct sideband *sideband)
{
	uint64_t *known = rowmap_at(&names->known, &id);
	if (known[KNOWN_PATH] && !known[KNOWN_DONE])
		vec_push(&sideband->cgroups,
			 (struct cgroup_name){
				 id,
				 sideband_keep(sideband,
					       names->paths.strings.at[known[KNOWN_PATH] - 1]) });
	known[KNOWN_DONE] = true;
}

void cgroup_names_add(struct cgroup_names *names, const struct batch *batch, size_t first,
		      struct sideband *sideband)
{
	const uint64_t *ids = batch->col[COL_CGROUP];
	bool surveyed = false;
	for (size_t row = first; ids && row < batch->rows; row++) {
		if (row > first && ids[row] == ids[row - 1])
			continue;
		if (!rowmap_get(&names->known, &ids[row]))
			learn_from_task(names, batch_value(batch, COL_TID, row, 0));
		if (!rowmap_get(&names->known, &ids[row]) && !surveyed) {
			cgroup_names_survey(names);
			surveyed = true;
		}
		store(names, ids[row], sideband);
	}
}

uint64_t cgroup_names_of_process(struct cgroup_names *names, uint64_t pid, uint64_t time,
				 struct sideband *sideband)
{
	uint64_t *process = rowmap_at(&names->processes, &pid);
	if (time >= process[PROCESS_READ_AT]) {
		process[PROCESS_READ_AT] = monotonic_ns();
		SCOPED(free_ptr) char *path = read_cgroup_of(pid);
		if (path) {
			/* The kernel's IDs, which another source may have stored, are all lower. */
			process[PROCESS_ID] =
				BIT(63) | strset_id(&names->paths, path, strlen(path));
			learn(names, process[PROCESS_ID], path);
			store(names, process[PROCESS_ID], sideband);
		}
	}
	return process[PROCESS_ID] ?: VALUE_UNKNOWN;
}
