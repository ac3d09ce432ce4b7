/* What a view produces and a renderer draws: some facts about where the numbers came from, and then
 * tables.
 *
 * A table either stores its cells or produces each row on demand, so that a report of a million
 * rows makes no strings but the ones being printed. A document owns its tables, and copies the
 * texts given to it unless said otherwise. The zero value is an empty document. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/vec.h"

enum column_type {
	COLUMN_TEXT,
	COLUMN_INTEGER,
	COLUMN_DECIMAL, /* two decimals */
	COLUMN_REAL,	/* as many digits as it needs; or text that is aligned like a number */
	COLUMN_PERCENT, /* two decimals, and a sign for people */
	COLUMN_SHARE,	/* a percentage that people see rounded */
	COLUMN_BAR,	/* a percentage that people see as a bar */
	COLUMN_SECONDS, /* people see milliseconds, or three digits of less */
	COLUMN_BYTES,	/* an integer that people see with a unit */
};

/* The strings are not copied. */
struct table_column {
	const char *name;    /* in CSV and JSON; NULL hides it there */
	const char *heading; /* for people; NULL hides it from them */
	enum column_type type;
};

/* What stands out where there is colour. */
enum tone { TONE_PLAIN, TONE_STRONG, TONE_ACCENT, TONE_CAUTION, TONE_ALERT };

struct cell {
	enum { CELL_UNKNOWN, CELL_TEXT, CELL_INTEGER, CELL_NUMBER } kind;
	enum tone tone;
	union {
		const char *text; /* any bytes: the renderer makes them safe */
		uint64_t integer;
		double number;
	};
};

static inline struct cell cell_unknown(void)
{
	return (struct cell){ .kind = CELL_UNKNOWN };
}

static inline struct cell cell_text(const char *text)
{
	return text ? (struct cell){ .kind = CELL_TEXT, .text = text } : cell_unknown();
}

/* For strings in which "" means unknown. */
static inline struct cell cell_text_if_any(const char *text)
{
	return cell_text(text && *text ? text : NULL);
}

static inline struct cell cell_integer(uint64_t integer)
{
	return (struct cell){ .kind = CELL_INTEGER, .integer = integer };
}

/* NAN and the infinities are unknown. */
static inline struct cell cell_number(double number)
{
	return __builtin_isfinite(number) ? (struct cell){ .kind = CELL_NUMBER, .number = number }
					  : cell_unknown();
}

/* One or two of a row's words, which alone decide a column's cell. A count of 0 promises nothing.
 */
struct word_span {
	size_t first, count;
};

struct table {
	/* CSV shows the tables called "rows", and JSON each name as an array. Neighbours of one
	 * name have the same columns, and scripts see them as one table. NULL: for people only. */
	const char *name;
	const char *title;
	enum tone tone;	  /* of the title, if it is to be more than strong */
	str_vec remarks;  /* sentences that people see below it */
	const char *code; /* lines below those, never wrapped or shortened; not copied */
	VEC(struct table_column) columns;
	size_t rows;
	size_t legible;	     /* the width that its longest text needs, if more than a name's */
	uint64_t kept_whole; /* BIT() of each column whose texts differ only in the middle */

	/* A produced cell's text may be built in `scratch`, which is empty at each call. */
	struct cell (*produce)(void *context, size_t row, size_t column, struct buffer *scratch);
	/* Optional: the numbers that a row is made from, so that a cell need be drawn only once. */
	const uint64_t *(*row_words)(void *context, size_t row);
	const struct word_span *made_from; /* by column */
	/* Optional: lists rows that have each column's widest cell among them, or fails. */
	bool (*widest_rows)(void *context, u64_vec *rows);
	void *context;
	size_t jobs; /* how many threads may call those functions at once; 0 is one */
	VEC(struct cell) stored;
};

struct fact {
	const char *name, *heading; /* either may be NULL, to hide it from scripts or from people */
	struct cell value;
};

struct owned {
	void (*release)(void *thing);
	void *thing;
};

struct document {
	VEC(struct fact) facts;
	VEC(struct table *) tables;
	size_t width;	/* the most columns that text should take; 0 leaves that to the terminal */
	bool continues; /* it adds rows to one already drawn, so CSV has no header */
	struct arena arena;
	VEC(struct owned) owned;
};

void document_deinit(struct document *document);
/* Hands over something that the tables borrow from, to be released with the document. */
void document_own(struct document *document, void (*release)(void *thing), void *thing);
void document_add_fact(struct document *document, const char *name, const char *heading,
		       struct cell value);
/* `title` may be NULL. */
struct table *document_add_table(struct document *document, const char *name, const char *title);

void table_add_column(struct table *table, const char *name, const char *heading,
		      enum column_type type);
void table_add_columns(struct table *table, const struct table_column *columns, size_t count);
/* Stores a row of one cell for each column. */
void table_add_row(struct document *document, struct table *table, const struct cell *cells);
void table_add_remark(struct document *document, struct table *table, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* Valid until the next call with the same `scratch`. */
struct cell table_cell(const struct table *table, size_t row, size_t column,
		       struct buffer *scratch);
