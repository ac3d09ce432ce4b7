/* A running thread is sampled once a period. So while two threads both work on a line, each sample
 * there has one of the other thread's within half a period, whatever the rate; and where they do
 * other things too, as often as chance has it. Threads that take turns meet far less than that.
 *
 * So a line is contended if three samples have another running thread's within a period, on another
 * CPU, and one of the two writes. If the threads meet at least half as often as chance would have
 * it, the samples between their meetings count too. Only exact addresses in user code count, and no
 * thread is charged more than twice its rivals' time. */
#include "report/analysis/overlap.h"

#include <math.h>

#include "report/analysis/busy_lock.h"

enum {
	/* A sample's surroundings on its line reach this far to each side, whichever is more. */
	AROUND_PERIODS = 32,
	AROUND_SAMPLES = 8,
	OWN_OVER_RARE = 20, /* rivals with fewer samples there are only visitors */
	/* A transfer holds up both sides, so a thread loses little more time than its rivals do.
	 * The rest of its time on the line would be spent anyway. */
	LOSS_OVER_RIVALS = 2,
	FEWEST_EXPECTED = 8, /* meetings, for their absence to mean something */
};

enum { USE_WORDS = 2 * KEY_MOST_WORDS + 2 };
enum { USE_TIME, USE_CONTENDED, USE_WRITES, USE_TAKES_LOCK, USE_VALUES };

/* Of some samples: how many have a rival's within half a period, how many would if the threads paid
 * each other no heed, and how many are proofs. */
struct meetings {
	double found, expected, proofs;
};

/* A sample's rivals are other threads' samples on its line, where one of the two writes. */
struct sighting {
	const struct tick *before, *after; /* the nearest rivals, or NULL */
	uint32_t user;			   /* the index of its thread */
	bool beside;		/* the thread of one of those was running on another CPU */
	bool met;		/* one is within a period, on another CPU */
	bool enclosed, tightly; /* both are in its surroundings; within a period */
	bool visited;		/* its rivals there are rare */
	bool overwritten;	/* some of them write */
	struct meetings meetings;
	enum { CLEARED, CONTENDED, APART, THIN, STATES } state;
};

/* Sums of samples, by whether they write. */
struct uses {
	double of[2];
};

struct user {
	struct uses around, in_state[STATES];
	struct value_range life;
};

/* One line's samples from one input, by time. */
struct history {
	struct tick *at;
	size_t len;
	struct sighting *sightings;
	VEC(struct user) users;
	bool between_processes;
	struct meetings meetings;
};

struct search {
	struct dataset *dataset;
	const struct rowmap *lifetimes;
	struct ticks ticks;
	struct rowmap updates;
	/* An array's lines may each have too few samples to tell. So an instruction's meetings on
	 * all such lines are pooled, in the order of `instructions`. */
	struct rowmap instructions;
	VEC(struct meetings) pools;
	struct overlap *overlap;
};

static void history_deinit(struct history *history)
{
	free(history->sightings);
	vec_deinit(&history->users);
}

static void meetings_add(struct meetings *sum, struct meetings more)
{
	sum->found += more.found;
	sum->expected += more.expected;
	sum->proofs += more.proofs;
}

static bool are_steady(struct meetings meetings)
{
	return 2 * meetings.found >= meetings.expected;
}

static void find_users(const struct search *search, struct history *history)
{
	SCOPED(rowmap_deinit) struct rowmap threads;
	rowmap_init(&threads, 1, 0);
	vec_reserve(&history->users, 2);
	for (size_t i = 0; i < history->len; i++) {
		const struct tick *tick = &history->at[i];
		history->sightings[i].user = rowmap_intern(&threads, &tick->thread);
		history->between_processes |= tick->pid != history->at->pid;
		if (threads.len > history->users.len)
			vec_push(&history->users,
				 (struct user){ .life = lifetime_of(search->lifetimes,
								    tick_input(tick),
								    (uint32_t)tick->thread) });
	}
}

