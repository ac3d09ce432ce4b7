#include "record/sources/event/generic.h"

#include "fmt/perf_abi/generic.h"

/* A cache event is CACHE[-OPERATION][-RESULT]. Each row has the spellings of one number. */
static const char *const caches[] = {
	[PERF_COUNT_HW_CACHE_L1D] = "l1-dcache l1-data l1-d l1d",
	[PERF_COUNT_HW_CACHE_L1I] = "l1-icache l1-instruction l1-i l1i",
	[PERF_COUNT_HW_CACHE_LL] = "llc",
	[PERF_COUNT_HW_CACHE_DTLB] = "dtlb d-tlb data-tlb",
	[PERF_COUNT_HW_CACHE_ITLB] = "itlb i-tlb instruction-tlb",
	[PERF_COUNT_HW_CACHE_BPU] = "branch bpu btb bpc",
	[PERF_COUNT_HW_CACHE_NODE] = "node",
};
static const char *const operations[] = {
	[PERF_COUNT_HW_CACHE_OP_READ] = "load loads read",
	[PERF_COUNT_HW_CACHE_OP_WRITE] = "store stores write",
	[PERF_COUNT_HW_CACHE_OP_PREFETCH] = "prefetch prefetches speculative-read speculative-load",
};
static const char *const results[] = {
	[PERF_COUNT_HW_CACHE_RESULT_ACCESS] = "refs reference ops access",
	[PERF_COUNT_HW_CACHE_RESULT_MISS] = "misses miss",
};

/* Passes over one spelling and the dash after it. Returns its row, or -1. */
static int take_part(const char **name, const char *const *rows, int count)
{
	for (int row = 0; row < count; row++)
		for (const char *word = rows[row]; *word; word += *word == ' ') {
			size_t len = strcspn(word, " ");
			if (strncmp(*name, word, len) == 0 &&
			    (!(*name)[len] || ((*name)[len] == '-' && (*name)[len + 1]))) {
				*name += len + ((*name)[len] == '-');
				return row;
			}
			word += len;
		}
	return -1;
}

static bool encode_cache(const char *name, struct perf_event_attr *attr)
{
	int cache = take_part(&name, caches, ARRAY_LEN(caches));
	int operation = take_part(&name, operations, ARRAY_LEN(operations));
	int result = take_part(&name, results, ARRAY_LEN(results));
	if (cache < 0 || *name)
		return false;
	attr->type = PERF_TYPE_HW_CACHE;
	attr->config = cache | MAX(operation, 0) << 8 | MAX(result, 0) << 16;
	return true;
}

bool generic_encode(const char *name, struct perf_event_attr *attr)
{
	SCOPED(free_ptr) char *lower = str_lower(xstrdup(name));
	const struct generic_event *row = generic_event_named(lower);
	if (!row)
		return encode_cache(lower, attr);
	attr->type = row->type;
	attr->config = row->config;
	return true;
}

bool generic_is_fault(const struct perf_event_attr *attr)
{
	return attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
	       attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
	       attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ ||
	       attr->config == PERF_COUNT_SW_ALIGNMENT_FAULTS;
}

bool generic_is_clock(const struct perf_event_attr *attr)
{
	return attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK;
}
