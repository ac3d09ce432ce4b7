#include "report/query/field.h"

#include <strings.h>

#include "report/query/footprint.h"
#include "report/query/statistics.h"

static struct cell overhead(const struct field *field UNUSED, const struct result *result,
			    size_t row)
{
	return cell_number(result_overhead(result, row));
}

/* `param` is the sum's place in a tally. */
static struct cell sum(const struct field *field, const struct result *result, size_t row)
{
	struct tally tally = result_tally(result, row);
	uint64_t value;
	memcpy(&value, (char *)&tally + field->param, sizeof(value));
	return cell_if_any(value);
}

static struct cell seconds(const struct field *field UNUSED, const struct result *result,
			   size_t row)
{
	return cell_seconds(result_tally(result, row).time);
}

static struct cell stall(const struct field *field UNUSED, const struct result *result, size_t row)
{
	return cell_number(tally_stall_share(result_tally(result, row)));
}

/* Only a timer knows the kernel's part of measured time. */
static struct cell kernel_share(const struct field *field, const struct result *result, size_t row)
{
	const struct event *event = &result->dataset->events.at[result_event(result, row)];
	if (event_has(event, CAP_LEVELS) &&
	    (!result_tally(result, row).time || dataset_joins(result->dataset, event)))
		return cell_unknown();
	return cell_number(bins_kernel_share(result_facet(result, row, field->facet)));
}

static struct cell footprint(const struct field *field, const struct result *result, size_t row)
{
	return cell_if_any(bins_footprint(result_facet(result, row, field->facet)));
}

static struct cell mean(const struct field *field, const struct result *result, size_t row)
{
	return cell_number(bins_mean(result_facet(result, row, field->facet)));
}

static struct cell percentile(const struct field *field, const struct result *result, size_t row)
{
	return cell_number(bins_percentile(result_facet(result, row, field->facet), field->param));
}

static struct cell tier_share(const struct field *field, const struct result *result, size_t row)
{
	return cell_number(bins_tier_share(result_facet(result, row, field->facet), field->param));
}

/* clang-format off */
#define SUM(member) .type = COLUMN_INTEGER, .param = offsetof(struct tally, member), .value = sum
#define MEAN(name, heading, of, key) \
	{ name, heading, "mean of " of, .type = COLUMN_DECIMAL, .facet = &keys[key], .value = mean }
#define PERCENTILE(name, heading, what, of, key, percent) \
	{ name, heading, what " of " of, \
	  .type = COLUMN_INTEGER, .facet = &keys[key], .param = (percent), .value = percentile }
#define STATISTICS(prefix, heading, of, key) \
	MEAN(prefix "mean", heading "Mean", of, key), \
	PERCENTILE(prefix "median", heading "Median", "median", of, key, 50), \
	PERCENTILE(prefix "p90", heading "p90", "90th percentile", of, key, 90), \
	PERCENTILE(prefix "p99", heading "p99", "99th percentile", of, key, 99), \
	PERCENTILE(prefix "max", heading "Max", "maximum", of, key, 100)
#define TIER(name, heading, what, tier) \
	{ name, heading, "share of accesses served by " what, \
	  .type = COLUMN_SHARE, .facet = &keys[KEY_MEM], .param = (tier), .value = tier_share }

const struct field all_fields[] = {
	[FIELD_OVERHEAD] = { "overhead", "Overhead", "share of the event's cost, or of its period if it has no latencies",
	  .type = COLUMN_PERCENT, .value = overhead },
	[FIELD_SAMPLES] = { "samples", "Samples", "number of samples", SUM(samples) },
	[FIELD_WEIGHT] = { "weight", "Weight", "sum of the latencies, in cycles", SUM(weight) },
	[FIELD_PERIOD] = { "period", "Period", "sum of the periods: the accesses, operations or cycles that the event counts", SUM(period) },
	[FIELD_COST] = { "cost", "Cost", "latency times period: estimated cycles, where the period counts accesses", SUM(cost) },
	[FIELD_SECONDS] = { "seconds", "Seconds", "CPU time: measured by a timer, or else modelled by the simulator",
	  .type = COLUMN_SECONDS, .param = offsetof(struct tally, time), .value = seconds },
	[FIELD_STALL] = { "stall", "Stall", "share of that time spent waiting for memory, as the simulator models it",
	  .type = COLUMN_SHARE, .value = stall },
	[FIELD_KERNEL] = { "kernel", "Kernel", "share of that time that the kernel spent on the code's behalf",
	  .type = COLUMN_SHARE, .facet = &keys[KEY_ACTIVITY], .value = kernel_share },
	[FIELD_FOOTPRINT] = { "footprint", "Footprint", "bytes over which the addresses range, in one process",
	  .type = COLUMN_BYTES, .facet = &footprint_facet, .value = footprint },

	[FIELD_MEAN] = STATISTICS("", "", "local_weight", KEY_LOCAL_WEIGHT),
	STATISTICS("weight_", "Weight ", "local_weight", KEY_LOCAL_WEIGHT),
	STATISTICS("ins_lat_", "Instr ", "ins_lat", KEY_INS_LAT),
	STATISTICS("p_stage_cyc_", "Dispatch ", "p_stage_cyc", KEY_P_STAGE_CYC),
	STATISTICS("retire_lat_", "Retire ", "retire_lat", KEY_RETIRE_LAT),
	/* As fields, perf's names for the latencies give the mean. */
	MEAN("local_weight", "Latency", "local_weight", KEY_LOCAL_WEIGHT),
	MEAN("ins_lat", "Instr latency", "ins_lat", KEY_INS_LAT),
	MEAN("local_ins_lat", "Instr latency", "ins_lat", KEY_INS_LAT),
	MEAN("p_stage_cyc", "Dispatch cycles", "p_stage_cyc", KEY_P_STAGE_CYC),
	MEAN("retire_lat", "Retire latency", "retire_lat", KEY_RETIRE_LAT),

	/* Last, and in the order of enum tier. */
	TIER("l1", "L1", "L1", TIER_L1),
	TIER("lfb", "LFB", "a fill buffer", TIER_LFB),
	TIER("l2", "L2", "L2", TIER_L2),
	TIER("l3", "L3", "L3", TIER_L3),
	TIER("ram", "RAM", "local RAM", TIER_RAM),
	TIER("remote_cache", "RemCache", "a remote cache", TIER_REMOTE_CACHE),
	TIER("remote_ram", "RemRAM", "remote RAM", TIER_REMOTE_RAM),
	TIER("other_level", "Other", "L4, PMEM, CXL, I/O and the like", TIER_OTHER),
	TIER("miss", "Miss", "an unknown level beyond one that missed", TIER_MISS),
};
/* clang-format on */
_Static_assert(ARRAY_LEN(all_fields) <= MOST_FIELDS, "a selection has room for all");

void field_list(struct words *out)
{
	for (const struct field *field = all_fields; field < all_fields + ARRAY_LEN(all_fields);
	     field++)
		words_add(out, field->name, field->help);
}

const struct field *field_find(const char *name)
{
	for (const struct field *field = all_fields; field < all_fields + ARRAY_LEN(all_fields);
	     field++)
		if (!strcasecmp(name, field->name))
			return field;
	return NULL;
}

const struct field *field_of_tier(unsigned tier)
{
	return &all_fields[ARRAY_LEN(all_fields) - TIER_UNKNOWN + tier];
}
