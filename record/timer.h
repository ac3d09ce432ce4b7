/* Timers that are descriptors, so that a source can wait for them among its others. */
#pragma once

#include "base/error.h"

/* It is readable once it has run out. Stopped at first. */
struct error *timer_open(int *timer);
/* 0 stops it. */
struct error *timer_set(int timer, uint64_t ms, bool repeats);
/* Whether it has run out since this was last asked. Does not block. */
bool timer_take(int timer);
