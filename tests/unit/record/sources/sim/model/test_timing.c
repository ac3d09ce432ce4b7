/* The timing of loops that are put together by hand. A cycle is a nanosecond. */
#include "base/util.h"
#include "record/sources/sim/model/bursts.h"
#include "record/sources/sim/model/timing.h"
#include "tests/unit/unit.h"

enum { CYCLE = 1000, LINE = 64, ROUNDS = 4000, L1 = 4, RAM = 200 };
enum { POINTER = SIM_FIRST_REGISTER, FIRST = SIM_FIRST_RESULT };

static const struct sim_geometry machine = {
	.caches = { { .latency = L1 }, { .latency = 12 }, { .latency = 40 } },
	.line = LINE,
	.page = 4096,
	.ram_latency = RAM,
	.remote_latency = 400,
	.contended_latency = 100,
	.walk_latency = 50,
	.mhz = 1000,
	.pipeline = { .width = 4,
		      .window = 128,
		      .store_buffer = 32,
		      .miss_buffers = 10,
		      .walkers = 1,
		      .bandwidth = { 64000, 16000, 8000 },
		      .mispredict = 15,
		      .forward = 5,
		      .atomic = 20,
		      .split = 7,
		      .hold = { 50, 50, 50 } },
};

/* One access a round, then `work` more instructions, and a branch on the access's result. */
struct loop {
	enum sim_node_kind kind;
	struct sim_outcome outcome;
	uint8_t work;
	bool chased, unpredictable, locked;
	uint64_t step, offset;
};

struct cycles {
	double duration, stall;
};

/* For each round. */
static struct cycles run(struct loop loop)
{
	static struct sim_timing timing;
	memset(&timing, 0, sizeof(timing));
	sim_timing_init(&timing, &machine);
	struct sim_site site = { .size = 8,
				 .op = loop.kind == SIM_NODE_STORE ? SIM_STORE : SIM_LOAD,
				 .locked = loop.locked };
	const struct sim_node nodes[] = {
		{ loop.kind, 1, .inputs = { POINTER }, .site = &site },
		{ SIM_NODE_BRANCH, loop.work, .inputs = { FIRST }, .target = 1 },
	};
	const struct sim_result result = { POINTER, FIRST };
	const struct sim_block block = { 1,    1 + loop.work, ARRAY_LEN(nodes), loop.chased,
					 true, nodes,	      &result };
	struct cycles sum = { 0 };
	uint64_t random = 1;
	for (uint64_t i = 0; i < ROUNDS; i++) {
		struct sim_access access = { &site, (1 << 20) + loop.offset + i * loop.step,
					     .outcome = loop.outcome };
		uint64_t next = 1 + (loop.unpredictable ? sim_random(&random) % 1000 : 0);
		assert_int_equal(sim_timing_run(&timing, &block, next, &access, 1), 0);
		sum.duration += (double)access.time.duration / CYCLE / ROUNDS;
		sum.stall += (double)access.time.stall / CYCLE / ROUNDS;
	}
	return sum;
}

#define LOADS(level, ...)                                                     \
	{                                                                     \
		SIM_NODE_LOAD, { .source = level }, .step = LINE, __VA_ARGS__ \
	}

