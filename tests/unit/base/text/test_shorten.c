/* What a name gives up first, and that names which differ still do. */
#include "base/text/shorten.h"
#include "base/text/text.h"
#include "tests/unit/unit.h"

#define PUSH                                                                               \
	"std::vector<std::shared_ptr<Session>, std::allocator<std::shared_ptr<Session> > " \
	">::push_back"
#define BLOCKS "BufferBlocks (InitBufferPool, buf_init.c:82)"

static const struct {
	const char *name;
	size_t width;
	const char *shown;
} cases[] = {
	{ PUSH, 100, PUSH },
	{ PUSH, 68, "std::vector<std::shared_ptr<...>, std::allocator<...> >::push_back" },
	{ PUSH, 50, "std::vector<std::shared_ptr<...>, ...>::push_back" },
	{ PUSH, 30, "std::vector<...>::push_back" },
	{ PUSH, 20, "...push_back" },
	{ "VeryLongContainerName<long>::accumulate", 30, "VeryLongContain...::accumulate" },
	{ "operator==<std::shared_ptr<Session>*, long>", 18, "operator==<...>" },
	{ "struct BufferDesc.state.value", 18, "BufferDesc...value" },
	{ "acquire, release and 2 more", 14, "acquire, ..." },
	{ "acquire_the_lock, release", 19, "acquire_the_lock..." },
	{ BLOCKS, 40, "BufferBlocks (buf_init.c:82)" },
	{ BLOCKS, 24, "BufferBlocks (buf...:82)" },
	{ BLOCKS, 18, "BufferBlocks" },
	{ "struct dictEntry (dictAddRaw, dict.c:9)", 20, "dictEntry (dict.c:9)" },
	{ "company::storage::btree::Node::find", 24, "...::btree::Node::find" },
	{ "(anonymous namespace)::Parser::parse", 24, "...::Parser::parse" },
	{ "Matrix<double, 1024>::operator<<", 24, "Matrix<...>::operator<<" },
	{ "app.walk(immutable(char)[], ulong)", 16, "app.walk(...)" },
	{ "<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop", 44,
	  "<alloc::vec::Vec<T,A> as ...::Drop>::drop" },
	{ "engine::Scheduler::run::{lambda()#1}::operator()", 36,
	  "...run::{lambda()#1}::operator()" },
	{ "lookup <- execute <- serve <- main <- _start", 28, "lookup <- execute <- ..." },
	{ "next (table.h:9) <- seek (table.h:70) <- find (map.h:5) <- probe (app.cc:49)", 46,
	  "next (table.h:9) <- ... <- probe (app.cc:49)" },
	{ "a_long_name_without_any_parts", 15, "a_long..._parts" },
};

TEST(test_the_least_telling_part_goes_first)
{
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		SCOPED(buffer_deinit) struct buffer out = { 0 };
		size_t width = shorten_name(&out, cases[i].name, cases[i].width);
		assert_string_equal(buffer_str(&out), cases[i].shown);
		assert_int_equal(width, strlen(cases[i].shown));
	}
}

TEST(test_any_text_fits_any_width)
{
	static const char *const parts[] = { "<",    ">",    "(",    ")",	 "::",
					     ", ",   " <- ", " ",    ":7",	 "name",
					     "日本", "\x1b", "\x80", "operator", "struct " };
	unsigned seed = 1;
	for (size_t i = 0; i < 5000; i++) {
		SCOPED(buffer_deinit) struct buffer name = { 0 };
		SCOPED(buffer_deinit) struct buffer out = { 0 };
		for (int count = rand_r(&seed) % 60; count--;)
			buffer_puts(&name, parts[rand_r(&seed) % ARRAY_LEN(parts)]);
		size_t room = 4 + i % 50, width = shorten_name(&out, buffer_str(&name), room);
		name.len = 0;
		assert_true(width <= room);
		assert_int_equal(text_put_printable(&name, buffer_str(&out)), width);
	}
}

TEST(test_names_that_differ_still_do)
{
	static const char *const wholes[] = {
		"std::map<std::string, Session, std::less<std::string> >::find",
		"std::map<std::string, Account, std::less<std::string> >::find",
		"std::map<std::wstring, Session, std::less<std::wstring> >::find",
		"std::map<std::wstring, Account, std::less<std::wstring> >::find",
		"one_long_name_with_a_difference_in_its_very_middle",
		"one_long_name_with_b_difference_in_its_very_middle",
		"table (load_users, db.c:82)",
		"table (load_orders, db.c:82)",
		"table (db.c:82)",
	};
	for (size_t width = 10; width < 70; width++) {
		SCOPED(short_names_deinit) struct short_names names = { .width = width };
		SCOPED(strset_deinit) struct strset seen = { 0 };
		for (size_t i = 0; i < ARRAY_LEN(wholes); i++)
			short_names_add(&names, wholes[i]);
		short_names_settle(&names);
		for (size_t i = 0; i < ARRAY_LEN(wholes); i++) {
			SCOPED(buffer_deinit) struct buffer out = { 0 };
			assert_true(short_names_put(&names, wholes[i], &out) <= width);
			assert_true(strset_add(&seen, buffer_str(&out)));
			if (width >= 44 && i < 4)
				assert_non_null(
					strstr(buffer_str(&out), i % 2 ? "Account" : "Session"));
		}
	}
}

TEST(test_lines_of_one_function_keep_their_numbers)
{
	SCOPED(short_names_deinit) struct short_names names = { .width = 28 };
	SCOPED(buffer_deinit) struct buffer out = { 0 };
	short_names_add(&names, "heap_hot_search_buffer (heapam.c:1789)");
	short_names_add(&names, "heap_hot_search_buffer (heapam.c:1802)");
	short_names_settle(&names);
	short_names_put(&names, "heap_hot_search_buffer (heapam.c:1789)", &out);
	assert_true(str_starts(buffer_str(&out), "heap_hot_") &&
		    str_ends(buffer_str(&out), ":1789)"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_least_telling_part_goes_first),
		cmocka_unit_test(test_any_text_fits_any_width),
		cmocka_unit_test(test_names_that_differ_still_do),
		cmocka_unit_test(test_lines_of_one_function_keep_their_numbers),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
