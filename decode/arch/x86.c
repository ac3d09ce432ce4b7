/* x86-64's instructions, which Zydis decodes. */
#include "decode/arch/arch.h"

/* DWARF's numbers. */
enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15 };

/* By the System V ABI. */
#define ARGUMENTS (BIT(RDI) | BIT(RSI) | BIT(RDX) | BIT(RCX) | BIT(R8) | BIT(R9))
#define PRESERVED (BIT(RBX) | BIT(RBP) | BIT(RSP) | BIT(R12) | BIT(R13) | BIT(R14) | BIT(R15))

#if HAVE_ZYDIS
#include <Zydis/Zydis.h>

static uint8_t register_number(ZydisRegister reg)
{
	static const uint8_t by_encoding[] = { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI };
	if (reg == ZYDIS_REGISTER_NONE)
		return REGISTER_NONE;
	if (ZydisRegisterGetClass(reg) == ZYDIS_REGCLASS_IP)
		return REGISTER_PC;
	if (ZydisRegisterGetClass(reg) == ZYDIS_REGCLASS_FLAGS)
		return REGISTER_FLAGS;
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
	size_t id = (uint8_t)ZydisRegisterGetId(whole);
	if (ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 && id <= R15)
		return id < ARRAY_LEN(by_encoding) ? by_encoding[id] : id;
	if (ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_ZMM && id < 16)
		return REGISTER_VECTOR0 + id;
	return REGISTER_OTHER;
}

static enum insn_kind kind_of(const ZydisDecodedInstruction *decoded)
{
	/* clang-format off */
	static const struct { ZydisMnemonic mnemonic; enum insn_kind kind; } by_mnemonic[] = {
		{ ZYDIS_MNEMONIC_MOV, INSN_MOVE },    { ZYDIS_MNEMONIC_MOVZX, INSN_MOVE },
		{ ZYDIS_MNEMONIC_MOVSX, INSN_MOVE },  { ZYDIS_MNEMONIC_MOVSXD, INSN_MOVE },
		{ ZYDIS_MNEMONIC_MOVQ, INSN_MOVE },   { ZYDIS_MNEMONIC_VMOVQ, INSN_MOVE },
		{ ZYDIS_MNEMONIC_LEA, INSN_ADDRESS },
		{ ZYDIS_MNEMONIC_ADD, INSN_ADD },     { ZYDIS_MNEMONIC_INC, INSN_ADD },
		{ ZYDIS_MNEMONIC_SUB, INSN_SUB },     { ZYDIS_MNEMONIC_DEC, INSN_SUB },
		{ ZYDIS_MNEMONIC_IMUL, INSN_MULTIPLY }, { ZYDIS_MNEMONIC_SHL, INSN_SHIFT_LEFT },
		{ ZYDIS_MNEMONIC_AND, INSN_AND },     { ZYDIS_MNEMONIC_XOR, INSN_XOR },
		{ ZYDIS_MNEMONIC_PUSH, INSN_PUSH },   { ZYDIS_MNEMONIC_POP, INSN_POP },
		{ ZYDIS_MNEMONIC_JMP, INSN_JUMP },
		{ ZYDIS_MNEMONIC_NOP, INSN_NOP },     { ZYDIS_MNEMONIC_ENDBR64, INSN_NOP },
		{ ZYDIS_MNEMONIC_UD2, INSN_TRAP },    { ZYDIS_MNEMONIC_HLT, INSN_TRAP },
		{ ZYDIS_MNEMONIC_INT3, INSN_TRAP },
	};
	/* clang-format on */
	for (size_t i = 0; i < ARRAY_LEN(by_mnemonic); i++)
		if (by_mnemonic[i].mnemonic == decoded->mnemonic)
			return by_mnemonic[i].kind;
	const char *name = ZydisMnemonicGetString(decoded->mnemonic);
	if (strstr(name, "div") || (strstr(name, "sqrt") && !strstr(name, "rsqrt")))
		return INSN_DIVIDE;
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_CMOV:
		return INSN_CONDITIONAL_MOVE;
	case ZYDIS_CATEGORY_COND_BR:
		return INSN_CONDITIONAL_JUMP;
	case ZYDIS_CATEGORY_CALL:
		return INSN_CALL;
	case ZYDIS_CATEGORY_RET:
		return INSN_RETURN;
	case ZYDIS_CATEGORY_STRINGOP:
		return INSN_STRING;
	default:
		return INSN_OTHER;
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

static void add_operand(struct insn *instruction, const ZydisDecodedOperand *from, bool listed)
{
	uint64_t next = instruction->vaddr + instruction->length;
	struct operand operand = {
		.read = from->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
		.written = from->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
		.reg = REGISTER_NONE,
		.base = REGISTER_NONE,
		.index = REGISTER_NONE,
		.size = from->size / 8,
	};
	if (from->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		operand.kind = OPERAND_REGISTER;
		operand.reg = register_number(from->reg.value);
		bool keeps_some = (from->actions & ZYDIS_OPERAND_ACTION_CONDWRITE) ||
				  (operand.reg < GENERAL_REGISTERS && operand.size < 4);
		instruction->reads |= operand.read || keeps_some ? register_bit(operand.reg) : 0;
		instruction->writes |= operand.written ? register_bit(operand.reg) : 0;
	} else if (from->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		operand.kind = OPERAND_MEMORY;
		operand.base = register_number(from->mem.base);
		operand.index = register_number(from->mem.index);
		operand.scale = from->mem.scale;
		operand.thread_local = from->mem.segment == ZYDIS_REGISTER_FS ||
				       from->mem.segment == ZYDIS_REGISTER_GS;
		operand.value =
			(int64_t)(from->mem.disp.value + (operand.base == REGISTER_PC ? next : 0));
		instruction->reads |= address_registers(&operand);
	} else if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		operand.kind = OPERAND_IMMEDIATE;
		operand.value = from->imm.value.s;
		if (from->imm.is_relative)
			instruction->target = next + from->imm.value.u;
	} else {
		return;
	}
	if (listed && instruction->operand_count < MOST_OPERANDS)
		instruction->operands[instruction->operand_count++] = operand;
}

