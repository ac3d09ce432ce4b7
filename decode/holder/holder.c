#include <dwarf.h>

#include "decode/elf/die_walk.h"
#include "decode/holder/inquiry.h"

enum { MOST_FLOWS = 24 /* for one question */ };

struct holders {
	struct program program;
	struct globals globals;
	struct strset texts;
};

struct holders *holders_create(struct binary_set *set)
{
	struct holders *holders = xcalloc(1, sizeof(*holders));
	program_init(&holders->program, set);
	globals_init(&holders->globals);
	return holders;
}

void holders_destroy(struct holders *holders)
{
	if (!holders)
		return;
	program_deinit(&holders->program);
	globals_deinit(&holders->globals);
	strset_deinit(&holders->texts);
	free(holders);
}

/* The first variable of one function to hold the pointer. */
struct receiver {
	struct holder holder;
	const struct variable *variable;
	size_t index;  /* of the instruction before which it does */
	bool disputed; /* on another path it is another variable */
};

struct reception {
	struct inquiry *inquiry;
	struct route route;
	/* By depth. Pointers to void have their own, since a typed variable often follows. */
	struct receiver typed[MOST_INLINED], untyped[MOST_INLINED];
	struct guess {
		const struct variable *variable; /* see inquiry_initialised() */
		enum use use;
	} guesses[MOST_INLINED];
};

/* For how many bytes of the code from there on DWARF places it: a cursor is soon lost. */
static uint64_t span_of(const struct scope *scope, const struct variable *variable, uint64_t vaddr)
{
	uint64_t total = 0;
	vec_for_each(placing, &scope->placings)
		if (&scope->variables.at[placing->variable] == variable && placing->end > vaddr)
			total += placing->end - MAX(placing->start, vaddr);
	return total;
}

static void receive(struct reception *reception, size_t index, const struct variable *variable,
		    uint64_t offset, uint64_t *claimed)
{
	struct inquiry *inquiry = reception->inquiry;
	struct route route = reception->route;
	if (!route_prepend(&route, (struct term){ .offset = (int64_t)offset }))
		return;
	struct holder holder =
		inquiry_spell(inquiry, variable->die, variable->depth, &route, false);
	struct receiver *untyped = &reception->untyped[variable->depth];
	struct receiver *first = holder.is_untyped ? untyped : &reception->typed[variable->depth];
	if (!holder.name ||
	    (inquiry_is_later(inquiry, variable) && (holder.is_untyped || !untyped->variable)))
		return;
	*claimed |= holder.is_untyped ? 0 : BIT(variable->depth);
	uint64_t vaddr = inquiry->terms->code.instructions.at[index].vaddr;
	if (!first->variable || (first->index == index && first->variable != variable &&
				 span_of(&inquiry->scope, variable, vaddr) >
					 span_of(&inquiry->scope, first->variable, vaddr)))
		*first = (struct receiver){ holder, variable, index, first->disputed };
	else if (first->index != index && first->variable != variable && !holder.is_untyped)
		first->disputed = true;
}

/* A depth's mark is set while no variable there has had the pointer. */
static void visit(void *context, size_t index, const struct terms_state *state,
		  struct holding *holding)
{
	struct reception *reception = context;
	struct inquiry *inquiry = reception->inquiry;
	uint64_t vaddr = inquiry->terms->code.instructions.at[index].vaddr, claimed = 0;
	for (struct guess *guess = reception->guesses;
	     guess < reception->guesses + inquiry->question->depth_count; guess++) {
		enum use use = guess->variable
				       ? inquiry_judge_use(inquiry, guess->variable, index, holding)
				       : USE_NONE;
		guess->use = MAX(guess->use, use);
	}
	if (!holding->marks || !program_spend(inquiry->program, inquiry->scope.placings.len / 64))
		return;
	vec_for_each(placing, &inquiry->scope.placings) {
		const struct variable *variable = &inquiry->scope.variables.at[placing->variable];
		if (vaddr < placing->start || vaddr >= placing->end ||
		    variable->depth >= MOST_INLINED || !(holding->marks & BIT(variable->depth)))
			continue;
		struct spot spot = scope_locate(&inquiry->scope, placing, inquiry->terms, state);
		if (spot.reg != REGISTER_NONE && holding->lanes[spot.reg])
			receive(reception, index, variable, placing->first, &claimed);
		/* A store beyond the frame is named as such. */
		for (size_t i = 0; spot.kind == SPOT_MEMORY && i < holding->cell_count; i++) {
			const struct cell *cell = &holding->cells[i];
			uint64_t offset = term_distance(cell->address, spot.term);
			if (!cell->inner && cell->address.root == spot.term.root &&
			    terms_on_stack(inquiry->terms, spot.term) &&
			    offset < (placing->size ?: BIT(32)))
				receive(reception, index, variable, placing->first + offset,
					&claimed);
		}
	}
	holding->marks &= ~claimed;
}

