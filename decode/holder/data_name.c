#include "decode/holder/data_name.h"

#include "decode/holder/stack_holder.h"
#include "decode/name/outlined.h"

/* A crowd has more blocks than this in one process, each smaller than a page. */
enum { FEW_BLOCKS = 16, SMALL_BLOCK = 4096 };
enum { FEW_COLLECTIONS = 8, MOST_TWINS = 16, MOST_PARTINGS = 3 };

struct data_names {
	str_vec labels; /* by stack_id */
	struct strset texts;
	struct rowmap sites; /* a label's ID in `texts` -> its site's */
};

struct stack {
	size_t id;
	const struct allocation *row;
	const char *site, *label; /* both in `texts`, so that equal ones have one address */
	site_vec frames;
	struct stack_name name;
	struct stack_name far;	  /* for a crowd's: the outermost variable */
	struct stack_place place; /* of the call up to which its label tells the stack */
	uint64_t kin;		  /* the most small blocks that its site has in one process */
	bool crowd, saved;
	bool settled; /* its twins cannot be told apart */
};

struct naming {
	struct data_names *names;
	struct heap_sites *sites;
	VEC(struct stack) stacks; /* those with a site */
};

static const char *keep(struct naming *naming, char *text)
{
	const char *kept = strset_keep(&naming->names->texts, text);
	free(text);
	return kept;
}

static int compare_labels(const void *left, const void *right)
{
	const struct stack *a = left, *b = right;
	return strcmp(a->label, b->label) ?: COMPARE(a->row->time, b->row->time) ?: COMPARE(a->id, b->id);
}

/* Calls `visit` for each run of stacks with one label, which it may change. */
static void for_each_label(struct naming *naming,
			   void (*visit)(struct naming *naming, struct stack *first,
					 struct stack *end))
{
	vec_sort(&naming->stacks, compare_labels);
	for (size_t first = 0, end = 0; first < naming->stacks.len; first = end) {
		while (end < naming->stacks.len &&
		       naming->stacks.at[end].label == naming->stacks.at[first].label)
			end++;
		visit(naming, naming->stacks.at + first, naming->stacks.at + end);
	}
}

static void find_crowds(struct naming *naming, const struct heap *heap)
{
	SCOPED(rowmap_deinit) struct rowmap in_process, most; /* small blocks, by site */
	rowmap_init(&in_process, 2, 1);
	rowmap_init(&most, 1, 1);
	vec_for_each(stack, &naming->stacks) {
		uint64_t key[] = { (uintptr_t)stack->site, stack->row->pid };
		uint64_t *count = rowmap_at(&in_process, key), *largest = rowmap_at(&most, key);
		*count += stack->row->size < SMALL_BLOCK ? heap_stack_blocks(heap, stack->id) : 0;
		*largest = MAX(*largest, *count);
	}
	vec_for_each(stack, &naming->stacks) {
		stack->kin = stack->row->size < SMALL_BLOCK
				     ? *rowmap_at(&most, &(uint64_t){ (uintptr_t)stack->site })
				     : 0;
		stack->crowd = stack->kin > FEW_BLOCKS;
	}
}

static void take_saved(struct naming *naming, const struct sideband *sideband)
{
	SCOPED(rowmap_deinit) struct rowmap rows;
	rowmap_init(&rows, 3, 1);
	vec_for_each(row, &sideband->data_names)
		*rowmap_at(&rows, (uint64_t[]){ row->pid, row->time, row->stack }) =
			row - sideband->data_names.at;
	vec_for_each(stack, &naming->stacks) {
		const uint64_t *index =
			rowmap_get(&rows, (uint64_t[]){ stack->row->pid, stack->row->time,
							stack->row->stack });
		if (!index)
			continue;
		const struct saved_data_name *row = &sideband->data_names.at[*index];
		stack->saved = true;
		if (*row->name && row->frame < stack->frames.len)
			stack->name =
				(struct stack_name){ strset_keep(&naming->names->texts, row->name),
						     { row->frame, row->depth },
						     .alone = row->alone };
	}
}

static struct stack_name kept_name(struct naming *naming, struct stack_name name)
{
	name.text = name.text ? strset_keep(&naming->names->texts, name.text) : NULL;
	return name;
}

static void find_name(struct naming *naming, struct stack_holders *holders, struct stack *stack)
{
	struct stack_holder found =
		stack_holder_find(holders, &stack->frames, stack->row, stack->crowd);
	/* Few of a crowd may have been sampled, but a variable that kept none of them shows it. */
	bool passing =
		stack->kin > 2 &&
		!memcmp(&found.type.place, &found.variable.place, sizeof(found.type.place)) &&
		!found.variable.alone;
	bool by_type = found.type.text && (stack->crowd || passing || !found.variable.text);
	stack->name = kept_name(naming, by_type ? found.type : found.variable);
	if (stack->crowd && stack->name.is_collection)
		stack->far = kept_name(
			naming,
			stack_holder_find(holders, &stack->frames, stack->row, false).variable);
}

