/* Aligned columns for people. A table is produced twice: to measure it, and to print it. */
#include <langinfo.h>
#include <math.h>
#include <sys/ioctl.h>

#include "base/text.h"
#include "fmt/table/rows.h"

enum { GAP = 2, BAR_WIDTH = 30, NARROWEST = 10, PROSE_WIDTH = 100, FACT_INDENT = 10 };

struct page {
	struct printer *printer;
	size_t width;	/* SIZE_MAX if there is no limit */
	bool blocks;	/* the locale can show Unicode's block elements */
	size_t *widths; /* of the table being drawn, by column */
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

/* Appends the cell's text, and returns its width. */
static size_t format_cell(const struct page *page, struct cell cell, enum column_type type,
			  size_t width, struct buffer *out)
{
	size_t start = out->len;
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
	return out->len - start;
}

static bool left_aligned(const struct table_column *column)
{
	return column->type == COLUMN_TEXT || column->type == COLUMN_BAR;
}

static size_t measure_cell(const struct row_style *style, const struct slot *slot, struct cell cell,
			   struct buffer *out)
{
	enum column_type type = slot->column->type;
	return type == COLUMN_BAR ? BAR_WIDTH
				  : format_cell(style->context, cell, type, SIZE_MAX, out);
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

static size_t put_cell(const struct row_style *style, const struct slot *slot, struct cell cell,
		       struct buffer *out)
{
	const struct page *page = style->context;
	size_t start = out->len, room = page->widths[slot->index];
	buffer_fill(out, ' ', slot->first ? 0 : GAP);
	size_t text = out->len, width = format_cell(page, cell, slot->column->type, room, out);
	if (!width)
		out->len = text;
	size_t len = out->len - text, padding = room - MIN(width, room);
	buffer_fill(out, ' ', padding);
	if (!width)
		return out->len - start;
	if (left_aligned(slot->column))
		return padding;
	memmove(out->data + text + padding, out->data + text, len);
	memset(out->data + text, ' ', padding);
	return 0;
}

static void put_rows(struct page *page, const struct table *table)
{
	struct row_style style = { .put_cell = measure_cell,
				   .context = page,
				   .for_people = true,
				   .header = true,
				   .end = "\n" };
	page->widths = rows_measure(table, &style);
	for (size_t i = 0; i < table->columns.len; i++)
		page->widths[i] = MIN(page->widths[i], page->width);
	fit(table, page->widths, page->width);
	style.put_cell = put_cell;
	rows_print(table, &style, page->printer);
	free(page->widths);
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
