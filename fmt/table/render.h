/* Draws a document as text for people, or as CSV or JSON for scripts. */
#pragma once

#include "base/error.h"
#include "base/notes.h"
#include "fmt/table/document.h"

/* In the order of --format's choices. */
enum output_format { FORMAT_TABLE, FORMAT_CSV, FORMAT_JSON };

/* In the order of --color's choices. */
enum color_choice { COLOR_AUTO, COLOR_ALWAYS, COLOR_NEVER };

/* The zero value is plain text for a file or a pipe. */
struct text_options {
	size_t width; /* of the terminal; 0 if there is none */
	bool color;
	bool has_no_pipe; /* the reader cannot send it through one */
};

/* Asks the descriptor, NO_COLOR and TERM. */
struct text_options text_options_for(int fd, enum color_choice color);

/* As a printer's descriptor: all of the text stays in its buffer. */
enum { PRINTER_IN_MEMORY = -1 };

/* Text on its way to a descriptor. After a failed write, the rest is dropped. */
struct printer {
	int fd;
	struct buffer text;
	struct error *err;
};

/* Writes `text` after what is waiting. False if writing has failed. */
bool printer_put(struct printer *printer, const struct buffer *text);

/* JSON includes the notes, as they are after the last row. */
struct error *render(const struct document *document, enum output_format format,
		     struct text_options text, const struct notes *notes, int fd);
void render_to(const struct document *document, enum output_format format, struct text_options text,
	       const struct notes *notes, struct printer *printer);

void render_text(const struct document *document, struct text_options options,
		 struct printer *printer);
void render_csv(const struct document *document, struct printer *printer);
void render_json(const struct document *document, const struct notes *notes,
		 struct printer *printer);

/* A cell that holds a number, as scripts get it. */
void put_plain_number(struct cell cell, enum column_type type, struct buffer *out);
/* With the quotes that the format needs. */
void put_csv_text(const char *text, struct buffer *out);
void put_json_text(const char *text, struct buffer *out);
