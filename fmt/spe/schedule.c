#include "fmt/spe/schedule.h"

#include "fmt/perf_abi/abi.h"

static const struct thread_id nobody = { VALUE_UNKNOWN, VALUE_UNKNOWN };

void schedule_init(struct schedule *schedule)
{
	*schedule = (struct schedule){ 0 };
	rowmap_init(&schedule->processes, 1, 1);
	rowmap_init(&schedule->sole_threads, 1, 1);
}

void schedule_deinit(struct schedule *schedule)
{
	vec_deinit(&schedule->turns);
	rowmap_deinit(&schedule->processes);
	rowmap_deinit(&schedule->sole_threads);
}

/* A key that is given two different values has none. */
static void set_once(struct rowmap *map, uint64_t key, uint64_t value)
{
	const uint64_t *old = rowmap_get(map, &key);
	if (old && *old != value)
		value = VALUE_UNKNOWN;
	*rowmap_at(map, &key) = value;
}

static uint64_t value_of(const struct rowmap *map, uint64_t key)
{
	const uint64_t *value = rowmap_get(map, &key);
	return value ? *value : VALUE_UNKNOWN;
}

void schedule_add_thread(struct schedule *schedule, struct thread_id thread)
{
	if (thread.pid != VALUE_UNKNOWN && thread.tid != VALUE_UNKNOWN)
		set_once(&schedule->processes, thread.tid, thread.pid);
}

static struct thread_id take_thread(struct cursor in)
{
	struct thread_id thread = { .pid = perf_take_id(&in) };
	thread.tid = perf_take_id(&in);
	return thread;
}

void schedule_add_record(struct schedule *schedule, const struct perf_decoder *decoder,
			 const struct perf_record *record, uint64_t cpu)
{
	uint32_t type = record->type;
	if (type != PERF_RECORD_SWITCH && type != PERF_RECORD_SWITCH_CPU_WIDE &&
	    type != PERF_RECORD_ITRACE_START && type != PERF_RECORD_LOST)
		return;
	struct perf_trailer trailer = perf_record_trailer(decoder, record);
	struct turn turn = { .cpu = cpu == VALUE_UNKNOWN ? trailer.cpu : cpu,
			     .time = trailer.time,
			     .arrival = schedule->turns.len,
			     .thread = { trailer.pid, trailer.tid },
			     .after_loss = type == PERF_RECORD_LOST };
	/* Only the CPU-wide form of a switch says who comes next. */
	bool leaves = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	if (type == PERF_RECORD_ITRACE_START || (type == PERF_RECORD_SWITCH_CPU_WIDE && leaves))
		turn.thread = take_thread(record->body);
	else if (turn.after_loss || leaves)
		turn.thread = nobody;

	schedule_add_thread(schedule, turn.thread);
	if (turn.cpu == VALUE_UNKNOWN)
		return;
	if (turn.after_loss || turn.thread.tid != VALUE_UNKNOWN)
		set_once(&schedule->sole_threads, turn.cpu, turn.thread.tid);
	if (turn.time != VALUE_UNKNOWN)
		vec_push(&schedule->turns, turn);
}

static int compare_turns(const void *left, const void *right)
{
	const struct turn *a = left, *b = right;
	if (a->cpu != b->cpu)
		return COMPARE(a->cpu, b->cpu);
	return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->arrival, b->arrival);
}

void schedule_sort(struct schedule *schedule)
{
	vec_sort(&schedule->turns, compare_turns);
}

/* How many turns are of lower CPUs, or began on this one by `time`. */
static size_t turns_until(const struct schedule *schedule, uint64_t cpu, uint64_t time)
{
	struct turn moment = { .cpu = cpu, .time = time, .arrival = UINT64_MAX };
	return vec_first_from(&schedule->turns, &moment, compare_turns);
}

void schedule_forget(struct schedule *schedule, uint64_t time)
{
	size_t begun =
		schedule->turns.len ? turns_until(schedule, schedule->turns.at->cpu, time) : 0;
	if (begun)
		vec_drop_first(&schedule->turns, begun - 1);
}

struct thread_id schedule_running(const struct schedule *schedule, uint64_t cpu, uint64_t time)
{
	if (time == VALUE_UNKNOWN)
		return schedule_thread(schedule, value_of(&schedule->sole_threads, cpu));
	const struct turn *turns = schedule->turns.at;
	size_t next = turns_until(schedule, cpu, time);
	if (!next || turns[next - 1].cpu != cpu)
		return nobody;
	/* The lost records may have told of switches at any time since the last that we know. */
	if (next < schedule->turns.len && turns[next].cpu == cpu && turns[next].after_loss)
		return nobody;
	return turns[next - 1].thread;
}

struct thread_id schedule_thread(const struct schedule *schedule, uint64_t tid)
{
	return (struct thread_id){ .pid = value_of(&schedule->processes, tid), .tid = tid };
}
