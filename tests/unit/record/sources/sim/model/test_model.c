/* The simulated machine and the sampler, without Valgrind. */
#include "base/vec.h"
#include "record/sources/sim/model/model.h"
#include "record/sources/sim/model/sampler.h"
#include "tests/unit/unit.h"

enum { BASE = 1 << 30, LINE = 64, PAGE = 4096, HUGE_PART = 1 << 29 };

static const struct sim_geometry plain = {
	.caches = { { 4096, 4, 4 }, { 32768, 8, 14 }, { 262144, 16, 50 } },
	.tlbs = { { 8, 4, 0 }, { 64, 8, 7 } },
	.line = LINE,
	.page = PAGE,
	.ram_latency = 250,
	.remote_latency = 400,
	.contended_latency = 120,
	.walk_latency = 30,
	.cores = 8,
	.nodes = 1,
};

static VEC(void *) allocations;
static struct sim_model model;
static struct sim_site load, store;

static void *allocate(size_t size)
{
	void *memory = xcalloc(1, size);
	vec_push(&allocations, memory);
	return memory;
}

static int release(void **state UNUSED)
{
	vec_for_each(memory, &allocations)
		free(*memory);
	vec_deinit(&allocations);
	return 0;
}

static enum sim_backing backing_at(uint64_t addr)
{
	return addr >= BASE + (uint64_t)HUGE_PART ? SIM_BACKING_HUGE : SIM_BACKING_ZEROS;
}

static void init(struct sim_model *fresh, const struct sim_geometry *geometry)
{
	memset(fresh, 0, sizeof(*fresh));
	sim_model_init(fresh, geometry, allocate, backing_at);
}

/* As the tool does it between samples. */
static void touch(struct sim_model *in, struct sim_site *site, uint64_t addr)
{
	if (!sim_model_try_hit(in, site, site->op, addr) &&
	    sim_model_touch(in, site, addr) == SIM_UNUSUAL)
		sim_model_access(in, site, addr);
}

static void start(const struct sim_geometry *geometry)
{
	init(&model, geometry);
	load = store = (struct sim_site){ 0 };
	sim_site_describe(&load, &model, SIM_LOAD, 8);
	sim_site_describe(&store, &model, SIM_STORE, 8);
}

static void start_with(uint64_t prefetch, uint64_t nodes)
{
	struct sim_geometry geometry = plain;
	geometry.prefetch = prefetch;
	geometry.nodes = nodes;
	start(&geometry);
}

static struct sim_outcome read_at(uint64_t offset)
{
	return sim_model_access(&model, &load, BASE + offset);
}

/* Goes round `bytes` twice, and checks the level of every line of the second lap. */
static void check_lap(const struct sim_geometry *geometry, uint64_t bytes, enum sim_level level)
{
	start(geometry);
	for (uint64_t at = 0; at < bytes; at += geometry->line)
		assert_int_equal(read_at(at).level, SIM_RAM);
	for (uint64_t at = 0; at < bytes; at += geometry->line)
		assert_int_equal(read_at(at).level, level);
}

TEST(test_a_working_set_is_served_by_the_first_level_that_holds_it)
{
	static const struct {
		struct sim_shape caches[SIM_CACHES];
		uint64_t line;
	} cases[] = {
		{ { { 1024, 2, 4 }, { 8192, 4, 14 }, { 65536, 16, 50 } }, 64 },
		{ { { 1920, 5, 4 }, { 8064, 9, 14 }, { 70400, 11, 50 } }, 128 }, /* 3, 7, 50 sets */
		{ { { 512, 16, 4 }, { 2048, 1, 14 }, { 8192, 256, 50 } }, 32 },	 /* a set, a way */
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct sim_geometry geometry = plain;
		memcpy(geometry.caches, cases[i].caches, sizeof(geometry.caches));
		geometry.line = cases[i].line;
		for (int level = 0; level < SIM_CACHES; level++) {
			check_lap(&geometry, geometry.caches[level].size, level);
			check_lap(&geometry, 2 * geometry.caches[level].size, level + 1);
		}
	}
}

