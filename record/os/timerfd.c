#include "record/os/timerfd.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

struct error *timerfd_open(int epoll, int *timer)
{
	*timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (*timer < 0 ||
	    epoll_ctl(epoll, EPOLL_CTL_ADD, *timer, &(struct epoll_event){ .events = EPOLLIN }) < 0)
		return error_system(errno, "cannot make a timer");
	return NULL;
}

struct error *timerfd_set(int timer, uint64_t ms, bool repeats)
{
	struct timespec span = { (time_t)(ms / 1000), (long)(ms % 1000 * 1000000) };
	struct itimerspec when = { .it_value = span };
	if (repeats)
		when.it_interval = span;
	if (timerfd_settime(timer, 0, &when, NULL) < 0)
		return error_system(errno, "cannot set a timer");
	return NULL;
}

bool timerfd_take(int timer)
{
	uint64_t expiries;
	return read(timer, &expiries, sizeof(expiries)) > 0;
}
