#include "decode/holder/lanes.h"

#include <fnmatch.h>

enum shuffle { COPY, LOW, HIGH, LOW_PAIR, HIGH_HALF, BROADCAST, INSERT, INSERT_PAIR };

/* By the instruction's text, without the `v` of AVX. The first row that matches counts. */
static const struct {
	const char *pattern;
	enum shuffle shuffle;
} shuffles[] = {
	/* x86-64 */
	{ "mov[au]p[sd] *", COPY },
	{ "movdq[au]*", COPY },
	{ "movsd *", LOW },
	{ "movlp[sd] \\[*", LOW },
	{ "movhp[sd] *", HIGH_HALF },
	{ "punpcklqdq *", LOW_PAIR },
	{ "unpcklpd *", LOW_PAIR },
	{ "movlhps *", LOW_PAIR },
	{ "movddup *", BROADCAST },
	{ "pbroadcastq *", BROADCAST },
	{ "pshufd *, 0x44", BROADCAST },
	{ "pinsrq *", INSERT },
	{ "insert[if]128 *, 0x1", INSERT_PAIR },
	{ "insert[if]64x2 ymm*, 0x1", INSERT_PAIR },
	/* arm64 */
	{ "mov v*.16b, v*.16b", COPY },
	{ "*mov [xd]*.d\\[1]", HIGH },
	{ "*mov v*.d\\[1], x*", HIGH_HALF },
	{ "mov v*.d\\[1], v*.d\\[0]", HIGH_HALF },
	{ "fmov [xd]*", LOW },
	{ "dup v*.2d, x*", BROADCAST },
	{ "dup v*.2d, v*.d\\[0]", BROADCAST },
};

static unsigned apply(enum shuffle shuffle, const struct insn *instruction, const uint8_t *lanes)
{
	const struct operand *last = &instruction->operands[instruction->operand_count - 1];
	size_t count = instruction->operand_count - (last->kind == OPERAND_IMMEDIATE);
	if (count < 2)
		return 0;
	unsigned first = lanes[count - 2], second = lanes[count - 1], lane = last->value & 1;
	switch (shuffle) {
	case COPY:
		return second;
	case LOW:
		return second & 1;
	case HIGH:
		return second >> 1 & 1;
	case HIGH_HALF:
		if (instruction->operands[0].kind == OPERAND_MEMORY)
			return second >> 1 & 1;
		return (first & 1) | (second & 1) << 1;
	case LOW_PAIR:
		return (first & 1) | (second & 1) << 1;
	case BROADCAST:
		return second & 1 ? 3 : 0;
	case INSERT:
		return (first & 2 >> lane) | (second & 1) << lane;
	default:
		return (first & 3) | (second & 3) << 2;
	}
}

unsigned lanes_after(const struct disassembly *function, const struct insn *instruction,
		     const uint8_t *lanes)
{
	SCOPED(buffer_deinit) struct buffer buffer = { 0 };
	disassembly_put_text(function, instruction, &buffer);
	const char *text = buffer_str(&buffer);
	for (size_t i = 0; instruction->operand_count && i < ARRAY_LEN(shuffles); i++)
		if (fnmatch(shuffles[i].pattern, text + (*text == 'v'), 0) == 0)
			return apply(shuffles[i].shuffle, instruction, lanes);
	return instruction->kind == INSN_MOVE ? lanes[1] : 0;
}
