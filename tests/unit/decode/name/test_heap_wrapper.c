#include "decode/name/heap_wrapper.h"
#include "tests/unit/unit.h"

TEST(wrappers_by_name)
{
	static const char *const wrappers[] = {
		"xalloc",
		"xmalloc.part.0",
		"pool_alloc",
		"g_malloc0",
		"PyMem_RawMalloc",
		"checked_calloc",
		"operator new[]",
		"Pool<a::b>::allocate",
		"std::vector<int>::reserve",
		"strdup",
		"alloc::raw_vec::finish_grow",
		"<T as alloc::vec::spec_from_elem::SpecFromElem>::from_elem",
	};
	static const char *const sites[] = {
		"make_list",
		"alloc_matrix",
		"allocate_particles",
		"test_malloc",
		"main",
		"",
		"fill<std::allocator<int> >",
		"my_alloc::Grid::Grid",
		"core::Engine::load",
		"reallocate_rows",
	};
	for (size_t i = 0; i < ARRAY_LEN(wrappers); i++)
		if (!wrapper_function(wrappers[i], ""))
			fail_msg("%s is a wrapper", wrappers[i]);
	for (size_t i = 0; i < ARRAY_LEN(sites); i++)
		if (wrapper_function(sites[i], "/src/main.c"))
			fail_msg("%s is no wrapper", sites[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(wrappers_by_name),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
