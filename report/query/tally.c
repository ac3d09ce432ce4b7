#include "report/query/tally.h"

#include <math.h>

#include "base/util.h"

void tally_add(struct tally *sum, struct tally more)
{
	sum->samples += more.samples;
	sum->weight += more.weight;
	sum->timed += more.timed;
	sum->period += more.period;
	sum->cost += more.cost;
	sum->time += more.time;
	sum->stall += more.stall;
	sum->modelled += more.modelled;
}

static uint64_t scaled(uint64_t value, double factor)
{
	double product = (double)value * factor + 0.5;
	return product < (double)value ? (uint64_t)product : value;
}

void tally_subtract(struct tally *sum, struct tally part)
{
	sum->samples -= part.samples;
	sum->weight -= part.weight;
	sum->period -= part.period;
	sum->cost -= part.cost;
	sum->timed -= part.timed;
	sum->time -= part.time;
	sum->stall -= part.stall;
	sum->modelled -= part.modelled;
}

struct tally tally_scale(struct tally tally, double of_samples, double of_events)
{
	return (struct tally){ .samples = scaled(tally.samples, of_samples),
			       .weight = scaled(tally.weight, of_samples),
			       .period = scaled(tally.period, of_events),
			       .cost = scaled(tally.cost, of_events),
			       .timed = scaled(tally.timed, of_events),
			       .time = scaled(tally.time, of_events),
			       .stall = scaled(tally.stall, of_events),
			       .modelled = scaled(tally.modelled, of_events) };
}

double tally_overhead(struct tally part, struct tally whole)
{
	uint64_t some = whole.period ? part.period : part.samples, all = tally_events(whole);
	if (tally_cycles(whole)) {
		some = whole.period ? part.cost : part.weight;
		all = tally_cycles(whole);
	}
	return 100.0 * (double)some / (double)MAX(all, 1);
}

double tally_mean(struct tally tally)
{
	return tally.timed ? (double)tally_cycles(tally) / (double)tally.timed : NAN;
}

double tally_stall_share(struct tally tally)
{
	return tally.modelled && tally.modelled >= tally.time / 2
		       ? 100 * (double)MIN(tally.stall, tally.modelled) / (double)tally.modelled
		       : NAN;
}
