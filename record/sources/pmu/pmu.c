#include "record/sources/pmu/pmu.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/human.h"
#include "fmt/trace/outcome.h"
#include "record/os/descriptors.h"
#include "record/sources/perf/diagnose.h"
#include "record/sources/perf/task_watch.h"
#include "record/sources/pmu/open.h"
#include "record/sources/pmu/stack_copies.h"

struct pmu_source {
	struct source source;
	const struct target *target;
	const struct sample_options *sampling;
	struct host host;
	struct plan plan;
	bool per_cpu;
	event_fd_vec descriptors;
	VEC(struct collector) rings;
	struct perf_decoder decoder;
	struct task_watch code_watch;
	struct duplicate_filter duplicates;
	bool has_duplicates;
	struct privileged_execs privileged;
	struct timer_sampling timer;
	struct sample_queue *queue;
	bool is_closed; /* the window */
	struct cgroup_names cgroup_names;
	struct sink *sink; /* once started */
};

static struct collector *ring_of(struct pmu_source *pmu, uint64_t cpu)
{
	vec_for_each(ring, &pmu->rings)
		if (ring->cpu == cpu)
			return ring;
	return NULL;
}

/* The user's other recordings count against the limit too, and only trying tells. */
static struct error *map_largest(struct pmu_source *pmu, int (*map)(struct pmu_source *, size_t),
				 size_t size, size_t least)
{
	int errnum;
	while (((errnum = map(pmu, size)) == EPERM || errnum == ENOMEM) && size > least)
		size /= 2;
	return errnum ? diagnose_map(&pmu->host, pmu->rings.len, size, errnum) : NULL;
}

/* Maps all rings or none. Returns 0 or an errno. */
static int map_rings_of_size(struct pmu_source *pmu, size_t size)
{
	int errnum = 0;
	for (size_t i = 0; i < pmu->rings.len && !errnum; i++)
		errnum = ring_map(&pmu->rings.at[i].ring, pmu->rings.at[i].fd, size, true);
	if (errnum)
		vec_for_each(ring, &pmu->rings)
			ring_unmap(&ring->ring);
	return errnum;
}

static struct error *map_rings(struct pmu_source *pmu)
{
	vec_for_each(descriptor, &pmu->descriptors)
		if (!ring_of(pmu, descriptor->cpu))
			vec_push(&pmu->rings,
				 (struct collector){
					 .cpu = descriptor->cpu,
					 .fd = event_fds_ring_owner(&pmu->descriptors, &pmu->plan,
								    descriptor->cpu),
					 .queue = pmu->queue,
					 .privileged = pmu->per_cpu ? NULL : &pmu->privileged,
					 .duplicates =
						 pmu->has_duplicates ? &pmu->duplicates : NULL });
	size_t size = pmu_ring_size(pmu->sampling, &pmu->host, &pmu->plan);
	return map_largest(pmu, map_rings_of_size, size,
			   pmu->sampling->mmap_pages ? size : pmu->host.page_size);
}

/* Maps all AUX areas or none, once the descriptors are connected. Returns 0 or an errno. */
static int map_areas_of_size(struct pmu_source *pmu, size_t size)
{
	int errnum = 0;
	vec_for_each(descriptor, &pmu->descriptors) {
		const struct planned_event *event = &pmu->plan.events.at[descriptor->event];
		struct collector *to = ring_of(pmu, descriptor->cpu);
		if (errnum || !event->aux || to->aux.mapped)
			continue;
		SCOPED(free_ptr) char *midr = machine_midr(pmu->host.sysfs, to->cpu);
		struct aux_owner owner = { descriptor->event, to->cpu, spe_midr(midr),
					   event->attr.sample_period, event->known_events };
		errnum = aux_map(&to->aux, &to->ring, descriptor->fd, size, owner);
	}
	if (errnum)
		vec_for_each(ring, &pmu->rings)
			aux_deinit(&ring->aux);
	return errnum;
}

