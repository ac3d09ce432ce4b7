/* The budget of file descriptors. Events take one for each CPU and thread, and held binaries one
 * each, and neither may leave the recording without those that it needs to finish. */
#pragma once

#include <stdbool.h>

/* Raises this process's limit as far as it goes. A command that is already forked keeps its own. */
void descriptors_raise_limit(void);
/* Whether one that the recording could do without may stay open. */
bool descriptors_to_spare(int newest);

/* A few that are held back while events are opened, so that /proc and binaries can still be read
 * afterwards. */
struct descriptor_reserve {
	int fds[4];
};

struct descriptor_reserve descriptors_reserve(void);
void descriptors_release(struct descriptor_reserve *reserve);
