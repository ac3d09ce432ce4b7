#include "record/sources/heap/arguments.h"

#include <dwarf.h>

#include "decode/elf/die_walk.h"

enum { MOST_REGISTERS = 8, MOST_PARAMETERS = 32, WORD = 8 };

/* By DWARF's numbers. */
static const struct abi {
	unsigned machine, count;
	uint8_t registers[MOST_REGISTERS];
	bool floats_skip_one; /* of these, though they are passed in others */
} abis[] = {
	{ EM_X86_64, 6, { 5, 4, 1, 2, 8, 9 }, false },
	{ EM_AARCH64, 8, { 0, 1, 2, 3, 4, 5, 6, 7 }, false },
	{ EM_PPC64, 8, { 3, 4, 5, 6, 7, 8, 9, 10 }, true },
};

enum class { CLASS_OTHER, CLASS_INTEGER, CLASS_POINTER, CLASS_FLOAT };

struct parameter {
	Dwarf_Die declared;
	enum class class;
	uint64_t size;
};

struct parameters {
	struct parameter at[MOST_PARAMETERS];
	unsigned len;
};

static const struct abi *abi_of(unsigned machine)
{
	for (size_t i = 0; i < ARRAY_LEN(abis); i++)
		if (abis[i].machine == machine)
			return &abis[i];
	return NULL;
}

bool arguments_knows_machine(unsigned machine)
{
	return abi_of(machine);
}

static enum class class_of(Dwarf_Die *typed, uint64_t *size) {
	Dwarf_Die type; uint64_t encoding = 0; *size = 0;
	if (!die_follow(typed, DW_AT_type, &type) ||
	    dwarf_peel_type(&type, &type)) return CLASS_OTHER;
	*size = WORD; die_number(&type, DW_AT_byte_size, size);
	die_number(&type, DW_AT_encoding, &encoding); if (*size > WORD) return CLASS_OTHER;
	switch (dwarf_tag(&type)){
		case DW_TAG_pointer_type : case DW_TAG_reference_type : case
		DW_TAG_rvalue_reference_type : return CLASS_POINTER;
		case DW_TAG_enumeration_type : return CLASS_INTEGER;
		case DW_TAG_base_type : return encoding == DW_ATE_float ||
				encoding == DW_ATE_complex_float
			? CLASS_FLOAT
			: CLASS_INTEGER;
		default : return CLASS_OTHER;
	}
}

static Dwarf_Die origin_of(Dwarf_Die die)
{
	enum { MOST_STEPS = 8 };
	for (int i = 0; i < MOST_STEPS && dwarf_hasattr(&die, DW_AT_abstract_origin); i++)
		die_follow(&die, DW_AT_abstract_origin, &die);
	return die;
}

/* As the source has them: a clone's are in any order. */
static void list_parameters(Dwarf_Die *function, struct parameters *out)
{
	struct die_walk walk = { .path = { origin_of(*function) } };
	for (Dwarf_Die *die = die_walk_next(&walk, true); die && out->len < MOST_PARAMETERS;
	     die = die_walk_next(&walk, false)) {
		if (dwarf_tag(die) != DW_TAG_formal_parameter)
			continue;
		struct parameter *parameter = &out->at[out->len++];
		parameter->declared = *die;
		parameter->class = class_of(die, &parameter->size);
	}
}

static bool find_instance(Dwarf_Die *function, const struct parameter *parameter, Dwarf_Die *out)
{
	struct die_walk walk = { .path = { *function } };
	for (Dwarf_Die *die = die_walk_next(&walk, true); die; die = die_walk_next(&walk, false)) {
		*out = *die;
		if (origin_of(*die).addr == parameter->declared.addr)
			return true;
	}
	return false;
}

enum place { PLACE_UNKNOWN, PLACE_FOUND, PLACE_IN_FRAME };

static enum place read_place(const struct callee *callee, const struct parameter *parameter,
			     struct watch_operand *out)
{
	Dwarf_Die die;
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t len;
	if (!find_instance(callee->function, parameter, &die))
		return PLACE_UNKNOWN;
	if (die_number(&die, DW_AT_const_value, &out->value)) {
		out->mask = 0;
		return PLACE_FOUND;
	}
	if (!dwarf_attr(&die, DW_AT_location, &attribute) ||
	    dwarf_getlocation_addr(&attribute, callee->vaddr, &ops, &len, 1) != 1 || !len)
		return PLACE_UNKNOWN;
	const struct abi *abi = abi_of(callee->machine);
	unsigned atom = ops->atom;
	if (len == 1 && atom >= DW_OP_reg0 && atom <= DW_OP_reg31 &&
	    memchr(abi->registers, (int)(atom - DW_OP_reg0), abi->count)) {
		out->value = atom - DW_OP_reg0;
		return PLACE_FOUND;
	}
	bool is_literal = atom >= DW_OP_lit0 && atom <= DW_OP_lit31;
	if (len == 2 && ops[1].atom == DW_OP_stack_value &&
	    (is_literal || (atom >= DW_OP_const1u && atom <= DW_OP_consts))) {
		*out = (struct watch_operand){ .value = is_literal ? atom - DW_OP_lit0
								   : ops->number };
		return PLACE_FOUND;
	}
	return atom == DW_OP_fbreg || (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) ? PLACE_IN_FRAME
										    : PLACE_UNKNOWN;
}

