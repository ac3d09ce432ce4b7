#include "report/html/page.h"

#include <assert.h>

#include "fmt/table/render.h"

static void put_cell(struct cell cell, struct buffer *out)
{
	if (cell.kind == CELL_UNKNOWN)
		buffer_puts(out, "null");
	else if (cell.kind == CELL_TEXT)
		put_json_text(cell.text, out);
	else
		put_plain_number(cell, COLUMN_REAL, out);
}

/* Parts an item from the one before, if the list has one. */
static void put_comma(struct buffer *out)
{
	if (!strchr("[{", out->data[out->len - 1]))
		buffer_putc(out, ',');
}

static void put_item(struct cell cell, struct buffer *out)
{
	put_comma(out);
	put_cell(cell, out);
}

/* "NAME": [the columns' names, then each row]. That is half the size of --format=json. */
static void put_table(const struct table *table, struct buffer *out)
{
	SCOPED(buffer_deinit) struct buffer scratch = { 0 };
	put_item(cell_text(table->name), out);
	buffer_puts(out, ":[[");
	vec_for_each(column, &table->columns)
		put_item(cell_text(column->name), out);
	for (size_t row = 0; row < table->rows; row++) {
		buffer_puts(out, "],\n[");
		for (size_t column = 0; column < table->columns.len; column++)
			put_item(table_cell(table, row, column, &scratch), out);
	}
	buffer_puts(out, "]]");
}

static void put_document(const struct document *document, struct buffer *out)
{
	buffer_puts(out, "{\"facts\":[[\"name\",\"heading\",\"value\"]");
	vec_for_each(fact, &document->facts) {
		buffer_puts(out, ",\n[");
		put_item(cell_text(fact->name), out);
		put_item(cell_text(fact->heading), out);
		put_item(fact->value, out);
		buffer_putc(out, ']');
	}
	buffer_putc(out, ']');
	vec_for_each(table, &document->tables)
		if ((*table)->name)
			put_table(*table, out);
	buffer_putc(out, '}');
}

static void put_data(const struct document *samples, const struct document *counters,
		     const struct notes *notes, struct buffer *out)
{
	SCOPED(buffer_deinit) struct buffer json = { 0 };
	buffer_puts(&json, "{\"version\":\"" VERSION "\",\"samples\":");
	put_document(samples, &json);
	buffer_puts(&json, ",\"counters\":");
	put_document(counters, &json);
	buffer_puts(&json, ",\"warnings\":[");
	SCOPED(str_vec_deinit) str_vec warnings = notes_sorted(notes);
	vec_for_each(warning, &warnings)
		put_item(cell_text(*warning), &json);
	buffer_puts(&json, "]}");

	/* Only "<" can end a script element or change how it is parsed. */
	for (size_t i = 0; i < json.len; i++) {
		if (json.data[i] == '<')
			buffer_puts(out, "\\u003c");
		else
			buffer_putc(out, json.data[i]);
	}
}

static const char *file_text(const char *path)
{
	const struct page_file *file = builtin_page;
	while (file->path && !str_eq(file->path, path))
		file++;
	assert(file->path);
	return file->text;
}

void page_put(const struct document *samples, const struct document *counters,
	      const struct notes *notes, struct buffer *out)
{
	const char *text = file_text("page.html");
	for (const char *mark; (mark = strstr(text, "{{"));) {
		buffer_put(out, text, mark - text);
		int len = (int)strcspn(mark + 2, "}");
		SCOPED(free_ptr) char *name = xasprintf("%.*s", len, mark + 2);
		if (str_eq(name, "data"))
			put_data(samples, counters, notes, out);
		else
			buffer_puts(out, file_text(name));
		text = mark + len + strlen("{{}}");
	}
	buffer_puts(out, text);
}
