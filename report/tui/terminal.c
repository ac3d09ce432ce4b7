#include "report/tui/terminal.h"

struct error *terminal_absence(const char *view)
{
	return error_new(ERR_UNSUPPORTED,
			 "this memrep was built without ncursesw, which %s needs: "
			 "install libncurses-dev and build again",
			 view);
}

#if HAVE_NCURSES
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

#include "base/cli/progress.h"
#include "base/memory.h"
#include "base/text/text.h"

enum { ESCAPE_DELAY_MS = 50, FORM_FEED = 0x0c, DELETE = 0x7f };

static const struct {
	attr_t attributes;
	short color; /* 0 for none */
} inks[INK_COUNT] = {
	[INK_STRONG] = { A_BOLD, 0 },
	[INK_INVERSE] = { A_REVERSE, 0 },
	[INK_ACCENT] = { A_NORMAL, COLOR_CYAN },
	[INK_CAUTION] = { A_BOLD, COLOR_YELLOW },
	[INK_ALERT] = { A_BOLD, COLOR_RED },
};

static const struct {
	int code, press;
} presses[] = {
	{ KEY_UP, PRESS_UP },
	{ KEY_DOWN, PRESS_DOWN },
	{ KEY_LEFT, PRESS_LEFT },
	{ KEY_RIGHT, PRESS_RIGHT },
	{ KEY_PPAGE, PRESS_PAGE_UP },
	{ KEY_NPAGE, PRESS_PAGE_DOWN },
	{ KEY_HOME, PRESS_HOME },
	{ KEY_END, PRESS_END },
	{ KEY_ENTER, PRESS_ENTER },
	{ '\r', PRESS_ENTER },
	{ KEY_BACKSPACE, PRESS_BACKSPACE },
	{ '\b', PRESS_BACKSPACE },
	{ DELETE, PRESS_BACKSPACE },
};

static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGBUS };

/* There is one terminal, and a signal handler must reach it. */
static struct {
	SCREEN *screen;
	FILE *keyboard;
	bool color;
	struct termios modes;
	struct buffer farewell; /* what undoes ncurses's settings */
	struct sigaction before[ARRAY_LEN(endings)];
} tty;

struct error *terminal_check(const char *view, const char *instead)
{
	if (!isatty(STDOUT_FILENO))
		return error_new(ERR_UNSUPPORTED,
				 "%s needs a terminal, and stdout is not one: for text, %s", view,
				 instead);
	const char *name = getenv("TERM") ?: "";
	int status;
	if (!*name || setupterm(name, STDOUT_FILENO, &status) != OK)
		return error_new(
			ERR_UNSUPPORTED,
			"the terminal type '%s' is unknown: set TERM, for example to xterm", name);
	bool can_move = tigetstr("cup");
	del_curterm(cur_term);
	return can_move ? NULL
			: error_new(ERR_UNSUPPORTED,
				    "a terminal of type '%s' cannot move its cursor, which %s "
				    "needs: check TERM",
				    name, view);
}

/* A signal may come in the middle of a long query or of a call to ncurses, so this calls neither.
 */
static void restore(int fd)
{
	if (tcgetpgrp(fd) == getpgrp() || tcgetpgrp(fd) < 0) {
		ssize_t written UNUSED = write(fd, tty.farewell.data, tty.farewell.len);
		tcsetattr(fd, TCSANOW, &tty.modes);
	}
}

/* Another thread may still be drawing, so the terminal is first taken from it. */
static void restore_for_good(void *context UNUSED)
{
	int terminal = dup(STDOUT_FILENO);
	if (terminal >= 0)
		dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
	restore(terminal >= 0 ? terminal : STDOUT_FILENO);
}

static void restore_and_die(int number)
{
	restore(STDOUT_FILENO);
	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		sigaction(endings[i], &tty.before[i], NULL);
	raise(number);
}

static int add_to_farewell(int byte)
{
	buffer_putc(&tty.farewell, byte);
	return byte;
}

