/* One event has many spellings: X, cpu/X/, "X [cpu_core]", an alias, its terms in any order, a raw
 * code. Here a spelling is taken apart, so that a formula's can be compared with a count's. */
#pragma once

#include "decode/event/catalog.h"

#define CPU_TERM "cpu="

struct event_name {
	const char *text;    /* as -e takes it, without the R */
	const char *pmu;     /* as it was written, or ""; this and the rest are in lower case */
	const char *home;    /* that, or else the catalogue's PMU for it; "cpu" for any core */
	const char *context; /* the PMU of its metric */
	const char *name;    /* "" if it is given by its terms */
	const char *alias;   /* its name in sysfs, or "" */
	const char *label;   /* what its name= has a recorder call it, or "" */
	const char *terms;   /* those beside the name, sorted */
	const char *code;    /* all of its terms, sorted; "" if they are not known */
	unsigned privileges; /* the modifiers that change what is counted */
	bool is_latency;
	bool is_time;			 /* duration_time, user_time or system_time */
	bool is_known;			 /* it is plainly an event, even if it was not counted */
	const struct event_entry *entry; /* may be NULL */
};

/* `pmu` is where an event that names none belongs: its metric's PMU, or its count's. */
void event_name_parse(const char *text, const char *pmu, bool is_count,
		      const struct pmu_catalog *catalog, struct arena *arena,
		      struct event_name *out);

/* The ways in which a count can fall short of being just what a formula names. Of several counts,
 * that with the lowest sum of them is best. */
enum {
	MATCH_OTHER_PLACE = 1, /* one gives the PMU and the other does not */
	MATCH_OTHER_NAME = 2,
	MATCH_USER_ONLY = 4,
	MATCH_NONE = 8,
};

unsigned event_name_match(const struct event_name *wanted, const struct event_name *counted);
bool pmu_is_hybrid(const char *pmu);
