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

/* Goes on from the row of names, which is still open. That is half the size of --format=json. */
static void put_rows(const struct table *table, struct buffer *out)
{
	SCOPED(buffer_deinit) struct buffer scratch = { 0 };
	for (size_t row = 0; row < table->rows; row++) {
		buffer_puts(out, "],\n[");
		for (size_t column = 0; column < table->columns.len; column++)
			put_item(table_cell(table, row, column, &scratch), out);
	}
	buffer_puts(out, "]]");
}

static void put_member(const char *name, const char *opening, struct buffer *out)
{
	put_item(cell_text(name), out);
	buffer_printf(out, ":%s", opening);
}

static void put_table(const char *name, const struct table *table, struct buffer *out)
{
	put_member(name, "[[", out);
	vec_for_each(column, &table->columns)
		put_item(cell_text(column->name), out);
	put_rows(table, out);
}

/* With `headed`, only those that people see: the others may hold the command line. */
static void put_facts(const struct document *document, bool headed, struct buffer *out)
{
	put_member("facts", "[[\"name\",\"heading\",\"value\"]", out);
	vec_for_each(fact, &document->facts) {
		if (headed && !fact->heading)
			continue;
		buffer_puts(out, ",\n[");
		put_item(cell_text(fact->name), out);
		put_item(cell_text(fact->heading), out);
		put_item(fact->value, out);
		buffer_putc(out, ']');
	}
	buffer_putc(out, ']');
}

static void put_document(const char *name, const struct document *document, struct buffer *out)
{
	put_member(name, "{", out);
	put_facts(document, false, out);
	vec_for_each(table, &document->tables)
		if ((*table)->name)
			put_table((*table)->name, *table, out);
	buffer_putc(out, '}');
}

static void put_sheet(const struct table *table, struct buffer *out)
{
	static const char *const types[] = {
		[COLUMN_TEXT] = "text", [COLUMN_INTEGER] = "integer", [COLUMN_DECIMAL] = "real",
		[COLUMN_REAL] = "real", [COLUMN_PERCENT] = "percent", [COLUMN_SHARE] = "share",
		[COLUMN_BAR] = "bar",	[COLUMN_SECONDS] = "seconds", [COLUMN_BYTES] = "bytes",
	};
	put_comma(out);
	buffer_puts(out, "{\"title\":");
	put_cell(cell_text(table->title), out);
	put_member("code", "", out);
	put_cell(cell_text(table->code), out);
	put_member("remarks", "[", out);
	vec_for_each(remark, &table->remarks)
		put_item(cell_text(*remark), out);
	buffer_puts(out, "],\"headings\":[");
	vec_for_each(column, &table->columns)
		put_item(cell_text(column->heading), out);
	buffer_puts(out, "],\"types\":[");
	vec_for_each(column, &table->columns)
		put_item(cell_text(types[column->type]), out);
	buffer_putc(out, ']');
	put_table("table", table, out);
	buffer_putc(out, '}');
}

static void put_sheets(const char *name, const struct document *document, struct buffer *out)
{
	put_member(name, "{", out);
	put_facts(document, true, out);
	put_member("sheets", "[", out);
	vec_for_each(table, &document->tables)
		put_sheet(*table, out);
	buffer_puts(out, "]}");
}

static void put_data(const struct page *page, const struct notes *notes, struct buffer *out)
{
	SCOPED(buffer_deinit) struct buffer json = { 0 };
	buffer_puts(&json, "{\"version\":\"" VERSION "\"");
	put_document("samples", &page->samples, &json);
	put_document("counters", &page->counters, &json);
	put_sheets("structs", &page->structs, &json);
	put_sheets("phases", &page->phases, &json);
	put_sheets("diff", &page->diff, &json);
	put_member("warnings", "[", &json);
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

void page_deinit(struct page *page)
{
	document_deinit(&page->samples);
	document_deinit(&page->counters);
	document_deinit(&page->structs);
	document_deinit(&page->phases);
	document_deinit(&page->diff);
}

void page_put(const struct page *page, const struct notes *notes, struct buffer *out)
{
	const char *text = file_text("page.html");
	for (const char *mark; (mark = strstr(text, "{{"));) {
		buffer_put(out, text, mark - text);
		int len = (int)strcspn(mark + 2, "}");
		SCOPED(free_ptr) char *name = xasprintf("%.*s", len, mark + 2);
		if (str_eq(name, "data"))
			put_data(page, notes, out);
		else
			buffer_puts(out, file_text(name));
		text = mark + len + strlen("{{}}");
	}
	buffer_puts(out, text);
}
