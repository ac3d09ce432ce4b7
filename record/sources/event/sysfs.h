/* The machine that a plan is for: its CPUs, and the PMUs that sysfs lists.
 *
 * A PMU's directory gives its type, the CPUs that it serves, format/TERM (the bits of the
 * attributes that a term sets) and events/ALIAS (a list of terms). Names match in any letter case.
 * All strings are the host's. */
#pragma once

#include <linux/perf_event.h>

#include "base/arena.h"
#include "base/cli/suggest.h"
#include "record/os/machine.h"
#include "record/sources/event/cpu_id.h"

struct sysfs_entry {
	const char *name, *text;
};

typedef VEC(struct sysfs_entry) sysfs_entry_vec;

struct sysfs_pmu {
	const char *name, *dir;
	const char *identifier; /* which system PMUs have, or NULL */
	uint32_t type;
	bool core;    /* the CPU's own counters, which generic and raw events go to */
	u64_vec cpus; /* those of its CPUs that are online */
	sysfs_entry_vec formats, aliases;
	uint64_t max_precise; /* the highest precise_ip that may work */
	bool lacks_threshold; /* the kernel was found to have no register for ldlat */
};

typedef VEC(struct sysfs_pmu) sysfs_pmu_vec;

#define KERNEL_RELEASE(major, minor) ((major)*1000 + (minor))

struct sysfs {
	const char *root;      /* stands for /sys */
	sysfs_pmu_vec pmus;    /* by name, but cpu_core before cpu_atom */
	sysfs_pmu_vec offline; /* the PMUs besides, none of whose CPUs is online */
	uint64_t kernel;   /* KERNEL_RELEASE(); unknown, 0, with --sysfs unless --procfs tells */
	size_t cores;	   /* how many are core PMUs: several on a hybrid CPU */
	u64_vec cpus;	   /* those online */
	struct cpu_id cpu; /* unknown with --sysfs, unless --cpuid tells */
	bool native;	   /* neither of those options describes another machine */
	const char *cpuid; /* `cpu` as text, or NULL */
	struct lazy_catalog *names; /* see sysfs_catalog() */
	struct words *event_names;  /* empty until names_suggest_event() needs them */
	struct arena arena;
};

/* Deinitialize the host whether or not this fails. */
struct error *sysfs_read(const struct machine_options *machine, struct sysfs *host);
void sysfs_deinit(struct sysfs *host);

/* The host's named events and metrics, read at the first call and kept as long as the host. That
 * call's `wanted` picks the model if the CPU is unknown. It and `notes` may be NULL. */
struct error *sysfs_catalog(const struct sysfs *host, const str_vec *wanted, struct notes *notes,
			    const struct pmu_catalog **catalog);
/* Adds what reading it, if anything did, had to say. */
void sysfs_catalog_notes(const struct sysfs *host, struct notes *notes);
/* False in a build that cannot read catalogues, unless the user has asked for one. */
bool sysfs_has_catalog(const struct sysfs *host);
/* Whether the PMU counts this event of the catalogue, by its Unit and Compat. */
bool sysfs_pmu_has_entry(const struct sysfs_pmu *pmu, const struct event_entry *entry);

/* For what needs one of the host's `offline`. */
struct error *sysfs_offline_error(const struct sysfs_pmu *pmu);

/* The entry's text, or NULL. */
const char *sysfs_lookup(const sysfs_entry_vec *entries, const char *name);
/* The number in caps/NAME, or `otherwise`. */
uint64_t sysfs_capability(const struct sysfs_pmu *pmu, const char *name, uint64_t otherwise);

/* Replaces the bits of a term, which is config, config1... or one of the PMU's formats. */
struct error *sysfs_set_term(const struct sysfs_pmu *pmu, const char *term, uint64_t value,
			     struct perf_event_attr *attr);
/* 0 if there is no such term. */
uint64_t sysfs_get_term(const struct sysfs_pmu *pmu, const char *term,
			const struct perf_event_attr *attr);
bool sysfs_has_term(const struct sysfs_pmu *pmu, const char *term);