/* The last sample that was passed, and the last of any other thread than its. */
struct latest {
	const struct tick *any, *other;
};

static void latest_pass(struct latest *latest, const struct tick *tick)
{
	if (latest->any && latest->any->thread != tick->thread)
		latest->other = latest->any;
	latest->any = tick;
}

static const struct tick *latest_besides(struct latest latest, const struct tick *tick)
{
	return latest.any && latest.any->thread == tick->thread ? latest.other : latest.any;
}

static void find_rivals(struct history *history, bool backwards)
{
	struct latest all = { 0 }, writers = { 0 };
	for (size_t step = 0; step < history->len; step++) {
		size_t i = backwards ? history->len - 1 - step : step;
		const struct tick *tick = &history->at[i];
		struct sighting *sighting = &history->sightings[i];
		*(backwards ? &sighting->after : &sighting->before) =
			latest_besides(tick->writes ? all : writers, tick);
		latest_pass(&all, tick);
		if (tick->writes)
			latest_pass(&writers, tick);
	}
}

static uint64_t distance(const struct tick *a, const struct tick *b)
{
	return MAX(a->time, b->time) - MIN(a->time, b->time);
}

static bool is_near(const struct tick *tick, const struct tick *other)
{
	return distance(tick, other) <= (uint64_t)AROUND_PERIODS * tick->period;
}

static uint64_t distance_across_cpus(const struct tick *tick, const struct tick *rival)
{
	return rival && rival->cpu != tick->cpu ? distance(tick, rival) : UINT64_MAX;
}

static double rivals_of(struct uses all, struct uses own, bool writes)
{
	return all.of[true] - own.of[true] + (writes ? all.of[false] - own.of[false] : 0);
}

/* The samples from `first` to `last` are its surroundings, which `all` counts. */
static void sight(const struct search *search, struct history *history, size_t i,
		  const struct tick *first, const struct tick *last, struct uses all)
{
	const struct tick *tick = &history->at[i];
	struct sighting *sighting = &history->sightings[i];
	const struct tick *before = sighting->before, *after = sighting->after;
	uint64_t back = distance_across_cpus(tick, before), on = distance_across_cpus(tick, after);
	sighting->beside = (before && ticks_ran_beside(&search->ticks, before->thread, tick)) ||
			   (after && ticks_ran_beside(&search->ticks, after->thread, tick));
	sighting->met = within_period(tick, MIN(back, on));
	sighting->tightly = within_period(tick, MAX(back, on));
	sighting->enclosed = before && after && before >= first && after <= last;

	struct uses own = history->users.at[sighting->user].around;
	double rivals = rivals_of(all, own, tick->writes);
	sighting->visited = rivals * OWN_OVER_RARE < own.of[false] + own.of[true];
	sighting->overwritten = rivals_of(all, own, false) > 0;
	sighting->meetings = (struct meetings){
		.found = sighting->met && within_period(tick, 2 * MIN(back, on)),
		.expected = -expm1(-rivals / ((double)distance(first, last) / tick->period + 1)),
		.proofs = sighting->met && sighting->beside && !sighting->visited,
	};
	meetings_add(&history->meetings, sighting->meetings);
}

static void count_around(struct history *history, size_t i, struct uses *all, double change)
{
	all->of[history->at[i].writes] += change;
	history->users.at[history->sightings[i].user].around.of[history->at[i].writes] += change;
}

static void sight_all(const struct search *search, struct history *history)
{
	const struct tick *at = history->at;
	struct uses all = { 0 };
	for (size_t i = 0, first = 0, end = 0; i < history->len; i++) {
		while (end < history->len &&
		       (end <= i + AROUND_SAMPLES || is_near(&at[i], &at[end])))
			count_around(history, end++, &all, 1);
		while (first + AROUND_SAMPLES < i && !is_near(&at[i], &at[first]))
			count_around(history, first++, &all, -1);
		sight(search, history, i, &at[first], &at[end - 1], all);
	}
}

