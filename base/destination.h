/* Where a path that is to be written leads, and the new file that will take its name.
 *
 * The path is walked once, a name at a time, and its folder is kept open: what others rename
 * afterwards redirects nothing. Root is stopped by a symbolic link or a FIFO that another user may
 * have planted. A regular file is never opened, only replaced, so its hard links keep their bytes.
 *
 * The new file is a temporary one without a name, of which even SIGKILL leaves nothing. Where the
 * file system has no such files, it has a hidden name. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

struct destination {
	const char *path; /* borrowed */
	int folder;
	char *name;	    /* in `folder` */
	struct stat status; /* of what is there; st_mode is 0 if nothing is */
	bool linked;	    /* the path's last name is a symbolic link, which led here */
	char temp_name[sizeof(".memrec-12345678")]; /* the new file's, in `folder`, or "" */
};

#define DESTINATION_NONE ((struct destination){ .folder = -1 })

/* The descriptor that a name such as "-", /dev/stdout or /dev/fd/3 stands for, or -1. */
int destination_descriptor(const char *path);

struct error *destination_find(struct destination *to, const char *path);
/* Removes a new file that has not been published. */
void destination_deinit(struct destination *to);

/* A character device or a FIFO, which is written as it is. */
bool destination_is_stream(const struct destination *to);
struct error *destination_open_stream(const struct destination *to, int *fd);

/* For reading and writing, with mode 0600. Fails if what is there is not a regular file. */
struct error *destination_create_temp(struct destination *to, int *fd);
/* What was there moves to the name `backup` in the same folder, unless that is NULL. */
struct error *destination_publish(struct destination *to, int fd, const char *backup);
