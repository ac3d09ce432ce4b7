#include "decode/arch/x86.h"

#include "decode/binary/unwind_table.h"

/* A symbol's size comes from outside, and an instruction takes some thirty times its bytes. */
enum { LARGEST_FUNCTION = 4 << 20 };

void x86_function_deinit(struct x86_function *function)
{
	buffer_deinit(&function->bytes);
	vec_deinit(&function->instructions);
	vec_deinit(&function->successors);
}

bool binary_is_x86_64(const struct binary *binary)
{
	return str_eq(binary_machine(binary)->arch, "x86_64");
}

const struct x86_instruction *x86_find(const struct x86_function *function, uint64_t vaddr)
{
	size_t count = vec_count_up_to(&function->instructions, vaddr);
	const struct x86_instruction *last = count ? &function->instructions.at[count - 1] : NULL;
	return last && vaddr - last->vaddr < last->length ? last : NULL;
}

const struct x86_operand *x86_memory_operand(const struct x86_instruction *instruction)
{
	for (size_t i = 0; i < instruction->operand_count; i++) {
		const struct x86_operand *operand = &instruction->operands[i];
		if (operand->kind == X86_MEMORY && (operand->read || operand->written))
			return operand;
	}
	return NULL;
}

/* A 64-bit kernel also runs i386 programs. Their file's header tells, where it is loaded. */
static bool is_32_bit(struct binary *binary)
{
	static const char magic[] = "\177ELF\1";
	SCOPED(buffer_deinit) struct buffer start = { 0 };
	return binary_read(binary, binary_segments(binary)->start, strlen(magic), &start) &&
	       str_eq(buffer_str(&start), magic);
}

static struct error *decode_range(struct binary *binary, uint64_t vaddr, uint64_t size,
				  struct x86_function *function)
{
	if (!binary_is_x86_64(binary) || is_32_bit(binary))
		return error_new(ERR_UNSUPPORTED, "only x86-64 code can be disassembled");
	if (size > LARGEST_FUNCTION)
		return error_new(ERR_UNSUPPORTED, "the function is larger than %d MiB",
				 LARGEST_FUNCTION >> 20);
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	if (!binary_read(binary, vaddr, size, &bytes))
		return error_new(ERR_FORMAT, "the code of %s is not to be had",
				 binary_path(binary));
	return x86_decode_bytes(bytes.data, bytes.len, vaddr, function);
}

struct error *x86_decode(struct binary *binary, uint32_t symbol, struct x86_function *function)
{
	x86_function_deinit(function);
	if (symbol == SYMBOL_NONE)
		return error_new(ERR_FORMAT, "the code belongs to no known function");
	const struct symbol *found = binary_symbol(binary, symbol);
	return decode_range(binary, found->vaddr, found->size, function);
}

struct error *x86_decode_unnamed(struct binary *binary, uint64_t vaddr,
				 struct x86_function *function)
{
	x86_function_deinit(function);
	struct span span;
	if (!unwind_table_find(binary, vaddr, &span))
		return error_new(ERR_FORMAT, "the code belongs to no known function");
	return decode_range(binary, span.first, span.last - span.first + 1, function);
}

#if HAVE_ZYDIS
#include <Zydis/Zydis.h>

/* Beyond this many edges, a function's indirect jumps are left without successors. */
enum { MOST_EDGES = 4 << 20 };

static uint8_t register_number(ZydisRegister reg)
{
	static const uint8_t by_encoding[] = { X86_RAX, X86_RCX, X86_RDX, X86_RBX,
					       X86_RSP, X86_RBP, X86_RSI, X86_RDI };
	if (reg == ZYDIS_REGISTER_NONE)
		return X86_NO_REGISTER;
	if (ZydisRegisterGetClass(reg) == ZYDIS_REGCLASS_IP)
		return X86_RIP;
	if (ZydisRegisterGetClass(reg) == ZYDIS_REGCLASS_FLAGS)
		return X86_FLAGS;
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
	size_t id = (uint8_t)ZydisRegisterGetId(whole);
	if (ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 && id < X86_GENERAL_REGISTERS)
		return id < ARRAY_LEN(by_encoding) ? by_encoding[id] : id;
	if (ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_ZMM && id < 16)
		return X86_XMM0 + id;
	return X86_OTHER_REGISTER;
}

