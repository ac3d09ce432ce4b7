/* x86-64's instructions, which Zydis decodes. */
#include "base/cursor.h"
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
	static const uint8_t by_mnemonic[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
		[ZYDIS_MNEMONIC_MOV] = INSN_MOVE,       [ZYDIS_MNEMONIC_MOVZX] = INSN_MOVE,
		[ZYDIS_MNEMONIC_MOVSX] = INSN_MOVE,     [ZYDIS_MNEMONIC_MOVSXD] = INSN_MOVE,
		[ZYDIS_MNEMONIC_MOVQ] = INSN_MOVE,      [ZYDIS_MNEMONIC_VMOVQ] = INSN_MOVE,
		[ZYDIS_MNEMONIC_CDQE] = INSN_MOVE,      [ZYDIS_MNEMONIC_LEA] = INSN_ADDRESS,
		[ZYDIS_MNEMONIC_ADD] = INSN_ADD,        [ZYDIS_MNEMONIC_INC] = INSN_ADD,
		[ZYDIS_MNEMONIC_SUB] = INSN_SUB,        [ZYDIS_MNEMONIC_DEC] = INSN_SUB,
		[ZYDIS_MNEMONIC_IMUL] = INSN_MULTIPLY,  [ZYDIS_MNEMONIC_SHL] = INSN_SHIFT_LEFT,
		[ZYDIS_MNEMONIC_SHR] = INSN_SHIFT_RIGHT, [ZYDIS_MNEMONIC_SAR] = INSN_SHIFT_RIGHT,
		[ZYDIS_MNEMONIC_AND] = INSN_AND,        [ZYDIS_MNEMONIC_OR] = INSN_OR,
		[ZYDIS_MNEMONIC_XOR] = INSN_XOR,        [ZYDIS_MNEMONIC_CMP] = INSN_COMPARE,
		[ZYDIS_MNEMONIC_TEST] = INSN_TEST,      [ZYDIS_MNEMONIC_LEAVE] = INSN_LEAVE,
		[ZYDIS_MNEMONIC_PUSH] = INSN_PUSH,      [ZYDIS_MNEMONIC_POP] = INSN_POP,
		[ZYDIS_MNEMONIC_JMP] = INSN_JUMP,       [ZYDIS_MNEMONIC_SYSCALL] = INSN_SYSTEM_CALL,
		[ZYDIS_MNEMONIC_NOP] = INSN_NOP,        [ZYDIS_MNEMONIC_ENDBR64] = INSN_NOP,
		[ZYDIS_MNEMONIC_UD2] = INSN_TRAP,       [ZYDIS_MNEMONIC_HLT] = INSN_TRAP,
		[ZYDIS_MNEMONIC_INT3] = INSN_TRAP,
	};
	/* clang-format on */
	if (by_mnemonic[decoded->mnemonic])
		return by_mnemonic[decoded->mnemonic];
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
	case ZYDIS_CATEGORY_PREFETCH:
	case ZYDIS_CATEGORY_PREFETCHWT1:
		return INSN_PREFETCH;
	default:
		return INSN_OTHER;
	}
}

