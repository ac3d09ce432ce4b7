#include "record/core/window_state.h"

#include "tests/unit/unit.h"

/* A letter for each request, in the enum's order. Returns O or - for the state after each, or ! if
 * it is open after a discard. */
static const char *play(struct window_state *state, int64_t delay_ms, const char *script)
{
	static const char letters[] = "SPTZedwx";
	static char states[16];
	memset(states, 0, sizeof(states));
	window_state_init(state, delay_ms, 10);
	for (size_t i = 0; script[i]; i++) {
		uint16_t epoch = window_state_read(state).epoch;
		window_state_ask(state, strchr(letters, script[i]) - letters, 20 + 10 * i);
		union window_word word = window_state_read(state);
		states[i] = "-O!"[window_word_is_open(word) ? 1 + (word.epoch != epoch) : 0];
	}
	return states;
}

TEST(test_requests)
{
	static const struct {
		int64_t delay_ms;
		const char *script, *states;
	} cases[] = {
		{ 0, "SSPPS", "!O--O" }, /* only a first START discards, and they do not nest */
		{ 0, "PS", "-O" },	 /* a pause keeps what came before */
		{ 0, "eS", "OO" },
		{ -1, "SPSZ", "O-O!" },
		{ 0, "TTT", "!-O" },
		{ -1, "STTP", "O!--" }, /* callgrind's usual frame */
		{ 0, "PTSTS", "--O--" },
		{ 5, "SPSwP", "---O-" }, /* the delay holds against the program */
		{ 5, "Pw", "--" },
		{ 5, "wS", "O!" },
		{ 5, "edw", "O--" }, /* but not against a script */
		{ 0, "xSeZ", "----" },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_string_equal(
			play(&(struct window_state){ 0 }, cases[i].delay_ms, cases[i].script),
			cases[i].states);
}

TEST(test_times_count_from_the_discard)
{
	struct window_state window = { 0 };
	play(&window, 0, "SPSSP");
	assert_int_equal(window_state_read(&window).openings, 2);
	assert_true(window.spans[0].start == 20 && window.spans[0].end == 30);
	assert_true(window.spans[1].start == 40 && window.spans[1].end == 60);
	assert_int_equal(window.length, 30);
}

TEST(test_the_last_span_takes_the_rest)
{
	struct window_state window = { 0 };
	window_state_init(&window, -1, 0);
	for (uint64_t i = 1; i <= 1000; i++) {
		window_state_ask(&window, WINDOW_START, 10 * i);
		window_state_ask(&window, WINDOW_STOP, 10 * i + 3);
	}
	assert_int_equal(window.spans[WINDOW_SPANS - 1].start, 10 * WINDOW_SPANS);
	assert_int_equal(window.spans[WINDOW_SPANS - 1].end, 10003);
	assert_int_equal(window.length, 3000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_requests),
		cmocka_unit_test(test_times_count_from_the_discard),
		cmocka_unit_test(test_the_last_span_takes_the_rest),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
