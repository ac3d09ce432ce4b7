#include "decode/stall/graph.h"

#include "base/cursor.h"

enum { MOST_PARTS_TRIED = 64, MOST_TABLES = 1024, TABLE_BYTES = 8192, MOST_DISPATCHES = 8 };
enum { LONGEST_DISPATCH = 16 }; /* instructions */

static bool is_jump(const struct graph_node *node)
{
	return node->kind == INSN_JUMP || node->kind == INSN_CONDITIONAL_JUMP;
}

static bool part_has(const struct graph_part *part, uint64_t vaddr)
{
	return vaddr - part->code.vaddr < part->code.bytes.len;
}

struct graph_node *graph_find(const struct graph *graph, uint64_t vaddr)
{
	vec_for_each(part, &graph->parts) {
		if (!part_has(part, vaddr))
			continue;
		struct graph_node *nodes = &graph->nodes.at[part->first];
		size_t begun = count_items_up_to(nodes, part->count, sizeof(*nodes), vaddr);
		if (nodes[begun - 1].vaddr == vaddr)
			return &nodes[begun - 1];
	}
	return NULL;
}

const struct insn *graph_instruction(struct graph *graph, const struct graph_node *node)
{
	if (node->decoded)
		return node->decoded;
	size_t index = node - graph->nodes.at;
	const struct graph_part *part = graph->parts.at;
	while (index >= part->first + part->count)
		part++;
	struct insn *instruction = xcalloc(1, sizeof(*instruction));
	disassembly_decode_at(&part->code, node->vaddr, instruction);
	vec_push(&graph->decoded, instruction);
	graph->size += sizeof(*instruction);
	return graph->nodes.at[index].decoded = instruction;
}

/* A jump through one fixed slot is a tail call. */
static bool is_dispatch(struct graph *graph, const struct graph_node *node)
{
	if (node->kind != INSN_JUMP || node->target)
		return false;
	const struct operand *memory = insn_memory(graph_instruction(graph, node));
	return !(memory && memory->base == REGISTER_PC);
}

static void add_outlines(struct graph *graph, const struct disassembly *code)
{
	enum { USUAL_LENGTH = 4 };
	vec_reserve(&graph->nodes, code->bytes.len / USUAL_LENGTH);
	for (size_t at = 0; at < code->bytes.len; at += vec_last(&graph->nodes)->length) {
		struct insn_outline found;
		if (!code->set->outline(code->bytes.data + at, code->bytes.len - at,
					code->vaddr + at, &found))
			found = (struct insn_outline){ .length = code->set->shortest,
						       .kind = INSN_INVALID };
		vec_reserve(&graph->nodes, 1);
		graph->nodes.at[graph->nodes.len++] =
			(struct graph_node){ code->vaddr + at, found.target, .length = found.length,
					     .kind = found.kind,
					     .may_name_table = found.may_name_table };
	}
}

static void add_instructions(struct graph *graph, struct disassembly *code)
{
	if (!code->instructions.len)
		disassembly_decode(code);
	vec_for_each(found, &code->instructions)
		vec_push(&graph->nodes,
			 (struct graph_node){ found->vaddr, found->target, found,
					      .length = found->length, .kind = found->kind,
					      .may_name_table = true });
}

/* Takes over the code. */
static void add_part(struct graph *graph, struct disassembly *code)
{
	size_t first = graph->nodes.len;
	if (code->bytes.len && code->set->outline)
		add_outlines(graph, code);
	else if (code->bytes.len)
		add_instructions(graph, code);
	vec_push(&graph->parts, (struct graph_part){ *code, first, graph->nodes.len - first });
	*code = (struct disassembly){ 0 };
}

static void drop_last_part(struct graph *graph)
{
	struct graph_part *part = &graph->parts.at[--graph->parts.len];
	graph->nodes.len = part->first;
	disassembly_deinit(&part->code);
}

