#include "decode/heap/heap_site.h"

#include <inttypes.h>

#include "base/rowmap.h"
#include "decode/heap/tail_call.h"
#include "decode/name/demangle.h"
#include "decode/name/name_clash.h"
#include "decode/name/symbol_name.h"

/* What makes a function a wrapper whatever its name: it is short, and passes on different sizes for
 * several others. */
enum { MOST_WRAPPER_BYTES = 256, LEAST_WRAPPER_CALLERS = 3, MOST_NESTED_WRAPPERS = 3 };

/* One function's part in a stack. A return address has one for each inlined call too. */
struct call {
	const char *label;
	const char *name, *file; /* the latter is "" without a line */
	uint64_t line, entry;	 /* the address of its symbol */
	uint64_t function;	 /* an ID for its binary and name */
	enum wrapper wrapper;
	uint32_t binary;
	bool small, named;
};

struct heap_sites {
	const struct heap *heap;
	struct binary_set *set;
	struct resolver *resolver;
	struct tail_calls *tails;
	VEC(struct stack_frame) frames; /* by stack and depth */
	VEC(struct saved_call) saved;	/* by place and depth */
	struct sideband *found;		/* takes the lines from DWARF, or is NULL */

	struct rowmap places; /* binary, vaddr -> the first of its calls, and how many */
	VEC(struct call) calls;
	struct strset functions, texts;
	struct rowmap wrappers;		     /* the functions that were found out by their use */
	str_vec labels;			     /* by stack_id */
	VEC(struct stack_place) site_places; /* likewise */
};

static int compare_places(const struct saved_call *a, const struct saved_call *b)
{
	if (a->vaddr != b->vaddr)
		return COMPARE(a->vaddr, b->vaddr);
	return *a->build_id || *b->build_id ? strcmp(a->build_id, b->build_id)
					    : strcmp(a->path, b->path);
}

static int compare_saved(const void *left, const void *right)
{
	const struct saved_call *a = left, *b = right;
	return compare_places(a, b) ?: COMPARE(a->depth, b->depth);
}

void heap_site_callers(struct heap_sites *sites, size_t stack_id, site_vec *callers)
{
	const struct allocation *row = heap_stack(sites->heap, stack_id);
	struct stack_frame key = { .stack = row->stack };
	callers->len = 0;
	for (size_t i = vec_first_from(&sites->frames, &key, compare_u64_pairs);
	     i < sites->frames.len && sites->frames.at[i].stack == row->stack; i++) {
		struct site site = resolve_code(sites->resolver, row->pid, row->time, MODE_USER,
						sites->frames.at[i].ip - 1);
		if (site.binary == SITE_NONE)
			break; /* the unwinder has lost its way */
		tail_calls_find(sites->tails, site, callers->len ? vec_last(callers) : NULL,
				row->kind, callers);
		vec_push(callers, site);
	}
}

static void find_lines(struct heap_sites *sites, struct binary *binary, uint64_t vaddr,
		       srcline_frames *lines)
{
	struct saved_call key = { binary_path(binary), binary_build_id(binary), .vaddr = vaddr };
	for (size_t i = vec_first_from(&sites->saved, &key, compare_saved);
	     i < sites->saved.len && !compare_places(&sites->saved.at[i], &key); i++) {
		const struct saved_call *row = &sites->saved.at[i];
		vec_push(lines,
			 (struct srcline_frame){ row->function, row->file, NULL, row->line });
	}
	if (lines->len || !srcline_find(binary, vaddr, lines))
		return;
	vec_for_each(line, lines) {
		SCOPED(free_ptr)
		char *function = frame_function(binary, vaddr, line->function ?: "");
		line->function = strset_keep(&sites->texts, function);
		SCOPED(free_ptr)
		char *path = line->file ? srcfile_path(line->folder, line->file) : NULL;
		line->file = strset_keep(&sites->texts, path ?: "");
		struct sideband *out = sites->found;
		if (out)
			vec_push(&out->calls,
				 (struct saved_call){ sideband_keep(out, key.path),
						      sideband_keep(out, key.build_id), vaddr,
						      line - lines->at,
						      sideband_keep(out, line->function),
						      sideband_keep(out, line->file), line->line });
	}
}

