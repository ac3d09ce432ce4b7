#include "decode/unwind/rule.h"

#include <dwarf.h>

#include "decode/binary/frame_table.h"
#include "decode/binary/vdso.h"

enum { MOST_RULES = 1 << 17, MOST_OPS = 1 << 18, LONGEST_EXPRESSION = 256 };

void rule_cache_init(struct rule_cache *cache)
{
	*cache = (struct rule_cache){ 0 };
	rowmap_init(&cache->places, 3, 0);
	rowmap_init(&cache->runtimes, 1, 1);
}

void rule_cache_deinit(struct rule_cache *cache)
{
	rowmap_deinit(&cache->places);
	rowmap_deinit(&cache->runtimes);
	vec_deinit(&cache->rules);
	vec_deinit(&cache->recipes);
	vec_deinit(&cache->ops);
	buffer_deinit(&cache->code);
}

/* Of operations that give a value, or the address of one. */
static struct recipe make_recipe(struct rule_cache *cache, const struct frame_abi *abi,
				 const Dwarf_Op *ops, size_t count, bool is_address)
{
	if (is_address && ops[count - 1].atom == DW_OP_stack_value) {
		is_address = false;
		count--;
	}
	struct recipe recipe = { .base = SLOT_NONE, .in_memory = is_address };
	if (count == 1 && ops->atom == DW_OP_regx)
		return (struct recipe){ .base = frame_abi_slot(abi, ops->number) };
	if (count == 1 && ops->atom == DW_OP_bregx) {
		recipe.base = frame_abi_slot(abi, ops->number);
		recipe.offset = (int64_t)ops->number2;
	} else if (ops->atom == DW_OP_call_frame_cfa &&
		   (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst))) {
		recipe.base = BASE_CFA;
		recipe.offset = count == 2 ? (int64_t)ops[1].number : 0;
	} else if (count && count <= LONGEST_EXPRESSION) {
		recipe.base = BASE_EXPRESSION;
		recipe.offset = (int64_t)cache->ops.len;
		recipe.op_count = count;
		for (size_t i = 0; i < count; i++)
			vec_push(&cache->ops, ops[i]);
	}
	return recipe;
}

enum column_state { COLUMN_UNDEFINED, COLUMN_SAME, COLUMN_CHANGED };

static enum column_state read_column(struct rule_cache *cache, const struct frame_abi *abi,
				     Dwarf_Frame *frame, int number, struct recipe *recipe)
{
	Dwarf_Op room[3], *ops;
	size_t count;
	*recipe = (struct recipe){ .base = SLOT_NONE };
	if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
		return COLUMN_CHANGED;
	if (!count)
		return ops ? COLUMN_UNDEFINED : COLUMN_SAME;
	*recipe = make_recipe(cache, abi, ops, count, true);
	return COLUMN_CHANGED;
}

static bool is_saved_in_frame(const struct recipe *recipe)
{
	return recipe->base == BASE_CFA && recipe->in_memory;
}

/* libdw calls some registers undefined that a table has merely not mentioned, so those count as
 * unchanged. */
static void read_registers(struct rule_cache *cache, const struct frame_abi *abi,
			   Dwarf_Frame *frame, int return_column, struct frame_rule *rule)
{
	rule->first = cache->recipes.len;
	bits_for_each(bit, abi->sampled_mask) {
		uint8_t slot = abi->sampled_slots[bit];
		int number = slot == SLOT_LINK_POWER ? abi->link_number : slot;
		struct recipe recipe;
		if (slot == SLOT_PC || number == return_column ||
		    read_column(cache, abi, frame, number, &recipe) != COLUMN_CHANGED ||
		    (slot == abi->stack_pointer && recipe.base == BASE_CFA && !recipe.in_memory &&
		     !recipe.offset))
			continue;
		recipe.slot = slot;
		vec_push(&cache->recipes, recipe);
		/* arm64's compilers count from the stack pointer even if they set the other. */
		if (slot == abi->frame_pointer && is_saved_in_frame(&recipe) &&
		    is_saved_in_frame(&rule->return_address) &&
		    (uint64_t)rule->return_address.offset - recipe.offset == abi->word) {
			rule->has_record = rule->cfa.base == slot || abi->link != SLOT_NONE;
			rule->record = recipe.offset;
		}
	}
	rule->count = cache->recipes.len - rule->first;
}

/* Frees the frame. */
static struct frame_rule read_frame(struct rule_cache *cache, const struct frame_abi *abi,
				    Dwarf_Frame *frame)
{
	SCOPED(free_ptr) Dwarf_Frame *owned = frame;
	struct frame_rule rule = { .kind = RULE_RECIPES };
	Dwarf_Op *ops;
	size_t count;
	int column = dwarf_frame_info(owned, NULL, NULL, &rule.is_signal);
	if (column < 0 || dwarf_frame_cfa(frame, &ops, &count) != 0 || !count)
		return (struct frame_rule){ .kind = RULE_NONE };
	rule.cfa = make_recipe(cache, abi, ops, count, false);
	enum column_state state = read_column(cache, abi, frame, column, &rule.return_address);
	if (state == COLUMN_UNDEFINED)
		return (struct frame_rule){ .kind = RULE_OUTERMOST };
	if (state == COLUMN_SAME && frame_abi_slot(abi, column) != SLOT_PC)
		rule.return_address.base = frame_abi_slot(abi, column);
	read_registers(cache, abi, frame, column, &rule);
	return rule;
}

struct frame_rule rule_after_call(const struct frame_abi *abi, size_t pushes)
{
	struct frame_rule rule = { RULE_RECIPES, .cfa.base = abi->stack_pointer,
				   .return_address.base = abi->link };
	if (abi->link == SLOT_NONE) {
		rule.cfa.offset = (int64_t)((1 + pushes) * abi->word);
		rule.return_address = (struct recipe){ .base = BASE_CFA,
						       .in_memory = true,
						       .offset = -abi->word };
	}
	return rule;
}