static const struct receiver *receiver_at(const struct reception *reception, size_t depth)
{
	const struct receiver *typed = &reception->typed[depth],
			      *untyped = &reception->untyped[depth];
	return typed->disputed	   ? NULL
	       : typed->variable   ? typed
	       : untyped->variable ? untyped
				   : NULL;
}

/* What the stores that first take the pointer out of the frame agree on. */
struct keeping {
	struct handover answer;
	bool any;
	bool lasting;	    /* the place was there before the function was called */
	size_t depth;	    /* of the function that stores it */
	size_t inner_depth; /* the least at which an inner pointer is stored, or SIZE_MAX */
};

static bool is_lasting(const struct terms *terms, struct term address)
{
	struct root root = terms_root(terms, address);
	while (root.kind == ROOT_LOADED)
		root = terms_root(terms, root.address);
	return root.kind == ROOT_ARGUMENT || root.kind == ROOT_IMAGE;
}

/* Whether the address is in an inlined function that the call is not in. */
static bool is_in_other_call(struct inquiry *inquiry, uint64_t vaddr)
{
	struct debug_scopes *chain = &inquiry->scope.chain, its;
	if (!chain->len || !debug_info_scopes(inquiry->info, vaddr, &its))
		return false;
	for (size_t i = 0; i < its.len; i++)
		if (dwarf_tag(&its.at[i]) == DW_TAG_inlined_subroutine &&
		    (i >= chain->len || chain->at[i].addr != its.at[i].addr))
			return true;
	return false;
}

static struct keeping judge_stores(struct inquiry *inquiry, const struct pointer_flow *flow,
				   struct route route)
{
	struct keeping keeping = { .inner_depth = SIZE_MAX };
	bool disputed = false;
	vec_for_each(store, &flow->stores) {
		const struct insn *instruction =
			&inquiry->terms->code.instructions.at[store->index];
		size_t depth = scope_depth_of(&inquiry->scope, instruction->vaddr);
		if (store->inner)
			keeping.inner_depth = MIN(keeping.inner_depth, depth);
		if (store->inner || !store->first)
			continue;
		struct handover its =
			inquiry_name_cell(inquiry, store->address, route, depth, false);
		struct handover *answer = &keeping.answer;
		/* A global that a setter is told of, such as a current context, only refers to it.
		 */
		bool by_callee = instruction->kind == INSN_CALL ||
				 is_in_other_call(inquiry, instruction->vaddr);
		if (by_callee && its.holder.is_global && !its.holder.is_part &&
		    !its.holder.is_container)
			its.holder = (struct holder){ 0 };
		bool lasting = !by_callee && is_lasting(inquiry->terms, store->address);
		if (!keeping.any) {
			keeping =
				(struct keeping){ its, true, lasting, depth, keeping.inner_depth };
			continue;
		}
		disputed |= its.holder.name != answer->holder.name ||
			    its.lead.kind != answer->lead.kind ||
			    its.lead.reg != answer->lead.reg ||
			    (!its.holder.name &&
			     its.lead.route.hops->offset != answer->lead.route.hops->offset);
	}
	if (disputed)
		keeping.answer = (struct handover){ 0 };
	return keeping;
}

