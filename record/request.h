/* What the user asked memrec to do. The zero value is the default; strings point into argv. */
#pragma once

#include "base/vec.h"
#include "decode/event/catalog.h"
#include "fmt/table/render.h"

#define DEFAULT_OUTPUT "memrec.data"

/* In the order of --source's choices. */
enum source_choice { SOURCE_AUTO, SOURCE_HARDWARE, SOURCE_SIM, SOURCE_SOFTWARE };

enum access_type { ACCESS_LOAD = 1, ACCESS_STORE = 2 };

struct request {
	const char *output;
	enum source_choice source;
	bool quiet;
	str_vec events;
	uint64_t period, frequency;
	unsigned types; /* of enum access_type; 0 is both */
	bool call_chains;
	bool heap, no_heap; /* with neither, only the simulator records allocations */
	uint64_t ldlat;	    /* 0 is the CPU's default */
	bool phys_data, data_page_size;
	bool all_user, all_kernel;
	const char *sysfs;  /* stands for /sys */
	const char *procfs; /* stands for /proc, where it tells what is allowed */
	const char *cpuid;  /* stands for this machine's CPU */
	/* Its `cpuid` stays NULL: sysfs_catalog() uses the one above, or the machine's. */
	struct pmu_catalog_options catalog;

	/* Whom to sample, if not just the command, and from when. */
	u64_vec pids, tids, cpus;
	bool all_cpus;
	uint64_t delay_ms;
	uint64_t mmap_pages; /* of each ring; 0 lets memrec choose */

	/* Counting. With `stat`, the events are counted, and only `data` asks for samples. */
	bool stat, data, by_cpu, no_retire_latency;
	enum output_format format;
	enum color_choice color;
	str_vec metrics; /* each a list with commas */
	uint64_t interval_ms;
	str_vec latencies; /* not the user's: the :R events to sample besides */

	/* The simulator's settings. */
	const char *cache;
	uint64_t numa_nodes;
	bool no_prefetch;

	str_vec command; /* a NULL follows the last word */
};

static inline const char *request_sysfs(const struct request *request)
{
	return request->sysfs ? request->sysfs : "/sys";
}

static inline bool request_counts(const struct request *request)
{
	return request->stat || request->metrics.len;
}

/* Something other than retire latencies is sampled. */
static inline bool request_samples(const struct request *request)
{
	return !request->stat || request->data;
}

/* Tasks that already run are sampled. */
static inline bool request_attaches(const struct request *request)
{
	return request->pids.len || request->tids.len;
}

/* Whatever runs on some CPUs is sampled, rather than some tasks wherever they run. */
static inline bool request_is_per_cpu(const struct request *request)
{
	return !request_attaches(request) && (request->all_cpus || request->cpus.len);
}

/* A setting of the simulator asks for it, even where there is hardware. */
static inline bool request_simulates(const struct request *request)
{
	return request->source == SOURCE_SIM || request->cache || request->numa_nodes ||
	       request->no_prefetch;
}
