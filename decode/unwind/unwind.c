#include "decode/unwind/unwind.h"

#include <linux/perf_event.h>

#include "decode/arch/arch.h"
#include "decode/binary/unwind_table.h"
#include "decode/unwind/walk.h"

bool registers_are_late(const struct machine *machine, const struct event *event)
{
	return event->provenance == FROM_HARDWARE && arch_of(machine)->sampler == SAMPLER_INTEL &&
	       (event->precise_ip || str_starts(event->pmu ?: "", "ibs_"));
}

struct unwinder *unwinder_create(const struct machine *machine, locate_fn *locate, void *context)
{
	struct unwinder *unwinder = xcalloc(1, sizeof(*unwinder));
	unwinder->arch = arch_of(machine);
	unwinder->big_endian = machine->big_endian;
	unwinder->locate = locate;
	unwinder->context = context;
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

static bool is_in_function_of(struct walk *walk, struct code_place place, uint64_t pc)
{
	struct code_place other = walk_locate(walk, pc);
	struct span function;
	return place.kind == CODE_IMAGE && other.binary == place.binary &&
	       unwind_table_find(place.binary, place.vaddr, &function) &&
	       span_has(function, other.vaddr);
}

/* Depending on the CPU and the kernel, late registers are those right after the sampled
 * instruction, or the interrupt's. The latter serve if the sampled function is still on the stack.
 */
static enum chain_end unwind_late(struct walk *walk, bool is_exact)
{
	enum { MOST_SKIPPED = 4 };
	u64_vec *out = &walk->unwinder->frames;
	struct walk again = *walk;
	uint64_t sampled = walk->registers.value[SLOT_PC];
	size_t first = out->len;
	enum chain_end end = walk_stack(walk, is_exact);
	if (end == END_WHOLE || end == END_COPY || !walk->interrupt_pc ||
	    walk->interrupt_pc == sampled)
		return end;
	out->len = first;
	*walk = again;
	walk->registers.value[SLOT_PC] = walk->interrupt_pc;
	walk->is_late = false;
	end = walk_stack(walk, false);
	struct code_place place = walk_locate(walk, sampled);
	for (size_t skipped = 0; skipped <= MIN(out->len - first, MOST_SKIPPED); skipped++) {
		if (!is_in_function_of(walk, place,
				       skipped ? out->at[first + skipped - 1] - 1
					       : walk->interrupt_pc))
			continue;
		out->len -= skipped;
		memmove(out->at + first, out->at + first + skipped,
			(out->len - first) * sizeof(*out->at));
		return end;
	}
	out->len = first;
	return END_STACK;
}

/* Frame pointers skip the caller of a function whose return address is still in the link register.
 */
static void add_leaf_caller(struct walk *walk, uint64_t pc)
{
	uint64_t link;
	if (walk->abi->frame_pointer == SLOT_NONE ||
	    !frame_register(&walk->registers, walk->abi->link, &link))
		return;
	walk->place = walk_locate(walk, pc);
	walk_find_rule(walk);
	if ((walk->rule.kind == RULE_RECIPES &&
	     walk->rule.return_address.base == walk->abi->link) ||
	    walk_is_in_vdso_leaf(walk))
		walk_enter(walk, link, false);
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

static void put_unwound(struct walk *walk, bool is_exact, struct chain_cuts *cuts)
{
	u64_vec *out = &walk->unwinder->frames;
	vec_push(out, PERF_CONTEXT_USER);
	vec_push(out, walk->registers.value[SLOT_PC]);
	size_t first = out->len;
	enum chain_end end = !walk->abi	     ? END_TABLES
			     : walk->is_late ? unwind_late(walk, is_exact)
					     : walk_stack(walk, false);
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

static void unwind_row(struct unwinder *unwinder, const struct batch *batch, size_t row, bool late,
		       struct chain_cuts *cuts)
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
	walk.memory = (struct frame_memory){ .abi = walk.abi, .big_endian = unwinder->big_endian };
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
	walk.is_late = late && !walk.in_kernel;
	walk.interrupt_pc = callers > user + 1 ? frames[user + 1] : 0;
	if (!walk.abi)
		walk.registers.value[SLOT_PC] = walk.interrupt_pc;
	walk.memory.copy = batch->stacks.at[row];
	put_unwound(&walk, batch_value(batch, COL_EXACT_IP, row, 0) == 1, cuts);
}

struct batch unwind_batch(struct unwinder *unwinder, const struct batch *batch, bool late,
			  struct chain_cuts *cuts)
{
	enum { MOST_PLACES = 1 << 17 };
	if (unwinder->instructions.len + unwinder->callees.len > MOST_PLACES) {
		rowmap_clear(&unwinder->instructions);
		rowmap_clear(&unwinder->callees);
	}
	unwinder->frames.len = unwinder->ends.len = 0;
	for (size_t row = 0; row < batch->rows; row++) {
		unwind_row(unwinder, batch, row, late, cuts);
		vec_push(&unwinder->ends, unwinder->frames.len);
	}
	struct batch unwound = *batch;
	unwound.columns |= BIT(COL_CHAIN);
	unwound.col[COL_CHAIN] = unwinder->ends.at;
	unwound.frames = unwinder->frames;
	return unwound;
}
