#include "decode/name/demangle.h"
#include "tests/unit/unit.h"

TEST(demangling)
{
	static const char *const cases[][2] = {
		{ "main", "main" },
		{ "i", "i" },
		{ "_Z", "_Z" },
		{ "_ZN5space4Grid3sumEPKdm", "space::Grid::sum" },
		{ "_Z3maxIiET_S0_S0_", "max<int>" },
		{ "_ZL4walkPi.constprop.0", "walk" },
		{ "_ZN4core3ptr13drop_in_place17h1b2c3d4e5f607a89E", "core::ptr::drop_in_place" },
		{ "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar" },
		{ "_D4grid4fillFiZv", "grid.fill(int)" },
		{ "_DYNAMIC", "_DYNAMIC" },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		SCOPED(buffer_deinit) struct buffer out = { 0 };
		buffer_putc(&out, '>');
		demangle(cases[i][0], &out);
		assert_string_equal(buffer_str(&out) + 1, cases[i][HAVE_LIBIBERTY]);
	}
}

TEST(fortran_and_openmp)
{
	static const char *const cases[][2] = {
		{ "__fluid_MOD_step", "fluid::step" },
		{ "__fluid.inner_MOD_step.constprop.0", "fluid::step.constprop.0" },
		{ "__Fluid_MOD_step", NULL },
		{ "___MOD_", NULL },
		{ "_QMfluidPstep", "fluid::step" },
		{ "_QMfluidSinnerFhostEgrid", "fluid::host::grid" },
		{ "_QPstep", "step" },
		{ "_QMfluid", NULL },
		{ "fluid_mp_step_", "fluid::step" },
		{ "ecp_mp_add", NULL },
		{ "step_", NULL },
		{ "step._omp_fn.12", "step [OpenMP region 12]" },
		{ "__fluid_MOD_step._omp_fn.0.cold", "fluid::step [OpenMP region 0].cold" },
		{ "step.omp_outlined", "step [OpenMP region]" },
		{ "step.omp_outlined_debug__.3", "step [OpenMP region 3]" },
		{ "_QPstep..omp_par.1", "step [OpenMP region 1]" },
		{ "L_fluid_mp_step__41__par_loop0_2_0", "fluid::step [OpenMP region 41]" },
		{ "L__par_loop", NULL },
		{ ".omp_outlined..2", NULL },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		SCOPED(buffer_deinit) struct buffer out = { 0 };
		demangle(cases[i][0], &out);
		assert_string_equal(buffer_str(&out), cases[i][1] ?: cases[i][0]);
	}
}

TEST(a_d_name_that_expands_without_end_stays_mangled)
{
	/* Each parameter is a map from the one before it to the same. */
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	buffer_puts(&name, "_D1fFHAiAi");
	for (int i = 0; i < 60; i++)
		buffer_puts(&name, "HQgQi");
	buffer_puts(&name, "Zv");
	SCOPED(buffer_deinit) struct buffer out = { 0 };
	demangle(buffer_str(&name), &out);
	assert_int_equal(out.len, name.len);
}

TEST(abridging)
{
#define LONG "a_name_that_is_long_enough_to_be_worth_abridging"
	static const char *const cases[][2] = {
		{ "max<int>", "max<int>" },
		{ "map<a<b>, " LONG " >::find<c>", "map<...>::find<...>" },
		{ "f<auto (*)() -> " LONG ">", "f<...>" },
		{ "set<" LONG ">::operator<", "set<...>::operator<" },
		{ LONG "::operator<=>", LONG "::operator<=>" },
		{ "<Vec<T> as " LONG ">::drop", "<Vec<...> as " LONG ">::drop" },
		{ "open<" LONG, "open<" LONG },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		SCOPED(buffer_deinit) struct buffer out = { 0 };
		demangle_abridge(cases[i][0], &out);
		assert_string_equal(buffer_str(&out), cases[i][1]);
	}
}

TEST(a_name_that_expands_without_end_stays_mangled)
{
	/* Each template argument holds the one before it twice. */
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	buffer_puts(&name, "_Z1fI1AIiiE");
	for (const char *digit = "123456789ABCDEFGHIJKLMN"; *digit; digit++)
		buffer_printf(&name, "S0_IS%c_S%c_E", *digit, *digit);
	buffer_puts(&name, "Evv");
	SCOPED(buffer_deinit) struct buffer out = { 0 };
	demangle(buffer_str(&name), &out);
	assert_int_equal(out.len, name.len);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(demangling),
		cmocka_unit_test(fortran_and_openmp),
		cmocka_unit_test(a_d_name_that_expands_without_end_stays_mangled),
		cmocka_unit_test(abridging),
		cmocka_unit_test(a_name_that_expands_without_end_stays_mangled),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
