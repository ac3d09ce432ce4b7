#include "decode/stall/stall.h"

#include <linux/perf_event.h>

#include "decode/level/data_src.h"
#include "decode/stall/code_cache.h"
#include "decode/stall/culprit.h"

struct stall_finder {
	struct stall_options options;
	struct code_cache code;
};

/* The user's side of a sample. */
struct interrupted {
	uint64_t ip;
	bool in_kernel;
	struct sampled_state state;
	struct binary *binary;
	struct graph *graph;
	const struct graph_node *node; /* NULL without code */
};

struct stall_finder *stall_finder_create(const struct stall_options *options)
{
	struct stall_finder *finder = xcalloc(1, sizeof(*finder));
	finder->options = *options;
	code_cache_init(&finder->code);
	return finder;
}

void stall_finder_destroy(struct stall_finder *finder)
{
	if (finder)
		code_cache_deinit(&finder->code);
	free(finder);
}

static struct bits translate_flags(const struct instruction_set *set, uint64_t raw)
{
	struct bits flags = { 0 };
	for (size_t flag = 0; flag < FLAG_COUNT; flag++) {
		flags.known |= set->flag_bits[flag] ? BIT(flag) : 0;
		flags.value |= set->flag_bits[flag] & raw ? BIT(flag) : 0;
	}
	return flags;
}

/* An NMI in the kernel gives -1 for the user registers that may not have been saved. */
static void take_registers(const struct instruction_set *set, const struct user_registers *sampled,
			   struct interrupted *user)
{
	const uint64_t *next = sampled->values;
	bits_for_each(bit, sampled->mask) {
		uint64_t value = *next++;
		uint8_t reg =
			set->sampled_mask & BIT(bit) ? set->sampled_registers[bit] : REGISTER_NONE;
		if (reg == REGISTER_PC)
			user->ip = value;
		else if (reg == REGISTER_FLAGS)
			user->state.registers[PATH_FLAGS] = translate_flags(set, value);
		else if (reg < GENERAL_REGISTERS && !(user->in_kernel && value == UINT64_MAX))
			user->state.registers[reg] = bits_of(value);
	}
}

static void find_code(struct stall_finder *finder, const uint64_t *values, struct interrupted *user)
{
	const struct stall_options *options = &finder->options;
	struct code_place place =
		options->locate(options->context, values[COL_PID], values[COL_TIME], user->ip);
	user->binary = place.binary;
	user->state.vaddr = place.vaddr;
	user->state.bias = user->ip - place.vaddr;
	if (place.kind == CODE_IMAGE)
		user->node =
			code_cache_find(&finder->code, place.binary, place.vaddr, &user->graph);
}

static const struct insn *sampled_instruction(const struct interrupted *user)
{
	return graph_instruction(user->graph, user->node);
}

static bool is_resumed(const struct interrupted *user)
{
	return user->state.registers[PATH_FLAGS].value & BIT(FLAG_RESUMED);
}

static const struct insn *system_call_before(const struct interrupted *user)
{
	const struct graph_node *node = user->node;
	bool found = node && node != user->graph->nodes.at && node[-1].kind == INSN_SYSTEM_CALL;
	return found ? graph_instruction(user->graph, node - 1) : NULL;
}

static bool is_in_system_call(const struct instruction_set *set, const struct interrupted *user)
{
	if (set->system_call_link)
		return user->state.registers[__builtin_ctzll(set->system_call_link)].value ==
		       user->ip;
	return system_call_before(user);
}

/* Without a flag that tells, a fault is by far the likeliest way from an access into the kernel. */
static enum activity kernel_activity(const struct instruction_set *set,
				     const struct interrupted *user)
{
	if (is_resumed(user))
		return ACTIVITY_PAGE_FAULT;
	if (is_in_system_call(set, user))
		return ACTIVITY_SYSTEM_CALL;
	bool may_fault = user->node && insn_access(sampled_instruction(user));
	return may_fault && !set->flag_bits[FLAG_RESUMED] ? ACTIVITY_PAGE_FAULT : ACTIVITY_KERNEL;
}

static bool is_amid_repeats(const struct instruction_set *set, const struct interrupted *user)
{
	return sampled_instruction(user)->repeats &&
	       user->state.registers[set->repeat_counter].value;
}

/* One entry of .eh_frame, or one symbol, may hold several functions. */
static bool is_in_sampled_function(const struct interrupted *user, uint64_t vaddr)
{
	const struct symtab *table = binary_symtab(user->binary);
	return symtab_find(table, SYMBOL_FUNCTION, vaddr) ==
	       symtab_find(table, SYMBOL_FUNCTION, user->state.vaddr);
}

