#include "decode/event/catalog_entry.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "base/buffer.h"
#include "base/parse.h"
#include "decode/event/pmu_match.h"

struct naming {
	const char *key, *term;
};

/* Terms that are left out when they are 0. */
static const struct naming plain_terms[] = {
	{ "UMask", "umask" },
	{ "CounterMask", "cmask" },
	{ "EdgeDetect", "edge" },
	{ "Invert", "inv" },
	{ "AnyThread", "any" },
	{ "PortMask", "ch_mask" },
	{ "FCMask", "fc_mask" },
	{ "NodeType", "type" },
	{ "RdWrMask", "rdwrmask" },
	{ "EnAllCores", "enallcores" },
	{ "EnAllSlices", "enallslices" },
	{ "SliceId", "sliceid" },
	{ "ThreadMask", "threadmask" },
};

static const struct {
	uint64_t index;
	const char *term;
} registers[] = {
	{ 0x3f6, "ldlat" },	  { 0x1a6, "offcore_rsp" }, { 0x1a7, "offcore_rsp" },
	{ 0x3e0, "offcore_rsp" }, { 0x3e1, "offcore_rsp" }, { 0x3e2, "offcore_rsp" },
	{ 0x3e3, "offcore_rsp" }, { 0x3f7, "frontend" },
};

/* Intel's lists give the fixed counters codes that the kernel does not take everywhere. */
static const struct naming fixed_events[] = {
	{ "INST_RETIRED.ANY", "event=0xc0" },
	{ "INST_RETIRED.ANY_P", "event=0xc0" },
	{ "CPU_CLK_UNHALTED.THREAD", "event=0x3c" },
	{ "CPU_CLK_UNHALTED.CORE", "event=0x3c" },
	{ "CPU_CLK_UNHALTED.THREAD_ANY", "event=0x3c,any=0x1" },
	{ "CPU_CLK_UNHALTED.REF", "event=0x0,umask=0x3" },
};

static const char other_keys[] =
	"EventName;EventCode;ExtSel;ConfigCode;EventidCode;MSRIndex;MSRValue;Filter;Unit;Compat;"
	"SampleAfterValue;ArchStdEvent;PerPkg;Deprecated;Experimental;PEBS;Data_LA;Errata;Counter;"
	"BriefDescription;PublicDescription;RetirementLatencyMin;RetirementLatencyMean;"
	"RetirementLatencyMax;MetricName;MetricExpr;MetricGroup;MetricThreshold;MetricConstraint;"
	"MetricgroupNoGroup;DefaultMetricgroupName;AggregationMode;ScaleUnit;MetricParent;"
	"LegacyConfigCode;LegacyCacheCode;DefaultShowEvents";

bool entry_key_is_known(const char *key)
{
	for (size_t i = 0; i < ARRAY_LEN(plain_terms); i++)
		if (!strcasecmp(key, plain_terms[i].key))
			return true;
	return parse_list_has(other_keys, ';', key);
}

const char *entry_value(const struct entry_input *input, const char *key)
{
	const char *text = json_record_get(input->record, key);
	return *text || !input->standard ? text : json_record_get(input->standard, key);
}

static const char *copy(const struct entry_input *input, const char *key)
{
	const char *text = entry_value(input, key);
	return *text ? arena_strdup(input->arena, text) : "";
}

static const char *describe(const struct entry_input *input)
{
	const char *brief = copy(input, "BriefDescription");
	return *brief ? brief : copy(input, "PublicDescription");
}

/* The first of a list; 0 if it is absent. */
static struct error *read_number(const struct entry_input *input, const char *key, uint64_t *value)
{
	const char *text = entry_value(input, key);
	*value = 0;
	if (!*text)
		return NULL;
	/* A period has no alternatives, so a comma in it would be a thousands separator. */
	const char *ends = str_eq(key, "SampleAfterValue") ? "" : ",;";
	SCOPED(free_ptr) char *first = xasprintf("%.*s", (int)strcspn(text, ends), text);
	if (parse_u64(first, value))
		return NULL;
	return error_new(ERR_FORMAT, "%s must be a number such as 33 or 0x21, not '%s'", key, text);
}

static bool read_flag(const struct entry_input *input, const char *key)
{
	const char *text = entry_value(input, key);
	return *text && !str_eq(text, "0") && strcasecmp(text, "false") != 0;
}

static struct error *read_scale(const struct entry_input *input, double *scale, const char **unit)
{
	const char *text = copy(input, "ScaleUnit");
	char *end = NULL;
	*scale = *text ? strtod(text, &end) : 1;
	*unit = end ? end + strspn(end, " ") : "";
	if (!isnormal(*scale) || isdigit((uint8_t) * *unit) || **unit == ',' || **unit == '.')
		return error_new(ERR_FORMAT,
				 "ScaleUnit must be a factor and then a unit, such as 100%% or "
				 "1e-6MB, not '%s'",
				 text);
	return NULL;
}

static struct error *read_place(const struct entry_input *input, const char **pmu,
				const char **compat)
{
	const char *unit = entry_value(input, "Unit");
	if (strpbrk(unit, "%/"))
		return error_new(ERR_FORMAT,
				 "Unit names a PMU: a unit of measure such as '%s' goes in "
				 "ScaleUnit, after a factor",
				 unit);
	*pmu = pmu_of_unit(unit, input->arena);
	*compat = copy(input, "Compat");
	if (**compat && !pattern_is_valid(*compat))
		return error_new(ERR_FORMAT,
				 "Compat is not a regular expression, or is too intricate: '%s'",
				 *compat);
	return NULL;
}

