/* A trace stays open long after it was decompressed, and there may be a thousand of them. */
#include "base/file.h"
#include "fmt/trace/inflate.h"
#include "tests/unit/unit.h"

static void feed(struct inflater *inflater, const char *text)
{
	uint8_t frame[128];
	size_t size = ZSTD_compress(frame, sizeof(frame), text, strlen(text), 1);
	assert_ok(inflater_feed(inflater, frame, size));
}

TEST(at_rest_it_keeps_only_its_file)
{
	SCOPED(inflater_deinit) struct inflater inflater = { 0 };
	inflater_rest(&inflater);
	feed(&inflater, "before");
	inflater_rest(&inflater);
	assert_null(inflater.zstd);
	assert_null(inflater.out.data);
	feed(&inflater, " and after");

	SCOPED(buffer_deinit) struct buffer text = { 0 };
	assert_ok(file_read_at(inflater.fd, 0, inflater.size, &text));
	assert_string_equal(buffer_str(&text), "before and after");
	assert_int_equal(inflater.lost_bytes, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(at_rest_it_keeps_only_its_file) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
