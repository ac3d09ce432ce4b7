#include "record/os/name_lock.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"

/* A folder opens only for reading, so its locks are all shared. A process therefore locks one byte
 * to ask, looks for the locks of others, and locks a second byte if there are none. Of two that ask
 * at once at least one sees the other, withdraws, and asks again a moment later. */
enum { ASKING, HOLDING, BYTES_PER_NAME };
enum { MOST_ATTEMPTS = 1000, LONGEST_PAUSE_US = 2000 };

static bool set_lock(int fd, off_t offset, short type)
{
	struct flock byte = { .l_type = type, .l_start = offset, .l_len = 1 };
	return fcntl(fd, F_OFD_SETLK, &byte) == 0;
}

static bool is_locked_by_another(int fd, off_t offset)
{
	struct flock byte = { .l_type = F_WRLCK, .l_start = offset, .l_len = 1 };
	return fcntl(fd, F_OFD_GETLK, &byte) == 0 && byte.l_type != F_UNLCK;
}

struct error *name_lock_take(const struct destination *to, int *fd)
{
	off_t start = (off_t)(hash_bytes(to->name, strlen(to->name)) / 4) * BYTES_PER_NAME;
	*fd = openat(to->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	for (int i = 0; i < MOST_ATTEMPTS && !is_locked_by_another(*fd, start + HOLDING); i++) {
		if (!set_lock(*fd, start + ASKING, F_RDLCK)) {
			close_fd(fd);
			return NULL;
		}
		if (!is_locked_by_another(*fd, start + ASKING)) {
			set_lock(*fd, start + HOLDING, F_RDLCK);
			return NULL;
		}
		set_lock(*fd, start + ASKING, F_UNLCK);
		usleep(hash_mix(getpid(), monotonic_ns()) % LONGEST_PAUSE_US);
	}
	return error_new(ERR_USAGE, "another memrec is writing %s: %s", to->path, NAME_LOCK_REMEDY);
}
