#include "decode/unwind/unwind.h"

#include <elf.h>
#include <linux/perf_event.h>

#include "decode/arch/arch.h"
#include "decode/binary/vdso.h"
#include "decode/unwind/rule.h"

enum {
	MOST_FRAMES = 4096,
	KERNEL_DEPTH = 120, /* a chain that is longer may have met kernel.perf_event_max_stack */
	LONGEST_INSTRUCTION = 15,
};

struct unwinder {
	const struct arch *arch;
	bool big_endian;
	locate_fn *locate;
	void *context;
	struct rule_cache rules;
	struct buffer code;
	struct rowmap instructions; /* binary, vaddr -> its kind, its length */
	struct rowmap callees;	    /* binary, a return address -> 1 + what was called */
	u64_vec frames, ends;
};

/* One sample on its way from the innermost frame outwards. */
struct walk {
	struct unwinder *unwinder;
	const struct frame_abi *abi;
	uint64_t pid, time;
	bool in_kernel;
	struct frame_memory memory;
	struct frame_registers registers;
	/* The kernel's chain: the return addresses of the records from `first_record` on. */
	const uint64_t *returns;
	size_t return_count;
	uint64_t first_record;
	bool chain_in_doubt; /* it may have started from other registers */

	bool interrupted; /* the frame's pc is no return address */
	struct code_place place;
	struct frame_rule rule;
};

enum register_time register_time_of(const struct machine *machine, const struct event *event)
{
	const char *cpuid = machine->cpuid ?: "";
	if (event->provenance != FROM_HARDWARE || arch_of(machine)->sampler != SAMPLER_INTEL)
		return REGISTERS_AT_IP;
	if (str_starts(event->pmu ?: "", "ibs_") ||
	    (event->precise_ip &&
	     (str_starts(cpuid, "AuthenticAMD") || str_starts(cpuid, "Hygon"))))
		return REGISTERS_AT_INTERRUPT;
	return event->precise_ip >= 2 ? REGISTERS_AFTER_IP : REGISTERS_AT_IP;
}

struct unwinder *unwinder_create(const struct machine *machine, locate_fn *locate, void *context)
{
	struct unwinder *unwinder = xcalloc(1, sizeof(*unwinder));
	*unwinder = (struct unwinder){ .arch = arch_of(machine),
				       .big_endian = machine->big_endian,
				       .locate = locate,
				       .context = context };
	rule_cache_init(&unwinder->rules);
	rowmap_init(&unwinder->instructions, 2, 2);
	rowmap_init(&unwinder->callees, 2, 1);
	return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	rule_cache_deinit(&unwinder->rules);
	buffer_deinit(&unwinder->code);
	rowmap_deinit(&unwinder->instructions);
	rowmap_deinit(&unwinder->callees);
	vec_deinit(&unwinder->frames);
	vec_deinit(&unwinder->ends);
	free(unwinder);
}

static struct code_place locate(const struct walk *walk, uint64_t address)
{
	return walk->unwinder->locate(walk->unwinder->context, walk->pid, walk->time, address);
}

static void find_rule(struct walk *walk)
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

/* Makes it the current frame's pc, and adds it to the chain. False if no code is there. */
static bool enter(struct walk *walk, uint64_t pc, bool interrupted)
{
	/* A signature starts where addresses end, which depends on how the kernel was built. */
	static const uint8_t address_bits[] = { 48, 47, 42, 39 };
	walk->place = locate(walk, pc - !interrupted);
	for (size_t i = 0;
	     walk->abi->signs_returns && !walk->place.kind && i < ARRAY_LEN(address_bits); i++) {
		pc &= BIT(address_bits[i]) - 1;
		walk->place = locate(walk, pc - !interrupted);
	}
	if (!walk->place.kind)
		return false;
	walk->interrupted = interrupted;
	frame_set_register(&walk->registers, SLOT_PC, pc);
	find_rule(walk);
	/* Readers look one byte before each caller's address, where a call would be. */
	vec_push(&walk->unwinder->frames, pc + (interrupted || walk->rule.is_signal));
	return true;
}

