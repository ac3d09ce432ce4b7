/* Which bytes are UTF-8. This program stays in the C locale, which must make no difference. */
#include "base/text/text.h"
#include "tests/unit/unit.h"

TEST(test_only_utf8_is_decoded)
{
	static const struct {
		const char *bytes;
		size_t len;
		uint32_t character;
	} cases[] = {
		{ "a\xff", 1, 'a' },
		{ "\xc3\xa9\xc3\xa9", 2, 0xe9 },
		{ "\xe6\x97\xa5\xff", 3, 0x65e5 },
		{ "\xf4\x8f\xbf\xbf", 4, 0x10ffff },
		{ "\xe9t", 0, 0 },	      /* Latin-1 */
		{ "\xe6\x97", 0, 0 },	      /* cut */
		{ "\xc0\xaf", 0, 0 },	      /* longer than it need be */
		{ "\xed\xa0\x80", 0, 0 },     /* a surrogate */
		{ "\xf4\x90\x80\x80", 0, 0 }, /* beyond Unicode */
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		uint32_t character;
		assert_int_equal(text_decode(cases[i].bytes, &character), cases[i].len);
		if (cases[i].len)
			assert_int_equal(character, cases[i].character);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_utf8_is_decoded),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
