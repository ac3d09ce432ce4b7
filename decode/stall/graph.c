#include "decode/stall/graph.h"

#include "base/cursor.h"

enum { MOST_PARTS_TRIED = 64, MOST_TABLES = 1024, TABLE_BYTES = 8192, MOST_DISPATCHES = 8 };
enum { LONGEST_DISPATCH = 16 }; /* instructions */

static bool is_jump(const struct insn *instruction)
{
	return instruction->kind == INSN_JUMP || instruction->kind == INSN_CONDITIONAL_JUMP;
}

/* A jump through one fixed slot is a tail call. */
static bool is_dispatch(const struct insn *instruction)
{
	const struct operand *memory = insn_memory(instruction);
	return instruction->kind == INSN_JUMP && !instruction->target &&
	       !(memory && memory->base == REGISTER_PC);
}

static bool part_has(const struct disassembly *part, uint64_t vaddr)
{
	return vaddr - part->vaddr < part->bytes.len;
}

struct graph_node *graph_find(const struct graph *graph, uint64_t vaddr)
{
	size_t first = 0;
	vec_for_each(part, &graph->parts) {
		const struct insn *found = disassembly_find(part, vaddr);
		if (found && found->vaddr == vaddr)
			return &graph->nodes.at[first + (found - part->instructions.at)];
		first += part->instructions.len;
	}
	return NULL;
}

static bool jumps_into(const struct disassembly *from, const struct disassembly *to)
{
	vec_for_each(instruction, &from->instructions)
		if (is_jump(instruction) && instruction->target != to->vaddr &&
		    part_has(to, instruction->target))
			return true;
	return false;
}

static bool is_tail_call(struct binary *binary, uint32_t symbol, uint64_t target)
{
	const struct symbol *callee = symbol == SYMBOL_NONE ? NULL : binary_symbol(binary, symbol);
	return callee && callee->vaddr == target && !strstr(callee->name, ".cold");
}

/* Without symbols, a cold part is told from a tail call only by what it does. */
static void add_parts(struct graph *graph, struct binary *binary)
{
	const struct disassembly function = graph->parts.at[0];
	SCOPED(u64_vec_deinit) u64_vec targets = { 0 };
	vec_for_each(instruction, &function.instructions)
		if (is_jump(instruction) && instruction->target &&
		    !part_has(&function, instruction->target))
			vec_push(&targets, instruction->target);
	vec_sort(&targets, compare_u64);
	uint64_t tried_up_to = 0;
	for (size_t i = 0, tried = 0; i < targets.len && tried < MOST_PARTS_TRIED; i++) {
		uint64_t target = targets.at[i];
		uint32_t symbol = symtab_find(binary_symtab(binary), SYMBOL_FUNCTION, target);
		if (target < tried_up_to || is_tail_call(binary, symbol, target))
			continue;
		tried++;
		struct disassembly part = { 0 };
		error_free(disassemble(binary, symbol, target, &part));
		tried_up_to = MAX(target + 1, part.vaddr + part.bytes.len);
		if (jumps_into(&part, &function))
			vec_push(&graph->parts, part);
		else
			disassembly_deinit(&part);
	}
}

static void read_up_to(struct binary *binary, uint64_t vaddr, size_t size, struct buffer *bytes)
{
	vec_for_each(segment, &binary_segments(binary)->list)
		if (vaddr - segment->vaddr < segment->file_size)
			binary_read(binary, vaddr,
				    MIN(size, segment->file_size - (vaddr - segment->vaddr)),
				    bytes);
}

/* A table's entries are addresses, or distances from its start. Nothing says where it ends. */
static void read_table(struct graph *graph, struct binary *binary, uint64_t vaddr)
{
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	read_up_to(binary, vaddr, TABLE_BYTES, &bytes);
	for (size_t size = sizeof(uint32_t); size <= sizeof(uint64_t); size *= 2) {
		for (struct cursor in = cursor_le(bytes.data, bytes.len);
		     cursor_left(&in) >= size;) {
			struct graph_node *node = graph_find(
				graph, size == sizeof(uint64_t) ? cursor_u64(&in)
								: vaddr + (int32_t)cursor_u32(&in));
			if (!node)
				break;
			node->labelled = true;
		}
	}
}

/* The nearest node before `node` that writes the register, if it is of that kind. */
static const struct graph_node *writer_before(const struct graph *graph,
					      const struct graph_node *node, uint8_t reg,
					      enum insn_kind kind)
{
	for (size_t i = 0; i < LONGEST_DISPATCH && node != graph->nodes.at; i++)
		if ((--node)->instruction->writes & register_bit(reg))
			return node->instruction->kind == kind ? node : NULL;
	return NULL;
}

/* As on arm64: a small entry is loaded, scaled, and added to the address of a label. */
static void read_offset_table(struct graph *graph, struct binary *binary,
			      const struct graph_node *jump)
{
	const struct graph_node *sum =
		writer_before(graph, jump, jump->instruction->operands[0].reg, INSN_ADD);
	if (!sum || sum->instruction->operand_count != 3)
		return;
	const struct operand *terms = &sum->instruction->operands[1];
	const struct graph_node *label = writer_before(graph, sum, terms[0].reg, INSN_ADDRESS);
	const struct graph_node *load = writer_before(graph, sum, terms[1].reg, INSN_MOVE);
	const struct operand *entry = load ? insn_memory(load->instruction) : NULL;
	if (!label || !entry || entry->size > sizeof(uint32_t) || !insn_global(load->instruction))
		return;
	const struct graph_node *check = writer_before(graph, load, REGISTER_FLAGS, INSN_COMPARE);
	uint64_t last = check ? (uint64_t)check->instruction->operands[1].value : 0;
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	read_up_to(binary, insn_global(load->instruction),
		   last && last < TABLE_BYTES ? (last + 1) * entry->size : TABLE_BYTES, &bytes);
	uint64_t sign = entry->is_signed || terms[1].is_signed ? BIT(8 * entry->size - 1) : 0;
	for (struct cursor in = cursor_le(bytes.data, bytes.len);
	     cursor_left(&in) >= entry->size;) {
		uint64_t raw = entry->size == 1	  ? cursor_u8(&in)
			       : entry->size == 2 ? cursor_u16(&in)
						  : cursor_u32(&in);
		uint64_t distance = (raw ^ sign) - sign;
		struct graph_node *node = graph_find(graph, label->instruction->built_address +
								    (distance << terms[1].shift));
		if (!node)
			break;
		node->labelled = true;
	}
}