static void catch_endings(void)
{
	static const char *const undoing[] = { "sgr0", "op", "ll", "cnorm", "rmkx", "rmcup" };
	for (size_t i = 0; i < ARRAY_LEN(undoing); i++)
		if (tigetstr(undoing[i]))
			tputs(tigetstr(undoing[i]), 1, add_to_farewell);
	struct sigaction action = { .sa_handler = restore_and_die };
	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		if (tty.before[i].sa_handler != SIG_IGN)
			sigaction(endings[i], &action, NULL);
}

/* After Ctrl-Z, ncurses turns the cursor keys on again only when a new read starts. */
static void let_suspension_end_reads(void)
{
	struct sigaction action;
	sigaction(SIGTSTP, NULL, &action);
	action.sa_flags &= ~SA_RESTART;
	sigaction(SIGTSTP, &action, NULL);
}

static void release_keyboard(void)
{
	if (tty.keyboard != stdin)
		fclose(tty.keyboard);
}

struct error *terminal_open(bool color)
{
	tty.keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	if (!tty.keyboard)
		return error_system(errno,
				    "stdin is not a terminal, so keys must come from /dev/tty");
	progress_disable();
	tcgetattr(STDOUT_FILENO, &tty.modes);
	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		sigaction(endings[i], NULL, &tty.before[i]);
	memory_add_undo(restore_for_good, &tty);
	tty.screen = newterm(NULL, stdout, tty.keyboard);
	if (!tty.screen) {
		memory_remove_undo(&tty);
		release_keyboard();
		return error_new(ERR_UNSUPPORTED, "ncurses cannot use this terminal: check TERM");
	}
	catch_endings();
	let_suspension_end_reads();
	cbreak();
	noecho();
	keypad(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	tty.color = color && has_colors() && start_color() == OK && use_default_colors() == OK;
	for (int ink = 0; tty.color && ink < INK_COUNT; ink++)
		if (inks[ink].color)
			init_pair((short)ink, inks[ink].color, -1);
	return NULL;
}

void terminal_close(void)
{
	endwin();
	memory_remove_undo(&tty);
	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		sigaction(endings[i], &tty.before[i], NULL);
	delscreen(tty.screen);
	release_keyboard();
	buffer_deinit(&tty.farewell);
}

struct terminal_size terminal_begin(void)
{
	erase();
	return (struct terminal_size){ COLS, LINES };
}

void terminal_put(size_t y, size_t x, enum ink ink, const char *text)
{
	if (move((int)y, (int)x) == ERR)
		return;
	attr_set(inks[ink].attributes, tty.color && inks[ink].color ? ink : 0, NULL);
	bool unicode = text_locale_is_utf8();
	uint32_t character;
	for (size_t len; *text && (len = text_decode(text, &character)); text += len) {
		size_t width = text_character_width(character);
		x += width;
		if (x > (size_t)COLS)
			break;
		if (len == 1 || (unicode && wcwidth((wchar_t)character) >= 0))
			addnwstr(&(wchar_t){ (wchar_t)character }, 1);
		else
			addnstr("??", (int)width);
	}
}

void terminal_show(void)
{
	refresh();
}

void terminal_distrust(void)
{
	clearok(curscr, TRUE);
}

int terminal_read(int most_ms)
{
	timeout(most_ms);
	errno = 0;
	int code = getch(), errnum = errno;
	if (code == ERR && (errnum == EIO || !isatty(fileno(tty.keyboard))))
		return PRESS_HANGUP;
	if (code == ERR)
		return errnum == EINTR ? PRESS_NOTHING : PRESS_TIMEOUT;
	if (code == FORM_FEED)
		terminal_distrust();
	for (size_t i = 0; i < ARRAY_LEN(presses); i++)
		if (presses[i].code == code)
			return presses[i].press;
	return code >= KEY_MIN || code == FORM_FEED ? PRESS_NOTHING : code;
}

#endif
