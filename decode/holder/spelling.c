#include "decode/holder/spelling.h"

#include <dwarf.h>

#include "decode/elf/die_walk.h"

enum { MOST_STEPS = 256 };

enum container { NO_CONTAINER, OPAQUE, SEQUENCE, SMART_POINTER };

/* By the name without its scope, which DWARF keeps apart. */
static const struct {
	const char *prefix;
	enum container kind;
} containers[] = {
	{ "vector<bool,", OPAQUE },
	{ "vector<", SEQUENCE },
	{ "valarray<", SEQUENCE },
	{ "unique_ptr<", SMART_POINTER },
	{ "shared_ptr<", SMART_POINTER },
	{ "basic_string<", OPAQUE },
	{ "deque<", OPAQUE },
	{ "list<", OPAQUE },
	{ "forward_list<", OPAQUE },
	{ "map<", OPAQUE },
	{ "multimap<", OPAQUE },
	{ "set<", OPAQUE },
	{ "multiset<", OPAQUE },
	{ "unordered_", OPAQUE },
	{ "queue<", OPAQUE },
	{ "priority_queue<", OPAQUE },
	{ "stack<", OPAQUE },
	/* Rust */
	{ "Vec<", SEQUENCE },
	{ "VecDeque<", OPAQUE },
	{ "HashMap<", OPAQUE },
	{ "HashSet<", OPAQUE },
	{ "BTreeMap<", OPAQUE },
	{ "BTreeSet<", OPAQUE },
	{ "BinaryHeap<", OPAQUE },
	{ "LinkedList<", OPAQUE },
	{ "Rc<", OPAQUE },
	{ "Arc<", OPAQUE },
	{ "Option<alloc::", OPAQUE },
	{ "alloc::boxed::Box<", OPAQUE },
};

struct speller {
	const struct route *route;
	bool to_container;
	const char *dot, *arrow;
	struct spelling *out;
	unsigned steps;
};

/* A place in an object, on the hop with index `hop`. */
struct position {
	Dwarf_Die type;
	size_t hop;
	uint64_t offset, step;
	bool pointed_to; /* the text so far is a pointer to it */
};

void spelling_deinit(struct spelling *spelling)
{
	buffer_deinit(&spelling->text);
}

bool bare_type_of(Dwarf_Die die, Dwarf_Die *type)
{
	if (!die_follow(&die, DW_AT_type, &die) || dwarf_peel_type(&die, type) != 0)
		return false;
	if (dwarf_hasattr(type, DW_AT_signature))
		die_follow(type, DW_AT_signature, type);
	return true;
}

static bool is_struct(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static bool is_pointer(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);
	return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
	       tag == DW_TAG_rvalue_reference_type;
}

/* Fortran's allocatable array is a descriptor that starts with a pointer. */
static bool is_descriptor(Dwarf_Die *type)
{
	return dwarf_hasattr(type, DW_AT_data_location);
}

/* 0 if it is not known. */
static uint64_t size_of(Dwarf_Die *type)
{
	Dwarf_Word size;
	if (is_pointer(type))
		return WORD;
	return !is_descriptor(type) && dwarf_aggregate_size(type, &size) == 0 && size < BIT(48)
		       ? size
		       : 0;
}

static enum container container_of(Dwarf_Die *type)
{
	const char *name = is_struct(type) ? dwarf_diename(type) : NULL;
	for (size_t i = 0; name && i < ARRAY_LEN(containers); i++)
		if (str_starts(name, containers[i].prefix) && strchr(name, '<'))
			return containers[i].kind;
	return NO_CONTAINER;
}

static bool walk(struct speller *speller, struct position at);

static bool is_last(const struct speller *speller, struct position at)
{
	return at.hop + 1 == speller->route->count;
}

static bool finish(struct speller *speller, struct position at, bool is_container)
{
	Dwarf_Die pointee;
	speller->out->is_container = is_container;
	speller->out->is_untyped = !is_container && !bare_type_of(at.type, &pointee);
	speller->out->pointer = at.type;
	if (at.pointed_to && !is_container)
		buffer_puts(&speller->out->text, "[]");
	return true;
}