static bool follow(struct walk *walk, const struct recipe *recipe, const uint64_t *cfa,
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
	uint64_t cfa, stack_pointer, value;
	if (!find_cfa(walk, &cfa) || !follow(walk, &rule->return_address, &cfa, pc))
		return false;
	if (!rule->is_signal &&
	    frame_register(&walk->registers, abi->stack_pointer, &stack_pointer) &&
	    cfa < stack_pointer + !walk->interrupted)
		return false;
	struct frame_registers caller = walk->registers;
	frame_set_register(&caller, abi->stack_pointer, cfa);
	if (abi->link != SLOT_NONE)
		caller.known &= ~BIT(abi->link);
	for (size_t i = 0; i < rule->count; i++) {
		const struct recipe *recipe = &walk->unwinder->rules.recipes.at[rule->first + i];
		walk->memory.missed = UINT64_MAX;
		if (follow(walk, recipe, &cfa, &value))
			frame_set_register(&caller, recipe->slot, value);
		/* x86's tables go on saying where a register was, after it has been popped. */
		else if (abi->link != SLOT_NONE || walk->memory.missed >= walk->memory.start)
			caller.known &= ~BIT(recipe->slot);
	}
	walk->memory.missed = 0;
	walk->registers = caller;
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
	struct code_place caller = locate(walk, pc);
	uint32_t symbol = symtab_find(binary_symtab(binary), SYMBOL_FUNCTION, walk->place.vaddr);
	return caller.binary == binary && symbol != SYMBOL_NONE &&
	       callee_before(walk, caller) == binary_symbol(binary, symbol)->vaddr;
}

/* The index in `returns` of the current frame's, if the kernel came by its record. */
static bool find_in_kernel_chain(struct walk *walk, size_t *index)
{
	const uint64_t address_mask = walk->abi->signs_returns ? BIT(39) - 1 : UINT64_MAX;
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
	return *index || !walk->chain_in_doubt;
}

