/* The terminal browser. */
#include <unistd.h>

#include "report/app/selection.h"
#include "report/tui/screen.h"

#if HAVE_NCURSES
static void screen_deinit(struct screen *screen)
{
	browser_deinit(&screen->browser);
	buffer_deinit(&screen->menu.typed);
	vec_deinit(&screen->menu.keys);
	for (size_t i = 0; i < PAGE_KINDS; i++)
		document_deinit(&screen->pages[i]);
}

static struct error *run(struct app *app, struct document *document UNUSED)
{
	const struct settings *settings = app->settings;
	struct selection selection;
	TRY(selection_parse(settings->sort, NULL, &selection));
	TRY(terminal_check());
	TRY(app_open(app));

	SCOPED(screen_deinit) struct screen screen = { 0 };
	TRY(browser_init(&screen.browser, app, &selection.query));
	TRY(terminal_open(text_options_for(STDOUT_FILENO, settings->color).color));
	struct error *err = NULL;
	while (!err && !screen.done) {
		screen_draw(&screen, NULL);
		err = screen_press(&screen, terminal_read());
	}
	terminal_close();
	return err;
}
#else
static struct error *run(struct app *app UNUSED, struct document *document UNUSED)
{
	return error_new(ERR_UNSUPPORTED,
			 "this memrep was built without ncursesw, which tui needs: "
			 "install libncurses-dev and build again");
}
#endif

const struct view tui_view = {
	.name = "tui",
	.help = "browse in the terminal, from levels to functions, lines and data",
	.options = "sort,percent-limit",
	.run = run,
};
