#include "report/analysis/ticks.h"

#include "decode/code/update.h"
#include "decode/level/data_src.h"
#include "report/query/sweep.h"

enum {
	MOST_TICKS = 1 << 19, /* 32 MiB */
	STRETCH_SHIFT = 7,    /* a stretch has 64 to 128 periods */
	CYCLES_PER_NS = 2,    /* few CPUs are slower */
};

struct collector {
	struct ticks *ticks;
	pthread_mutex_t lock;
	unsigned halvings; /* of the stretches that are kept */
};

void ticks_deinit(struct ticks *ticks)
{
	vec_deinit(ticks);
	vec_deinit(&ticks->runs);
}

/* Steps of the golden ratio spread evenly, and fall in with no rhythm of the program. */
static bool is_kept(const struct tick *tick, unsigned halvings)
{
	uint64_t stretch = tick->time >> (31 - __builtin_clz(tick->period) + STRETCH_SHIFT);
	return (stretch + 1 + tick_input(tick)) * UINT64_C(0x9e3779b97f4a7c15) <= UINT64_MAX >>
	       halvings;
}

/* What remains in the end does not depend on the order in which the ticks came. */
static void keep(struct collector *collector, const struct tick *tick)
{
	struct ticks *ticks = collector->ticks;
	while (ticks->len == MOST_TICKS && collector->halvings < 63 &&
	       is_kept(tick, collector->halvings)) {
		collector->halvings++;
		size_t kept = 0;
		vec_for_each(old, ticks)
			if (is_kept(old, collector->halvings))
				ticks->at[kept++] = *old;
		ticks->len = kept;
	}
	if (is_kept(tick, collector->halvings))
		vec_push(ticks, *tick);
}

static uint32_t period_of(const struct slice *slice, size_t row)
{
	const struct event *event = &slice_sideband(slice)->events.at[slice->batch->event];
	uint64_t period = batch_value(slice->batch, COL_PERIOD, row, event->period);
	if (!(slice->capabilities & CAP_CLOCK))
		period = event->frequency ? 1000000000 / event->frequency : period / CYCLES_PER_NS;
	return MAX(MIN(period, UINT32_MAX), 1);
}

/* False if the sample does not say when, in which thread or where it was taken. */
static bool read_tick(struct slice *slice, size_t row, struct tick *tick)
{
	const struct batch *batch = slice->batch;
	uint64_t tid = batch_value(batch, COL_TID, row, VALUE_UNKNOWN);
	uint64_t cpu = batch_value(batch, COL_CPU, row, VALUE_UNKNOWN);
	uint64_t data_src = slice_data_src(slice)[row], op = data_src_aspect(data_src, ASPECT_OP);
	tick->time = batch_value(batch, COL_TIME, row, VALUE_UNKNOWN);
	tick->thread = thread_id(dataset_index(slice->dataset, slice->input), tid);
	tick->pid = batch_value(batch, COL_PID, row, VALUE_UNKNOWN);
	tick->cpu = cpu;
	tick->period = period_of(slice, row);
	tick->low_addr = slice_address(slice, row);
	tick->locked = data_src_aspect(data_src, ASPECT_LOCK) == LOCK_YES;
	tick->writes = op & OP_STORE || tick->locked;
	tick->unaddressed = tick->line[0] == VALUE_UNKNOWN &&
			    batch_value(batch, COL_ACTIVITY, row, ACTIVITY_USER) == ACTIVITY_USER &&
			    (op || !slice_ip_is_exact(slice, row));
	return tick->time != VALUE_UNKNOWN && tid != VALUE_UNKNOWN && cpu != VALUE_UNKNOWN;
}

static struct error *add_slice(void *context, size_t worker UNUSED, struct slice *slice)
{
	if (!(slice->capabilities & CAP_STALLS))
		return NULL;
	uint64_t lines[SCAN_ROWS][KEY_MOST_WORDS], code[SCAN_ROWS][KEY_MOST_WORDS];
	fill_line_identity(NULL, slice, (struct key_out){ *lines, KEY_MOST_WORDS });
	fill_symbol_offset(&keys[KEY_SYMOFF], slice, (struct key_out){ *code, KEY_MOST_WORDS });
	bool chosen[SCAN_ROWS];
	filter_test(slice->dataset->filter, slice, chosen);

