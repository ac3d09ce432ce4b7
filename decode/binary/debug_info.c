#include "decode/binary/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <pthread.h>

#include "decode/binary/debug_file.h"
#include "decode/elf/die_walk.h"
#include "decode/elf/dwarf_file.h"

/* Addresses that belong to a unit or a function, given by its index. */
struct range {
	uint64_t start, end;
	uint64_t max_end; /* the highest end of this and all earlier ranges */
	size_t owner;
};
typedef VEC(struct range) range_vec;

struct unit {
	Dwarf_Die die;
	bool indexed;
	VEC(Dwarf_Die) functions;
	range_vec ranges; /* of the functions */
};

struct debug_info {
	pthread_mutex_t lock;
	struct dwarf_file own, shared;
	VEC(struct unit) units;
	range_vec ranges; /* of the units */
};

/* Returns whether there were any. Linkers leave the code that they discard at 0, 1 or -1. */
static bool add_ranges(range_vec *ranges, Dwarf_Die *die, size_t owner)
{
	size_t before = ranges->len;
	Dwarf_Addr base, start, end;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start > 1 && start < end)
			vec_push(ranges, (struct range){ start, end, 0, owner });
	return ranges->len > before;
}

/* Of equal ranges the first owner's comes last, where a search meets it first: the linker kept that
 * unit's copy of an inline function. */
static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;
	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->owner, a->owner);
}

static void index_ranges(range_vec *ranges)
{
	vec_sort(ranges, compare_ranges);
	uint64_t max_end = 0;
	vec_for_each(range, ranges) {
		max_end = MAX(max_end, range->end);
		range->max_end = max_end;
	}
}

static const struct range *find_range(const range_vec *ranges, uint64_t vaddr)
{
	for (size_t i = vec_count_up_to(ranges, vaddr); i && ranges->at[i - 1].max_end > vaddr; i--)
		if (ranges->at[i - 1].end > vaddr)
			return &ranges->at[i - 1];
	return NULL;
}

static struct error *attach_shared(struct debug_info *info, const struct elf_file *file,
				   const struct binary_search *search)
{
	const char *name;
	const void *id;
	ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(info->own.dwarf, &name, &id);
	if (id_size <= 0)
		return NULL;
	SCOPED(elf_file_close) struct elf_file shared = { 0 };
	/* Left to itself, libdw would take any file of that name. */
	if (!debug_file_open_shared(search, file, name, build_id_of(id, id_size).text, &shared))
		return error_new(ERR_FORMAT,
				 "a part of it is in %s, which is missing or has changed", name);
	TRY(dwarf_file_open(&shared, &info->shared));
	if (dwarf_links_on(info->shared.dwarf))
		return error_new(ERR_FORMAT,
				 "%s, which has a part of it, refers to yet another file",
				 shared.path);
	dwarf_setalt(info->own.dwarf, info->shared.dwarf);
	return NULL;
}

/* .debug_aranges would be quicker, but clang writes none, and in a program built by two compilers
 * it covers only a part. */
static void index_units(struct debug_info *info)
{
	Dwarf_Die die;
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(info->own.dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
		if (die.addr && add_ranges(&info->ranges, &die, info->units.len))
			vec_push(&info->units, (struct unit){ .die = die });
	index_ranges(&info->ranges);
}

struct error *debug_info_create(const struct elf_file *file, const struct binary_search *search,
				struct debug_info **out)
{
	struct debug_info *info = xcalloc(1, sizeof(*info));
	pthread_mutex_init(&info->lock, NULL);
	struct error *err = dwarf_file_open(file, &info->own);
	if (!err)
		err = attach_shared(info, file, search);
	if (err) {
		debug_info_destroy(info);
		return error_wrap(err, "cannot read the DWARF of %s", file->path);
	}
	index_units(info);
	*out = info;
	return NULL;
}

void debug_info_destroy(struct debug_info *info)
{
	if (!info)
		return;
	vec_for_each(unit, &info->units) {
		vec_deinit(&unit->functions);
		vec_deinit(&unit->ranges);
	}
	vec_deinit(&info->units);
	vec_deinit(&info->ranges);
	dwarf_file_close(&info->own);
	dwarf_file_close(&info->shared);
	pthread_mutex_destroy(&info->lock);
	free(info);
}

Dwarf *debug_info_lock(struct debug_info *info)
{
	pthread_mutex_lock(&info->lock);
	return info->own.dwarf;
}

void debug_info_unlock(struct debug_info *info)
{
	pthread_mutex_unlock(&info->lock);
}

Dwarf_Die debug_info_entries(struct debug_info *info, Dwarf_Die unit)
{
	return dwarf_file_entries(&info->own, unit);
}

/* Functions lie at any depth: in namespaces, in classes, and as lambdas in other functions. */
static void index_functions(struct debug_info *info, struct unit *unit)
{
	struct die_walk walk = { .path = { debug_info_entries(info, unit->die) } };
	for (Dwarf_Die *die; (die = die_walk_next(&walk, true));)
		if (dwarf_tag(die) == DW_TAG_subprogram &&
		    add_ranges(&unit->ranges, die, unit->functions.len))
			vec_push(&unit->functions, *die);
	index_ranges(&unit->ranges);
	unit->indexed = true;
}

static bool find_inner_scope(Dwarf_Die *outer, uint64_t vaddr, Dwarf_Die *inner)
{
	for (int end = dwarf_child(outer, inner); !end; end = dwarf_siblingof(inner, inner)) {
		int tag = dwarf_tag(inner);
		if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
		     tag == DW_TAG_try_block || tag == DW_TAG_catch_block) &&
		    dwarf_haspc(inner, vaddr) > 0)
			return true;
	}
	return false;
}

bool debug_info_scopes(struct debug_info *info, uint64_t vaddr, struct debug_scopes *scopes)
{
	const struct range *range = find_range(&info->ranges, vaddr);
	if (!range)
		return false;
	struct unit *unit = &info->units.at[range->owner];
	if (!unit->indexed)
		index_functions(info, unit);
	scopes->unit = unit->die;
	scopes->len = 0;
	range = find_range(&unit->ranges, vaddr);
	if (!range)
		return true;
	scopes->at[scopes->len++] = unit->functions.at[range->owner];
	while (scopes->len < DEBUG_MOST_SCOPES &&
	       find_inner_scope(&scopes->at[scopes->len - 1], vaddr, &scopes->at[scopes->len]))
		scopes->len++;
	return true;
}
