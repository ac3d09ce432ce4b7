#include "report/view/function_choice.h"

#include "decode/name/demangle.h"
#include "decode/name/outlined.h"
#include "report/view/annotation.h"

enum { MOST_SUGGESTIONS = 5, MOST_TYPOS = 2, SHORTEST_PART = 3 };

struct candidate {
	uint64_t function;
	uint64_t time;
	double overhead; /* summed over the events */
	const char *raw, *name;
};

typedef VEC(struct candidate) candidate_vec;

static int compare_candidates(const void *left, const void *right, void *dataset)
{
	const struct candidate *a = left, *b = right;
	int order = COMPARE(b->time, a->time) ?: COMPARE(b->overhead, a->overhead);
	order = order ?: strcmp(a->name, b->name);
	return order ?: compare_symbol_values(dataset, a->function, b->function);
}

static void list_candidates(struct dataset *dataset, const struct result *result,
			    struct arena *arena, candidate_vec *candidates)
{
	SCOPED(rowmap_deinit) struct rowmap seen;
	rowmap_init(&seen, 1, 0);
	for (size_t row = 0; row < result_rows(result); row++) {
		uint64_t function = annotation_function(result, row);
		if (function == VALUE_UNKNOWN)
			continue;
		size_t index = rowmap_intern(&seen, &function);
		if (index >= candidates->len) {
			struct binary *binary = binary_set_get(dataset->binaries, function >> 32);
			const char *raw = binary_symbol(binary, (uint32_t)function)->name;
			const char *name =
				key_keep_label(&keys[KEY_SYM], dataset, &function, arena);
			vec_push(candidates, (struct candidate){ function, .raw = raw, name });
		}
		candidates->at[index].overhead += result_overhead(result, row);
		if (dataset_counts_time(dataset, &dataset->events.at[result_event(result, row)]))
			candidates->at[index].time += result_tally(result, row).time;
	}
	if (candidates->len)
		qsort_r(candidates->at, candidates->len, sizeof(*candidates->at),
			compare_candidates, dataset);
}

/* Clones have names like "walk.cold" and "walk.constprop.0". OpenMP's regions count too. */
static bool is_named(const char *name, const char *wanted)
{
	if (!str_starts(name, wanted))
		return false;
	const char *rest = name + strlen(wanted);
	return !*rest || *rest == '.' || *rest == '(' || str_starts(rest, OUTLINED_MARK);
}

/* "f" for "n::f", where the last part alone is given. */
static bool ends_in(const char *name, const char *wanted)
{
	for (const char *scope = name; (scope = strstr(scope, "::")); scope += 2)
		if (is_named(scope + 2, wanted))
			return true;
	return false;
}

static bool inlined_at(struct binary *binary, uint64_t vaddr, const char *wanted)
{
	SCOPED(vec_release) srcline_frames frames = { 0 };
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	srcline_find(binary, vaddr, &frames);
	vec_for_each(frame, &frames) {
		if (!frame->function)
			continue;
		name.len = 0;
		demangle(frame->function, &name);
		if (str_eq(frame->function, wanted) || str_eq(buffer_str(&name), wanted))
			return true;
	}
	return false;
}

static void find_hosts(struct dataset *dataset, const struct result *result, const char *wanted,
		       u64_vec *hosts)
{
	/* Asking a binary without DWARF for a line would add a warning. */
	SCOPED(rowmap_deinit) struct rowmap has_dwarf;
	rowmap_init(&has_dwarf, 1, 1);
	for (size_t row = 0; row < result_rows(result); row++) {
		uint64_t function = annotation_function(result, row), id = function >> 32;
		if (function == VALUE_UNKNOWN || u64_vec_has(hosts, function))
			continue;
		struct binary *binary = binary_set_get(dataset->binaries, id);
		if (!rowmap_get(&has_dwarf, &id))
			*rowmap_at(&has_dwarf, &id) = binary_status(binary).dwarf_path != NULL;
		if (*rowmap_at(&has_dwarf, &id) &&
		    inlined_at(binary, result_key(result, row, 0)[1], wanted))
			vec_push(hosts, function);
	}
}

static bool is_near(const char *name, const char *wanted)
{
	return suggest_within_edits(wanted, name, MOST_TYPOS) ||
	       (strlen(wanted) >= SHORTEST_PART && strcasestr(name, wanted)) ||
	       (str_starts(wanted, name) && wanted[strlen(name)] == '(');
}

/* With NULL for `near`, any name will do. */
static void suggest(const candidate_vec *candidates, const char *near, struct buffer *out)
{
	SCOPED(strset_deinit) struct strset said = { 0 };
	vec_for_each(candidate, candidates) {
		if (said.strings.len == MOST_SUGGESTIONS)
			break;
		if ((!near || is_near(candidate->name, near)) && strset_add(&said, candidate->name))
			buffer_printf(out, "%s%s", out->len ? ", " : "", candidate->name);
	}
}

static struct error *unknown_function(const struct dataset *dataset,
				      const candidate_vec *candidates, const char *name)
{
	SCOPED(buffer_deinit) struct buffer names = { 0 };
	const char *advice = "similar names: ";
	suggest(candidates, name, &names);
	if (!names.len) {
		suggest(candidates, NULL, &names);
		advice = names.len ? "the hottest are: " : "none is in any known function";
	}
	return error_new(ERR_FORMAT, "no sample%s is in a function named '%s'; %s%s",
			 dataset->filter ? " that passes the filters" : "", name, advice,
			 buffer_str(&names));
}

struct error *choose_functions(struct dataset *dataset, const struct result *result,
			       const char *name, u64_vec *chosen)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(vec_release) candidate_vec candidates = { 0 };
	list_candidates(dataset, result, &arena, &candidates);
	vec_for_each(candidate, &candidates)
		if (is_named(candidate->raw, name) || is_named(candidate->name, name))
			vec_push(chosen, candidate->function);
	for (size_t i = 0, exact = chosen->len; !exact && i < candidates.len; i++)
		if (ends_in(candidates.at[i].name, name))
			vec_push(chosen, candidates.at[i].function);
	if (chosen->len)
		return NULL;
	find_hosts(dataset, result, name, chosen);
	if (!chosen->len)
		return unknown_function(dataset, &candidates, name);
	notes_add(dataset->notes, "%s was inlined, so the functions that hold it are shown", name);
	return NULL;
}

struct error *choose_hottest_functions(struct dataset *dataset, const struct result *result,
				       u64_vec *chosen, struct buffer *rest)
{
	enum { MOST = 3, WEAKEST = 10 }; /* none has less than a tenth of the hottest */
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(vec_release) candidate_vec candidates = { 0 };
	list_candidates(dataset, result, &arena, &candidates);
	if (!candidates.len)
		return error_new(ERR_FORMAT, "no sample%s is in any known function",
				 dataset->filter ? " that passes the filters" : "");
	const struct candidate *hottest = candidates.at;
	SCOPED(buffer_deinit) struct buffer names = { 0 };
	vec_for_each(candidate, &candidates) {
		if (chosen->len == MOST ||
		    (hottest->time ? candidate->time < hottest->time / WEAKEST
				   : candidate->overhead < hottest->overhead / WEAKEST))
			break;
		vec_push(chosen, candidate->function);
		buffer_printf(&names, "%s%s", names.len ? ", " : "", candidate->name);
	}
	if (chosen->len < candidates.len)
		buffer_printf(rest,
			      "Of %zu functions with samples, this shows the hottest: %s. Name any "
			      "other to see it.",
			      candidates.len, buffer_str(&names));
	return NULL;
}
