/* Reads the simulator's settings as an event has them: "l1=32K:8,l2=512K:8,line=64,...". */
#pragma once

#include "base/arena.h"

/* In bytes, of a cache such as "l2"; 0 if the model does not tell. */
uint64_t model_cache_size(const char *model, const char *cache);
/* The caches and the clock, and what is unusual of the settings that change the levels most. */
const char *model_summary(const char *model, struct arena *arena);
