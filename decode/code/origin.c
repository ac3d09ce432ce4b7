/* An address is judged in the innermost loop that changes it: an array within a list's node is
 * walked, not chased. Only data counts as a dependence, and no condition, so a binary search is no
 * chase whether it was compiled to branches or to conditional moves. */
#include "decode/code/origin.h"

/* An instruction's results are apart: a pointer that a load moves on owes nothing to what was
 * loaded. Each has the node `instruction * RESULTS + result`. */
enum result { RESULT_MAIN, RESULT_SECOND_OF_PAIR, RESULT_ADVANCED_BASE, RESULTS };

/* What a result is made from, as the nodes that gave it. */
struct node {
	u64_vec address, data;
	bool linked;
	bool loads;  /* from memory that is no place of the flow's */
	bool opaque; /* its result cannot be followed */
	bool varies; /* from one round to the next */
	uint32_t visit;
};

struct graph {
	struct flow *flow;
	struct node *nodes;
	uint32_t visit;
};

static void graph_deinit(struct graph *graph)
{
	for (size_t i = 0; i < graph->flow->function->instructions.len * RESULTS; i++) {
		vec_deinit(&graph->nodes[i].address);
		vec_deinit(&graph->nodes[i].data);
	}
	free(graph->nodes);
}

static uint64_t data_registers(const struct insn *instruction)
{
	const struct operand *memory = insn_memory(instruction);
	uint64_t read = 0, other = memory ? address_registers(memory) : 0;
	for (size_t i = 0; i < instruction->operand_count; i++) {
		const struct operand *operand = &instruction->operands[i];
		if (operand->kind == OPERAND_MEMORY && operand != memory)
			read |= address_registers(operand);
		/* Compilers do not use the rest of a register whose low byte they have set. */
		else if (operand->kind == OPERAND_REGISTER &&
			 (operand->read || instruction->kind == INSN_CONDITIONAL_MOVE))
			read |= BIT(operand->reg);
		else if (operand->kind == OPERAND_REGISTER)
			other |= BIT(operand->reg);
	}
	return instruction->reads & (read | ~other);
}

static enum result result_at(const struct flow *flow, size_t index, uint64_t place)
{
	const struct insn *instruction = &flow->function->instructions.at[index];
	const struct operand *memory = insn_memory(instruction);
	if (memory && memory->advances && memory->base == place)
		return RESULT_ADVANCED_BASE;
	if (!memory || instruction->kind != INSN_MOVE_PAIR)
		return RESULT_MAIN;
	uint64_t second =
		memory->written ? flow_second_place(flow, index) : instruction->operands[1].reg;
	return place == second ? RESULT_SECOND_OF_PAIR : RESULT_MAIN;
}

static void link_place(struct flow *flow, size_t index, uint64_t place, u64_vec *nodes)
{
	size_t known = nodes->len;
	flow_writers(flow, index, place, nodes);
	for (size_t i = known; i < nodes->len; i++)
		nodes->at[i] = nodes->at[i] * RESULTS + result_at(flow, nodes->at[i], place);
}

static void link_registers(struct flow *flow, size_t index, uint64_t registers, u64_vec *nodes)
{
	uint64_t untracked =
		BIT(flow->function->set->stack_pointer) | BIT(REGISTER_FLAGS) | BIT(REGISTER_OTHER);
	bits_for_each(reg, registers & ~untracked)
		link_place(flow, index, reg, nodes);
}

