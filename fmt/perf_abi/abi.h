/* Numbers of the perf ABI that the build machine's <linux/perf_event.h> may be too old to have, and
 * those of perf.data, which no header has. */
#pragma once

#include <linux/perf_event.h>

#include "base/util.h"

#define SAMPLE_CGROUP BIT(21)
#define SAMPLE_DATA_PAGE_SIZE BIT(22)
#define SAMPLE_CODE_PAGE_SIZE BIT(23)
#define SAMPLE_WEIGHT_STRUCT BIT(24)
#define SAMPLE_KNOWN_BITS (BIT(25) - 1)
#define READ_FORMAT_LOST BIT(4)
#define BRANCH_HW_INDEX BIT(17)
#define BRANCH_COUNTERS BIT(19)
/* In a call chain: see deferred.h. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

enum {
	MISC_FORK_EXEC = 1 << 13,
	MISC_MMAP_BUILD_ID = 1 << 14,
	MISC_BUILD_ID_SIZE = 1 << 15,
	MISC_LOST_SAMPLES_BPF = 1 << 15,
	BUILD_ID_BYTES = 20,
	ATTR_BYTES_LINUX_6_1 = 128,
	ATTR_BYTES_WITH_CONFIG3 = 136,
	ATTR_BYTES_WITH_CONFIG4 = 144,
	POWER_REG_DSISR = 42, /* holds MMCRA too */
	POWER_REG_MMCRA = 44,
};

enum {
	RECORD_KSYMBOL = 17,
	RECORD_BPF_EVENT = 18,
	RECORD_CGROUP = 19,
	RECORD_AUX_OUTPUT_HW_ID = 21,
	RECORD_CALLCHAIN_DEFERRED = 22,
	RECORD_LAST_KERNEL = 22,
	/* The perf tool's own records. */
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
	RECORD_THREAD_MAP = 73,
	RECORD_STAT_CONFIG = 75,
	RECORD_STAT = 76,
	RECORD_STAT_ROUND = 77,
	RECORD_EVENT_UPDATE = 78,
	RECORD_TIME_CONV = 79,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
	RECORD_LAST_TOOL = 86,
	/* simpleperf's. The header's misc holds the upper half of their size. */
	SIMPLEPERF_RECORD_FIRST = 32769,
	SIMPLEPERF_RECORD_EVENT_ID = 32774,
	SIMPLEPERF_RECORD_LAST = 32768 + 255, /* with room for later ones */
};

enum { EVENT_UPDATE_UNIT, EVENT_UPDATE_SCALE, EVENT_UPDATE_NAME };

enum perf_feature {
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME,
	FEATURE_OSRELEASE,
	FEATURE_VERSION,
	FEATURE_ARCH,
	FEATURE_NRCPUS,
	FEATURE_CPUDESC,
	FEATURE_CPUID,
	FEATURE_CMDLINE = 11,
	FEATURE_EVENT_DESC,
	FEATURE_CPU_TOPOLOGY,
	FEATURE_NUMA_TOPOLOGY,
	FEATURE_PMU_MAPPINGS = 16,
	FEATURE_CACHE = 20,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_LAST_KNOWN = 34,
	FEATURE_SIMPLEPERF_META_INFO = 129,
	FEATURE_SIMPLEPERF_INIT_MAP = 134, /* the records of what was running at the start */
	FEATURE_BITS = 256,
};

/* The build-ID table's name for the kernel. Its mapping has a reference symbol's name appended. */
#define PERF_KERNEL_PATH "[kernel.kallsyms]"

/* perf.data has no place for provenance, so an event's name carries it. */
#define SIMULATED_PREFIX "simulated/"

#define PERF_FILE_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" in little-endian order */
enum { PERF_PIPE_HEADER_BYTES = 16, PERF_FILE_HEADER_BYTES = 104, PERF_SECTION_BYTES = 16 };

/* Places of one-bit fields in perf_event_attr's flags, counted in the order of declaration. */
enum attr_flag {
	ATTR_INHERIT = 1,
	ATTR_MMAP = 8,
	ATTR_COMM = 9,
	ATTR_FREQ = 10,
	ATTR_TASK = 13,
	ATTR_PRECISE_IP = 15, /* and 16 */
	ATTR_MMAP_DATA = 17,
	ATTR_SAMPLE_ID_ALL = 18,
	ATTR_MMAP2 = 23,
	ATTR_COMM_EXEC = 24,
	ATTR_WRITE_BACKWARD = 27,
};

enum { MOST_PRECISE = 3 }; /* of precise_ip */
