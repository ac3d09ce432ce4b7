#include "record/sources/timer/timer.h"

#include "record/core/kept_binaries.h"
#include "record/sources/timer/code_maps.h"
#include "record/sources/timer/kernel_time.h"
#include "record/sources/timer/landing.h"

/* The kernel takes a shorter one for this, and its samples would then claim too little time. */
enum { LEAST_PERIOD_NS = 10 * 1000 };
/* A shorter one slows the target by more than a quarter. */
enum { LEAST_GENTLE_PERIOD_NS = 100 * 1000 };

#define NO_ADDRESSES "the timer gives time by instruction and no addresses, because %s"

struct timer_source {
	struct source source;
	struct source *inner;
	const struct target *target;
	const struct machine_options *machine;
	size_t event;
	uint64_t period, samples;
	struct batch waiting; /* as the kernel gave them */
	struct binary_set *binaries;
	struct code_maps *maps; /* NULL unless it is recording */
	bool kernel_forbidden, kernel_described;
	struct kernel_time kernel_time;
};

struct error *timer_check_options(const struct sample_options *sampling)
{
	if (sampling->events.len)
		return error_new(ERR_USAGE,
				 "the timer has no events to choose with -e: it samples cpu-clock");
	if (sampling->ldlat)
		return error_new(ERR_USAGE, "the timer knows no latencies: leave out --ldlat");
	if (sampling->phys_data || sampling->data_page_size)
		return error_new(ERR_USAGE, "the timer knows only virtual addresses: --phys-data "
					    "and --data-page-size need a PMU or --source software");
	if (sampling->period && sampling->period < LEAST_PERIOD_NS)
		return error_new(ERR_USAGE,
				 "-c: the timer's period is in nanoseconds, and at least %d",
				 LEAST_PERIOD_NS);
	return NULL;
}

bool timer_suits(const struct sample_options *sampling)
{
	return !sampling->phys_data && !sampling->data_page_size &&
	       (!sampling->period || sampling->period >= LEAST_GENTLE_PERIOD_NS);
}

static struct batch *waiting_room(void *context)
{
	struct batch *waiting = &((struct timer_source *)context)->waiting;
	if (waiting->rows == waiting->capacity) {
		struct batch larger;
		batch_init(&larger, waiting->event, waiting->columns, 2 * waiting->capacity);
		batch_append(&larger, waiting, 0, waiting->rows);
		batch_deinit(waiting);
		*waiting = larger;
	}
	return waiting;
}

static void see_mapping(void *context, const struct mapping *mapping)
{
	struct timer_source *timer = context;
	if (timer->maps)
		code_maps_add_mapping(timer->maps, mapping);
}

static void see_task(void *context, const struct task *task)
{
	struct timer_source *timer = context;
	if (timer->maps)
		code_maps_add_task(timer->maps, task);
}

static void store(struct timer_source *timer, size_t row, struct sink *sink)
{
	struct batch *out = sink_batch(sink, timer->event);
	batch_append(out, &timer->waiting, row, 1);
	timer->samples++;
	/* Few samples stay in the kernel, often none, and its symbols are slow to read. */
	if (out->col[COL_MODE][out->rows - 1] == MODE_KERNEL && !timer->kernel_described) {
		proc_describe_kernel(machine_sysfs(timer->machine), "/proc", sink_sideband(sink));
		timer->kernel_described = true;
	}
}

struct timed_row {
	uint64_t time, row;
};

/* Stores the samples up to that time, each with the mappings of its moment. */
static void store_until(struct timer_source *timer, uint64_t time, struct sink *sink)
{
	struct batch *waiting = &timer->waiting;
	SCOPED(vec_release) VEC(struct timed_row) order = { 0 };
	for (size_t row = 0; row < waiting->rows; row++)
		vec_push(&order, (struct timed_row){ waiting->col[COL_TIME][row], row });
	vec_sort(&order, compare_u64_pairs);
	size_t due = vec_count_up_to(&order, time);
	for (size_t i = 0; i < due; i++) {
		code_maps_advance(timer->maps, order.at[i].time);
		store(timer, order.at[i].row, sink);
	}
	code_maps_advance(timer->maps, time);
	struct batch later;
	batch_init(&later, waiting->event, waiting->columns, order.len - due + 1);
	for (size_t i = due; i < order.len; i++)
		batch_append(&later, waiting, order.at[i].row, 1);
	batch_deinit(waiting);
	*waiting = later;
}

static void follow_kernel_time(struct timer_source *timer)
{
	if (timer->kernel_time.target) {
		kernel_time_look(&timer->kernel_time);
	} else if (timer->kernel_forbidden && !pmu_source_is_delayed(timer->inner)) {
		SCOPED(u64_vec_deinit) u64_vec processes = { 0 };
		code_maps_list(timer->maps, &processes);
		kernel_time_begin(&timer->kernel_time, timer->target, &processes);
	}
}

/* One CPU's ring may be read just before a mapping gets there, and another's just after a sample in
 * that mapping. So all are read twice: whatever came before the first reading's last record is
 * there after the second. */
