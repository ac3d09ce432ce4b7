/* A64's loads and stores, but for SVE's. */
#include <inttypes.h>

#include "decode/arch/arm64_decoder.h"

enum indexing { OFFSET, POST_INDEX, PRE_INDEX };

static const char *const size_suffixes[] = { "b", "h", "", "" };

/* What goes between one register and memory. */
struct transfer {
	unsigned size, register_size;
	bool loads, is_signed, is_vector, prefetches;
};

static unsigned memory_use(bool loads)
{
	return loads ? A64_READ : A64_WRITE;
}

static unsigned register_use(bool loads)
{
	return loads ? A64_WRITE : A64_READ;
}

/* By the two bits at the top. */
static struct transfer plain_transfer(const struct a64 *d, bool loads)
{
	unsigned size = BIT(a64_bits(d, 30, 2));
	return (struct transfer){ .size = size, .register_size = MAX(size, 4U), .loads = loads };
}

static void add_prefetch_operation(struct a64 *d)
{
	static const char *const types[] = { "pld", "pli", "pst" };
	unsigned type = a64_bits(d, 3, 2), level = a64_bits(d, 1, 2) + 1;
	if (type < ARRAY_LEN(types) && level <= 3)
		a64_print(d, "%sl%u%s", types[type], level, a64_bit(d, 0) ? "strm" : "keep");
	else
		a64_print(d, "#0x%02x", a64_number(d, A64_RD));
}

static void add_register(struct a64 *d, unsigned field, struct transfer transfer)
{
	if (transfer.prefetches)
		add_prefetch_operation(d);
	else if (transfer.is_vector)
		a64_scalar(d, a64_number(d, field), transfer.size, register_use(transfer.loads));
	else
		a64_general(d, a64_number(d, field), transfer.register_size,
			    register_use(transfer.loads));
}

/* Leaves the bracket open. */
static struct operand *start_address(struct a64 *d, unsigned size, unsigned use)
{
	a64_print(d, "[");
	a64_append_general(d, a64_number(d, A64_RN), 8, A64_OR_SP);
	return a64_memory(d, a64_number(d, A64_RN), size, use);
}

static struct operand *add_address(struct a64 *d, unsigned size, unsigned use, int offset,
				   enum indexing indexing)
{
	struct operand *memory = start_address(d, size, use);
	memory->value = indexing == POST_INDEX ? 0 : offset;
	if (indexing == OFFSET) {
		a64_append(d, offset ? ", #%d]" : "]", offset);
	} else {
		a64_append(d, indexing == PRE_INDEX ? ", #%d]!" : "], #%d", offset);
		memory->advances = true;
		memory->write_back = offset;
		a64_use(d, BIT(memory->base), A64_WRITE);
	}
	return memory;
}

/* The assembler has the memory last, even where it is the destination. */
static bool finish(struct a64 *d, struct transfer transfer)
{
	struct operand *operands = d->insn->operands;
	size_t last = d->insn->operand_count - 1;
	operands[last].is_signed = transfer.is_signed;
	if (!transfer.loads) {
		struct operand memory = operands[last];
		memmove(operands + 1, operands, last * sizeof(*operands));
		operands[0] = memory;
	}
	return true;
}

/* By the fields size, V and opc, which most loads and stores of one register share. `form` is what
 * stands between "ld" and "r". */
static bool start_single(struct a64 *d, bool is_vector, const char *form, struct transfer *transfer)
{
	unsigned log_size = a64_bits(d, 30, 2), opc = a64_bits(d, 22, 2);
	*transfer = plain_transfer(d, is_vector ? opc & 1 : opc);
	transfer->is_vector = is_vector;
	const char *suffix = is_vector ? "" : size_suffixes[log_size];
	if (opc >= 2 && is_vector) {
		if (log_size)
			return false;
		transfer->size = 16;
	} else if (opc == 3 && log_size >= 2) {
		return false;
	} else if (opc == 2 && log_size == 3) {
		transfer->prefetches = true;
	} else if (opc >= 2) {
		transfer->is_signed = true;
		transfer->register_size = opc == 2 ? 8 : 4;
		suffix = (const char *[]){ "sb", "sh", "sw" }[log_size];
	}
	if (transfer->prefetches)
		a64_name(d, INSN_PREFETCH, "prf%sm", form);
	else
		a64_name(d, INSN_MOVE, "%s%sr%s", transfer->loads ? "ld" : "st", form, suffix);
	add_register(d, A64_RD, *transfer);
	return true;
}