static void add_call(struct heap_sites *sites, struct site site, const struct srcline_frame *line,
		     bool small)
{
	const char *path = binary_path(binary_set_get(sites->set, site.binary));
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	if (*line->function)
		demangle(line->function, &text);
	else
		buffer_printf(&text, "%s+0x%" PRIx64, path_base(path), site.vaddr);
	struct call call = { .wrapper = WRAPPER_LIBRARY,
			     .binary = site.binary,
			     .small = small,
			     .named = *line->function };
	if (!wrapper_binary(path))
		call.wrapper =
			wrapper_function(*line->function ? buffer_str(&text) : "", line->file);

	SCOPED(free_ptr)
	char *name = xasprintf("%" PRIu32 " %s %s", site.binary, line->file, buffer_str(&text));
	call.function = strset_id(&sites->functions, name, strlen(name));
	call.name = strset_keep(&sites->texts, buffer_str(&text));
	call.file = line->line ? line->file : "";
	call.line = line->line;
	if (site.symbol != SITE_NONE)
		call.entry =
			binary_symbol(binary_set_get(sites->set, site.binary), site.symbol)->vaddr;
	if (*call.file)
		buffer_printf(&text, " (%s:%" PRIu64 ")", path_base(line->file), line->line);
	call.label = strset_keep(&sites->texts, buffer_str(&text));
	vec_push(&sites->calls, call);
}

static void add_calls(struct heap_sites *sites, struct site site)
{
	struct binary *binary = binary_set_get(sites->set, site.binary);
	SCOPED(vec_release) srcline_frames lines = { 0 };
	if (!wrapper_binary(binary_path(binary)))
		find_lines(sites, binary, site.vaddr, &lines);
	if (!lines.len)
		vec_push(&lines, (struct srcline_frame){ .function = "", .file = "" });

	/* The symbol has the scope that DWARF omits for a local C++ function. */
	const struct symbol *symbol =
		site.symbol == SITE_NONE ? NULL : binary_symbol(binary, site.symbol);
	struct srcline_frame *outermost = vec_last(&lines);
	if (symbol && (!*outermost->function || str_starts(symbol->name, "_Z")))
		outermost->function = symbol->name;
	/* A function that is inlined into several others is a short one. */
	vec_for_each(line, &lines)
		add_call(sites, site, line,
			 line != outermost || (symbol && symbol->size <= MOST_WRAPPER_BYTES));
}

/* The first of the site's calls, and how many there are. */
static const uint64_t *calls_at(struct heap_sites *sites, struct site site)
{
	uint64_t *range = rowmap_at(&sites->places, (uint64_t[]){ site.binary, site.vaddr });
	if (!range[1]) {
		range[0] = sites->calls.len;
		add_calls(sites, site);
		range[1] = sites->calls.len - range[0];
	}
	return range;
}

static enum wrapper wrapper_of(const struct heap_sites *sites, const struct call *call)
{
	bool by_use = rowmap_find(&sites->wrappers, &call->function) != ROWMAP_ABSENT;
	return call->wrapper ?: by_use ? WRAPPER_ALLOCATOR : WRAPPER_NONE;
}

bool heap_site_call(struct heap_sites *sites, struct site caller, size_t depth,
		    struct heap_call *out)
{
	const uint64_t *range = calls_at(sites, caller);
	if (depth >= range[1])
		return false;
	const struct call *call = &sites->calls.at[range[0] + depth];
	*out = (struct heap_call){ call->label, call->name, call->line, wrapper_of(sites, call) };
	return true;
}

/* A call without a label is absent. */
struct reading {
	struct call site, caller;
	struct stack_place place; /* of the site */
	const char *fallback;	  /* for a stack of nothing but wrappers */
	bool through_library;
};

static struct reading read_stack(struct heap_sites *sites, const site_vec *callers)
{
	struct reading reading = { .place.frame = SIZE_MAX };
	vec_for_each(caller, callers) {
		const uint64_t *range = calls_at(sites, *caller);
		for (size_t i = 0; i < range[1]; i++) {
			struct call call = sites->calls.at[range[0] + i];
			if (reading.site.label) {
				reading.caller = call;
				return reading;
			}
			if (!wrapper_of(sites, &call)) {
				reading.site = call;
				reading.place = (struct stack_place){ caller - callers->at, i };
			} else if (call.wrapper != WRAPPER_LIBRARY || !reading.fallback) {
				reading.fallback = call.label;
			}
			reading.through_library |= call.wrapper == WRAPPER_LIBRARY;
		}
	}
	return reading;
}

