#include "record/sources/sim/model/sharing.h"

enum {
	/* On a busy host a runnable thread can miss many turns in a row. */
	RECENT_SLICES = 32,
	/* A hand-off there and back is one return; contention takes more. */
	MIN_RETURNS = 2,
	/* Uses of a line that lie within so many accesses are one visit, as when a buffer is
	 * filled. On hardware they would cost one transfer, however many they are. */
	VISIT = 1024,
	/* Slices are equal in blocks of code, not in time, so rates compare only roughly. */
	SPOILED_PER_ACCESS = 4,
	/* More than it takes to start some threads and to collect their results. */
	MIN_LOCKED_TURNS = 32,
};

void sim_sharing_start_thread(struct sim_sharing *sharing, unsigned number, unsigned core)
{
	sharing->threads[number] =
		(struct sim_thread){ .alive = true, .core = core, .born = sharing->slice + 1 };
	/* Each further thread makes the wait for a turn longer. */
	if (sharing->memory < RECENT_SLICES + 2 * number)
		sharing->memory = RECENT_SLICES + 2 * number;
}

unsigned sim_sharing_add_thread(struct sim_sharing *sharing, unsigned core)
{
	unsigned number = 0;
	while (sharing->threads[number].alive)
		number++;
	sim_sharing_start_thread(sharing, number, core);
	return number;
}

void sim_sharing_next_slice(struct sim_sharing *sharing, unsigned thread)
{
	if (!sharing->slice)
		sharing->slice = UINT16_MAX; /* so that 0, which is never, is long ago */
	if (thread != sharing->running) {
		sharing->threads[sharing->running].paused = sharing->slice;
		sharing->running = thread;
		sharing->turn_start = sharing->slice + 1;
	}
	sharing->slice++;
}

void sim_sharing_run(struct sim_sharing *sharing, unsigned thread, sim_allocator *allocate)
{
	if (thread != sharing->running && !sharing->lines)
		sharing->lines = allocate(SIM_SHARED_LINES * sizeof(*sharing->lines));
	if (sharing->lines)
		sim_sharing_next_slice(sharing, thread);
}

static bool is_alive(const struct sim_sharing *sharing, const struct sim_turn *turn)
{
	const struct sim_thread *thread = &sharing->threads[turn->thread];
	return thread->alive && thread->born <= turn->slice;
}

static bool is_recent(const struct sim_sharing *sharing, uint32_t slice)
{
	return sharing->slice - slice <= sharing->memory;
}

static bool is_watched(const struct sim_sharing *sharing, const struct sim_shared_line *entry)
{
	return is_recent(sharing, entry->before.slice) && is_recent(sharing, entry->written);
}

static bool is_more_than_a_visit(const struct sim_shared_line *entry)
{
	return entry->last_clock - entry->first_clock >= VISIT;
}

/* A pass over a large array must not wash out the lines that matter. */
static bool is_worth_keeping(const struct sim_sharing *sharing, const struct sim_shared_line *entry)
{
	return is_watched(sharing, entry) &&
	       (entry->returns || entry->before.accesses || is_more_than_a_visit(entry));
}

static void end_slice(struct sim_shared_line *entry)
{
	if (is_more_than_a_visit(entry)) {
		entry->now.busy = entry->now.slice;
		if (entry->accesses > entry->now.accesses)
			entry->now.accesses = entry->accesses;
		if (entry->writes > entry->now.writes)
			entry->now.writes = entry->writes;
	}
	entry->accesses = entry->writes = 0;
}