TEST(test_an_absent_level_serves_nothing)
{
	struct sim_geometry geometry = plain;
	geometry.caches[SIM_L2].size = geometry.tlbs[SIM_TLB2].size = 0;
	check_lap(&geometry, 8192, SIM_L3);
}

TEST(test_the_least_recently_used_line_goes)
{
	static const struct {
		uint64_t offset, size;
		enum sim_level level;
	} steps[] = {
		{ 0, 8, SIM_RAM },     { 64, 8, SIM_RAM }, { 63, 1, SIM_L1 }, { 128, 8, SIM_RAM },
		{ 0, 8, SIM_L1 },      { 64, 8, SIM_L2 },  { 60, 8, SIM_L1 }, { 124, 8, SIM_L2 },
		{ 128, 160, SIM_RAM }, { 192, 8, SIM_L1 },
	};
	struct sim_geometry geometry = plain;
	geometry.caches[SIM_L1] = (struct sim_shape){ 128, 2, 4 };
	start(&geometry);
	for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
		sim_site_describe(&load, &model, SIM_LOAD, steps[i].size);
		assert_int_equal(read_at(steps[i].offset).level, steps[i].level);
	}
}

TEST(test_the_tlbs_add_their_latency)
{
	static const struct {
		uint64_t pages, latency;
		enum sim_translation translation;
	} cases[] = { { 8, 4, SIM_TLB1 }, { 32, 11, SIM_TLB2 }, { 128, 44, SIM_WALK } };
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		start(&plain);
		for (uint64_t step = 0; step < 2 * cases[i].pages; step++) {
			uint64_t page = step % cases[i].pages;
			struct sim_outcome got = read_at(page * PAGE + page * LINE % PAGE);
			bool warm = step >= cases[i].pages;
			assert_int_equal(got.translation, warm ? cases[i].translation : SIM_WALK);
			assert_int_equal(got.latency, warm ? cases[i].latency : 280);
		}
	}
}

TEST(test_the_short_cut_changes_no_answer)
{
	static struct sim_model fast;
	for (uint64_t sets = 1; sets <= 4; sets++) {
		struct sim_geometry geometry = plain;
		geometry.line = 16 << sets;
		geometry.caches[SIM_L1].size = sets * 4 * geometry.line;
		geometry.tlbs[SIM_TLB1] = (struct sim_shape){ 2, 2, 0 };
		geometry.prefetch = 1;
		start(&geometry);
		init(&fast, &geometry);
		struct sim_site site = load;
		uint64_t seed = sets, taken = 0;
		for (int i = 0; i < 50000; i++) {
			uint64_t at = sim_random(&seed) % 300 + sim_random(&seed) % 3 * PAGE;
			struct sim_outcome want = read_at(at), got = { .stride = want.stride };
			if (sim_model_try_hit(&fast, &site, SIM_LOAD, BASE + at))
				taken++;
			else
				got = sim_model_access(&fast, &site, BASE + at);
			assert_int_equal(got.level, want.level);
			assert_int_equal(got.translation, want.translation);
			assert_int_equal(got.stride, want.stride);
		}
		assert_true(taken > 1000);
	}
}

/* One set, kept the plain way. */
static bool touch_list(uint64_t *list, uint64_t ways, uint64_t number)
{
	uint64_t way = 0;
	while (way < ways - 1 && list[way] != number)
		way++;
	bool hit = list[way] == number;
	memmove(list + 1, list, way * sizeof(*list));
	list[0] = number;
	return hit;
}

TEST(test_both_stores_are_lru_with_any_number_of_ways)
{
	enum { SETS = 3, MOST_WAYS = 21 };
	for (uint64_t ways = 1; ways <= MOST_WAYS; ways++) {
		uint64_t lists[SETS][MOST_WAYS] = { 0 }, seed = ways;
		struct sim_slot room[1 + SETS * MOST_WAYS];
		struct sim_slots slots;
		struct sim_cache cache = { 0 };
		sim_slots_init(&slots, SETS * ways, ways, 6, room, 1);
		sim_cache_init(&cache, SETS * ways, ways, allocate);
		for (uint64_t now = 1; now < 5000; now++) {
			/* Half of them differ from the others only above a tag's bits. */
			uint64_t number = 1 + sim_random(&seed) % (SETS * ways) +
					  (sim_random(&seed) % 2 * SETS << 36);
			bool hit = touch_list(lists[number % SETS], ways, number);
			sim_hint hint;
			assert_int_equal(sim_slots_touch(&slots, number, slots.shift, now, &hint),
					 hit);
			assert_int_equal(sim_hinted(room, hint)->start, number << 6);
			assert_int_equal(sim_cache_touch(&cache, number) > 0, hit);
		}
	}
}

