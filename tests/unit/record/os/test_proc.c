#include "record/os/proc.h"
#include "tests/unit/unit.h"

TEST(test_maps)
{
	SCOPED(sideband_deinit) struct sideband sideband = { 0 };
	proc_add_mappings(3,
			  "1000-3000 r-xp 00002000 fe:01 77      /a b\\012c (deleted)\n"
			  "4000-5000 rw-s 00000000 00:00 0 \n"
			  "6000-7000 r",
			  &sideband);
	assert_int_equal(sideband.mappings.len, 2);
	const struct mapping *file = sideband.mappings.at, *anonymous = file + 1;
	assert_true(file->pid == 3 && file->start == 0x1000 && file->size == 0x2000);
	assert_true(file->offset == 0x2000 && file->device == 0xfe00000001 && file->inode == 77);
	assert_int_equal(file->flags, MAPPING_READ | MAPPING_EXEC);
	assert_string_equal(file->path, "/a b\nc (deleted)");
	assert_int_equal(anonymous->flags, MAPPING_READ | MAPPING_WRITE | MAPPING_SHARED);
	assert_string_equal(anonymous->path, "//anon");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_maps),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