static struct error *drain(struct source *source, struct sink *sink)
{
	struct timer_source *timer = (struct timer_source *)source;
	struct error *err = timer->inner->drain(timer->inner, sink);
	sink_show_samples(sink);
	uint64_t latest = code_maps_latest(timer->maps);
	for (size_t row = 0; row < timer->waiting.rows; row++)
		latest = MAX(latest, timer->waiting.col[COL_TIME][row]);
	err = error_first(err, timer->inner->drain(timer->inner, sink));
	sink_show_samples(sink);
	store_until(timer, latest, sink);
	follow_kernel_time(timer);
	return err;
}

static struct error *start(struct source *source, pid_t child, int epoll, struct sink *sink)
{
	struct timer_source *timer = (struct timer_source *)source;
	struct binary_search search = { .stand_in = kept_binaries_stand_in,
					.context = sink_kept_binaries(sink) };
	timer->binaries = binary_set_create(&search, NULL);
	binary_set_add_saved(timer->binaries, sink_sideband(sink));
	timer->maps = code_maps_create(timer->binaries);
	sink_watch(sink, (struct sink_watcher){ .see_mapping = see_mapping,
						.see_task = see_task,
						.context = timer });
	TRY(timer->inner->start(timer->inner, child, epoll, sink));
	follow_kernel_time(timer);
	return NULL;
}

static void store_kernel_time(struct timer_source *timer, struct sink *sink)
{
	SCOPED(u64_vec_deinit) u64_vec processes = { 0 };
	code_maps_list(timer->maps, &processes);
	uint64_t all = pmu_source_count(timer->inner, timer->event);
	struct kernel_account account = kernel_time_end(
		&timer->kernel_time, &processes, all - MIN(all, timer->samples * timer->period));
	vec_push(&sink_sideband(sink)->unsampled,
		 (struct unsampled_time){ timer->event, account.time, account.page_faults });
}

static struct error *finish(struct source *source, int status, struct sink *sink,
			    struct notes *notes)
{
	struct timer_source *timer = (struct timer_source *)source;
	struct error *err = timer->inner->finish(timer->inner, status, sink, notes);
	sink_show_samples(sink);
	store_until(timer, UINT64_MAX, sink);
	if (timer->kernel_time.target)
		store_kernel_time(timer, sink);
	code_maps_destroy(timer->maps);
	timer->maps = NULL;
	return err;
}

static void destroy(struct source *source)
{
	struct timer_source *timer = (struct timer_source *)source;
	source_destroy(&timer->inner);
	kernel_time_deinit(&timer->kernel_time);
	code_maps_destroy(timer->maps);
	binary_set_destroy(timer->binaries);
	batch_deinit(&timer->waiting);
	free(timer);
}

/* At a round rate, every sample would meet the scheduler's tick or a program's own cycle in the
 * same phase. A period that is 0.31% longer goes through all phases in some 300 samples. */
static void fix_period(struct perf_event_attr *attr)
{
	if (!attr->freq)
		return;
	attr->sample_period = MAX(1003141593 / attr->sample_freq, LEAST_PERIOD_NS);
	attr->freq = 0;
	attr->sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
}

/* Returns whether the rule holds. If not, a note says so. */
static bool try_rule(struct landing *landing, struct notes *notes)
{
	struct error *err = landing_measure(landing) ?: landing_judge(*landing);
	if (!err)
		return true;
	notes_add(notes, NO_ADDRESSES, err->message);
	error_free(err);
	return false;
}

struct error *timer_source_create(const struct pmu_options *options, struct source **out)
{
	struct timer_source *timer = xcalloc(1, sizeof(*timer));
	timer->source = (struct source){
		.start = start, .drain = drain, .finish = finish, .destroy = destroy
	};
	timer->target = options->target;
	timer->machine = options->machine;
	*out = &timer->source;
	TRY(pmu_source_create(options, &timer->inner));
	timer->source.has_own_clock = timer->inner->has_own_clock;

	struct plan *plan = pmu_source_plan(timer->inner);
	while (plan->events.at[timer->event].provenance != FROM_TIMER)
		timer->event++;
	struct planned_event *event = &plan->events.at[timer->event];
	struct event description = planned_description(event);
	description.name = event->attr.exclude_kernel ? "cpu-clock:u"
			   : event->attr.exclude_user ? "cpu-clock:k"
						      : "cpu-clock";
	fix_period(&event->attr);
	timer->period = event->attr.sample_period;
	timer->kernel_forbidden = event->attr.exclude_kernel && !event->modes_chosen;
	struct landing landing;
	try_rule(&landing, &plan->notes);
	batch_init(&timer->waiting, timer->event, description.columns, 1);
	pmu_source_divert(timer->inner,
			  &(struct diversion){ timer->event, description, waiting_room, timer });
	return NULL;
}

struct error *timer_check(const struct machine_options *machine, struct plan *plan,
			  struct buffer *gives)
{
	struct machine_options files = { .sysfs = machine->sysfs, .procfs = machine->procfs };
	struct target target = { .all_user = true };
	struct sample_options sampling = { 0 };
	TRY(pmu_check(&(struct pmu_options){ &files, &target, &sampling, .timer = true }, plan,
		      gives));
	struct landing landing;
	if (!machine_is_another(&files) && try_rule(&landing, &plan->notes))
		buffer_printf(gives,
			      ", with addresses: %zu of a test loop's %zu samples landed right "
			      "after the instruction that stalled",
			      landing.after, landing.samples);
	return NULL;
}