static struct error *connect_descriptor(struct pmu_source *pmu, const struct event_fd *descriptor,
					int epoll)
{
	int fd = descriptor->fd, owner = ring_of(pmu, descriptor->cpu)->fd;
	uint64_t id = 0;
	if (ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0 ||
	    (fd == owner ? !ring_watch(fd, epoll)
			 : ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, owner) < 0))
		return error_system(errno, "cannot connect %s to its ring",
				    pmu->plan.events.at[descriptor->event].name);
	perf_decoder_add_id(&pmu->decoder, id, descriptor->event);
	return NULL;
}

static void announce_events(struct pmu_source *pmu, struct sink *sink)
{
	bool kernel = false;
	vec_for_each(event, &pmu->plan.events) {
		struct perf_layout layout = planned_layout(event);
		struct event description = planned_description(event);
		if (sample_queue_takes(pmu->queue, event - pmu->plan.events.at))
			sample_queue_describe(pmu->queue, event - pmu->plan.events.at,
					      &description);
		if (event->aux)
			description.columns = spe_columns(event->attr.config);
		perf_decoder_add_event(&pmu->decoder, &layout);
		sink_add_event(sink, &description);
		kernel |= !event->attr.exclude_kernel && event->provenance != FROM_TIMER;
	}
	if (kernel)
		proc_describe_kernel(pmu->host.sysfs, pmu->host.procfs, sink_sideband(sink));
}

static struct error *open_events(struct pmu_source *pmu, pid_t child)
{
	struct opener opener = { &pmu->plan, &pmu->host, kernel_event_open, &pmu->descriptors,
				 .tasks = 1 };
	SCOPED(fd_vec_close) fd_vec reserve UNUSED = descriptors_reserve();
	if (pmu->target->cgroups.len)
		return opener_add_cgroups(&opener, &pmu->target->cgroups);
	if (pmu->target->tasks.len && !pmu->per_cpu)
		return opener_attach(&opener, pmu->target, &pmu->has_duplicates);
	return opener_add_task(&opener, pmu->per_cpu ? ANY_TASK : child, true);
}

/* Starts the undelayed groups, or the others, unless the exec does. Twice, because a thread that is
 * being made during the first pass may copy the old state. */