static struct error *by_convention(const struct abi *abi, unsigned index, unsigned number,
				   struct watch_operand *out)
{
	if (index >= abi->count)
		return error_new(ERR_UNSUPPORTED, "its argument %u is not passed in a register",
				 number);
	out->value = abi->registers[index];
	return NULL;
}

static struct error *refuse_type(const struct parameters *all, unsigned number,
				 enum watch_role role)
{
	bool wants_size = role < WATCH_POINTER;
	SCOPED(free_ptr)
	char *fault = number > all->len ? xasprintf("it has no argument %u", number)
					: xasprintf("its argument %u is no %s", number,
						    wants_size ? "size" : "pointer");
	for (unsigned i = 0; i < all->len; i++)
		if (all->at[i].class == (wants_size ? CLASS_INTEGER : CLASS_POINTER))
			return error_new(ERR_USAGE, "%s; argument %u may be", fault, i + 1);
	return error_new(ERR_USAGE, "%s", fault);
}

static bool suits(const struct parameter *parameter, enum watch_role role)
{
	if (role < WATCH_POINTER)
		return parameter->class == CLASS_INTEGER;
	return parameter->class == CLASS_POINTER ||
	       (role == WATCH_POINTER && parameter->class == CLASS_INTEGER &&
		parameter->size == WORD);
}

static struct error *locate_declared(const struct callee *callee, struct parameters *all,
				     unsigned number, enum watch_role role,
				     struct watch_operand *out)
{
	const struct abi *abi = abi_of(callee->machine);
	if (number == 1 && role != WATCH_POOL && all->len > 1 && suits(&all->at[1], role) &&
	    dwarf_hasattr_integrate(&all->at[0].declared, DW_AT_artificial))
		number++;
	if (number > all->len || !suits(&all->at[number - 1], role))
		return refuse_type(all, number, role);
	const struct parameter *parameter = &all->at[number - 1];
	out->mask = parameter->size < WORD ? BIT(8 * parameter->size) - 1 : UINT64_MAX;

	uint64_t convention = 0;
	die_number(callee->function, DW_AT_calling_convention, &convention);
	bool countable = callee->convention != CONVENTION_CHANGED && convention != DW_CC_nocall;
	unsigned index = 0;
	for (const struct parameter *before = all->at; before < parameter; before++) {
		countable &= before->class != CLASS_OTHER;
		index += before->class != CLASS_FLOAT || abi->floats_skip_one;
	}
	if (countable && callee->convention == CONVENTION_KEPT)
		return by_convention(abi, index, number, out);
	enum place place = read_place(callee, parameter, out);
	if (place == PLACE_FOUND)
		return NULL;
	if (countable && place == PLACE_IN_FRAME) /* as without optimisation */
		return by_convention(abi, index, number, out);
	return error_new(ERR_UNSUPPORTED, "its DWARF does not say where argument %u is passed",
			 number);
}

/* Assemblers and -g1 describe a function without its parameters. */
static bool list_declared(const struct callee *callee, struct parameters *all)
{
	if (!callee->function)
		return false;
	list_parameters(callee->function, all);
	return all->len || dwarf_hasattr_integrate(callee->function, DW_AT_prototyped);
}

struct error *arguments_locate(const struct callee *callee, unsigned number, enum watch_role role,
			       struct watch_operand *out)
{
	struct parameters all = { 0 };
	if (list_declared(callee, &all))
		return locate_declared(callee, &all, number, role, out);
	if (callee->convention != CONVENTION_KEPT)
		return error_new(ERR_UNSUPPORTED,
				 "the compiler may have moved its arguments, and there is no DWARF "
				 "to say where: build with -g");
	out->mask = UINT64_MAX;
	return by_convention(abi_of(callee->machine), number - 1, number, out);
}

bool arguments_returns_block(const struct callee *callee)
{
	struct parameters all = { 0 };
	if (!list_declared(callee, &all))
		return true;
	uint64_t size;
	enum class class = class_of(callee->function, &size);
	return class == CLASS_POINTER || (class == CLASS_INTEGER && size == WORD);
}
