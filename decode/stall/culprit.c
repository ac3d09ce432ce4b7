#include "decode/stall/culprit.h"

#include "decode/stall/array_base.h"
#include "decode/stall/chase.h"

/* How far back to look for what rules out one of several predecessors, and how many steps to try
 * for one sample. */
enum { EVIDENCE_LENGTH = 6, MOST_TRIES = 96 };

struct search {
	struct graph *graph;
	struct path path;
	struct graph_node *nodes[LONGEST_PATH]; /* of the path's steps */
	size_t shortest;			/* path that is enough */
	size_t tries;

	/* What the paths that were not ruled out say. */
	struct graph_node *blamed;
	bool unclear;
	struct agreement {
		size_t votes;
		uint64_t address; /* 0 if they differ */
	} exact, base;
};

static void vote(struct agreement *agreement, uint64_t address)
{
	agreement->address = !agreement->votes++ || agreement->address == address ? address : 0;
}

/* Such a pair retires as one, so no interrupt comes between them. */
static bool is_fused_with_load(struct graph *graph, const struct graph_node *jump)
{
	if (jump == graph->nodes.at || jump->kind != INSN_CONDITIONAL_JUMP)
		return false;
	const struct insn *first = graph_instruction(graph, jump - 1);
	const struct operand *memory = insn_memory(first);
	enum insn_kind kind = first->kind;
	return memory && !memory->written &&
	       (kind == INSN_COMPARE || kind == INSN_TEST || kind == INSN_ADD || kind == INSN_SUB ||
		kind == INSN_AND);
}

/* The moment just before the step to blame, or 0 if the path is too short to tell. */
static size_t blamed_moment(const struct search *search)
{
	size_t length = search->path.length;
	if (!length || !is_fused_with_load(search->graph, search->nodes[0]))
		return MIN(length, 1);
	return length < 2 ? 0 : search->nodes[1] == search->nodes[0] - 1 ? 2 : 1;
}

static struct bits repeat_count(const struct search *search, size_t moment)
{
	return path_register(&search->path, moment,
			     search->graph->parts.at[0].code.set->repeat_counter);
}

/* Whether a longer path might give the address that this one does not. */
static bool may_learn_address(const struct search *search, size_t moment)
{
	const struct path *path = &search->path;
	const struct insn *instruction = path->steps[moment - 1];
	const struct operand *memory = insn_access(instruction);
	if (instruction->repeats)
		return !repeat_count(search, moment).value;
	if (!memory || memory->thread_local || bits_are_known(path_address(path, moment, memory)))
		return false;
	bits_for_each(reg, address_registers(memory)) {
		size_t writer = path_writer(path, moment, reg);
		const struct insn *source = writer ? path->steps[writer - 1] : NULL;
		bool is_loaded = source && source->kind == INSN_MOVE && insn_memory(source) &&
				 source->operands[0].reg == reg;
		if (reg >= GENERAL_REGISTERS ||
		    (is_loaded && !bits_are_known(path_register(path, moment, reg))))
			return false;
	}
	return true;
}

/* The pointer has moved past its last element, unless there was none to do. */
static void vote_on_last_repeat(struct search *search, size_t moment, const struct operand *memory)
{
	struct bits end = path_address(&search->path, moment - 1, memory);
	struct bits count = repeat_count(search, moment);
	bool backward = search->path.sampled->registers[PATH_FLAGS].value & BIT(FLAG_BACKWARD);
	uint64_t last = backward ? end.value + memory->size : end.value - memory->size;
	bool usable = bits_are_known(end) && (count.value || !bits_are_known(count));
	vote(count.value ? &search->exact : &search->base, usable ? last : 0);
}

static void vote_on_address(struct search *search, size_t moment, const struct operand *memory)
{
	struct bits address = path_address(&search->path, moment, memory);
	if (!bits_are_known(address))
		vote(&search->base, array_base(&search->path, moment, memory));
	else
		vote(memory->scattered ? &search->base : &search->exact, address.value);
}

