#include "decode/binary/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <time.h>

#include "base/file.h"

static void root_close(struct root *root)
{
	close_fd(&root->directory);
	close_fd(&root->mounts);
}

void mount_roots_deinit(struct mount_roots *roots)
{
	while (roots->len)
		root_close(&roots->at[--roots->len]);
}

static bool root_open(const char *process, struct root *root)
{
	SCOPED(free_ptr) char *mounts = xasprintf("%s/ns/mnt", process);
	SCOPED(free_ptr) char *directory = xasprintf("%s/root", process);
	root->mounts = open(mounts, O_RDONLY | O_CLOEXEC);
	root->directory = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat space, top;
	if (root->mounts < 0 || root->directory < 0 || fstat(root->mounts, &space) < 0 ||
	    fstat(root->directory, &top) < 0) {
		root_close(root);
		return false;
	}
	root->identity[0] = space.st_ino;
	root->identity[1] = top.st_dev;
	root->identity[2] = top.st_ino;
	return true;
}

static bool same_root(const struct root *a, const struct root *b)
{
	return memcmp(a->identity, b->identity, sizeof(a->identity)) == 0;
}

void mount_roots_visit(struct mount_roots *roots, uint64_t pid)
{
	if (!roots->own.identity[0] && root_open("/proc/self", &roots->own))
		root_close(&roots->own);
	SCOPED(free_ptr) char *process = xasprintf("/proc/%" PRIu64, pid);
	struct root root;
	if (!root_open(process, &root))
		return;
	if (same_root(&root, &roots->own)) {
		root_close(&root);
		return;
	}
	/* It takes the place of its earlier self, or a free one, or that of the oldest. */
	size_t place = 0;
	while (place < MIN(roots->len, MAX_ROOTS - 1) && !same_root(&root, &roots->at[place]))
		place++;
	if (place < roots->len)
		root_close(&roots->at[place]);
	else
		roots->len++;
	memmove(roots->at + 1, roots->at, place * sizeof(root));
	roots->at[0] = root;
}

struct search {
	const struct mapping *mapping;
	uint64_t since;
	struct stat *status;
};

uint64_t mapped_file_device(const struct stat *file)
{
	return (uint64_t)major(file->st_dev) << 32 | minor(file->st_dev);
}

/* `own_view` says that the way to the file was the process's own. */
static bool same_inode(const struct search *search, int fd, bool own_view)
{
	const struct mapping *mapping = search->mapping;
	const struct stat *file = search->status;
	if (mapping->inode == file->st_ino && mapping->device == mapped_file_device(file))
		return true;
	/* These tell stat() another device than they tell perf events. An overlay may also put the
	 * layer in the inode's high bits, or give that of the file which a copy was made from. */
	struct statfs system;
	if (fstatfs(fd, &system) < 0)
		return false;
	if ((uint32_t)system.f_type == BTRFS_SUPER_MAGIC)
		return mapping->inode == file->st_ino;
	return system.f_type == OVERLAYFS_SUPER_MAGIC &&
	       (own_view || (uint32_t)mapping->inode == (uint32_t)file->st_ino);
}

/* The inode alone does not tell: a linker's new file often gets the number of the one it removed.
 */
static bool written_since(const struct search *search, int fd)
{
	uint64_t now = monotonic_ns(), time = search->mapping->time;
	if (time < search->since || time > now)
		return false; /* it was there before, or the source has a clock of its own */
	struct timespec wall;
	clock_gettime(CLOCK_REALTIME, &wall);
	int64_t mapped = nanoseconds(wall) - (int64_t)(now - time);
	int64_t changed = nanoseconds(search->status->st_ctim);
	/* A change in the future is the work of a file server's clock. */
	if (changed <= mapped || changed > nanoseconds(wall))
		return false;
	/* A copy may keep its original's time of writing, but not that of its birth. */
	struct statx more;
	if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &more) == 0 && more.stx_mask & STATX_BTIME &&
	    nanoseconds((struct timespec){ more.stx_btime.tv_sec, more.stx_btime.tv_nsec }) >
		    mapped)
		return true;
	return nanoseconds(search->status->st_mtim) > mapped;
}

/* Frees the path. */
static int try_path(const struct search *search, bool own_view, char *path)
{
	int fd = -1;
	error_free(file_open_regular(path, &fd));
	free(path);
	if (fd >= 0 && (fstat(fd, search->status) < 0 || !same_inode(search, fd, own_view) ||
			written_since(search, fd)))
		close_fd(&fd);
	return fd;
}

int mapped_file_open(const struct mount_roots *roots, const struct mapping *mapping, uint64_t since,
		     struct stat *status)
{
	struct search search = { mapping, since, status };
	uint64_t pid = mapping->pid;
	int fd = try_path(&search, true, xasprintf("/proc/%" PRIu64 "/root%s", pid, mapping->path));
	/* These two reach a deleted file. The first needs privileges. */
	if (fd < 0)
		fd = try_path(&search, false,
			      xasprintf("/proc/%" PRIu64 "/map_files/%" PRIx64 "-%" PRIx64, pid,
					mapping->start, mapping->start + mapping->size));
	if (fd < 0)
		fd = try_path(&search, false, xasprintf("/proc/%" PRIu64 "/exe", pid));
	if (fd < 0)
		fd = try_path(&search, false, xstrdup(mapping->path));
	for (size_t i = 0; fd < 0 && i < roots->len; i++)
		fd = try_path(
			&search, false,
			xasprintf("/proc/self/fd/%d%s", roots->at[i].directory, mapping->path));
	return fd;
}