static bool walk_element(struct speller *speller, struct position at, uint64_t size)
{
	if (!size)
		return false;
	int64_t rest = (int64_t)at.offset % (int64_t)size;
	at.offset = rest < 0 ? rest + size : (uint64_t)rest;
	at.step = at.step % size ? at.step : 0;
	at.pointed_to = false;
	buffer_puts(&speller->out->text, "[]");
	speller->out->is_part = true;
	return walk(speller, at);
}

/* Goes on to the next hop, in what a pointer leads to. A fixed offset beyond a struct is not taken
 * for a later element: it is more often the sign of a cast. */
static bool walk_pointee(struct speller *speller, struct position at, Dwarf_Die pointee,
			 bool is_array)
{
	struct hop hop = speller->route->hops[at.hop + 1];
	struct position next = { pointee, at.hop + 1, hop.offset, hop.step,
				 dwarf_tag(&at.type) == DW_TAG_pointer_type ||
					 is_struct(&at.type) };
	uint64_t size = size_of(&pointee);
	if (at.pointed_to)
		buffer_puts(&speller->out->text, "[]");
	if (size && (is_array || (hop.step && hop.step % size == 0) ||
		     (hop.offset && is_pointer(&pointee))))
		return walk_element(speller, next, size);
	return walk(speller, next);
}

static bool find_template_type(Dwarf_Die *type, Dwarf_Die *out)
{
	Dwarf_Die child;
	for (int end = dwarf_child(type, &child); !end; end = dwarf_siblingof(&child, &child))
		if (dwarf_tag(&child) == DW_TAG_template_type_parameter)
			return bare_type_of(child, out);
	return false;
}

/* Whatever hangs on a container is its own, so it keeps the name where the route is lost. */
static bool walk_container(struct speller *speller, struct position at, enum container kind)
{
	if (at.step || at.offset >= (size_of(&at.type) ?: WORD))
		return false;
	size_t len = speller->out->text.len;
	Dwarf_Die element;
	at.pointed_to = false;
	if (!is_last(speller, at) && kind != OPAQUE && find_template_type(&at.type, &element) &&
	    (kind == SEQUENCE || !at.offset) &&
	    walk_pointee(speller, at, element, kind == SEQUENCE))
		return true;
	speller->out->text.len = len;
	if (kind == SMART_POINTER && (!is_last(speller, at) || speller->to_container))
		return false;
	if (kind == SEQUENCE && !is_last(speller, at))
		buffer_puts(&speller->out->text, "[]");
	return finish(speller, at, true);
}

static bool walk_member(struct speller *speller, struct position at, Dwarf_Die *member)
{
	uint64_t offset = 0;
	if ((dwarf_hasattr(member, DW_AT_data_member_location) &&
	     !die_number(member, DW_AT_data_member_location, &offset)) ||
	    dwarf_hasattr(member, DW_AT_declaration) || (int64_t)at.offset < (int64_t)offset ||
	    !bare_type_of(*member, &at.type))
		return false;
	at.offset -= offset;
	uint64_t size = size_of(&at.type);
	if (size && at.offset >= size)
		return false;
	/* Reserved names are a library's own, as in std::array and std::optional. */
	const char *name = dwarf_diename(member);
	if (name && !str_starts(name, "_M_") && !str_starts(name, "__")) {
		buffer_printf(&speller->out->text, "%s%s",
			      at.pointed_to ? speller->arrow : speller->dot, name);
		speller->out->is_part = true;
		at.pointed_to = false;
	}
	return walk(speller, at);
}

