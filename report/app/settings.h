/* What the user asked memrep to do. The zero value is the default; strings point into argv. */
#pragma once

#include "base/cli/habits.h"
#include "decode/metric/stat_document.h"
#include "fmt/perf_stat/reader.h"
#include "fmt/table/render.h"
#include "report/calls/style.h"
#include "report/query/conditions.h"

struct top_settings {
	bool all_cpus, heap;
	const char *source, *unwinding;
	uint64_t window; /* in seconds */
};

struct script_settings {
	bool nanoseconds, relative, deltas;
};

struct settings {
	str_vec inputs;
	struct dataset_options dataset;
	uint64_t max_memory; /* 0 is the usual budget */

	const char *sort, *fields;
	struct filter_options filter;
	str_vec more_fields;
	bool mem_mode, dump, hierarchy, children, inverted;
	struct call_style calls; /* see settings_call_style() */
	enum hitm_kind { HITM_ALL, HITM_LOCAL, HITM_REMOTE, HITM_PEER } display;
	bool show_all;
	struct script_settings script;
	double percent_limit;
	str_vec fail_if;
	str_vec metrics;
	bool counts_only;
	struct stat_document_options sheet;
	struct pmu_catalog_options catalog;
	struct perf_stat_options perf_stat;
	struct top_settings top;

	enum output_format format;
	enum color_choice color;
	bool no_pager, header, header_only, verbose, quiet;
	const char *export_to;
	enum weight_by {
		WEIGHT_AUTO,
		WEIGHT_LATENCY,
		WEIGHT_SAMPLES,
		WEIGHT_PERIOD,
		WEIGHT_TIME,
		WEIGHT_STALL
	} weight_by;
	const char *output;
	bool with_command, no_source;

	bool help, version;
	bool ignored; /* for perf's flags that ask for what we always do */

	str_vec operands; /* those after the view's name */
	struct translation line;
};

extern const struct option_table settings_table;

void settings_deinit(struct settings *settings);
/* What -g and -G ask for together. */
struct call_style settings_call_style(const struct settings *settings);
/* Whether the option was given with anything but its default. False for one with a parser of its
 * own. */
bool settings_has(const struct settings *settings, const struct option_spec *option);
