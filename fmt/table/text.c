/* Aligned columns for people. A table is produced twice: to measure it, and to print it. */
#include <langinfo.h>
#include <math.h>
#include <sys/ioctl.h>

#include "base/text.h"
#include "fmt/table/render.h"

enum { GAP = 2, BAR_WIDTH = 30, NARROWEST = 10, PROSE_WIDTH = 100, FACT_INDENT = 10 };

struct page {
	struct printer *printer;
	size_t width; /* SIZE_MAX if there is no limit */
	bool blocks;  /* the locale can show Unicode's block elements */
	struct buffer scratch, cell;
};

/* Continues a line that has reached `column`, breaking at spaces and indenting by `indent`. */
static void put_wrapped(struct page *page, const char *text, size_t column, size_t indent)
{
	struct buffer *out = &page->printer->text;
	size_t width = MIN(page->width, PROSE_WIDTH);
	width = MAX(width, indent + NARROWEST);
	for (bool first = true; *text; first = false) {
		size_t len = strcspn(text, " ");
		/* A list that no line can hold is broken after a comma. */
		const char *comma =
			len > width - indent ? memrchr(text, ',', width - indent) : NULL;
		if (comma && page->width != SIZE_MAX)
			len = comma + 1 - text;
		page->scratch.len = page->cell.len = 0;
		buffer_put(&page->scratch, text, len);
		size_t word =
			text_put_shortened(&page->cell, buffer_str(&page->scratch),
					   page->width == SIZE_MAX ? SIZE_MAX : width - indent);
		if (!first && column + 1 + word > width) {
			buffer_printf(out, "\n%*s", (int)indent, "");
			column = indent;
		} else if (!first) {
			buffer_putc(out, ' ');
			column++;
		}
		buffer_put(out, page->cell.data, page->cell.len);
		column += word;
		text += len + strspn(text + len, " ");
	}
	buffer_putc(out, '\n');
}