static bool divides(ZydisMnemonic mnemonic)
{
	const char *name = ZydisMnemonicGetString(mnemonic);
	return strstr(name, "div") || (strstr(name, "sqrt") && !strstr(name, "rsqrt"));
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

static bool is_second_byte(ZydisRegister reg)
{
	return reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH;
}

/* Zydis shows the stack as it is after a push, and says nothing of how pointers move. */
static void describe_memory(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *from,
			    struct operand *memory)
{
	ZydisMnemonic mnemonic = decoded->mnemonic;
	bool hidden = from->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
	memory->short_address = decoded->address_width == 32;
	/* A bit's number, in a register, reaches beyond the operand. */
	memory->scattered = mnemonic == ZYDIS_MNEMONIC_XLAT ||
			    (decoded->meta.category == ZYDIS_CATEGORY_BITBYTE &&
			     decoded->operand_count_visible == 2 && !decoded->raw.imm[0].size);
	if (decoded->meta.category == ZYDIS_CATEGORY_STRINGOP) {
		memory->write_back = (int16_t)memory->size;
	} else if (hidden && memory->base == RSP) {
		memory->short_address = false;
		memory->write_back = (int16_t)(memory->written ? -memory->size : memory->size);
		memory->value = MIN(memory->write_back, 0);
		memory->opaque = mnemonic == ZYDIS_MNEMONIC_ENTER;
	} else if (mnemonic == ZYDIS_MNEMONIC_POP && memory->base == RSP) {
		memory->opaque = true; /* it counts from the stack pointer after the pop */
	}
}

static void add_operand(struct insn *instruction, const ZydisDecodedInstruction *decoded,
			const ZydisDecodedOperand *from, bool listed)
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
		operand.opaque = is_second_byte(from->reg.value);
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
		describe_memory(decoded, from, &operand);
		if (!listed)
			instruction->implied = operand;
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

/* Jumps and moves have their condition in the opcode's low bits, in the order of the enum. */
static void find_condition(const ZydisDecodedInstruction *decoded, struct insn *instruction)
{
	unsigned row = decoded->opcode >> 4;
	if ((instruction->kind == INSN_CONDITIONAL_JUMP && (row == 7 || row == 8)) ||
	    (instruction->kind == INSN_CONDITIONAL_MOVE && row == 4)) {
		instruction->condition = CONDITION_OVERFLOW + bit_field(decoded->opcode, 1, 3);
		instruction->negated = decoded->opcode & 1;
	}
}

static void add_attributes(const ZydisDecodedInstruction *decoded, struct insn *instruction)
{
	ZydisMnemonic mnemonic = decoded->mnemonic;
	find_condition(decoded, instruction);
	instruction->operands[0].is_signed = mnemonic == ZYDIS_MNEMONIC_SAR;
	instruction->operands[1].is_signed = mnemonic == ZYDIS_MNEMONIC_MOVSX ||
					     mnemonic == ZYDIS_MNEMONIC_MOVSXD ||
					     mnemonic == ZYDIS_MNEMONIC_CDQE;
	instruction->locked = decoded->attributes & ZYDIS_ATTRIB_HAS_LOCK ||
			      (mnemonic == ZYDIS_MNEMONIC_XCHG && insn_memory(instruction));
	instruction->repeats = instruction->kind == INSN_STRING &&
			       decoded->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE |
						      ZYDIS_ATTRIB_HAS_REPNE);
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
	if (instruction->kind == INSN_OTHER && divides(decoded.mnemonic))
		instruction->kind = INSN_DIVIDE;
	if (instruction->kind == INSN_NOP)
		return true;

	for (size_t i = 0; i < decoded.operand_count; i++)
		add_operand(instruction, &decoded, &operands[i],
			    i < decoded.operand_count_visible ||
				    decoded.mnemonic == ZYDIS_MNEMONIC_CDQE ||
				    (instruction->kind == INSN_STRING &&
				     operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY));
	if (decoded.mnemonic == ZYDIS_MNEMONIC_INC || decoded.mnemonic == ZYDIS_MNEMONIC_DEC)
		add_operand(instruction, &decoded,
			    &(ZydisDecodedOperand){ .type = ZYDIS_OPERAND_TYPE_IMMEDIATE,
						    .actions = ZYDIS_OPERAND_ACTION_READ,
						    .size = 8,
						    .imm.value.s = 1 },
			    true);
	add_attributes(&decoded, instruction);
	if (ignores_inputs(&decoded, operands))
		instruction->reads = 0;
	if (instruction->kind == INSN_CALL)
		instruction->writes = ~(PRESERVED | BIT(REGISTER_PC));
	if (instruction->kind == INSN_SYSTEM_CALL)
		instruction->writes |= BIT(RAX);
	return true;
}

