#include "record/sources/timer/timer.h"

#include "decode/arch/insn.h"
#include "record/sources/timer/kernel_time.h"
#include "record/sources/timer/landing.h"

/* The kernel takes a shorter one for this, and its samples would then claim too little time. */
enum { LEAST_PERIOD_NS = 10 * 1000 };
/* A shorter one slows the target by more than a quarter. */
enum { LEAST_GENTLE_PERIOD_NS = 100 * 1000 };

struct timer_source {
	struct source source;
	struct source *inner;
	const struct target *target;
	size_t event;
	bool kernel_forbidden;
	struct kernel_time kernel_time;
	bool is_open; /* the window */
	/* The timer's count at its opening and in earlier windows, and the time of discarded
	 * samples. */
	uint64_t count_at_opening, counted, discarded;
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

static void resume_accounts(struct timer_source *timer)
{
	timer->is_open = true;
	if (!timer->kernel_forbidden)
		return;
	SCOPED(u64_vec_deinit) u64_vec processes = { 0 };
	sample_queue_list_processes(pmu_source_queue(timer->inner), &processes);
	kernel_time_resume(&timer->kernel_time, timer->target, &processes);
	timer->count_at_opening = pmu_source_count(timer->inner, timer->event);
}

static void pause_accounts(struct timer_source *timer)
{
	timer->is_open = false;
	if (!timer->kernel_forbidden)
		return;
	SCOPED(u64_vec_deinit) u64_vec processes = { 0 };
	sample_queue_list_processes(pmu_source_queue(timer->inner), &processes);
	kernel_time_pause(&timer->kernel_time, &processes);
	uint64_t count = pmu_source_count(timer->inner, timer->event);
	timer->counted += count - MIN(count, timer->count_at_opening);
}

static struct error *drain(struct source *source, struct sink *sink)
{
	struct timer_source *timer = (struct timer_source *)source;
	struct error *err = timer->inner->drain(timer->inner, sink);
	if (timer->kernel_forbidden && timer->is_open)
		kernel_time_look(&timer->kernel_time);
	return err;
}

/* The accounts need to know all processes, hence the drains. */
static struct error *set_window(struct source *source, enum window_change change, struct sink *sink)
{
	struct timer_source *timer = (struct timer_source *)source;
	struct error *err = NULL;
	if (change == WINDOW_OPENS) {
		err = drain(source, sink);
		resume_accounts(timer);
		return error_first(err, timer->inner->set_window(timer->inner, change, sink));
	}
	err = timer->inner->set_window(timer->inner, change, sink);
	err = error_first(err, drain(source, sink));
	if (change == WINDOW_CLOSES) {
		pause_accounts(timer);
	} else {
		kernel_time_discard(&timer->kernel_time);
		timer->counted = 0;
		timer->discarded = sample_queue_time_stored(pmu_source_queue(timer->inner));
	}
	return err;
}

static struct error *start(struct source *source, pid_t child, int epoll, struct sink *sink)
{
	struct timer_source *timer = (struct timer_source *)source;
	TRY(timer->inner->start(timer->inner, child, epoll, sink));
	if (!timer->target->delay_ms)
		resume_accounts(timer);
	return NULL;
}

static void store_kernel_time(struct timer_source *timer, struct sink *sink)
{
	if (timer->is_open)
		pause_accounts(timer);
	uint64_t sampled =
		sample_queue_time_stored(pmu_source_queue(timer->inner)) - timer->discarded;
	struct kernel_account account = kernel_time_total(
		&timer->kernel_time, timer->counted - MIN(timer->counted, sampled));
	vec_push(&sink_sideband(sink)->unsampled,
		 (struct unsampled_time){ timer->event, .kernel = account.time,
					  .page_faults = account.page_faults });
}

static struct error *finish(struct source *source, int status, struct sink *sink,
			    struct notes *notes)
{
	struct timer_source *timer = (struct timer_source *)source;
	struct error *err = timer->inner->finish(timer->inner, status, sink, notes);
	if (timer->kernel_time.target)
		store_kernel_time(timer, sink);
	return err;
}

static void destroy(struct source *source)
{
	struct timer_source *timer = (struct timer_source *)source;
	source_destroy(&timer->inner);
	kernel_time_deinit(&timer->kernel_time);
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

static struct error *find_decoder(void)
{
	const struct instruction_set *set = machine_instruction_set();
	if (!set || !set->sampled_mask)
		return error_new(ERR_UNSUPPORTED, "memrec cannot read this architecture's code");
	return set->decode ? NULL
			   : error_new(ERR_UNSUPPORTED, "this memrec was built without %s",
				       set->lacking);
}

/* If addresses cannot be found on this machine, a note says why. */
static bool finds_addresses(struct landing *landing, struct notes *notes)
{
	struct error *err = find_decoder() ?: landing_measure(landing) ?: landing_judge(*landing);
	if (!err)
		return true;
	notes_add(notes, "the timer gives time by instruction and no addresses, because %s",
		  err->message);
	error_free(err);
	return false;
}

/* Fits the plan's timer, as the kernel has accepted it, to what is done with its samples. */
static void take_over_event(struct timer_source *timer, struct plan *plan)
{
	while (plan->events.at[timer->event].provenance != FROM_TIMER)
		timer->event++;
	struct planned_event *event = &plan->events.at[timer->event];
	const char *name = event->attr.exclude_kernel ? "cpu-clock:u"
			   : event->attr.exclude_user ? "cpu-clock:k"
						      : "cpu-clock";
	uint64_t frequency = event->attr.freq ? event->attr.sample_freq : 0;
	fix_period(&event->attr);
	timer->kernel_forbidden = event->attr.exclude_kernel && !event->modes_chosen;
	struct landing landing = { 0 };
	pmu_source_set_timer(timer->inner,
			     (struct timer_sampling){ name, frequency,
						      finds_addresses(&landing, &plan->notes) });
}

struct error *timer_source_create(const struct pmu_options *options, struct source **out)
{
	struct timer_source *timer = xcalloc(1, sizeof(*timer));
	timer->source = (struct source){ .start = start,
					 .drain = drain,
					 .set_window = set_window,
					 .finish = finish,
					 .destroy = destroy };
	timer->target = options->target;
	*out = &timer->source;
	TRY(pmu_source_create(options, &timer->inner));
	timer->source.has_own_clock = timer->inner->has_own_clock;
	timer->source.buffer = timer->inner->buffer;
	take_over_event(timer, pmu_source_plan(timer->inner));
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
	struct landing landing = { 0 };
	if (!machine_is_another(&files) && finds_addresses(&landing, &plan->notes))
		buffer_printf(gives,
			      ", with addresses: %zu of a test loop's %zu samples landed right "
			      "after the instruction that stalled",
			      landing.after, landing.samples);
	return NULL;
}
