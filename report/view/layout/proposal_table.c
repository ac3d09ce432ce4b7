#include "report/view/layout/proposal_table.h"

#include <inttypes.h>

#include "base/human.h"

enum { MOST_NAMED = 8 };

/* Of the struct before, and of the one that keeps its name. */
struct measures {
	uint64_t size, lines;
	uint64_t hot_lines; /* with the costliest loop's fields; 0 if those are not known */
};

static struct measures measure(const struct proposal *proposal, const struct packing *packing)
{
	return (struct measures){ packing->size,
				  (packing->size + proposal->line_size - 1) / proposal->line_size,
				  proposal_lines(proposal, packing, 1) };
}

/* The fields that a split moves away although they may be in use; NULL if there are none. */
static const char *doubtful_fields(const struct proposal *proposal, size_t most,
				   struct arena *arena)
{
	SCOPED(buffer_deinit) struct buffer names = { 0 };
	size_t count = 0;
	for (size_t i = 0; i < proposal->old.fields.len; i++) {
		const struct movable *field = &proposal->old.fields.at[i];
		if (proposal->kind == PROPOSAL_SPLIT && proposal->uses[i].in_doubt &&
		    !field->last && count++ < most)
			buffer_printf(&names, "%s%s", names.len ? ", " : "",
				      field->members->name ?: "(nameless)");
	}
	if (count > most)
		buffer_printf(&names, " and %zu more", count - most);
	return count ? arena_strdup(arena, buffer_str(&names)) : NULL;
}

static void explain_split(const struct proposal *proposal, struct document *document,
			  struct table *table)
{
	SCOPED(buffer_deinit) struct buffer sizes = { 0 };
	for (size_t i = 0; i < proposal->part_count; i++)
		buffer_printf(&sizes, "%s%s",
			      !i			     ? ""
			      : i + 1 < proposal->part_count ? ", "
							     : " and ",
			      human_count(proposal->parts[i].packing.size).text);
	table_add_remark(document, table, "The parts have %s bytes. %s", buffer_str(&sizes),
			 proposal->by_pointer
				 ? "Allocate the cold one apart, and reach it through the pointer."
				 : "Keep them in parallel arrays, with the same index.");
	const char *doubtful = doubtful_fields(proposal, MOST_NAMED, &document->arena);
	if (doubtful)
		table_add_remark(document, table,
				 "Not proven cold, as samples of another type or of none may have "
				 "been there: %s.",
				 doubtful);
}

void proposal_draw(const struct proposal *proposal, struct document *document)
{
	static const char *const titles[] = {
		[PROPOSAL_REORDER] = "reorder its fields",
		[PROPOSAL_SPLIT] = "split it, so that the costly code fetches only what it uses",
		[PROPOSAL_SEPARATE] = "give the falsely shared fields their own cache lines",
	};
	if (!proposal->kind)
		return;
	struct table *table =
		document_add_table(document, NULL,
				   arena_printf(&document->arena, "Proposal for %s: %s",
						proposal->type->name, titles[proposal->kind]));
	struct measures old = measure(proposal, &proposal->old);
	struct measures new = measure(proposal, &proposal->parts[0].packing);
	table_add_remark(
		document, table, "Size: %s -> %s bytes. Cache lines: %" PRIu64 " -> %" PRIu64 ".%s",
		human_count(old.size).text, human_count(new.size).text, old.lines, new.lines,
		old.hot_lines ? arena_printf(&document->arena,
					     " Lines with the hottest fields: %" PRIu64
					     " -> %" PRIu64 ".",
					     old.hot_lines, new.hot_lines)
			      : "");
	if (proposal->kind == PROPOSAL_SPLIT)
		explain_split(proposal, document, table);
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	enum syntax syntax =
		definition_put(proposal->type, proposal->parts, proposal->part_count, &text);
	if (proposal->kind == PROPOSAL_SEPARATE && syntax == SYNTAX_C)
		table_add_remark(document, table, "On the heap it needs aligned_alloc().");
	table_add_remark(document, table, "%s",
			 syntax == SYNTAX_CXX
				 ? "Methods, nested types and initialisers stay as they are. "
				   "Members are initialised in their new order."
				 : "Check what relies on the old order: initialisers without "
				   "names, casts, files.");
	table->code = arena_strdup(&document->arena, buffer_str(&text));
}

struct table *proposal_add_table(struct document *document)
{
	static const struct table_column columns[] = {
		{ "type", NULL, COLUMN_TEXT },
		{ "kind", NULL, COLUMN_TEXT },
		{ "old_size", NULL, COLUMN_INTEGER },
		{ "new_size", NULL, COLUMN_INTEGER },
		{ "cold_size", NULL, COLUMN_INTEGER },
		{ "old_lines", NULL, COLUMN_INTEGER },
		{ "new_lines", NULL, COLUMN_INTEGER },
		{ "old_hot_lines", NULL, COLUMN_INTEGER },
		{ "new_hot_lines", NULL, COLUMN_INTEGER },
		{ "link", NULL, COLUMN_TEXT },
		{ "in_doubt", NULL, COLUMN_TEXT },
		{ "syntax", NULL, COLUMN_TEXT },
		{ "definition", NULL, COLUMN_TEXT },
	};
	struct table *table = document_add_table(document, "proposals", NULL);
	table_add_columns(table, columns, ARRAY_LEN(columns));
	return table;
}

static struct cell count_if_any(uint64_t count)
{
	return count ? cell_integer(count) : cell_unknown();
}

void proposal_add_row(const struct proposal *proposal, struct document *document,
		      struct table *table)
{
	static const char *const kinds[] = { [PROPOSAL_REORDER] = "reorder",
					     [PROPOSAL_SPLIT] = "split",
					     [PROPOSAL_SEPARATE] = "separate" };
	static const char *const syntaxes[] = { [SYNTAX_C] = "c",
						[SYNTAX_CXX] = "c++",
						[SYNTAX_FORTRAN] = "fortran",
						[SYNTAX_LIST] = "list" };
	if (!proposal->kind)
		return;
	struct measures old = measure(proposal, &proposal->old);
	struct measures new = measure(proposal, &proposal->parts[0].packing);
	bool split = proposal->kind == PROPOSAL_SPLIT;
	const struct packing *last = &proposal->parts[proposal->part_count - 1].packing;
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	enum syntax syntax =
		definition_put(proposal->type, proposal->parts, proposal->part_count, &text);
	table_add_row(
		document, table,
		(struct cell[]){ cell_text(proposal->type->name), cell_text(kinds[proposal->kind]),
				 cell_integer(old.size), cell_integer(new.size),
				 count_if_any(split && proposal->has_cold ? last->size : 0),
				 cell_integer(old.lines), cell_integer(new.lines),
				 count_if_any(old.hot_lines), count_if_any(new.hot_lines),
				 cell_text(!split		  ? NULL
					   : proposal->by_pointer ? "pointer"
								  : "index"),
				 cell_text(doubtful_fields(proposal, SIZE_MAX, &document->arena)),
				 cell_text(syntaxes[syntax]), cell_text(buffer_str(&text)) });
}