/* Where threads meet as often as they should, the samples between their meetings count too. */
static bool is_contended(const struct sighting *sighting, bool steady)
{
	return !sighting->visited &&
	       (steady ? sighting->met || (sighting->beside && sighting->enclosed)
		       : sighting->beside && sighting->tightly);
}

static void add_to_pools(struct search *search, struct history *history)
{
	for (size_t i = 0; history->meetings.expected < FEWEST_EXPECTED && i < history->len; i++) {
		size_t pool = rowmap_intern(&search->instructions, history->at[i].symoff);
		if (pool == search->pools.len)
			vec_push(&search->pools, (struct meetings){ 0 });
		/* Meetings are scarce here, so those within a whole period count, as halves. */
		struct meetings meetings = history->sightings[i].meetings;
		meetings.found = history->sightings[i].met ? 0.5 : 0;
		meetings_add(&search->pools.at[pool], meetings);
	}
}

static bool is_proven_by_pools(const struct search *search, const struct history *history)
{
	size_t proven = 0;
	for (size_t i = 0; history->meetings.expected < FEWEST_EXPECTED && i < history->len; i++) {
		struct meetings pool =
			search->pools.at[rowmap_find(&search->instructions, history->at[i].symoff)];
		proven += pool.proofs >= FEWEST_EXPECTED && are_steady(pool);
	}
	return 2 * proven > history->len;
}

static bool is_proven(const struct history *history, bool steady, bool pooled)
{
	size_t proofs = 0, one = SIZE_MAX;
	bool several = false;
	for (size_t i = 0; i < history->len; i++) {
		const struct sighting *sighting = &history->sightings[i];
		if (!is_contended(sighting, steady))
			continue;
		proofs += sighting->met && sighting->beside;
		several |= one != SIZE_MAX && one != sighting->user;
		one = sighting->user;
	}
	return several && (pooled || proofs >= FEWEST_CONTENDED);
}

static bool coexists(const struct history *history, const struct sighting *sighting,
		     const struct tick *rival)
{
	const struct user *users = history->users.at;
	return rival && lifetimes_overlap(users[sighting->user].life,
					  users[history->sightings[rival - history->at].user].life);
}

static void set_states(const struct search *search, struct history *history)
{
	struct meetings meetings = history->meetings;
	bool pooled = is_proven_by_pools(search, history), steady = pooled || are_steady(meetings);
	bool by_turns =
		meetings.expected >= FEWEST_EXPECTED && 4 * meetings.found < meetings.expected;
	bool proven = is_proven(history, steady, pooled);
	if (meetings.expected < FEWEST_EXPECTED || (steady && !proven))
		busy_lock_mark(&search->ticks, history->at, history->len);
	for (size_t i = 0; i < history->len; i++) {
		struct sighting *sighting = &history->sightings[i];
		/* A write is often waited for at a later store, so rare ones may be many. */
		bool harmless = by_turns || (sighting->visited && !sighting->overwritten);
		if ((proven && is_contended(sighting, steady)) || history->at[i].takes_lock)
			sighting->state = CONTENDED;
		else if (sighting->beside && !harmless &&
			 (sighting->enclosed || sighting->met || sighting->visited))
			sighting->state = THIN;
		else if (!sighting->beside && (coexists(history, sighting, sighting->before) ||
					       coexists(history, sighting, sighting->after)))
			sighting->state = APART;
	}
}

/* How much of a thread's time in some state its rivals' time in the same state can account for. */
static double accounted(struct uses all, struct uses own)
{
	return fmin(1, LOSS_OVER_RIVALS * rivals_of(all, own, own.of[true] > 0) /
			       (own.of[false] + own.of[true]));
}

static void use_key(const uint64_t *line, const uint64_t *symoff, uint64_t thread, uint16_t addr,
		    uint64_t *key)
{
	const uint64_t words[USE_WORDS] = { line[0], line[1], symoff[0], symoff[1], thread, addr };
	memcpy(key, words, sizeof(words));
}

