#include "decode/holder/stack_holder.h"

struct stack_holders {
	struct heap_sites *sites;
	struct binary_set *set;
	struct holders *holders;
	struct rowmap asked; /* a call and a lead -> an index in `answers` */
	VEC(struct handover) answers;
	struct rowmap calls; /* -> an index in `callees` */
	VEC(struct callee) callees;
};

enum { QUESTION_WORDS = 3 + 2 * MOST_HOPS };

struct stack_holders *stack_holders_create(struct heap_sites *sites, struct binary_set *set)
{
	struct stack_holders *holders = xmalloc(sizeof(*holders));
	*holders = (struct stack_holders){ sites, set, .holders = holders_create(set) };
	rowmap_init(&holders->asked, QUESTION_WORDS, 0);
	rowmap_init(&holders->calls, 2, 0);
	return holders;
}

void stack_holders_destroy(struct stack_holders *holders)
{
	if (!holders)
		return;
	holders_destroy(holders->holders);
	rowmap_deinit(&holders->asked);
	vec_deinit(&holders->answers);
	rowmap_deinit(&holders->calls);
	vec_deinit(&holders->callees);
	free(holders);
}

/* Its name is NULL if there is no call to be read there. */
static struct callee callee_at(struct stack_holders *holders, struct site site)
{
	size_t id = rowmap_intern(&holders->calls, (uint64_t[]){ site.binary, site.vaddr });
	struct callee callee = { .entry.binary = SITE_NONE };
	if (id == holders->callees.len) {
		holders_callee(holders->holders, site, &callee);
		vec_push(&holders->callees, callee);
	}
	return holders->callees.at[id];
}

static struct handover_question question_at(struct stack_holders *holders, struct site site)
{
	struct handover_question question = { .call = site };
	struct heap_call call;
	for (size_t *depth = &question.depth_count;
	     *depth < MOST_INLINED && heap_site_call(holders->sites, site, *depth, &call);
	     ++*depth) {
		question.wrappers |= call.wrapper ? BIT(*depth) : 0;
		question.library |= call.wrapper == WRAPPER_LIBRARY ? BIT(*depth) : 0;
		question.lines[*depth] = call.line;
	}
	return question;
}

/* Of the function that has the frame. */
static bool is_wrapper(const struct handover_question *question)
{
	return question->depth_count && question->wrappers & BIT(question->depth_count - 1);
}

/* Without a lead, asks for the owner. Stacks share most of their calls, so answers are kept. */
static struct handover ask(struct stack_holders *holders, struct site site, struct lead lead,
			   bool nearest)
{
	uint64_t key[QUESTION_WORDS] = { site.binary, site.vaddr,
					 lead.route.count << 24 | lead.kind << 16 | lead.reg << 8 |
						 nearest };
	for (size_t i = 0; i < lead.route.count; i++) {
		key[3 + 2 * i] = lead.route.hops[i].offset;
		key[4 + 2 * i] = lead.route.hops[i].step;
	}
	size_t id = rowmap_intern(&holders->asked, key);
	if (id == holders->answers.len) {
		struct handover_question question = question_at(holders, site);
		question.nearest = nearest;
		vec_push(&holders->answers,
			 lead.kind ? holders_follow(holders->holders, &question, lead)
				   : holders_find_owner(holders->holders, &question));
	}
	return holders->answers.at[id];
}

static bool is_same_function(struct site a, struct site b)
{
	return a.binary == b.binary && a.symbol == b.symbol && a.symbol != SITE_NONE;
}

/* Arguments are the caller's only if it called that very function, and no thunk. */
static bool calls_directly(struct stack_holders *holders, const site_vec *frames, size_t frame)
{
	return frame &&
	       is_same_function(callee_at(holders, frames->at[frame]).entry, frames->at[frame - 1]);
}

static bool is_recursive(const site_vec *frames, size_t frame)
{
	for (size_t i = 0; i < frame; i++)
		if (is_same_function(frames->at[i], frames->at[frame]))
			return true;
	return false;
}

