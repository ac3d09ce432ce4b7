/* The named events and metrics of one CPU and its system PMUs, as Linux's pmu-events JSON has them.
 *
 * Definitions come in layers, and a later one hides an earlier of the same name and PMU: those that
 * are built in, those of --catalog, and the user's files. Nothing here reads a formula. A string
 * that is absent is "", and a number NAN. All lasts as long as the catalogue. */
#pragma once

#include "base/cli/suggest.h"
#include "base/error.h"
#include "base/notes.h"
#include "fmt/trace/counts.h"

/* The Unit of what perf works out itself: the three times, and what a formula calls #NAME. Such an
 * event has no terms, and is found only by asking for this PMU. */
#define PMU_TOOL "tool"
/* Terms that give a generic event by its number. */
#define TERM_GENERIC_HARDWARE "legacy-hardware-config"
#define TERM_GENERIC_CACHE "legacy-cache-config"

struct event_entry {
	const char *name;
	const char *pmu;    /* from Unit, as sysfs names it without an instance; "" is the core's */
	const char *compat; /* a pattern for the PMU's identifier */
	const char *terms;  /* its encoding: "event=0xd0,umask=0x21" */
	const char *alias;  /* another name that it goes by, such as sysfs's "read-cycles" */
	const char *description;
	const char *counters; /* those that can count it: "0,1,2,3", "Fixed counter 1" */
	const char *unit;     /* this and the next: from ScaleUnit */
	double scale;
	uint64_t period;			/* 0 if it has none */
	bool per_package, precise, has_address; /* PerPkg, PEBS, Data_LA */
	double latency_mean;			/* the default for :R, in cycles */
};

struct metric_entry {
	const char *name, *formula, *threshold;
	const char *groups; /* separated by ";" */
	const char *parent; /* MetricParent, our own key: the metric that this one is a part of */
	const char *pmu, *compat;
	const char *description;
	const char *constraint, *no_group;
	const char *unit; /* this and the next: from ScaleUnit; the scale is 1 without it */
	double scale;
	const char *file; /* where it is defined, for messages */
	bool is_users;	  /* from --metrics */
};

struct metric_group {
	const char *name, *description;
};

struct pmu_catalog {
	const char *model; /* the CPU's directory, such as "meteorlake" */
	const char *cpuid; /* the ID that chose it */
	VEC(struct event_entry) events;
	VEC(struct metric_entry) metrics;
	VEC(struct metric_group) groups;
	VEC(struct count_parameter) parameters; /* from board files, and then --param */
	struct arena arena;
};

/* What the command line says. Both programs take the same flags. */
struct pmu_catalog_options {
	const char *directory; /* --catalog */
	const char *cpuid;     /* --cpuid, or else the recording's or the machine's; may be NULL */
	str_vec metric_files;  /* --metrics */
	str_vec latency_files; /* --retire-latency */
	str_vec board_files;   /* --board */
	str_vec parameters;    /* --param NAME=VALUE */
};

/* The portable metrics and those of all system PMUs are always in it. Without a CPU ID, the CPU is
 * the one model that defines the metrics or groups in `wanted` and, where several do, the events of
 * `counts`; if that leaves several, the error lists them and asks for --cpuid. Both may be NULL.
 * Deinitialize the catalogue whether or not this fails. */
struct error *pmu_catalog_load(const struct pmu_catalog_options *options, const str_vec *wanted,
			       const struct counts *counts, struct notes *notes,
			       struct pmu_catalog *catalog);
void pmu_catalog_deinit(struct pmu_catalog *catalog);
/* A group keeps its first description. */
void pmu_catalog_add_group(struct pmu_catalog *catalog, const char *name, const char *description);

/* By name or alias, in either letter case. `pmu` is a name in sysfs, or NULL for any. */
const struct event_entry *pmu_catalog_event(const struct pmu_catalog *catalog, const char *pmu,
					    const char *name);
/* Adds copies of the metrics' names and, if asked, of their groups'. */
void pmu_catalog_list_metrics(const struct pmu_catalog *catalog, bool groups, struct words *out);
/* Whether an entry's `pmu` stands for this one of sysfs. "" stands for a core PMU. */
bool pmu_name_matches(const char *pattern, const char *name);
/* Whether an entry's `compat` accepts this identifier. */
bool pmu_identifier_matches(const char *compat, const char *identifier);

/* Rows of an option table, for a struct pmu_catalog_options at `base` in a program's settings. */
#define PMU_CATALOG_AT(base, member) ((base) + offsetof(struct pmu_catalog_options, member))
/* clang-format off */
#define PMU_CATALOG_OPTIONS(base) \
	{ "catalog", 0, OPTION_STRING, PMU_CATALOG_AT(base, directory), "DIR", \
	  .help = "Linux's tools/perf/pmu-events, or a part of it, besides what is built in" }, \
	{ "metrics", 0, OPTION_STRINGS, PMU_CATALOG_AT(base, metric_files), "FILE", \
	  .help = "your own metrics and events, in the same JSON" }, \
	{ "retire-latency", 0, OPTION_STRINGS, PMU_CATALOG_AT(base, latency_files), "FILE", \
	  .help = "Intel's file of default retire latencies" }, \
	{ "board", 0, OPTION_STRINGS, PMU_CATALOG_AT(base, board_files), "FILE", \
	  .help = "a board's parameters, one NAME=VALUE a line" }, \
	{ "param", 0, OPTION_STRINGS, PMU_CATALOG_AT(base, parameters), "NAME=VALUE", \
	  .help = "what #NAME is in a formula, such as ddr_clock_hz=800MHz" }
/* clang-format on */