static bool last_part_jumps_back(const struct graph *graph)
{
	const struct graph_part *function = &graph->parts.at[0];
	for (size_t i = vec_last(&graph->parts)->first; i < graph->nodes.len; i++) {
		const struct graph_node *node = &graph->nodes.at[i];
		if (is_jump(node) && node->target != function->code.vaddr &&
		    part_has(function, node->target))
			return true;
	}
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
	SCOPED(u64_vec_deinit) u64_vec targets = { 0 };
	vec_for_each(node, &graph->nodes)
		if (is_jump(node) && node->target && !part_has(&graph->parts.at[0], node->target))
			vec_push(&targets, node->target);
	vec_sort(&targets, compare_u64);
	uint64_t tried_up_to = 0;
	for (size_t i = 0, tried = 0; i < targets.len && tried < MOST_PARTS_TRIED; i++) {
		uint64_t target = targets.at[i];
		uint32_t symbol = symtab_find(binary_symtab(binary), SYMBOL_FUNCTION, target);
		if (target < tried_up_to || is_tail_call(binary, symbol, target))
			continue;
		tried++;
		struct disassembly part = { 0 };
		error_free(disassembly_read(binary, symbol, target, &part));
		tried_up_to = MAX(target + 1, part.vaddr + part.bytes.len);
		add_part(graph, &part);
		if (!last_part_jumps_back(graph))
			drop_last_part(graph);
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

/* The nearest node before `node` that writes the register, if it is of that kind. It is decoded. */
static const struct graph_node *writer_before(struct graph *graph, const struct graph_node *node,
					      uint8_t reg, enum insn_kind kind)
{
	for (size_t i = 0; i < LONGEST_DISPATCH && node != graph->nodes.at; i++)
		if (graph_instruction(graph, --node)->writes & register_bit(reg))
			return node->kind == kind ? node : NULL;
	return NULL;
}

/* As on arm64: a small entry is loaded, scaled, and added to the address of a label. */
static void read_offset_table(struct graph *graph, struct binary *binary,
			      const struct graph_node *jump)
{
	const struct graph_node *sum =
		writer_before(graph, jump, jump->decoded->operands[0].reg, INSN_ADD);
	if (!sum || sum->decoded->operand_count != 3)
		return;
	const struct operand *terms = &sum->decoded->operands[1];
	const struct graph_node *label = writer_before(graph, sum, terms[0].reg, INSN_ADDRESS);
	const struct graph_node *load = writer_before(graph, sum, terms[1].reg, INSN_MOVE);
	const struct operand *entry = load ? insn_memory(load->decoded) : NULL;
	if (!label || !entry || entry->size > sizeof(uint32_t) || !insn_global(load->decoded))
		return;
	const struct graph_node *check = writer_before(graph, load, REGISTER_FLAGS, INSN_COMPARE);
	uint64_t last = check ? (uint64_t)check->decoded->operands[1].value : 0;
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	read_up_to(binary, insn_global(load->decoded),
		   last && last < TABLE_BYTES ? (last + 1) * entry->size : TABLE_BYTES, &bytes);
	uint64_t sign = entry->is_signed || terms[1].is_signed ? BIT(8 * entry->size - 1) : 0;
	for (struct cursor in = cursor_le(bytes.data, bytes.len);
	     cursor_left(&in) >= entry->size;) {
		uint64_t raw = entry->size == 1	  ? cursor_u8(&in)
			       : entry->size == 2 ? cursor_u16(&in)
						  : cursor_u32(&in);
		uint64_t distance = (raw ^ sign) - sign;
		struct graph_node *node = graph_find(graph, label->decoded->built_address +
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
		if (is_dispatch(graph, node))
			read_offset_table(graph, binary, node);
		if (!node->may_name_table)
			continue;
		const struct insn *instruction = graph_instruction(graph, node);
		const struct operand *memory = insn_memory(instruction);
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

/* An edge is node << 32 | predecessor. */
static void add_edge(const struct graph *graph, const struct graph_node *from,
		     struct graph_node *to, u64_vec *edges)
{
	vec_push(edges, (uint64_t)(to - graph->nodes.at) << 32 | (from - graph->nodes.at));
	to->count++;
}

static void link_dispatches(struct graph *graph, struct binary *binary, u64_vec *edges)
{
	SCOPED(u64_vec_deinit) u64_vec dispatches = { 0 };
	vec_for_each(node, &graph->nodes) {
		if (!is_dispatch(graph, node))
			continue;
		vec_push(&dispatches, node - graph->nodes.at);
		if (!insn_memory(node->decoded))
			graph->jump_registers |= register_bit(node->decoded->operands[0].reg);
	}
	if (!dispatches.len || !binary)
		return;
	read_tables(graph, binary);
	vec_for_each(node, &graph->nodes) {
		node->open |= node->labelled && dispatches.len > MOST_DISPATCHES;
		for (size_t i = 0; node->labelled && !node->open && i < dispatches.len; i++)
			add_edge(graph, &graph->nodes.at[dispatches.at[i]], node, edges);
	}
}

static void link_targets(struct graph *graph, u64_vec *edges)
{
	vec_for_each(from, &graph->nodes) {
		struct graph_node *to = from->target ? graph_find(graph, from->target) : NULL;
		if (to && from->kind == INSN_CALL)
			to->open = true;
		else if (to && is_jump(from) && from->target != from->vaddr + from->length)
			add_edge(graph, from, to, edges);
	}
}

static bool falls_through(const struct graph_node *from)
{
	if (from->kind == INSN_JUMP)
		return from->target == from->vaddr + from->length;
	bool is_padding = from->kind == INSN_NOP && !from->count && !from->open;
	return !is_padding && from->kind != INSN_RETURN && from->kind != INSN_TRAP;
}

/* A cold part is never called. */
static bool starts_cold_part(const struct graph *graph, const struct graph_node *node)
{
	if (graph_owns(graph, node))
		return false;
	for (const struct graph_node *from = graph->nodes.at; graph_owns(graph, from); from++)
		if (from->target == node->vaddr && is_jump(from))
			return true;
	return false;
}

static void link_neighbours(struct graph *graph, u64_vec *edges)
{
	struct graph_node *node = graph->nodes.at;
	vec_for_each(part, &graph->parts) {
		for (size_t i = 0; i < part->count; i++, node++) {
			if (!i)
				node->open |= !starts_cold_part(graph, node);
			else if (node[-1].kind == INSN_CALL || node[-1].kind == INSN_INVALID)
				node->open = true;
			else if (falls_through(node - 1))
				add_edge(graph, node - 1, node, edges);
		}
	}
}

/* A node's edges come nearly in order, so each is put in its place at once. */
static void list_predecessors(struct graph *graph, const u64_vec *edges)
{
	uint32_t first = 0;
	vec_for_each(node, &graph->nodes) {
		node->first = first;
		first += node->count;
		node->open |= !node->count;
		node->count = 0;
	}
	graph->predecessors = xcalloc(edges->len + 1, sizeof(*graph->predecessors));
	vec_for_each(edge, edges) {
		struct graph_node *node = &graph->nodes.at[*edge >> 32];
		uint32_t *list = &graph->predecessors[node->first], from = (uint32_t)*edge;
		size_t place = node->count++;
		for (; place && list[place - 1] > from; place--)
			list[place] = list[place - 1];
		list[place] = from;
	}
}

void graph_init(struct graph *graph, struct disassembly *function, struct binary *binary)
{
	*graph = (struct graph){ 0 };
	add_part(graph, function);
	if (binary)
		add_parts(graph, binary);
	SCOPED(u64_vec_deinit) u64_vec edges = { 0 };
	vec_reserve(&edges, 2 * graph->nodes.len);
	link_dispatches(graph, binary, &edges);
	link_targets(graph, &edges);
	link_neighbours(graph, &edges);
	list_predecessors(graph, &edges);
	graph->size += graph->nodes.cap * sizeof(struct graph_node) + edges.len * sizeof(uint32_t);
	vec_for_each(part, &graph->parts)
		graph->size +=
			part->code.bytes.len + part->code.instructions.len * sizeof(struct insn);
}

void graph_deinit(struct graph *graph)
{
	vec_for_each(part, &graph->parts)
		disassembly_deinit(&part->code);
	vec_for_each(instruction, &graph->decoded)
		free(*instruction);
	vec_deinit(&graph->parts);
	vec_deinit(&graph->nodes);
	vec_deinit(&graph->decoded);
	free(graph->predecessors);
	graph->predecessors = NULL;
}