static void add_use(struct overlap *overlap, const struct tick *tick, double contended)
{
	uint64_t key[USE_WORDS];
	use_key(tick->line, tick->symoff, tick->thread, tick->low_addr, key);
	uint64_t *use = rowmap_at(&overlap->uses, key);
	use[USE_TIME] += tick->period;
	use[USE_CONTENDED] += (uint64_t)(contended * tick->period);
	use[USE_WRITES] |= tick->writes;
	use[USE_TAKES_LOCK] |= tick->takes_lock;
	if (contended > 0)
		rowmap_intern(&overlap->lines, tick->line);
}

static void add_doubt(struct overlap *overlap, enum doubt doubt, double time,
		      bool between_processes)
{
	overlap->doubts[doubt] += time;
	overlap->doubts_between_processes[doubt] += between_processes ? time : 0;
}

static void sum_up(struct history *history, struct overlap *overlap)
{
	struct uses all[STATES] = { 0 };
	for (size_t i = 0; i < history->len; i++) {
		const struct tick *tick = &history->at[i];
		const struct sighting *sighting = &history->sightings[i];
		struct user *user = &history->users.at[sighting->user];
		all[sighting->state].of[tick->writes] += tick->period;
		user->in_state[sighting->state].of[tick->writes] += tick->period;
	}
	double contended = all[CONTENDED].of[false] + all[CONTENDED].of[true];
	double time[STATES] = { 0 };
	for (size_t i = 0; i < history->len; i++) {
		const struct tick *tick = &history->at[i];
		size_t state = history->sightings[i].state;
		const struct user *user = &history->users.at[history->sightings[i].user];
		if (!tick->chosen)
			continue;
		double part = state == THIN || tick->takes_lock
				      ? 1
				      : accounted(all[state], user->in_state[state]);
		time[state] += part * tick->period;
		if (contended > 0)
			add_use(overlap, tick, state == CONTENDED ? part : 0);
	}
	/* Beside a larger fault that is proven, these are only its edges. */
	if (time[APART] > time[CONTENDED])
		add_doubt(overlap, DOUBT_APART, time[APART], history->between_processes);
	if (time[THIN] > time[CONTENDED])
		add_doubt(overlap, DOUBT_THIN, time[THIN], history->between_processes);
}

static void judge(struct search *search, struct history *history)
{
	set_states(search, history);
	sum_up(history, search->overlap);
}

typedef void history_fn(struct search *search, struct history *history);

static void visit_line(struct search *search, struct tick *at, size_t len, history_fn *visit)
{
	SCOPED(history_deinit)
	struct history history = { at, len, .sightings = xcalloc(len, sizeof(struct sighting)) };
	ticks_find_updates(search->dataset, at, len, &search->updates);
	find_users(search, &history);
	find_rivals(&history, false);
	find_rivals(&history, true);
	sight_all(search, &history);
	visit(search, &history);
}

static int compare_by_time(const void *left, const void *right)
{
	const struct tick *a = left, *b = right;
	int order = COMPARE(tick_input(a), tick_input(b)) ?: COMPARE(a->time, b->time);
	order = order ?: COMPARE(a->thread, b->thread) ?: COMPARE(a->cpu, b->cpu);
	order = order ?: COMPARE(a->low_addr, b->low_addr) ?: COMPARE(a->symoff[1], b->symoff[1]);
	return order ?: COMPARE((int)a->writes, (int)b->writes);
}

/* Each input has its own clock, so only its own samples can meet. */
static int compare_lines(const struct tick *a, const struct tick *b)
{
	int order = COMPARE(a->line[0], b->line[0]) ?: COMPARE(a->line[1], b->line[1]);
	return order ?: COMPARE(tick_input(a), tick_input(b));
}

