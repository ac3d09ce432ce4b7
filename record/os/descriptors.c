#include "record/os/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>

void fd_vec_close(fd_vec *fds)
{
	while (fds->len)
		close_fd(&fds->at[--fds->len]);
	vec_deinit(fds);
}

/* They are given out lowest first, so the number tells how many are left. */
bool descriptors_to_spare(int newest)
{
	enum { MARGIN = 64 };
	struct rlimit limit;
	return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)newest + MARGIN < limit.rlim_cur;
}

fd_vec descriptors_reserve(void)
{
	enum { RESERVED = 4 };
	fd_vec reserve = { 0 };
	while (reserve.len < RESERVED)
		vec_push(&reserve, open("/", O_PATH | O_CLOEXEC));
	return reserve;
}
