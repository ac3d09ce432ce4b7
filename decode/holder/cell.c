/* Names for words in memory, from the variables through which the code reaches them. */
#include <dwarf.h>

#include "decode/holder/inquiry.h"
#include "decode/name/demangle.h"

static void bind(struct inquiry *inquiry, struct placing *placing, const struct terms_state *state,
		 bool at_call)
{
	struct spot spot = scope_locate(&inquiry->scope, placing, inquiry->terms, state);
	if (spot.kind == SPOT_NOWHERE || (spot.kind == SPOT_VALUE && spot.term.root == ROOT_NUMBER))
		return;
	/* At other times a stack slot may be another variable's. */
	if (at_call || spot.kind != SPOT_MEMORY || !terms_on_stack(inquiry->terms, spot.term))
		vec_push(&inquiry->bindings, (struct binding){ placing, spot });
	if (spot.kind != SPOT_MEMORY)
		return;
	spot.kind = SPOT_VALUE;
	spot.term = terms_load(inquiry->terms, state, spot.term);
	vec_push(&inquiry->bindings, (struct binding){ placing, spot });
}

/* Optimised code often keeps using a value after DWARF has lost sight of its variable. So what a
 * variable is at the call comes first, and then what it is wherever else DWARF places it. */
void inquiry_bind(struct inquiry *inquiry)
{
	const struct disassembly *code = &inquiry->terms->code;
	uint64_t call = code->instructions.at[inquiry->index].vaddr;
	for (int at_call = 1; at_call >= 0; at_call--) {
		vec_for_each(placing, &inquiry->scope.placings) {
			if (at_call != (placing->start <= inquiry->question->call.vaddr + 1 &&
					call < placing->end) ||
			    inquiry_is_later(inquiry,
					     &inquiry->scope.variables.at[placing->variable]))
				continue;
			if (at_call && placing->start <= call) {
				bind(inquiry, placing, &inquiry->state, true);
				continue;
			}
			const struct insn *start = disassembly_find(code, placing->start);
			struct terms_state state;
			if (!start || start->vaddr != placing->start ||
			    placing->end <= placing->start)
				continue;
			size_t index = start - code->instructions.at;
			if (program_spend(inquiry->program,
					  index + 1 -
						  inquiry->terms->blocks
							  .at[inquiry->terms->block_of[index]]
							  .first) &&
			    terms_before(inquiry->terms, index, &state))
				bind(inquiry, placing, &state, at_call);
		}
	}
}

struct holder inquiry_spell(struct inquiry *inquiry, Dwarf_Die variable, size_t depth,
			    const struct route *route, bool to_container)
{
	SCOPED(spelling_deinit) struct spelling spelling = { 0 };
	if (!spell(variable, route, to_container, &spelling))
		return (struct holder){ 0 };
	return (struct holder){ strset_keep(inquiry->texts, buffer_str(&spelling.text)), depth,
				spelling.is_part, .is_container = spelling.is_container,
				.is_untyped = spelling.is_untyped };
}

static struct holder through_binding(struct inquiry *inquiry, const struct binding *binding,
				     struct term address, struct route route, bool to_container)
{
	const struct placing *placing = binding->placing;
	const struct variable *variable = &inquiry->scope.variables.at[placing->variable];
	struct term base = binding->spot.term;
	if (binding->spot.kind == SPOT_POINTS_TO || base.root != address.root ||
	    !inquiry_may_name(inquiry, variable->depth))
		return (struct holder){ 0 };
	struct term hop = { .offset = (int64_t)term_distance(address, base),
			    .step = address.step == base.step ? 0 : address.step };
	struct term first = { .offset = (int64_t)placing->first };
	bool fits;
	if (binding->spot.kind == SPOT_MEMORY) {
		fits = hop.offset >= 0 &&
		       (!placing->size || (uint64_t)hop.offset < placing->size) &&
		       route_prepend(&route, term_plus(hop, first.offset, 0));
	} else {
		/* The frame and the image hold many things, and a pointer leads to just one. */
		bool crowded =
			address.root == ROOT_IMAGE || terms_on_stack(inquiry->terms, address);
		fits = (!base.step || !hop.step) && (!crowded || !hop.step) &&
		       route_prepend(&route, hop) && route_prepend(&route, first);
		if (fits && crowded && hop.offset) {
			Dwarf_Die pointer;
			SCOPED(buffer_deinit) struct buffer ignored = { 0 };
			fits = bare_type_of(variable->die, &pointer) &&
			       (uint64_t)hop.offset < put_pointee(pointer, &ignored);
		}
	}
	struct holder holder = { 0 };
	if (fits)
		holder = inquiry_spell(inquiry, variable->die, variable->depth, &route,
				       to_container);
	holder.is_global = address.root == ROOT_IMAGE && binding->spot.kind == SPOT_MEMORY;
	return holder;
}

