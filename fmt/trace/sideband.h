/* Everything in a trace but its samples: the machine, the events, what processes did, and the names
 * that travel with the file.
 *
 * Each kind is a table of plain rows whose fields are uint64_t or strings. Rows are in no order. A
 * string belongs to the side-band's `strings` or is static. Readers give "" for one that is not
 * known; writers may also leave it NULL. The zero value is an empty side-band. The values of the
 * enums are stored in traces. */
#pragma once

#include "base/strset.h"
#include "fmt/trace/batch.h"

struct machine {
	const char *hostname;
	const char *arch;    /* as `uname -m` gives it */
	const char *release; /* as `uname -r` gives it */
	const char *cpuid;   /* in perf.data's spelling: "GenuineIntel,6,143,8", "63,513", a MIDR */
	const char *cpu_name;
	const char *command;	       /* the recorder's whole command line */
	const char *recorder;	       /* its name and version */
	uint64_t line_size, page_size; /* bytes; 0 if not known */
	uint64_t big_endian;
	uint64_t started;    /* seconds since 1970; 0 if not known */
	const char *program; /* the recorded command's first word, without its folder */
	uint64_t l1_size, l2_size, l3_size; /* of the first CPU's data caches; 0 if not known */
	/* When the recorder attached to what was running, by the samples' clock; or 0. */
	uint64_t attached;
};

struct cpu_place {
	uint64_t cpu;
	uint64_t node, socket, core; /* or VALUE_UNKNOWN */
	/* It is the simulator's, in a trace that also has the real ones. Only simulated samples
	 * refer to it. */
	uint64_t of_model;
};

enum provenance {
	FROM_UNKNOWN,
	FROM_HARDWARE,
	FROM_SOFTWARE,
	FROM_SIMULATOR,
	FROM_TIMER, /* the kernel's clock, with the registers that it interrupted */
	PROVENANCES
};

const char *provenance_name(enum provenance provenance);

/* Every load takes this long, so a threshold up to it hides none. */
enum { LEAST_MIN_LATENCY = 3 };

/* An event's index in `events` is what batches and losses call it by. */
struct event {
	const char *name;
	const char *pmu;   /* its directory's name in sysfs */
	const char *model; /* the simulator's settings */
	uint64_t provenance;
	uint64_t columns; /* BIT() of each column that its samples have */
	uint64_t type, config, config1, config2, precise_ip; /* as in perf_event_attr */
	uint64_t period, frequency;			     /* one of them is 0 */
	/* ldlat: faster loads were not sampled; 0 if there is no such limit. */
	uint64_t min_latency;
	uint64_t config3, config4; /* as in perf_event_attr */
};

/* What to assume of a hardware event's samples that have no COL_EXACT_IP. */
static inline bool event_promises_exact_ip(const struct event *event)
{
	return event->precise_ip >= 2 || str_eq(event->pmu, "ibs_op");
}

enum mapping_flag {
	MAPPING_READ = 1,
	MAPPING_WRITE = 2,
	MAPPING_EXEC = 4,
	MAPPING_SHARED = 8,
	MAPPING_KERNEL = 16, /* the kernel or a module, seen by all processes */
	MAPPING_STACK = 32,  /* the process's next new thread starts on it */
};

/* From `time` on, this replaces whatever the process had at these addresses. */
struct mapping {
	uint64_t time, pid;
	uint64_t start, size, offset;
	uint64_t flags;
	uint64_t device, inode; /* 0 if not known; the device is major << 32 | minor */
	const char *path;	/* or one of the kernel's names: "//anon", "[heap]", "[vdso]" */
	const char *build_id;	/* lower-case hex */
};

enum task_change {
	TASK_NAME, /* the thread is called `comm` from now on */
	TASK_EXEC, /* the same, and the process starts with an empty address space */
	TASK_FORK, /* a new thread if pid == parent_pid, else a new process */
	TASK_EXIT,
};

struct task {
	uint64_t time, change, pid, tid;
	uint64_t parent_pid, parent_tid;
	const char *comm;
};

enum loss_kind {
	LOSS_RING,	/* records that did not fit in the ring */
	LOSS_SAMPLES,	/* samples dropped before they reached the ring */
	LOSS_THROTTLE,	/* times that the kernel paused an event, skipping samples uncounted */
	LOSS_TRUNCATED, /* times that the AUX area overflowed, or its data was cut */
	LOSS_COLLISION, /* AUX records during which samples collided and were dropped */
	LOSS_KIND_COUNT
};

struct loss {
	uint64_t time, kind, count;
	uint64_t event; /* or VALUE_UNKNOWN */
};

/* A PT_LOAD segment of a binary, which is identified as its mappings identify it. */
struct saved_segment {
	const char *path, *build_id;
	uint64_t offset, vaddr, file_size, memory_size;
	uint64_t flags; /* PF_X, PF_W, PF_R */
};

