#include "record/sources/sim/model/timing.h"

enum {
	STRING_BYTES_A_CYCLE = 32,
	DIVIDES_IN_FLIGHT = 2,
	OWNED_AT_ONCE = 4, /* contended lines that are on their way to waiting stores */
	/* A locked access across two lines takes the whole memory system. */
	SPLIT_LOCK_CYCLES = 1000,
	WIDEST_ACCESS = 64, /* anything wider saves or restores registers */
	LONG_WITHOUT_ACCESS = 256,
};

static inline int64_t later(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

static inline struct sim_moment latest(struct sim_moment a, struct sim_moment b)
{
	return (struct sim_moment){ later(a.real, b.real), later(a.ideal, b.ideal) };
}

static inline struct sim_moment after(struct sim_moment moment, int64_t time)
{
	return (struct sim_moment){ moment.real + time, moment.ideal + time };
}

static inline int64_t cycles(const struct sim_timing *timing, uint64_t count)
{
	return (int64_t)count * timing->cycle;
}

/* Returns when the queue has served a request. Requests are queued in the program's order, at the
 * time that they enter the window: one that waits for its address holds up no other. */
static inline int64_t serve(int64_t *queue, int64_t from, int64_t time)
{
	return *queue = later(*queue, from) + time;
}

void sim_timing_init(struct sim_timing *timing, const struct sim_geometry *geometry)
{
	const uint64_t million = 1000000; /* picoseconds in a microsecond */
	timing->geometry = geometry;
	timing->cycle = (int64_t)((million + geometry->mhz / 2) / geometry->mhz);
	timing->step = timing->cycle / (int64_t)geometry->pipeline.width;
	for (int level = SIM_L2; level <= SIM_RAM; level++)
		timing->transfer[level] = (int64_t)(geometry->line * million /
						    geometry->pipeline.bandwidth[level - SIM_L2]);
	/* One core's bandwidth is its misses in flight over their latency. */
	timing->transfer[SIM_REMOTE_RAM] = timing->transfer[SIM_RAM] *
					   (int64_t)geometry->remote_latency /
					   (int64_t)geometry->ram_latency;
}

void sim_timing_drain(struct sim_timing *timing)
{
	int64_t now = later(timing->retired.real, timing->committed.real);
	for (int level = SIM_L2; level <= SIM_REMOTE_RAM; level++)
		now = later(now, timing->buses[level]);
	now = later(now, later(timing->miss_buffers, timing->walkers));
	for (int level = SIM_L2; level <= SIM_REMOTE_RAM; level++)
		timing->buses[level] = now;
	timing->entered = timing->retired = (struct sim_moment){ now, now };
	timing->charged = timing->miss_buffers = now;
	timing->lag = timing->owed[SIM_LOAD] = timing->owed[SIM_STORE] = 0;
}

uint64_t sim_timing_fault(const struct sim_timing *timing, enum sim_fault fault)
{
	const struct sim_geometry *geometry = timing->geometry;
	uint64_t units = fault == SIM_FAULT_SMALL ? geometry->page >> SIM_UNIT_SHIFT : 1;
	return fault ? cycles(timing, units * geometry->pipeline.fault[fault == SIM_FAULT_HUGE])
		     : 0;
}

static uint64_t line_of(const struct sim_timing *timing, const struct sim_access *access)
{
	return access->addr >> __builtin_ctzll(timing->geometry->line);
}

static struct sim_line_time *arrival_of(struct sim_timing *timing, uint64_t line)
{
	return &timing->arriving[line * UINT64_C(0x9e3779b97f4a7c15) /
				 (UINT64_MAX / SIM_RECENT_LINES + 1)];
}

static bool is_split(const struct sim_access *access, const struct sim_geometry *geometry)
{
	uint32_t size = access->site->size;
	return size <= WIDEST_ACCESS &&
	       (access->addr & (geometry->line - 1)) + size > geometry->line;
}

static int64_t translate(struct sim_timing *timing, const struct sim_outcome *outcome,
			 int64_t start)
{
	const struct sim_geometry *geometry = timing->geometry;
	int64_t time = cycles(timing, sim_translation_latency(geometry, outcome->translation));
	if (outcome->translation != SIM_WALK)
		return start + time;
	if (outcome->walk == SIM_WALK_FAR)
		time += cycles(timing, geometry->pipeline.far_walk);
	else if (outcome->walk == SIM_WALK_SHORT)
		time /= 2;
	return later(start + time, serve(&timing->walkers, timing->entered.real,
					 time / (int64_t)geometry->pipeline.walkers));
}

static enum sim_level source_of(const struct sim_access *access)
{
	const struct sim_outcome *outcome = &access->outcome;
	return outcome->zeroed			 ? SIM_L2
	       : outcome->lost && !outcome->lead ? SIM_RAM
						 : outcome->source;
}

/* When a line that is asked for at `start` is in L1. A prefetcher runs a latency ahead, so it
 * leaves only the queues. A stream's rate was measured whole, with its page walks and miss buffers.
 */
static int64_t fetch(struct sim_timing *timing, const struct sim_access *access, int64_t start)
{
	const struct sim_geometry *geometry = timing->geometry;
	const struct sim_outcome *outcome = &access->outcome;
	enum sim_level source = source_of(access);
	int64_t latency = cycles(timing, sim_level_latency(geometry, source));
	int64_t hit = cycles(timing, geometry->caches[SIM_L1].latency);
	int64_t queued = timing->entered.real - (outcome->lead ? latency : 0);
	int64_t arrival = serve(&timing->buses[source], queued, timing->transfer[source]);
	if (outcome->lead == SIM_BY_STREAM)
		return later(arrival, start + hit);
	arrival = later(arrival, serve(&timing->miss_buffers, queued,
				       latency / (int64_t)geometry->pipeline.miss_buffers));
	int64_t *set = &timing->sets[line_of(timing, access) % SIM_TIMED_SETS];
	arrival = later(arrival, serve(set, timing->entered.real,
				       cycles(timing, geometry->pipeline.same_set[SIM_LOAD])));
	return later(arrival, translate(timing, outcome, start) + (outcome->lead ? hit : latency));
}

/* A core that has fetched a contended line keeps it for a while, and does all that it can on it.
 * A plain load that has lost it throws away what ran ahead. A plain store only holds up those
 * behind it in the buffer, which meanwhile send for their own lines. */
static int64_t contend(struct sim_timing *timing, const struct sim_access *access, int64_t start)
{
	const struct sim_geometry *geometry = timing->geometry;
	uint64_t line = line_of(timing, access);
	struct sim_held_line *held = &timing->held[line % SIM_HELD_LINES];
	bool locked = access->site->locked, buffered = access->site->op == SIM_STORE && !locked;
	int64_t now = later(start, buffered ? timing->committed.real : timing->retired.real);
	if (held->line != line || now > held->until) {
		enum sim_holder holder = locked			  ? SIM_HOLDS_LOCKED
					 : access->outcome.stride ? SIM_HOLDS_WORDS
								  : SIM_HOLDS_WORD;
		bool overlaps = buffered && line != timing->last_taken;
		now += cycles(timing, geometry->contended_latency) / (overlaps ? OWNED_AT_ONCE : 1);
		*held = (struct sim_held_line){
			line, now, now + cycles(timing, geometry->pipeline.hold[holder])
		};
		timing->last_taken = line;
	}
	if (!buffered && !locked)
		timing->entered.real = later(timing->entered.real, held->from);
	return later(held->from, start + cycles(timing, geometry->caches[SIM_L1].latency));
}

/* A written line has to go back later. RAM's writes and reads overlap by about half. */
static void write_back(struct sim_timing *timing, struct sim_line_time *line)
{
	const uint64_t *same_set = timing->geometry->pipeline.same_set;
	line->written = true;
	timing->sets[line->line % SIM_TIMED_SETS] +=
		cycles(timing, same_set[SIM_STORE]) - cycles(timing, same_set[SIM_LOAD]);
	if (line->source >= SIM_RAM)
		timing->buses[line->source] += timing->transfer[line->source] / 2;
}

/* When an access that starts then has its line. */
static inline int64_t reach(struct sim_timing *timing, const struct sim_access *access,
			    int64_t start)
{
	const struct sim_geometry *geometry = timing->geometry;
	const struct sim_outcome *outcome = &access->outcome;
	if (outcome->source == SIM_CONTENDED)
		return contend(timing, access, start);
	uint64_t line = line_of(timing, access);
	struct sim_line_time *arrival = arrival_of(timing, line);
	if (outcome->source != SIM_L1 && outcome->lead != SIM_BY_SOFTWARE) {
		*arrival = (struct sim_line_time){ line, fetch(timing, access, start),
						   .source = source_of(access),
						   .written = access->site->bypasses_caches };
	} else {
		start = outcome->translation ? translate(timing, outcome, start) : start;
		start += cycles(timing, geometry->caches[SIM_L1].latency);
		if (arrival->line != line)
			return start;
	}
	if (access->site->op == SIM_STORE && !arrival->written)
		write_back(timing, arrival);
	return later(start, arrival->time);
}

static struct sim_moment load(struct sim_timing *timing, const struct sim_access *access,
			      struct sim_moment start)
{
	const struct sim_geometry *geometry = timing->geometry;
	const struct sim_pipeline *pipeline = &geometry->pipeline;
	struct sim_moment done = { reach(timing, access, start.real),
				   start.ideal + cycles(timing, geometry->caches[SIM_L1].latency) };
	uint64_t word = access->addr / sizeof(uint64_t);
	if (access->site->locked)
		done = after(latest(done, latest(timing->retired, timing->committed)),
			     cycles(timing, pipeline->atomic));
	else if (timing->stored[word % SIM_RECENT_STORES].word == word)
		done = latest(done, after(timing->stored[word % SIM_RECENT_STORES].ready,
					  cycles(timing, pipeline->forward)));
	if (is_split(access, geometry))
		done.real +=
			cycles(timing, access->site->locked ? SPLIT_LOCK_CYCLES : pipeline->split);
	return done;
}

/* A store retires into a buffer, which it leaves in order once it has its line. */
static struct sim_moment store(struct sim_timing *timing, const struct sim_access *access,
			       struct sim_moment start, struct sim_moment data)
{
	const struct sim_pipeline *pipeline = &timing->geometry->pipeline;
	struct sim_moment room =
		timing->commits[(timing->stores - pipeline->store_buffer) % SIM_MAX_WINDOW];
	timing->entered = latest(timing->entered, room);
	start = latest(start, room);
	struct sim_moment done = latest(start, data);
	uint64_t word = access->addr / sizeof(uint64_t);
	timing->stored[word % SIM_RECENT_STORES].word = word;
	timing->stored[word % SIM_RECENT_STORES].ready = done;

	struct sim_moment commit =
		latest(after(timing->committed, timing->cycle / 2), latest(timing->retired, done));
	int64_t hit = cycles(timing, timing->geometry->caches[SIM_L1].latency);
	commit.real = later(commit.real, reach(timing, access, start.real) - hit);
	commit.real += is_split(access, timing->geometry) ? 2 * timing->cycle : 0;
	timing->commits[timing->stores++ % SIM_MAX_WINDOW] = timing->committed = commit;
	return done;
}

/* It retires without its line, but not before there is a buffer for that. */
static struct sim_moment prefetch(struct sim_timing *timing, const struct sim_access *access,
				  struct sim_moment start)
{
	if (access->outcome.source == SIM_L1)
		return start;
	int64_t latency =
		cycles(timing, sim_level_latency(timing->geometry, source_of(access)) +
				       sim_translation_latency(timing->geometry,
							       access->outcome.translation));
	start.real = later(start.real, reach(timing, access, start.real) - latency);
	return start;
}

/* Microcode moves whole lines, and knows which come next. */
static struct sim_moment move_string(struct sim_timing *timing, const struct sim_access *access)
{
	enum sim_level source = source_of(access);
	struct sim_moment now = latest(timing->entered, timing->retired);
	if (access->site->op == SIM_STORE)
		now = after(now, cycles(timing, access->site->size) / STRING_BYTES_A_CYCLE);
	if (source != SIM_L1 && source != SIM_CONTENDED)
		now.real = later(now.real,
				 serve(&timing->buses[source], now.real - timing->transfer[source],
				       timing->transfer[source]));
	return timing->entered = now;
}

/* Whether `retired` has fallen further behind. That is then owed to `blamed`. */
static inline bool note_lag(struct sim_timing *timing, enum sim_op blamed)
{
	int64_t more = timing->retired.real - timing->retired.ideal - timing->lag;
	if (more <= 0)
		return false;
	timing->lag += more;
	timing->owed[blamed] += more;
	timing->charged += more;
	return true;
}

static void charge(struct sim_timing *timing, struct sim_access *access)
{
	enum sim_op op = access->site->op;
	bool may_stall = access->outcome.source != SIM_L1 || access->outcome.translation ||
			 is_split(access, timing->geometry);
	/* A load can hit a line that a store is still fetching. */
	if (note_lag(timing, may_stall ? op : timing->blamed) || !timing->owed[timing->blamed])
		timing->blamed = may_stall ? op : timing->blamed;
	int64_t stall = may_stall ? timing->owed[op] : 0;
	timing->owed[op] -= stall;
	access->time = (struct sim_time){ timing->retired.real - timing->charged + stall, stall };
	timing->charged = timing->retired.real;
	timing->without_access = 0;
}

static inline void enter(struct sim_timing *timing, unsigned count)
{
	uint32_t window = timing->geometry->pipeline.window;
	for (; count; count--) {
		timing->retirements[timing->instructions++ % SIM_MAX_WINDOW] = timing->retired;
		timing->entered = latest(
			after(timing->entered, timing->step),
			timing->retirements[(timing->instructions - window) % SIM_MAX_WINDOW]);
	}
}

static struct sim_moment run_access(struct sim_timing *timing, const struct sim_node *node,
				    struct sim_access *access, struct sim_moment start,
				    struct sim_moment last)
{
	note_lag(timing, timing->blamed);
	struct sim_moment done =
		node->kind == SIM_NODE_LOAD	? load(timing, access, latest(start, last))
		: node->kind == SIM_NODE_STORE	? store(timing, access, start, last)
		: node->kind == SIM_NODE_STRING ? move_string(timing, access)
						: prefetch(timing, access, latest(start, last));
	timing->retired = latest(timing->retired, done);
	if (node->kind == SIM_NODE_PREFETCH)
		note_lag(timing, SIM_LOAD);
	else
		charge(timing, access);
	return done;
}

/* Returns when it is known where the block leads. */
static struct sim_moment run_nodes(struct sim_timing *timing, const struct sim_block *block,
				   uint64_t next, struct sim_access *access,
				   const struct sim_access *end)
{
	struct sim_moment *slots = timing->slots, resolved = timing->entered;
	for (size_t i = 0; i < block->node_count; i++) {
		const struct sim_node *node = &block->nodes[i];
		enter(timing, node->enters);
		struct sim_moment last = slots[node->inputs[2]];
		struct sim_moment start = latest(
			timing->entered, latest(slots[node->inputs[0]], slots[node->inputs[1]]));
		struct sim_moment done = latest(start, last);
		if (node->kind == SIM_NODE_DIVIDE) {
			timing->divider = after(latest(timing->divider, timing->entered),
						cycles(timing, node->latency) / DIVIDES_IN_FLIGHT);
			done = latest(after(done, cycles(timing, node->latency)), timing->divider);
		} else if (node->kind == SIM_NODE_COMPUTE || node->kind == SIM_NODE_BRANCH) {
			done = after(done, cycles(timing, node->latency));
		} else if (access < end &&
			   access->site == node->site) { /* or its guard was false */
			done = run_access(timing, node, access++, start, last);
		}
		slots[SIM_FIRST_RESULT + i] = done;
		timing->retired = latest(timing->retired, done);
		if (node->kind != SIM_NODE_BRANCH)
			continue;
		resolved = latest(resolved, done);
		if (node->target == next)
			break;
	}
	return resolved;
}

uint64_t sim_timing_run(struct sim_timing *timing, const struct sim_block *block, uint64_t next,
			struct sim_access *accesses, size_t count)
{
	struct sim_moment fetched = after(timing->entered, timing->cycle);
	uint32_t first = timing->instructions;
	timing->without_access += block->instructions;
	struct sim_moment resolved = run_nodes(timing, block, next, accesses, accesses + count);
	for (size_t i = 0; i < block->result_count; i++)
		timing->slots[block->results[i].to] = timing->slots[block->results[i].from];
	/* One block is fetched a cycle. */
	if (timing->instructions != first)
		timing->entered = latest(timing->entered, fetched);
	if (block->is_predicted && next &&
	    !sim_branches_predict(&timing->branches, block->ip, next))
		timing->entered = latest(
			timing->entered,
			after(resolved, cycles(timing, timing->geometry->pipeline.mispredict)));
	if (count || timing->without_access < LONG_WITHOUT_ACCESS)
		return 0;
	note_lag(timing, timing->blamed);
	uint64_t work = timing->retired.real - timing->charged;
	timing->charged = timing->retired.real;
	return work;
}
