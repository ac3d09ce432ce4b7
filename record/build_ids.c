#include "record/build_ids.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "decode/symbol/elf_file.h"

void build_ids_init(struct build_ids *ids)
{
	*ids = (struct build_ids){ .since = monotonic_ns() };
	rowmap_init(&ids->by_file, 3, 1);
}

void build_ids_deinit(struct build_ids *ids)
{
	rowmap_deinit(&ids->by_file);
	strset_deinit(&ids->texts);
}

static int64_t nanoseconds(struct timespec time)
{
	return (int64_t)((uint64_t)time.tv_sec * 1000000000 + time.tv_nsec);
}

static const char *read_id(struct build_ids *ids, const char *path, const struct stat *file)
{
	uint64_t key[] = { file->st_dev, file->st_ino, nanoseconds(file->st_ctim) };
	uint64_t *known = rowmap_at(&ids->by_file, key);
	if (!*known) {
		SCOPED(close_fd) int fd = -1;
		error_free(file_open_regular(path, &fd));
		struct build_id id = fd < 0 ? (struct build_id){ "" } : elf_file_build_id(fd);
		*known = 1 + strset_id(&ids->texts, id.text, strlen(id.text));
	}
	return ids->texts.strings.at[*known - 1];
}

static bool other_inode(const struct mapping *mapping, const struct stat *file)
{
	return mapping->inode && mapping->inode != file->st_ino;
}

/* The inode alone does not tell: a linker's new file often gets the number of the one it removed,
 * and on an overlay the kernel may report another number than stat() does. */
static bool replaced_since(const struct build_ids *ids, const struct mapping *mapping,
			   const struct stat *file)
{
	uint64_t now = monotonic_ns();
	if (mapping->time < ids->since || mapping->time > now)
		return false; /* the source has a clock of its own */
	struct timespec wall;
	clock_gettime(CLOCK_REALTIME, &wall);
	int64_t mapped = nanoseconds(wall) - (int64_t)(now - mapping->time);
	int64_t changed = nanoseconds(file->st_ctim);
	/* A change in the future is the work of a file server's clock. */
	return changed > mapped && changed <= nanoseconds(wall) &&
	       (other_inode(mapping, file) || nanoseconds(file->st_mtim) > mapped);
}

static void identify(struct build_ids *ids, struct mapping *mapping, struct sideband *sideband)
{
	const char *path = mapping->path;
	struct stat file;
	SCOPED(free_ptr) char *inside = NULL;
	if (stat(path, &file) < 0 || other_inode(mapping, &file)) {
		/* The process may have a root directory or mounts of its own. */
		struct stat theirs;
		inside = xasprintf("/proc/%" PRIu64 "/root%s", mapping->pid, path);
		if (stat(inside, &theirs) == 0 && !other_inode(mapping, &theirs))
			path = inside;
		if (stat(path, &file) < 0)
			return;
	}
	const char *id = read_id(ids, path, &file);
	if (*id && replaced_since(ids, mapping, &file)) {
		SCOPED(free_ptr) char *marked = xasprintf("%s (deleted)", mapping->path);
		mapping->path = sideband_keep(sideband, marked);
	} else {
		mapping->build_id = sideband_keep(sideband, id);
	}
}

void build_ids_fill(struct build_ids *ids, struct sideband *sideband)
{
	vec_for_each(mapping, &sideband->mappings) {
		bool is_file = mapping->path && mapping->path[0] == '/' && mapping->path[1] != '/';
		if (is_file && !(mapping->build_id && *mapping->build_id))
			identify(ids, mapping, sideband);
	}
}
