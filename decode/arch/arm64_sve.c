/* SVE. Neither the vectors' length nor their contents are known, so most accesses have no size, and
 * one whose offset counts in vectors is `scattered` from its base. */
#include "decode/arch/arm64_decoder.h"

/* The element in memory and in the register, as powers of two, by a load's field `dtype`. */
static const struct element {
	uint8_t memory, vector;
	bool is_signed;
} load_types[16] = {
	{ 0, 0, false }, { 0, 1, false }, { 0, 2, false }, { 0, 3, false },
	{ 2, 3, true },	 { 1, 1, false }, { 1, 2, false }, { 1, 3, false },
	{ 1, 3, true },	 { 1, 2, true },  { 2, 2, false }, { 2, 3, false },
	{ 0, 3, true },	 { 0, 2, true },  { 0, 1, true },  { 3, 3, false },
};

static bool is_store(const struct a64 *d)
{
	return a64_bits(d, 29, 3) == 7;
}

static struct operand *add_access(struct a64 *d, uint8_t base, unsigned vectors)
{
	a64_use(d, BIT(REGISTER_OTHER), A64_READ);
	for (unsigned i = 0; i < vectors; i++)
		a64_use(d, BIT(a64_vector_register(a64_number(d, A64_RD) + i)),
			is_store(d) ? A64_READ : A64_WRITE);
	return a64_memory(d, base, 0, is_store(d) ? A64_WRITE : A64_READ);
}

static struct operand *start_nameless(struct a64 *d, unsigned vectors)
{
	a64_nameless(d, vectors ? INSN_OTHER : INSN_PREFETCH);
	return add_access(d, a64_number(d, A64_RN), vectors);
}

static bool set_index(struct a64 *d, struct operand *memory, uint8_t index, unsigned log_scale)
{
	if (index != REGISTER_NONE) {
		memory->index = index;
		memory->scale = BIT(log_scale);
		a64_use(d, BIT(index), A64_READ);
	}
	return true;
}

static bool index_by_scalar(struct a64 *d, struct operand *memory, unsigned log_scale)
{
	unsigned index = a64_number(d, A64_RM);
	return set_index(d, memory, index == A64_ZR ? REGISTER_NONE : index, log_scale);
}

static bool offset_by_vectors(struct operand *memory, bool any)
{
	memory->scattered = any;
	return true;
}

/* ld1, st1, and the loads that may stop at a fault. */
static bool contiguous(struct a64 *d)
{
	bool has_index = !a64_bit(d, 15), stores = is_store(d);
	bool may_stop = !stores && a64_bit(d, has_index ? 13 : 20);
	struct element element = load_types[a64_bits(d, 21, 4)];
	if (stores)
		element = (struct element){ a64_bits(d, 23, 2), a64_bits(d, 21, 2), false };
	if (element.memory > element.vector ||
	    (has_index && !may_stop && a64_number(d, A64_RM) == A64_ZR))
		return false;
	a64_name(d, INSN_OTHER, "%s%s1%s%c", stores ? "st" : "ld",
		 !may_stop   ? ""
		 : has_index ? "ff"
			     : "nf",
		 element.is_signed ? "s" : "", "bhwd"[element.memory]);
	a64_print(d, "{z%u.%c}, p%u%s, [", a64_number(d, A64_RD), "bhsd"[element.vector],
		  a64_bits(d, 10, 3), stores ? "" : "/z");
	a64_append_general(d, a64_number(d, A64_RN), 8, A64_OR_SP);
	a64_use(d, may_stop ? BIT(REGISTER_OTHER) : 0, A64_WRITE);
	struct operand *memory = add_access(d, a64_number(d, A64_RN), 1);
	if (!has_index) {
		int vectors = a64_signed(d, 16, 4);
		a64_append(d, vectors ? ", #%d, mul vl]" : "]", vectors);
		return offset_by_vectors(memory, vectors);
	}
	a64_append(d, ", ");
	a64_append_general(d, a64_number(d, A64_RM), 8, 0);
	a64_append(d, element.memory ? ", lsl #%u]" : "]", element.memory);
	return index_by_scalar(d, memory, element.memory);
}

/* Of one to four vectors. That of one is the non-temporal access. */
static bool structures(struct a64 *d)
{
	struct operand *memory = start_nameless(d, a64_bits(d, 21, 2) + 1);
	bool has_offset = a64_bits(d, 13, 3) == 7;
	return has_offset ? offset_by_vectors(memory, a64_bits(d, 16, 4))
			  : index_by_scalar(d, memory, a64_bits(d, 23, 2));
}

static bool whole_register(struct a64 *d)
{
	bool is_predicate = !a64_bit(d, 14);
	a64_use(d, is_predicate && !is_store(d) ? BIT(REGISTER_OTHER) : 0, A64_WRITE);
	return offset_by_vectors(start_nameless(d, 1), a64_bits(d, 16, 6) || a64_bits(d, 10, 3));
}

