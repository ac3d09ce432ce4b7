/* The cache simulator as a source: runs the command under a Valgrind tool, which sends samples. */
#pragma once

#include "record/core/sample_options.h"
#include "record/core/source.h"
#include "record/os/target.h"
#include "record/sources/sim/geometry.h"

/* Fails for options that the simulator cannot follow, and notes those that it has no use for. */
struct error *sim_check_options(const struct sample_options *sampling, const struct target *target,
				struct notes *notes);

/* Fails with ERR_UNSUPPORTED, naming what is missing, where the simulator is not built or Valgrind
 * is not installed. Borrows the command. */
struct error *sim_source_create(const struct sim_options *options,
				const struct sample_options *sampling, const char *sysfs,
				const str_vec *command, struct source **out);
