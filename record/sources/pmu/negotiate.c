#include "record/sources/pmu/negotiate.h"

#include <errno.h>

#include "base/human.h"
#include "fmt/perf_abi/abi.h"
#include "record/os/descriptors.h"
#include "record/sources/perf/diagnose.h"

enum { SPE_PRIVILEGED_TERMS = 0x6 /* pa_enable, pct_enable */ };
enum { MEM_LOADS_AUX = 0x8203, INTEL_INSTRUCTIONS = 0xc0 };

/* One event as it is offered to the kernel. */
struct offer {
	const struct planned_event *event;
	const struct host *host;
	struct perf_event_attr attr;
	bool per_cpu;
};

static bool drop_field(struct offer *offer, uint64_t field)
{
	bool optional = offer->attr.sample_type & offer->event->optional_fields & field;
	if (optional)
		offer->attr.sample_type &= ~field;
	return optional;
}

static void leave_out_kernel(struct offer *offer)
{
	if (offer->event->modes_chosen || offer->attr.exclude_kernel)
		return;
	offer->attr.exclude_kernel = offer->attr.exclude_hv = 1;
	plan_limit_call_chain(&offer->attr);
}

static void drop_physical_address(struct offer *offer)
{
	drop_field(offer, PERF_SAMPLE_PHYS_ADDR);
	if (offer->event->aux) {
		offer->attr.config &= ~(uint64_t)SPE_PRIVILEGED_TERMS;
		offer->attr.sample_type &= ~(uint64_t)PERF_SAMPLE_PHYS_ADDR;
	}
}

static void drop_registers(struct offer *offer)
{
	if (drop_field(offer, PERF_SAMPLE_REGS_INTR))
		offer->attr.sample_regs_intr = 0;
}

static void lower_frequency(struct offer *offer)
{
	if (offer->attr.freq)
		offer->attr.sample_freq =
			MIN(offer->attr.sample_freq, offer->host->max_sample_rate);
}

/* Before Linux 6.0. Losses are then known only from the records that tell of them. */
static void drop_lost_count(struct offer *offer)
{
	offer->attr.read_format &= ~READ_FORMAT_LOST;
}

static void use_plain_weight(struct offer *offer)
{
	if (offer->attr.sample_type & SAMPLE_WEIGHT_STRUCT)
		offer->attr.sample_type ^= SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_WEIGHT;
}

static void drop_page_size(struct offer *offer)
{
	drop_field(offer, SAMPLE_DATA_PAGE_SIZE);
}

/* Before Linux 5.7, or without CONFIG_CGROUP_PERF. memrep tells whoever asks for the key. */
static void drop_cgroups(struct offer *offer)
{
	offer->attr.sample_type &= ~SAMPLE_CGROUP;
	plan_track_cgroups(&offer->attr, false);
}

static void drop_clock(struct offer *offer)
{
	offer->attr.use_clockid = 0;
	offer->attr.clockid = 0;
}

static void drop_mmap2(struct offer *offer)
{
	offer->attr.mmap2 = offer->attr.comm_exec = 0;
}

static void include_guests(struct offer *offer)
{
	if (!offer->attr.exclude_host)
		offer->attr.exclude_guest = 0;
}

/* Apple's PMU cannot count in a guest, and refuses an event that does not say so. */
static void leave_out_guests(struct offer *offer)
{
	if (!offer->attr.exclude_host)
		offer->attr.exclude_guest = 1;
}

static void sample_whole_cpus(struct offer *offer)
{
	offer->per_cpu |= str_starts(offer->event->pmu, "ibs_");
}

/* On Meteor Lake, only fixed counter 0 samples instructions:ppp, and it has no latencies. */
static void drop_weights(struct offer *offer)
{
	struct perf_event_attr *attr = &offer->attr;
	bool instructions = attr->type == PERF_TYPE_HARDWARE
				    ? (uint32_t)attr->config == PERF_COUNT_HW_INSTRUCTIONS
				    : attr->config == INTEL_INSTRUCTIONS;
	if (instructions && attr->precise_ip == MOST_PRECISE && !offer->event->precise_ladder &&
	    offer->event->optional_fields & SAMPLE_WEIGHT_STRUCT)
		attr->sample_type &= ~(SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_WEIGHT);
}

/* In the order in which they are tried. sample_id_all is not among them: every kernel that has
 * PERF_SAMPLE_IDENTIFIER has it too. */
