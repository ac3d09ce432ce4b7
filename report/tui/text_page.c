#include "report/tui/text_page.h"

#include "fmt/table/render.h"

void text_page_deinit(struct text_page *page)
{
	document_deinit(&page->document);
	vec_deinit(&page->links);
	filter_deinit(&page->scope);
	free(page->text);
	vec_deinit(&page->lines);
}

/* Appends the text of the facts, or of one table, and returns how many lines it has. */
static size_t put_part(struct document part, size_t width, struct buffer *out)
{
	struct printer printer = { .fd = PRINTER_IN_MEMORY };
	render_text(&part, (struct text_options){ .width = width, .has_no_pipe = true }, &printer);
	size_t lines = 0;
	for (size_t i = 0; i < printer.text.len; i++)
		lines += printer.text.data[i] == '\n';
	if (out)
		buffer_put(out, printer.text.data, printer.text.len);
	buffer_deinit(&printer.text);
	return lines;
}

static size_t put_table(struct table *table, size_t width, struct buffer *out)
{
	return put_part((struct document){ .tables = { &table, 1, 1 } }, width, out);
}

static void add_lines(struct text_page *page, size_t count, struct page_line line)
{
	while (count--)
		vec_push(&page->lines, line);
}

static size_t shown_rows(const struct table *table)
{
	vec_for_each(column, &table->columns)
		if (column->heading)
			return table->rows;
	return 0;
}

/* `link` is the first that has no line yet. */
static struct link *add_table(struct text_page *page, struct table *table, struct link *link,
			      struct buffer *text)
{
	SCOPED(buffer_deinit) struct buffer own = { 0 };
	/* Code matters more here than the last of its figures. */
	if (table->legible)
		table->legible = page->width * 5 / 8;
	size_t count = put_table(table, page->width, &own), rows = shown_rows(table);
	if (count && page->lines.len) {
		buffer_putc(text, '\n');
		add_lines(page, 1, (struct page_line){ 0 });
	}
	buffer_put(text, own.data, own.len);
	size_t first = page->lines.len;
	size_t title = put_table(&(struct table){ .title = table->title }, page->width, NULL);
	add_lines(page, title + !!rows, (struct page_line){ .ink = INK_STRONG });
	for (size_t row = 0; row < rows; row++)
		vec_push(&page->lines,
			 (struct page_line){ .table = table, row, first, first + title });
	add_lines(page, first + count - page->lines.len, (struct page_line){ 0 });
	for (; link && link < page->links.at + page->links.len && link->table == table; link++) {
		link->line = link->row == WHOLE_TABLE ? first : first + title + 1 + link->row;
		link->end = link->row == WHOLE_TABLE ? first + count : link->line + 1;
	}
	return link;
}

void text_page_lay_out(struct text_page *page, size_t width, size_t height)
{
	width = MAX(width, 1);
	if (width == page->width)
		return;
	const struct link *chosen = page->width	      ? text_page_link(page)
				    : page->links.len ? &page->links.at[page->first_link]
						      : NULL;
	page->width = width;
	page->lines.len = 0;
	struct buffer text = { 0 };
	if (page->kind == PAGE_INFO)
		add_lines(
			page,
			put_part((struct document){ .facts = page->document.facts }, width, &text),
			(struct page_line){ 0 });
	struct link *link = page->links.at;
	vec_for_each(table, &page->document.tables)
		link = add_table(page, *table, link, &text);
	free(page->text);
	char *rest = page->text = buffer_release(&text);
	vec_for_each(line, &page->lines)
		line->text = strsep(&rest, "\n");
	if (chosen) {
		page->cursor = chosen->line;
		page->top = chosen->line < height * 3 / 4 ? 0 : chosen->line - height / 2;
	}
	page->cursor = MIN(page->cursor, MAX(page->lines.len, 1) - 1);
}

const struct link *text_page_link(const struct text_page *page)
{
	vec_for_each(link, &page->links)
		if (page->cursor >= link->line && page->cursor < link->end)
			return link;
	return NULL;
}

/* As a table of one cell spells it: a line with the heading, and one with the value. */
static void put_figure(struct table_column column, struct cell cell, struct buffer *out)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	put_table(&(struct table){ .columns = { &column, 1, 1 },
				   .rows = 1,
				   .stored = { &cell, 1, 1 } },
		  0, &text);
	const char *value = strchr(buffer_str(&text), '\n');
	value += strspn(value, "\n ");
	buffer_printf(out, "%s %.*s  ", column.heading, (int)strcspn(value, "\n"), value);
}

void text_page_describe_row(const struct text_page *page, struct buffer *code,
			    struct buffer *figures)
{
	const struct table *table =
		page->cursor < page->lines.len ? page->lines.at[page->cursor].table : NULL;
	SCOPED(buffer_deinit) struct buffer scratch = { 0 };
	for (size_t i = 0; table && i < table->columns.len; i++) {
		struct table_column column = table->columns.at[i];
		struct cell cell = table_cell(table, page->lines.at[page->cursor].row, i, &scratch);
		bool is_figure =
			cell.kind == CELL_INTEGER || (cell.kind == CELL_NUMBER && cell.number > 0);
		if (cell.kind == CELL_TEXT && i + 1 == table->columns.len)
			buffer_puts(code, cell.text + strspn(cell.text, " "));
		else if (is_figure && column.type != COLUMN_PERCENT &&
			 column.type != COLUMN_SECONDS && column.heading)
			put_figure(column, cell, figures);
	}
}

void text_page_seek_link(struct text_page *page, bool forward)
{
	size_t count = page->links.len, above = 0, up_to = 0;
	vec_for_each(link, &page->links) {
		above += link->line < page->cursor;
		up_to += link->line <= page->cursor;
	}
	if (count)
		page->cursor = page->links.at[(forward ? up_to : above + count - 1) % count].line;
}
