/* Counter readings, whether from a trace or from saved `perf stat` output.
 *
 * They come in sets, one for each interval and place that the input tells apart. Values are already
 * scaled for multiplexing. What is not known is NAN for a number and "" for a string, never 0. All
 * strings are static or in the arena. The zero value holds no readings. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

enum count_state {
	COUNT_OK,
	COUNT_NOT_COUNTED,   /* it never got a counter, or a retire latency got no sample */
	COUNT_NOT_SUPPORTED, /* the kernel refused it */
};

struct count {
	const char *event; /* in perf's spelling: "page-faults:u", "cpu_core/X.Y/R" */
	const char *pmu;   /* its directory in sysfs, where the input says that beside the name */
	const char *unit;  /* "msec", "ns", "MiB", "cycles" */
	enum count_state state;
	double value;	 /* in `unit`; NAN unless COUNT_OK */
	double scale;	 /* one counted event, in `unit`: 1e-6 for task-clock in msec */
	double coverage; /* the share of the time for which it had a counter, from 0 to 1 */
	double noise;	 /* the standard error of the mean of repeated runs, as a share of it */
	double run_time; /* for how long it had a counter, in ns, where saved output says */
	double sources;	 /* the PMU instances summed into it */
	/* Of an event that is in several groups: the metrics that this one's is for, separated by
	 * commas. May be NULL. */
	const char *metrics;
	const char *partial; /* why it leaves out some of the tasks, or NULL */
	/* Its place lies inside another that has this event, so a sum over places leaves it out. */
	bool is_nested;
	/* `value` is then the mean retire latency of so many `events`. It comes from `samples` of
	 * them, whose latencies add up to `sum`. */
	bool is_latency;
	double events, samples, sum;
};

/* The times are among the counts, as the events duration_time, user_time and system_time, in ns. */
struct count_set {
	double time; /* the interval's end, in seconds from the start; NAN for the whole run */
	const char *place; /* "CPU3", "S0-D0-C1", "comm-1234"; "" for all */
	VEC(struct count) counts;
};

/* What a formula calls #NAME. The name is in lower case, without the sign. */
struct count_parameter {
	const char *name;
	double value;
};

struct count_pmu {
	const char *name, *identifier; /* as in sysfs */
};

struct counts {
	/* In order of time, then of place. The last is always the whole run in all places. */
	VEC(struct count_set) sets;
	const char *producer; /* for people: "perf stat -x output", "counted by memrec 0.1.0" */
	const char *command;  /* what was counted */
	const char *cpuid;    /* in the spelling that mapfile.csv matches */
	str_vec metrics;      /* the metrics and groups that the recorder was asked for */
	VEC(struct count_parameter) parameters;
	VEC(struct count_pmu) pmus; /* those with an identifier; none if that is not known */
	struct arena arena;
};

void counts_deinit(struct counts *counts);

/* A count of which nothing is known but its event. The name is not copied. */
struct count count_unknown(const char *event);
/* For readers, once all is added: appends the sums over places for each interval, and over
 * intervals, where the input has not given them, and puts the sets in order. A sum of which a part
 * was not counted has the lower coverage to show for it, unless that part comes with a coverage of
 * 1, which says that its task never ran. Latencies are averaged, not added. */
void counts_finish(struct counts *counts);