/* What is left in a register means nothing unless the function has such a result. */
static struct lead returned_lead(struct inquiry *inquiry, const struct pointer_flow *flow,
				 struct route route)
{
	const struct instruction_set *set = inquiry->terms->code.set;
	uint8_t second = convention_of(set).second_result;
	Dwarf_Die type;
	bool known = inquiry->scope.chain.len;
	if (known && !bare_type_of(inquiry->scope.chain.at[0], &type))
		return (struct lead){ .kind = LEAD_NONE };
	/* A struct that is large, or that C++ cannot just copy, is returned through an argument. */
	bool is_struct =
		known && dwarf_tag(&type) != DW_TAG_pointer_type && dwarf_haschildren(&type) > 0;
	bool in_memory = is_struct && dwarf_bytesize(&type) > 2 * WORD;
	vec_for_each(store, &flow->stores)
		in_memory |= is_struct &&
			     terms_root(inquiry->terms, store->address).kind == ROOT_ARGUMENT;
	if (in_memory)
		return (struct lead){ .kind = LEAD_NONE };
	/* An allocator that puts a header first returns an inner pointer, and keeps none. */
	if (flow->returned & BIT(set->result_register) ||
	    (flow->returns_inner && !flow->stores.len && !route.count))
		return (struct lead){ LEAD_RESULT, set->result_register, route };
	if (known && flow->returned & BIT(second) && dwarf_bytesize(&type) == 2 * WORD)
		return (struct lead){ LEAD_RESULT, second, route };
	return (struct lead){ .kind = LEAD_NONE };
}

static void set_type(struct inquiry *inquiry, Dwarf_Die typed, size_t depth,
		     struct handover *answer)
{
	Dwarf_Die pointer;
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	if (!inquiry_may_name(inquiry, depth) || !bare_type_of(typed, &pointer) ||
	    !(answer->type_size = put_pointee(pointer, &text)))
		return;
	answer->type = strset_keep(inquiry->texts, buffer_str(&text));
	answer->type_depth = depth;
}

static void find_type(struct inquiry *inquiry, const struct reception *reception,
		      struct handover *answer)
{
	size_t outermost = inquiry->question->depth_count - 1;
	for (size_t depth = 0; depth <= outermost; depth++) {
		const struct receiver *receiver = receiver_at(reception, depth);
		if (receiver && inquiry_may_name(inquiry, depth)) {
			set_type(inquiry, receiver->variable->die, depth, answer);
			return;
		}
	}
	answer->type_is_guess = true;
	if (answer->lead.kind == LEAD_RESULT && !answer->lead.route.count &&
	    inquiry->scope.chain.len)
		set_type(inquiry, inquiry->scope.chain.at[0], outermost, answer);
}

/* Between a variable that has the pointer and the place where it is stored. A variable that only
 * carries it to a lasting place is no name for it; nor is a place that only notes it on its way. */
static struct handover choose(struct inquiry *inquiry, const struct reception *reception,
			      const struct pointer_flow *flow)
{
	struct keeping kept = judge_stores(inquiry, flow, reception->route);
	struct holder local = { 0 }, stored = kept.answer.holder;
	bool carried = false;
	/* Who keeps an inner pointer shares the block out, so what its callers get is a piece. */
	for (size_t depth = 0; depth < inquiry->question->depth_count && depth <= kept.inner_depth;
	     depth++) {
		const struct receiver *receiver = receiver_at(reception, depth);
		carried |= receiver && depth <= kept.depth;
		if (receiver && inquiry_may_name(inquiry, depth) &&
		    !(inquiry->question->nearest && local.is_part))
			local = receiver->holder;
	}
	struct lead returned = kept.inner_depth == SIZE_MAX
				       ? returned_lead(inquiry, flow, reception->route)
				       : (struct lead){ .kind = LEAD_NONE };
	if (inquiry->question->nearest && local.is_part)
		return (struct handover){ .holder = local };
	if (stored.name && !carried && (!local.name || kept.lasting))
		return kept.answer;
	if (returned.kind || (local.name && local.depth > kept.depth && stored.name))
		return (struct handover){ local.name ? local : stored, .lead = returned };
	if (!local.name)
		return kept.answer;
	if (!stored.name)
		return (struct handover){ local, .lead = kept.answer.lead };
	bool moves_on = local.depth < kept.depth || (kept.lasting && !flow->returns_unstored);
	return moves_on && (!stored.is_untyped || local.is_untyped)
		       ? kept.answer
		       : (struct handover){ .holder = local };
}