/* An instruction's head is what comes before its displacement and immediates. That decides its
 * outline, and a program has only a few thousand, so each thread remembers the short ones. */
enum { LONGEST_HEAD = 4, HEAD_SLOT_BITS = 13 };

struct head {
	uint32_t bytes;
	uint8_t size; /* 0 if it is not to be remembered */
	uint8_t length, kind;
	uint8_t distance_size : 4; /* of the distance to its target, with which it ends */
	bool may_name_table : 1;
};

static struct head *head_slot(uint32_t bytes)
{
	static _Thread_local struct head slots[1 << HEAD_SLOT_BITS];
	return &slots[bytes * UINT32_C(0x9e3779b1) >> (32 - HEAD_SLOT_BITS)];
}

static bool recall_head(const uint8_t *bytes, size_t size, struct head *head)
{
	uint32_t start = 0;
	for (size_t i = 0; i < MIN(size, LONGEST_HEAD); i++) {
		start = start << 8 | bytes[i];
		*head = *head_slot(start);
		if (head->bytes == start && head->size == i + 1)
			return head->length <= size;
	}
	return false;
}

static bool decode_head(const uint8_t *bytes, size_t size, struct head *head)
{
	enum { NO_BASE = 5 }; /* in ModRM or SIB, where the mode is 0 */
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	ZydisDecodedInstruction decoded;
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &decoded)))
		return false;
	const ZydisDecodedInstructionRaw *raw = &decoded.raw;
	*head = (struct head){ .length = decoded.length, .kind = kind_of(&decoded) };
	head->distance_size = raw->imm[0].is_relative ? raw->imm[0].size / 8 : 0;
	head->may_name_table =
		!raw->modrm.mod &&
		(head->kind == INSN_ADDRESS ? raw->modrm.rm : raw->sib.base) == NO_BASE;
	size_t head_size =
		decoded.length - (raw->disp.size + raw->imm[0].size + raw->imm[1].size) / 8;
	/* 3DNow! has its opcode last. */
	if (head_size > LONGEST_HEAD || decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW)
		return true;
	while (head->size < head_size)
		head->bytes = head->bytes << 8 | bytes[head->size++];
	*head_slot(head->bytes) = *head;
	return true;
}

static bool outline(const void *bytes, size_t size, uint64_t vaddr, struct insn_outline *out)
{
	struct head head;
	if (!recall_head(bytes, size, &head) && !decode_head(bytes, size, &head))
		return false;
	*out = (struct insn_outline){ 0, head.length, head.kind, head.may_name_table };
	if (!head.distance_size)
		return true;
	struct cursor in = cursor_le(bytes, head.length);
	cursor_take(&in, head.length - head.distance_size);
	int64_t distance = head.distance_size == 1   ? (int8_t)cursor_u8(&in)
			   : head.distance_size == 2 ? (int16_t)cursor_u16(&in)
						     : (int32_t)cursor_u32(&in);
	out->target = vaddr + head.length + distance;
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
	.outline = outline,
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
	/* The kernel's <asm/perf_regs.h>, without the six segment registers. */
	.sampled_mask = 0xff03ff,
	.sampled_registers = { RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, REGISTER_PC, REGISTER_FLAGS,
			       [16] = R8, R9, R10, R11, R12, R13, R14, R15 },
	.flag_bits = { [FLAG_BELOW] = BIT(0), [FLAG_PARITY] = BIT(2), [FLAG_ZERO] = BIT(6),
		       [FLAG_SIGN] = BIT(7), [FLAG_BACKWARD] = BIT(10), [FLAG_OVERFLOW] = BIT(11),
		       [FLAG_RESUMED] = BIT(16), },
	.repeat_counter = RCX,
	.system_call_length = 2,
	.system_call_link = BIT(RCX),
};