static void read_tables(struct graph *graph, struct binary *binary)
{
	SCOPED(u64_vec_deinit) u64_vec tables = { 0 };
	vec_for_each(node, &graph->nodes) {
		const struct insn *instruction = node->instruction;
		const struct operand *memory = insn_memory(instruction);
		if (is_dispatch(instruction))
			read_offset_table(graph, binary, node);
		if (instruction->built_address)
			vec_push(&tables, instruction->built_address);
		else if (instruction->kind == INSN_ADDRESS &&
			 instruction->operands[1].base == REGISTER_PC)
			vec_push(&tables, instruction->operands[1].value);
		else if (memory && memory->base == REGISTER_NONE &&
			 memory->scale == sizeof(uint64_t))
			vec_push(&tables, memory->value);
	}
	u64_vec_sort_unique(&tables);
	for (size_t i = 0; i < MIN(tables.len, MOST_TABLES); i++)
		read_table(graph, binary, tables.at[i]);
}

static void add_edge(struct graph *graph, const struct graph_node *from, struct graph_node *to)
{
	vec_push(&graph->edges, (uint64_t)(to - graph->nodes.at) << 32 | (from - graph->nodes.at));
	to->count++;
}

static void link_dispatches(struct graph *graph, struct binary *binary)
{
	SCOPED(u64_vec_deinit) u64_vec dispatches = { 0 };
	vec_for_each(node, &graph->nodes) {
		if (!is_dispatch(node->instruction))
			continue;
		vec_push(&dispatches, node - graph->nodes.at);
		if (!insn_memory(node->instruction))
			graph->jump_registers |= register_bit(node->instruction->operands[0].reg);
	}
	if (!dispatches.len || !binary)
		return;
	read_tables(graph, binary);
	vec_for_each(node, &graph->nodes) {
		node->open |= node->labelled && dispatches.len > MOST_DISPATCHES;
		for (size_t i = 0; node->labelled && !node->open && i < dispatches.len; i++)
			add_edge(graph, &graph->nodes.at[dispatches.at[i]], node);
	}
}

static void link_targets(struct graph *graph)
{
	vec_for_each(node, &graph->nodes) {
		const struct insn *from = node->instruction;
		struct graph_node *to = from->target ? graph_find(graph, from->target) : NULL;
		if (to && from->kind == INSN_CALL)
			to->open = true;
		else if (to && is_jump(from) && from->target != from->vaddr + from->length)
			add_edge(graph, node, to);
	}
}

static bool falls_through(const struct graph_node *node)
{
	const struct insn *from = node->instruction;
	if (from->kind == INSN_JUMP)
		return from->target == from->vaddr + from->length;
	bool is_padding = from->kind == INSN_NOP && !node->count && !node->open;
	return !is_padding && from->kind != INSN_RETURN && from->kind != INSN_TRAP;
}

/* A cold part is never called. */
static bool starts_cold_part(const struct graph *graph, const struct graph_node *node)
{
	const struct disassembly *function = &graph->parts.at[0];
	if (graph_owns(graph, node))
		return false;
	vec_for_each(instruction, &function->instructions)
		if (is_jump(instruction) && instruction->target == node->instruction->vaddr)
			return true;
	return false;
}

static void link_neighbours(struct graph *graph)
{
	struct graph_node *node = graph->nodes.at;
	vec_for_each(part, &graph->parts) {
		for (size_t i = 0; i < part->instructions.len; i++, node++) {
			if (!i) {
				node->open |= !starts_cold_part(graph, node);
				continue;
			}
			enum insn_kind before = node[-1].instruction->kind;
			if (before == INSN_CALL || before == INSN_INVALID)
				node->open = true;
			else if (falls_through(node - 1))
				add_edge(graph, node - 1, node);
		}
	}
}

void graph_init(struct graph *graph, struct disassembly *function, struct binary *binary)
{
	*graph = (struct graph){ 0 };
	vec_push(&graph->parts, *function);
	*function = (struct disassembly){ 0 };
	if (binary)
		add_parts(graph, binary);
	vec_for_each(part, &graph->parts)
		vec_for_each(instruction, &part->instructions)
			vec_push(&graph->nodes, (struct graph_node){ .instruction = instruction });
	link_dispatches(graph, binary);
	link_targets(graph);
	link_neighbours(graph);
	vec_sort(&graph->edges, compare_u64);
	uint32_t first = 0;
	vec_for_each(node, &graph->nodes) {
		node->first = first;
		first += node->count;
		node->open |= !node->count;
	}
}

void graph_deinit(struct graph *graph)
{
	vec_for_each(part, &graph->parts)
		disassembly_deinit(part);
	vec_deinit(&graph->parts);
	vec_deinit(&graph->nodes);
	vec_deinit(&graph->edges);
}