static void change_hands(const struct sim_sharing *sharing, struct sim_shared_line *entry)
{
	if (!is_recent(sharing, entry->now.slice) || !is_alive(sharing, &entry->now)) {
		entry->users = entry->returns = entry->locked_turns = 0;
		entry->since = sharing->slice;
	}
	/* The bit may be another thread's, and is if this one has not run meanwhile. */
	entry->came_back = (entry->users >> sharing->running % 64 & 1) &&
			   sharing->threads[sharing->running].paused >= entry->since;
	if (entry->came_back && entry->returns < MIN_RETURNS)
		entry->returns++;
	if (entry->came_back && entry->now.locked && entry->locked_turns < MIN_LOCKED_TURNS)
		entry->locked_turns++;
	entry->before = entry->now;
	if (entry->now.writes)
		entry->writer = entry->now;
	entry->now = (struct sim_turn){ .thread = sharing->running };
}

/* Whether a turn came between the running thread's last one and this. */
static bool is_simultaneous(const struct sim_sharing *sharing, const struct sim_turn *turn)
{
	return turn->slice > sharing->threads[sharing->running].paused &&
	       sharing->slice - sharing->turn_start < RECENT_SLICES &&
	       is_recent(sharing, turn->slice) && is_alive(sharing, turn);
}

static bool is_contended(const struct sim_sharing *sharing, const struct sim_shared_line *entry,
			 bool writes)
{
	const struct sim_turn *rival = writes ? &entry->before : &entry->writer;
	uint32_t spoiled = SPOILED_PER_ACCESS * (writes ? rival->accesses : rival->writes);
	/* Work that moves to another thread, as a goroutine does, leaves with a last visit. */
	return entry->came_back && entry->returns >= MIN_RETURNS &&
	       rival->busy > sharing->threads[sharing->running].paused &&
	       (writes ? entry->writes : entry->accesses) <= spoiled &&
	       is_simultaneous(sharing, rival);
}

/* For an atomic access. Only a turn's first has to get the line. */
static bool takes_busy_lock(const struct sim_sharing *sharing, struct sim_shared_line *entry)
{
	bool first = !entry->now.locked;
	entry->now.locked = true;
	return first && entry->came_back && entry->locked_turns >= MIN_LOCKED_TURNS &&
	       entry->before.locked && is_simultaneous(sharing, &entry->before);
}

struct sim_verdict sim_sharing_access(struct sim_sharing *sharing, struct sim_shared_line *lines,
				      uint64_t line, enum sim_use use, uint32_t clock)
{
	bool writes = use != SIM_READS;
	unsigned thread = sharing->running;
	uint64_t self = UINT64_C(1) << sharing->threads[thread].core % 64;
	/* Neighbours stay together, for the host's cache. */
	uint64_t index = line + line / SIM_SHARED_LINES * 40503;
	struct sim_shared_line *entry = &lines[index % SIM_SHARED_LINES];
	if (entry->line != line) {
		if (is_worth_keeping(sharing, entry))
			return (struct sim_verdict){ 0 };
		*entry = (struct sim_shared_line){ .line = line,
						   .since = sharing->slice,
						   .now.thread = thread };
	}
	if (entry->now.slice != sharing->slice) {
		end_slice(entry);
		if (entry->now.thread != thread ||
		    (entry->users && !is_alive(sharing, &entry->now)))
			change_hands(sharing, entry);
		entry->now.slice = sharing->slice;
		entry->first_clock = clock;
		entry->users |= UINT64_C(1) << thread % 64;
	}
	entry->last_clock = clock;
	entry->accesses += entry->accesses < UINT16_MAX;
	bool fetched = entry->holders && !(entry->holders & self);
	entry->holders |= self;
	bool outdated = fetched && entry->written;
	uint64_t stale = 0;
	if (writes) {
		entry->writes += entry->writes < UINT16_MAX;
		entry->written = sharing->slice;
		stale = entry->holders & ~self;
		entry->holders = self;
	}
	bool watched = is_watched(sharing, entry);
	bool contended = (use == SIM_LOCKS && takes_busy_lock(sharing, entry)) ||
			 (watched && is_contended(sharing, entry, writes));
	return (struct sim_verdict){ contended, watched, fetched, outdated, stale };
}
