#include "decode/event/catalog_model.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/parse.h"
#include "decode/event/json_record.h"
#include "decode/event/pmu_match.h"

enum { MIDR_TEXT_LEN = 18, STEPPINGS = 16 };

static bool parse_hex(const char *text, uint64_t *value)
{
	SCOPED(free_ptr) char *prefixed = xasprintf("0x%s", text);
	return parse_u64(strncasecmp(text, "0x", 2) ? prefixed : text, value);
}

/* "Meteor Lake" is meteorlake. */
static bool same_letters(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, " -_");
		b += strspn(b, " -_");
		if (!*a || tolower((uint8_t)*a) != tolower((uint8_t)*b))
			return !*a && !*b;
	}
}

static bool row_matches(const struct catalog_row *row, const char *id)
{
	uint64_t least, midr;
	if (strlen(row->pattern) == MIDR_TEXT_LEN && parse_u64(row->pattern, &least))
		return parse_u64(id, &midr) && midr_matches(least, midr);
	return pattern_matches(row->pattern, id, true);
}

/* A row may match either spelling: x86's patterns mostly leave out the stepping. */
static const char *first_match(const struct catalog_tree *tree, const char *id, const char *brief)
{
	vec_for_each(row, &tree->rows)
		if (row_matches(row, id) || (brief && row_matches(row, brief)))
			return row->model;
	return NULL;
}

static struct error *match_x86(const struct catalog_tree *tree, const char *brief,
			       const uint64_t *stepping, const char **model)
{
	if (!stepping && (*model = first_match(tree, brief, NULL)))
		return NULL;
	for (uint64_t step = 0; step < (stepping ? 1 : STEPPINGS); step++) {
		SCOPED(free_ptr)
		char *id = xasprintf("%s-%" PRIX64, brief, stepping ? *stepping : step);
		const char *found = first_match(tree, id, brief);
		if (found && *model && !str_eq(found, *model))
			return error_new(ERR_USAGE,
					 "%s is %s or %s, by its stepping: give that too, as in "
					 "--cpuid %s",
					 brief, *model, found, id);
		*model = found ?: *model;
	}
	return NULL;
}

struct error *catalog_model_of(const struct catalog_tree *tree, const char *cpuid,
			       const char **model)
{
	*model = NULL;
	vec_for_each(folder, &tree->folders) {
		if (folder->model && same_letters(folder->model, path_base(cpuid))) {
			*model = folder->model;
			return NULL;
		}
	}
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec parts = { 0 };
	parse_split(cpuid, "-,", &arena, &parts);
	bool (*number)(const char *, uint64_t *) = strchr(cpuid, '-') ? parse_hex : parse_u64;
	uint64_t first, second, stepping;
	if ((parts.len == 3 || (parts.len == 4 && number(parts.at[3], &stepping))) &&
	    isalpha((uint8_t)*cpuid) && parse_u64(parts.at[1], &first) &&
	    number(parts.at[2], &second))
		return match_x86(
			tree,
			arena_printf(&arena, "%s-%" PRIu64 "-%" PRIX64, parts.at[0], first, second),
			parts.len == 4 ? &stepping : NULL, model);
	if (parts.len == 1 && parse_hex(parts.at[0], &first) && first)
		cpuid = arena_printf(&arena, "0x%08" PRIx64, first);
	else if (parts.len == 2 && parse_u64(parts.at[0], &first) &&
		 parse_u64(parts.at[1], &second))
		cpuid = arena_printf(&arena, "0x%04" PRIx64 "%04" PRIx64, first, second);
	*model = first_match(tree, cpuid, NULL);
	return NULL;
}

/* What a model's files would say if it made these counts: its events' names, its kinds of core,
 * and formulas that use the retire latencies. Generic events, which have neither a dot nor an
 * underscore, tell nothing. */
static void find_clues(const struct counts *counts, struct strset *clues)
{
	if (!counts || !counts->sets.len)
		return;
	SCOPED(arena_deinit) struct arena arena = { 0 };
	vec_for_each(count, &vec_last(&counts->sets)->counts) {
		SCOPED(str_vec_deinit) str_vec words = { 0 };
		parse_split(count->event, "/@:,", &arena, &words);
		const char *name = NULL;
		vec_for_each(word, &words)
			if (strpbrk(*word, "._") && !strchr(*word, '=') &&
			    !str_ends(*word, "_time") && !pmu_name_matches("", *word))
				name = *word;
		if (!name)
			continue;
		strset_keep(clues, arena_printf(&arena, "\"%s\"", name));
		if (count->is_latency)
			strset_keep(clues, arena_printf(&arena, "%s@R", name));
		if (str_starts(count->event, "cpu_") || str_starts(count->pmu, "cpu_"))
			strset_keep(clues, "\"cpu_core\"");
	}
}

