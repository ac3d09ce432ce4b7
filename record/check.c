#include "record/check.h"

#include <errno.h>

#include "base/buffer.h"
#include "base/human.h"
#include "record/sources/perf/diagnose.h"
#include "record/sources/perf/open.h"
#include "record/sources/pmu/family/family.h"
#include "record/sources/pmu/pmu.h"
#include "record/sources/sim/sim.h"

/* The standard streams, the trace, and those by which memrec waits and reads binaries. */
enum { OWN_DESCRIPTORS = 12 };

struct check {
	const struct request *request;
	struct host host;
	FILE *out;
};

static void print_line(const struct check *check, const char *topic, const char *text)
{
	fprintf(check->out, "%-15s%s\n", topic, text);
}

/* Frees `obstacle`, and returns whether there was none. */
static bool print_verdict(const struct check *check, const char *topic, struct error *obstacle,
			  const char *otherwise)
{
	SCOPED(free_ptr)
	char *text =
		obstacle ? xasprintf("no: %s", obstacle->message) : xasprintf("yes: %s", otherwise);
	print_line(check, topic, text);
	bool fine = !obstacle;
	error_free(obstacle);
	return fine;
}

static struct error *predict_refusal(const struct host *host, const struct plan *plan, bool per_cpu)
{
	vec_for_each(event, &plan->events) {
		if (!host->has_perf_events)
			return diagnose_open(host, event, per_cpu, ENOSYS);
		if (!host_permits(host, event_paranoid_needed(event, per_cpu)))
			return diagnose_open(host, event, per_cpu, EACCES);
	}
	return NULL;
}

static void name_events(const struct plan *plan, struct buffer *names)
{
	vec_for_each(event, &plan->events)
		if (!event->silent)
			buffer_printf(names, "%s%s", names->len ? ", " : "", event->name);
}

static bool check_events(const struct check *check, const char *topic,
			 const struct request *request, struct plan *plan)
{
	bool per_cpu = request_is_per_cpu(request);
	bool elsewhere = request->procfs || request->sysfs || request->cpuid;
	struct error *err = plan_make(request, plan);
	if (!err)
		err = elsewhere ? predict_refusal(&check->host, plan, per_cpu)
				: plan_negotiate(plan, &check->host, kernel_event_open, &per_cpu);
	SCOPED(buffer_deinit) struct buffer names = { 0 };
	name_events(plan, &names);
	if (elsewhere)
		buffer_puts(&names, " (judged from files, not tried)");
	if (!print_verdict(check, topic, err, buffer_str(&names)))
		return false;
	vec_for_each(note, &plan->notes.set.strings)
		print_line(check, "", *note);
	return true;
}

static bool check_hardware(const struct check *check, struct plan *plan)
{
	SCOPED(sysfs_deinit) struct sysfs sysfs = { 0 };
	struct error *err = sysfs_read(check->request, &sysfs);
	if (err)
		return print_verdict(check, "hardware", err, "");
	const char *why = family_why_none(&sysfs), *advice = diagnose_no_pmu(&check->host);
	if (!why) {
		struct request request = *check->request;
		request.source = SOURCE_HARDWARE;
		return check_events(check, "hardware", &request, plan);
	}
	print_verdict(check, "hardware", error_new(ERR_UNSUPPORTED, "%s", why), "");
	if (advice)
		print_line(check, "", advice);
	return false;
}

static bool check_permission(const struct check *check, const char *topic, const char *event,
			     bool per_cpu)
{
	struct request request = { .source = SOURCE_SOFTWARE,
				   .events = { .at = &event, .len = 1 },
				   .all_cpus = per_cpu,
				   .all_user = per_cpu,
				   .sysfs = check->request->sysfs,
				   .procfs = check->request->procfs };
	SCOPED(plan_deinit) struct plan plan = { 0 };
	return check_events(check, topic, &request, &plan);
}

