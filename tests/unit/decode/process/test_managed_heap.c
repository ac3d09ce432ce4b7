/* The mappings are those of OpenJDK 17, Node.js 20 and Go 1.19, as the kernel reports them. */
#include "tests/unit/scene.h"
#include "tests/unit/unit.h"

enum { NONE, RW = MAPPING_READ | MAPPING_WRITE, RWX = RW | MAPPING_EXEC };

struct row {
	uint64_t start, size, flags;
	const char *path; /* NULL for anonymous memory */
};

struct expected {
	uint64_t addr;
	const char *name; /* NULL for the heap's */
};

/* The rows of a process that was running have one time. */
static void check(const char *heap, bool running, const struct row *rows,
		  const struct expected *cases)
{
	SCENE scene = { 0 };
	for (uint64_t time = 10; rows->size; rows++, time += !running)
		scene_map(&scene, time, 1, rows->start, rows->size, rows->path ?: "//anon")->flags =
			rows->flags;
	scene_start(&scene);
	for (; cases->addr; cases++)
		assert_string_equal(scene_data(&scene, 1, 1000, cases->addr), cases->name ?: heap);
}

#define ROWS(...)            \
	(const struct row[]) \
	{                    \
		__VA_ARGS__, \
		{            \
			0    \
		}            \
	}
#define CASES(...)                \
	(const struct expected[]) \
	{                         \
		__VA_ARGS__,      \
		{                 \
			0         \
		}                 \
	}
#define ANON(start, size, flags)         \
	{                                \
		start, size, flags, NULL \
	}
#define IN(addr)           \
	{                  \
		addr, NULL \
	}
#define OUT(addr)            \
	{                    \
		addr, "anon" \
	}
#define JVM                                                               \
	{                                                                 \
		0x7fe09e000000, 0x1000000, MAPPING_READ, "/jdk/libjvm.so" \
	}
#define CODE_CACHE ANON(0x7fe081400000, 0xf000000, NONE), ANON(0x7fe081400000, 0x270000, RWX)

TEST(javas_heap_is_reserved_after_its_code_cache)
{
	/* A thread's stack and its arena come first, and the card table is joined with the heap. */
	check(JAVA_HEAP, false,
	      ROWS(JVM, CODE_CACHE, ANON(0x7fe09c000000, 0x1001000, NONE),
		   ANON(0x7fe09c001000, 0x1000000, RW), ANON(0x7fe090400000, 0x8000000, NONE),
		   ANON(0x7fe094000000, 0x21000, RW), ANON(0x7fd681400000, 0xa00000000, NONE),
		   ANON(0x7fd67c3ff000, 0xa05001000, NONE), ANON(0x7fdd2bf00000, 0x7e00000, RW),
		   ANON(0x7fd6813ff000, 0xfc01000, RW)),
	      CASES(IN(0x7fd681400000), IN(0x7fdd2bf00000), IN(0x7fe0813fffff), OUT(0x7fd6813fffff),
		    OUT(0x7fe081400000), OUT(0x7fe09c001000), OUT(0x7fe094000000)));
}

TEST(javas_heap_may_be_aligned_anew)
{
	check(JAVA_HEAP, false,
	      ROWS(JVM, CODE_CACHE, ANON(0x7fd681400000, 0xa00000000, NONE),
		   ANON(0x7fd67f400000, 0xa02000000, NONE)),
	      CASES(IN(0x7fd680000000), OUT(0x7fd67fffffff), OUT(0x7fe080000000)));
}

TEST(javas_other_memory_does_not_stand_in_for_a_lost_record)
{
	check(JAVA_HEAP, false,
	      ROWS(JVM, CODE_CACHE, ANON(0x7fd600000000, 0x5000000, NONE),
		   ANON(0x7fd681400000, 0xa00000000, RW)),
	      CASES(OUT(0x7fd600000000)));
}

