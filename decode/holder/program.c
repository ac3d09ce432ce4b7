#include "decode/holder/program.h"

/* In instructions. The effort is a few seconds' worth. */
enum { MOST_EFFORT = 30 * 1000 * 1000, MOST_HELD = 100 * 1000, EFFORT_TO_ANALYSE = 8 };
enum { SHORT_FUNCTION = 512 /* bytes */, MOST_STEPS = 48 /* of one translation */ };

bool route_prepend(struct route *route, struct term address)
{
	if (route->count == MOST_HOPS)
		return false;
	memmove(route->hops + 1, route->hops, route->count++ * sizeof(*route->hops));
	route->hops[0] = (struct hop){ address.offset, address.step };
	return true;
}

struct convention convention_of(const struct instruction_set *set)
{
	enum { RDX = 1, RDI = 5, X0 = 0, X1 = 1, X8 = 8 };
	if (set == &x86_64_instructions)
		return (struct convention){ RDI, RDX, set->argument_registers };
	return (struct convention){ X0, X1, set->argument_registers | BIT(X8) };
}

void program_init(struct program *program, struct binary_set *set)
{
	*program = (struct program){ set, .callees = callees_create(set) };
	rowmap_init(&program->by_function, 3, 0);
}

static void drop_functions(struct program *program)
{
	vec_for_each(terms, &program->functions)
		terms_destroy(*terms);
	vec_deinit(&program->functions);
	rowmap_clear(&program->by_function);
	program->held = 0;
}

void program_deinit(struct program *program)
{
	drop_functions(program);
	rowmap_deinit(&program->by_function);
	callees_destroy(program->callees);
}

void program_trim(struct program *program)
{
	if (program->held > MOST_HELD)
		drop_functions(program);
}

bool program_spend(struct program *program, size_t effort)
{
	program->effort += effort;
	return program->effort < MOST_EFFORT;
}

struct terms *program_function(struct program *program, struct site site)
{
	uint64_t key[] = { site.binary, site.symbol, site.symbol == SITE_NONE ? site.vaddr : 0 };
	size_t id = rowmap_intern(&program->by_function, key);
	if (id < program->functions.len)
		return program->functions.at[id];
	struct terms *terms =
		program_spend(program, 0)
			? terms_create(program->callees, binary_set_get(program->set, site.binary),
				       site)
			: NULL;
	vec_push(&program->functions, terms);
	size_t size = terms ? terms->code.instructions.len : 0;
	program->held += size;
	program_spend(program, EFFORT_TO_ANALYSE * size);
	return terms;
}

struct terms *program_short_callee(struct program *program, const struct terms *caller,
				   size_t index)
{
	struct site entry =
		callee_of(program->callees, caller->binary, &caller->code.instructions.at[index])
			.entry;
	if (entry.binary != caller->binary || entry.symbol == SITE_NONE ||
	    binary_symbol(binary_set_get(program->set, entry.binary), entry.symbol)->size >
		    SHORT_FUNCTION)
		return NULL;
	return program_function(program, entry);
}

struct translation {
	struct program *program;
	unsigned steps; /* left */
};

static bool see_through(struct translation *work, struct terms *terms, struct term *term);

static bool translate(struct translation *work, struct terms *callee, struct terms *caller,
		      const struct terms_state *state, struct term *term)
{
	if (!work->steps || !work->steps--)
		return false;
	see_through(work, callee, term);
	struct root root = terms_root(callee, *term);
	struct term base = { .root = ROOT_IMAGE };
	if (root.kind == ROOT_ARGUMENT &&
	    convention_of(callee->code.set).arguments & BIT(root.which))
		base = state->registers[root.which];
	else if (root.kind == ROOT_LOADED && translate(work, callee, caller, state, &root.address))
		base = terms_load(caller, state, root.address);
	else if (root.kind != ROOT_IMAGE)
		return false;
	*term = term_plus(base, term->offset, term->step);
	return true;
}

/* False unless it has one way out. */
static bool find_result(struct terms *terms, struct term *result)
{
	size_t count = 0;
	vec_for_each(block, &terms->blocks) {
		const struct insn *last = &terms->code.instructions.at[block->last];
		struct terms_state state;
		count += is_tail_call(terms->callees, terms->binary, &terms->code, last) ? 2 : 0;
		if (last->kind == INSN_RETURN && terms_before(terms, block->last, &state) &&
		    !count++)
			*result = state.registers[terms->code.set->result_register];
	}
	return count == 1;
}

static bool see_through(struct translation *work, struct terms *terms, struct term *term)
{
	struct root root = terms_root(terms, *term);
	struct terms *callee = root.kind == ROOT_RESULT && work->steps
				       ? program_short_callee(work->program, terms, root.which)
				       : NULL;
	struct terms_state state;
	struct term result;
	if (!callee || !program_spend(work->program, callee->code.instructions.len) ||
	    !find_result(callee, &result) || !terms_before(terms, root.which, &state) ||
	    !translate(work, callee, terms, &state, &result))
		return false;
	*term = term_plus(result, term->offset, term->step);
	see_through(work, terms, term);
	return true;
}

bool program_translate(struct program *program, struct terms *callee, struct terms *caller,
		       const struct terms_state *state, struct term *term)
{
	return translate(&(struct translation){ program, MOST_STEPS }, callee, caller, state, term);
}

bool program_see_through(struct program *program, struct terms *terms, struct term *term)
{
	return see_through(&(struct translation){ program, MOST_STEPS }, terms, term);
}
