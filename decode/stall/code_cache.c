#include "decode/stall/code_cache.h"

#include "decode/binary/unwind_table.h"

/* That is room for nearly a million instructions, as many as a compiler runs. */
enum { MOST_BYTES = 48 << 20, MOST_PLACES = 1 << 17 };

void code_cache_init(struct code_cache *cache)
{
	*cache = (struct code_cache){ 0 };
	rowmap_init(&cache->places, 2, 2);
	rowmap_init(&cache->functions, 2, 0);
}

void code_cache_deinit(struct code_cache *cache)
{
	vec_for_each(graph, &cache->graphs)
		graph_deinit(graph);
	vec_deinit(&cache->graphs);
	rowmap_deinit(&cache->places);
	rowmap_deinit(&cache->functions);
}

/* A function that cannot be read has an empty graph. */
static struct graph *graph_round(struct code_cache *cache, struct binary *binary, uint64_t vaddr)
{
	uint32_t symbol = symtab_find(binary_symtab(binary), SYMBOL_FUNCTION, vaddr);
	struct span span;
	if (symbol != SYMBOL_NONE)
		span.first = binary_symbol(binary, symbol)->vaddr;
	else if (!unwind_table_find(binary, vaddr, &span))
		return NULL;
	size_t index =
		rowmap_intern(&cache->functions, (uint64_t[]){ (uintptr_t)binary, span.first });
	if (index == cache->graphs.len) {
		struct disassembly function = { 0 };
		struct graph graph;
		error_free(disassembly_read(binary, symbol, vaddr, &function));
		graph_init(&graph, &function, binary);
		vec_push(&cache->graphs, graph);
		cache->size += graph.size;
	}
	return &cache->graphs.at[index];
}

/* One function may be larger than the limit, and is then not decoded anew for each sample. */
static bool is_full(const struct code_cache *cache)
{
	size_t largest = 0;
	if (cache->size > MOST_BYTES)
		vec_for_each(graph, &cache->graphs)
			largest = MAX(largest, graph->size);
	return cache->size - largest > MOST_BYTES || cache->places.len > MOST_PLACES;
}

struct graph_node *code_cache_find(struct code_cache *cache, struct binary *binary, uint64_t vaddr,
				   struct graph **graph)
{
	if (cache->lent)
		cache->size += cache->lent->size - cache->size_when_lent;
	cache->lent = NULL;
	const uint64_t key[] = { (uintptr_t)binary, vaddr };
	uint64_t *place = rowmap_get(&cache->places, key);
	if (!place) {
		if (is_full(cache)) {
			code_cache_deinit(cache);
			code_cache_init(cache);
		}
		struct graph *found = graph_round(cache, binary, vaddr);
		const struct graph_node *node = found ? graph_find(found, vaddr) : NULL;
		place = rowmap_at(&cache->places, key);
		if (node) {
			place[0] = 1 + (found - cache->graphs.at);
			place[1] = node - found->nodes.at;
		}
	}
	if (!place[0])
		return NULL;
	cache->lent = *graph = &cache->graphs.at[place[0] - 1];
	cache->size_when_lent = cache->lent->size;
	return &(*graph)->nodes.at[place[1]];
}