/* The rows of two matrices from one helper are told apart, but not those of a hundred. */
static void name_collections(struct naming *naming UNUSED, struct stack *first, struct stack *end)
{
	SCOPED(strset_deinit) struct strset distinct = { 0 };
	for (struct stack *stack = first; stack < end; stack++)
		if (stack->far.text)
			strset_add(&distinct, stack->far.text);
	for (struct stack *stack = first; stack < end; stack++)
		if (stack->far.text && distinct.strings.len <= FEW_COLLECTIONS)
			stack->name = stack->far;
}

static bool has_dwarf(struct binary_set *set, const struct stack *stack)
{
	return binary_status(binary_set_get(set, stack->frames.at[stack->place.frame].binary))
		.dwarf_path;
}

/* A stack without DWARF gets no row, so that debug information which is found later still helps. */
static void find_names(struct naming *naming, struct binary_set *set, struct sideband *out)
{
	struct stack_holders *holders = stack_holders_create(naming->sites, set);
	vec_for_each(stack, &naming->stacks)
		if (!stack->saved && stack->place.frame < stack->frames.len &&
		    (out || has_dwarf(set, stack)))
			find_name(naming, holders, stack);
	stack_holders_destroy(holders);
	for_each_label(naming, name_collections);
	vec_for_each(stack, &naming->stacks) {
		struct stack_name name = stack->name;
		if (out && !stack->saved && stack->place.frame < stack->frames.len &&
		    (name.text || has_dwarf(set, stack)))
			vec_push(&out->data_names,
				 (struct saved_data_name){
					 stack->row->pid, stack->row->time, stack->row->stack,
					 sideband_keep(out, name.text ?: ""), name.place.frame,
					 name.place.depth, name.alone });
	}
}

static struct heap_call call_at(struct naming *naming, const struct stack *stack,
				struct stack_place place)
{
	struct heap_call call = { 0 };
	if (place.frame < stack->frames.len)
		heap_site_call(naming->sites, stack->frames.at[place.frame], place.depth, &call);
	return call;
}

/* "matrix (make_matrix, a.c:61)" from "make_matrix (a.c:61)". */
static void put_name_before(struct naming *naming, struct stack *stack, struct heap_call call,
			    const char *label)
{
	size_t len = call.name ? strlen(call.name) : 0;
	stack->label =
		keep(naming,
		     len && str_starts(label, call.name) && str_starts(label + len, " (")
			     ? xasprintf("%s (%s, %s", stack->name.text, call.name, label + len + 2)
			     : xasprintf("%s (%s)", stack->name.text, label));
}

/* A site that serves several variables, or is in a header, says little about each of them. So they
 * get their own lines. */
static void label_names(struct naming *naming, struct stack *first, struct stack *end)
{
	const char *only = NULL;
	bool several = strstr(first->site, ".h:") || strstr(first->site, ".hpp:");
	for (struct stack *stack = first; stack < end; stack++) {
		const char *label =
			stack->name.text ? call_at(naming, stack, stack->name.place).label : NULL;
		several |= label && only && label != only;
		only = only ?: label;
	}
	for (struct stack *stack = first; stack < end; stack++) {
		if (!stack->name.text)
			continue;
		struct heap_call own = call_at(naming, stack, stack->name.place);
		if (own.label && several)
			put_name_before(naming, stack, own, own.label);
		else
			put_name_before(naming, stack, call_at(naming, stack, stack->place),
					stack->site);
	}
}

static void keep_sites_apart(struct naming *naming, struct stack *first, struct stack *end)
{
	bool several = false;
	for (struct stack *stack = first; stack < end; stack++)
		several |= stack->site != first->site;
	for (struct stack *stack = first; several && stack < end; stack++)
		if (stack->name.text)
			put_name_before(naming, stack, call_at(naming, stack, stack->place),
					stack->site);
}

/* Moves on to the next call outwards; its label is NULL at the stack's end. */
static struct heap_call step_out(struct naming *naming, struct stack *stack)
{
	stack->place.depth++;
	if (!call_at(naming, stack, stack->place).label)
		stack->place = (struct stack_place){ .frame = stack->place.frame + 1 };
	return call_at(naming, stack, stack->place);
}

static bool live_together(const struct stack *first, const struct stack *end)
{
	for (const struct stack *stack = first + 1; stack < end; stack++)
		if (stack->row->pid == stack[-1].row->pid &&
		    stack->row->start != stack[-1].row->start &&
		    stack->row->time < stack[-1].row->end_time)
			return true;
	return false;
}

