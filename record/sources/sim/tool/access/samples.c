/* Picks the accesses to report, by count and by time.
 *
 * Hits and misses are counted apart, so that the misses, which are few and matter most, can be
 * sampled more densely. Time is sampled as a timer would do it: a sample is due whenever so much
 * has passed, and falls on the access that it passed on. One that is due only so stands for itself.
 *
 * A window may be far shorter than a period. So in one the periods start short, and soon grow to
 * their size. Each sample still says what it stands for.
 */
#include "record/sources/sim/tool/tool.h"

#include "record/sources/sim/model/sampler.h"

enum {
	MISS_DENSITY = 16,	/* times that of hits */
	NEAR_THINNING = 4,	/* of those, L2's and the prefetcher's keep one in so many */
	CYCLES_PER_PERIOD = 10, /* from one sample by time to the next */
	LONGEST_TIME_PERIOD = 1 << 30,
	FIRST_HALVINGS = 10, /* of the periods, at the start of a window */
	SAMPLES_PER_DOUBLING = 32,
};

struct countdowns countdowns;
static Bool sees_all;
static struct {
	struct sim_sampler hits, misses, near;
	uint64_t thinned; /* near misses that the next such sample stands for too */
	enum wire_class latest_miss;
} samplers[SIM_OPS];
static struct sim_sampler timer; /* counts picoseconds */
static ULong hidden_time, duration_rest;
static UInt dense_samples; /* to go until the periods have their size */

static void publish(void)
{
	for (Int op = 0; !sees_all && op < SIM_OPS; op++) {
		countdowns.hits[op] = samplers[op].hits.left;
		countdowns.misses[op] = samplers[op].misses.left;
	}
}

static void collect(void)
{
	for (Int op = 0; !sees_all && op < SIM_OPS; op++) {
		samplers[op].hits.left = countdowns.hits[op];
		samplers[op].misses.left = countdowns.misses[op];
	}
}

void samples_see_all(Bool all)
{
	collect();
	sees_all = all;
	countdowns = (struct countdowns){ 0 };
	publish();
}

static uint64_t shortened(uint64_t period)
{
	UInt halvings = (dense_samples + SAMPLES_PER_DOUBLING - 1) / SAMPLES_PER_DOUBLING;
	return period ? VG_MAX(period >> halvings, 1) : 0;
}

static uint64_t period_of_misses(uint64_t period)
{
	return (period + MISS_DENSITY - 1) / MISS_DENSITY;
}

static uint64_t period_of_time(const struct wire_settings *settings)
{
	uint64_t period = VG_MAX(settings->periods[SIM_LOAD], settings->periods[SIM_STORE]);
	return VG_MIN(period, LONGEST_TIME_PERIOD) * CYCLES_PER_PERIOD * 1000000 /
	       settings->geometry.mhz;
}

static void lengthen_periods(void)
{
	const struct wire_settings *settings = options_settings();
	for (Int op = 0; op < SIM_OPS; op++) {
		samplers[op].hits.period = shortened(settings->periods[op]);
		samplers[op].misses.period = shortened(period_of_misses(settings->periods[op]));
	}
	timer.period = shortened(period_of_time(settings));
}

/* Draws on the seed that the next program inherits, so no two programs sample in step. */
static void start_samplers(void)
{
	struct wire_settings *settings = options_settings();
	for (Int op = 0; op < SIM_OPS; op++) {
		uint64_t period = settings->periods[op], of_misses = period_of_misses(period);
		sim_sampler_init(&samplers[op].hits, shortened(period),
				 sim_random(&settings->seed));
		sim_sampler_init(&samplers[op].misses, shortened(of_misses),
				 sim_random(&settings->seed));
		sim_sampler_init(&samplers[op].near,
				 VG_MIN(NEAR_THINNING, period / VG_MAX(of_misses, 1)),
				 sim_random(&settings->seed));
		samplers[op].thinned = 0;
	}
	sim_sampler_init(&timer, shortened(period_of_time(settings)), sim_random(&settings->seed));
	hidden_time = 0;
	publish();
}

void samples_start_densely(void)
{
	dense_samples =
		options_settings()->starts_densely ? FIRST_HALVINGS * SAMPLES_PER_DOUBLING : 0;
	start_samplers();
}

static void in_parent(ThreadId id UNUSED)
{
	sim_random(&options_settings()->seed);
}

/* The accesses counted so far are the parent's to report. */
static void in_child(ThreadId id UNUSED)
{
	struct wire_settings *settings = options_settings();
	settings->seed = sim_random(&settings->seed);
	start_samplers();
}