static void check_touches_put_off(const struct sim_geometry *geometry)
{
	static struct sim_model lazy;
	start(geometry);
	init(&lazy, geometry);
	struct sim_site site = load;
	enum { ACCESSES = 100000, RUN = 500 };
	uint64_t seed = 1, cost = 0;
	for (uint64_t i = 0; i < ACCESSES; i++) {
		/* Random accesses, and runs that the prefetcher follows. */
		uint64_t at = i / RUN % 4 ? sim_random(&seed) % (PAGE << i % 9) : i * LINE;
		struct sim_outcome want = read_at(at);
		cost += want.latency;
		if (i % 23 == 0)
			assert_int_equal(sim_model_access(&lazy, &site, BASE + at).latency,
					 want.latency);
		else
			touch(&lazy, &site, BASE + at);
	}
	struct sim_total total = sim_site_take_total(&site, &lazy);
	assert_int_equal(total.accesses, ACCESSES);
	assert_int_equal(total.cost, cost);
	assert_int_equal(sim_site_take_total(&site, &lazy).cost, 0);
}

TEST(test_touches_that_are_put_off_change_no_answer)
{
	for (unsigned present = 0; present < 8; present++) {
		struct sim_geometry geometry = plain;
		geometry.prefetch = 1;
		geometry.caches[SIM_L2].size *= bit_field(present, 0, 1);
		geometry.caches[SIM_L3].size *= bit_field(present, 1, 1);
		geometry.tlbs[SIM_TLB2].size *= bit_field(present, 2, 1);
		check_touches_put_off(&geometry);
	}
}

TEST(test_the_stride_is_signed_and_starts_at_0)
{
	start(&plain);
	assert_int_equal(read_at(100).stride, 0);
	assert_int_equal(read_at(99).stride, -1);
	touch(&model, &load, BASE + 5000);
	assert_int_equal(read_at(5008).stride, 8);
}

TEST(test_steps_below_a_page_are_prefetched)
{
	enum { STEPS = 4000 };
	static const int64_t steps[] = { 64, -64, 72, 256, -1000, 4032, 4096, -4096, 32768 };
	for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
		start_with(1, 1);
		uint64_t prefetched = 0, cost = 0;
		for (int64_t n = 0; n < STEPS; n++) {
			struct sim_outcome got = read_at(n * steps[i]);
			prefetched += got.level == SIM_PREFETCHED;
			cost += got.latency;
		}
		if (llabs(steps[i]) >= PAGE) {
			assert_int_equal(prefetched, 0);
		} else {
			assert_between(prefetched, STEPS - 4, STEPS);
			assert_true(cost < STEPS * (plain.ram_latency + plain.walk_latency) / 5);
		}
	}
}

TEST(test_a_stream_is_followed_across_pages_whatever_makes_it)
{
	for (int64_t step = -LINE; step <= LINE; step += 2 * LINE) {
		start_with(1, 1);
		for (int64_t n = 0; n < 1000; n++) {
			load.previous = 0; /* as if each were a new instruction */
			assert_int_equal(read_at(n * step).level, n < 3 ? SIM_RAM : SIM_PREFETCHED);
		}
	}
}

TEST(test_a_random_chase_is_not_prefetched)
{
	start_with(1, 1);
	uint64_t seed = 1, prefetched = 0;
	for (int i = 0; i < 100000; i++)
		prefetched += read_at(sim_random(&seed) % 2048 * LINE).level == SIM_PREFETCHED;
	assert_true(prefetched <= 100);
}

