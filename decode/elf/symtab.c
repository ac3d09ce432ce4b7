#include "decode/elf/symtab.h"

void symtab_deinit(struct symtab *table)
{
	vec_deinit(&table->symbols);
	for (size_t kind = 0; kind < ARRAY_LEN(table->by_kind); kind++) {
		vec_deinit(&table->by_kind[kind].starts);
		vec_deinit(&table->by_kind[kind].owners);
		vec_deinit(&table->by_kind[kind].marks);
	}
	arena_deinit(&table->names);
}

void symtab_add(struct symtab *table, struct symbol symbol)
{
	size_t len = strlen(symbol.name);
	const char *version = strchr(symbol.name, '@');
	if (version && !symbol.verbatim && !str_eq(version, "@plt"))
		len = version - symbol.name;
	if (!len || !symbol.size)
		return;
	symbol.name = arena_strndup(&table->names, symbol.name, len);
	symbol.size = end_of(symbol.vaddr, symbol.size) - symbol.vaddr;
	vec_push(&table->symbols, symbol);
}

/* The name that a programmer is most likely to have written comes first. */
static int compare_aliases(const struct symbol *a, const struct symbol *b)
{
	if (a->rank != b->rank)
		return COMPARE(a->rank, b->rank);
	int order = COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));
	if (!order)
		order = COMPARE(strlen(a->name), strlen(b->name));
	return order ? order : strcmp(a->name, b->name);
}

const char *symtab_name_at(const struct symtab *table, uint64_t vaddr)
{
	const struct symbol *best = NULL;
	vec_for_each(symbol, &table->symbols)
		if (symbol->vaddr == vaddr && symbol->kind == SYMBOL_FUNCTION &&
		    (!best || compare_aliases(symbol, best) < 0))
			best = symbol;
	return best ? best->name : NULL;
}

/* Of those at one address, a symbol comes before those that it contains. */
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;
	if (a->kind != b->kind)
		return COMPARE(a->kind, b->kind);
	if (a->open_ended != b->open_ended)
		return COMPARE(a->open_ended, b->open_ended);
	return a->size != b->size ? COMPARE(b->size, a->size) : compare_aliases(a, b);
}

static void sort_symbols(struct symtab *table)
{
	vec_radix_sort(&table->symbols);
	struct symbol *symbols = table->symbols.at;
	for (size_t first = 0, end = 0; first < table->symbols.len; first = end) {
		while (end < table->symbols.len && symbols[end].vaddr == symbols[first].vaddr)
			end++;
		if (end - first > 1)
			qsort(symbols + first, end - first, sizeof(*symbols), compare_symbols);
	}
}

/* Drops aliases, and labels within a symbol that has a size. Ends the other labels. */
static void prune(struct symtab *table)
{
	struct symbol *symbols = table->symbols.at;
	size_t kept = 0, next = 0;
	uint64_t covered = 0;
	for (size_t i = 0; i < table->symbols.len; i++) {
		struct symbol symbol = symbols[i];
		while (next < table->symbols.len && symbols[next].vaddr <= symbol.vaddr)
			next++;
		if (symbol.open_ended && symbol.vaddr < covered)
			continue;
		if (symbol.open_ended && next < table->symbols.len)
			symbol.size = MIN(symbol.size, symbols[next].vaddr - symbol.vaddr);
		const struct symbol *last = kept ? &symbols[kept - 1] : NULL;
		if (last && last->vaddr == symbol.vaddr && last->size == symbol.size &&
		    last->kind == symbol.kind)
			continue;
		covered = MAX(covered, symbol.vaddr + symbol.size);
		symbols[kept++] = symbol;
	}
	table->symbols.len = kept;
}

static void begin_run(struct symtab_index *index, uint64_t start, uint32_t owner)
{
	if (index->starts.len && *vec_last(&index->starts) >= start) {
		*vec_last(&index->owners) = owner;
		return;
	}
	vec_push(&index->starts, start);
	vec_push(&index->owners, owner);
}

/* `open` is a stack of the symbols that have begun. Ends those that do not reach past `vaddr`. */
static void end_symbols(const struct symtab *table, struct symtab_index *index, u64_vec *open,
			uint64_t vaddr)
{
	while (open->len) {
		const struct symbol *inner = &table->symbols.at[*vec_last(open)];
		if (inner->vaddr + inner->size > vaddr)
			return;
		open->len--;
		begin_run(index, inner->vaddr + inner->size,
			  open->len ? *vec_last(open) : SYMBOL_NONE);
	}
}

/* Each mark's run has two more after it, which lookups read without checking. */
static void set_marks(struct symtab_index *index)
{
	enum { OUTLIERS = 16 };
	const uint64_t *starts = index->starts.at;
	size_t runs = index->starts.len, first = 0, last = runs - 3, margin = runs / OUTLIERS;
	index->marks.len = 0;
	if (runs < 4)
		return;
	/* A few symbols far from the rest, as a kernel has, must not spread the marks thin. */
	if ((starts[last] - starts[first]) / OUTLIERS > starts[last - margin] - starts[margin]) {
		first += margin;
		last -= margin;
	}
	uint64_t span = starts[last] - starts[first];
	index->base = starts[first];
	for (index->shift = 0; span >> index->shift > 3 * runs;)
		index->shift++;
	for (size_t mark = 0, run = first; mark <= span >> index->shift; mark++) {
		while (starts[run + 1] <= index->base + ((uint64_t)mark << index->shift))
			run++;
		vec_push(&index->marks, run);
	}
}

void symtab_index(struct symtab *table)
{
	sort_symbols(table);
	prune(table);
	for (size_t kind = 0; kind < ARRAY_LEN(table->by_kind); kind++) {
		struct symtab_index *index = &table->by_kind[kind];
		SCOPED(u64_vec_deinit) u64_vec open = { 0 };
		for (size_t i = 0; i < table->symbols.len; i++) {
			if (table->symbols.at[i].kind != kind)
				continue;
			end_symbols(table, index, &open, table->symbols.at[i].vaddr);
			begin_run(index, table->symbols.at[i].vaddr, i);
			vec_push(&open, i);
		}
		end_symbols(table, index, &open, UINT64_MAX);
		set_marks(index);
	}
}

uint32_t symtab_search(const struct symtab_index *index, uint64_t vaddr)
{
	uint64_t mark = (vaddr - index->base) >> index->shift;
	size_t first = 0, end = index->starts.len;
	if (!end)
		return SYMBOL_NONE;
	if (mark < index->marks.len) {
		first = index->marks.at[mark];
		end = mark + 1 < index->marks.len ? index->marks.at[mark + 1] + 1 : end;
	}
	size_t runs = first + count_up_to(index->starts.at + first, end - first, vaddr);
	return runs ? index->owners.at[runs - 1] : SYMBOL_NONE;
}

uint32_t symtab_find_span(const struct symtab *table, enum symbol_kind kind, uint64_t vaddr,
			  struct span *valid)
{
	const struct symtab_index *index = &table->by_kind[kind];
	size_t runs = count_up_to(index->starts.at, index->starts.len, vaddr);
	if (runs < index->starts.len)
		span_cut(valid, vaddr, index->starts.at[runs]);
	if (!runs)
		return SYMBOL_NONE;
	span_cut(valid, vaddr, index->starts.at[runs - 1]);
	return index->owners.at[runs - 1];
}
