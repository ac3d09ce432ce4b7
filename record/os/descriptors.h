/* The budget of file descriptors. Events take one for each CPU and thread, and held binaries one
 * each, and neither may leave the recording without those that it needs to finish. */
#pragma once

#include "base/vec.h"

typedef VEC(int) fd_vec;

/* Closes them, the last first, and leaves the vector empty. */
void fd_vec_close(fd_vec *fds);

/* Whether one that the recording could do without may stay open. */
bool descriptors_to_spare(int newest);

/* A few that are held back while events are opened, so that /proc and binaries can still be read
 * afterwards. */
fd_vec descriptors_reserve(void);
