/* The loops of two threads on two cores. A trial is much shorter than the scheduler's turns, and
 * starts with a rally, which only ends while both threads run. */
#include <math.h>
#include <pthread.h>
#include <sched.h>

#include "base/file.h"
#include "record/sources/sim/calibrate/measure.h"
#include "record/sources/sim/calibrate/trials.h"

enum {
	PASS_NS = 700 * 1000 * 1000,
	ROUNDS = 15,
	FEWEST_ROUNDS = 5,
	WARMING_RETURNS = 16,
	RETURNS = 256,
	STEPS = 1 << 13,
	SPINS_BETWEEN_LOOKS = 1 << 16,
	PATIENCE_NS = 150 * 1000 * 1000,
	WORDS = 4,    /* of each thread */
	APART = 1024, /* more than a line and those that are fetched with it */
};

struct court {
	_Alignas(APART) uint64_t ball;
	_Alignas(APART) uint64_t shared[2][WORDS];
	struct {
		_Alignas(APART) uint64_t counters[WORDS];
	} own[2];
};

struct player {
	struct court *court;
	unsigned side;
	uint64_t deadline, strokes;
	struct tries one_way, alone[SIM_HOLDERS], shared[SIM_HOLDERS];
};

/* Returns false once the time is up. */
static bool rally(struct player *player, unsigned returns)
{
	uint64_t *ball = &player->court->ball;
	for (; returns; returns--) {
		uint64_t mine = 2 * player->strokes++ + player->side;
		for (unsigned spins = 1; __atomic_load_n(ball, __ATOMIC_RELAXED) != mine; spins++)
			if (spins % SPINS_BETWEEN_LOOKS == 0 && monotonic_ns() > player->deadline)
				return false;
		__atomic_store_n(ball, mine + 1, __ATOMIC_RELAXED);
	}
	return true;
}

/* Times are taken from the wall clock here: asking for CPU time may end the thread's turn. */
static bool try_counter(struct player *player, enum sim_holder holder, void *counter, double ghz,
			struct tries *tries)
{
	static loop_function *const loops[SIM_HOLDERS] = { loop_count, loop_count_atomically,
							   loop_count_in_bins };
	if (!rally(player, WARMING_RETURNS))
		return false;
	uint64_t start = monotonic_ns();
	loops[holder](&(struct loop_data){ .memory = counter }, STEPS);
	tries_add(tries, (double)(monotonic_ns() - start) * ghz / STEPS);
	return true;
}

static bool play_round(struct player *player, double ghz)
{
	if (!rally(player, WARMING_RETURNS))
		return false;
	uint64_t start = monotonic_ns();
	if (!rally(player, RETURNS))
		return false;
	tries_add(&player->one_way, (double)(monotonic_ns() - start) * ghz / (2 * RETURNS));
	uint64_t *own = player->court->own[player->side].counters;
	uint64_t *shared = player->court->shared[player->side];
	for (enum sim_holder i = 0; i < SIM_HOLDERS; i++)
		if (!try_counter(player, i, own, ghz, &player->alone[i]) ||
		    !try_counter(player, i, shared, ghz, &player->shared[i]))
			return false;
	return true;
}

static void *play(void *player)
{
	for (int round = 0; round < ROUNDS && play_round(player, trial_ghz()); round++)
		;
	return NULL;
}

static char *siblings_of(int cpu)
{
	return file_read_text("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
}

/* Two threads of one core share its L1, and so would not contend. */
static bool choose_cpus(int cpus[2])
{
	cpu_set_t allowed;
	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return false;
	for (cpus[0] = 0; !CPU_ISSET(cpus[0], &allowed);)
		cpus[0]++;
	SCOPED(free_ptr) char *first = siblings_of(cpus[0]);
	for (cpus[1] = cpus[0] + 1; cpus[1] < CPU_SETSIZE; cpus[1]++) {
		if (!CPU_ISSET(cpus[1], &allowed))
			continue;
		SCOPED(free_ptr) char *second = siblings_of(cpus[1]);
		if (!first || !second || !str_eq(first, second))
			return true;
	}
	return false;
}

static bool start_on(int cpu, struct player *player, pthread_t *thread)
{
	cpu_set_t only;
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setaffinity_np(&attributes, sizeof(only), &only);
	bool started = !pthread_create(thread, &attributes, play, player);
	pthread_attr_destroy(&attributes);
	return started;
}

static double mean_of_medians(struct tries *first, struct tries *second)
{
	return (tries_median(first) + tries_median(second)) / 2;
}

static const char *play_match(const int cpus[2], struct sharing_times *out)
{
	struct court court = { 0 };
	struct player players[2];
	pthread_t threads[2];
	unsigned started = 0;
	for (uint64_t deadline = monotonic_ns() + PATIENCE_NS; started < 2; started++) {
		players[started] = (struct player){ &court, started, .deadline = deadline };
		if (!start_on(cpus[started], &players[started], &threads[started]))
			break;
	}
	for (unsigned i = 0; i < started; i++)
		pthread_join(threads[i], NULL);
	if (started < 2)
		return "a thread could not be started";
	if (players[0].one_way.count < FEWEST_ROUNDS)
		return "the two threads hardly ever ran at once";
	out->one_way = mean_of_medians(&players[0].one_way, &players[1].one_way);
	for (enum sim_holder i = 0; i < SIM_HOLDERS; i++) {
		out->alone[i] = mean_of_medians(&players[0].alone[i], &players[1].alone[i]);
		out->shared[i] = mean_of_medians(&players[0].shared[i], &players[1].shared[i]);
	}
	return NULL;
}

/* Geometric, as a prediction is as wrong at half the truth as at twice. */
static void move_mean(double *mean, double value, unsigned count)
{
	*mean = count == 1 ? value : *mean * pow(value / *mean, 1.0 / count);
}

const char *measure_sharing(struct sharing_times *times)
{
	int cpus[2];
	if (!choose_cpus(cpus))
		return "that takes two cores";
	const char *obstacle = NULL;
	for (uint64_t end = monotonic_ns() + PASS_NS; monotonic_ns() < end;) {
		struct sharing_times match;
		if ((obstacle = play_match(cpus, &match)))
			continue;
		move_mean(&times->one_way, match.one_way, ++times->matches);
		for (enum sim_holder i = 0; i < SIM_HOLDERS; i++) {
			move_mean(&times->alone[i], match.alone[i], times->matches);
			move_mean(&times->shared[i], match.shared[i], times->matches);
		}
	}
	return times->matches ? NULL : obstacle;
}
