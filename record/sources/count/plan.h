/* What to count, worked out from the options, the catalogue and the sysfs tree. Like
 * a plan for sampling, it asks the kernel nothing.
 *
 * Every event is in a group, perhaps alone. A group is on one instance of one PMU, and its members
 * get their counters together or not at all. An event that several metrics need may be in several
 * groups. */
#pragma once

#include "decode/metric/metric.h"
#include "fmt/table/render.h"
#include "record/os/target.h"
#include "record/sources/event/encode.h"

struct count_options {
	bool stat; /* count `events`, or a usual few if there are neither events nor metrics */
	str_vec events, metrics; /* each a list with commas */
	uint64_t interval_ms;
	bool by_cpu, no_retire_latency;

	/* How the counts are printed. */
	enum output_format format;
	enum color_choice color;
	bool silent, to_stderr;
};

struct counted {
	struct planned_event event;    /* it has no CPUs and no leader: those are its group's */
	const struct sysfs_pmu *pmu;   /* NULL for software, and where sysfs lists no core PMU */
	const struct cpu_limit *limit; /* from cpu=, or NULL; the same for all of a group */
	/* What its count is called. Instances of a system PMU share that, and are summed. */
	const char *label;
	const char *unit;
	double scale;
	uint64_t counters; /* BIT() of each that can take it; 0 if it needs none */
	bool per_package;  /* all CPUs of a package would read the same counter */
	bool needs_slots;  /* a topdown-* event, which works only in a group that slots leads */
	bool is_slots;
	bool refused;	     /* by the kernel; or this machine has no such event */
	const char *text;    /* of a retire latency: as -e takes it */
	const char *metrics; /* those that it is in this group for, separated by commas; or "" */
	size_t counter;	     /* its row in the trace, once that is made */
};

typedef VEC(struct counted) counted_vec;

struct count_group {
	counted_vec members; /* the first leads */
	u64_vec cpus;
	bool system; /* it counts all that happens, whoever causes it */
	bool weak;   /* it may be split, if the kernel refuses it whole */
	bool closed; /* no other event may join it */
};

struct count_plan {
	const struct count_options *options;
	const struct target *target;
	struct sysfs host;
	bool watchdog; /* the NMI watchdog holds a counter */
	VEC(struct count_group) groups;
	bool limits_tasks; /* a group that follows tasks has a limit, so it must be opened by CPU */
	counted_vec refused;   /* events that cannot be counted here */
	struct notes absences; /* why, for those of them that this machine lacks */
	counted_vec latencies; /* events to sample instead */

	str_vec metrics;     /* as asked for */
	struct counts facts; /* the parameters and the PMUs' identifiers */
	const struct pmu_catalog *catalog;
	struct metric_selection *selection; /* NULL without metrics */
	metric_need_vec needs;
	struct arena arena;
};

/* Deinitialize the plan, which starts as zero, whether or not this fails. It may not move, and
 * borrows the options and the target. */
struct error *count_plan_make(const struct count_options *options,
			      const struct machine_options *machine, const struct target *target,
			      struct notes *notes, struct count_plan *plan);
void count_plan_deinit(struct count_plan *plan);

/* Counts one mode only and says so in the names, as the modifier `mode` does: u or k. */
void counted_limit_to(struct counted *counted, char mode, struct arena *arena);
/* Appends the groups as the events that --dry-run shows. They borrow from `plan`. */
void count_plan_list(const struct count_plan *plan, struct plan *list);
/* Appends the events to sample for their retire latencies. They borrow from `plan`. */
void count_plan_latencies(const struct count_plan *plan, str_vec *latencies);
