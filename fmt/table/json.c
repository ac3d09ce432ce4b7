/* One object: "provenance" with the facts, an array for each name of table, and "warnings". */
#include "base/text/text.h"
#include "fmt/table/rows.h"

void put_json_text(const char *text, struct buffer *out)
{
	buffer_putc(out, '"');
	size_t plain = 0;
	while (text[plain] >= ' ' && text[plain] <= '~' && text[plain] != '"' &&
	       text[plain] != '\\')
		plain++;
	buffer_put(out, text, plain);
	for (text += plain; *text;) {
		uint32_t character;
		size_t len = text_decode(text, &character);
		if (!len)
			buffer_printf(out, "\\\\x%02x", (uint8_t)*text);
		else if (character == '"' || character == '\\')
			buffer_put(out, (char[]){ '\\', *text }, 2);
		else if (text_is_control(character))
			buffer_printf(out, "\\u%04x", character);
		else
			buffer_put(out, text, len);
		text += MAX(len, 1);
	}
	buffer_putc(out, '"');
}

static void put_member(const char *name, struct cell cell, enum column_type type,
		       struct buffer *out)
{
	put_json_text(name, out);
	buffer_puts(out, ": ");
	if (cell.kind == CELL_UNKNOWN)
		buffer_puts(out, "null");
	else if (cell.kind == CELL_TEXT)
		put_json_text(cell.text, out);
	else
		put_plain_number(cell, type, out);
}

static size_t put_cell(const struct row_style *style UNUSED, const struct shown_column *slot,
		       struct cell cell, struct buffer *out)
{
	if (!slot->first)
		buffer_puts(out, ", ");
	put_member(slot->column->name, cell, slot->column->type, out);
	return 0;
}

static void put_rows(const struct table *table, size_t *count, struct printer *printer)
{
	const struct row_style style = {
		.put_cell = put_cell, .between = ",", .start = "\n    {", .end = "}"
	};
	buffer_puts(&printer->text, *count && table->rows ? style.between : "");
	rows_print(table, &style, printer);
	*count += table->rows;
}

static void put_tables(const struct document *document, struct printer *printer)
{
	const char *open = NULL;
	size_t count = 0;
	vec_for_each(table, &document->tables) {
		const char *name = (*table)->name;
		if (!name)
			continue;
		if (!open || !str_eq(open, name)) {
			buffer_printf(&printer->text, "%s  \"%s\": [", open ? "\n  ],\n" : "",
				      name);
			open = name;
			count = 0;
		}
		put_rows(*table, &count, printer);
	}
	buffer_puts(&printer->text, open ? "\n  ],\n" : "");
}

void render_json(const struct document *document, const struct notes *notes,
		 struct printer *printer)
{
	struct buffer *out = &printer->text;
	buffer_puts(out, "{\n  \"provenance\": {");
	size_t shown = 0;
	vec_for_each(fact, &document->facts) {
		if (fact->name) {
			buffer_puts(out, shown++ ? ",\n    " : "\n    ");
			put_member(fact->name, fact->value, COLUMN_DECIMAL, out);
		}
	}
	buffer_puts(out, "\n  },\n");
	put_tables(document, printer);

	buffer_puts(out, "  \"warnings\": [");
	SCOPED(str_vec_deinit) str_vec warnings = notes_sorted(notes);
	for (size_t i = 0; i < warnings.len; i++) {
		buffer_puts(out, i ? ",\n    " : "\n    ");
		put_json_text(warnings.at[i], out);
	}
	buffer_puts(out, warnings.len ? "\n  ]\n}\n" : "]\n}\n");
}