/* A prefetch is scaled like a word, but touches no bytes in particular. */
static unsigned accessed_size(struct transfer transfer)
{
	return transfer.prefetches ? 1 : transfer.size;
}

static bool unsigned_offset(struct a64 *d)
{
	struct transfer transfer;
	if (!start_single(d, a64_bit(d, 26), "", &transfer))
		return false;
	add_address(d, accessed_size(transfer), memory_use(transfer.loads),
		    a64_bits(d, 10, 12) * transfer.size, OFFSET);
	return finish(d, transfer);
}

static bool signed_offset(struct a64 *d)
{
	enum { UNSCALED, UNPRIVILEGED = 2 };
	static const char *const forms[] = { "u", "", "t", "" };
	static const enum indexing indexings[] = { OFFSET, POST_INDEX, OFFSET, PRE_INDEX };
	unsigned mode = a64_bits(d, 10, 2);
	struct transfer transfer;
	if (!start_single(d, a64_bit(d, 26), forms[mode], &transfer) ||
	    (transfer.prefetches && mode != UNSCALED) ||
	    (transfer.is_vector && mode == UNPRIVILEGED))
		return false;
	add_address(d, accessed_size(transfer), memory_use(transfer.loads), a64_signed(d, 12, 9),
		    indexings[mode]);
	return finish(d, transfer);
}

static bool ordered_offset(struct a64 *d)
{
	struct transfer transfer;
	if (!start_single(d, false, a64_bits(d, 22, 2) ? "apu" : "lu", &transfer) ||
	    transfer.prefetches)
		return false;
	add_address(d, transfer.size, memory_use(transfer.loads), a64_signed(d, 12, 9), OFFSET);
	return finish(d, transfer);
}

static bool register_offset(struct a64 *d)
{
	bool wide = a64_bit(d, 13), is_signed = a64_bit(d, 15), scaled = a64_bit(d, 12);
	unsigned index = a64_number(d, A64_RM);
	struct transfer transfer;
	/* The prefetch of a range has its description in place of an index. */
	if (!start_single(d, a64_bit(d, 26), "", &transfer) ||
	    (transfer.prefetches && a64_bits(d, 3, 2) == 3))
		return false;
	struct operand *memory =
		start_address(d, accessed_size(transfer), memory_use(transfer.loads));
	if (index != A64_ZR) {
		memory->index = index;
		memory->scale = scaled ? transfer.size : 1;
		memory->index_size = wide ? 0 : 4;
		memory->signed_index = is_signed;
		a64_use(d, BIT(index), A64_READ);
	}
	a64_append(d, ", ");
	a64_append_general(d, index, wide ? 8 : 4, 0);
	if (is_signed || !wide)
		a64_append(d, ", %cxt%c", "us"[is_signed], "wx"[wide]);
	else if (scaled)
		a64_append(d, ", lsl");
	a64_append(d, scaled ? " #%d]" : "]", __builtin_ctz(transfer.size));
	return finish(d, transfer);
}

static bool literal(struct a64 *d)
{
	unsigned opc = a64_bits(d, 30, 2);
	bool is_vector = a64_bit(d, 26);
	struct transfer transfer = { .size = 4 << (is_vector ? opc : opc & 1),
				     .register_size = opc ? 8 : 4,
				     .loads = true,
				     .is_signed = !is_vector && opc == 2,
				     .is_vector = is_vector,
				     .prefetches = opc == 3 };
	if (transfer.prefetches)
		a64_name(d, INSN_PREFETCH, "prfm");
	else
		a64_name(d, INSN_MOVE, transfer.is_signed ? "ldrsw" : "ldr");
	add_register(d, A64_RD, transfer);
	uint64_t address = d->insn->vaddr + a64_signed(d, 5, 19) * 4;
	a64_memory(d, REGISTER_PC, accessed_size(transfer), A64_READ)->value = (int64_t)address;
	a64_print(d, "0x%" PRIx64, address);
	return finish(d, transfer) && !(is_vector && opc == 3);
}