TEST(test_threads_go_round_the_nodes_and_reuse_cores)
{
	start_with(0, 2);
	const struct sim_thread *threads = model.sharing.threads;
	for (unsigned core = 1; core < 4; core++)
		assert_int_equal(threads[sim_model_add_thread(&model)].core, core);
	sim_model_end_thread(&model, 1);
	static const unsigned next[] = { 4, 1, 6, 5, 0, 7 };
	for (size_t i = 0; i < ARRAY_LEN(next); i++)
		assert_int_equal(threads[sim_model_add_thread(&model)].core, next[i]);
}

TEST(test_a_page_stays_with_its_first_toucher_until_unmapped)
{
	start_with(0, 2);
	assert_int_equal(read_at(0).level, SIM_RAM);
	sim_model_run(&model, sim_model_add_thread(&model));
	assert_int_equal(read_at(0).level, SIM_REMOTE_RAM);
	assert_int_equal(read_at(LINE).latency, plain.remote_latency);
	assert_int_equal(read_at(PAGE).level, SIM_RAM);
	sim_model_unmap(&model, 0, BASE + PAGE);
	assert_int_equal(read_at(2 * LINE).level, SIM_RAM);
	sim_model_run(&model, 0);
	assert_int_equal(read_at(3 * LINE).level, SIM_REMOTE_RAM);
	assert_int_equal(read_at(PAGE).level, SIM_REMOTE_RAM);
}

TEST(test_a_write_ends_the_copies_of_other_cores)
{
	start(&plain);
	unsigned other = sim_model_add_thread(&model);
	sim_model_run(&model, other);
	read_at(0);
	sim_model_run(&model, 0);
	touch(&model, &store, BASE);
	sim_model_run(&model, other);
	assert_int_equal(read_at(0).level, SIM_L3);
	assert_int_equal(read_at(0).level, SIM_L1);
}

/* Runs a slice for each letter: a, b and c read in threads 0, 1 and 2, and A, B and C write.
 * Returns the percentage of contended samples. */
static unsigned contended_in(const char *slices, uint64_t repeats, uint64_t apart, uint64_t span)
{
	enum { ACCESSES = 4000, PERIOD = 7 };
	start(&plain);
	sim_model_add_thread(&model);
	sim_model_add_thread(&model);
	uint64_t samples = 0, contended = 0;
	for (size_t i = 0; i < repeats * strlen(slices); i++) {
		char letter = slices[i % strlen(slices)];
		struct sim_site *site = letter < 'a' ? &store : &load;
		unsigned core = letter - (letter < 'a' ? 'A' : 'a');
		sim_model_run(&model, core);
		for (uint64_t n = 0; n < ACCESSES; n++) {
			uint64_t addr = BASE + core * apart + n * 8 % span;
			if (n % PERIOD == 0) {
				samples++;
				contended +=
					sim_model_access(&model, site, addr).level == SIM_CONTENDED;
			} else {
				touch(&model, site, addr);
			}
		}
	}
	return (100 * contended + samples - 1) / samples;
}

TEST(test_only_lines_that_keep_changing_hands_are_contended)
{
	static const struct {
		const char *slices;
		uint64_t repeats, apart, span;
		bool contended;
	} cases[] = {
		{ "AB", 30, 8, 8, true },		  /* false sharing */
		{ "AB", 30, 0, 8, true },		  /* true sharing */
		{ "Ab", 30, 0, 8, true },		  /* a writer and a reader */
		{ "Abc", 30, 0, 8, true },		  /* and two readers */
		{ "AAAAAAAABBB", 30, 8, 8, true },	  /* a busy host */
		{ "AB", 30, 0, 1024, true },		  /* a small table */
		{ "AB", 30, LINE, 8, false },		  /* padded */
		{ "abc", 30, 0, 8, false },		  /* read only */
		{ "AAbcbcbcbcbcbcbcbc", 1, 0, 8, false }, /* written, then read only */
		{ "bAAbcbcbcbcbcbcbc", 1, 0, 8, false },  /* the same while the readers exist */
		{ "AAAABBBBCCCCaaaa", 1, 0, 8, false },	  /* handed on and back */
		{ "Ab", 30, 0, 32000, false },		  /* a buffer that is filled and emptied */
		{ "AB", 30, 8008, 8008, false },	  /* neighbouring parts of an array */
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		unsigned share = contended_in(cases[i].slices, cases[i].repeats, cases[i].apart,
					      cases[i].span);
		if (cases[i].contended ? share < 90 : share > 1)
			fail_msg("case %zu: %u%% contended", i, share);
	}
}