static uint64_t register_bit(uint8_t number)
{
	return number <= X86_OTHER_REGISTER && number != X86_RIP ? BIT(number) : 0;
}

static enum x86_kind kind_of(const ZydisDecodedInstruction *decoded)
{
	/* clang-format off */
	static const struct { ZydisMnemonic mnemonic; enum x86_kind kind; } by_mnemonic[] = {
		{ ZYDIS_MNEMONIC_MOV, X86_MOVE },    { ZYDIS_MNEMONIC_MOVZX, X86_MOVE },
		{ ZYDIS_MNEMONIC_MOVSX, X86_MOVE },  { ZYDIS_MNEMONIC_MOVSXD, X86_MOVE },
		{ ZYDIS_MNEMONIC_MOVQ, X86_MOVE },   { ZYDIS_MNEMONIC_VMOVQ, X86_MOVE },
		{ ZYDIS_MNEMONIC_LEA, X86_LEA },
		{ ZYDIS_MNEMONIC_ADD, X86_ADD },     { ZYDIS_MNEMONIC_INC, X86_ADD },
		{ ZYDIS_MNEMONIC_SUB, X86_SUB },     { ZYDIS_MNEMONIC_DEC, X86_SUB },
		{ ZYDIS_MNEMONIC_IMUL, X86_MULTIPLY }, { ZYDIS_MNEMONIC_SHL, X86_SHIFT_LEFT },
		{ ZYDIS_MNEMONIC_AND, X86_AND },     { ZYDIS_MNEMONIC_XOR, X86_XOR },
		{ ZYDIS_MNEMONIC_PUSH, X86_PUSH },   { ZYDIS_MNEMONIC_POP, X86_POP },
		{ ZYDIS_MNEMONIC_JMP, X86_JUMP },
		{ ZYDIS_MNEMONIC_NOP, X86_NOP },     { ZYDIS_MNEMONIC_ENDBR64, X86_NOP },
		{ ZYDIS_MNEMONIC_UD2, X86_TRAP },    { ZYDIS_MNEMONIC_HLT, X86_TRAP },
		{ ZYDIS_MNEMONIC_INT3, X86_TRAP },
	};
	/* clang-format on */
	for (size_t i = 0; i < ARRAY_LEN(by_mnemonic); i++)
		if (by_mnemonic[i].mnemonic == decoded->mnemonic)
			return by_mnemonic[i].kind;
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_CMOV:
		return X86_CONDITIONAL_MOVE;
	case ZYDIS_CATEGORY_COND_BR:
		return X86_CONDITIONAL_JUMP;
	case ZYDIS_CATEGORY_CALL:
		return X86_CALL;
	case ZYDIS_CATEGORY_RET:
		return X86_RETURN;
	default:
		return X86_OTHER;
	}
}

