#include "decode/unwind/walk.h"

#include <elf.h>

#include "decode/arch/arch.h"
#include "decode/binary/vdso.h"

/* No kernel puts a part of a signature in these. */
#define UNSIGNED_BITS (BIT(39) - 1)

enum {
	MOST_FRAMES = 4096,
	KERNEL_DEPTH = 120, /* a chain that is longer may have met kernel.perf_event_max_stack */
	LONGEST_INSTRUCTION = 15,
};

struct code_place walk_locate(const struct walk *walk, uint64_t address)
{
	return walk->unwinder->locate(walk->unwinder->context, walk->pid, walk->time, address);
}

void walk_find_rule(struct walk *walk)
{
	const struct code_place *place = &walk->place;
	if (place->kind == CODE_IMAGE)
		walk->rule =
			*rule_find(&walk->unwinder->rules, walk->abi, place->binary, place->vaddr);
	else
		walk->rule =
			(struct frame_rule){ .kind = place->kind == CODE_GENERATED ? RULE_POINTER
										   : RULE_NO_FILE };
}

/* Sets the place and its rule. False, with neither changed, if no code is there. */
static bool go_to(struct walk *walk, uint64_t address)
{
	struct unwinder *unwinder = walk->unwinder;
	struct recent_place *recent =
		&unwinder->recent[hash_mix(walk->pid, address) % RECENT_PLACES];
	if (recent->address == address && recent->pid == walk->pid && recent->abi == walk->abi &&
	    recent->generation == unwinder->rules.generation &&
	    span_has(recent->place.lasting, walk->time)) {
		walk->place = recent->place;
		walk->rule = recent->rule;
		return true;
	}
	struct code_place place = walk_locate(walk, address);
	if (!place.kind)
		return false;
	walk->place = place;
	walk_find_rule(walk);
	if (walk->place.lasting.last)
		*recent = (struct recent_place){ address,   walk->pid,	 unwinder->rules.generation,
						 walk->abi, walk->place, walk->rule };
	return true;
}

bool walk_enter(struct walk *walk, uint64_t pc, bool interrupted)
{
	/* A signature starts where addresses end, which depends on how the kernel was built. */
	static const uint8_t address_bits[] = { 48, 47, 42, 39 };
	for (size_t i = 0; !go_to(walk, pc - !interrupted); i++) {
		if (!walk->abi->signs_returns || i == ARRAY_LEN(address_bits))
			return false;
		pc &= BIT(address_bits[i]) - 1;
	}
	walk->interrupted = interrupted;
	frame_set_register(&walk->registers, SLOT_PC, pc);
	/* Readers look one byte before each caller's address, where a call would be. */
	vec_push(&walk->unwinder->frames, pc + (interrupted || walk->rule.is_signal));
	return true;
}

static inline bool follow(struct walk *walk, const struct recipe *recipe, const uint64_t *cfa,
			  uint64_t *value)
{
	return recipe_follow(&walk->unwinder->rules, recipe, &walk->registers, cfa, &walk->memory,
			     value);
}

/* After a step by frame pointer, arm64's stack pointer is not known. */
static bool find_cfa(struct walk *walk, uint64_t *cfa)
{
	if (follow(walk, &walk->rule.cfa, NULL, cfa))
		return true;
	if (!walk->rule.has_record ||
	    !frame_register(&walk->registers, walk->abi->frame_pointer, cfa))
		return false;
	*cfa -= walk->rule.record;
	return true;
}