static struct error *put_code(const struct entry_input *input, struct buffer *terms)
{
	static const struct naming others[] = { { "ConfigCode", "config" },
						{ "EventidCode", "eventid" },
						{ "LegacyConfigCode", TERM_GENERIC_HARDWARE },
						{ "LegacyCacheCode", TERM_GENERIC_CACHE } };
	uint64_t code, extension;
	for (size_t i = 0; i < ARRAY_LEN(others); i++) {
		if (!*entry_value(input, others[i].key))
			continue;
		TRY(read_number(input, others[i].key, &code));
		buffer_printf(terms, "%s=0x%" PRIx64, others[i].term, code);
		return NULL;
	}
	TRY(read_number(input, "EventCode", &code));
	TRY(read_number(input, "ExtSel", &extension));
	buffer_printf(terms, "event=0x%" PRIx64, code | extension << 8);
	return NULL;
}

static struct error *put_terms(const struct entry_input *input, const char *name,
			       struct buffer *terms)
{
	for (size_t i = 0; i < ARRAY_LEN(fixed_events); i++) {
		if (!strcasecmp(name, fixed_events[i].key)) {
			buffer_puts(terms, fixed_events[i].term);
			return NULL;
		}
	}
	TRY(put_code(input, terms));
	uint64_t value, index;
	for (size_t i = 0; i < ARRAY_LEN(plain_terms); i++) {
		TRY(read_number(input, plain_terms[i].key, &value));
		if (value)
			buffer_printf(terms, ",%s=0x%" PRIx64, plain_terms[i].term, value);
	}
	if (*entry_value(input, "Filter"))
		buffer_printf(terms, ",%s", entry_value(input, "Filter"));
	TRY(read_number(input, "MSRIndex", &index));
	if (!index)
		return NULL;
	TRY(read_number(input, "MSRValue", &value));
	for (size_t i = 0; i < ARRAY_LEN(registers); i++) {
		if (registers[i].index == index) {
			buffer_printf(terms, ",%s=0x%" PRIx64, registers[i].term, value);
			return NULL;
		}
	}
	/* No PMU has this term, so only whoever uses the event is told. */
	buffer_printf(terms, ",msr_%" PRIx64 "=0x%" PRIx64, index, value);
	return NULL;
}

/* sysfs calls imx8mm_ddr.read_cycles read-cycles. */
static const char *alias_of(const struct event_entry *event, struct arena *arena)
{
	const char *dot = strchr(event->name, '.');
	if (!dot || !*event->compat)
		return "";
	char *alias = arena_strdup(arena, dot + 1);
	if (str_starts(event->pmu, "imx8_ddr"))
		for (char *at = alias; (at = strchr(at, '_'));)
			*at = '-';
	return alias;
}

struct error *entry_read_latency(const struct entry_input *input, const char *key, double *cycles)
{
	const char *text = entry_value(input, key);
	*cycles = NAN;
	if (*text && (!parse_double(text, cycles) || *cycles < 0))
		return error_new(ERR_FORMAT, "%s must be a number of cycles, not '%s'", key, text);
	return NULL;
}

struct event_entry entry_blank_event(const char *name)
{
	return (struct event_entry){ .name = name,
				     .pmu = "",
				     .compat = "",
				     .terms = "",
				     .alias = "",
				     .description = "",
				     .counters = "",
				     .unit = "",
				     .scale = 1,
				     .latency_mean = NAN };
}

struct error *entry_read_event(const struct entry_input *input, struct event_entry *event)
{
	*event = entry_blank_event(copy(input, "EventName"));
	event->description = describe(input);
	event->counters = copy(input, "Counter");
	event->per_package = read_flag(input, "PerPkg");
	event->precise = read_flag(input, "PEBS");
	event->has_address = read_flag(input, "Data_LA");
	TRY(read_place(input, &event->pmu, &event->compat));
	event->alias = alias_of(event, input->arena);
	TRY(read_scale(input, &event->scale, &event->unit));
	TRY(read_number(input, "SampleAfterValue", &event->period));
	SCOPED(buffer_deinit) struct buffer terms = { 0 };
	if (!str_eq(event->pmu, PMU_TOOL))
		TRY(put_terms(input, event->name, &terms));
	event->terms = arena_strdup(input->arena, buffer_str(&terms));
	return entry_read_latency(input, "RetirementLatencyMean", &event->latency_mean);
}

struct error *entry_read_metric(const struct entry_input *input, struct metric_entry *metric)
{
	*metric = (struct metric_entry){ .name = copy(input, "MetricName"),
					 .formula = copy(input, "MetricExpr"),
					 .threshold = copy(input, "MetricThreshold"),
					 .groups = copy(input, "MetricGroup"),
					 .parent = copy(input, "MetricParent"),
					 .description = describe(input),
					 .constraint = copy(input, "MetricConstraint"),
					 .no_group = copy(input, "MetricgroupNoGroup") };
	if (!*metric->formula)
		return error_new(ERR_FORMAT, "it has no MetricExpr%s",
				 *entry_value(input, "Formula")
					 ? "; Intel's own schema, with Formula, is not read"
					 : "");
	TRY(read_place(input, &metric->pmu, &metric->compat));
	return read_scale(input, &metric->scale, &metric->unit);
}