/* Whether the result is the same whatever the register held. */
static bool ignores_inputs(const ZydisDecodedInstruction *decoded,
			   const ZydisDecodedOperand *operands)
{
	static const ZydisMnemonic cancelling[] = {
		ZYDIS_MNEMONIC_XOR,    ZYDIS_MNEMONIC_SUB,    ZYDIS_MNEMONIC_PXOR,
		ZYDIS_MNEMONIC_XORPS,  ZYDIS_MNEMONIC_XORPD,  ZYDIS_MNEMONIC_VPXOR,
		ZYDIS_MNEMONIC_VXORPS, ZYDIS_MNEMONIC_VXORPD,
	};
	if (decoded->operand_count_visible < 2)
		return false;
	const ZydisDecodedOperand *last = &operands[decoded->operand_count_visible - 1];
	for (size_t i = 0; i < ARRAY_LEN(cancelling); i++)
		if (cancelling[i] == decoded->mnemonic)
			return last->type == ZYDIS_OPERAND_TYPE_REGISTER &&
			       last[-1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
			       last->reg.value == last[-1].reg.value;
	return false;
}

static void add_operand(struct x86_instruction *instruction, const ZydisDecodedOperand *from,
			bool listed)
{
	uint64_t next = instruction->vaddr + instruction->length;
	struct x86_operand operand = {
		.read = from->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
		.written = from->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
		.reg = X86_NO_REGISTER,
		.base = X86_NO_REGISTER,
		.index = X86_NO_REGISTER,
		.size = from->size / 8,
	};
	if (from->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		operand.kind = X86_REGISTER;
		operand.reg = register_number(from->reg.value);
		bool keeps_some = (from->actions & ZYDIS_OPERAND_ACTION_CONDWRITE) ||
				  (operand.reg < X86_GENERAL_REGISTERS && operand.size < 4);
		instruction->reads |= operand.read || keeps_some ? register_bit(operand.reg) : 0;
		instruction->writes |= operand.written ? register_bit(operand.reg) : 0;
	} else if (from->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		operand.kind = X86_MEMORY;
		operand.base = register_number(from->mem.base);
		operand.index = register_number(from->mem.index);
		operand.scale = from->mem.scale;
		operand.thread_local = from->mem.segment == ZYDIS_REGISTER_FS ||
				       from->mem.segment == ZYDIS_REGISTER_GS;
		operand.value =
			(int64_t)(from->mem.disp.value + (operand.base == X86_RIP ? next : 0));
		instruction->reads |= register_bit(operand.base) | register_bit(operand.index);
	} else if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		operand.kind = X86_IMMEDIATE;
		operand.value = from->imm.value.s;
		if (from->imm.is_relative)
			instruction->target = next + from->imm.value.u;
	} else {
		return;
	}
	if (listed && instruction->operand_count < X86_MOST_OPERANDS)
		instruction->operands[instruction->operand_count++] = operand;
}

static bool decode_at(const struct x86_function *function, uint64_t vaddr,
		      ZydisDecodedInstruction *decoded, ZydisDecodedOperand *operands)
{
	size_t offset = vaddr - function->vaddr;
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, function->bytes.data + offset,
						   function->bytes.len - offset, decoded,
						   operands));
}

static struct x86_instruction describe(const struct x86_function *function, uint64_t vaddr)
{
	struct x86_instruction instruction = { .vaddr = vaddr, .length = 1, .kind = X86_INVALID };
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	if (!decode_at(function, vaddr, &decoded, operands))
		return instruction;
	instruction.length = decoded.length;
	instruction.kind = kind_of(&decoded);
	if (instruction.kind == X86_NOP)
		return instruction;

	bool is_string = decoded.meta.category == ZYDIS_CATEGORY_STRINGOP;
	for (size_t i = 0; i < decoded.operand_count; i++)
		add_operand(&instruction, &operands[i],
			    i < decoded.operand_count_visible ||
				    (is_string && operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY));
	if (decoded.mnemonic == ZYDIS_MNEMONIC_INC || decoded.mnemonic == ZYDIS_MNEMONIC_DEC)
		add_operand(&instruction,
			    &(ZydisDecodedOperand){ .type = ZYDIS_OPERAND_TYPE_IMMEDIATE,
						    .actions = ZYDIS_OPERAND_ACTION_READ,
						    .size = 8,
						    .imm.value.s = 1 },
			    true);
	if (ignores_inputs(&decoded, operands))
		instruction.reads = 0;
	if (instruction.kind == X86_CALL)
		instruction.writes = X86_CALL_CLOBBERS;
	return instruction;
}

static size_t direct_successors(const struct x86_function *function, size_t index, uint32_t out[2])
{
	const struct x86_instruction *instruction = &function->instructions.at[index];
	enum x86_kind kind = instruction->kind;
	size_t count = 0;
	if (kind != X86_JUMP && kind != X86_RETURN && kind != X86_TRAP && kind != X86_INVALID &&
	    index + 1 < function->instructions.len)
		out[count++] = index + 1;
	if (instruction->target && (kind == X86_JUMP || kind == X86_CONDITIONAL_JUMP)) {
		const struct x86_instruction *target = x86_find(function, instruction->target);
		if (target && target->vaddr == instruction->target)
			out[count++] = target - function->instructions.at;
	}
	return count;
}

