/* Draws a pane's rows, in as many columns as there is room for. */
#include <math.h>

#include "base/human.h"
#include "base/text/shorten.h"
#include "base/text/text.h"
#include "report/tui/screen.h"

enum { MARGIN = 1, BAR_WIDTH = 8, MIX_WIDTH = 10, NAME_WIDTH = 24, LEAST_NAME_WIDTH = 12 };

enum {
	ROWS_COMPARED = 200
}; /* on each side of those in view, whose names must not look like theirs */

#define TIER_COLUMNS (BIT(PANE_NAME) - BIT(PANE_TIERS))

static const struct {
	char letter[2];
	enum ink ink;
} tier_marks[TIER_UNKNOWN] = {
	[TIER_L1] = { "1", INK_PLAIN },		[TIER_LFB] = { "f", INK_PLAIN },
	[TIER_L2] = { "2", INK_ACCENT },	[TIER_L3] = { "3", INK_CAUTION },
	[TIER_RAM] = { "R", INK_ALERT },	[TIER_REMOTE_CACHE] = { "c", INK_ALERT },
	[TIER_REMOTE_RAM] = { "X", INK_ALERT }, [TIER_OTHER] = { "o", INK_CAUTION },
	[TIER_MISS] = { "m", INK_CAUTION },
};

/* Widths, each with the gap after it. What is left out has none. */
struct widths {
	size_t figures[PANE_NAME], bar, mix;
};

static void put_figure(const struct pane *pane, size_t row, enum pane_column column,
		       struct buffer *out)
{
	double figure = pane_figure(pane, row, column);
	if (isnan(figure))
		buffer_putc(out, '-');
	else if (column == PANE_OVERHEAD)
		buffer_printf(out, "%.2f%%", figure);
	else if (column == PANE_SAMPLES)
		buffer_puts(out, human_count(result_tally(pane->result, row).samples).text);
	else if (column == PANE_SECONDS)
		buffer_puts(out, human_seconds(figure).text);
	else if (column == PANE_FOOTPRINT)
		buffer_puts(out, human_size((uint64_t)figure).text);
	else if (column == PANE_MEAN)
		buffer_printf(out, "%.1f", figure);
	else
		text_put_share(out, figure);
}

static size_t width_of(const struct widths *widths)
{
	size_t width = MARGIN + widths->bar + widths->mix;
	for (size_t i = 0; i < PANE_NAME; i++)
		width += widths->figures[i];
	return width;
}

/* By the first rows alone, so that columns do not come and go as the user scrolls. */
static size_t wanted_name_width(struct pane *pane)
{
	enum { FIRST_ROWS = 16, LONG_NAME_WIDTH = 36 };
	size_t width = NAME_WIDTH;
	for (size_t i = 0; i < MIN(pane->shown.len, FIRST_ROWS); i++)
		width = MAX(width, strnlen(pane_label(pane, pane->shown.at[i]), LONG_NAME_WIDTH));
	return width;
}

static struct widths lay_out(struct pane *pane, struct area area)
{
	struct widths widths = { .bar = BAR_WIDTH + 1 };
	size_t wanted = wanted_name_width(pane);
	bool has_chains = pane->key == &keys[KEY_CALLERS] || pane->key == &keys[KEY_INLINE];
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	bits_for_each(column, pane->columns & ~BIT(PANE_NAME)) {
		/* A heading has room for the mark of the order, and a share for "100%". */
		size_t width = MAX(strlen(pane_heading(pane, column)) + 1, 4);
		for (size_t i = pane->top; i < MIN(pane->top + area.height, pane->shown.len); i++) {
			text.len = 0;
			put_figure(pane, pane->shown.at[i], column, &text);
			width = MAX(width, text.len);
		}
		widths.figures[column] = width + 1;
	}
	if (pane->columns & TIER_COLUMNS && width_of(&widths) + wanted > area.width) {
		bits_for_each(column, TIER_COLUMNS)
			widths.figures[column] = 0;
		widths.mix = MIX_WIDTH + 1;
	}
	const struct {
		size_t *width, name_width;
	} spare[] = { { &widths.bar, wanted },
		      { &widths.figures[PANE_SAMPLES],
			pane->columns & BIT(PANE_SECONDS) ? wanted : 0 },
		      { &widths.mix, has_chains ? wanted : NAME_WIDTH },
		      { &widths.figures[PANE_KERNEL], LEAST_NAME_WIDTH },
		      { &widths.figures[PANE_FOOTPRINT], LEAST_NAME_WIDTH },
		      { &widths.figures[PANE_MEAN], LEAST_NAME_WIDTH },
		      { &widths.figures[PANE_STALL], LEAST_NAME_WIDTH },
		      { &widths.figures[PANE_SAMPLES], LEAST_NAME_WIDTH } };
	for (size_t i = 0; i < ARRAY_LEN(spare); i++)
		if (width_of(&widths) + spare[i].name_width > area.width)
			*spare[i].width = 0;
	return widths;
}

