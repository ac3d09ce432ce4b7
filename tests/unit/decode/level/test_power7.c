#include "decode/level/data_src.h"
#include "decode/level/power7.h"
#include "decode/level/sampling.h"
#include "tests/unit/unit.h"

TEST(test_all_sixteen_sources)
{
	static const struct {
		const char *name;
		uint64_t level_bits; /* as the kernel patch of 2013 gave them */
	} cases[16] = {
		{ "L2", 0x442 },	  { "L3", 0x842 },	    { "N/A", 0x21 },
		{ "N/A", 0x21 },	  { "L21_SHR", 0x8042 },    { "L21_MOD", 0x8042 },
		{ "L31_SHR", 0x8042 },	  { "L31_MOD", 0x8042 },    { "RL2L3_SHR", 0x10042 },
		{ "RL2L3_MOD", 0x10042 }, { "DL2L3_SHR", 0x10042 }, { "DL2L3_MOD", 0x10042 },
		{ "LMEM", 0x1042 },	  { "RMEM", 0x4042 },	    { "DMEM", 0x4042 },
		{ "N/A", 0x21 },
	};
	for (uint64_t i = 0; i < ARRAY_LEN(cases); i++) {
		uint64_t mmcra = BIT(55) | i << 51 | 1, data_src = power7_miss_data_src(mmcra);
		assert_int_equal(bit_field(data_src, 0, 19), cases[i].level_bits);
		assert_string_equal(power7_source_name(power7_source(mmcra, data_src)),
				    cases[i].name);
		assert_int_equal(data_src_aspect(data_src, ASPECT_SNOOP) == SNOOP_HITM,
				 str_ends(cases[i].name, "_MOD"));
	}
	assert_int_equal(power7_miss_data_src(1), 0);
	assert_int_equal(power7_miss_data_src(VALUE_UNKNOWN), 0);
}

TEST(test_a_patched_kernel_gives_only_the_unambiguous_sources)
{
	assert_string_equal(power7_source_name(power7_source(VALUE_UNKNOWN, 0x142)), "L1");
	assert_string_equal(power7_source_name(power7_source(VALUE_UNKNOWN, 0x1042)), "LMEM");
	assert_string_equal(power7_source_name(power7_source(VALUE_UNKNOWN, 0x4042)), "N/A");
	assert_string_equal(power7_source_name(power7_source(VALUE_UNKNOWN, 0x8042)), "N/A");
	assert_string_equal(power7_source_name(power7_source(VALUE_UNKNOWN, 0)), "N/A");
}

TEST(test_instructions)
{
	static const struct {
		uint32_t word;
		uint64_t op;
	} cases[] = {
		{ 0x80640000, OP_LOAD },  /* lwz r3,0(r4) */
		{ 0xe8640000, OP_LOAD },  /* ld r3,0(r4) */
		{ 0x7c64282a, OP_LOAD },  /* ldx r3,r4,r5 */
		{ 0x7c6020a8, OP_LOAD },  /* ldarx r3,0,r4 */
		{ 0x7c0020ce, OP_LOAD },  /* lvx v0,0,r4 */
		{ 0x7c002699, OP_LOAD },  /* lxvd2x vs32,0,r4 */
		{ 0x90640000, OP_STORE }, /* stw r3,0(r4) */
		{ 0xf8640000, OP_STORE }, /* std r3,0(r4) */
		{ 0x7c6021ad, OP_STORE }, /* stdcx. r3,0,r4 */
		{ 0x7c642a14, 0 },	  /* add r3,r4,r5 */
		{ 0x7c00200c, 0 },	  /* lvsl v0,0,r4: reads no memory */
		{ 0xec22182a, 0 },	  /* fadds f1,f2,f3 */
		{ 0x4e800020, 0 },	  /* blr */
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		uint64_t data_src = data_src_without_miss(power_access_kind(cases[i].word));
		assert_int_equal(data_src_aspect(data_src, ASPECT_OP), cases[i].op);
		assert_int_equal(place_level(data_src_place(data_src)),
				 cases[i].op == OP_LOAD ? LEVEL_L1 : LEVEL_UNKNOWN);
	}
}

static bool is_power7(const struct machine *machine)
{
	const struct event event = { .name = "cycles", .pmu = "cpu", .provenance = FROM_HARDWARE };
	return event_dialect(machine, &event) == DIALECT_POWER7;
}

TEST(test_which_cpus_are_power7)
{
	assert_true(is_power7(&(struct machine){ .arch = "ppc64", .cpuid = "63,513" }));
	assert_true(is_power7(&(struct machine){ .arch = "ppc64", .cpuid = "0x004a0201" }));
	assert_false(is_power7(&(struct machine){ .arch = "ppc64le", .cpuid = "78,4610" }));
	assert_false(is_power7(&(struct machine){ .arch = "x86_64", .cpuid = "63" }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_all_sixteen_sources),
		cmocka_unit_test(test_a_patched_kernel_gives_only_the_unambiguous_sources),
		cmocka_unit_test(test_instructions),
		cmocka_unit_test(test_which_cpus_are_power7),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