/* Whether the last of a slice of writes to one line is contended. */
static bool writes_contended(unsigned thread, uint64_t line)
{
	sim_model_run(&model, thread);
	for (int n = 0; n < 2000; n++)
		touch(&model, &store, BASE + line * LINE);
	return sim_model_access(&model, &store, BASE + line * LINE).level == SIM_CONTENDED;
}

TEST(test_threads_contend_however_many_share_a_core)
{
	enum { THREADS = 512, ROUNDS = 4 };
	static const uint64_t cores[] = { 1, 3, 64, 256 }, lines[] = { 1, 64, THREADS / 2 };
	for (size_t i = 0; i < ARRAY_LEN(cores) * ARRAY_LEN(lines); i++) {
		struct sim_geometry geometry = plain;
		geometry.cores = cores[i / ARRAY_LEN(lines)];
		start(&geometry);
		for (unsigned thread = 1; thread < THREADS; thread++)
			sim_model_add_thread(&model);
		unsigned contended[ROUNDS] = { 0 };
		for (unsigned n = 0; n < ROUNDS * THREADS; n++)
			contended[n / THREADS] +=
				writes_contended(n % THREADS, n % lines[i % ARRAY_LEN(lines)]);
		assert_int_equal(contended[0], 0); /* so far it was only handed on */
		assert_int_equal(contended[ROUNDS - 1], THREADS);
	}
}

TEST(test_a_line_that_is_lent_to_one_new_thread_after_another_is_not_contended)
{
	start(&plain);
	for (int round = 0; round < 200; round++) {
		assert_false(writes_contended(0, 0));
		unsigned thread = sim_model_add_thread(&model);
		assert_false(writes_contended(thread, 0));
		sim_model_end_thread(&model, thread);
	}
}

/* As a goroutine's stack: the collector has looked at it, and then it goes on in that thread. */
TEST(test_work_that_moves_to_another_thread_is_not_contended)
{
	start(&plain);
	sim_model_add_thread(&model);
	writes_contended(0, 0);
	sim_model_run(&model, 1);
	read_at(0);
	writes_contended(0, 0);
	writes_contended(1, 1);
	sim_model_run(&model, 0);
	touch(&model, &store, BASE);
	assert_false(writes_contended(1, 0));
}

/* Each thread reads the line, and then locks and unlocks it. Counts the contended accesses. */
static unsigned visit_lock(unsigned threads, unsigned rounds)
{
	struct sim_site lock = store;
	lock.locked = true;
	struct sim_site *const visit[] = { &load, &lock, &lock };
	unsigned contended = 0;
	for (unsigned turn = 0; turn < threads * rounds; turn++) {
		sim_model_run(&model, turn % threads);
		for (size_t i = 0; i < ARRAY_LEN(visit); i++)
			contended +=
				sim_model_access(&model, visit[i], BASE).level == SIM_CONTENDED;
	}
	return contended;
}

TEST(test_a_lock_that_goes_round_is_contended_once_a_turn)
{
	start(&plain);
	sim_model_add_thread(&model);
	sim_model_add_thread(&model);
	assert_int_equal(visit_lock(3, 10), 0);
	visit_lock(3, 10);
	assert_int_equal(visit_lock(3, 100), 300);
	assert_int_equal(visit_lock(1, 100), 1);
}

TEST(test_contention_ends_with_the_rival)
{
	contended_in("BA", 5, 0, 8);
	assert_int_equal(read_at(0).latency, plain.contended_latency);
	sim_model_end_thread(&model, 1);
	assert_int_equal(read_at(0).level, SIM_L1);

	contended_in("BA", 5, 0, 8);
	for (int slice = 0; slice < 50; slice++)
		sim_model_run(&model, 0);
	assert_int_equal(read_at(0).level, SIM_L1);
}