/* The address is the base without its signature, which no register holds. */
static bool authenticated(struct a64 *d)
{
	int words = (int)a64_bits(d, 12, 9) - (a64_bit(d, 22) ? 512 : 0);
	a64_name(d, INSN_OTHER, "ldra%c", "ab"[a64_bit(d, 23)]);
	add_register(d, A64_RD, plain_transfer(d, true));
	struct operand *memory =
		add_address(d, 8, A64_READ, words * 8, a64_bit(d, 11) ? PRE_INDEX : OFFSET);
	memory->opaque = true;
	return true;
}

static bool pair(struct a64 *d)
{
	static const enum indexing indexings[] = { OFFSET, POST_INDEX, OFFSET, PRE_INDEX };
	unsigned opc = a64_bits(d, 30, 2), mode = a64_bits(d, 23, 2);
	bool is_vector = a64_bit(d, 26);
	struct transfer transfer = { .size = 4 << (is_vector ? opc : opc >> 1),
				     .register_size = opc ? 8 : 4,
				     .loads = a64_bit(d, 22),
				     .is_signed = !is_vector && opc == 1,
				     .is_vector = is_vector };
	if (opc == 3 || (transfer.is_signed && (!transfer.loads || !mode)))
		return false;
	a64_name(d, INSN_MOVE_PAIR, "%s%sp%s", transfer.loads ? "ld" : "st", mode ? "" : "n",
		 transfer.is_signed ? "sw" : "");
	add_register(d, A64_RD, transfer);
	add_register(d, A64_RA, transfer);
	add_address(d, 2 * transfer.size, memory_use(transfer.loads),
		    a64_signed(d, 15, 7) * transfer.size, indexings[mode]);
	return finish(d, transfer);
}

static bool exclusive(struct a64 *d)
{
	struct transfer transfer = plain_transfer(d, a64_bit(d, 22));
	bool is_pair = a64_bit(d, 21);
	const char *order = !a64_bit(d, 15) ? "" : transfer.loads ? "a" : "l";
	enum insn_kind load = is_pair ? INSN_MOVE_PAIR : INSN_MOVE;
	a64_name(d, transfer.loads ? load : INSN_OTHER, "%s%sx%c%s", transfer.loads ? "ld" : "st",
		 order, "rp"[is_pair], size_suffixes[a64_bits(d, 30, 2)]);
	d->insn->locked = true;
	if (!transfer.loads)
		a64_general(d, a64_number(d, A64_RM), 4, A64_WRITE);
	add_register(d, A64_RD, transfer);
	if (is_pair)
		add_register(d, A64_RA, transfer);
	add_address(d, transfer.size << is_pair, memory_use(transfer.loads), 0, OFFSET);
	return finish(d, transfer);
}

static bool ordered(struct a64 *d)
{
	static const char *const names[][2] = { { "stllr", "stlr" }, { "ldlar", "ldar" } };
	bool is_weak = a64_bit(d, 29);
	struct transfer transfer = plain_transfer(d, is_weak || a64_bit(d, 22));
	a64_name(d, INSN_MOVE, "%s%s", is_weak ? "ldapr" : names[transfer.loads][a64_bit(d, 15)],
		 size_suffixes[a64_bits(d, 30, 2)]);
	add_register(d, A64_RD, transfer);
	add_address(d, transfer.size, memory_use(transfer.loads), 0, OFFSET);
	return finish(d, transfer);
}

static bool compare_and_swap(struct a64 *d)
{
	bool is_pair = !a64_bit(d, 23);
	unsigned size = is_pair ? 4 << a64_bit(d, 30) : 1 << a64_bits(d, 30, 2);
	unsigned expected = a64_number(d, A64_RM), wanted = a64_number(d, A64_RD);
	if (is_pair && (expected | wanted) % 2)
		return false;
	a64_name(d, INSN_OTHER, "cas%s%s%s%s", is_pair ? "p" : "", a64_bit(d, 22) ? "a" : "",
		 a64_bit(d, 15) ? "l" : "", size_suffixes[__builtin_ctz(size)]);
	for (unsigned i = 0; i <= is_pair; i++)
		a64_general(d, expected + i, MAX(size, 4U), A64_READ | A64_WRITE);
	for (unsigned i = 0; i <= is_pair; i++)
		a64_general(d, wanted + i, MAX(size, 4U), A64_READ);
	d->insn->locked = true;
	/* Two pairs would leave no room for the memory. */
	d->insn->operand_count = MIN(d->insn->operand_count, MOST_OPERANDS - 1);
	add_address(d, size << is_pair, A64_READ | A64_WRITE, 0, OFFSET);
	return true;
}

