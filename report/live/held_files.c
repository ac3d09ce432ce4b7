#include "report/live/held_files.h"

#include <pthread.h>

#include "base/file.h"
#include "decode/binary/file_match.h"
#include "decode/binary/jit.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void close_files(struct held_files *held)
{
	vec_for_each(file, &held->files)
		close_fd(&file->fd);
	vec_deinit(&held->files);
	strset_deinit(&held->names);
}

void held_files_deinit(struct held_files *held)
{
	close_files(held);
	mount_roots_deinit(&held->roots);
}

static int open_mapped(struct mount_roots *roots, const struct mapping *mapping)
{
	mount_roots_visit(roots, mapping->pid);
	/* A build ID tells better than any time whether the file has been written since. */
	bool provable = *mapping->build_id;
	struct stat status;
	int fd = mapped_file_open(roots, mapping, provable ? UINT64_MAX : 1, &status);
	if (fd >= 0 && provable && !str_eq(elf_file_build_id(fd).text, mapping->build_id))
		close_fd(&fd);
	return fd;
}

static struct held_file *find(const struct held_files *held, const char *name)
{
	size_t id = strset_find(&held->names, name);
	return id == STRSET_ABSENT ? NULL : &held->files.at[id];
}

static bool maps_code_file(const struct mapping *mapping)
{
	return mapping->flags & MAPPING_EXEC && !(mapping->flags & MAPPING_KERNEL) &&
	       *mapping->path == '/' && !jit_may_fill(mapping);
}

bool held_files_update(struct held_files *held, const struct sideband *sideband)
{
	if (host_of(&sideband->machine) != HOST_THIS)
		return false;
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	pthread_mutex_lock(&lock);
	SCOPED(close_files) struct held_files before = *held;
	*held = (struct held_files){ .roots = held->roots };
	bool gained = false;
	vec_for_each(mapping, &sideband->mappings) {
		if (!maps_code_file(mapping))
			continue;
		name.len = 0;
		buffer_printf(&name, "%s %s", mapping->build_id, mapping->path);
		struct held_file *old = find(&before, buffer_str(&name));
		if (strset_add(&held->names, buffer_str(&name))) {
			vec_push(&held->files, old ? *old : (struct held_file){ .fd = -1 });
			if (old)
				old->fd = -1;
		}
		struct held_file *file = find(held, buffer_str(&name));
		if (file->fd >= 0 || (old && mapping->time <= old->tried_at))
			continue;
		file->fd = open_mapped(&held->roots, mapping);
		file->tried_at = MAX(file->tried_at, mapping->time);
		gained |= old && file->fd >= 0;
	}
	pthread_mutex_unlock(&lock);
	return gained;
}

/* Messages name the file by what this gives, so that is its own path where it can be. */
static char *way_to(int fd, const char *path)
{
	struct stat ours, named;
	return fstat(fd, &ours) == 0 && stat(path, &named) == 0 && file_is_same(&ours, &named)
		       ? xstrdup(path)
		       : xasprintf("/proc/self/fd/%d", fd);
}

char *held_files_stand_in(void *context, const char *path, const char *build_id)
{
	SCOPED(free_ptr) char *name = xasprintf("%s %s", build_id, path);
	pthread_mutex_lock(&lock);
	const struct held_file *file = find(context, name);
	/* cp overwrites a file in place. */
	bool usable = file && file->fd >= 0 &&
		      (!*build_id || str_eq(elf_file_build_id(file->fd).text, build_id));
	char *way = usable ? way_to(file->fd, path) : NULL;
	pthread_mutex_unlock(&lock);
	return way;
}
