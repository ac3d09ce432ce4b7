/* RFC 4180, with LF line ends. */
#include "base/text/text.h"
#include "fmt/table/rows.h"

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

static size_t put_cell(const struct row_style *style UNUSED, const struct shown_column *slot,
		       struct cell cell, struct buffer *out)
{
	if (!slot->first)
		buffer_putc(out, ',');
	if (cell.kind == CELL_TEXT)
		put_csv_text(cell.text, out);
	else if (cell.kind != CELL_UNKNOWN)
		put_plain_number(cell, slot->column->type, out);
	return 0;
}

void render_csv(const struct document *document, struct printer *printer)
{
	struct row_style style = { .put_cell = put_cell,
				   .end = "\n",
				   .header = !document->continues };
	vec_for_each(table, &document->tables) {
		if (!(*table)->name || !str_eq((*table)->name, "rows"))
			continue;
		rows_print(*table, &style, printer);
		style.header = false;
	}
}
