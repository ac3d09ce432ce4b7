/* Aligned columns for people. A table is produced twice: to measure it, and to print it. */
#include "base/text/text.h"
#include "base/human.h"
#include "base/text/shorten.h"
#include "fmt/table/rows.h"

enum {
	GAP = 2,
	BAR_WIDTH = 30,
	NARROWEST = 10,
	LEGIBLE = 18, /* the longest names get this much before a terminal gets all its columns */
	WIDEST_PADDED = 60,    /* where names stay whole, a longer one widens only its own row */
	MOST_COMPARED = 20000, /* rows whose shortened names are sure to differ */
	PROSE_WIDTH = 100,
	FACT_INDENT = 10,
	LARGE_SHARE = 25, /* percent */
};

#define PLAIN_AGAIN "\033[0m"

static const char *const tones[] = { [TONE_STRONG] = "\033[1m",
				     [TONE_ACCENT] = "\033[36m",
				     [TONE_CAUTION] = "\033[33m",
				     [TONE_ALERT] = "\033[1;31m" };

struct page {
	struct printer *printer;
	size_t width; /* SIZE_MAX if there is no limit */
	size_t edge;  /* where the terminal would break a line, or SIZE_MAX */
	bool color, has_no_pipe;
	size_t *widths;		   /* of the table being drawn, by column */
	struct short_names *names; /* likewise; the width is 0 where nothing is shortened by name */
	struct buffer scratch, cell;
};