/* Whether the name stands as a string, or as an item of one: far quicker than parsing. */
static bool may_define(const char *text, const char *name)
{
	for (const char *at = text; *name && (at = strcasestr(at, name)); at++)
		if (at > text && strchr("\";", at[-1]) && strchr("\";", at[strlen(name)]))
			return true;
	return false;
}

static struct error *mark_defined(const struct catalog_file *file, const char *text,
				  const str_vec *wanted, bool *defined)
{
	static const char *const keys[] = { "MetricName", "MetricGroup", "EventName",
					    "ArchStdEvent" };
	bool worth_parsing = false;
	for (size_t i = 0; i < wanted->len; i++)
		worth_parsing |= !defined[i] && may_define(text, wanted->at[i]);
	if (!worth_parsing)
		return NULL;
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(vec_release) json_record_vec records = { 0 };
	TRY(json_records_parse(file->path, text, false, &arena, &records));
	vec_for_each(record, &records)
		for (size_t key = 0; key < ARRAY_LEN(keys); key++)
			for (size_t i = 0; i < wanted->len; i++)
				defined[i] |= parse_list_has(json_record_get(record, keys[key]),
							     ';', wanted->at[i]);
	return NULL;
}

/* Each wanted name that the model defines outweighs all the clues. */
static struct error *score_model(const struct catalog_tree *tree, const char *model,
				 const str_vec *wanted, const str_vec *clues, size_t *score)
{
	SCOPED(free_ptr) bool *defined = xcalloc(wanted->len + 1, sizeof(bool));
	SCOPED(free_ptr) bool *seen = xcalloc(clues->len + 1, sizeof(bool));
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	vec_for_each(folder, &tree->folders) {
		if (!folder->model || !str_eq(folder->model, model))
			continue;
		vec_for_each(file, &tree->files) {
			if (!catalog_folder_holds(folder, file))
				continue;
			TRY(catalog_file_read(file, &text));
			TRY(mark_defined(file, buffer_str(&text), wanted, defined));
			for (size_t i = 0; i < clues->len; i++)
				seen[i] = seen[i] || strcasestr(buffer_str(&text), clues->at[i]);
		}
	}
	*score = 0;
	for (size_t i = 0; i < wanted->len; i++)
		*score += defined[i] * (clues->len + 1);
	for (size_t i = 0; i < clues->len; i++)
		*score += seen[i];
	return NULL;
}

struct error *catalog_model_guess(const struct catalog_tree *tree, const str_vec *wanted,
				  const struct counts *counts, const char **model)
{
	*model = NULL;
	SCOPED(strset_deinit) struct strset clues = { 0 };
	find_clues(counts, &clues);
	if (!wanted->len && !clues.strings.len)
		return NULL;
	SCOPED(strset_deinit) struct strset tried = { 0 };
	SCOPED(str_vec_deinit) str_vec leaders = { 0 };
	size_t best = 1;
	vec_for_each(folder, &tree->folders) {
		if (!folder->model || !strset_add(&tried, folder->model))
			continue;
		size_t score;
		TRY(score_model(tree, folder->model, wanted, &clues.strings, &score));
		if (score > best)
			leaders.len = 0;
		if (score >= best)
			vec_push(&leaders, folder->model);
		best = MAX(best, score);
	}
	if (leaders.len == 1)
		*model = leaders.at[0];
	if (leaders.len <= 1 || best <= clues.strings.len)
		return NULL;
	SCOPED(buffer_deinit) struct buffer names = { 0 };
	vec_for_each(name, wanted)
		buffer_printf(&names, "%s%s", name > wanted->at ? ", " : "", *name);
	vec_for_each(name, &leaders)
		buffer_printf(&names, "%s%s", name > leaders.at ? ", " : " (", *name);
	return error_new(ERR_USAGE,
			 "several CPUs define %s): say which with --cpuid, as in --cpuid %s",
			 buffer_str(&names), leaders.at[0]);
}