void samples_start(void)
{
	start_samplers();
	VG_(atfork)(NULL, in_parent, in_child);
}

ULong samples_nanoseconds(ULong picoseconds, ULong *rest)
{
	picoseconds += *rest;
	*rest = picoseconds % 1000;
	return picoseconds / 1000;
}

static enum wire_class class_of(const struct sim_outcome *outcome)
{
	return outcome->level == SIM_L1					      ? WIRE_HITS
	       : outcome->level == SIM_L2 || outcome->level == SIM_PREFETCHED ? WIRE_NEAR
									      : WIRE_FAR;
}

/* Returns how many accesses this one is a sample of, or 0. */
static uint64_t count_access(enum sim_op op, enum wire_class class, Bool is_timed)
{
	struct sim_sampler *sampler =
		class == WIRE_HITS ? &samplers[op].hits : &samplers[op].misses;
	if (!sim_sampler_count(sampler)) {
		sampler->gap -= is_timed;
		return is_timed;
	}
	uint64_t period = sim_sampler_take(sampler);
	if (class != WIRE_HITS)
		samplers[op].latest_miss = class;
	if (class != WIRE_NEAR)
		return period;
	if (sim_sampler_count(&samplers[op].near)) {
		sim_sampler_take(&samplers[op].near);
		period += samplers[op].thinned;
		samplers[op].thinned = 0;
		return period;
	}
	samplers[op].thinned += period - is_timed;
	return is_timed;
}

static Bool is_wanted(const struct sim_access *access)
{
	const struct wire_settings *settings = options_settings();
	return settings->periods[access->site->op] &&
	       (access->site->op == SIM_STORE || access->outcome.latency >= settings->min_latency);
}

static __attribute__((noinline)) void report(const struct sim_access *access, uint64_t period,
					     ULong time, ULong spent, SizeT depth)
{
	const struct sim_site *site = access->site;
	const struct sim_outcome *outcome = &access->outcome;
	struct wire_sample sample = {
		.op = site->op,
		.ip = sites_ip(site),
		.addr = access->addr,
		.size = site->size,
		.stride = outcome->stride,
		.core = model.core->number,
		.period = period,
		.data_src = sim_data_src(site->op, site->locked, outcome),
		.latency = outcome->latency,
		.duration = samples_nanoseconds(time, &duration_rest),
		.class = class_of(outcome),
		.miss = sim_model_classify(&model, access->addr, outcome),
		.faulted = outcome->fault != SIM_NO_FAULT,
		.by_time = time && period <= 1,
	};
	if (time) {
		double share = (double)access->time.stall / (double)spent;
		sample.stall = ((ULong)(2 * share * (double)sample.duration) + 1) / 2;
	}
	calls_put_sample(tasks_sample_header(), &sample, depth);
}

void samples_take(const struct sim_access *access, SizeT depth)
{
	struct sim_site *site = access->site;
	ULong spent = access->time.duration +
		      (access->outcome.fault ? blocks_fault_time(&access->outcome) : 0);
	if (spent)
		sites_add_time(site, (struct sim_time){ spent, access->time.stall });
	ULong time = sim_sampler_pass(&timer, spent);
	collect();
	uint64_t period =
		site->size ? count_access(site->op, class_of(&access->outcome), time != 0) : 0;
	publish();
	if (!time && !period)
		return;
	if (dense_samples && --dense_samples % SAMPLES_PER_DOUBLING == 0)
		lengthen_periods();
	if (is_wanted(access))
		report(access, period, time, spent, depth);
	else
		hidden_time += time;
}

static void report_rest(enum sim_op op, enum wire_class class, uint64_t count)
{
	const struct wire_settings *settings = options_settings();
	struct wire_unsampled rest = { op, class, count };
	/* Nobody knows how many of them were slow enough. */
	if (count && settings->periods[op] && (op == SIM_STORE || !settings->min_latency))
		channel_put(tasks_header(WIRE_UNSAMPLED), &rest, sizeof(rest), NULL);
}

void samples_settle(void)
{
	collect();
	for (Int op = 0; op < SIM_OPS; op++) {
		report_rest(op, WIRE_HITS, sim_sampler_settle(&samplers[op].hits));
		report_rest(op, WIRE_NEAR, samplers[op].thinned);
		report_rest(op, samplers[op].latest_miss, sim_sampler_settle(&samplers[op].misses));
		samplers[op].thinned = 0;
	}
	ULong hidden = samples_nanoseconds(hidden_time, &duration_rest);
	if (hidden)
		channel_put(tasks_header(WIRE_HIDDEN_TIME), &hidden, sizeof(hidden), NULL);
	hidden_time = 0;
}