/* Returns where the next column starts. */
static size_t draw_right(size_t y, size_t x, size_t width, enum ink ink, struct buffer *text)
{
	if (width)
		terminal_put(y, x + width - 1 - text->len, ink, buffer_str(text));
	text->len = 0;
	return x + width;
}

static const char *order_mark(const struct pane *pane, enum pane_column column)
{
	bool rises = (column == PANE_NAME) != pane->order.reversed;
	return column != pane->order.column ? "" : rises ? "^" : "v";
}

static void draw_headings(const struct pane *pane, const struct widths *widths, size_t y)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	size_t x = MARGIN;
	for (enum pane_column column = 0; column < PANE_NAME; column++) {
		buffer_printf(&text, "%s%s", order_mark(pane, column), pane_heading(pane, column));
		x = draw_right(y, x, widths->figures[column], INK_STRONG, &text);
		x += column == PANE_OVERHEAD ? widths->bar : 0;
	}
	terminal_put(y, x, INK_STRONG, widths->mix ? "Levels" : "");
	buffer_printf(&text, "%s%s", order_mark(pane, PANE_NAME), pane_heading(pane, PANE_NAME));
	terminal_put(y, x + widths->mix, INK_STRONG, buffer_str(&text));
}

static void draw_mix(const struct pane *pane, size_t row, size_t y, size_t x, bool chosen)
{
	double sum = 0;
	size_t drawn = 0;
	for (enum tier tier = 0; tier < TIER_UNKNOWN; tier++) {
		sum += pane_figure(pane, row, PANE_TIERS + tier);
		for (; (double)drawn + 0.5 <= sum * MIX_WIDTH / 100; drawn++)
			terminal_put(y, x + drawn, chosen ? INK_INVERSE : tier_marks[tier].ink,
				     tier_marks[tier].letter);
	}
}

static void draw_row(struct pane *pane, const struct widths *widths,
		     const struct short_names *names, struct area area, size_t place)
{
	size_t row = pane->shown.at[place], y = area.y + place - pane->top, x = MARGIN;
	bool chosen = place == pane->cursor;
	enum ink ink = chosen ? INK_INVERSE : INK_PLAIN;
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	draw_fitted(y, 0, area.width, ink, chosen ? ">" : "");
	for (enum pane_column column = 0; column < PANE_NAME; column++) {
		put_figure(pane, row, column, &text);
		x = draw_right(y, x, widths->figures[column], ink, &text);
		if (column == PANE_OVERHEAD && widths->bar) {
			text_put_bar(&text, fmax(pane_figure(pane, row, column), 0), BAR_WIDTH);
			terminal_put(y, x, INK_ACCENT, buffer_str(&text));
			text.len = 0;
			x += widths->bar;
		}
	}
	if (widths->mix)
		draw_mix(pane, row, y, x, chosen);
	x += widths->mix;
	short_names_put(names, pane_label(pane, row), &text);
	terminal_put(y, x, ink, buffer_str(&text));
}

void draw_rows(struct pane *pane, struct area area, bool headings)
{
	pane->top = scroll_to(pane->top, pane->cursor, pane->shown.len, area.height);
	struct widths widths = lay_out(pane, area);
	if (headings)
		draw_headings(pane, &widths, area.y - 1);
	SCOPED(short_names_deinit)
	struct short_names names = { .width = area.width - MIN(width_of(&widths), area.width) };
	size_t first = pane->top - MIN(pane->top, ROWS_COMPARED);
	for (size_t i = first; i < MIN(pane->top + area.height + ROWS_COMPARED, pane->shown.len);
	     i++)
		short_names_add(&names, pane_label(pane, pane->shown.at[i]));
	short_names_settle(&names);
	for (size_t i = pane->top; i < MIN(pane->top + area.height, pane->shown.len); i++)
		draw_row(pane, &widths, &names, area, i);
	if (!pane->shown.len && area.height)
		terminal_put(area.y, MARGIN, INK_PLAIN,
			     !pane_total(pane).samples ? "This event has no samples here."
			     : pane->search.len	       ? "No row matches."
						       : "No row reaches --percent-limit.");
}

void describe_chosen_levels(struct pane *pane, struct buffer *out)
{
	if (!pane->shown.len)
		return;
	size_t row = pane->shown.at[pane->cursor];
	bits_for_each(column, pane->columns & TIER_COLUMNS) {
		if (pane_figure(pane, row, column) > 0) {
			buffer_printf(out, "%s ", pane_heading(pane, column));
			put_figure(pane, row, column, out);
			buffer_puts(out, "  ");
		}
	}
}
