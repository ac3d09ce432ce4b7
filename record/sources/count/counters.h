/* The open counters of a plan, and what they have counted since they were last read.
 *
 * The kernel calls an event enabled whenever its task runs, even on a CPU where it cannot count:
 * one of the other kind on a hybrid machine, or one that -C leaves out. Scaling by that time would
 * invent events. So such a task also gets a clock on each CPU, an event that counts nothing and
 * never waits for a counter, and the time that those ran stands for the time enabled. */
#pragma once

#include "record/sources/count/probe.h"

struct counters {
	const struct count_plan *plan;
	const struct host *host;
	event_open_fn *open_event;
	size_t tasks;	 /* how many there will be, for a message */
	bool exec_drops; /* the command loses its events, whose counts then mean nothing */
	uint64_t read_at;
	VEC(struct open_group) groups;
	VEC(struct cpu_clock) clocks;
};

/* Opens the groups that count whole CPUs: those of system PMUs, and all with -a, -G or -C alone. */
struct error *counters_add_cpus(struct counters *counters, struct notes *notes);
/* Opens the others for one task. One that has ended gets none, and that is no error. */
struct error *counters_add_task(struct counters *counters, pid_t tid, struct notes *notes);
/* Closes all. The counters can be used again. */
void counters_close(struct counters *counters);

/* Starts what the command's exec will not, or after that all. */
struct error *counters_start(const struct counters *counters, bool after_exec);
void counters_stop(const struct counters *counters);
/* Appends to the side-band's readings. `time` is in ns since counters_start(). */
struct error *counters_read(struct counters *counters, uint64_t time, struct sideband *sideband);
/* After the last reading: names the groups that stopped early. */
void counters_explain(const struct counters *counters, struct notes *notes);
