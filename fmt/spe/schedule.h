/* Who ran on a CPU at a time, and which process a thread belongs to: what is needed to place
 * samples that the hardware wrote without the kernel's help. Any number of threads may ask while
 * none adds. */
#pragma once

#include "fmt/perf_abi/record.h"

/* Either may be VALUE_UNKNOWN. */
struct thread_id {
	uint64_t pid, tid;
};

struct turn {
	uint64_t cpu, time, arrival;
	struct thread_id thread;
	bool after_loss; /* records are missing between the previous turn and this one */
};

struct schedule {
	VEC(struct turn) turns;
	struct rowmap processes;    /* tid -> pid; unknown if several processes used the tid */
	struct rowmap sole_threads; /* CPU -> tid; unknown if several threads ran there */
};

void schedule_init(struct schedule *schedule);
void schedule_deinit(struct schedule *schedule);

/* Learns from SWITCH, SWITCH_CPU_WIDE, ITRACE_START and LOST records, and passes over others.
 * `cpu` is that of the record's ring, or VALUE_UNKNOWN to go by the record. */
void schedule_add_record(struct schedule *schedule, const struct perf_decoder *decoder,
			 const struct perf_record *record, uint64_t cpu);
void schedule_add_thread(struct schedule *schedule, struct thread_id thread);
/* Needed before asking, unless all records came from one CPU's ring. */
void schedule_sort(struct schedule *schedule);
/* For one CPU's schedule: frees the turns that were over by `time`. */
void schedule_forget(struct schedule *schedule, uint64_t time);

/* `time` may be VALUE_UNKNOWN, which has an answer only where one thread had the CPU to itself. */
struct thread_id schedule_running(const struct schedule *schedule, uint64_t cpu, uint64_t time);
struct thread_id schedule_thread(const struct schedule *schedule, uint64_t tid);
