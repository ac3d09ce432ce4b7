#include "fmt/table/document.h"

void document_deinit(struct document *document)
{
	vec_for_each(table, &document->tables) {
		vec_deinit(&(*table)->remarks);
		vec_deinit(&(*table)->columns);
		vec_deinit(&(*table)->stored);
	}
	vec_deinit(&document->tables);
	vec_deinit(&document->facts);
	vec_for_each(owned, &document->owned)
		owned->release(owned->thing);
	vec_deinit(&document->owned);
	arena_deinit(&document->arena);
}

void document_own(struct document *document, void (*release)(void *thing), void *thing)
{
	vec_push(&document->owned, (struct owned){ release, thing });
}

static struct cell keep(struct document *document, struct cell cell)
{
	if (cell.kind == CELL_TEXT)
		cell.text = arena_strdup(&document->arena, cell.text);
	return cell;
}

void document_add_fact(struct document *document, const char *name, const char *heading,
		       struct cell value)
{
	vec_push(&document->facts, (struct fact){ name, heading, keep(document, value) });
}

struct table *document_add_table(struct document *document, const char *name, const char *title)
{
	struct table *table = arena_alloc(&document->arena, sizeof(*table));
	table->name = name;
	table->title = title ? arena_strdup(&document->arena, title) : NULL;
	vec_push(&document->tables, table);
	return table;
}

void table_add_column(struct table *table, const char *name, const char *heading,
		      enum column_type type)
{
	vec_push(&table->columns, (struct table_column){ name, heading, type });
}

void table_add_columns(struct table *table, const struct table_column *columns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		vec_push(&table->columns, columns[i]);
}

void table_add_row(struct document *document, struct table *table, const struct cell *cells)
{
	for (size_t i = 0; i < table->columns.len; i++)
		vec_push(&table->stored, keep(document, cells[i]));
	table->rows++;
}

void table_add_remark(struct document *document, struct table *table, const char *format, ...)
{
	SCOPED(free_ptr) char *text = FORMATTED(format);
	vec_push(&table->remarks, arena_strdup(&document->arena, text));
}

struct cell table_cell(const struct table *table, size_t row, size_t column, struct buffer *scratch)
{
	scratch->len = 0;
	return table->produce ? table->produce(table->context, row, column, scratch)
			      : table->stored.at[row * table->columns.len + column];
}
