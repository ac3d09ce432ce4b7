/* The names of events, metrics, groups and parameters are the same in either letter case. */
#pragma once

#include "base/arena.h"

/* The letters that may follow an event, as in "cycles:u". */
#define EVENT_MODIFIERS "ukhpPGHSDIWebR"

/* A copy in lower case. */
char *spelling_lower(struct arena *arena, const char *text);
/* Whether `name` is an item of a list such as "a; b". */
bool spelling_is_listed(const char *list, char separator, const char *name);