static struct node *linked_node(struct graph *graph, size_t number)
{
	struct flow *flow = graph->flow;
	struct node *node = &graph->nodes[number];
	if (node->linked)
		return node;
	node->linked = true;
	size_t index = number / RESULTS;
	const struct insn *instruction = &flow->function->instructions.at[index];
	const struct operand *memory = insn_memory(instruction);
	if (number % RESULTS == RESULT_ADVANCED_BASE) {
		const struct operand *last = &instruction->operands[instruction->operand_count - 1];
		uint64_t step = memory->write_back ? 0 : register_bit(last->reg);
		link_registers(flow, index, BIT(memory->base) | step, &node->data);
		return node;
	}
	bool second = number % RESULTS == RESULT_SECOND_OF_PAIR;
	uint64_t place = second ? flow_second_place(flow, index) : flow->steps[index].place;
	if (memory && place == FLOW_NOWHERE)
		link_registers(flow, index, address_registers(memory), &node->address);
	node->opaque = instruction->kind == INSN_CALL || instruction->kind == INSN_POP ||
		       (instruction->reads & BIT(REGISTER_OTHER));
	if (node->opaque)
		return node;
	bool stores_pair = memory && memory->written && instruction->kind == INSN_MOVE_PAIR;
	link_registers(flow, index,
		       stores_pair ? register_bit(instruction->operands[1 + second].reg)
				   : data_registers(instruction),
		       &node->data);
	if (memory && memory->read && place != FLOW_NOWHERE)
		link_place(flow, index, place, &node->data);
	node->loads =
		memory && memory->read && place == FLOW_NOWHERE && instruction->kind != INSN_STRING;
	return node;
}

static void add_unvisited(struct graph *graph, const u64_vec *indices, u64_vec *slice)
{
	vec_for_each(index, indices) {
		graph->flow->effort++;
		if (graph->nodes[*index].visit != graph->visit)
			vec_push(slice, *index);
		graph->nodes[*index].visit = graph->visit;
	}
}

/* Replaces `slice` with all that the address of node `index` depends on. Returns whether that
 * includes the node itself. */
static bool slice_address(struct graph *graph, size_t index, u64_vec *slice)
{
	slice->len = 0;
	graph->visit++;
	add_unvisited(graph, &linked_node(graph, index)->address, slice);
	for (size_t i = 0; i < slice->len && !flow_gave_up(graph->flow); i++) {
		const struct node *node = linked_node(graph, slice->at[i]);
		add_unvisited(graph, &node->data, slice);
		if (!node->opaque)
			add_unvisited(graph, &node->address, slice);
	}
	return graph->nodes[index].visit == graph->visit;
}

static bool any_varies(const struct graph *graph, const u64_vec *indices)
{
	vec_for_each(index, indices)
		if (graph->nodes[*index].varies)
			return true;
	return false;
}

/* What is made only from steady values is steady. That leaves what a cycle or a call feeds. */
static void find_variation(struct graph *graph, const u64_vec *slice)
{
	vec_for_each(index, slice)
		graph->nodes[*index].varies = true;
	for (bool changed = true; changed && !flow_gave_up(graph->flow);) {
		changed = false;
		graph->flow->effort += slice->len;
		for (size_t i = slice->len; i--;) {
			struct node *node = &graph->nodes[slice->at[i]];
			if (node->varies && !node->opaque && !any_varies(graph, &node->address) &&
			    !any_varies(graph, &node->data)) {
				node->varies = false;
				changed = true;
			}
		}
	}
}

static struct graph graph_of(struct flow *flow)
{
	return (struct graph){ .flow = flow,
			       .nodes = xcalloc(flow->function->instructions.len * RESULTS,
						sizeof(struct node)) };
}

static bool scrambles(const struct insn *instruction)
{
	return instruction->kind == INSN_MULTIPLY || instruction->kind == INSN_MULTIPLY_ADD ||
	       instruction->kind == INSN_DIVIDE ||
	       (instruction->kind == INSN_XOR && instruction->reads) ||
	       instruction->kind == INSN_AND;
}

