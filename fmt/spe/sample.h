/* Turns SPE records into rows of our columns, much as the kernel does for other CPUs' samples. */
#pragma once

#include "fmt/spe/packet.h"
#include "fmt/spe/schedule.h"

/* From the CPU's counter to perf's clock, as a TIME_CONV record or a control page gives it. */
struct counter_clock {
	uint64_t shift, mult, zero; /* `mult` is 0 if there is no conversion */
	uint64_t cycles, mask;	    /* for a counter of under 64 bits; else `mask` is 0 */
};

/* Nanoseconds, or VALUE_UNKNOWN. */
uint64_t counter_clock_time(const struct counter_clock *clock, uint64_t ticks);

/* What is known about a stream besides its bytes. */
struct spe_setup {
	uint64_t midr;	       /* the CPU's identity; 0 if not known */
	uint64_t known_events; /* the CPU's caps/event_filter; 0 if not known */
	uint64_t period;
	uint64_t cpu, tid; /* a buffer follows one of them, and the other is VALUE_UNKNOWN */
	struct counter_clock clock;
	const struct schedule *schedule;
};

/* BIT() of each column that an event with this perf_event_attr.config fills. */
uint64_t spe_columns(uint64_t config);
/* The period that the hardware uses when asked for `period`. */
uint64_t spe_period(uint64_t period);
/* 0 if the machine's `cpuid` is no MIDR. */
uint64_t spe_midr(const char *cpuid);

/* False if the operation is no load or store. */
bool spe_sample(const struct spe_setup *setup, const struct spe_record *record,
		uint64_t values[COLUMN_COUNT]);
