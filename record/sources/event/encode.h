/* Gives an event's name its meaning on a host. A name is tried as a generic event, an alias in
 * sysfs, one of POWER7's marked events, a raw code, a name in the host's catalogue and one
 * that libpfm4 knows, in that order. */
#pragma once

#include "decode/event/syntax.h"
#include "record/sources/event/cpu_limit.h"
#include "record/sources/event/plan.h"
#include "record/sources/event/sysfs.h"

/* An event on its way into a plan. It has no CPUs and no leader yet. */
struct draft {
	struct planned_event event;
	const struct sysfs_pmu *pmu; /* NULL for software, and where sysfs lists no core PMU */
	bool latency_chosen;	     /* a term of the user's set the threshold */
	bool unit_chosen;	     /* a term of the user's said what IBS's period counts */
	bool takes_ldlat;	     /* it has a threshold for --ldlat to set */
	unsigned types;		     /* of enum access_type, if it samples only these; else 0 */
	const char *alias;	     /* the name in sysfs that it was asked for by, or NULL */
	const char *helper;	     /* an event that must come before it in its group, or NULL */
	const struct event_entry *entry; /* what the host's catalogue says of it, or NULL */
	const struct cpu_limit *limit;	 /* from cpu=, or NULL */
};

typedef VEC(struct draft) draft_vec;

/* Appends a draft for each PMU that has the event on the CPUs that cpu= allows, with what the text
 * says and no more: the encoding, the modifiers, and a rate if a term gives one. */
struct error *encode_event(const struct sysfs *host, const struct event_spec *spec,
			   struct arena *arena, draft_vec *drafts);
/* False if the PMU has no such alias, or one that cannot be read. */
bool encode_alias(const struct sysfs_pmu *pmu, const char *alias, struct perf_event_attr *attr);
/* Whether `attr` selects the same event as this alias of the PMU. */
bool encode_is_alias(const struct sysfs_pmu *pmu, const char *alias,
		     const struct perf_event_attr *attr);