/* False if the address is the same in every round of the flow's region. */
static bool judge_region(struct flow *flow, size_t focus, struct origin *origin)
{
	SCOPED(graph_deinit) struct graph graph = graph_of(flow);
	SCOPED(u64_vec_deinit) u64_vec slice = { 0 };
	SCOPED(u64_vec_deinit) u64_vec scratch = { 0 };
	slice_address(&graph, focus * RESULTS, &slice);
	find_variation(&graph, &slice);
	if (!any_varies(&graph, &graph.nodes[focus * RESULTS].address))
		return false;
	*origin = (struct origin){ ORIGIN_COMPUTED, flow->region, .source = SIZE_MAX };
	vec_for_each(index, &slice) {
		const struct node *node = &graph.nodes[*index];
		const struct insn *instruction = &flow->function->instructions.at[*index / RESULTS];
		origin->hashed |= scrambles(instruction);
		origin->wraps |= instruction->kind == INSN_DIVIDE ||
				 instruction->kind == INSN_AND ||
				 instruction->kind == INSN_SHIFT_RIGHT;
		if (node->opaque && origin->kind == ORIGIN_COMPUTED)
			origin->kind = ORIGIN_UNKNOWN;
		if (!node->loads || !any_varies(&graph, &node->address))
			continue;
		origin->kind =
			slice_address(&graph, *index, &scratch) ? ORIGIN_CHASED : ORIGIN_LOADED;
		origin->source = *index / RESULTS;
		if (origin->kind == ORIGIN_CHASED)
			break;
	}
	return true;
}

/* The chain runs in the flow's region. An array that is itself part of a chain does not count. */
static size_t find_start_of_chain(struct flow *flow, size_t focus)
{
	uint32_t chain = flow->region;
	if (!chain)
		return SIZE_MAX;
	flow_enter(flow, chain - 1);
	SCOPED(graph_deinit) struct graph graph = graph_of(flow);
	SCOPED(u64_vec_deinit) u64_vec slice = { 0 };
	SCOPED(u64_vec_deinit) u64_vec scratch = { 0 };
	slice_address(&graph, focus * RESULTS, &slice);
	vec_for_each(node, &slice) {
		size_t index = *node / RESULTS;
		if (graph.nodes[*node].loads && flow->steps[index].depth < chain &&
		    insn_memory(&flow->function->instructions.at[index])->index != REGISTER_NONE &&
		    !slice_address(&graph, *node, &scratch))
			return index;
	}
	return SIZE_MAX;
}

static struct origin judge(struct flow *flow, size_t focus, uint32_t deepest)
{
	struct origin origin = { ORIGIN_COMPUTED, .source = SIZE_MAX };
	if (flow->steps[focus].slot != FLOW_NOWHERE)
		return origin;
	for (uint32_t region = deepest; region; region--) {
		flow_enter(flow, region);
		if (judge_region(flow, focus, &origin))
			return origin;
	}
	if (deepest)
		return origin;
	/* Outside loops the callers decide, unless the function holds the evidence itself. */
	flow_enter(flow, 0);
	if (!judge_region(flow, focus, &origin) || origin.kind == ORIGIN_COMPUTED)
		origin.kind = ORIGIN_UNKNOWN;
	return origin;
}

struct origin address_origin(struct flow *flow, size_t focus, uint32_t deepest)
{
	struct origin origin = judge(flow, focus, deepest);
	if (origin.kind == ORIGIN_CHASED)
		origin.source = find_start_of_chain(flow, focus);
	return flow_gave_up(flow) ? (struct origin){ .source = SIZE_MAX } : origin;
}

enum address_origin address_origin_at(const struct disassembly *function, uint64_t vaddr)
{
	const struct insn *instruction = disassembly_find(function, vaddr);
	if (!instruction || !insn_memory(instruction))
		return ORIGIN_UNKNOWN;
	size_t focus = instruction - function->instructions.at;
	SCOPED(flow_deinit) struct flow flow;
	flow_init(&flow, function, focus);
	enum address_origin origin = judge(&flow, focus, flow.loops).kind;
	return flow_gave_up(&flow) ? ORIGIN_UNKNOWN : origin;
}
