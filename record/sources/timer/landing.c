#include "record/sources/timer/landing.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "record/sources/perf/event_open.h"
#include "record/sources/perf/ring.h"

/* Where the rule holds, more than nine samples in ten follow it. A few then settle the matter, and
 * only a doubt needs more. */
enum { FEWEST_SAMPLES = 24, MOST_SAMPLES = 128 };
enum { PERIOD_NS = 100 * 1000, BUDGET_NS = 100 * 1000 * 1000 };

static bool holds(struct landing landing)
{
	return landing.samples >= FEWEST_SAMPLES && 3 * landing.after >= 2 * landing.samples;
}

struct error *landing_judge(struct landing landing)
{
	if (holds(landing))
		return NULL;
	if (landing.samples < FEWEST_SAMPLES)
		return error_new(ERR_UNSUPPORTED,
				 "a test loop got %zu samples, too few to tell where they land",
				 landing.samples);
	return error_new(ERR_UNSUPPORTED,
			 "only %zu of a test loop's %zu samples landed right after the instruction "
			 "that stalled",
			 landing.after, landing.samples);
}

#if defined(__x86_64__) || defined(__aarch64__)

#if defined(__x86_64__)
#define EVICT "clflush (%0)"
#define AWAIT_EVICTIONS "mfence"
#define LOAD "mov (%[node]), %[node]"
#define REPEAT "test %[node], %[node]; jnz 1b"
#define ADDRESS_OF(label, result) "lea " label "(%%rip), " result
#else
#define EVICT "dc civac, %0"
#define AWAIT_EVICTIONS "dsb sy"
#define LOAD "ldr %[node], [%[node]]"
#define REPEAT "cbnz %[node], 1b"
#define ADDRESS_OF(label, result) "adr " result ", " label
#endif

enum { NODES = 512 };

/* Far enough from the next that fetching one does not bring it along. */
struct node {
	const struct node *next;
	char padding[256 - sizeof(void *)];
};

struct trial {
	uint64_t load, after, end; /* the loop's code */
	struct landing *landing;
};

/* In an order that no prefetcher follows, starting from the first. */
static struct node *make_list(void)
{
	struct node *nodes = xcalloc(NODES, sizeof(*nodes));
	for (size_t at = 0, next; (next = (at * 197 + 85) % NODES); at = next)
		nodes[at].next = &nodes[next];
	return nodes;
}

static void chase(const struct node *node, struct trial *trial)
{
	for (size_t i = 0; i < NODES; i++)
		__asm__ volatile(EVICT : : "r"(&node[i]) : "memory");
	// clang-format off
	__asm__ volatile(AWAIT_EVICTIONS "\n"
			 "1: " LOAD "\n"
			 "2: nop; nop; nop; nop\n"
			 REPEAT "\n"
			 "3: " ADDRESS_OF("1b", "%[load]") "\n"
			 ADDRESS_OF("2b", "%[after]") "\n"
			 ADDRESS_OF("3b", "%[end]")
			 : [node] "+r"(node), [load] "=r"(trial->load), [after] "=r"(trial->after),
			   [end] "=r"(trial->end)
			 :
			 : "memory", "cc");
	// clang-format on
}

static void count_sample(void *context, const struct perf_record *record)
{
	const struct trial *trial = context;
	struct cursor in = record->body;
	uint64_t ip = record->type == PERF_RECORD_SAMPLE ? cursor_u64(&in) : 0;
	trial->landing->samples += ip >= trial->load && ip < trial->end;
	trial->landing->after += ip == trial->after;
}

static uint64_t own_cpu_time(void)
{
	struct timespec now = { 0 };
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

struct error *landing_measure(struct landing *landing)
{
	*landing = (struct landing){ 0 };
	SCOPED(free_ptr) struct node *nodes = make_list();
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_CPU_CLOCK,
					.sample_period = PERIOD_NS,
					.sample_type = PERF_SAMPLE_IP,
					.exclude_kernel = 1,
					.exclude_hv = 1 };
	SCOPED(close_fd) int fd = kernel_event_open(&attr, 0, -1, -1);
	SCOPED(ring_unmap) struct ring ring = { 0 };
	int errnum = fd < 0 ? errno : ring_map(&ring, fd, sysconf(_SC_PAGESIZE), true);
	if (errnum)
		return error_system(errnum, "a test loop could not be sampled");
	struct trial trial = { .landing = landing };
	for (uint64_t start = own_cpu_time(); !holds(*landing) && landing->samples < MOST_SAMPLES &&
					      own_cpu_time() - start < BUDGET_NS;) {
		chase(nodes, &trial);
		TRY(ring_drain(&ring, count_sample, &trial));
	}
	return NULL;
}

#else

struct error *landing_measure(struct landing *landing)
{
	*landing = (struct landing){ 0 };
	return error_new(ERR_UNSUPPORTED, "memrec has no test loop for this architecture");
}

#endif
