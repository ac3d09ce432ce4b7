/* An expression of call frame information, as libdw would give it, over a stack of the same bytes.
 */
#include <assert.h>

#include "decode/arch/arch.h"
#include "decode/unwind/expression.h"
#include "tests/fuzz/fuzz.h"

void fuzz_frame_expression(const struct fuzz_input *input)
{
	enum { STACK = 64 };
	Dwarf_Op ops[64];
	size_t count = 0;
	for (struct cursor in = cursor_le(input->data, input->size);
	     cursor_left(&in) && count < ARRAY_LEN(ops); count++) {
		ops[count] = (Dwarf_Op){ .atom = cursor_u8(&in), .offset = 3 * count };
		ops[count].number = ops[count].number2 = cursor_varint(&in);
	}
	struct frame_registers registers = { .known = UINT32_MAX, .value = { [0 ... 15] = STACK } };
	for (size_t word = 4; word <= 8; word *= 2) {
		struct frame_memory memory = {
			frame_abi_of(arch_of(&(struct machine){ .arch = "x86_64" }), word),
			count % 2, STACK, .copy = { input->data, input->size, input->size }
		};
		uint64_t result;
		if (expression_evaluate(ops, count, &registers, &registers.value[0], &memory,
					&result))
			assert(word == 8 || result <= UINT32_MAX);
	}
}