static bool step_by_recipes(struct walk *walk, uint64_t *pc)
{
	const struct frame_abi *abi = walk->abi;
	const struct frame_rule *rule = &walk->rule;
	uint64_t cfa, stack_pointer;
	if (!find_cfa(walk, &cfa) || !follow(walk, &rule->return_address, &cfa, pc))
		return false;
	if (!rule->is_signal &&
	    frame_register(&walk->registers, abi->stack_pointer, &stack_pointer) &&
	    cfa < stack_pointer + !walk->interrupted)
		return false;
	const struct recipe *recipes = walk->unwinder->rules.recipes.at;
	uint64_t restored = 0, lost = abi->link == SLOT_NONE ? 0 : BIT(abi->link);
	uint64_t values[SLOT_COUNT];
	for (size_t i = rule->first; i < rule->first + rule->count; i++) {
		walk->memory.missed = UINT64_MAX;
		if (follow(walk, &recipes[i], &cfa, &values[recipes[i].slot]))
			restored |= BIT(recipes[i].slot);
		/* x86's tables go on saying where a register was, after it has been popped. */
		else if (abi->link != SLOT_NONE || walk->memory.missed >= walk->memory.start)
			lost |= BIT(recipes[i].slot);
	}
	walk->memory.missed = 0;
	frame_set_register(&walk->registers, abi->stack_pointer, cfa);
	walk->registers.known &= ~lost;
	bits_for_each(slot, restored)
		frame_set_register(&walk->registers, slot, values[slot]);
	return true;
}

static bool step_by_pointer(struct walk *walk, uint64_t *pc)
{
	const struct frame_abi *abi = walk->abi;
	uint64_t record, next, stack_pointer = 0;
	frame_register(&walk->registers, abi->stack_pointer, &stack_pointer);
	if (!frame_register(&walk->registers, abi->frame_pointer, &record) || record % abi->word ||
	    (record < stack_pointer && !walk->rule.is_go) ||
	    !frame_load(&walk->memory, record, &next) ||
	    !frame_load(&walk->memory, record + abi->word, pc) || next == record)
		return false;
	walk->registers.known = 0;
	frame_set_register(&walk->registers, abi->frame_pointer, next);
	if (abi->link == SLOT_NONE)
		frame_set_register(&walk->registers, abi->stack_pointer, record + 2 * abi->word);
	return true;
}

/* Whether the frame pointer points to the current frame's own record. Go's is on top of the frame
 * on x86, and just below it on arm64. */
static bool is_framed(struct walk *walk)
{
	const struct frame_abi *abi = walk->abi;
	const struct frame_rule *rule = &walk->rule;
	uint64_t record, cfa;
	if (!frame_register(&walk->registers, abi->frame_pointer, &record))
		return false;
	if (rule->kind == RULE_POINTER || (rule->is_go && !walk->interrupted))
		return true;
	if (!(rule->has_record || rule->is_go) || !find_cfa(walk, &cfa))
		return false;
	if (!rule->is_go)
		return record == cfa + rule->record;
	return record == (abi->link == SLOT_NONE
				  ? cfa - 2 * abi->word
				  : walk->registers.value[abi->stack_pointer] - abi->word);
}

/* Go changes stacks behind its tables' back, so they serve only where frame pointers cannot. */
static bool goes_by_pointer(struct walk *walk)
{
	if (walk->rule.kind == RULE_POINTER)
		return true;
	return walk->rule.is_go && is_framed(walk) &&
	       (walk->abi->link == SLOT_NONE || walk->return_count);
}

/* Where the direct call before a return address goes, in that binary; or 0. */
static uint64_t callee_before(struct walk *walk, struct code_place place)
{
	enum { CALL_BYTES = 8 };
	struct unwinder *unwinder = walk->unwinder;
	uint64_t *known =
		rowmap_at(&unwinder->callees, (uint64_t[]){ (uintptr_t)place.binary, place.vaddr });
	if (!*known)
		*known = 1 + (binary_read(place.binary, place.vaddr - CALL_BYTES, CALL_BYTES,
					  &unwinder->code)
				      ? walk->abi->call_target(unwinder->code.data, place.vaddr)
				      : 0);
	return *known - 1;
}

/* A function without tables has no frame yet, or any more, if the return address is where the call
 * left it. That shows if the call is a direct one to this very function. */
static bool is_as_called(struct walk *walk)
{
	const struct frame_abi *abi = walk->abi;
	struct frame_rule rule = rule_after_call(abi, 0);
	uint64_t cfa, pc, record, saved;
	if (walk->place.kind != CODE_IMAGE || !abi->call_target ||
	    !follow(walk, &rule.cfa, NULL, &cfa) || !follow(walk, &rule.return_address, &cfa, &pc))
		return false;
	/* A link register keeps its value when it is saved. */
	if (abi->link != SLOT_NONE &&
	    (walk->rule.kind != RULE_POINTER ||
	     !frame_register(&walk->registers, abi->frame_pointer, &record) ||
	     !frame_load(&walk->memory, record + abi->word, &saved) || saved == pc))
		return false;
	struct binary *binary = walk->place.binary;
	struct code_place caller = walk_locate(walk, pc);
	uint32_t symbol = symtab_find(binary_symtab(binary), SYMBOL_FUNCTION, walk->place.vaddr);
	return caller.binary == binary && symbol != SYMBOL_NONE &&
	       callee_before(walk, caller) == binary_symbol(binary, symbol)->vaddr;
}