/* Takes the answer at that frame, and goes on outwards. */
static struct stack_holder climb(struct stack_holders *holders, const site_vec *frames,
				 size_t frame, struct handover answer, uint64_t size, bool nearest)
{
	struct stack_holder found = { 0 };
	for (;;) {
		struct holder holder = answer.holder;
		if (answer.type && !found.type.text && !found.variable.text &&
		    (answer.type_is_guess ? size == answer.type_size : size >= answer.type_size))
			found.type = (struct stack_name){ answer.type,
							  .place = { frame, answer.type_depth } };
		bool is_collection =
			holder.is_container || (holder.name && strchr(holder.name, '['));
		if (holder.name)
			found.variable = (struct stack_name){ holder.name,
							      { frame, holder.depth },
							      holder.is_global || is_collection,
							      is_collection };
		if (!answer.lead.kind || ++frame == frames->len ||
		    (found.variable.text && is_recursive(frames, frame)) ||
		    (answer.lead.kind != LEAD_RESULT && !calls_directly(holders, frames, frame)))
			return found;
		answer = ask(holders, frames->at[frame], answer.lead, nearest);
	}
}

static const struct instruction_set *instructions_at(const struct stack_holders *holders,
						     struct site site)
{
	return binary_instruction_set(binary_set_get(holders->set, site.binary));
}

static struct lead first_argument(const struct instruction_set *set, int kind)
{
	return (struct lead){ kind, convention_of(set).first_argument, { .count = 1 } };
}

/* How the allocator hands the block over, and to which frame. A runtime's code is not read: some of
 * its functions are known to return the block, and the rest keep it. */
static struct lead first_lead(struct stack_holders *holders, const site_vec *frames,
			      const struct allocation *row, size_t *frame)
{
	while (*frame < frames->len &&
	       wrapper_binary(binary_path(binary_set_get(holders->set, frames->at[*frame].binary))))
		++*frame;
	const struct instruction_set *set =
		*frame < frames->len ? instructions_at(holders, frames->at[*frame]) : NULL;
	if (!set)
		return (struct lead){ .kind = LEAD_NONE };
	const char *name = callee_at(holders, frames->at[*frame]).name;
	struct lead result = { LEAD_RESULT, .reg = set->result_register };
	/* A pool that announces its own blocks does not get them from that call. */
	if (row->kind >= ALLOCATION_CARVED && !*frame &&
	    (!name || !*name || strstr(name, "memrec"))) {
		struct handover_question pool = question_at(holders, frames->at[(*frame)++]);
		bool returns_it = is_wrapper(&pool) && *frame < frames->len;
		return returns_it ? result : (struct lead){ .kind = LEAD_NONE };
	}
	if (!name)
		return (struct lead){ .kind = LEAD_NONE };
	if (str_ends(name, "posix_memalign"))
		return first_argument(set, LEAD_ARGUMENT);
	return !*frame || wrapper_function(name, "") == WRAPPER_ALLOCATOR
		       ? result
		       : (struct lead){ .kind = LEAD_NONE };
}

/* A member of a C++ library's class that is not const, and has its parameters as declared. */
static bool is_mutating_member(const char *name)
{
	return name && (str_starts(name, "_ZNSt") || str_starts(name, "_ZNSs")) &&
	       !strchr(name, '.');
}

/* Nodes are linked in where the code cannot be followed, but the container was asked for them. */
static struct stack_holder find_owner(struct stack_holders *holders, const site_vec *frames,
				      size_t first, bool nearest)
{
	size_t last = first;
	for (; last + 1 < frames->len; last++) {
		struct handover_question question = question_at(holders, frames->at[last]);
		if (!is_wrapper(&question))
			break;
	}
	struct stack_holder found = { 0 };
	for (size_t frame = last + 1; frame-- > first && !found.variable.text;) {
		struct site site = frames->at[frame];
		found = climb(holders, frames, frame,
			      ask(holders, site, (struct lead){ .kind = LEAD_NONE }, nearest), 0,
			      nearest);
		if (!found.variable.text && is_mutating_member(callee_at(holders, site).name))
			found = climb(
				holders, frames, frame,
				ask(holders, site,
				    first_argument(instructions_at(holders, site), LEAD_OWNER),
				    nearest),
				0, nearest);
	}
	return found;
}

struct stack_holder stack_holder_find(struct stack_holders *holders, const site_vec *frames,
				      const struct allocation *row, bool nearest)
{
	size_t frame = 0;
	struct lead lead = first_lead(holders, frames, row, &frame);
	struct stack_holder found = { 0 };
	if (lead.kind)
		found = climb(holders, frames, frame,
			      ask(holders, frames->at[frame], lead, nearest), row->size, nearest);
	if (frame >= frames->len ||
	    (found.variable.is_collection && !strchr(found.variable.text, '[')))
		return found;
	/* Others may point to what a container has made, as iterators do. */
	struct stack_holder owner = find_owner(holders, frames, frame, nearest);
	return owner.variable.text ? owner : found;
}
