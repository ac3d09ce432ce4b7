/* The short cut of a symbol table, against plain search. */
#include "base/hash.h"
#include "decode/elf/symtab.h"
#include "tests/unit/unit.h"

static void check_around(const struct symtab *table, uint64_t edge)
{
	for (uint64_t vaddr = edge - 2; vaddr != edge + 3; vaddr++) {
		uint32_t owner = SYMBOL_NONE;
		vec_for_each(symbol, &table->symbols)
			if (vaddr - symbol->vaddr < symbol->size)
				owner = symbol - table->symbols.at;
		assert_int_equal(symtab_find(table, SYMBOL_FUNCTION, vaddr), owner);
		struct span valid = { 0, UINT64_MAX };
		assert_int_equal(symtab_find_span(table, SYMBOL_FUNCTION, vaddr, &valid), owner);
		assert_int_equal(symtab_find(table, SYMBOL_FUNCTION, valid.first), owner);
		assert_int_equal(symtab_find(table, SYMBOL_FUNCTION, valid.last), owner);
	}
}

TEST(test_every_edge_of_even_and_uneven_tables)
{
	for (uint64_t count = 0; count < 300; count += 1 + count / 3) {
		SCOPED(symtab_deinit) struct symtab table = { 0 };
		uint64_t vaddr = 0;
		for (uint64_t i = 0; i < count; i++) {
			uint64_t chance = hash_mix(count, i),
				 size = 1 + chance % (i % 9 ? 8 : 5000);
			/* As in a kernel, the first few may lie far from the rest. */
			vaddr += count % 2 && i == 2 ? UINT64_C(0xffffffff80000000) : chance >> 62;
			symtab_add(&table,
				   (struct symbol){ .vaddr = vaddr, .size = size, .name = "f" });
			vaddr += size;
		}
		symtab_index(&table);
		check_around(&table, 0);
		vec_for_each(symbol, &table.symbols) {
			check_around(&table, symbol->vaddr);
			check_around(&table, symbol->vaddr + symbol->size);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_edge_of_even_and_uneven_tables),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
