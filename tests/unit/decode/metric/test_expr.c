#include "base/buffer.h"
#include "decode/metric/range.h"
#include "tests/unit/unit.h"

static struct error *compute(const char *text, double *value)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	expr steps;
	TRY(expr_parse(text, &arena, &steps));
	struct range *values = arena_alloc(&arena, steps.len * sizeof(*values));
	for (size_t i = 0; i < steps.len; i++) {
		const struct expr_step *step = &steps.at[i];
		struct range operands[3] = { values[step->operands[0]], values[step->operands[1]],
					     values[step->operands[2]] };
		values[i] = step->arity ? range_apply(step->op, operands) : range_of(step->number);
	}
	*value = values[steps.len - 1].low;
	vec_deinit(&steps);
	return NULL;
}

TEST(test_operators)
{
	static const struct {
		const char *text;
		double value;
	} cases[] = {
		{ "1 + 2 * 3", 7 },
		{ "8 - 4 - 2", 2 },
		{ "8 / 4 / 2", 1 },
		{ "7.9 % 4.9", 3 },
		{ "- -2 * -3", -6 },
		{ "1e3 + 5e-1 + .5 + 1.", 1002 },
		{ "1 + 1 > 1", 1 },
		{ "1 < 1", 0 },
		{ "1 | 1 ^ 1", 1 },
		{ "1 ^ 1 & 0", 1 },
		{ "2 & 4", 1 },
		{ "1 if 0 else 2 if 0 else 3", 3 },
		{ "1 + 1 if 1 else 5", 2 },
		{ "min(1, 2) + max(3, 4)", 5 },
		{ "d_ratio(1, 0)", 0 },
		{ "d_ratio(1, 4)", 0.25 },
		{ "0 & NaN", 0 },
		{ "NaN | 1", 1 },
		{ "1 if 1 else NaN", 1 },
		{ "1 / 0", NAN },
		{ "1 % 0.5", NAN },
		{ "max(NaN, 0)", NAN },
		{ "min(0, NaN)", NAN },
		{ "1 if NaN else 1", NAN },
		{ "1 & NaN", NAN },
		{ "d_ratio(NaN, 0)", NAN },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		double value = -1;
		assert_ok(compute(cases[i].text, &value));
		if (isnan(cases[i].value) ? !isnan(value) : value != cases[i].value)
			fail_msg("%s gave %g", cases[i].text, value);
	}
}

TEST(test_names)
{
	static const char *const cases[][2] = {
		{ "cpu@A.B\\,cmask\\=0x1@k", "cpu/A.B,cmask=0x1/k" },
		{ "topdown\\-retiring", "topdown-retiring" },
		{ "0x41", "0x41" },
		{ "4k_walks:R", "4k_walks:R" },
		{ "iffy", "iffy" },
		{ "#SMT_on", "SMT_on" },
		{ "has_event(a\\-b)", "a-b" },
	};
	SCOPED(arena_deinit) struct arena arena = { 0 };
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		expr steps;
		assert_ok(expr_parse(cases[i][0], &arena, &steps));
		assert_int_equal(steps.len, 1);
		assert_string_equal(steps.at[0].name, cases[i][1]);
		vec_deinit(&steps);
	}
}

TEST(test_faults_have_positions)
{
	static const char *const cases[][2] = {
		{ "a >= b", "character 4 of 'a >= b': unknown character '='" },
		{ "a \xc3\x97 b", "unknown character '\xc3\x97'" },
		{ "a\\", "character 2" },
		{ "1 + log(2)", "character 5 of '1 + log(2)': unknown function 'log'" },
		{ "min(1)", "expected ',', not ')'" },
		{ "min(1, 2, 3)", "expected ')', not ','" },
		{ "(1", "ends where it needs ')'" },
		{ "a b", "expected an operator, not 'b'" },
		{ "1 if 2", "'else'" },
		{ "# a", "expected a name" },
		{ "", "needs a value" },
		{ "1e999", "too large" },
	};
	double value;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_fails(compute(cases[i][0], &value), cases[i][1]);
}

TEST(test_depth_is_limited_and_length_is_not)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	double value = 0;
	buffer_fill(&text, '(', 100000);
	assert_fails(compute(buffer_str(&text), &value), "nested more than 200 deep");
	text.len = 0;
	for (int i = 0; i < 50000; i++)
		buffer_puts(&text, "1+");
	buffer_putc(&text, '0');
	assert_ok(compute(buffer_str(&text), &value));
	assert_true(value == 50000);
}

static bool holds(struct range r, double value)
{
	return r.low <= value && value <= r.high;
}

TEST(test_a_range_holds_every_possible_value)
{
	static const struct range ranges[] = {
		{ 0, 0 },
		{ 2, 2 },
		{ -3, -3 },
		{ 0, 1 },
		{ -3, 0 },
		{ -3, 7 },
		{ 1, 7 },
		{ 0, INFINITY },
		{ 2, INFINITY },
		{ -INFINITY, 0 },
		{ -INFINITY, INFINITY },
	};
	static const double points[] = { -1e9, -3, -0.5, 0, 1e-9, 1, 2, 7, 1e9 };
	const size_t r = ARRAY_LEN(ranges), p = ARRAY_LEN(points);
	for (enum expr_op op = EXPR_NEGATE; op <= EXPR_IF; op++)
		for (size_t i = 0; i < r * r * p * p; i++) {
			struct range wide[] = { ranges[i % r], ranges[i / r % r], { 5, 5 } };
			double a = points[i / r / r % p], b = points[i / r / r / p];
			struct range exact[] = { range_of(a), range_of(b), { 5, 5 } };
			double truth = range_apply(op, exact).low;
			if (holds(wide[0], a) && holds(wide[1], b) && !isnan(truth) &&
			    !holds(range_apply(op, wide), truth))
				fail_msg("operator %d on %g and %g", op, a, b);
		}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_operators),
		cmocka_unit_test(test_names),
		cmocka_unit_test(test_faults_have_positions),
		cmocka_unit_test(test_depth_is_limited_and_length_is_not),
		cmocka_unit_test(test_a_range_holds_every_possible_value),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
