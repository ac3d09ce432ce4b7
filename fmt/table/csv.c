/* RFC 4180, with LF line ends. */
#include "base/text.h"
#include "fmt/table/render.h"

void put_csv_text(const char *text, struct buffer *out)
{
	bool quoted = text[strcspn(text, ",\"")];
	if (quoted)
		buffer_putc(out, '"');
	/* A spreadsheet would run such a name as a formula. */
	char first = text[strspn(text, " ")];
	bool negative_number = first == '-' && !text[1 + strspn(text + 1, "0123456789")];
	if (first && strchr("=+-@", first) && !negative_number)
		buffer_putc(out, '\'');
	if (!quoted) {
		text_put_printable(out, text);
		return;
	}
	SCOPED(buffer_deinit) struct buffer printable = { 0 };
	text_put_printable(&printable, text);
	for (size_t i = 0; i < printable.len; i++)
		buffer_fill(out, printable.data[i], printable.data[i] == '"' ? 2 : 1);
	buffer_putc(out, '"');
}

static void put_cell(struct cell cell, enum column_type type, struct buffer *out)
{
	if (cell.kind == CELL_TEXT)
		put_csv_text(cell.text, out);
	else if (cell.kind != CELL_UNKNOWN)
		put_plain_number(cell, type, out);
}

/* Row 0 is the header. */
static void put_line(const struct table *table, size_t line, struct buffer *scratch,
		     struct buffer *out)
{
	for (size_t i = 0, shown = 0; i < table->columns.len; i++) {
		const struct table_column *column = &table->columns.at[i];
		if (!column->name)
			continue;
		if (shown++)
			buffer_putc(out, ',');
		put_cell(line ? table_cell(table, line - 1, i, scratch) : cell_text(column->name),
			 column->type, out);
	}
	buffer_putc(out, '\n');
}

void render_csv(const struct document *document, struct printer *printer)
{
	SCOPED(buffer_deinit) struct buffer scratch = { 0 };
	bool has_header = document->continues;
	vec_for_each(table, &document->tables) {
		if (!(*table)->name || !str_eq((*table)->name, "rows"))
			continue;
		for (size_t line = has_header; line <= (*table)->rows && printer_pause(printer);
		     line++)
			put_line(*table, line, &scratch, &printer->text);
		has_header = true;
	}
}
