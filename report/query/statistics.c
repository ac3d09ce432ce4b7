#include "report/query/statistics.h"

#include <math.h>

static struct facet_bins without_unknown(struct facet_bins bins, uint64_t *events)
{
	while (bins.len && bins.at[bins.len - 1].value[0] == VALUE_UNKNOWN)
		bins.len--;
	*events = 0;
	vec_for_each(bin, &bins)
		*events += tally_events(bin->tally);
	return bins;
}

double bins_mean(struct facet_bins bins)
{
	uint64_t events;
	bins = without_unknown(bins, &events);
	double sum = 0;
	vec_for_each(bin, &bins)
		sum += (double)bin->value[0] * (double)tally_events(bin->tally);
	return events ? sum / (double)events : NAN;
}

double bins_percentile(struct facet_bins bins, unsigned percent)
{
	uint64_t events, seen = 0;
	bins = without_unknown(bins, &events);
	vec_for_each(bin, &bins) {
		seen += tally_events(bin->tally);
		if ((long double)seen * 100 >= (long double)events * percent)
			return (double)bin->value[0];
	}
	return NAN;
}

double bins_tier_share(struct facet_bins bins, enum tier tier)
{
	uint64_t known = 0, in_tier = 0;
	vec_for_each(bin, &bins) {
		enum tier its = place_tier(bin->value[0]);
		known += its == TIER_UNKNOWN ? 0 : tally_events(bin->tally);
		in_tier += its == tier ? tally_events(bin->tally) : 0;
	}
	return known ? 100.0 * (double)in_tier / (double)known : NAN;
}

double bins_kernel_share(struct facet_bins bins)
{
	struct tally kernel = { 0 }, known = { 0 };
	vec_for_each(bin, &bins) {
		if (bin->value[0] == VALUE_UNKNOWN)
			continue;
		tally_add(&known, bin->tally);
		if (bin->value[0] != ACTIVITY_USER)
			tally_add(&kernel, bin->tally);
	}
	if (known.time)
		return 100 * (double)kernel.time / (double)known.time;
	return known.samples ? 100 * (double)tally_events(kernel) / (double)tally_events(known)
			     : NAN;
}

uint64_t bins_kernel_time(struct facet_bins bins)
{
	uint64_t time = 0;
	vec_for_each(bin, &bins)
		if (bin->value[0] != VALUE_UNKNOWN && bin->value[0] != ACTIVITY_USER)
			time += bin->tally.time;
	return time;
}
