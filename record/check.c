#include "record/check.h"

#include <errno.h>

#include "base/buffer.h"
#include "base/human.h"
#include "record/source_table.h"
#include "record/sources/perf/diagnose.h"
#include "record/sources/pmu/open.h"
#include "record/sources/pmu/pmu.h"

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

static bool print_source(const struct check *check, struct error *obstacle,
			 struct source_verdict *verdict)
{
	bool works = print_verdict(check, verdict->topic, obstacle, buffer_str(&verdict->gives));
	if (works)
		vec_for_each(note, &verdict->plan.notes.set.strings)
			print_line(check, "", *note);
	else if (verdict->advice)
		print_line(check, "", verdict->advice);
	return works;
}

static void check_permission(const struct check *check, const char *topic, const char *event,
			     bool per_cpu)
{
	SCOPED(source_verdict_deinit) struct source_verdict verdict = { .topic = topic };
	struct target target = { .all_cpus = per_cpu, .all_user = per_cpu };
	print_source(check,
		     pmu_check_software(&check->request->machine, event, &target, &verdict.plan,
					&verdict.gives),
		     &verdict);
}

static bool check_locked_memory(const struct check *check, const struct plan *plan)
{
	const struct host *host = &check->host;
	size_t size = pmu_ring_size(&check->request->sampling, host, plan),
	       rings = host->online_cpus;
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
	uint64_t needed = MAX(event_fds_needed(plan), 1), limit = check->host.descriptors;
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
	struct check check = { request, host_read(&request->machine), out };
	struct source_verdict verdicts[SOURCE_ID_COUNT] = { 0 };
	bool works[SOURCE_ID_COUNT] = { 0 };
	for (enum source_id id = SOURCE_HARDWARE; id < SOURCE_ID_COUNT; id++)
		works[id] = print_source(&check, source_check(request, id, &verdicts[id]),
					 &verdicts[id]);
	check_permission(&check, "kernel mode", "page-faults:k", false);
	check_permission(&check, "whole CPUs", "page-faults", true);

	const struct plan *plan =
		&verdicts[works[SOURCE_HARDWARE] ? SOURCE_HARDWARE : SOURCE_SOFTWARE].plan;
	bool room = check_locked_memory(&check, plan);
	room &= check_descriptors(&check, plan);
	print_settings(&check);
	for (enum source_id id = SOURCE_HARDWARE; id < SOURCE_ID_COUNT; id++) {
		works[id] &= room || !verdicts[id].plan.events.len;
		works[SOURCE_AUTO] |= works[id];
		source_verdict_deinit(&verdicts[id]);
	}
	return works[request->sampling.events.len ? SOURCE_HARDWARE : request->source] &&
	       (!request->with_timer || works[SOURCE_TIMER]);
}