/* An inlined callee that stores the pointer may return another. */
static void take_guesses(struct reception *reception, const struct pointer_flow *flow,
			 uint64_t offset)
{
	struct inquiry *inquiry = reception->inquiry;
	size_t stored_at = SIZE_MAX;
	vec_for_each(store, &flow->stores) {
		size_t depth = scope_depth_of(
			&inquiry->scope, inquiry->terms->code.instructions.at[store->index].vaddr);
		stored_at = MIN(stored_at, depth);
	}
	for (size_t depth = 0; depth < inquiry->question->depth_count && depth <= stored_at;
	     depth++) {
		const struct guess *guess = &reception->guesses[depth];
		if (guess->use == USE_LATER && !reception->typed[depth].variable &&
		    (!depth || !offset))
			receive(reception, inquiry->index, guess->variable, offset,
				&(uint64_t){ 0 });
	}
}

struct handover inquiry_follow(struct inquiry *inquiry, size_t index, struct holding holding,
			       struct route route)
{
	if (inquiry->flows++ >= MOST_FLOWS)
		return (struct handover){ 0 };
	SCOPED(free_ptr) struct reception *reception = xcalloc(1, sizeof(*reception));
	reception->inquiry = inquiry;
	reception->route = route;
	bool is_result = index == inquiry->index && !holding.cell_count;
	SCOPED(pointer_flow_deinit)
	struct pointer_flow flow = { inquiry->program, inquiry->terms, visit,
				     .context = reception };
	vec_for_each(placing, &inquiry->scope.placings)
		holding.marks |= BIT(MIN(inquiry->scope.variables.at[placing->variable].depth,
					 (size_t)MOST_INLINED));
	for (size_t depth = 0; is_result && depth < inquiry->question->depth_count; depth++)
		reception->guesses[depth].variable = inquiry_initialised(inquiry, depth);
	pointer_flow_run(&flow, index, holding);
	take_guesses(reception, &flow,
		     holding.lanes[inquiry->terms->code.set->result_register] ? 0 : WORD);
	struct handover answer = choose(inquiry, reception, &flow);
	if (!route.count)
		find_type(inquiry, reception, &answer);
	return program_spend(inquiry->program, 0) ? answer : (struct handover){ 0 };
}

/* A jump counts as a call, as in a stack's tail calls. */
static const struct insn *find_call(struct holders *holders, struct site site, struct terms **terms)
{
	program_trim(&holders->program);
	if (!binary_status(binary_set_get(holders->program.set, site.binary)).path ||
	    !(*terms = program_function(&holders->program, site)))
		return NULL;
	const struct insn *call = disassembly_find(&(*terms)->code, site.vaddr);
	bool fits = call && call->vaddr + call->length == site.vaddr + 1 &&
		    (call->kind == INSN_CALL ||
		     is_tail_call(holders->program.callees, site.binary, &(*terms)->code, call));
	return fits ? call : NULL;
}

bool holders_callee(struct holders *holders, struct site site, struct callee *callee)
{
	struct terms *terms;
	const struct insn *call = find_call(holders, site, &terms);
	if (call)
		*callee = callee_of(holders->program.callees, site.binary, call);
	return call;
}

static bool inquiry_begin(struct inquiry *inquiry, struct holders *holders,
			  const struct handover_question *question)
{
	*inquiry =
		(struct inquiry){ question, &holders->program, &holders->globals, &holders->texts,
				  .binary = binary_set_get(holders->program.set,
							   question->call.binary) };
	const struct insn *call = find_call(holders, question->call, &inquiry->terms);
	if (!call)
		return false;
	inquiry->index = call - inquiry->terms->code.instructions.at;
	if (!terms_before(inquiry->terms, inquiry->index, &inquiry->state))
		return false;
	if (binary_status(inquiry->binary).dwarf_path)
		inquiry->info = binary_debug_info(inquiry->binary);
	if (inquiry->info)
		debug_info_lock(inquiry->info);
	scope_init(&inquiry->scope, inquiry->info, question->call.vaddr);
	program_spend(inquiry->program, inquiry->scope.placings.len);
	inquiry_bind(inquiry);
	return true;
}

