#include "decode/heap/tail_call.h"

#include "base/rowmap.h"
#include "decode/code/callee.h"
#include "decode/name/heap_wrapper.h"

enum { MOST_JUMPS = 4, MOST_FUNCTIONS = 64 /* that are read for one call */ };

#define POOL "[pool]"

struct tail_calls {
	struct binary_set *set;
	struct callees *callees; /* NULL if the trace has the answers */
	struct sideband *found;
	struct strset functions;
	struct rowmap known; /* the call's binary and address, the inner function -> first, count */
	site_vec jumps;
};

static uint32_t binary_named(const struct binary_set *set, const char *path, const char *build_id)
{
	for (uint32_t id = 0; id < binary_set_count(set); id++) {
		const struct binary *binary = binary_set_get(set, id);
		if (str_eq(binary_build_id(binary), build_id) &&
		    (*build_id || str_eq(binary_path(binary), path)))
			return id;
	}
	return SITE_NONE;
}

static uint64_t *range_of(struct tail_calls *tails, struct site call, const char *inner)
{
	return rowmap_at(&tails->known,
			 (uint64_t[]){ call.binary, call.vaddr,
				       strset_id(&tails->functions, inner, strlen(inner)) });
}

static void take_saved(struct tail_calls *tails, const struct saved_tail_call *row)
{
	struct site call = { binary_named(tails->set, row->path, row->build_id),
			     .vaddr = row->vaddr };
	struct site jump = { binary_named(tails->set, row->jump_path, row->jump_build_id),
			     .vaddr = row->jump };
	uint64_t *range = range_of(tails, call, row->inner);
	if (!range[1])
		range[0] = tails->jumps.len;
	if (jump.binary == SITE_NONE || range[1] != row->depth || range[1] == MOST_JUMPS ||
	    range[0] + range[1] != tails->jumps.len)
		return;
	jump.symbol = symtab_find(binary_symtab(binary_set_get(tails->set, jump.binary)),
				  SYMBOL_FUNCTION, jump.vaddr);
	vec_push(&tails->jumps, jump);
	range[1]++;
}

struct tail_calls *tail_calls_create(const struct sideband *sideband, struct binary_set *set,
				     struct sideband *found)
{
	struct tail_calls *tails = xmalloc(sizeof(*tails));
	*tails = (struct tail_calls){ set, sideband->segments.len ? NULL : callees_create(set),
				      .found = found };
	rowmap_init(&tails->known, 3, 2);
	vec_for_each(row, &sideband->tail_calls)
		take_saved(tails, row);
	return tails;
}

void tail_calls_destroy(struct tail_calls *tails)
{
	if (!tails)
		return;
	callees_destroy(tails->callees);
	strset_deinit(&tails->functions);
	rowmap_deinit(&tails->known);
	vec_deinit(&tails->jumps);
	free(tails);
}

struct search {
	struct tail_calls *tails;
	const char *inner; /* as in a saved row */
	unsigned functions;
};

static bool is_goal(const struct search *search, struct callee callee)
{
	if (!*search->inner || str_eq(search->inner, POOL))
		return wrapper_function(callee.name, "") == WRAPPER_ALLOCATOR ||
		       str_starts(callee.name, "mmap") || str_eq(callee.name, "mremap");
	size_t len = strlen(callee.name);
	return len && str_starts(search->inner, callee.name) &&
	       (!search->inner[len] || str_starts(search->inner + len, ".cold"));
}

static bool read_code(struct tail_calls *tails, struct site site, struct disassembly *function)
{
	if (site.binary == SITE_NONE)
		return false;
	struct binary *binary = binary_set_get(tails->set, site.binary);
	if (!wrapper_binary(binary_path(binary)))
		error_free(disassembly_read(binary, site.symbol, site.vaddr, function));
	return function->bytes.len;
}