TEST(test_data_src_has_both_encodings)
{
	static const struct {
		struct sim_site site;
		struct sim_outcome outcome;
		uint64_t data_src;
	} cases[] = {
		{ { .op = SIM_LOAD }, { .level = SIM_L1 }, 0x10228100142 },
		{ { .op = SIM_LOAD }, { .level = SIM_L2, .translation = SIM_TLB2 }, 0x10448100442 },
		{ { .op = SIM_STORE }, { .level = SIM_L3 }, 0x10628100844 },
		{ { .op = SIM_LOAD },
		  { .level = SIM_RAM, .translation = SIM_WALK },
		  0x11a50401042 },
		{ { .op = SIM_LOAD }, { .level = SIM_REMOTE_RAM }, 0x13a28402042 },
		{ { .op = SIM_LOAD }, { .level = SIM_PREFETCHED }, 0x11828100242 },
		{ { .op = SIM_STORE, .locked = true }, { .level = SIM_CONTENDED }, 0x1062a800844 },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_int_equal(
			sim_data_src(cases[i].site.op, cases[i].site.locked, &cases[i].outcome),
			cases[i].data_src);
}

TEST(test_periods_add_up_and_do_not_alias)
{
	enum { ACCESSES = 1000000, LOOP = 4 };
	static const uint64_t periods[] = { 1, 2, 100 };
	for (size_t p = 0; p < ARRAY_LEN(periods); p++) {
		struct sim_sampler sampler;
		uint64_t sum = 0, samples[LOOP] = { 0 }, fair = ACCESSES / LOOP / periods[p];
		sim_sampler_init(&sampler, periods[p], 7);
		for (int i = 0; i < ACCESSES; i++) {
			if (sim_sampler_count(&sampler)) {
				sum += sim_sampler_take(&sampler);
				samples[i % LOOP]++;
			}
			if (i % 9973 == 0) /* as before an exec that fails */
				sum += sim_sampler_settle(&sampler);
		}
		assert_int_equal(sum + sim_sampler_settle(&sampler), ACCESSES);
		for (int i = 0; i < LOOP; i++)
			assert_between(samples[i], fair * 9 / 10, fair * 11 / 10);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_working_set_is_served_by_the_first_level_that_holds_it),
		cmocka_unit_test(test_an_absent_level_serves_nothing),
		cmocka_unit_test(test_the_least_recently_used_line_goes),
		cmocka_unit_test(test_the_tlbs_add_their_latency),
		cmocka_unit_test(test_the_short_cut_changes_no_answer),
		cmocka_unit_test(test_touches_that_are_put_off_change_no_answer),
		cmocka_unit_test(test_both_stores_are_lru_with_any_number_of_ways),
		cmocka_unit_test(test_the_stride_is_signed_and_starts_at_0),
		cmocka_unit_test(test_steps_below_a_page_are_prefetched),
		cmocka_unit_test(test_a_stream_is_followed_across_pages_whatever_makes_it),
		cmocka_unit_test(test_a_random_chase_is_not_prefetched),
		cmocka_unit_test(test_threads_go_round_the_nodes_and_reuse_cores),
		cmocka_unit_test(test_a_page_stays_with_its_first_toucher_until_unmapped),
		cmocka_unit_test(test_a_write_ends_the_copies_of_other_cores),
		cmocka_unit_test(test_only_lines_that_keep_changing_hands_are_contended),
		cmocka_unit_test(test_threads_contend_however_many_share_a_core),
		cmocka_unit_test(
			test_a_line_that_is_lent_to_one_new_thread_after_another_is_not_contended),
		cmocka_unit_test(test_work_that_moves_to_another_thread_is_not_contended),
		cmocka_unit_test(test_a_lock_that_goes_round_is_contended_once_a_turn),
		cmocka_unit_test(test_contention_ends_with_the_rival),
		cmocka_unit_test(test_data_src_has_both_encodings),
		cmocka_unit_test(test_periods_add_up_and_do_not_alias),
	};
	return cmocka_run_group_tests(tests, NULL, release);
}
