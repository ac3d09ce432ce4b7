/* A timer's samples one by one, for questions about what threads did at the same moment.
 *
 * Of a long trace only evenly spread stretches are kept, each with the samples of all threads. */
#pragma once

#include "report/key/key.h"

struct tick {
	uint64_t line[KEY_MOST_WORDS]; /* its identity; unknown without an exact address */
	uint64_t symoff[KEY_MOST_WORDS];
	uint64_t time;
	uint64_t thread; /* see thread_id() */
	uint32_t pid, cpu;
	uint32_t period; /* in ns, to the thread's next sample if it keeps running */
	uint16_t low_addr;
	bool writes : 1; /* also the load of an update, after ticks_find_updates() */
	bool locked : 1;
	bool takes_lock : 1;  /* see busy_lock.h */
	bool unaddressed : 1; /* it may have accessed memory, but where is not known */
	bool chosen : 1;      /* the dataset's filter lets it through */
};

/* From one sample to a later one, the thread never left the CPU; or a single sample. */
struct thread_run {
	uint64_t thread, first, last, cpu;
};

struct ticks {
	struct tick *at; /* in no order, and the caller may sort them */
	size_t len, cap;
	VEC(struct thread_run) runs;
	/* How many of all the chosen samples have a time, a thread and a CPU, and how many not. */
	uint64_t placed, unplaced;
};

static inline uint64_t thread_id(uint64_t input, uint64_t tid)
{
	return input << 32 | (uint32_t)tid;
}

static inline uint64_t tick_input(const struct tick *tick)
{
	return tick->thread >> 32;
}

/* Whether `ns` is at most one of the tick's periods, given that interrupts come a little late. */
static inline bool within_period(const struct tick *tick, uint64_t ns)
{
	return ns <= (uint64_t)tick->period + tick->period / 5;
}

/* Takes the samples of the events with CAP_STALLS. Deinitialize `ticks`, which starts as zeros,
 * whether or not this fails. */
struct error *ticks_collect(struct dataset *dataset, struct ticks *ticks);
void ticks_deinit(struct ticks *ticks);

/* Makes `writes` true for the loads whose instructions go on to store to the same bytes. `known`
 * remembers that, in one value for each `symoff`. */
void ticks_find_updates(struct dataset *dataset, struct tick *at, size_t count,
			struct rowmap *known);
/* Whether the thread was running at the tick's moment, on another CPU. */
bool ticks_ran_beside(const struct ticks *ticks, uint64_t thread, const struct tick *tick);
/* Whether it has a sample on another CPU within a period of that. This holds too for a thread that
 * never runs for a whole period. */
bool ticks_ran_near(const struct ticks *ticks, uint64_t thread, const struct tick *tick);
