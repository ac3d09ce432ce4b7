/* The kernel's clock as a source: measured time, and the data that it was spent on.
 *
 * The pmu source opens and reads the event, and sample_queue.h turns its samples' registers into
 * instructions and addresses. landing.h tells whether that can be done on this machine, and
 * kernel_time.h what was missed without the right to sample the kernel. */
#pragma once

#include "record/sources/pmu/pmu.h"

/* Fails for options that a timer cannot follow. */
struct error *timer_check_options(const struct sample_options *sampling);
/* Whether options that were not given with a timer in mind make sense for one. */
bool timer_suits(const struct sample_options *sampling);

/* As pmu_source_create(), for options that ask for the timer. */
struct error *timer_source_create(const struct pmu_options *options, struct source **out);
/* For --check: makes the plan, fails as timer_source_create() would, and says what it `gives`. */
struct error *timer_check(const struct machine_options *machine, struct plan *plan,
			  struct buffer *gives);
