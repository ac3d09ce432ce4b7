#include "record/sources/count/probe.h"

#include <errno.h>

#include "record/os/descriptors.h"
#include "record/sources/perf/diagnose.h"

struct probe {
	struct count_plan *plan;
	const struct host *host;
	event_open_fn *open_event;
	struct notes *notes;
	/* Where the group in hand is tried. */
	pid_t pid;
	int cpu;
	bool system;
};

struct perf_event_attr counted_attr(const struct counted *counted, bool leads)
{
	struct perf_event_attr attr = counted->event.attr;
	attr.disabled = leads;
	attr.pinned &= leads;
	attr.exclusive &= leads;
	attr.read_format =
		PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	return attr;
}

/* Returns 0 or the errno of the first that is refused. */
static int try_together(const struct probe *probe, const counted_vec *events)
{
	SCOPED(fd_vec_close) fd_vec fds = { 0 };
	for (size_t i = 0; i < events->len; i++) {
		struct perf_event_attr attr = counted_attr(&events->at[i], i == 0);
		int fd = probe->open_event(&attr, probe->pid, probe->cpu, i ? fds.at[0] : -1);
		if (fd < 0)
			return errno;
		vec_push(&fds, fd);
	}
	return 0;
}

/* Leaves out guests if the PMU insists, as Apple's does. */
static int try_alone(const struct probe *probe, const struct counted *slots, struct counted *event)
{
	struct perf_event_attr *attr = &event->event.attr;
	for (;; attr->exclude_guest = 1) {
		struct counted pair[] = { slots ? *slots : *event, *event };
		int errnum = try_together(probe, &(counted_vec){ pair, slots ? 2 : 1, 2 });
		if (errnum != EOPNOTSUPP || attr->exclude_guest || attr->exclude_host)
			return errnum;
	}
}

static bool is_forbidden(int errnum)
{
	return errnum == EACCES || errnum == EPERM;
}

/* `slots` is the accepted event that must lead this one, or NULL. */
static struct error *try_event(const struct probe *probe, const struct counted *slots,
			       struct counted *event)
{
	int errnum = try_alone(probe, slots, event);
	bool is_core = !event->pmu || event->pmu->core;
	if (is_forbidden(errnum) && !probe->system && !event->event.modes_chosen) {
		struct counted user = *event;
		counted_limit_to(&user, 'u', &probe->plan->arena);
		int second = try_alone(probe, slots, &user);
		if (!second) {
			*event = user;
			notes_add(probe->notes,
				  "only user mode is counted (:u): the kernel's part needs root or "
				  "kernel.perf_event_paranoid=1");
		}
		/* Other PMUs cannot leave out a mode, so it is permission that they lack. */
		if (!second || is_core)
			errnum = second;
	}
	event->refused = errnum != 0;
	if (!errnum || event_is_absent(errnum))
		return NULL;
	struct planned_event described = event->event;
	described.modes_chosen |= !is_core;
	struct error *why = diagnose_open(probe->host, &described, probe->pid < 0, errnum);
	bool needs_no_more_than_others = is_core && !probe->system && !event->event.whole_core;
	if ((is_forbidden(errnum) && needs_no_more_than_others) || errnum == ENOSYS ||
	    errnum == EMFILE)
		return why;
	notes_add(probe->notes, "%s", why->message);
	error_free(why);
	return NULL;
}

/* Leaves in the group those that the kernel takes on their own. */
static struct error *drop_refused(const struct probe *probe, struct count_group *group)
{
	counted_vec *members = &group->members;
	size_t kept = 0;
	vec_for_each(member, members) {
		const struct counted *slots = kept && members->at->is_slots ? members->at : NULL;
		if (member->needs_slots && !slots)
			member->refused = true;
		else
			TRY(try_event(probe, member->needs_slots ? slots : NULL, member));
		if (member->refused)
			vec_push(&probe->plan->refused, *member);
		else
			members->at[kept++] = *member;
	}
	members->len = kept;
	return NULL;
}

/* Moves to `rest` the members that the kernel does not take with those before them. */
static struct error *split(const struct probe *probe, struct count_group *group,
			   struct count_group *rest)
{
	int errnum = try_together(probe, &group->members);
	if (!errnum)
		return NULL;
	if (errnum == EMFILE)
		return diagnose_descriptors(probe->host, group->members.len);
	if (!group->weak)
		return error_new(
			ERR_UNSUPPORTED,
			"the kernel refuses the group that %s leads (%s): its events "
			"cannot all have a counter at once; make it smaller, or let memrec "
			"split it with {...}:W",
			group->members.at->label, strerror(errnum));
	SCOPED(vec_release) counted_vec all = group->members;
	group->members = (counted_vec){ 0 };
	vec_for_each(member, &all) {
		vec_push(&group->members, *member);
		if (member == all.at || !try_together(probe, &group->members))
			continue;
		group->members.len--;
		member->refused = member->needs_slots;
		vec_push(member->refused ? &probe->plan->refused : &rest->members, *member);
	}
	return NULL;
}

static void aim(struct probe *probe, const u64_vec *cpus, bool system)
{
	probe->system = system;
	probe->pid = system || target_is_per_cpu(probe->plan->target) ? -1 : 0;
	probe->cpu = probe->pid < 0 ? (int)cpus->at[0] : -1;
}

static struct error *try_group(struct probe *probe, size_t index)
{
	struct count_group *group = &probe->plan->groups.at[index];
	if (!group->cpus.len)
		return NULL;
	aim(probe, &group->cpus, group->system);
	TRY(drop_refused(probe, group));
	struct count_group rest = { .system = group->system, .weak = true };
	if (group->members.len > 1)
		TRY(split(probe, group, &rest));
	if (rest.members.len) {
		vec_append(&rest.cpus, &group->cpus);
		vec_push(&probe->plan->groups, rest);
	}
	return NULL;
}

/* It is tried as it will be sampled. One that is refused then cannot fail the recording. */
static struct error *try_latency(struct probe *probe, struct counted *event)
{
	enum { ANY_PERIOD = 100003 };
	struct perf_event_attr *attr = &event->event.attr;
	attr->precise_ip = 1;
	attr->sample_period = ANY_PERIOD;
	attr->sample_type = SAMPLE_WEIGHT_STRUCT;
	aim(probe, &event->pmu->cpus, false);
	return try_event(probe, NULL, event);
}

struct error *count_plan_probe(struct count_plan *plan, const struct host *host,
			       event_open_fn *open_event, struct notes *notes)
{
	struct probe probe = { plan, host, open_event, .notes = notes };
	for (size_t i = 0; i < plan->groups.len; i++)
		TRY(try_group(&probe, i));
	vec_for_each(event, &plan->latencies) {
		event->refused = event->refused || !event->pmu->cpus.len;
		if (!event->refused)
			TRY(try_latency(&probe, event));
	}
	return NULL;
}
