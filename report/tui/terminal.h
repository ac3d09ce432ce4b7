/* The terminal as a grid of cells and a source of keys. This is all that knows of ncurses.
 *
 * While it is open, the signals that end the program first put the terminal back as it was. */
#pragma once

#include "base/error.h"

/* Keys that are not bytes. */
enum {
	PRESS_ENTER = '\n',
	PRESS_ESCAPE = 0x1b,
	PRESS_UP = 0x100,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
	PRESS_BACKSPACE,
	PRESS_NOTHING, /* a resize, or a key without a meaning */
	PRESS_TIMEOUT,
	PRESS_HANGUP, /* no more will come */
};

enum ink { INK_PLAIN, INK_STRONG, INK_INVERSE, INK_ACCENT, INK_CAUTION, INK_ALERT, INK_COUNT };

struct terminal_size {
	size_t width, height;
};

/* Says why terminal_open() would fail, without touching the screen. `instead` is a way to do
 * without the view. */
struct error *terminal_check(const char *view, const char *instead);
/* The only one of these in a build without ncurses. */
ERROR_MAKER struct error *terminal_absence(const char *view);
struct error *terminal_open(bool color);
void terminal_close(void);

/* Starts a blank frame. */
struct terminal_size terminal_begin(void);
/* `text` comes from text_put_printable(). What lies outside the screen is left out, and what the
 * locale cannot show becomes question marks. */
void terminal_put(size_t y, size_t x, enum ink ink, const char *text);
void terminal_show(void);
/* Has the next frame drawn in full, as something else may have written to the screen. */
void terminal_distrust(void);
/* Waits for a byte or a PRESS_ code: for ever if `most_ms` is negative. */
int terminal_read(int most_ms);