enum symbol_kind { SYMBOL_FUNCTION, SYMBOL_VARIABLE };

struct saved_symbol {
	const char *path, *build_id;
	uint64_t kind, vaddr, size;
	const char *name; /* as in the binary: not demangled */
};

enum allocation_kind {
	ALLOCATION_HEAP,
	ALLOCATION_MMAP,
	ALLOCATION_CARVED, /* a pool's; each later kind is of blocks inside the one before */
	ALLOCATION_KINDS = ALLOCATION_CARVED + 4,
};

/* A block of memory that a process was given. One whose end is unknown lasts until a later row
 * covers its addresses or the process execs; a block ends none of another kind, in which it may
 * lie. A row of size 0 ends the block of its kind that starts at `start`. A forked child inherits
 * the blocks that its parent had. */
struct allocation {
	uint64_t time, end_time; /* the latter is VALUE_UNKNOWN while it lives */
	uint64_t pid;
	uint64_t start, size;
	uint64_t stack; /* the calls that asked for it */
	uint64_t kind;
};

struct stack_frame {
	uint64_t stack;	    /* an ID, unique in the trace */
	uint64_t depth;	    /* 0 is the caller of malloc, new or mmap */
	uint64_t ip;	    /* a return address */
	uint64_t announces; /* 1 if it is no call, but the place that told of a pool's block */
};

/* What the program calls a range of its memory from `time` on. An empty name takes one back. */
struct range_name {
	uint64_t time, pid;
	uint64_t start, size;
	const char *name;
};

/* The source line of a call in a stack, so that it is known without the binary. Code that was
 * inlined has several. */
struct saved_call {
	const char *path, *build_id;
	uint64_t vaddr; /* of the call's last byte */
	uint64_t depth; /* 0 is the innermost function */
	const char *function, *file;
	uint64_t line;
};

/* A jump by which a function left without a frame, between a call in a stack and the next frame
 * inwards. The rows of one call lie together. */
struct saved_tail_call {
	const char *path, *build_id;
	uint64_t vaddr;	   /* of the call's last byte */
	const char *inner; /* that frame's symbol; "" for the allocator, "[pool]" for a pool */
	uint64_t depth;	   /* 0 is the innermost jump */
	const char *jump_path, *jump_build_id;
	uint64_t jump; /* its last byte, or its function's first if one of several was taken */
};

/* What the program calls the blocks of a stack in one process. */
struct saved_data_name {
	uint64_t pid, time, stack; /* of the first row that has the stack in that address space */
	const char *name;	   /* "" if there is none */
	uint64_t frame, depth;	   /* the call at which it gets them; tail calls count as frames */
	uint64_t alone;		   /* it is a global or a collection, whoever the callers are */
};

/* Something that the recorder wants every reader to be told. */
struct remark {
	const char *text;
};

enum outcome_kind {
	/* How the run ended. A finished recording has one of these. */
	OUTCOME_EXITED, /* `value` is the command's status */
	OUTCOME_KILLED, /* `value` is the signal, and `text` its name, such as "ABRT" */
	/* memrec did not start what it recorded, and cannot know its status; or, if `value` is
	 * DETACHED_COMMAND, it told the command to end. */
	OUTCOME_DETACHED,
	OUTCOME_ABORTED, /* the simulator failed, so the command has no status */
	/* Why the trace is not that of a whole, faithful run. `text` says it. A kind that this
	 * version does not know is one more such reason. */
	OUTCOME_FIRST_GAP,
	OUTCOME_SIMULATOR_FAILED = OUTCOME_FIRST_GAP,
	OUTCOME_DISTURBED, /* the simulator changed what a process did, as by raising SIGILL */
	OUTCOME_OUTLIVED,  /* processes still ran when the command ended */
	OUTCOME_UNSAMPLED, /* a process, or a part of its run, was not sampled */
	OUTCOME_RECORDER_FAILED,
	/* Counters that follow tasks missed some, in the readings whose time is `value` or later.
	 */
	OUTCOME_PARTIAL_COUNT,
	OUTCOME_DAMAGED,   /* the trace is a copy of a file that had lost samples */
	OUTCOME_RERUN,	   /* the simulator's run is missing, or ended unlike the timer's */
	OUTCOME_NO_WINDOW, /* the window never opened */
};

enum { DETACHED_COMMAND = 1 };

struct outcome {
	uint64_t kind, value;
	const char *text;
};

/* How counters were read. A trace that has counters has one such row. */
struct counting {
	uint64_t start;	     /* by the samples' clock; VALUE_UNKNOWN if they have another */
	uint64_t interval;   /* in ns; 0 if they were read only at the end */
	uint64_t by_cpu;     /* the user asked to see each CPU */
	const char *cpuid;   /* in the spelling that mapfile.csv matches */
	const char *subject; /* what was counted, for people */
	const char *metrics; /* the metrics and groups asked for, separated by commas */
};