/* Whether the function may lead to the goal. Appends the jumps that it certainly takes. */
static bool find_jumps(struct search *search, struct callee callee, size_t depth, site_vec *jumps)
{
	if (is_goal(search, callee))
		return true;
	SCOPED(disassembly_deinit) struct disassembly function = { 0 };
	if (depth == MOST_JUMPS || search->functions++ >= MOST_FUNCTIONS ||
	    !read_code(search->tails, callee.entry, &function) ||
	    function.vaddr != callee.entry.vaddr)
		return false;
	disassembly_decode(&function);
	struct site jump = callee.entry;
	size_t ways = 0, first = jumps->len;
	/* A pool's function may have any name. One that can return by itself is taken for it. */
	vec_for_each(instruction, &function.instructions)
		if (instruction->kind == INSN_RETURN && str_eq(search->inner, POOL))
			return false;
	vec_for_each(instruction, &function.instructions) {
		if (!is_tail_call(search->tails->callees, jump.binary, &function, instruction))
			continue;
		struct callee next = callee_of(search->tails->callees, jump.binary, instruction);
		/* A jump through a pointer may lead anywhere, and so may one into a runtime. */
		bool blind = next.entry.binary == SITE_NONE &&
			     (!*next.name || wrapper_function(next.name, "") == WRAPPER_ALLOCATOR);
		if (!find_jumps(search, next, depth + 1, jumps) && !blind)
			continue;
		jump.vaddr = ways++ ? function.vaddr : instruction->vaddr + instruction->length - 1;
	}
	if (ways != 1)
		jumps->len = first;
	if (ways)
		vec_push(jumps, jump);
	return ways;
}

/* Decodes no more than the call: those that lead to a known function have one of few lengths. */
static struct callee find_callee(struct tail_calls *tails, struct site call)
{
	static const uint8_t lengths[] = { 5, 6, 4 };
	SCOPED(disassembly_deinit) struct disassembly function = { 0 };
	bool readable = read_code(tails, call, &function);
	for (size_t i = 0; readable && i < ARRAY_LEN(lengths); i++) {
		struct insn instruction;
		uint64_t start = call.vaddr + 1 - lengths[i];
		if (start - function.vaddr >= function.bytes.len ||
		    lengths[i] % function.set->shortest)
			continue;
		disassembly_decode_at(&function, start, &instruction);
		if (instruction.kind == INSN_CALL && instruction.length == lengths[i])
			return callee_of(tails->callees, call.binary, &instruction);
	}
	return (struct callee){ { .binary = SITE_NONE }, "" };
}

static void save(struct tail_calls *tails, struct site call, const char *inner, size_t first)
{
	struct sideband *out = tails->found;
	const struct binary *from = binary_set_get(tails->set, call.binary);
	for (size_t i = first; out && i < tails->jumps.len; i++) {
		const struct binary *to = binary_set_get(tails->set, tails->jumps.at[i].binary);
		vec_push(&out->tail_calls,
			 (struct saved_tail_call){ sideband_keep(out, binary_path(from)),
						   sideband_keep(out, binary_build_id(from)),
						   call.vaddr, sideband_keep(out, inner), i - first,
						   sideband_keep(out, binary_path(to)),
						   sideband_keep(out, binary_build_id(to)),
						   tails->jumps.at[i].vaddr });
	}
}

void tail_calls_find(struct tail_calls *tails, struct site call, const struct site *inner,
		     enum allocation_kind kind, site_vec *jumps)
{
	struct search search = { tails, .inner = kind >= ALLOCATION_CARVED ? POOL : "" };
	if (inner && inner->symbol == SITE_NONE)
		return;
	if (inner)
		search.inner =
			binary_symbol(binary_set_get(tails->set, inner->binary), inner->symbol)
				->name;
	size_t known = tails->known.len;
	uint64_t *range = range_of(tails, call, search.inner);
	if (tails->known.len > known && tails->callees) {
		range[0] = tails->jumps.len;
		find_jumps(&search, find_callee(tails, call), 0, &tails->jumps);
		range[1] = tails->jumps.len - range[0];
		save(tails, call, search.inner, range[0]);
	}
	for (size_t i = 0; i < range[1]; i++)
		vec_push(jumps, tails->jumps.at[range[0] + i]);
}