static const struct concession {
	void (*make)(struct offer *offer);
	int errnums[4];
	const char *cost;
} concessions[] = {
	{ leave_out_kernel,
	  { EACCES, EPERM },
	  "only user mode was sampled: the kernel's part needs root or "
	  "kernel.perf_event_paranoid=1" },
	{ drop_physical_address,
	  { EACCES, EPERM, EINVAL },
	  "physical addresses were not recorded: they need Linux 4.14, and root or "
	  "kernel.perf_event_paranoid=1" },
	{ lower_frequency,
	  { EINVAL },
	  "the rate was lowered to kernel.perf_event_max_sample_rate" },
	{ drop_lost_count, { EINVAL }, NULL },
	{ use_plain_weight,
	  { EINVAL },
	  "only the access's own latency was recorded: the other latencies need Linux 5.12" },
	{ drop_page_size, { EINVAL }, "page sizes were not recorded: they need Linux 5.11" },
	{ drop_cgroups, { EINVAL }, NULL },
	{ drop_registers,
	  { EACCES, EPERM, EINVAL, E2BIG },
	  "the interrupt's registers were not recorded, so POWER7's levels are unknown: kernel "
	  "lockdown forbids them, and old kernels lack MMCRA" },
	{ drop_clock,
	  { EINVAL, E2BIG },
	  "times are by the kernel's own clock, not CLOCK_MONOTONIC" },
	{ drop_mmap2,
	  { EINVAL },
	  "this kernel does not mark an exec, so old mappings outlive one" },
	{ include_guests, { EINVAL, EOPNOTSUPP }, NULL },
	{ leave_out_guests, { EOPNOTSUPP }, NULL },
	{ sample_whole_cpus,
	  { EINVAL },
	  "all processes were sampled, because IBS cannot follow a task before Linux 6.2" },
	{ drop_weights,
	  { EINVAL },
	  "the instructions' retire latencies were not recorded: this CPU has them with :pp, and "
	  "not with :ppp" },
};

/* A leader and its members. */
struct group {
	struct plan *plan;
	const struct host *host;
	event_open_fn *open_event;
	bool per_cpu;
	size_t leader;
	size_t refused; /* the event that the last attempt failed at */
};

static bool is_member(const struct group *group, size_t event)
{
	return event == group->leader || group->plan->events.at[event].leader == group->leader;
}

/* `made` has BIT() of each concession. */
static struct offer make_offer(const struct group *group, size_t index, uint64_t made)
{
	const struct planned_event *event = &group->plan->events.at[index];
	struct offer offer = { event, group->host, event->attr, group->per_cpu };
	bits_for_each(i, made)
		concessions[i].make(&offer);
	return offer;
}

/* Steps down the ladder of precision. Returns a descriptor, or minus an errno. */
static int open_offer(const struct group *group, struct offer *offer, int cpu, int leader)
{
	for (;; offer->attr.precise_ip--) {
		struct perf_event_attr attr = offer->attr; /* E2BIG overwrites its size */
		attr.disabled |= leader < 0;
		int fd = group->open_event(&attr, offer->per_cpu ? -1 : 0, cpu, leader);
		if (fd >= 0)
			return fd;
		/* AMD says ENOENT of a precise event that IBS cannot stand for. */
		if ((errno != EOPNOTSUPP && errno != EINVAL && errno != ENOENT) ||
		    !offer->event->precise_ladder ||
		    offer->attr.precise_ip <= offer->event->least_precise)
			return -errno;
	}
}

/* Returns 0 or an errno. If `accepted` is not NULL, it gets each member's offer, by event. */
static int try_on_cpu(struct group *group, uint64_t made, int cpu, struct offer *accepted)
{
	SCOPED(fd_vec_close) fd_vec fds = { 0 };
	int errnum = 0;
	for (size_t i = group->leader; i < group->plan->events.len && !errnum; i++) {
		if (!is_member(group, i))
			continue;
		struct offer offer = make_offer(group, i, made);
		int fd = open_offer(group, &offer, cpu, fds.len ? fds.at[0] : -1);
		if (fd < 0) {
			errnum = -fd;
			group->refused = i;
			continue;
		}
		vec_push(&fds, fd);
		if (accepted)
			accepted[i] = offer;
	}
	return errnum;
}

/* Tries the first of the group's CPUs that is there. */
static int try_group(struct group *group, uint64_t made, struct offer *accepted)
{
	int errnum = ENODEV;
	vec_for_each(cpu, &group->plan->events.at[group->leader].cpus) {
		errnum = try_on_cpu(group, made, (int)*cpu, accepted);
		if (!event_is_absent(errnum))
			break;
	}
	return errnum;
}

/* BIT() of a concession that may answer the refusal, or 0. */
static uint64_t next_concession(const struct group *group, uint64_t made, int errnum)
{
	struct offer before = make_offer(group, group->refused, made);
	for (size_t i = 0; i < ARRAY_LEN(concessions); i++) {
		bool fits = false;
		for (size_t j = 0; j < ARRAY_LEN(concessions[i].errnums); j++)
			fits |= concessions[i].errnums[j] == errnum;
		struct offer after = make_offer(group, group->refused, made | BIT(i));
		// NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): copies of one attr
		bool changes = memcmp(&before.attr, &after.attr, sizeof(after.attr)) != 0;
		if (fits && (changes || before.per_cpu != after.per_cpu))
			return BIT(i);
	}
	return 0;
}

/* Sapphire Rapids and Alder Lake give a load's data source only in a group that this event leads.
 */