enum counter_kind {
	COUNTER_EVENT,
	COUNTER_TIME,	 /* duration_time, user_time or system_time, which are of no one CPU */
	COUNTER_LATENCY, /* it has no readings: its value comes from the event of the same name */
};

struct counter {
	uint64_t id, kind;
	uint64_t refused; /* the kernel did not support it */
	uint64_t sources; /* how many instances of the PMU count it */
	const char *name, *pmu, *unit;
	const char *scale;   /* one event in `unit`, as a decimal number; "" is 1 */
	const char *metrics; /* those that it was grouped for, separated by commas */
	uint64_t per_task;   /* it follows tasks, and does not count whole CPUs or the time that
				passes */
};

/* By how much one descriptor's numbers grew in one interval. */
struct counter_reading {
	uint64_t time; /* the interval's end, in ns from the start; VALUE_UNKNOWN: the whole run */
	uint64_t counter;
	uint64_t part; /* tells the counter's descriptors apart: each is scaled on its own */
	uint64_t cpu;  /* or VALUE_UNKNOWN */
	uint64_t value;
	/* In ns: for how long there was something to count, and for how long it had a counter. */
	uint64_t enabled, running;
};

/* What a formula calls #NAME, as a decimal number. */
struct saved_parameter {
	const char *name, *value;
};

struct pmu_identity {
	const char *name, *identifier;
};

enum definition_kind { DEFINITION_METRIC, DEFINITION_EVENT, DEFINITION_GROUP };

/* One field of a catalogue's entry that the recorded metrics use. */
struct saved_definition {
	uint64_t kind, entry; /* the latter is the same in all of an entry's rows */
	const char *key, *value;
};

/* Accesses of one instruction, in all threads of a process, that were counted and not sampled. Rows
 * add up. */
struct code_total {
	uint64_t time; /* at which the process had that code at `ip` */
	uint64_t pid, ip, event;
	uint64_t data_src; /* only the operation */
	uint64_t accesses;
	uint64_t cost;		  /* the sum of their latencies */
	uint64_t duration, stall; /* as in samples; an estimate from the bursts that were timed */
};

/* CPU time that is in no sample, in ns. Rows add up. */
struct unsampled_time {
	uint64_t event;
	uint64_t kernel,
		page_faults; /* that a timer could not sample, as the kernel accounts for it */
	uint64_t other;	     /* modelled time of the accesses that -t or --ldlat left out */
};

enum window_cause {
	WINDOW_CAUSE_PROGRAM = 1,
	WINDOW_CAUSE_OUTSIDE =
		2, /* -D MS, --duration or --control, so the work in it is not fixed */
};

/* A part of a run that was recorded. A run without such rows was recorded whole. The times are
 * CLOCK_MONOTONIC. */
struct recorded_window {
	uint64_t simulated; /* of a trace's two runs, it is of the simulator's */
	uint64_t origin;    /* when the run began */
	uint64_t start, end;
	uint64_t count, length; /* a row may stand for many, which are together so long */
	uint64_t causes;
};

struct cgroup_name {
	uint64_t id;
	const char *path; /* from the root of its hierarchy, which is "/" */
};

struct sideband {
	struct machine machine; /* absent while `arch` is NULL */
	VEC(struct cpu_place) cpus;
	VEC(struct event) events;
	VEC(struct mapping) mappings;
	VEC(struct task) tasks;
	VEC(struct loss) losses;
	VEC(struct saved_segment) segments;
	VEC(struct saved_symbol) symbols;
	VEC(struct remark) remarks;
	VEC(struct allocation) allocations;
	VEC(struct stack_frame) stack_frames;
	VEC(struct saved_call) calls;
	VEC(struct counting) countings;
	VEC(struct counter) counters;
	VEC(struct counter_reading) readings;
	VEC(struct saved_parameter) parameters;
	VEC(struct pmu_identity) identities;
	VEC(struct saved_definition) definitions;
	VEC(struct outcome) outcomes;
	VEC(struct code_total) totals;
	VEC(struct unsampled_time) unsampled;
	VEC(struct recorded_window) windows;
	VEC(struct saved_tail_call) tail_calls;
	VEC(struct saved_data_name) data_names;
	VEC(struct cgroup_name) cgroups;
	VEC(struct range_name) range_names;
	struct strset strings;
	const char *file; /* the path that it was read from, or NULL; not stored */
};

void sideband_deinit(struct sideband *sideband);

/* The side-band's own copy of a string. */
static inline const char *sideband_keep(struct sideband *sideband, const char *text)
{
	return strset_keep(&sideband->strings, text);
}

bool sideband_has_source(const struct sideband *sideband, enum provenance provenance);
uint64_t sideband_losses(const struct sideband *sideband, enum loss_kind kind);
/* Drops what goes with the samples of the run whose events start at this one. */
void sideband_discard(struct sideband *sideband, size_t first_event);
