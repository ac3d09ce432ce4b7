/* Planning on a machine that a made-up sysfs describes. */
#pragma once

#include "record/request.h"

typedef struct error *planner(const struct request *request, void *plan);

/* `tree` is "PATH TEXT;PATH TEXT...", below the directory of PMUs. */
struct error *run_on(const char *tree, struct request request, planner *make, void *plan);
