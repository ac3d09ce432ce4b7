#include "record/os/mount_roots.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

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