bool walk_is_in_vdso_leaf(struct walk *walk)
{
	const struct frame_abi *abi = walk->abi;
	uint64_t link, record, saved = walk->return_count ? walk->returns[0] : 0;
	if (walk->rule.kind != RULE_POINTER ||
	    !frame_register(&walk->registers, abi->link, &link) ||
	    !binary_is_vdso(walk->place.binary))
		return false;
	if (frame_register(&walk->registers, abi->frame_pointer, &record))
		frame_load(&walk->memory, record + abi->word, &saved);
	/* The vDSO calls nothing outside, so such an address is its caller's. */
	return (link ^ saved) & UNSIGNED_BITS &&
	       walk_locate(walk, link & (BIT(48) - 1)).binary != walk->place.binary;
}

/* The index in `returns` of the current frame's, if the kernel came by its record. */
static bool find_in_kernel_chain(struct walk *walk, size_t *index)
{
	const uint64_t address_mask = walk->abi->signs_returns ? UNSIGNED_BITS : UINT64_MAX;
	if (!walk->return_count || !is_framed(walk))
		return false;
	struct frame_memory memory = walk->memory;
	uint64_t record = walk->first_record, pc;
	for (*index = 0; record != walk->registers.value[walk->abi->frame_pointer]; ++*index)
		if (*index == walk->return_count ||
		    !frame_load(&memory, record + walk->abi->word, &pc) ||
		    (pc ^ walk->returns[*index]) & address_mask ||
		    !frame_load(&memory, record, &record))
			return false;
	return *index || !walk->is_late;
}

/* Returns whether that got to the outermost frame. */
static bool follow_kernel_chain(struct walk *walk, size_t index)
{
	const struct frame_rule *rule = &walk->rule;
	for (; index < walk->return_count; index++) {
		if (!walk_enter(walk, walk->returns[index], false))
			return false;
		if (rule->kind == RULE_OUTERMOST)
			return true;
		if (rule->kind != RULE_POINTER && !rule->has_record && !rule->is_go)
			return false;
	}
	return rule->is_go && walk->return_count < KERNEL_DEPTH;
}

static enum chain_end after_failed_step(struct walk *walk, bool by_pointer)
{
	enum { LARGEST_FRAME = 1 << 20 };
	const struct frame_memory *memory = &walk->memory;
	bool beyond = memory->copy.size && memory->copy.size == memory->copy.room &&
		      memory->missed - memory->start < LARGEST_FRAME;
	enum chain_end end = beyond			       ? END_COPY
			     : by_pointer && !walk->rule.is_go ? END_TABLES
							       : END_STACK;
	size_t index;
	return find_in_kernel_chain(walk, &index) && follow_kernel_chain(walk, index) ? END_WHOLE
										      : end;
}

/* On POWER that needs no tables, and no register that a leaf has saved below the stack pointer. */
static void prefer_back_chain(struct walk *walk)
{
	const struct frame_abi *abi = walk->abi;
	if (!abi->back_chain_return || walk->interrupted || walk->rule.is_signal ||
	    walk->rule.kind == RULE_OUTERMOST)
		return;
	if (walk->rule.kind != RULE_RECIPES)
		walk->rule = (struct frame_rule){
			RULE_RECIPES, .return_address = { .base = BASE_CFA,
							  .in_memory = true,
							  .offset = abi->back_chain_return }
		};
	walk->rule.cfa = (struct recipe){ .base = abi->stack_pointer, .in_memory = true };
}