/* A global that an inlined function was given gets the block in that function's caller. */
static size_t depth_of_global(struct inquiry *inquiry, const struct symbol *symbol, size_t depth)
{
	vec_for_each(binding, &inquiry->bindings) {
		const struct variable *variable =
			&inquiry->scope.variables.at[binding->placing->variable];
		if (variable->is_parameter && binding->spot.kind == SPOT_VALUE &&
		    binding->spot.term.root == ROOT_IMAGE &&
		    binding->spot.term.offset - symbol->vaddr < symbol->size)
			depth = MAX(depth, variable->depth + 1);
	}
	while (depth < MOST_INLINED && inquiry->question->library & BIT(depth))
		depth++;
	return depth;
}

static struct holder name_global(struct inquiry *inquiry, struct term address, struct route route,
				 size_t depth, bool to_container)
{
	struct holder holder = { 0 };
	uint32_t id = symtab_find(binary_symtab(inquiry->binary), SYMBOL_VARIABLE, address.offset);
	if (id == SYMBOL_NONE)
		return holder;
	const struct symbol *symbol = binary_symbol(inquiry->binary, id);
	depth = depth_of_global(inquiry, symbol, depth);
	if (!inquiry_may_name(inquiry, depth) ||
	    !route_prepend(&route, term_plus(address, (int64_t)-symbol->vaddr, 0)))
		return holder;
	Dwarf_Die die;
	if (inquiry->scope.chain.len &&
	    globals_find(inquiry->globals,
			 debug_info_entries(inquiry->info, inquiry->scope.chain.unit), symbol,
			 &die)) {
		holder = inquiry_spell(inquiry, die, depth, &route, to_container);
	} else if (!to_container && symbol->size == WORD && route.count == 1 && !address.step) {
		SCOPED(buffer_deinit) struct buffer name = { 0 };
		demangle(symbol->name, &name);
		holder = (struct holder){ strset_keep(inquiry->texts, buffer_str(&name)),
					  .depth = depth };
	}
	holder.is_global = true;
	return holder;
}

static bool is_settled(const struct inquiry *inquiry, struct holder holder)
{
	return inquiry->question->nearest && holder.name && holder.is_part;
}

/* Outer functions know better whose the block is. Among equals the first stays. */
static void consider(const struct inquiry *inquiry, struct holder *best, struct holder other)
{
	if (!other.name)
		return;
	bool outer = other.depth > best->depth, inner = other.depth < best->depth;
	if (!best->name || (outer && !is_settled(inquiry, *best)) ||
	    (inner && is_settled(inquiry, other)))
		*best = other;
}

struct handover inquiry_name_cell(struct inquiry *inquiry, struct term address, struct route route,
				  size_t depth, bool to_container)
{
	struct terms *terms = inquiry->terms;
	struct handover answer = { 0 }, further = { 0 };
	struct holding holding = { 0 };
	for (;;) {
		if (address.root == ROOT_IMAGE)
			consider(inquiry, &answer.holder,
				 name_global(inquiry, address, route, depth, to_container));
		/* A variable itself goes before those that point to it. */
		for (int kind = SPOT_MEMORY; kind <= SPOT_VALUE; kind++)
			vec_for_each(binding, &inquiry->bindings)
				if ((int)binding->spot.kind == kind)
					consider(inquiry, &answer.holder,
						 through_binding(inquiry, binding, address, route,
								 to_container));
		if (program_see_through(inquiry->program, terms, &address))
			continue;
		struct root root = terms_root(terms, address);
		if (terms_on_stack(terms, address) && !address.step && !to_container) {
			holding.cells[holding.cell_count++] = (struct cell){ .address = address };
			further = inquiry_follow(inquiry, inquiry->index, holding, route);
			break;
		}
		if (!route_prepend(&route, address))
			break;
		if (root.kind == ROOT_ARGUMENT &&
		    convention_of(terms->code.set).arguments & BIT(root.which)) {
			further.lead = (struct lead){ to_container ? LEAD_OWNER : LEAD_ARGUMENT,
						      root.which, route };
		} else if (root.kind == ROOT_RESULT && !to_container) {
			holding.lanes[terms->code.set->result_register] = 1;
			further = inquiry_follow(inquiry, root.which, holding, route);
		}
		if (root.kind != ROOT_LOADED)
			break;
		address = root.address;
	}
	consider(inquiry, &answer.holder, further.holder);
	if (!is_settled(inquiry, answer.holder))
		answer.lead = further.lead;
	return answer;
}
