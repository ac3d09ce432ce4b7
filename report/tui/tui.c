/* The terminal browser. */
#include <unistd.h>

#include "report/app/selection.h"
#include "report/tui/screen.h"

#if HAVE_NCURSES
void screen_deinit(struct screen *screen)
{
	browser_deinit(&screen->browser);
	buffer_deinit(&screen->menu.typed);
	vec_deinit(&screen->menu.keys);
	while (screen->pages.len)
		screen_close_page(screen);
	vec_deinit(&screen->pages);
	screen_forget_advice(screen);
}

struct error *screen_browse(struct app *app, const struct query *start, struct live *live)
{
	TRY(app_open(app));
	SCOPED(screen_deinit) struct screen screen = { .live = live };
	TRY(browser_init(&screen.browser, app, start));
	TRY(terminal_open(text_options_for(STDOUT_FILENO, app->settings->color).color));
	struct error *err = NULL;
	while (!err && !screen.done) {
		screen_draw(&screen, NULL);
		err = screen_press(&screen, terminal_read(-1));
	}
	terminal_close();
	return err;
}

static struct error *run(struct app *app, struct document *document UNUSED)
{
	struct selection selection;
	TRY(selection_parse(app->settings->sort, NULL, &selection));
	TRY(terminal_check("tui", "use 'memrep --sort=mem,sym'"));
	return screen_browse(app, &selection.query, NULL);
}
#else
static struct error *run(struct app *app UNUSED, struct document *document UNUSED)
{
	return terminal_absence("tui");
}
#endif

const struct view tui_view = {
	.name = "tui",
	.help = "browse in the terminal, from levels to functions, data and source",
	.options = "sort,percent-limit",
	.run = run,
};