static bool check_simulator(const struct check *check)
{
	static const char *command[] = { "true", NULL };
	struct request request = { .sysfs = check->request->sysfs,
				   .cache = check->request->cache,
				   .command = { .at = command, .len = 1 } };
	struct source *source = NULL;
	struct error *err = sim_source_create(&request, &source);
	if (!err)
		source->destroy(source);
	return print_verdict(
		check, "simulator", err,
		"simulated levels for a command that memrec starts; needs no permission");
}

static bool check_locked_memory(const struct check *check, const struct plan *plan)
{
	const struct host *host = &check->host;
	size_t size = pmu_ring_size(check->request, host, plan), rings = host->online_cpus;
	uint64_t lockable = host_lockable(host);
	SCOPED(free_ptr)
	char *text = xasprintf("%zu ring%s of %s; the limit is %s", rings, plural(rings),
			       human_size(size).text,
			       lockable == NO_LIMIT ? "lifted" : human_size(lockable).text);
	bool fits = (size + host->page_size) * rings <= lockable;
	return print_verdict(check, "locked memory",
			     fits ? NULL : diagnose_map(host, rings, size, EPERM), text);
}

static bool check_descriptors(const struct check *check, const struct plan *plan)
{
	uint64_t needed = MAX(descriptors_needed(plan), 1), limit = check->host.descriptors;
	bool fits = needed + OWN_DESCRIPTORS <= limit;
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	buffer_printf(&text, "%s for a command, or for each thread with -p",
		      human_count(needed).text);
	if (fits && limit != NO_LIMIT)
		buffer_printf(&text, "; the limit allows %s threads",
			      human_count((limit - OWN_DESCRIPTORS) / needed).text);
	return print_verdict(check, "descriptors",
			     fits ? NULL : diagnose_descriptors(&check->host, needed),
			     buffer_str(&text));
}

static void print_settings(const struct check *check)
{
	const struct host *host = &check->host;
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	if (host->has_perf_events)
		buffer_printf(&text, "kernel.perf_event_paranoid is %d", host->paranoid);
	else
		buffer_puts(&text, "kernel.perf_event_paranoid is absent");
	if (host->sys_admin || host->perfmon)
		buffer_printf(&text, "; memrec has %s",
			      host->sys_admin ? "CAP_SYS_ADMIN" : "CAP_PERFMON");
	print_line(check, "settings", buffer_str(&text));
	if (host->seccomp)
		print_line(check, "", SECCOMP_ADVICE);
}

bool check_machine(const struct request *request, FILE *out)
{
	struct check check = { request, host_read(request), out };
	SCOPED(plan_deinit) struct plan hardware = { 0 };
	SCOPED(plan_deinit) struct plan software = { 0 };
	bool works[SOURCE_SOFTWARE + 1];

	works[SOURCE_HARDWARE] = request->events.len
					 ? check_events(&check, "events", request, &hardware)
					 : check_hardware(&check, &hardware);
	works[SOURCE_SIM] = check_simulator(&check);
	struct request asked = { .source = SOURCE_SOFTWARE,
				 .all_user = true,
				 .sysfs = request->sysfs,
				 .procfs = request->procfs };
	works[SOURCE_SOFTWARE] = check_events(&check, "software", &asked, &software);
	check_permission(&check, "kernel mode", "page-faults:k", false);
	check_permission(&check, "whole CPUs", "page-faults", true);

	const struct plan *plan = works[SOURCE_HARDWARE] ? &hardware : &software;
	bool room = check_locked_memory(&check, plan);
	room &= check_descriptors(&check, plan);
	print_settings(&check);
	works[SOURCE_HARDWARE] &= room;
	works[SOURCE_SOFTWARE] &= room;
	works[SOURCE_AUTO] = works[SOURCE_HARDWARE] || works[SOURCE_SIM] || works[SOURCE_SOFTWARE];
	return works[request->events.len ? SOURCE_HARDWARE : request->source];
}
