/* A server's lock takes so little of the time that two of a timer's samples never meet on it. But a
 * line that is updated atomically is not handed over for long. So it is enough that its users'
 * samples mingle there, while those threads are busy on different CPUs.
 *
 * The wait for the line is mostly at a plain load before the atomic instruction. So all of a
 * function's samples on the line count, if some of them are atomic. */
#pragma once

#include "report/analysis/ticks.h"

/* Takes one line's samples, by time. Sets `takes_lock` in those that fought for it. */
void busy_lock_mark(const struct ticks *ticks, struct tick *at, size_t len);