	struct collector *collector = context;
	pthread_mutex_lock(&collector->lock);
	for (size_t i = 0; i < slice->rows; i++) {
		struct tick tick = { .line = { lines[i][0], lines[i][1] },
				     .symoff = { code[i][0], code[i][1] },
				     .chosen = chosen[i] };
		bool placed = read_tick(slice, i, &tick);
		*(placed ? &collector->ticks->placed : &collector->ticks->unplaced) += chosen[i];
		if (placed)
			keep(collector, &tick);
	}
	pthread_mutex_unlock(&collector->lock);
	return NULL;
}

static int compare_by_thread(const void *left, const void *right)
{
	const struct tick *a = left, *b = right;
	return COMPARE(a->thread, b->thread) ?: COMPARE(a->time, b->time) ?: COMPARE(a->cpu, b->cpu);
}

/* A thread's timer stands still while the thread does not run, so two samples are only one period
 * apart if it ran all the time between them. */
static void find_runs(struct ticks *ticks)
{
	vec_sort(ticks, compare_by_thread);
	vec_for_each(tick, ticks) {
		struct thread_run *run = ticks->runs.len ? vec_last(&ticks->runs) : NULL;
		if (run && run->thread == tick->thread && run->cpu == tick->cpu &&
		    within_period(tick, tick->time - run->last))
			run->last = tick->time;
		else
			vec_push(&ticks->runs, (struct thread_run){ tick->thread, tick->time,
								    tick->time, tick->cpu });
	}
}

struct error *ticks_collect(struct dataset *dataset, struct ticks *ticks)
{
	struct collector collector = { ticks, .lock = PTHREAD_MUTEX_INITIALIZER };
	uint64_t columns = dataset->filter ? filter_columns(dataset->filter) : 0;
	columns |= LINE_COLUMNS | BIT(COL_TID) | BIT(COL_CPU) | BIT(COL_PERIOD);
	columns |= CODE_COLUMNS | BIT(COL_EXACT_IP) | BIT(COL_DATA_SRC);
	/* A thread that the filters leave out takes lines from the others too. */
	struct sweep sweep = {
		.columns = columns, .unfiltered = true, .visit = add_slice, .context = &collector
	};
	TRY(sweep_run(dataset, &sweep, 1));
	find_runs(ticks);
	return NULL;
}

void ticks_find_updates(struct dataset *dataset, struct tick *at, size_t count,
			struct rowmap *known)
{
	enum { UNTRIED, READS, UPDATES };
	for (struct tick *tick = at; tick < at + count; tick++) {
		if (tick->writes)
			continue;
		uint64_t *kind = rowmap_at(known, tick->symoff);
		if (*kind == UNTRIED) {
			SCOPED(disassembly_deinit) struct disassembly function = { 0 };
			decode_function_of(dataset, tick->symoff, &function);
			*kind = update_partner(&function, tick->symoff[1]) ? UPDATES : READS;
		}
		tick->writes = *kind == UPDATES;
	}
}

/* The thread's first run that lasts until `from` or later, if that starts by `to`. */
static const struct thread_run *run_between(const struct ticks *ticks, uint64_t thread,
					    uint64_t from, uint64_t to)
{
	size_t low = 0, high = ticks->runs.len;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct thread_run *run = &ticks->runs.at[middle];
		if (run->thread < thread || (run->thread == thread && run->last < from))
			low = middle + 1;
		else
			high = middle;
	}
	const struct thread_run *run = low < ticks->runs.len ? &ticks->runs.at[low] : NULL;
	return run && run->thread == thread && run->first <= to ? run : NULL;
}

bool ticks_ran_beside(const struct ticks *ticks, uint64_t thread, const struct tick *tick)
{
	const struct thread_run *run = run_between(ticks, thread, tick->time, tick->time);
	return run && run->first < run->last && run->cpu != tick->cpu;
}

bool ticks_ran_near(const struct ticks *ticks, uint64_t thread, const struct tick *tick)
{
	const struct thread_run *run =
		run_between(ticks, thread, tick->time - MIN(tick->time, tick->period),
			    end_of(tick->time, tick->period));
	return run && run->cpu != tick->cpu;
}