/* Returns whether that got to the outermost frame. */
static bool follow_kernel_chain(struct walk *walk, size_t index)
{
	const struct frame_rule *rule = &walk->rule;
	for (; index < walk->return_count; index++) {
		if (!enter(walk, walk->returns[index], false))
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

static enum chain_end walk_outwards(struct walk *walk)
{
	const struct frame_abi *abi = walk->abi;
	for (size_t depth = 0; depth < MOST_FRAMES; depth++) {
		uint64_t pc, record;
		uint8_t kind = walk->rule.kind;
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
		struct code_place callee = walk->place;
		if (!enter(walk, pc, walk->rule.is_signal)) {
			walk->place = callee;
			return by_pointer && !is_go ? END_TABLES : END_STACK;
		}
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
	return known[0] != INSN_RETURN;
}

/* A system call may be its function's last instruction. And a recorder of 64 bits does not have the
 * vDSO through which i386 makes them, after three pushes. */
static void mend_system_call(struct walk *walk)
{
	if (walk->rule.kind == RULE_NONE) {
		walk->place.vaddr--;
		find_rule(walk);
	} else if (walk->rule.kind == RULE_NO_FILE && walk->abi->elf_machine == EM_386 &&
		   binary_is_vdso(walk->place.binary)) {
		walk->rule = rule_after_call(walk->abi, 3);
		frame_load(&walk->memory, walk->memory.start,
			   &walk->registers.value[walk->abi->frame_pointer]);
	}
}

static enum chain_end unwind_stack(struct walk *walk, enum register_time taken)
{
	walk->interrupted = true;
	walk->place = locate(walk, walk->registers.value[SLOT_PC]);
	if (!walk->place.kind ||
	    !frame_register(&walk->registers, walk->abi->stack_pointer, &walk->memory.start) ||
	    (taken == REGISTERS_AFTER_IP && !pass_instruction(walk)))
		return END_STACK;
	frame_register(&walk->registers, walk->abi->frame_pointer, &walk->first_record);
	walk->chain_in_doubt = taken == REGISTERS_AFTER_IP;
	find_rule(walk);
	if (walk->in_kernel)
		mend_system_call(walk);
	return walk_outwards(walk);
}

/* Frame pointers skip the caller of a function whose return address is still in the link register.
 */
static void add_leaf_caller(struct walk *walk, uint64_t pc)
{
	uint64_t link;
	if (walk->abi->frame_pointer == SLOT_NONE ||
	    !frame_register(&walk->registers, walk->abi->link, &link))
		return;
	walk->place = locate(walk, pc);
	find_rule(walk);
	if (walk->rule.kind == RULE_RECIPES && walk->rule.return_address.base == walk->abi->link)
		enter(walk, link, false);
}

static void take_registers(struct walk *walk, const struct user_registers *sampled)
{
	const uint64_t *next = sampled->values;
	bits_for_each(bit, sampled->mask) {
		uint64_t value = frame_word(walk->abi, *next++);
		if (walk->abi->sampled_mask & BIT(bit))
			frame_set_register(&walk->registers, walk->abi->sampled_slots[bit], value);
	}
}

/* POWER's chains have two places for the first caller: see decode/process/link_register.h. */
static void repeat_first_caller(u64_vec *frames, size_t first)
{
	if (first == frames->len)
		return;
	vec_reserve(frames, 1);
	memmove(frames->at + first + 1, frames->at + first,
		(frames->len++ - first) * sizeof(*frames->at));
}

static void put_frames(u64_vec *out, const uint64_t *frames, size_t first, size_t end)
{
	for (size_t i = first; i < end; i++)
		vec_push(out, frames[i]);
}

static void put_unwound(struct walk *walk, enum register_time taken, struct chain_cuts *cuts)
{
	u64_vec *out = &walk->unwinder->frames;
	vec_push(out, PERF_CONTEXT_USER);
	vec_push(out, walk->registers.value[SLOT_PC]);
	size_t first = out->len;
	enum chain_end end = walk->abi ? unwind_stack(walk, taken) : END_TABLES;
	if (end != END_WHOLE)
		vec_push(out, CHAIN_CUT);
	if (walk->unwinder->arch->chains_have_link_register)
		repeat_first_caller(out, first);
	/* During an exec, the registers are still those of the program that is gone. */
	if (walk->in_kernel && walk->abi && !walk->place.kind)
		return;
	if (end == END_COPY)
		cuts->largest_copy = MAX(cuts->largest_copy, walk->memory.copy.size);
	chain_cuts_count(cuts, end,
			 end == END_BINARY || end == END_TABLES ? walk->place.binary : NULL);
}

static void unwind_row(struct unwinder *unwinder, const struct batch *batch, size_t row,
		       enum register_time taken, struct chain_cuts *cuts)
{
	size_t depth, user = 0;
	const uint64_t *frames = batch_chain(batch, row, &depth);
	while (user < depth && frames[user] != PERF_CONTEXT_USER)
		user++;
	size_t callers = MIN(user + 2, depth);
	uint64_t mode = batch_value(batch, COL_MODE, row, MODE_USER);
	const struct user_registers *sampled =
		mode == MODE_USER || mode == MODE_KERNEL ? batch_registers(batch, row) : NULL;
	struct walk walk = { .unwinder = unwinder,
			     .pid = batch_value(batch, COL_PID, row, VALUE_UNKNOWN),
			     .time = batch_value(batch, COL_TIME, row, VALUE_UNKNOWN),
			     .in_kernel = mode == MODE_KERNEL,
			     .returns = depth ? frames + callers : NULL,
			     .return_count = depth - callers };
	if (sampled)
		walk.abi = frame_abi_of(unwinder->arch,
					sampled->abi == PERF_SAMPLE_REGS_ABI_32 ? 4 : 8);
	if (walk.abi)
		take_registers(&walk, sampled);
	bool has_copy = sampled && batch->stacks.len == batch->rows;
	if (!has_copy || (walk.abi && !walk.registers.value[SLOT_PC])) {
		/* A thread that the kernel runs for a process has no user address. */
		put_frames(&unwinder->frames, frames, 0, has_copy ? user : callers);
		if (walk.abi && !has_copy && callers > user + 1)
			add_leaf_caller(&walk, frames[user + 1]);
		put_frames(&unwinder->frames, frames, has_copy ? depth : callers, depth);
		return;
	}
	put_frames(&unwinder->frames, frames, 0, user);
	if (walk.in_kernel)
		taken = REGISTERS_AT_IP;
	if ((taken == REGISTERS_AT_INTERRUPT || !walk.abi) && callers > user + 1)
		walk.registers.value[SLOT_PC] = frames[user + 1];
	walk.memory = (struct frame_memory){ walk.abi, unwinder->big_endian,
					     .copy = batch->stacks.at[row] };
	put_unwound(&walk, taken, cuts);
}

struct batch unwind_batch(struct unwinder *unwinder, const struct batch *batch,
			  enum register_time taken, struct chain_cuts *cuts)
{
	enum { MOST_PLACES = 1 << 17 };
	if (unwinder->instructions.len + unwinder->callees.len > MOST_PLACES) {
		rowmap_clear(&unwinder->instructions);
		rowmap_clear(&unwinder->callees);
	}
	unwinder->frames.len = unwinder->ends.len = 0;
	for (size_t row = 0; row < batch->rows; row++) {
		unwind_row(unwinder, batch, row, taken, cuts);
		vec_push(&unwinder->ends, unwinder->frames.len);
	}
	struct batch unwound = *batch;
	unwound.columns |= BIT(COL_CHAIN);
	unwound.col[COL_CHAIN] = unwinder->ends.at;
	unwound.frames = unwinder->frames;
	return unwound;
}