static size_t put_bar(const struct page *page, double percent, size_t width, struct buffer *out)
{
	static const char *const partial[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	size_t eighths = (size_t)ceil(fmin(fmax(percent, 0), 100) / 100 * 8 * (double)width);
	size_t whole = page->blocks ? eighths / 8 : (eighths + 4) / 8;
	for (size_t i = 0; i < whole; i++)
		buffer_puts(out, page->blocks ? "█" : "#");
	if (!page->blocks)
		return whole;
	buffer_puts(out, partial[eighths % 8]);
	return (eighths + 7) / 8;
}

static void put_share(double percent, struct buffer *out)
{
	if (percent > 0 && percent < 0.5)
		buffer_puts(out, "<1%");
	else
		buffer_printf(out, "%.0f%%", percent);
}

/* Leaves the cell's text in page->cell, and returns its width. */
static size_t format_cell(struct page *page, struct cell cell, enum column_type type, size_t width)
{
	struct buffer *out = &page->cell;
	out->len = 0;
	if (cell.kind == CELL_TEXT)
		return text_put_shortened(out, cell.text, width);
	if (cell.kind == CELL_UNKNOWN) {
		buffer_puts(out, type == COLUMN_TEXT ? "[unknown]" : type == COLUMN_BAR ? "" : "-");
	} else if (type == COLUMN_BAR) {
		return put_bar(page, cell.number, MIN(width, BAR_WIDTH), out);
	} else if (type == COLUMN_SHARE) {
		put_share(cell.number, out);
	} else {
		put_plain_number(cell, type, out);
		buffer_puts(out, type == COLUMN_PERCENT ? "%" : "");
	}
	return out->len;
}

static bool left_aligned(const struct table_column *column)
{
	return column->type == COLUMN_TEXT || column->type == COLUMN_BAR;
}

/* Line 0 is the headings. */
static size_t format_at(struct page *page, const struct table *table, size_t line, size_t index,
			size_t width)
{
	const struct table_column *column = &table->columns.at[index];
	struct cell cell = line ? table_cell(table, line - 1, index, &page->scratch)
				: cell_text(column->heading);
	return format_cell(page, cell, column->type, width);
}

/* Narrows the widest text, a column at a time, until the table fits. Numbers are never cut. */
static void fit(const struct table *table, size_t *widths, size_t limit)
{
	for (;;) {
		size_t total = 0, widest = SIZE_MAX;
		for (size_t i = 0; i < table->columns.len; i++) {
			const struct table_column *column = &table->columns.at[i];
			if (!column->heading)
				continue;
			total += widths[i] + (total ? GAP : 0);
			if (left_aligned(column) && widths[i] > NARROWEST &&
			    (widest == SIZE_MAX || widths[i] > widths[widest]))
				widest = i;
		}
		if (total <= limit || widest == SIZE_MAX)
			return;
		widths[widest]--;
	}
}

static void put_line(struct page *page, const struct table *table, size_t line,
		     const size_t *widths)
{
	struct buffer *out = &page->printer->text;
	size_t owed = 0; /* spaces, which are written only if something follows them */
	for (size_t i = 0; i < table->columns.len; i++) {
		const struct table_column *column = &table->columns.at[i];
		if (!column->heading)
			continue;
		size_t width = format_at(page, table, line, i, widths[i]);
		size_t padding = widths[i] - MIN(width, widths[i]);
		owed += left_aligned(column) ? 0 : padding;
		if (width) {
			buffer_fill(out, ' ', owed);
			buffer_put(out, page->cell.data, page->cell.len);
			owed = 0;
		}
		owed += GAP + (left_aligned(column) ? padding : 0);
	}
	buffer_putc(out, '\n');
}

static void put_rows(struct page *page, const struct table *table)
{
	SCOPED(free_ptr) size_t *widths = xcalloc(table->columns.len, sizeof(*widths));
	for (size_t line = 0; line <= table->rows; line++) {
		for (size_t i = 0; i < table->columns.len; i++) {
			const struct table_column *column = &table->columns.at[i];
			size_t width = !column->heading ? 0
				       : column->type == COLUMN_BAR
					       ? BAR_WIDTH
					       : format_at(page, table, line, i, SIZE_MAX);
			widths[i] = MAX(widths[i], MIN(width, page->width));
		}
	}
	fit(table, widths, page->width);
	for (size_t line = 0; line <= table->rows && printer_pause(page->printer); line++)
		put_line(page, table, line, widths);
}

static bool has_headings(const struct table *table)
{
	vec_for_each(column, &table->columns)
		if (column->heading)
			return true;
	return false;
}

static void put_fact(struct page *page, const struct fact *fact)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	if (fact->value.kind == CELL_TEXT)
		buffer_puts(&text, fact->value.text);
	else
		put_plain_number(fact->value, COLUMN_DECIMAL, &text);
	buffer_printf(&page->printer->text, "%-*s ", FACT_INDENT - 1, fact->heading);
	put_wrapped(page, buffer_str(&text), MAX(FACT_INDENT, strlen(fact->heading) + 1),
		    FACT_INDENT);
}

void render_text(const struct document *document, struct printer *printer)
{
	struct page page = { .printer = printer,
			     .width = document->width ? document->width : SIZE_MAX,
			     .blocks = str_eq(nl_langinfo(CODESET), "UTF-8") };
	struct winsize terminal;
	if (ioctl(printer->fd, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col)
		page.width = MIN(page.width, terminal.ws_col);

	bool blank = true;
	vec_for_each(fact, &document->facts) {
		if (fact->heading && fact->value.kind != CELL_UNKNOWN) {
			put_fact(&page, fact);
			blank = false;
		}
	}
	vec_for_each(each, &document->tables) {
		const struct table *table = *each;
		bool has_rows = table->rows && has_headings(table);
		if (!table->title && !has_rows && !table->remarks.len)
			continue;
		buffer_puts(&printer->text, blank ? "" : "\n");
		blank = false;
		if (table->title)
			put_wrapped(&page, table->title, 0, 2);
		if (has_rows)
			put_rows(&page, table);
		vec_for_each(remark, &table->remarks)
			put_wrapped(&page, *remark, 0, 2);
	}
	buffer_deinit(&page.scratch);
	buffer_deinit(&page.cell);
}