static bool run_zydis(const void *bytes, size_t size, ZydisDecodedInstruction *decoded,
		      ZydisDecodedOperand *operands)
{
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, decoded, operands));
}

static bool decode(const void *bytes, size_t size, struct insn *instruction)
{
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	if (!run_zydis(bytes, size, &decoded, operands))
		return false;
	instruction->length = decoded.length;
	instruction->kind = kind_of(&decoded);
	if (instruction->kind == INSN_NOP)
		return true;

	for (size_t i = 0; i < decoded.operand_count; i++)
		add_operand(instruction, &operands[i],
			    i < decoded.operand_count_visible ||
				    (instruction->kind == INSN_STRING &&
				     operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY));
	if (decoded.mnemonic == ZYDIS_MNEMONIC_INC || decoded.mnemonic == ZYDIS_MNEMONIC_DEC)
		add_operand(instruction,
			    &(ZydisDecodedOperand){ .type = ZYDIS_OPERAND_TYPE_IMMEDIATE,
						    .actions = ZYDIS_OPERAND_ACTION_READ,
						    .size = 8,
						    .imm.value.s = 1 },
			    true);
	if (ignores_inputs(&decoded, operands))
		instruction->reads = 0;
	if (instruction->kind == INSN_CALL)
		instruction->writes = ~(PRESERVED | BIT(REGISTER_PC));
	return true;
}

/* In Intel's syntax. */
static bool put_text(const void *bytes, size_t size, uint64_t vaddr, struct buffer *out)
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
	bool known = run_zydis(bytes, size, &decoded, operands) &&
		     ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &decoded, operands,
								  decoded.operand_count_visible,
								  text, sizeof(text), vaddr, NULL));
	buffer_puts(out, known ? text : "");
	return known;
}
#endif

const struct instruction_set x86_64_instructions = {
#if HAVE_ZYDIS
	.decode = decode,
	.put_text = put_text,
#else
	.lacking = "libzydis-dev",
#endif
	.shortest = 1,
	.longest = 15,
	.stack_pointer = RSP,
	.frame_pointer = RBP,
	.result_register = RAX,
	.pushed_by_call = 8,
	.argument_registers = ARGUMENTS,
};