TEST(test_what_a_round_takes_and_how_much_of_that_is_a_stall)
{
	static const struct {
		const char *name;
		struct loop loop;
		double duration, stall;
	} cases[] = {
		{ "hits go at the core's width", LOADS(SIM_L1, .work = 7), 2, 0 },
		{ "a chase in L1 is work", LOADS(SIM_L1, .chased = true), L1, 0 },
		{ "a chase waits for each miss", LOADS(SIM_RAM, .chased = true), RAM, RAM - L1 },
		{ "independent misses fill the buffers", LOADS(SIM_RAM, .work = 3), RAM / 10.0,
		  RAM / 10.0 - 1 },
		{ "or the window", LOADS(SIM_RAM, .work = 63), 108, 108 - 16 },
		{ "work hides L2", LOADS(SIM_L2, .work = 39), 10, 0 },
		{ "a wrong guess ends the overlap", LOADS(SIM_RAM, .unpredictable = true), RAM + 15,
		  RAM - L1 },
		{ "a stream is as fast as the bus",
		  { SIM_NODE_LOAD, { .source = SIM_RAM, .lead = SIM_BY_STREAM }, .step = LINE },
		  8,
		  7 },
		{ "and free beside enough work",
		  { SIM_NODE_LOAD, { .source = SIM_RAM, .lead = SIM_BY_STREAM }, 47, .step = LINE },
		  12,
		  0 },
		{ "walks queue for the walker",
		  { SIM_NODE_LOAD, { .source = SIM_L1, .translation = SIM_WALK }, .step = LINE },
		  50,
		  49 },
		{ "the store buffer hides a miss",
		  { SIM_NODE_STORE, { .source = SIM_RAM }, 159, .step = LINE },
		  40,
		  0 },
		{ "until it is full",
		  { SIM_NODE_STORE, { .source = SIM_RAM }, .step = LINE },
		  RAM / 10.0,
		  RAM / 10.0 - 1 },
		{ "a split load is later",
		  { SIM_NODE_LOAD, .chased = true, .offset = LINE - 1 },
		  L1 + 7,
		  7 },
		{ "atomics take turns", { SIM_NODE_LOAD, .locked = true }, 20, 0 },
		{ "a contended line is kept for a while",
		  { SIM_NODE_LOAD, { .source = SIM_CONTENDED }, .work = 7 },
		  6,
		  4 },
		{ "plain stores to it hide in their buffer",
		  { SIM_NODE_STORE, { .source = SIM_CONTENDED }, .work = 15 },
		  4,
		  0 },
		{ "and those to several such lines overlap",
		  { SIM_NODE_STORE, { .source = SIM_CONTENDED }, .work = 7, .step = 64 },
		  21,
		  19 },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct cycles got = run(cases[i].loop);
		double slack = cases[i].duration / 12;
		if (__builtin_fabs(got.duration - cases[i].duration) > slack ||
		    __builtin_fabs(got.stall - cases[i].stall) > slack)
			fail_msg("%s: %.2f cycles, %.2f stalled", cases[i].name, got.duration,
				 got.stall);
	}
}

TEST(test_code_without_accesses_keeps_its_time)
{
	static struct sim_timing timing;
	sim_timing_init(&timing, &machine);
	const struct sim_node multiply = { SIM_NODE_COMPUTE, 2, 3, .inputs = { POINTER } };
	const struct sim_result result = { POINTER, FIRST };
	const struct sim_block block = { 1, 2, 1, 1, false, &multiply, &result };
	uint64_t time = 0;
	for (int i = 0; i < ROUNDS; i++)
		time += sim_timing_run(&timing, &block, 1, &(struct sim_access){ 0 }, 0);
	assert_int_equal(time / CYCLE, 3 * ROUNDS);
}

static unsigned wrong_in_a_thousand(uint64_t (*target)(uint64_t round))
{
	static struct sim_branches branches;
	memset(&branches, 0, sizeof(branches));
	unsigned wrong = 0;
	for (uint64_t i = 0; i < 11000; i++)
		wrong += !sim_branches_predict(&branches, 0x1000, 0x2000 + 16 * target(i)) &&
			 i >= 1000;
	return wrong / 10;
}

static uint64_t loop_of_40(uint64_t round)
{
	return round % 40 == 0;
}

static uint64_t five_cases_in_turn(uint64_t round)
{
	return round % 5;
}

static uint64_t coin(uint64_t round)
{
	return sim_random(&round) % 2;
}

static uint64_t one_in_ten(uint64_t round)
{
	return sim_random(&round) % 10 == 0;
}

TEST(test_patterns_are_predicted_and_chance_is_not)
{
	assert_int_equal(wrong_in_a_thousand(loop_of_40), 0);
	assert_int_equal(wrong_in_a_thousand(five_cases_in_turn), 0);
	assert_between(wrong_in_a_thousand(coin), 470, 530);
	assert_between(wrong_in_a_thousand(one_in_ten), 90, 150);
}

TEST(test_bursts_stand_for_the_whole_run)
{
	struct sim_bursts bursts = { .stands_for = SIM_BURST };
	uint64_t run = 0, timed = 0, scaled = 0;
	for (uint64_t length = SIM_BURST; run < UINT64_C(1) << 32;
	     length = sim_bursts_advance(&bursts)) {
		run += length;
		timed += bursts.phase == SIM_SKIPPED ? 0 : length;
		scaled += sim_bursts_scale(&bursts, length);
		if (bursts.phase == SIM_TIMED)
			assert_int_equal(scaled, run);
	}
	assert_true(timed < run / 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_what_a_round_takes_and_how_much_of_that_is_a_stall),
		cmocka_unit_test(test_code_without_accesses_keeps_its_time),
		cmocka_unit_test(test_patterns_are_predicted_and_chance_is_not),
		cmocka_unit_test(test_bursts_stand_for_the_whole_run),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