static bool atomic(struct a64 *d)
{
	static const char *const names[] = { "add",  "clr",  "eor",  "set", "smax",
					     "smin", "umax", "umin", "swp" };
	unsigned op = a64_bits(d, 12, 4);
	if (op >= ARRAY_LEN(names))
		return false;
	bool swaps = a64_bit(d, 15), acquires = a64_bit(d, 23);
	bool has_result = swaps || acquires || a64_number(d, A64_RD) != A64_ZR;
	struct transfer transfer = plain_transfer(d, true);
	a64_name(d, INSN_OTHER, "%s%s%s%s%s",
		 swaps	      ? ""
		 : has_result ? "ld"
			      : "st",
		 names[op], acquires ? "a" : "", a64_bit(d, 22) ? "l" : "",
		 size_suffixes[a64_bits(d, 30, 2)]);
	a64_general(d, a64_number(d, A64_RM), transfer.register_size, A64_READ);
	d->insn->locked = true;
	if (has_result)
		add_register(d, A64_RD, transfer);
	add_address(d, transfer.size, A64_READ | A64_WRITE, 0, OFFSET);
	return true;
}

static void add_vector_list(struct a64 *d, unsigned count, const char *shape, unsigned use)
{
	a64_print(d, "{");
	for (unsigned i = 0; i < count; i++) {
		unsigned number = (a64_number(d, A64_RD) + i) % 32;
		a64_append(d, "%sv%u.%s", i ? ", " : "", number, shape);
		a64_use(d, BIT(a64_vector_register(number)), use);
	}
	a64_append(d, "}");
}

static bool add_structure_address(struct a64 *d, unsigned size)
{
	unsigned step = a64_number(d, A64_RM), use = memory_use(a64_bit(d, 22));
	if (!a64_bit(d, 23)) {
		add_address(d, size, use, 0, OFFSET);
		return !step;
	}
	struct operand *memory = add_address(d, size, use, step == A64_ZR ? size : 0,
					     step == A64_ZR ? POST_INDEX : OFFSET);
	if (step != A64_ZR) {
		memory->advances = true;
		a64_use(d, BIT(memory->base), A64_WRITE);
		a64_general(d, step, 8, A64_READ);
	}
	return true;
}

static bool multiple_structures(struct a64 *d)
{
	static const struct {
		uint8_t members, registers;
	} forms[16] = { [0] = { 4, 4 }, [2] = { 1, 4 }, [4] = { 3, 3 }, [6] = { 1, 3 },
			[7] = { 1, 1 }, [8] = { 2, 2 }, [10] = { 1, 2 } };
	unsigned members = forms[a64_bits(d, 12, 4)].members;
	unsigned registers = forms[a64_bits(d, 12, 4)].registers, log_size = a64_bits(d, 10, 2);
	bool loads = a64_bit(d, 22), full = a64_bit(d, 30);
	if (!members || (members > 1 && log_size == 3 && !full))
		return false;
	a64_name(d, INSN_OTHER, "%s%u", loads ? "ld" : "st", members);
	add_vector_list(d, registers, a64_shapes[log_size][full], register_use(loads));
	return add_structure_address(d, registers * (8 << full));
}

