/* The cache simulator as a source: runs the command under a Valgrind tool, which sends samples. */
#pragma once

#include "record/core/source.h"
#include "record/request.h"

/* Fails with ERR_UNSUPPORTED, naming what is missing, where the simulator is not built or Valgrind
 * is not installed. Borrows the request. */
struct error *sim_source_create(const struct request *request, struct source **out);
