/* The CPUs that an event's cpu= terms keep it to. A term gives a number, a range, or a PMU whose
 * CPUs are meant, and several add up. Wherever a limit is passed, NULL is an event without one. */
#pragma once

#include "decode/event/syntax.h"
#include "record/sources/event/sysfs.h"

/* All of it is in an arena. */
struct cpu_limit {
	u64_vec cpus;
	u64_vec numbered;  /* those that were not given through a PMU */
	const char *terms; /* to give another event the same: ",cpu=0,cpu=2" */
};

bool cpu_limit_is_term(const struct term *term);
struct error *cpu_limit_read(const struct sysfs *host, const term_vec *terms, struct arena *arena,
			     const struct cpu_limit **limit);
bool cpu_limit_allows(const struct cpu_limit *limit, uint64_t cpu);
bool cpu_limit_equal(const struct cpu_limit *one, const struct cpu_limit *other);
/* Fails unless two events, given by their names and limits, can be in one group. */
struct error *cpu_limit_check_group(const char *name, const struct cpu_limit *limit,
				    const char *other_name, const struct cpu_limit *other);