static int compare_by_line(const void *left, const void *right)
{
	return compare_lines(left, right) ?: compare_by_time(left, right);
}

/* Those that several threads use. The ticks are sorted by line. */
static void visit_lines(struct search *search, history_fn *visit)
{
	struct ticks *ticks = &search->ticks;
	for (size_t first = 0, end = 0; first < ticks->len; first = end) {
		struct tick *at = &ticks->at[first];
		bool shared = false;
		for (; end < ticks->len && !compare_lines(at, &ticks->at[end]); end++)
			shared |= ticks->at[end].thread != at->thread;
		if (shared && at->line[0] != VALUE_UNKNOWN)
			visit_line(search, at, end - first, visit);
	}
}

static void find_unaddressed(struct search *search)
{
	vec_sort(&search->ticks, compare_by_time);
	struct latest latest = { 0 };
	vec_for_each(tick, &search->ticks) {
		const struct tick *other = latest_besides(latest, tick);
		if (tick->chosen && tick->unaddressed && other &&
		    tick_input(other) == tick_input(tick) && is_near(tick, other))
			add_doubt(search->overlap, DOUBT_UNADDRESSED, tick->period,
				  other->pid != tick->pid);
		latest_pass(&latest, tick);
	}
}

/* Turns the doubts from time among the ticks that were kept into parts of all samples. */
static void scale_doubts(const struct ticks *ticks, struct overlap *overlap)
{
	double kept = 0;
	vec_for_each(tick, ticks)
		kept += tick->chosen ? tick->period : 0;
	double placed = (double)ticks->placed / (double)MAX(ticks->placed + ticks->unplaced, 1);
	for (enum doubt doubt = 0; kept > 0 && doubt < DOUBTS; doubt++) {
		overlap->doubts[doubt] *= placed / kept;
		overlap->doubts_between_processes[doubt] *= placed / kept;
	}
	add_doubt(overlap, DOUBT_THIN, kept > 0 ? 0 : placed, true);
	add_doubt(overlap, DOUBT_UNPLACED, ticks->unplaced ? 1 - placed : 0, true);
}

static void search_deinit(struct search *search)
{
	ticks_deinit(&search->ticks);
	rowmap_deinit(&search->updates);
	rowmap_deinit(&search->instructions);
	vec_deinit(&search->pools);
}

struct error *overlap_find(struct dataset *dataset, const struct rowmap *lifetimes,
			   struct overlap *overlap)
{
	rowmap_init(&overlap->lines, KEY_MOST_WORDS, 0);
	rowmap_init(&overlap->uses, USE_WORDS, USE_VALUES);
	if (!dataset_has(dataset, CAP_STALLS))
		return NULL;
	SCOPED(search_deinit) struct search search = { dataset, lifetimes, .overlap = overlap };
	rowmap_init(&search.updates, KEY_MOST_WORDS, 1);
	rowmap_init(&search.instructions, KEY_MOST_WORDS, 0);
	TRY(ticks_collect(dataset, &search.ticks));
	overlap->sees = search.ticks.placed;
	find_unaddressed(&search);
	vec_sort(&search.ticks, compare_by_line);
	visit_lines(&search, add_to_pools);
	visit_lines(&search, judge);
	scale_doubts(&search.ticks, overlap);
	return NULL;
}

void overlap_deinit(struct overlap *overlap)
{
	rowmap_deinit(&overlap->lines);
	rowmap_deinit(&overlap->uses);
}

struct overlap_use overlap_of(const struct overlap *overlap, const struct line_access *access)
{
	uint64_t key[USE_WORDS];
	use_key(access->line, access->symoff, thread_id(access->input, access->tid), access->addr,
		key);
	const uint64_t *use = rowmap_get(&overlap->uses, key);
	if (!use)
		return (struct overlap_use){ 0 };
	return (struct overlap_use){ (double)use[USE_CONTENDED] / (double)use[USE_TIME],
				     use[USE_WRITES], use[USE_TAKES_LOCK] };
}