static bool replicate_element(struct a64 *d)
{
	struct operand *memory = start_nameless(d, 1);
	memory->size = BIT(load_types[a64_bits(d, 23, 2) << 2 | a64_bits(d, 13, 2)].memory);
	memory->value = a64_bits(d, 16, 6) * memory->size;
	return true;
}

static bool replicate_block(struct a64 *d)
{
	struct operand *memory = start_nameless(d, 1);
	memory->size = 16 << a64_bit(d, 21);
	if (!a64_bit(d, 13))
		return index_by_scalar(d, memory, a64_bits(d, 23, 2));
	memory->value = a64_signed(d, 16, 4) * memory->size;
	return true;
}

static bool prefetch_contiguous(struct a64 *d)
{
	struct operand *memory = start_nameless(d, 0);
	return a64_bit(d, 22) ? offset_by_vectors(memory, a64_bits(d, 16, 6))
			      : index_by_scalar(d, memory, a64_bits(d, 23, 2));
}

/* Gathers and scatters with a vector of offsets. Bytes are never scaled: that is a prefetch. */
static bool vector_of_offsets(struct a64 *d)
{
	bool scaled = a64_bit(d, 21), prefetches = !is_store(d) && scaled && !a64_bits(d, 23, 2);
	struct operand *memory = start_nameless(d, !prefetches);
	unsigned log_size = a64_bits(d, prefetches ? 13 : 23, 2);
	memory->size = BIT(log_size);
	return set_index(d, memory, a64_vector_register(a64_number(d, A64_RM)),
			 scaled ? log_size : 0);
}

/* The same with a vector of addresses, to which a constant or a register is added. */
static bool vector_of_addresses(struct a64 *d)
{
	bool prefetches = !is_store(d) && !a64_bit(d, 21) && a64_bits(d, 13, 3) == 7;
	a64_nameless(d, prefetches ? INSN_PREFETCH : INSN_OTHER);
	struct operand *memory =
		add_access(d, a64_vector_register(a64_number(d, A64_RN)), !prefetches);
	memory->size = BIT(a64_bits(d, 23, 2));
	if (is_store(d) ? !a64_bit(d, 15) : !a64_bit(d, 21) && !prefetches)
		return index_by_scalar(d, memory, 0);
	memory->value = a64_number(d, A64_RM) * memory->size;
	return true;
}

static bool other(struct a64 *d)
{
	a64_nameless(d, INSN_OTHER);
	a64_use(d, A64_GENERAL, A64_READ);
	a64_use(d, A64_VECTORS | BIT(REGISTER_FLAGS), A64_READ | A64_WRITE);
	return true;
}

static bool to_general(struct a64 *d)
{
	a64_use(d, a64_general_in(d, A64_RD, 0), A64_WRITE);
	return other(d);
}

static bool add_vector_length(struct a64 *d)
{
	a64_use(d, a64_general_in(d, A64_RD, A64_OR_SP), A64_WRITE);
	return other(d);
}

static bool divide(struct a64 *d)
{
	other(d);
	d->insn->kind = INSN_DIVIDE;
	return true;
}

const struct a64_class a64_sve_classes[] = {
	/* Loads */
	{ 0xfe00c000, 0xa4004000, contiguous },
	{ 0xfe00e000, 0xa400a000, contiguous },
	{ 0xfe00e000, 0xa400c000, structures },
	{ 0xfe10e000, 0xa400e000, structures },
	{ 0xfe40c000, 0xa4000000, replicate_block },
	{ 0xffc0a000, 0x85800000, whole_register },
	{ 0xffc08000, 0x85c00000, prefetch_contiguous },
	{ 0xfe60e000, 0x8400c000, prefetch_contiguous },
	{ 0xfe408000, 0x84408000, replicate_element },
	{ 0xbe008000, 0x84000000, vector_of_offsets },
	{ 0xfe408000, 0xc4408000, vector_of_offsets },
	{ 0xbe408000, 0x84008000, vector_of_addresses },
	/* Stores */
	{ 0xffc0a000, 0xe5800000, whole_register },
	{ 0xfe00e000, 0xe4004000, contiguous },
	{ 0xfe10e000, 0xe400e000, contiguous },
	{ 0xfe00e000, 0xe4006000, structures },
	{ 0xfe10e000, 0xe410e000, structures },
	{ 0xfe00a000, 0xe4008000, vector_of_offsets },
	{ 0xfe40e000, 0xe400a000, vector_of_offsets },
	{ 0xfe40e000, 0xe440a000, vector_of_addresses },
	{ 0xfe20e000, 0xe4002000, vector_of_addresses },
	/* Counts of elements and of predicates, and the last active element */
	{ 0xff20e000, 0x0420e000, to_general },
	{ 0xff38c000, 0x25208000, to_general },
	{ 0xff38f800, 0x25288800, to_general },
	{ 0xff2ee000, 0x0520a000, to_general },
	{ 0xff20f000, 0x04205000, add_vector_length },
	/* Integers, floats, square roots */
	{ 0xffbce000, 0x04940000, divide },
	{ 0xff3ee000, 0x650c8000, divide },
	{ 0xff3fe000, 0x650da000, divide },
	{ 0, 0, other },
};