/* The address may be that of either instruction, or the one before, as for any return address. */
static bool is_signal_return(struct rule_cache *cache, const struct signal_return *known,
			     struct binary *binary, uint64_t vaddr)
{
	size_t size = known->code_size;
	return size && vaddr >= size &&
	       binary_read(binary, vaddr - size, 2 * size + 1, &cache->code) &&
	       memmem(cache->code.data, cache->code.len, known->code, size);
}

static struct frame_rule signal_rule(struct rule_cache *cache, const struct frame_abi *abi)
{
	const struct signal_return *known = &abi->signal_return;
	struct frame_rule rule = { RULE_RECIPES, .is_signal = true, .first = cache->recipes.len };
	for (size_t i = 0; i < known->count; i++) {
		struct recipe recipe = { known->slots[i], abi->stack_pointer, .in_memory = true,
					 .offset = (int64_t)(known->context + i * abi->word) };
		if (recipe.slot == SLOT_PC)
			rule.return_address = recipe;
		else if (recipe.slot == abi->stack_pointer)
			rule.cfa = recipe;
		else
			vec_push(&cache->recipes, recipe);
	}
	rule.count = cache->recipes.len - rule.first;
	return rule;
}

/* V8 links its interpreter and built-in functions into the binary, without tables. They keep the
 * frame pointer, as the code that it generates does. */
static bool has_v8(struct rule_cache *cache, struct binary *binary)
{
	uint64_t key = (uintptr_t)binary;
	if (!rowmap_get(&cache->runtimes, &key)) {
		bool found = false;
		vec_for_each(symbol, &binary_symtab(binary)->symbols)
			found = found || str_starts(symbol->name, "_ZN2v87Isolate");
		*rowmap_at(&cache->runtimes, &key) = found;
	}
	return *rowmap_get(&cache->runtimes, &key);
}

/* POWER's linkers put theirs among the functions. */
static bool is_named_as_stub(struct binary *binary, uint64_t vaddr)
{
	uint32_t symbol = symtab_find(binary_symtab(binary), SYMBOL_FUNCTION, vaddr);
	const char *name = symbol == SYMBOL_NONE ? "" : binary_symbol(binary, symbol)->name;
	return str_ends(name, "@plt") || strstr(name, ".plt_") || strstr(name, ".long_branch.");
}

static bool is_past_frame_setup(struct rule_cache *cache, const struct frame_abi *abi,
				struct binary *binary, uint64_t vaddr)
{
	enum { SETUP_BYTES = 8 };
	uint32_t symbol = symtab_find(binary_symtab(binary), SYMBOL_FUNCTION, vaddr);
	uint64_t start = symbol == SYMBOL_NONE ? vaddr : binary_symbol(binary, symbol)->vaddr;
	return abi->sets_frame_pointer && vaddr > start &&
	       binary_read(binary, start, SETUP_BYTES, &cache->code) &&
	       abi->sets_frame_pointer(cache->code.data);
}

static struct frame_rule make_rule(struct rule_cache *cache, const struct frame_abi *abi,
				   struct binary *binary, uint64_t vaddr)
{
	struct frame_table *table = frame_table_lock(binary);
	struct frame_facts facts = frame_table_facts(table, vaddr);
	bool fits = facts.elf_machine == abi->elf_machine;
	Dwarf_Frame *eh = fits ? frame_table_find_eh(table, vaddr) : NULL;
	Dwarf_Frame *frame = eh || (facts.elf_machine && !fits) || facts.in_stub
				     ? eh
				     : frame_table_find_debug(table, vaddr);
	struct frame_rule rule = frame ? read_frame(cache, abi, frame) : (struct frame_rule){ 0 };
	frame_table_unlock(table);

	rule.is_go = facts.is_go && !eh && !facts.in_stub;
	if (!fits)
		return rule.kind ? rule : (struct frame_rule){ .kind = RULE_NO_FILE };
	/* Where arm64's vDSO has a table for it, that leaves the interrupted function out. */
	if ((!eh || (rule.is_signal && binary_is_vdso(binary))) &&
	    is_signal_return(cache, &abi->signal_return, binary, vaddr))
		return signal_rule(cache, abi);
	if (rule.kind)
		return rule;
	if (facts.in_stub || (abi->link != SLOT_NONE && is_named_as_stub(binary, vaddr)))
		return rule_after_call(abi, facts.stub_pushes);
	if (rule.is_go || (binary_is_vdso(binary) && abi->frame_pointer != SLOT_NONE) ||
	    is_past_frame_setup(cache, abi, binary, vaddr))
		rule.kind = RULE_POINTER;
	else if (facts.at_entry)
		rule.kind = RULE_OUTERMOST;
	else
		rule.kind = has_v8(cache, binary) ? RULE_POINTER : RULE_NONE;
	return rule;
}

const struct frame_rule *rule_find(struct rule_cache *cache, const struct frame_abi *abi,
				   struct binary *binary, uint64_t vaddr)
{
	if (cache->rules.len == MOST_RULES || cache->ops.len > MOST_OPS) {
		rowmap_clear(&cache->places);
		cache->generation++;
		cache->rules.len = cache->recipes.len = cache->ops.len = 0;
	}
	const uint64_t key[] = { (uintptr_t)binary, vaddr, abi->elf_machine };
	size_t index = rowmap_intern_n(&cache->places, key, ARRAY_LEN(key));
	if (index == cache->rules.len)
		vec_push(&cache->rules, make_rule(cache, abi, binary, vaddr));
	return &cache->rules.at[index];
}