/* The kernel returns with interrupts off, so the last of its time is seen in user mode. */
static struct culprit blame_in_user(const struct stall_options *options,
				    const struct interrupted *user, enum activity *activity)
{
	*activity = ACTIVITY_USER;
	if (!user->node)
		return (struct culprit){ 0 };
	if (is_amid_repeats(options->set, user))
		return culprit_itself(sampled_instruction(user), &user->state);
	if (is_resumed(user) && !sampled_instruction(user)->repeats) {
		*activity = ACTIVITY_PAGE_FAULT;
		return culprit_itself(sampled_instruction(user), &user->state);
	}
	if (options->time_only)
		return (struct culprit){ 0 };
	struct culprit culprit = culprit_before(user->graph, user->node, &user->state);
	if (!culprit.instruction || !is_in_sampled_function(user, culprit.instruction->vaddr))
		return (struct culprit){ 0 };
	if (culprit.instruction->kind == INSN_SYSTEM_CALL)
		*activity = ACTIVITY_SYSTEM_CALL;
	return culprit;
}

static struct culprit blame_in_kernel(const struct instruction_set *set,
				      const struct interrupted *user, enum activity *activity)
{
	*activity = kernel_activity(set, user);
	if (*activity == ACTIVITY_PAGE_FAULT && user->node)
		return culprit_itself(sampled_instruction(user), &user->state);
	return (struct culprit){ .instruction = *activity == ACTIVITY_SYSTEM_CALL
							? system_call_before(user)
							: NULL };
}

static uint64_t data_src_of(const struct insn *instruction, const struct operand *memory)
{
	uint64_t operation = instruction->kind == INSN_PREFETCH
				     ? OP_PREFETCH
				     : memory->read * OP_LOAD | memory->written * OP_STORE;
	return (DATA_SRC_NOTHING & ~(PERF_MEM_S(OP, NA) | PERF_MEM_S(LOCK, NA))) | operation |
	       (instruction->locked ? PERF_MEM_S(LOCK, LOCKED) : 0);
}

static void charge_to_user(struct stall_finder *finder, struct interrupted *user, bool is_64_bit,
			   uint64_t values[COLUMN_COUNT])
{
	const struct instruction_set *set = finder->options.set;
	if (is_64_bit && set->decode)
		find_code(finder, values, user);
	enum activity activity;
	struct culprit culprit = user->in_kernel ? blame_in_kernel(set, user, &activity)
						 : blame_in_user(&finder->options, user, &activity);
	values[COL_MODE] = MODE_USER;
	values[COL_ACTIVITY] = activity;
	values[COL_IP] =
		user->ip - (activity == ACTIVITY_SYSTEM_CALL ? set->system_call_length : 0);
	if (!culprit.instruction)
		return;
	values[COL_IP] = culprit.instruction->vaddr + user->state.bias;
	values[COL_EXACT_IP] = 1;
	const struct operand *memory = insn_access(culprit.instruction);
	if (!memory)
		return;
	values[COL_DATA_SRC] = data_src_of(culprit.instruction, memory);
	values[COL_ACCESS_SIZE] = memory->size;
	values[COL_ADDR] = culprit.address & ~set->address_tag;
	values[COL_ADDR_KIND] = culprit.kind;
}

/* The callers in user code, below the instruction that is blamed. */
static void put_user_chain(const uint64_t *frames, size_t depth, uint64_t ip, u64_vec *out)
{
	size_t first = 0;
	while (first < depth && frames[first] != PERF_CONTEXT_USER)
		first++;
	vec_push(out, PERF_CONTEXT_USER);
	vec_push(out, ip);
	for (size_t i = first + 2; i < depth; i++)
		vec_push(out, frames[i]);
}

static void recover_row(struct stall_finder *finder, const struct batch *from, size_t row,
			struct batch *to)
{
	uint64_t values[COLUMN_COUNT];
	for (size_t column = 0; column < COLUMN_COUNT; column++)
		values[column] = BIT(column) & STALL_COLUMNS
					 ? 0
					 : batch_value(from, column, row, VALUE_UNKNOWN);
	uint64_t mode = values[COL_MODE];
	values[COL_DATA_SRC] = DATA_SRC_NOTHING;
	values[COL_ACTIVITY] = mode == MODE_USER ? ACTIVITY_USER : ACTIVITY_KERNEL;

	struct interrupted user = { .in_kernel = mode == MODE_KERNEL };
	const struct user_registers *sampled = batch_registers(from, row);
	if (sampled && (mode == MODE_USER || mode == MODE_KERNEL))
		take_registers(finder->options.set, sampled, &user);
	/* A thread that the kernel runs for a process, as for io_uring, has no user address. */
	bool has_user = user.ip && (user.in_kernel || user.ip == values[COL_IP]);
	if (has_user)
		charge_to_user(finder, &user, sampled->abi == PERF_SAMPLE_REGS_ABI_64, values);
	else if (user.in_kernel && !values[COL_PID] && !finder->options.keeps_idle)
		return;

	size_t depth;
	const uint64_t *frames = batch_chain(from, row, &depth);
	if (to->col[COL_CHAIN] && has_user)
		put_user_chain(frames, depth, values[COL_IP], &to->frames);
	for (size_t i = 0; to->col[COL_CHAIN] && !has_user && i < depth; i++)
		vec_push(&to->frames, frames[i]);
	batch_push(to, values);
}

void stall_recover(struct stall_finder *finder, const struct batch *from, struct batch *to)
{
	for (size_t row = 0; row < from->rows; row++)
		recover_row(finder, from, row, to);
}
