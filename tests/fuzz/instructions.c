/* Machine code, with a timer's sample on each of its instructions, and the flow round one of them.
 */
#include <assert.h>

#include "base/cursor.h"
#include "decode/code/loop.h"
#include "decode/code/origin.h"
#include "decode/code/stride.h"
#include "decode/code/update.h"
#include "decode/stall/culprit.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_BYTES = 1024, START = 0x10000 };

static void check(struct culprit culprit)
{
	assert(!culprit.address == (culprit.kind == ADDR_NONE));
	assert(!culprit.address || (culprit.instruction && insn_access(culprit.instruction)));
}

static void follow(const struct disassembly *function, size_t focus)
{
	const struct insn *instruction = &function->instructions.at[focus];
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	disassembly_put_text(function, instruction, &text);
	update_partner(function, instruction->vaddr);
	address_origin_at(function, instruction->vaddr);
	SCOPED(flow_deinit) struct flow flow;
	flow_init(&flow, function, focus);
	for (uint32_t region = 0; region <= flow.loops; region++) {
		assert(loop_shape_of(&flow, region).instructions <= function->instructions.len);
		flow_enter(&flow, region);
		address_stride(&flow, focus);
	}
	if (flow.loops)
		loop_has_parameter(&flow);
}

/* The first accesses from a place that the input picks. */
static void follow_some(const struct disassembly *function, const struct fuzz_input *input)
{
	size_t count = function->instructions.len, left = input->thorough ? count : 2;
	for (size_t i = 0; i < count && left; i++) {
		size_t focus = (i + input->data[input->size - 1]) % count;
		if (!insn_memory(&function->instructions.at[focus]))
			continue;
		follow(function, focus);
		left--;
	}
}

/* The registers are the input's bytes too, from wherever the instruction is. */
static void sample_each(const struct instruction_set *set, const struct fuzz_input *input)
{
	size_t size = MIN(input->size, MOST_BYTES);
	struct disassembly function = { 0 };
	error_free(disassemble_bytes(set, input->data, size, START, &function));
	follow_some(&function, input);
	SCOPED(graph_deinit) struct graph graph;
	graph_init(&graph, &function, NULL);
	vec_for_each(node, &graph.nodes) {
		const struct insn *instruction = graph_instruction(&graph, node);
		assert(node->length == instruction->length && node->target == instruction->target);
		assert(node->kind == instruction->kind || instruction->kind == INSN_DIVIDE);
		struct sampled_state state = { .vaddr = node->vaddr };
		struct cursor in = cursor_le(input->data, input->size);
		cursor_skip(&in, state.vaddr - START, 1);
		for (size_t reg = PATH_REGISTERS; reg--;)
			state.registers[reg] = bits_of(cursor_u64(&in));
		check(culprit_before(&graph, node, &state));
		check(culprit_itself(instruction, &state));
	}
}

void fuzz_instructions(const struct fuzz_input *input)
{
	static const char *const architectures[] = { "x86_64", "aarch64" };
	for (size_t i = 0; i < ARRAY_LEN(architectures); i++) {
		const struct arch *arch = arch_of(&(struct machine){ .arch = architectures[i] });
		if (arch->instruction_set)
			sample_each(arch->instruction_set, input);
	}
}