static void inquiry_end(struct inquiry *inquiry)
{
	if (inquiry->info)
		debug_info_unlock(inquiry->info);
	scope_deinit(&inquiry->scope);
	vec_deinit(&inquiry->bindings);
}

struct handover holders_follow(struct holders *holders, const struct handover_question *question,
			       struct lead lead)
{
	SCOPED(inquiry_end) struct inquiry inquiry = { 0 };
	if (!inquiry_begin(&inquiry, holders, question))
		return (struct handover){ 0 };
	if (lead.kind == LEAD_RESULT) {
		struct holding holding = { 0 };
		holding.lanes[lead.reg] = 1;
		return inquiry_follow(&inquiry, inquiry.index, holding, lead.route);
	}
	struct hop first = lead.route.hops[0];
	memmove(lead.route.hops, lead.route.hops + 1, --lead.route.count * sizeof(first));
	return inquiry_name_cell(
		&inquiry, term_plus(inquiry.state.registers[lead.reg], first.offset, first.step),
		lead.route, 0, lead.kind == LEAD_OWNER);
}

/* A container that the compiler has taken apart has no address, but DWARF may say which it is. */
static struct handover name_self(struct inquiry *inquiry, const struct spot *spot, size_t depth)
{
	if (spot->kind == SPOT_VALUE)
		return inquiry_name_cell(inquiry, spot->term, (struct route){ 0 }, depth, true);
	Dwarf_Die target = spot->target, origin;
	vec_for_each(variable, &inquiry->scope.variables)
		if (spot->kind == SPOT_POINTS_TO && inquiry_may_name(inquiry, variable->depth) &&
		    (variable->die.addr == target.addr ||
		     (die_follow(&variable->die, DW_AT_abstract_origin, &origin) &&
		      origin.addr == target.addr)))
			return (struct handover){
				.holder = inquiry_spell(
					inquiry, variable->die, variable->depth,
					&(struct route){ 1, { { .offset = spot->term.offset } } },
					true)
			};
	return (struct handover){ 0 };
}

/* Or else it is the one container that is declared on the line of its inlined constructor. */
static struct holder name_constructed(struct inquiry *inquiry, size_t depth)
{
	const char *function = NULL;
	for (size_t i = inquiry->scope.chain.len, seen = 0; i-- && seen < depth;)
		if (dwarf_tag(&inquiry->scope.chain.at[i]) == DW_TAG_inlined_subroutine &&
		    ++seen == depth)
			function = die_text(&inquiry->scope.chain.at[i], DW_AT_name);
	struct holder holder = { 0 };
	size_t count = 0;
	vec_for_each(variable, &inquiry->scope.variables) {
		Dwarf_Die type;
		if (!function || variable->depth != depth || variable->is_parameter ||
		    !inquiry_may_name(inquiry, depth) ||
		    (uint32_t)variable->line != inquiry->question->lines[depth] || count++ ||
		    !bare_type_of(variable->die, &type))
			continue;
		const char *name = dwarf_diename(&type) ?: "";
		if (strcspn(name, "<") == strcspn(function, "<") &&
		    !strncmp(name, function, strcspn(name, "<")))
			holder = inquiry_spell(inquiry, variable->die, depth,
					       &(struct route){ .count = 1 }, true);
	}
	return count == 1 ? holder : (struct holder){ 0 };
}

struct handover holders_find_owner(struct holders *holders,
				   const struct handover_question *question)
{
	SCOPED(inquiry_end) struct inquiry inquiry = { 0 };
	size_t count = __builtin_ctzll(~question->library);
	if (!count || !inquiry_begin(&inquiry, holders, question))
		return (struct handover){ 0 };
	for (size_t depth = count; depth--;) {
		vec_for_each(binding, &inquiry.bindings) {
			const struct variable *variable =
				&inquiry.scope.variables.at[binding->placing->variable];
			if (variable->depth != depth || !is_mutable_self(variable->die))
				continue;
			struct handover answer = name_self(&inquiry, &binding->spot, depth);
			if (answer.holder.name || answer.lead.kind)
				return answer;
		}
	}
	return (struct handover){ .holder = name_constructed(&inquiry, count) };
}