/* Two calls on one line differ only in their addresses. */
static void number_twins(struct naming *naming, struct stack *first, struct stack *end)
{
	SCOPED(rowmap_deinit) struct rowmap calls;
	rowmap_init(&calls, 2, 0);
	size_t numbers[MOST_TWINS];
	for (struct stack *stack = first; stack < end; stack++) {
		struct site site = stack->frames.at[stack->place.frame];
		numbers[stack - first] =
			rowmap_intern(&calls, (uint64_t[]){ site.binary, site.vaddr });
	}
	for (struct stack *stack = first; calls.len > 1 && stack < end; stack++)
		stack->label = keep(naming,
				    xasprintf("%s #%zu", stack->label, numbers[stack - first] + 1));
}

/* Adds to each label the first call in which the stacks differ. Copies of one call, as in an
 * unrolled loop, and the turns of a recursion are no twins. */
static void part_twins(struct naming *naming, struct stack *first, struct stack *end)
{
	if (end - first > MOST_TWINS || !live_together(first, end))
		return;
	for (struct stack *stack = first; stack < end; stack++)
		if (stack->crowd || stack->settled || stack->name.alone ||
		    stack->row->size < SMALL_BLOCK || stack->place.frame >= stack->frames.len)
			return;
	const char *function = call_at(naming, first, first->place).name, *label = first->label;
	for (bool own = true;; own = false) {
		struct heap_call calls[MOST_TWINS] = { 0 };
		bool differ = false;
		for (struct stack *stack = first; stack < end; stack++) {
			struct heap_call *call = &calls[stack - first];
			*call = own ? call_at(naming, stack, stack->place)
				    : step_out(naming, stack);
			if (!call->label || (!own && call->name == function)) {
				first->settled = true;
				return;
			}
			differ |= call->label != calls->label;
		}
		for (struct stack *stack = first; differ && stack < end; stack++)
			stack->label = keep(
				naming, xasprintf("%s from %s", label, calls[stack - first].label));
		/* An inlined call's address is its caller's too, whose lines may yet differ. */
		struct stack_place next = { first->place.frame, first->place.depth + 1 };
		if (!differ && !call_at(naming, first, next).label && !(own && first->name.text))
			number_twins(naming, first, end);
		if (first->label != label)
			return;
		/* Beyond an OpenMP region, stacks differ only in how the runtime started a thread.
		 */
		if (strstr(calls->name ?: "", OUTLINED_MARK)) {
			first->settled = true;
			return;
		}
	}
}

struct data_names *data_names_create(const struct heap *heap, struct heap_sites *sites,
				     const struct sideband *sideband, struct binary_set *set,
				     struct sideband *found)
{
	struct data_names *names = xcalloc(1, sizeof(*names));
	rowmap_init(&names->sites, 1, 1);
	struct naming naming = { names, .sites = sites };
	for (size_t id = 0; id < heap_stack_count(heap); id++) {
		const char *site = heap_site_label(sites, id);
		vec_push(&names->labels, NULL);
		if (!site)
			continue;
		site = strset_keep(&names->texts, site);
		vec_push(&naming.stacks, (struct stack){ id, heap_stack(heap, id), site, site,
							 .place = heap_site_place(sites, id) });
		heap_site_callers(sites, id, &vec_last(&naming.stacks)->frames);
	}
	find_crowds(&naming, heap);
	take_saved(&naming, sideband);
	find_names(&naming, set, found);
	for_each_label(&naming, label_names);
	for_each_label(&naming, keep_sites_apart);
	vec_for_each(stack, &naming.stacks)
		if (stack->name.text)
			stack->place = stack->name.place;
	for (int round = 0; round < MOST_PARTINGS; round++)
		for_each_label(&naming, part_twins);
	vec_for_each(stack, &naming.stacks) {
		names->labels.at[stack->id] = stack->label;
		*rowmap_at(&names->sites, &(uint64_t){ strset_find(&names->texts, stack->label) }) =
			strset_find(&names->texts, stack->site);
		vec_deinit(&stack->frames);
	}
	vec_deinit(&naming.stacks);
	return names;
}

void data_names_destroy(struct data_names *names)
{
	if (!names)
		return;
	vec_deinit(&names->labels);
	strset_deinit(&names->texts);
	rowmap_deinit(&names->sites);
	free(names);
}

const char *data_name_label(const struct data_names *names, size_t stack_id)
{
	return names->labels.at[stack_id];
}

const char *data_name_site(const struct data_names *names, const char *label)
{
	const uint64_t *site =
		rowmap_get(&names->sites, &(uint64_t){ strset_find(&names->texts, label) });
	return site ? names->texts.strings.at[*site] : NULL;
}