static bool single_structure(struct a64 *d)
{
	static const char *const elements[] = { "b", "h", "s", "d" };
	unsigned members = (a64_bit(d, 13) << 1 | a64_bit(d, 21)) + 1;
	unsigned log_size = a64_bits(d, 14, 2), lane = a64_bit(d, 30) << 3 | a64_bits(d, 10, 3);
	bool loads = a64_bit(d, 22), replicates = log_size == 3;
	a64_name(d, INSN_OTHER, "%s%u%s", loads ? "ld" : "st", members, replicates ? "r" : "");
	if (replicates) {
		log_size = a64_bits(d, 10, 2);
		add_vector_list(d, members, a64_shapes[log_size][a64_bit(d, 30)], A64_WRITE);
		return loads && !a64_bit(d, 12) && add_structure_address(d, members << log_size);
	}
	if (log_size == 2 && lane % 8 == 1) {
		log_size++;
		lane--;
	}
	add_vector_list(d, members, elements[log_size], A64_READ | register_use(loads));
	a64_append(d, "[%u]", lane >> log_size);
	return lane % BIT(log_size) == 0 && add_structure_address(d, members << log_size);
}

/* memcpy and memset as instructions. What their registers hold meanwhile is up to the CPU. */
static bool copy_or_set(struct a64 *d)
{
	bool sets = a64_bits(d, 22, 2) == 3;
	a64_nameless(d, INSN_STRING);
	a64_memory(d, REGISTER_OTHER, 0, A64_WRITE)->opaque = true;
	if (!sets)
		a64_memory(d, REGISTER_OTHER, 0, A64_READ)->opaque = true;
	a64_use(d, a64_general_in(d, A64_RM, 0), sets ? A64_READ : A64_READ | A64_WRITE);
	a64_use(d,
		a64_general_in(d, A64_RD, 0) | a64_general_in(d, A64_RN, 0) | BIT(REGISTER_FLAGS),
		A64_READ | A64_WRITE);
	return true;
}

/* The stores of tags that also clear one or two granules, or fill one from a pair. */
static bool tag_with_data(struct a64 *d)
{
	enum { GRANULE = 16 };
	static const enum indexing indexings[] = { OFFSET, POST_INDEX, OFFSET, PRE_INDEX };
	bool is_pair = a64_bit(d, 29);
	unsigned mode = a64_bits(d, is_pair ? 23 : 10, 2);
	int granules = is_pair ? a64_signed(d, 15, 7) : a64_signed(d, 12, 9);
	a64_nameless(d, INSN_OTHER);
	a64_use(d,
		is_pair ? a64_general_in(d, A64_RD, 0) | a64_general_in(d, A64_RA, 0)
			: a64_general_in(d, A64_RD, A64_OR_SP),
		A64_READ);
	add_address(d, GRANULE << (!is_pair && a64_bit(d, 23)), A64_WRITE, granules * GRANULE,
		    indexings[mode]);
	return mode;
}

/* Tags alone, and transfers of 16 or 64 bytes at once. Some write eight registers. */
static bool other(struct a64 *d)
{
	a64_nameless(d, INSN_OTHER);
	a64_use(d, BIT(A64_SP), A64_READ);
	a64_use(d,
		(A64_GENERAL & ~BIT(A64_SP)) | a64_general_in(d, A64_RN, A64_OR_SP) | A64_VECTORS |
			BIT(REGISTER_FLAGS),
		A64_READ | A64_WRITE);
	return true;
}

const struct a64_class a64_memory_classes[] = {
	{ 0x3b000000, 0x39000000, unsigned_offset },
	{ 0x3a000000, 0x28000000, pair },
	{ 0x3b200000, 0x38000000, signed_offset },
	{ 0x3b204c00, 0x38204800, register_offset },
	{ 0x3b000000, 0x18000000, literal },
	{ 0x3f200c00, 0x19000000, ordered_offset },
	{ 0x3fa00000, 0x08000000, exclusive },
	{ 0xbfa00000, 0x88200000, exclusive },
	{ 0x3fbf7c00, 0x089f7c00, ordered },
	{ 0x3ffffc00, 0x38bfc000, ordered },
	{ 0x3fa07c00, 0x08a07c00, compare_and_swap },
	{ 0xbfa07c00, 0x08207c00, compare_and_swap },
	{ 0x3f200c00, 0x38200000, atomic },
	{ 0xff200400, 0xf8200400, authenticated },
	{ 0xbf200000, 0x0c000000, multiple_structures },
	{ 0xbf000000, 0x0d000000, single_structure },
	{ 0xfb200c00, 0x19000400, copy_or_set },
	{ 0xff600000, 0xd9600000, tag_with_data },
	{ 0xfe400000, 0x68000000, tag_with_data },
	{ 0, 0, other },
};