/* Gives a tone to the text from `start` on. It ends with each line, as pagers expect. */
static void tint(const struct page *page, enum tone tone, size_t start, struct buffer *out)
{
	if (!page->color || !tone || out->len == start)
		return;
	SCOPED(free_ptr) char *text = xstrdup(buffer_str(out) + start);
	out->len = start;
	for (char *rest = text; rest && *rest;) {
		buffer_printf(out, "%s%s" PLAIN_AGAIN, tones[tone], strsep(&rest, "\n"));
		buffer_puts(out, rest ? "\n" : "");
	}
}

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
		size_t word = shorten_name(&page->cell, buffer_str(&page->scratch),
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

static void put_paragraph(struct page *page, const char *text, enum tone tone)
{
	size_t start = page->printer->text.len;
	put_wrapped(page, text, 0, 2);
	tint(page, tone, start, &page->printer->text);
}

/* Source follows its place after a gap, and is read from the left. A path or an instruction, which
 * begins with its offset, says most at its ends. */
static bool is_source(const char *text)
{
	text += strspn(text, " ");
	return *text != '+' && strstr(text, "  ");
}

/* Appends the cell's text, and returns its width. */
static size_t format_cell(struct cell cell, enum column_type type, size_t width, struct buffer *out)
{
	size_t start = out->len;
	if (cell.kind == CELL_TEXT)
		return width != SIZE_MAX && is_source(cell.text)
			       ? text_put_clipped(out, cell.text, width)
			       : text_put_shortened(out, cell.text, width);
	if (cell.kind == CELL_UNKNOWN) {
		buffer_puts(out, type == COLUMN_TEXT ? "[unknown]" : type == COLUMN_BAR ? "" : "-");
	} else if (type == COLUMN_BAR) {
		return text_put_bar(out, cell.number, MIN(width, BAR_WIDTH));
	} else if (type == COLUMN_SHARE) {
		text_put_share(out, cell.number);
	} else if (type == COLUMN_SECONDS) {
		buffer_puts(out, human_seconds(cell.number).text);
	} else if (type == COLUMN_BYTES) {
		buffer_puts(out, human_size(cell.integer).text);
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

static size_t measure_cell(const struct row_style *style, const struct shown_column *slot,
			   struct cell cell, struct buffer *out)
{
	enum column_type type = slot->column->type;
	const struct page *page = style->context;
	size_t width = type == COLUMN_BAR ? BAR_WIDTH : format_cell(cell, type, SIZE_MAX, out);
	return page->width == SIZE_MAX && type == COLUMN_TEXT && width > WIDEST_PADDED ? 0 : width;
}

static bool can_narrow(const struct table *table, size_t index)
{
	return left_aligned(&table->columns.at[index]) &&
	       !(index < 64 && table->kept_whole & BIT(index));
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
			if (can_narrow(table, i) && widths[i] > NARROWEST &&
			    (widest == SIZE_MAX || widths[i] > widths[widest]))
				widest = i;
		}
		if (total <= limit || widest == SIZE_MAX)
			return;
		widths[widest]--;
	}
}

static enum tone tone_of(struct cell cell, const struct table_column *column)
{
	bool is_heading = cell.kind == CELL_TEXT && cell.text == column->heading;
	bool is_large = column->type == COLUMN_PERCENT && cell.kind == CELL_NUMBER &&
			cell.number >= LARGE_SHARE;
	return is_heading || is_large	    ? TONE_STRONG
	       : column->type == COLUMN_BAR ? TONE_ACCENT
					    : cell.tone;
}

static size_t put_cell(const struct row_style *style, const struct shown_column *slot,
		       struct cell cell, struct buffer *out)
{
	const struct page *page = style->context;
	size_t start = out->len, room = page->widths[slot->index];
	buffer_fill(out, ' ', slot->first ? 0 : GAP);
	const struct short_names *names = &page->names[slot->index];
	size_t text = out->len,
	       width = cell.kind == CELL_TEXT && names->width
			       ? short_names_put(names, cell.text, out)
			       : format_cell(cell, slot->column->type,
					     page->width == SIZE_MAX ? SIZE_MAX : room, out);
	if (!width)
		out->len = text;
	if (page->color)
		tint(page, tone_of(cell, slot->column), text, out);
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

/* The width of the table with its texts as short as they may get. */
static size_t least_width(const struct table *table, const size_t *widths)
{
	size_t total = 0, longest = 0;
	for (size_t i = 0; i < table->columns.len; i++) {
		const struct table_column *column = &table->columns.at[i];
		if (!column->heading)
			continue;
		total += (total ? GAP : 0) +
			 (can_narrow(table, i) ? MIN(widths[i], NARROWEST) : widths[i]);
		if (column->type == COLUMN_TEXT && can_narrow(table, i))
			longest = MAX(longest, widths[i]);
	}
	return total + MIN(MAX(longest, NARROWEST), MAX(table->legible, LEGIBLE)) - NARROWEST;
}

/* The higher, the sooner a column gives way. */
enum rank { RANK_TEXT, RANK_PERCENT, RANK_FIGURE, RANK_BAR, RANK_COUNT };

static enum rank rank_of(const struct table_column *column)
{
	return column->type == COLUMN_TEXT	? RANK_TEXT
	       : column->type == COLUMN_PERCENT ? RANK_PERCENT
	       : column->type == COLUMN_BAR	? RANK_BAR
						: RANK_FIGURE;
}

/* Hides columns, from the right within a rank, until no line would wrap. One text and one number
 * always stay. */
static void shed_columns(struct table *table, const size_t *widths, size_t edge)
{
	while (least_width(table, widths) > edge) {
		struct table_column *last[RANK_COUNT] = { 0 };
		size_t counts[RANK_COUNT] = { 0 };
		vec_for_each(column, &table->columns) {
			if (column->heading) {
				last[rank_of(column)] = column;
				counts[rank_of(column)]++;
			}
		}
		struct table_column *victim = last[RANK_BAR];
		if (!victim && counts[RANK_PERCENT] + counts[RANK_FIGURE] > 1)
			victim = last[RANK_FIGURE] ?: last[RANK_PERCENT];
		if (!victim && counts[RANK_TEXT] > 1)
			victim = last[RANK_TEXT];
		if (!victim)
			return;
		victim->heading = NULL;
	}
}

static void name_hidden_columns(struct page *page, const struct table *whole,
				const struct table *shown)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	for (size_t i = 0; i < whole->columns.len; i++) {
		const char *heading = whole->columns.at[i].heading;
		if (heading && *heading && !shown->columns.at[i].heading)
			buffer_printf(&text, "%s%s", text.len ? ", " : "No room for ", heading);
	}
	if (!text.len)
		return;
	buffer_puts(&text, page->has_no_pipe ? ": widen the terminal."
					     : ": widen the terminal, or add '| less -S'.");
	put_paragraph(page, buffer_str(&text), TONE_CAUTION);
}

static void shorten_column(struct page *page, const struct table *table, size_t column)
{
	struct short_names *names = &page->names[column];
	names->width = page->widths[column];
	for (size_t row = 0; row < MIN(table->rows, MOST_COMPARED); row++) {
		struct cell cell = table_cell(table, row, column, &page->scratch);
		if (cell.kind == CELL_TEXT)
			short_names_add(names, cell.text);
	}
	short_names_settle(names);
}

static void put_rows(struct page *page, const struct table *whole)
{
	struct row_style style = { .put_cell = measure_cell,
				   .context = page,
				   .for_people = true,
				   .header = true,
				   .end = "\n" };
	/* A copy, whose columns can be hidden. */
	struct table copy = *whole, *table = &copy;
	SCOPED(free_ptr) struct table_column *columns = xcalloc(copy.columns.len, sizeof(*columns));
	copy.columns.at = memcpy(columns, whole->columns.at, copy.columns.len * sizeof(*columns));
	SCOPED(free_ptr) size_t *needed = rows_measure(table, &style);
	page->widths = xcalloc(copy.columns.len, sizeof(*page->widths));
	page->names = xcalloc(copy.columns.len, sizeof(*page->names));
	for (size_t i = 0; i < table->columns.len; i++)
		page->widths[i] = MIN(needed[i], page->width);
	shed_columns(table, page->widths, page->edge);
	fit(table, page->widths, page->width);
	/* Lines of code are no names, though they have brackets. */
	for (size_t i = 0; !table->legible && i < table->columns.len; i++)
		if (columns[i].heading && columns[i].type == COLUMN_TEXT &&
		    page->widths[i] < needed[i])
			shorten_column(page, table, i);
	style.put_cell = put_cell;
	rows_print(table, &style, page->printer);
	for (size_t i = 0; i < table->columns.len; i++)
		short_names_deinit(&page->names[i]);
	free(page->names);
	free(page->widths);
	name_hidden_columns(page, whole, table);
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
	struct buffer *out = &page->printer->text;
	size_t start = out->len;
	buffer_printf(out, "%-*s ", FACT_INDENT - 1, fact->heading);
	tint(page, TONE_ACCENT, start, out);
	start = out->len;
	put_wrapped(page, buffer_str(&text), MAX(FACT_INDENT, strlen(fact->heading) + 1),
		    FACT_INDENT);
	tint(page, fact->value.tone, start, out);
}

static void put_code(const char *code, struct buffer *out)
{
	SCOPED(free_ptr) char *text = xstrdup(code);
	buffer_putc(out, '\n');
	for (char *rest = text; rest && *rest;) {
		text_put_printable(out, strsep(&rest, "\n"));
		buffer_putc(out, '\n');
	}
}

void render_text(const struct document *document, struct text_options options,
		 struct printer *printer)
{
	struct page page = { .printer = printer,
			     .edge = options.width ?: SIZE_MAX,
			     .color = options.color,
			     .has_no_pipe = options.has_no_pipe };
	page.width = MIN(page.edge, document->width ?: SIZE_MAX);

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
			put_paragraph(&page, table->title, table->tone ?: TONE_STRONG);
		if (has_rows)
			put_rows(&page, table);
		vec_for_each(remark, &table->remarks)
			put_paragraph(&page, *remark, TONE_PLAIN);
		if (table->code)
			put_code(table->code, &printer->text);
	}
	buffer_deinit(&page.scratch);
	buffer_deinit(&page.cell);
}