static void accept_path(struct search *search)
{
	size_t moment = blamed_moment(search);
	struct graph_node *node = moment ? search->nodes[moment - 1] : NULL;
	search->unclear |= !node || !graph_owns(search->graph, node) ||
			   (search->blamed && search->blamed != node);
	search->blamed = node;
	const struct insn *instruction = node ? search->path.steps[moment - 1] : NULL;
	const struct operand *memory = instruction ? insn_access(instruction) : NULL;
	if (memory && instruction->repeats)
		vote_on_last_repeat(search, moment, memory);
	else if (memory)
		vote_on_address(search, moment, memory);
}

/* The path leads on from `node`. */
static void explore(struct search *search, const struct graph_node *node)
{
	struct path *path = &search->path;
	size_t length = path->length, moment = blamed_moment(search);
	if (node->open || length == LONGEST_PATH || search->tries + node->count > MOST_TRIES ||
	    (moment && length >= search->shortest && !may_learn_address(search, moment))) {
		accept_path(search);
		return;
	}
	search->tries += node->count;
	for (size_t i = 0; i < node->count && !search->unclear; i++) {
		struct graph_node *before = graph_predecessor(search->graph, node, i);
		search->nodes[length] = before;
		if (path_extend(path, length, graph_instruction(search->graph, before)))
			explore(search, before);
	}
}

/* Not every jump table is found. */
static bool may_be_jumped_to(struct graph *graph, const struct sampled_state *state)
{
	bits_for_each(reg, graph->jump_registers & (BIT(GENERAL_REGISTERS) - 1))
		if (state->registers[reg].value == state->vaddr + state->bias)
			return true;
	return false;
}

static struct culprit with_address(const struct insn *instruction, enum addr_kind kind,
				   uint64_t address)
{
	bool usable =
		address >= (kind == ADDR_EXACT ? 1 : LOWEST_POINTER) && address != VALUE_UNKNOWN;
	return (struct culprit){ instruction, usable ? kind : ADDR_NONE, usable ? address : 0 };
}

static struct culprit conclude(struct search *search, const struct sampled_state *state)
{
	const struct insn *instruction = graph_instruction(search->graph, search->blamed);
	const struct operand *memory = insn_access(instruction);
	if (search->exact.address && !search->base.votes)
		return with_address(instruction, ADDR_EXACT, search->exact.address);
	if (memory && chase_follows(search->graph, search->blamed)) {
		path_start(&search->path, state);
		struct bits next = path_address(&search->path, 0, memory);
		return with_address(instruction, ADDR_NEXT_NODE,
				    bits_are_known(next) ? next.value : 0);
	}
	/* Not called exact, since it rests on a guess at where indirect jumps lead. */
	uint64_t global =
		memory && instruction->built_address ? instruction->built_address + state->bias : 0;
	return with_address(instruction, ADDR_BASE_ONLY, search->base.address ?: global);
}

static bool run_search(struct search *search, const struct graph_node *sampled,
		       const struct sampled_state *state, size_t shortest)
{
	path_start(&search->path, state);
	search->shortest = shortest;
	search->tries = 0;
	search->blamed = NULL;
	search->unclear = false;
	search->exact = search->base = (struct agreement){ 0 };
	explore(search, sampled);
	return search->blamed && !search->unclear;
}

struct culprit culprit_before(struct graph *graph, const struct graph_node *sampled,
			      const struct sampled_state *state)
{
	struct search search; /* too large to clear for each sample */
	search.graph = graph;
	if (sampled->open || (!sampled->labelled && may_be_jumped_to(graph, state)))
		return (struct culprit){ 0 };
	if (run_search(&search, sampled, state, 1) ||
	    run_search(&search, sampled, state, EVIDENCE_LENGTH))
		return conclude(&search, state);
	return (struct culprit){ 0 };
}

struct culprit culprit_itself(const struct insn *instruction, const struct sampled_state *state)
{
	const struct operand *memory = insn_access(instruction);
	if (!memory)
		return with_address(instruction, ADDR_NONE, 0);
	struct path path;
	path_start(&path, state);
	struct bits address = path_address(&path, 0, memory);
	if (!bits_are_known(address))
		return with_address(instruction, ADDR_BASE_ONLY, array_base(&path, 0, memory));
	return with_address(instruction, memory->scattered ? ADDR_BASE_ONLY : ADDR_EXACT,
			    address.value);
}