static bool add_aux_leader(struct group *group)
{
	struct plan *plan = group->plan;
	size_t first = group->leader;
	struct planned_event aux = plan->events.at[group->refused];
	if (plan->events.at[first].attr.config == MEM_LOADS_AUX)
		return false;
	struct perf_event_attr *attr = &aux.attr, *old = &plan->events.at[first].attr;
	aux.name = "mem-loads-aux";
	aux.leader = NO_LEADER;
	planned_silence(&aux);
	attr->config = MEM_LOADS_AUX;
	attr->config1 = 0;
	attr->mmap = attr->mmap2 = attr->mmap_data = attr->comm = attr->comm_exec = attr->task = 0;
	plan_track_cgroups(attr, false);
	attr->sample_type &= ~SAMPLE_CGROUP;
	attr->disabled = old->disabled;
	attr->enable_on_exec = old->enable_on_exec;
	attr->pinned = old->pinned;
	attr->exclusive = old->exclusive;
	old->disabled = old->enable_on_exec = old->pinned = old->exclusive = 0;
	aux.cpus = (u64_vec){ 0 };
	vec_append(&aux.cpus, &plan->events.at[first].cpus);

	vec_for_each(event, &plan->events)
		if (event->leader != NO_LEADER && event->leader > first)
			event->leader++;
	plan->events.at[first].leader = first;
	vec_push(&plan->events, aux);
	memmove(plan->events.at + first + 1, plan->events.at + first,
		(plan->events.len - first - 1) * sizeof(aux));
	plan->events.at[first] = aux;
	return true;
}

/* The error if the refused event opens with less precision than it asks for, and else NULL. */
static struct error *blame_precision(struct group group, uint64_t made)
{
	size_t index = group.refused;
	struct planned_event *event = &group.plan->events.at[index];
	if (event->precise_ladder || !event->attr.precise_ip)
		return NULL;
	SCOPED(free_ptr)
	struct offer *accepted = xcalloc(group.plan->events.len, sizeof(*accepted));
	event->precise_ladder = true;
	/* A concession that was made in vain can itself rule out precision, as with IBS. */
	try_group(&group, 0, accepted);
	if (!accepted[index].event)
		try_group(&group, made, accepted);
	event->precise_ladder = false;
	return accepted[index].event
		       ? diagnose_precision(group.host, event, accepted[index].attr.precise_ip)
		       : NULL;
}

static struct error *find_concessions(struct group *group, uint64_t *made)
{
	bool forbidden = false;
	for (int errnum; (errnum = try_group(group, *made, NULL));) {
		if (errnum == ENODATA && add_aux_leader(group))
			continue;
		uint64_t next = next_concession(group, *made, errnum);
		const struct planned_event *event = &group->plan->events.at[group->refused];
		/* IBS calls it invalid to leave out the kernel, which only permission made us do.
		 */
		forbidden |= errnum == EACCES && str_starts(event->pmu, "ibs_") &&
			     !host_permits(group->host, event_paranoid_needed(event, false));
		if (!next && !forbidden)
			TRY(blame_precision(*group, *made));
		if (!next)
			return diagnose_open(
				group->host, event,
				forbidden ? group->per_cpu
					  : make_offer(group, group->refused, *made).per_cpu,
				forbidden ? EACCES : errnum);
		*made |= next;
	}
	bits_for_each(i, *made)
		if (!try_group(group, *made & ~BIT(i), NULL))
			*made &= ~BIT(i);
	return NULL;
}

static struct error *settle_group(struct group *group)
{
	struct plan *plan = group->plan;
	uint64_t made = 0;
	TRY(find_concessions(group, &made));
	SCOPED(free_ptr) struct offer *accepted = xcalloc(plan->events.len, sizeof(*accepted));
	int errnum = try_group(group, made, accepted);
	if (errnum)
		return diagnose_open(group->host, &plan->events.at[group->refused], group->per_cpu,
				     errnum);
	for (size_t i = 0; i < plan->events.len; i++)
		if (accepted[i].event) {
			plan->events.at[i].attr = accepted[i].attr;
			group->per_cpu |= accepted[i].per_cpu;
		}
	bits_for_each(i, made)
		if (concessions[i].make == lower_frequency)
			notes_add(&plan->notes, "%s, which is %s Hz", concessions[i].cost,
				  human_count(group->host->max_sample_rate).text);
		else if (concessions[i].cost)
			notes_add(&plan->notes, "%s", concessions[i].cost);
	return NULL;
}

struct error *plan_negotiate(struct plan *plan, const struct host *host, event_open_fn *open_event,
			     bool *per_cpu)
{
	struct group group = { plan, host, open_event, .per_cpu = *per_cpu };
	for (; group.leader < plan->events.len; group.leader++) {
		group.refused = group.leader;
		if (plan->events.at[group.leader].leader == NO_LEADER)
			TRY(settle_group(&group));
	}
	*per_cpu = group.per_cpu;

	/* Events that share a ring must share a clock. */
	bool clock = true;
	vec_for_each(event, &plan->events)
		clock &= event->attr.use_clockid;
	vec_for_each(event, &plan->events) {
		event->attr.use_clockid = clock;
		event->attr.clockid = clock ? event->attr.clockid : 0;
		if (*per_cpu)
			event->attr.inherit = event->attr.enable_on_exec = 0;
	}
	return NULL;
}
