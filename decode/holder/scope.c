#include "decode/holder/scope.h"

#include <dwarf.h>

#include "decode/elf/die_walk.h"
#include "decode/type/location.h"

enum { MOST_PLACINGS = 1 << 13 };

/* What is in the frame stays there while other scopes' instructions come between its own. */
static void add_for_scope(struct scope *scope, Dwarf_Die *block, struct placing placing)
{
	bool in_frame = placing.ops->atom == DW_OP_fbreg;
	size_t first = scope->placings.len;
	Dwarf_Addr base;
	for (ptrdiff_t at = 0;
	     scope->placings.len < MOST_PLACINGS &&
	     (at = dwarf_ranges(block, at, &base, &placing.start, &placing.end)) > 0;) {
		if (!in_frame || scope->placings.len == first)
			vec_push(&scope->placings, placing);
		struct placing *last = vec_last(&scope->placings);
		last->start = MIN(last->start, placing.start);
		last->end = MAX(last->end, placing.end);
	}
}

static void add_pieces(struct scope *scope, Dwarf_Die *block, struct placing whole)
{
	struct placing piece = whole;
	for (size_t from = 0, to = 0; from < whole.len; from = ++to, piece.first += piece.size) {
		for (; to < whole.len && whole.ops[to].atom != DW_OP_piece; to++)
			if (whole.ops[to].atom == DW_OP_bit_piece)
				return;
		piece.ops = whole.ops + from;
		piece.len = to - from;
		piece.size = to < whole.len ? whole.ops[to].number : 0;
		if (!piece.len || (piece.size && piece.size < WORD))
			continue;
		if (whole.end == UINT64_MAX)
			add_for_scope(scope, block, piece);
		else if (scope->placings.len < MOST_PLACINGS)
			vec_push(&scope->placings, piece);
	}
}

static void add_variable(struct scope *scope, Dwarf_Die *block, Dwarf_Die *die, size_t depth)
{
	struct variable variable = { *die, die_text(die, DW_AT_name), depth,
				     .is_parameter = dwarf_tag(die) == DW_TAG_formal_parameter };
	if (!variable.name ||
	    (dwarf_hasattr_integrate(die, DW_AT_artificial) && !str_eq(variable.name, "this")))
		return;
	dwarf_decl_line(die, &variable.line);
	struct placing placing = { .variable = scope->variables.len };
	vec_push(&scope->variables, variable);
	if (!dwarf_attr(die, DW_AT_location, &placing.attribute))
		return;
	Dwarf_Addr base;
	for (ptrdiff_t at = 0;
	     (at = dwarf_getlocations(&placing.attribute, at, &base, &placing.start, &placing.end,
				      &placing.ops, &placing.len)) > 0;)
		add_pieces(scope, block, placing);
}

/* Also takes those of the inner blocks that begin after `call`: the scope of Rust's `let` leaves
 * out its initialiser. */
static void add_variables(struct scope *scope, Dwarf_Die *block, size_t depth, uint64_t call)
{
	Dwarf_Die child;
	for (int end = dwarf_child(block, &child); !end; end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);
		Dwarf_Addr base, first, last;
		if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
			add_variable(scope, block, &child, depth);
		else if (tag == DW_TAG_lexical_block && call != UINT64_MAX &&
			 dwarf_ranges(&child, 0, &base, &first, &last) > 0 && first > call)
			add_variables(scope, &child, depth, UINT64_MAX);
	}
}

void scope_init(struct scope *scope, struct debug_info *info, uint64_t vaddr)
{
	*scope = (struct scope){ 0 };
	if (!info || !debug_info_scopes(info, vaddr, &scope->chain) || !scope->chain.len)
		return;
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t len, depth = 0;
	bool is_rust = dwarf_srclang(&scope->chain.unit) == DW_LANG_Rust;
	if (dwarf_attr(&scope->chain.at[0], DW_AT_frame_base, &attribute) &&
	    dwarf_getlocation(&attribute, &ops, &len) == 0 && len == 1)
		scope->frame_base = ops->atom;
	for (size_t i = scope->chain.len; i--;) {
		Dwarf_Die *block = &scope->chain.at[i];
		add_variables(scope, block, depth, is_rust ? vaddr : UINT64_MAX);
		depth += dwarf_tag(block) == DW_TAG_inlined_subroutine;
	}
}

void scope_deinit(struct scope *scope)
{
	vec_deinit(&scope->variables);
	vec_deinit(&scope->placings);
}

size_t scope_depth_of(struct scope *scope, uint64_t vaddr)
{
	size_t depth = 0;
	for (size_t i = scope->chain.len; i--;) {
		if (dwarf_tag(&scope->chain.at[i]) != DW_TAG_inlined_subroutine)
			continue;
		if (dwarf_haspc(&scope->chain.at[i], vaddr) > 0)
			break;
		depth++;
	}
	return depth;
}

/* The register that an operation of the family that starts at `first` names, or REGISTER_NONE. */
static uint8_t register_of(unsigned atom, unsigned first)
{
	return atom - first < GENERAL_REGISTERS ? atom - first : REGISTER_NONE;
}

static bool read_entry_value(struct placing *placing, struct terms *terms, struct term *term)
{
	Dwarf_Attribute inner;
	Dwarf_Op *ops;
	size_t len;
	if (dwarf_getlocation_attr(&placing->attribute, placing->ops, &inner) != 0 ||
	    dwarf_getlocation(&inner, &ops, &len) != 0 || len != 1 ||
	    register_of(ops->atom, DW_OP_reg0) == REGISTER_NONE)
		return false;
	*term = terms_argument(terms, register_of(ops->atom, DW_OP_reg0));
	return true;
}