static struct error *enable(struct pmu_source *pmu, bool undelayed)
{
	for (int pass = 0; pass < 2; pass++)
		vec_for_each(descriptor, &pmu->descriptors) {
			const struct planned_event *event = &pmu->plan.events.at[descriptor->event];
			if (event->attr.disabled && !event->attr.enable_on_exec &&
			    event->undelayed == undelayed &&
			    ioctl(descriptor->fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
				return error_system(errno, "cannot start %s", event->name);
		}
	return NULL;
}

static void set_closed(struct pmu_source *pmu, bool closed)
{
	pmu->is_closed = closed;
	vec_for_each(ring, &pmu->rings)
		ring->drops_samples = closed;
}

/* Wakes us as soon as a process maps code, while the file is still there to be opened. The sample
 * rings do so only when they fill. */
static void watch_code(struct pmu_source *pmu, pid_t task, int epoll)
{
	enum { MOST_DESCRIPTORS = 1024 };
	struct perf_event_attr attr = { DUMMY_ATTR, .inherit = task != ANY_TASK, .mmap = 1,
					.watermark = 1, .wakeup_watermark = 1 };
	if (pmu->code_watch.fds.len < MOST_DESCRIPTORS)
		task_watch_add(&pmu->code_watch, attr, task, &pmu->plan.cpus, 0, epoll);
}

/* Adds the names and mappings of the target's processes, or of all if `target` is NULL. Call it
 * once changes are being reported, so that none falls between the two. */
static void describe_running(const struct target *target, const cgroup_vec *cgroups,
			     struct sink *sink, struct notes *notes)
{
	SCOPED(u64_vec_deinit) u64_vec all = { 0 };
	if (!target) {
		proc_list_processes(&all);
		vec_push(&sink_sideband(sink)->tasks,
			 (struct task){ .change = TASK_NAME, .comm = "swapper" });
	}
	size_t hidden = 0;
	vec_for_each(pid, target ? &target->processes : &all)
		hidden += !proc_describe(*pid, sink_sideband(sink)) &&
			  (!cgroups->len || cgroups_hold(cgroups, *pid));
	if (hidden)
		notes_add(
			notes,
			"the mappings of %s running process%s could not be read, so samples there "
			"lack names: that needs root or CAP_SYS_PTRACE",
			human_count(hidden).text, hidden == 1 ? "" : "es");
}

static void name_cgroups(void *context, const struct batch *batch, size_t first)
{
	struct pmu_source *pmu = context;
	cgroup_names_add(&pmu->cgroup_names, batch, first, sink_sideband(pmu->sink));
}

static struct error *start(struct source *source, pid_t child, int epoll, struct sink *sink)
{
	struct pmu_source *pmu = (struct pmu_source *)source;
	pmu->queue = sample_queue_create(&pmu->plan, pmu->timer, pmu->host.sysfs, sink);
	TRY(open_events(pmu, child));
	TRY(map_rings(pmu));
	announce_events(pmu, sink);
	pmu->sink = sink;
	sink_watch(sink, (struct sink_watcher){ name_cgroups, .context = pmu });
	if (!target_is_command(pmu->target))
		cgroup_names_survey(&pmu->cgroup_names);
	vec_for_each(descriptor, &pmu->descriptors)
		TRY(connect_descriptor(pmu, descriptor, epoll));
	TRY(map_largest(pmu, map_areas_of_size, AUX_LARGEST_AREA, 2 * pmu->host.page_size));
	if (pmu->per_cpu || !pmu->target->tasks.len)
		watch_code(pmu, pmu->per_cpu ? ANY_TASK : child, epoll);
	else
		vec_for_each(pid, &pmu->target->processes)
			watch_code(pmu, (pid_t)*pid, epoll);

	TRY(enable(pmu, true));
	if (pmu->target->delay_ms)
		set_closed(pmu, true);
	else
		TRY(enable(pmu, false));
	if (pmu->per_cpu || pmu->target->tasks.len)
		describe_running(pmu->per_cpu ? NULL : pmu->target, &pmu->target->cgroups, sink,
				 &pmu->plan.notes);
	sink_add_remarks(sink, &pmu->plan.notes, 0);
	return NULL;
}

static struct error *drain_rings(struct pmu_source *pmu, struct sink *sink)
{
	/* All rings are read, whichever woke us: one CPU's samples need another's mappings. */
	struct error *err = NULL;
	vec_for_each(ring, &pmu->rings)
		err = error_first(err, collector_drain(ring, &pmu->decoder, sink));
	privileged_execs_settle(&pmu->privileged, false);
	return err;
}

/* One CPU's ring may be read just before a mapping gets there, and another's just after a sample in
 * that mapping. So all are read twice: whatever came before the first reading's last record is
 * there after the second. */
static struct error *drain_again_for_queue(struct pmu_source *pmu, struct sink *sink)
{
	sink_show_samples(sink);
	uint64_t latest = sample_queue_latest(pmu->queue);
	struct error *err = drain_rings(pmu, sink);
	sink_show_samples(sink);
	sample_queue_store(pmu->queue, latest, sink);
	return err;
}

static void resume_aux(const struct pmu_source *pmu, uint64_t cpu, enum aux_need need)
{
	if (need == AUX_NEEDS_NOTHING || pmu->is_closed)
		return;
	vec_for_each(descriptor, &pmu->descriptors) {
		if (descriptor->cpu != cpu || !pmu->plan.events.at[descriptor->event].aux)
			continue;
		if (need == AUX_NEEDS_RESTART)
			ioctl(descriptor->fd, PERF_EVENT_IOC_DISABLE, 0);
		ioctl(descriptor->fd, PERF_EVENT_IOC_ENABLE, 0);
	}
}

/* The driver hands packets over when the event stops. */
static void flush_aux(void *context)
{
	const struct pmu_source *pmu = context;
	vec_for_each(ring, &pmu->rings)
		resume_aux(pmu, ring->cpu, AUX_NEEDS_RESTART);
}

static uint64_t read_aux_clock(void *context)
{
	const struct pmu_source *pmu = context;
	vec_for_each(ring, &pmu->rings)
		if (ring->aux.mapped)
			return aux_now(&ring->aux);
	return VALUE_UNKNOWN;
}

static struct error *drain(struct source *source, struct sink *sink)
{
	struct pmu_source *pmu = (struct pmu_source *)source;
	struct error *err = drain_rings(pmu, sink);
	if (pmu->queue)
		err = error_first(err, drain_again_for_queue(pmu, sink));
	vec_for_each(ring, &pmu->rings)
		resume_aux(pmu, ring->cpu, aux_drain(&ring->aux, sink));
	return err;
}

/* Whether the event or a member of its group reports what processes do. */
static bool tracks(const struct plan *plan, size_t leader)
{
	vec_for_each(event, &plan->events)
		if (event->attr.mmap &&
		    (event == &plan->events.at[leader] || event->leader == leader))
			return true;
	return false;
}

/* An event that tracks has to run on, so its samples are dropped instead. Twice, as in enable(). */
static struct error *switch_groups(const struct pmu_source *pmu, unsigned long request)
{
	for (int pass = 0; pass < 2; pass++)
		vec_for_each(descriptor, &pmu->descriptors) {
			const struct planned_event *event = &pmu->plan.events.at[descriptor->event];
			if (event->attr.disabled && !tracks(&pmu->plan, descriptor->event) &&
			    ioctl(descriptor->fd, request, 0) < 0)
				return error_system(errno, "cannot start or pause %s", event->name);
		}
	return NULL;
}

static struct error *set_window(struct source *source, enum window_change change, struct sink *sink)
{
	struct pmu_source *pmu = (struct pmu_source *)source;
	if (change == WINDOW_CLOSES) {
		pmu->is_closed = true;
		TRY(switch_groups(pmu, PERF_EVENT_IOC_DISABLE));
	}
	struct error *err = drain(source, sink);
	set_closed(pmu, change != WINDOW_OPENS);
	return error_first(err, change == WINDOW_OPENS ? switch_groups(pmu, PERF_EVENT_IOC_ENABLE)
						       : NULL);
}

/* Without READ_FORMAT_LOST only the count comes. */
struct event_totals {
	uint64_t count, lost;
};

static struct event_totals read_totals(int fd)
{
	struct event_totals totals = { 0 };
	return read(fd, &totals, sizeof(totals)) > 0 ? totals : (struct event_totals){ 0 };
}

static uint64_t total_lost(const struct pmu_source *pmu, uint64_t cpu)
{
	uint64_t total = 0;
	vec_for_each(descriptor, &pmu->descriptors)
		total += descriptor->cpu == cpu ? read_totals(descriptor->fd).lost : 0;
	return total;
}

static struct error *finish(struct source *source, int status UNUSED, struct sink *sink,
			    struct notes *notes)
{
	struct pmu_source *pmu = (struct pmu_source *)source;
	/* Processes that outlive the command must not add to the rings after the last look. */
	vec_for_each(descriptor, &pmu->descriptors)
		ioctl(descriptor->fd, PERF_EVENT_IOC_DISABLE, 0);
	struct error *err = drain_rings(pmu, sink);
	vec_for_each(ring, &pmu->rings) {
		aux_drain(&ring->aux, sink);
		collector_settle(ring, total_lost(pmu, ring->cpu), sink);
	}
	if (pmu->queue) {
		sink_show_samples(sink);
		sample_queue_store(pmu->queue, UINT64_MAX, sink);
		sample_queue_add_notes(pmu->queue, notes);
	}
	privileged_execs_settle(&pmu->privileged, true);
	SCOPED(free_ptr) char *dropped = privileged_execs_explain(&pmu->privileged);
	if (dropped)
		outcome_add_gap(sink_outcome(sink), OUTCOME_UNSAMPLED, "%s", dropped);
	notes_add_all(notes, &pmu->plan.notes);
	return err;
}

static void destroy(struct source *source)
{
	struct pmu_source *pmu = (struct pmu_source *)source;
	vec_for_each(ring, &pmu->rings) {
		aux_deinit(&ring->aux);
		ring_unmap(&ring->ring);
	}
	vec_deinit(&pmu->rings);
	event_fds_close(&pmu->descriptors);
	task_watch_deinit(&pmu->code_watch);
	perf_decoder_deinit(&pmu->decoder);
	privileged_execs_deinit(&pmu->privileged);
	cgroup_names_deinit(&pmu->cgroup_names);
	duplicate_filter_deinit(&pmu->duplicates);
	sample_queue_destroy(pmu->queue);
	plan_deinit(&pmu->plan);
	free(pmu);
}

size_t pmu_ring_size(const struct sample_options *sampling, const struct host *host,
		     const struct plan *plan)
{
	if (sampling->mmap_pages)
		return sampling->mmap_pages * host->page_size;
	uint64_t lockable = host_lockable(host);
	bool aux = false;
	vec_for_each(event, &plan->events)
		aux |= event->aux;
	/* An AUX area comes out of the same allowance, and takes the samples. */
	return ring_size_within(stack_copies_wanted_ring(plan), aux ? lockable / 4 : lockable,
				plan->cpus.len, host->page_size);
}

struct error *pmu_source_create(const struct pmu_options *options, struct source **out)
{
	struct pmu_source *pmu = xcalloc(1, sizeof(*pmu));
	pmu->source = (struct source){ .start = start,
				       .drain = drain,
				       .set_window = set_window,
				       .finish = finish,
				       .destroy = destroy };
	pmu->target = options->target;
	pmu->sampling = options->sampling;
	pmu->host = host_read(options->machine);
	perf_decoder_init(&pmu->decoder);
	privileged_execs_init(&pmu->privileged);
	cgroup_names_init(&pmu->cgroup_names);
	duplicate_filter_init(&pmu->duplicates);
	*out = &pmu->source;

	TRY(plan_make(options, &pmu->plan));
	pmu->per_cpu = target_is_per_cpu(pmu->target);
	TRY(plan_negotiate(&pmu->plan, &pmu->host, kernel_event_open, &pmu->per_cpu));
	if (!pmu->per_cpu)
		privilege_drops_events(pmu->target, &pmu->plan.notes);
	vec_for_each(event, &pmu->plan.events) {
		pmu->source.has_own_clock |= !event->attr.use_clockid;
		if (event->aux)
			pmu->source.buffer =
				(struct sample_buffer){ read_aux_clock, flush_aux, pmu };
	}
	return NULL;
}

struct plan *pmu_source_plan(struct source *source)
{
	return &((struct pmu_source *)source)->plan;
}

void pmu_source_set_timer(struct source *source, struct timer_sampling timer)
{
	((struct pmu_source *)source)->timer = timer;
}

const struct sample_queue *pmu_source_queue(const struct source *source)
{
	return ((const struct pmu_source *)source)->queue;
}

uint64_t pmu_source_count(const struct source *source, size_t event)
{
	uint64_t total = 0;
	vec_for_each(descriptor, &((const struct pmu_source *)source)->descriptors)
		total += descriptor->event == event ? read_totals(descriptor->fd).count : 0;
	return total;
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

struct error *pmu_check(const struct pmu_options *options, struct plan *plan, struct buffer *names)
{
	const struct machine_options *machine = options->machine;
	struct host host = host_read(machine);
	bool per_cpu = target_is_per_cpu(options->target);
	bool elsewhere = machine_is_another(machine);
	TRY(plan_make(options, plan));
	TRY(elsewhere ? predict_refusal(&host, plan, per_cpu)
		      : plan_negotiate(plan, &host, kernel_event_open, &per_cpu));
	vec_for_each(event, &plan->events)
		if (!event->silent)
			buffer_printf(names, "%s%s", names->len ? ", " : "", event->name);
	buffer_puts(names, elsewhere ? " (judged from files, not tried)" : "");
	return NULL;
}

struct error *pmu_check_software(const struct machine_options *machine, const char *event,
				 const struct target *target, struct plan *plan,
				 struct buffer *names)
{
	struct machine_options files = { .sysfs = machine->sysfs, .procfs = machine->procfs };
	struct sample_options sampling = { .events = { .at = &event, .len = 1 } };
	return pmu_check(&(struct pmu_options){ &files, target, .sampling = &sampling }, plan,
			 names);
}