/* An offset means little to people, so the nearest caller in that binary that has a name is added.
 */
static const char *label_of(struct heap_sites *sites, const site_vec *callers,
			    struct reading reading)
{
	if (!reading.site.label || reading.site.named)
		return reading.site.label ?: reading.fallback;
	bool passed = false;
	vec_for_each(caller, callers) {
		const uint64_t *range = calls_at(sites, *caller);
		struct call call = sites->calls.at[range[0]];
		passed |= call.label == reading.site.label;
		if (passed && call.named && !call.wrapper && call.binary == reading.site.binary) {
			SCOPED(free_ptr)
			char *text = xasprintf("%s under %s", reading.site.label, call.label);
			return strset_keep(&sites->texts, text);
		}
	}
	return reading.site.label;
}

/* What an allocator maps, it hands out in pieces to later callers too. */
static bool is_arena(const struct heap_sites *sites, size_t stack_id, const site_vec *callers)
{
	return heap_stack(sites->heap, stack_id)->kind == ALLOCATION_MMAP && callers->len &&
	       allocator_binary(binary_path(binary_set_get(sites->set, callers->at[0].binary)));
}

/* A function that announces a pool's blocks is the pool's allocator once two places call it.
 * `announcers` has the label of each one's first caller. */
static void note_announcer(struct heap_sites *sites, size_t stack_id, const site_vec *callers,
			   struct reading reading, struct rowmap *announcers)
{
	struct stack_frame key = { .stack = heap_stack(sites->heap, stack_id)->stack };
	if (!reading.caller.label ||
	    sites->frames.at[vec_first_from(&sites->frames, &key, compare_u64_pairs)].announces !=
		    1)
		return;
	size_t innermost = calls_at(sites, callers->at[0])[0];
	if (sites->calls.at[innermost].function != reading.site.function)
		return;
	uint64_t *first = rowmap_at(announcers, &reading.site.function);
	if (*first && *first != (uintptr_t)reading.caller.label)
		rowmap_intern(&sites->wrappers, &reading.site.function);
	*first = (uintptr_t)reading.caller.label;
}

enum { USE_CALLERS, USE_FIRST_SIZE, USE_VARIES, USE_WORDS };

/* Labels every stack, and then says whether that has revealed more wrappers. */
static bool label_stacks(struct heap_sites *sites)
{
	SCOPED(rowmap_deinit) struct rowmap pairs;
	SCOPED(rowmap_deinit) struct rowmap uses; /* by function */
	SCOPED(rowmap_deinit) struct rowmap announcers;
	size_t known_wrappers = sites->wrappers.len;
	rowmap_init(&announcers, 1, 1);
	rowmap_init(&pairs, 2, 0);
	rowmap_init(&uses, 1, USE_WORDS);
	site_vec callers = { 0 };
	sites->labels.len = sites->site_places.len = 0;
	for (size_t stack_id = 0; stack_id < heap_stack_count(sites->heap); stack_id++) {
		heap_site_callers(sites, stack_id, &callers);
		if (is_arena(sites, stack_id, &callers))
			callers.len = 0;
		struct reading reading = read_stack(sites, &callers);
		vec_push(&sites->labels, label_of(sites, &callers, reading));
		vec_push(&sites->site_places, reading.place);
		note_announcer(sites, stack_id, &callers, reading, &announcers);
		/* The sizes that a container asks for are not its owner's doing. */
		if (!reading.site.small || reading.through_library || !reading.caller.label ||
		    reading.caller.function == reading.site.function)
			continue;
		size_t known = pairs.len;
		if (rowmap_intern(&pairs, (uint64_t[]){ reading.site.function,
							reading.caller.function }) < known)
			continue;
		uint64_t *use = rowmap_at(&uses, &reading.site.function);
		uint64_t size = heap_stack(sites->heap, stack_id)->size;
		if (!use[USE_CALLERS]++)
			use[USE_FIRST_SIZE] = size;
		use[USE_VARIES] |= size != use[USE_FIRST_SIZE];
	}
	vec_deinit(&callers);

	for (size_t i = 0; i < uses.len; i++) {
		const uint64_t *use = rowmap_values(&uses, i);
		if (use[USE_CALLERS] >= LEAST_WRAPPER_CALLERS && use[USE_VARIES])
			rowmap_intern(&sites->wrappers, rowmap_key(&uses, i));
	}
	return sites->wrappers.len > known_wrappers;
}

