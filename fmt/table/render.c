#include "fmt/table/render.h"

#include <math.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"

enum { WRITE_BYTES = 1 << 16 };

struct text_options text_options_for(int fd, enum color_choice color)
{
	struct winsize terminal;
	bool suits = isatty(fd) && !*(getenv("NO_COLOR") ?: "") &&
		     !str_eq(getenv("TERM") ?: "dumb", "dumb");
	return (struct text_options){
		.width = ioctl(fd, TIOCGWINSZ, &terminal) ? 0 : terminal.ws_col,
		.color = color == COLOR_AUTO ? suits : color == COLOR_ALWAYS
	};
}

static void write_text(struct printer *printer, const struct buffer *text)
{
	if (!printer->err)
		printer->err =
			error_wrap(file_write(printer->fd, text->data, text->len), "the output");
}

static void flush(struct printer *printer)
{
	write_text(printer, &printer->text);
	printer->text.len = 0;
}

bool printer_put(struct printer *printer, const struct buffer *text)
{
	if (printer->fd == PRINTER_IN_MEMORY || printer->text.len + text->len < WRITE_BYTES) {
		buffer_put(&printer->text, text->data, text->len);
	} else {
		flush(printer);
		write_text(printer, text);
	}
	return !printer->err;
}

void render_to(const struct document *document, enum output_format format, struct text_options text,
	       const struct notes *notes, struct printer *printer)
{
	if (format == FORMAT_CSV)
		render_csv(document, printer);
	else if (format == FORMAT_JSON)
		render_json(document, notes, printer);
	else
		render_text(document, text, printer);
}

struct error *render(const struct document *document, enum output_format format,
		     struct text_options text, const struct notes *notes, int fd)
{
	struct printer printer = { .fd = fd };
	render_to(document, format, text, notes, &printer);
	flush(&printer);
	buffer_deinit(&printer.text);
	return printer.err;
}

void put_plain_number(struct cell cell, enum column_type type, struct buffer *out)
{
	type = type == COLUMN_SECONDS ? COLUMN_REAL : type;
	if (cell.kind == CELL_INTEGER) {
		buffer_put_decimal(out, cell.integer);
	} else if (type == COLUMN_REAL && cell.number != rint(cell.number)) {
		/* Twelve digits hide the rounding of the arithmetic. Scripts get no exponent. */
		int decimals = 11 - (int)floor(log10(fabs(cell.number)));
		buffer_printf(out, "%.*f", MAX(decimals, 1), cell.number);
		while (out->data[out->len - 1] == '0')
			out->len--;
		out->len -= out->data[out->len - 1] == '.';
	} else if (type == COLUMN_REAL || type == COLUMN_INTEGER || fabs(cell.number) >= 1e15) {
		buffer_printf(out, "%.0f", cell.number + 0.0); /* which turns -0 into 0 */
	} else {
		/* By hand, as printf would take most of a large report's time. */
		uint64_t hundredths = llround(fabs(cell.number) * 100);
		if (cell.number < 0 && hundredths)
			buffer_putc(out, '-');
		buffer_put_decimal(out, hundredths / 100);
		buffer_put(out, (char[]){ '.', '0' + hundredths / 10 % 10, '0' + hundredths % 10 },
			   3);
	}
}