static enum chain_end walk_outwards(struct walk *walk)
{
	const struct frame_abi *abi = walk->abi;
	for (size_t depth = 0; depth < MOST_FRAMES; depth++) {
		uint64_t pc, record;
		prefer_back_chain(walk);
		uint8_t kind = walk->rule.kind;
		if (kind == RULE_POINTER && walk_is_in_vdso_leaf(walk)) {
			walk->registers.known &= BIT(abi->frame_pointer);
			if (!walk_enter(walk, walk->registers.value[abi->link], false))
				return END_STACK;
			continue;
		}
		if (walk->interrupted && (kind == RULE_NONE || kind == RULE_POINTER) &&
		    is_as_called(walk))
			walk->rule = rule_after_call(abi, 0);
		else if (kind == RULE_OUTERMOST)
			return END_WHOLE;
		else if (kind == RULE_NONE || kind == RULE_NO_FILE)
			return kind == RULE_NONE ? END_TABLES : END_BINARY;
		bool by_pointer = goes_by_pointer(walk), is_go = walk->rule.is_go;
		if (by_pointer && is_go &&
		    frame_register(&walk->registers, abi->frame_pointer, &record) && !record)
			return END_WHOLE;
		walk->memory.missed = 0;
		if (!(by_pointer ? step_by_pointer(walk, &pc) : step_by_recipes(walk, &pc)))
			return after_failed_step(walk, by_pointer);
		/* Where there is a link register, a thread may start with a 0 in it. */
		if (!pc && !by_pointer && abi->link != SLOT_NONE && !walk->interrupted)
			return END_WHOLE;
		if (!walk_enter(walk, pc, walk->rule.is_signal))
			return by_pointer && !is_go ? END_TABLES : END_STACK;
	}
	return END_STACK;
}

/* Makes the place and the registers agree, as the latter are those after the instruction. False
 * after a return, which has left the function. */
static bool pass_instruction(struct walk *walk)
{
	struct unwinder *unwinder = walk->unwinder;
	const struct instruction_set *set = unwinder->arch->instruction_set;
	struct code_place *place = &walk->place;
	if (place->kind != CODE_IMAGE || !set || !set->outline ||
	    walk->abi->word != sizeof(uint64_t))
		return true;
	uint64_t *known = rowmap_at(&unwinder->instructions,
				    (uint64_t[]){ (uintptr_t)place->binary, place->vaddr });
	for (size_t size = LONGEST_INSTRUCTION; size && !known[1]; size--) {
		struct insn_outline outline;
		if (!binary_read(place->binary, place->vaddr, size, &unwinder->code))
			continue;
		bool valid = set->outline(unwinder->code.data, size, place->vaddr, &outline);
		known[0] = valid ? outline.kind : INSN_INVALID;
		known[1] = valid ? outline.length : 1;
	}
	if (known[0] == INSN_CALL)
		walk->registers.value[walk->abi->stack_pointer] += walk->abi->word;
	else if (known[0] != INSN_JUMP && known[0] != INSN_CONDITIONAL_JUMP &&
		 known[0] != INSN_INVALID)
		place->vaddr += known[1];
	walk_find_rule(walk);
	return known[0] != INSN_RETURN;
}

/* A system call may be its function's last instruction. And a recorder of 64 bits does not have the
 * vDSO through which i386 makes them, after three pushes. */
static void mend_system_call(struct walk *walk)
{
	if (walk->rule.kind == RULE_NONE) {
		walk->place.vaddr--;
		walk_find_rule(walk);
	} else if (walk->rule.kind == RULE_NO_FILE && walk->abi->elf_machine == EM_386 &&
		   binary_is_vdso(walk->place.binary)) {
		walk->rule = rule_after_call(walk->abi, 3);
		frame_load(&walk->memory, walk->memory.start,
			   &walk->registers.value[walk->abi->frame_pointer]);
	}
}

enum chain_end walk_stack(struct walk *walk, bool is_past_instruction)
{
	walk->interrupted = true;
	if (!go_to(walk, walk->registers.value[SLOT_PC]) ||
	    !frame_register(&walk->registers, walk->abi->stack_pointer, &walk->memory.start) ||
	    (is_past_instruction && !pass_instruction(walk)))
		return END_STACK;
	frame_register(&walk->registers, walk->abi->frame_pointer, &walk->first_record);
	if (walk->in_kernel)
		mend_system_call(walk);
	return walk_outwards(walk);
}