static int compare_labels(const void *left, const void *right)
{
	return strcmp((*(struct call *const *)left)->label, (*(struct call *const *)right)->label);
}

/* `alike` are all the calls with this one's label. Returns whether it needed a longer one. */
static bool tell_apart(struct heap_sites *sites, struct call *call, struct call *const *alike,
		       size_t count)
{
	const char *end = path_base(call->file);
	bool other_function = false;
	for (size_t i = 0; i < count; i++) {
		end = MIN(end, path_end_unlike(call->file, alike[i]->file));
		other_function |=
			alike[i]->binary != call->binary || alike[i]->entry != call->entry;
	}
	if (*call->file ? end == path_base(call->file) : !call->named || !other_function)
		return false;
	const char *binary = path_base(binary_path(binary_set_get(sites->set, call->binary)));
	SCOPED(free_ptr)
	char *label = *call->file
			      ? xasprintf("%s (%s:%" PRIu64 ")", call->name, end, call->line)
			      : xasprintf("%s (%s+0x%" PRIx64 ")", call->name, binary, call->entry);
	call->label = strset_keep(&sites->texts, label);
	return true;
}

/* Static functions may have one name, and their files too. Returns whether any label changed. */
static bool tell_calls_apart(struct heap_sites *sites)
{
	VEC(struct call *) calls = { 0 };
	vec_for_each(call, &sites->calls)
		vec_push(&calls, call);
	vec_sort(&calls, compare_labels);
	bool changed = false;
	for (size_t first = 0, end = 0; first < calls.len; first = end) {
		bool one_file = *calls.at[first]->file;
		for (; end < calls.len && calls.at[end]->label == calls.at[first]->label; end++)
			one_file &= str_eq(calls.at[end]->file, calls.at[first]->file);
		for (size_t i = first; !one_file && i < end; i++)
			changed |= tell_apart(sites, calls.at[i], calls.at + first, end - first);
	}
	vec_deinit(&calls);
	return changed;
}

struct heap_sites *heap_sites_create(const struct heap *heap, const struct sideband *sideband,
				     const struct timeline *timeline, struct binary_set *set,
				     struct sideband *found)
{
	struct heap_sites *sites = xmalloc(sizeof(*sites));
	*sites = (struct heap_sites){ heap, set, resolver_create(timeline),
				      tail_calls_create(sideband, set, found), .found = found };
	rowmap_init(&sites->places, 2, 2);
	rowmap_init(&sites->wrappers, 1, 0);
	vec_append(&sites->frames, &sideband->stack_frames);
	vec_sort(&sites->frames, compare_u64_pairs);
	vec_append(&sites->saved, &sideband->calls);
	vec_sort(&sites->saved, compare_saved);

	for (int round = 0; label_stacks(sites) && round < MOST_NESTED_WRAPPERS;)
		round++;
	if (tell_calls_apart(sites))
		label_stacks(sites);
	return sites;
}

void heap_sites_destroy(struct heap_sites *sites)
{
	if (!sites)
		return;
	resolver_destroy(sites->resolver);
	tail_calls_destroy(sites->tails);
	vec_deinit(&sites->site_places);
	vec_deinit(&sites->frames);
	vec_deinit(&sites->saved);
	rowmap_deinit(&sites->places);
	vec_deinit(&sites->calls);
	strset_deinit(&sites->functions);
	strset_deinit(&sites->texts);
	rowmap_deinit(&sites->wrappers);
	vec_deinit(&sites->labels);
	free(sites);
}

const char *heap_site_label(const struct heap_sites *sites, size_t stack_id)
{
	return sites->labels.at[stack_id];
}

struct stack_place heap_site_place(const struct heap_sites *sites, size_t stack_id)
{
	return sites->site_places.at[stack_id];
}
