/* Timers that are descriptors, so that a source can wait for them among its others. */
#pragma once

#include "base/error.h"

/* It keeps `epoll` ready from when it runs out until it is taken. Stopped at first. */
struct error *timerfd_open(int epoll, int *timer);
/* 0 stops it. */
struct error *timerfd_set(int timer, uint64_t ms, bool repeats);
/* Whether it has run out since this was last asked. Does not block. */
bool timerfd_take(int timer);