static bool read_first(const struct scope *scope, struct placing *placing, struct terms *terms,
		       const struct terms_state *state, struct term *term)
{
	Dwarf_Op *op = placing->ops;
	Dwarf_Attribute entry;
	Dwarf_Addr address = op->number;
	uint8_t reg = op->atom == DW_OP_fbreg ? register_of(scope->frame_base, DW_OP_reg0)
					      : register_of(op->atom, DW_OP_breg0);
	if (reg != REGISTER_NONE)
		*term = term_plus(state->registers[reg], (int64_t)op->number, 0);
	else if (op->atom == DW_OP_fbreg && scope->frame_base == DW_OP_call_frame_cfa)
		*term = (struct term){ ROOT_FRAME, .offset = (int64_t)op->number };
	else if (op->atom == DW_OP_addr ||
		 (op->atom == DW_OP_addrx &&
		  dwarf_getlocation_attr(&placing->attribute, op, &entry) == 0 &&
		  dwarf_formaddr(&entry, &address) == 0))
		*term = (struct term){ ROOT_IMAGE, .offset = (int64_t)address };
	else
		return (op->atom == DW_OP_entry_value || op->atom == DW_OP_GNU_entry_value) &&
		       read_entry_value(placing, terms, term);
	return true;
}

struct spot scope_locate(const struct scope *scope, struct placing *placing, struct terms *terms,
			 const struct terms_state *state)
{
	static const struct spot nowhere = { SPOT_NOWHERE, .reg = REGISTER_NONE };
	Dwarf_Op *ops = placing->ops;
	struct spot spot = { SPOT_MEMORY, .reg = register_of(ops->atom, DW_OP_reg0) };
	if (spot.reg != REGISTER_NONE)
		return placing->len == 1 ? (struct spot){ SPOT_VALUE, state->registers[spot.reg],
							  .reg = spot.reg }
					 : nowhere;
	if (ops->atom == DW_OP_implicit_pointer || ops->atom == DW_OP_GNU_implicit_pointer) {
		spot.kind = SPOT_POINTS_TO;
		spot.term.offset = (int64_t)ops->number2;
		return dwarf_getlocation_die(&placing->attribute, ops, &spot.target) == 0 ? spot
											  : nowhere;
	}
	if (!read_first(scope, placing, terms, state, &spot.term))
		return nowhere;
	for (size_t i = 1; i < placing->len; i++) {
		if (ops[i].atom == DW_OP_plus_uconst)
			spot.term = term_plus(spot.term, (int64_t)ops[i].number, 0);
		else if (ops[i].atom == DW_OP_deref)
			spot.term = terms_load(terms, state, spot.term);
		else if (ops[i].atom == DW_OP_stack_value)
			spot.kind = SPOT_VALUE;
		else
			return nowhere;
	}
	if (spot.kind == SPOT_VALUE && placing->len == 2 && !ops->number)
		spot.reg = register_of(ops->atom, DW_OP_breg0);
	return spot;
}

void globals_init(struct globals *globals)
{
	*globals = (struct globals){ 0 };
	rowmap_init(&globals->units, 1, 0);
	rowmap_init(&globals->found, 3, 1);
}

void globals_deinit(struct globals *globals)
{
	rowmap_deinit(&globals->units);
	rowmap_deinit(&globals->found);
	strset_deinit(&globals->names);
	vec_deinit(&globals->dies);
}

enum { BY_ADDRESS, BY_NAME };

static void add_global(struct globals *globals, uint64_t unit, Dwarf_Die *die)
{
	uint64_t key[] = { unit, BY_ADDRESS, 0 };
	Dwarf_Attribute location;
	Dwarf_Block block;
	if (dwarf_hasattr(die, DW_AT_declaration)) {
		const char *name = die_text(die, DW_AT_linkage_name) ?: die_text(die, DW_AT_name);
		if (!name || !dwarf_hasattr(die, DW_AT_external))
			return;
		key[1] = BY_NAME;
		key[2] = strset_id(&globals->names, name, strlen(name));
	} else if (dwarf_attr(die, DW_AT_location, &location) &&
		   dwarf_formblock(&location, &block) == 0) {
		SCOPED(vec_release) piece_vec pieces = { 0 };
		location_read(die, &pieces);
		if (pieces.len != 1 || pieces.at->kind != PIECE_STATIC || pieces.at->size)
			return;
		key[2] = pieces.at->offset;
	} else {
		return;
	}
	*rowmap_at(&globals->found, key) = globals->dies.len;
	vec_push(&globals->dies, *die);
}

bool globals_find(struct globals *globals, Dwarf_Die unit, const struct symbol *symbol,
		  Dwarf_Die *out)
{
	uint64_t id = (uintptr_t)unit.addr;
	size_t known = globals->units.len;
	struct die_walk walk = { .path = { unit } };
	if (rowmap_intern(&globals->units, &id) == known)
		for (Dwarf_Die *die; (die = die_walk_next(&walk, true));)
			if (dwarf_tag(die) == DW_TAG_variable)
				add_global(globals, id, die);
	const uint64_t *index =
		rowmap_get(&globals->found, (uint64_t[]){ id, BY_ADDRESS, symbol->vaddr })
			?: rowmap_get(&globals->found,
				      (uint64_t[]){ id, BY_NAME,
						    strset_find(&globals->names, symbol->name) });
	if (index)
		*out = globals->dies.at[*index];
	return index;
}