/* Of a union's members only one may fit. */
static bool walk_struct(struct speller *speller, struct position at)
{
	size_t len = speller->out->text.len, fitting = 0;
	bool was_part = speller->out->is_part;
	Dwarf_Die child, found = at.type;
	for (int end = dwarf_child(&at.type, &child); !end; end = dwarf_siblingof(&child, &child)) {
		if (dwarf_tag(&child) != DW_TAG_member && dwarf_tag(&child) != DW_TAG_inheritance)
			continue;
		if (walk_member(speller, at, &child)) {
			if (dwarf_tag(&at.type) != DW_TAG_union_type)
				return true;
			fitting++;
			found = child;
		}
		speller->out->text.len = len;
		speller->out->is_part = was_part;
	}
	return fitting == 1 && walk_member(speller, at, &found);
}

static bool walk(struct speller *speller, struct position at)
{
	if (speller->steps++ >= MOST_STEPS)
		return false;
	Dwarf_Die inner;
	if (is_pointer(&at.type) || is_descriptor(&at.type)) {
		if (at.offset || at.step)
			return false;
		if (is_last(speller, at))
			return !speller->to_container && finish(speller, at, false);
		return bare_type_of(at.type, &inner) &&
		       walk_pointee(speller, at, inner, is_descriptor(&at.type));
	}
	if (container_of(&at.type))
		return walk_container(speller, at, container_of(&at.type));
	if (is_struct(&at.type))
		return walk_struct(speller, at);
	uint64_t size = size_of(&at.type);
	return dwarf_tag(&at.type) == DW_TAG_array_type && bare_type_of(at.type, &inner) &&
	       (!size || (at.offset < size && at.step <= size)) &&
	       walk_element(speller, (struct position){ inner, at.hop, at.offset, .step = at.step },
			    size_of(&inner));
}

bool spell(Dwarf_Die variable, const struct route *route, bool to_container, struct spelling *out)
{
	struct speller speller = { route, to_container, ".", "->", .out = out };
	Dwarf_Die unit;
	int language = dwarf_srclang(dwarf_diecu(&variable, &unit, NULL, NULL));
	if (language == DW_LANG_Fortran90 || language == DW_LANG_Fortran95 ||
	    language == DW_LANG_Fortran03 || language == DW_LANG_Fortran08)
		speller.dot = speller.arrow = "%";
	else if (language == DW_LANG_Rust)
		speller.arrow = ".";
	const char *name = die_text(&variable, DW_AT_name);
	struct position at = { .offset = route->hops->offset, .step = route->hops->step };
	out->text.len = 0;
	out->is_part = false;
	buffer_puts(&out->text, name ?: "");
	if (!name || !bare_type_of(variable, &at.type) || !walk(&speller, at))
		return false;
	if (dwarf_tag(&variable) == DW_TAG_formal_parameter && !out->is_part &&
	    str_eq(buffer_str(&out->text) + strlen(name), "[]")) {
		out->text.len = 0;
		buffer_printf(&out->text, "*%s", name);
	}
	return true;
}

uint64_t put_pointee(Dwarf_Die pointer, struct buffer *out)
{
	Dwarf_Die type, alias;
	if (!is_pointer(&pointer) || !bare_type_of(pointer, &type) || !is_struct(&type) ||
	    !size_of(&type) || !die_follow(&pointer, DW_AT_type, &alias))
		return 0;
	int tag = dwarf_tag(&type);
	if (dwarf_diename(&type))
		buffer_printf(out, "%s %s",
			      tag == DW_TAG_class_type	 ? "class"
			      : tag == DW_TAG_union_type ? "union"
							 : "struct",
			      dwarf_diename(&type));
	else if (dwarf_diename(&alias))
		buffer_puts(out, dwarf_diename(&alias));
	else
		return 0;
	return size_of(&type);
}

bool is_mutable_self(Dwarf_Die parameter)
{
	const char *name = die_text(&parameter, DW_AT_name) ?: "";
	Dwarf_Die pointer, object;
	if (!bare_type_of(parameter, &pointer) || !die_follow(&pointer, DW_AT_type, &object))
		return false;
	if (str_eq(name, "self"))
		return str_starts(dwarf_diename(&pointer) ?: "", "&mut ");
	return str_eq(name, "this") && dwarf_tag(&object) != DW_TAG_const_type;
}