/* Lists the instructions that no direct edge leads to, apart from the entry and padding. */
static void list_orphans(const struct x86_function *function, u64_vec *orphans)
{
	SCOPED(free_ptr) bool *reached = xcalloc(function->instructions.len + 1, sizeof(bool));
	reached[0] = true;
	for (size_t i = 0; i < function->instructions.len; i++) {
		uint32_t next[2];
		if (function->instructions.at[i].kind != X86_NOP)
			for (size_t count = direct_successors(function, i, next); count--;)
				reached[next[count]] = true;
	}
	for (size_t i = 0; i < function->instructions.len; i++) {
		enum x86_kind kind = function->instructions.at[i].kind;
		if (kind == X86_NOP)
			reached[i + 1] |= reached[i];
		else if (!reached[i] && kind != X86_TRAP && kind != X86_INVALID)
			vec_push(orphans, i);
	}
}

static void link_instructions(struct x86_function *function)
{
	SCOPED(u64_vec_deinit) u64_vec orphans = { 0 };
	list_orphans(function, &orphans);
	for (size_t i = 0; i < function->instructions.len; i++) {
		struct x86_instruction *instruction = &function->instructions.at[i];
		instruction->first_successor = function->successors.len;
		uint32_t next[2];
		size_t count = direct_successors(function, i, next);
		for (size_t j = 0; j < count; j++)
			vec_push(&function->successors, next[j]);
		/* A jump through one fixed slot is a tail call. */
		if (instruction->kind == X86_JUMP && !instruction->target &&
		    instruction->operands[0].base != X86_RIP &&
		    function->successors.len < MOST_EDGES)
			vec_for_each(orphan, &orphans)
				vec_push(&function->successors, *orphan);
		instruction->successor_count =
			function->successors.len - instruction->first_successor;
	}
}

struct error *x86_decode_bytes(const void *bytes, size_t size, uint64_t vaddr,
			       struct x86_function *function)
{
	x86_function_deinit(function);
	function->vaddr = vaddr;
	buffer_put(&function->bytes, bytes, size);
	for (size_t offset = 0; offset < size; offset += vec_last(&function->instructions)->length)
		vec_push(&function->instructions, describe(function, vaddr + offset));
	link_instructions(function);
	return NULL;
}

void x86_format(const struct x86_function *function, const struct x86_instruction *instruction,
		struct buffer *out)
{
	static const ZydisFormatterProperty unwanted[] = {
		ZYDIS_FORMATTER_PROP_HEX_UPPERCASE,
		ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
		ZYDIS_FORMATTER_PROP_DISP_PADDING,
		ZYDIS_FORMATTER_PROP_IMM_PADDING,
	};
	ZydisFormatter formatter;
	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
	for (size_t i = 0; i < ARRAY_LEN(unwanted); i++)
		ZydisFormatterSetProperty(&formatter, unwanted[i], 0);

	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	char text[256];
	bool known = decode_at(function, instruction->vaddr, &decoded, operands) &&
		     ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
			     &formatter, &decoded, operands, decoded.operand_count_visible, text,
			     sizeof(text), instruction->vaddr, NULL));
	buffer_puts(out, known ? text : "(bad)");
}
#else
struct error *x86_decode_bytes(const void *bytes UNUSED, size_t size UNUSED, uint64_t vaddr UNUSED,
			       struct x86_function *function)
{
	x86_function_deinit(function);
	return error_new(ERR_UNSUPPORTED,
			 "this build cannot disassemble: install libzydis-dev, and build again");
}

void x86_format(const struct x86_function *function UNUSED,
		const struct x86_instruction *instruction UNUSED, struct buffer *out)
{
	buffer_puts(out, "(bad)");
}
#endif
