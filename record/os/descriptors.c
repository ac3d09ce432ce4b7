#include "record/os/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/util.h"

void descriptors_raise_limit(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

/* They are given out lowest first, so the number tells how many are left. */
bool descriptors_to_spare(int newest)
{
	enum { MARGIN = 64 };
	struct rlimit limit;
	return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)newest + MARGIN < limit.rlim_cur;
}

struct descriptor_reserve descriptors_reserve(void)
{
	struct descriptor_reserve reserve;
	for (size_t i = 0; i < ARRAY_LEN(reserve.fds); i++)
		reserve.fds[i] = open("/", O_PATH | O_CLOEXEC);
	return reserve;
}

void descriptors_release(struct descriptor_reserve *reserve)
{
	for (size_t i = 0; i < ARRAY_LEN(reserve->fds); i++)
		close_fd(&reserve->fds[i]);
}