TEST(a_running_jvm_has_its_heap_below_a_limit)
{
	check(JAVA_HEAP, true,
	      ROWS(ANON(0x687400000, 0x18000000, RW), ANON(0x69f400000, 0x160c00000, NONE),
		   { 0x800000000, 0xc00000, RW, "/jdk/classes.jsa" },
		   ANON(0x801000000, 0x40000, RW), CODE_CACHE, JVM),
	      CASES(IN(0x687400000), IN(0x7ffffffff), OUT(0x801000000), OUT(0x7fe081400000)));
	check(JAVA_HEAP, true,
	      ROWS(ANON(0x1000000000, 0x1000000, NONE), ANON(0x1001000000, 0x7c0000000, RW),
		   ANON(0x801000000, 0x40000, RW), JVM),
	      CASES(IN(0x1001000000), IN(0x17c0ffffff), OUT(0x801000000)));
	/* Version 8 has its classes behind the heap. */
	check(JAVA_HEAP, true,
	      ROWS(ANON(0x6c0000000, 0x100000000, RW), ANON(0x7c0000000, 0x80000, RW),
		   ANON(0x7c0080000, 0x3ff80000, NONE), JVM),
	      CASES(IN(0x6c0000000), OUT(0x7c0000000)));
	check(JAVA_HEAP, true,
	      ROWS(ANON(0xfc000000, 0x4000000, RW), ANON(0x100000000, 0x80000, RW), JVM),
	      CASES(IN(0xfc000000), OUT(0x100000000)));
	check(JAVA_HEAP, true, ROWS(ANON(0xfc000000, 0x4000000, RW)), CASES(OUT(0xfc000000)));
}

TEST(zgc_maps_a_file)
{
	check(JAVA_HEAP, false,
	      ROWS(JVM, CODE_CACHE, ANON(0x7fd600000000, 0x40000000, NONE),
		   { 0x100000000000, 0x200000, RW | MAPPING_SHARED, "/memfd:java_heap (deleted)" }),
	      CASES(IN(0x100000000000), OUT(0x7fd600000000)));
}

#define NODE                                                  \
	{                                                     \
		0x400000, 0x1000, MAPPING_EXEC, "[node]/node" \
	}
#define V8_PAGE(start) ANON(start, 0x7f000, NONE), ANON(start, 0x40000, RW)

TEST(v8s_pages_are_aligned_and_alone)
{
	check(V8_HEAP, false,
	      ROWS(NODE, V8_PAGE(0x193c69180000), ANON(0x368ea3080000, 0x81000, NONE),
		   ANON(0x368ea3080000, 0x42000, RW), ANON(0x7f091c000000, 0x40000, RW),
		   ANON(0x7f08fc040000, 0x40000, RWX), ANON(0x200000000000, 0x280000000, NONE),
		   ANON(0x200080000000, 0x40000, RW)),
	      CASES(IN(0x193c69180000), IN(0x368ea30c1fff), OUT(0x7f091c000000),
		    OUT(0x7f08fc040000), OUT(0x200080000000)));
	check(V8_HEAP, true, ROWS(NODE, ANON(0x193c69180000, 0x40000, RW)),
	      CASES(IN(0x193c69180000)));
	check(V8_HEAP, false, ROWS(V8_PAGE(0x193c69180000)), CASES(OUT(0x193c69180000)));
}

TEST(gos_arenas_grow_from_one_address)
{
	check(GO_HEAP, false,
	      ROWS(ANON(0x7f953f600000, 0x24800000, NONE), ANON(0xc000000000, 0x4000000, NONE),
		   ANON(0x7f953ce00000, 0x2000000, RW), ANON(0xc000000000, 0x400000, RW),
		   ANON(0xc000400000, 0x7c00000, NONE), ANON(0xc000000000, 0x4400000, RW)),
	      CASES(IN(0xc000000000), IN(0xc0043fffff), OUT(0x7f953ce00000)));
	check(GO_HEAP, false, ROWS(ANON(0xc000000000, 0x4000000, RW)), CASES(OUT(0xc000000000)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(javas_heap_is_reserved_after_its_code_cache),
		cmocka_unit_test(javas_heap_may_be_aligned_anew),
		cmocka_unit_test(javas_other_memory_does_not_stand_in_for_a_lost_record),
		cmocka_unit_test(a_running_jvm_has_its_heap_below_a_limit),
		cmocka_unit_test(zgc_maps_a_file),
		cmocka_unit_test(v8s_pages_are_aligned_and_alone),
		cmocka_unit_test(gos_arenas_grow_from_one_address),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
