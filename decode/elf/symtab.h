/* The functions and variables of one binary, by address.
 *
 * Candidates from any source are added, and then indexed once. That keeps one of each set of
 * aliases, and lets a symbol that lies within another have its own bytes. An address between
 * symbols belongs to none. The zero value is an empty table. */
#pragma once

#include "decode/range/extent.h"
#include "fmt/trace/sideband.h"

#define SYMBOL_NONE UINT32_MAX

/* Among aliases the lowest wins. */
enum symbol_rank { RANK_SAVED, RANK_GLOBAL, RANK_WEAK, RANK_LOCAL, RANK_LABEL };

struct symbol {
	uint64_t vaddr, size; /* in the binary's own addresses */
	const char *name;     /* as in the binary: not demangled */
	uint8_t kind;	      /* enum symbol_kind */
	uint8_t rank;	      /* enum symbol_rank */
	/* It came without a size. `size` is the most that it can have, until indexing ends it at
	 * the next symbol. */
	bool open_ended;
	bool verbatim; /* an @ in its name starts no version */
};

struct symtab {
	VEC(struct symbol) symbols;
	struct symtab_index {
		u64_vec starts;	      /* of runs of addresses */
		VEC(uint32_t) owners; /* of each run: a symbol, or SYMBOL_NONE */
		/* A short cut: the run at every 2^shift bytes from `base` on. */
		VEC(uint32_t) marks;
		uint64_t base;
		unsigned shift;
	} by_kind[SYMBOL_VARIABLE + 1];
	struct arena names;
};

void symtab_deinit(struct symtab *table);
/* Copies the name, without any "@VERSION". */
void symtab_add(struct symtab *table, struct symbol symbol);
/* The best name of the functions that start at the address, or NULL. Slow, and needs no index. */
const char *symtab_name_at(const struct symtab *table, uint64_t vaddr);
void symtab_index(struct symtab *table);

uint32_t symtab_search(const struct symtab_index *index, uint64_t vaddr);

/* An index in `symbols`, or SYMBOL_NONE. */
static inline uint32_t symtab_find(const struct symtab *table, enum symbol_kind kind,
				   uint64_t vaddr)
{
	const struct symtab_index *index = &table->by_kind[kind];
	uint64_t mark = (vaddr - index->base) >> index->shift;
	if (mark >= index->marks.len)
		return symtab_search(index, vaddr);
	/* Marks are about twice as many as runs, so one step is usually enough. */
	const uint64_t *next = index->starts.at + 1;
	size_t run = index->marks.at[mark];
	run += next[run] <= vaddr;
	return __builtin_expect(next[run] > vaddr, 1) ? index->owners.at[run]
						      : symtab_search(index, vaddr);
}

/* The same, slowly, narrowing `valid` to the addresses that have this answer. */
uint32_t symtab_find_span(const struct symtab *table, enum symbol_kind kind, uint64_t vaddr,
			  struct span *valid);
