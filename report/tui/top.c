/* The terminal browser on a trace that grows.
 *
 * A second thread reads the trace, and once a second makes new panes of its window. It takes the
 * lock only to add to the binaries and to change panes, so keys never wait for samples to be read
 * or for symbols. */
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#include "base/text/text.h"
#include "fmt/trace/outcome.h"
#include "report/app/selection.h"
#include "report/live/feed.h"
#include "report/live/picture.h"
#include "report/tui/screen.h"

#if HAVE_NCURSES
enum { REFRESH_NS = 1000 * 1000 * 1000, LOOK_MS = 100, QUIET_SECONDS = 3 };

struct top {
	struct query start;
	/* The reading thread's. */
	struct feed feed;
	struct picture_source source;
	uint64_t chunks_shown;

	pthread_mutex_t lock; /* for what follows */
	struct screen screen;
	struct live live;
	struct picture *picture;
	bool changed;
	struct error *failure;
	_Atomic bool quits;
};

static bool is_frozen(const struct top *top)
{
	return top->live.paused || top->screen.mode == MODE_PAGE;
}

static void describe_end(const struct feed *feed, struct live *live)
{
	const struct sideband *sideband = &feed->window.sideband;
	const struct outcome *end = outcome_ending(sideband);
	if (feed->failure)
		buffer_puts(&live->news, feed->failure->message);
	else if (end && end->kind != OUTCOME_DETACHED)
		buffer_puts(&live->news, outcome_describe(sideband).text);
	else
		buffer_puts(&live->news, feed_target_has_ended(feed) ? "the target has ended"
								     : "the recording has ended");
}

static void copy_text(struct buffer *to, const struct buffer *from)
{
	to->len = 0;
	buffer_put(to, from->data, from->len);
}

static void describe_feed(struct top *top)
{
	const struct feed *feed = &top->feed;
	struct live *live = &top->live;
	uint64_t quiet = (monotonic_ns() - feed->sampled_at) / 1000000000;
	live->ended = feed_is_over(feed);
	live->failed = feed->failure;
	live->news.len = 0;
	if (live->ended)
		describe_end(feed, live);
	else if (feed->is_behind)
		buffer_puts(&live->news, "catching up with the file");
	else if (quiet >= QUIET_SECONDS)
		buffer_printf(&live->news, "no new samples for %ju s", (uintmax_t)quiet);
	live->note_count = feed->recorder.note_count;
	copy_text(&live->notes, &feed->recorder.notes);
	copy_text(&live->output, &feed->recorder.output);
	top->changed = true;
}

/* Leaves the old panes and picture in the place of the new ones. */
static void show(struct top *top, struct browser *browser, struct picture **picture)
{
	struct picture *old = top->picture;
	screen_renew(&top->screen, browser);
	top->picture = *picture;
	*picture = old;
	top->live.span = window_span(&top->feed.window);
	top->live.is_whole = !top->feed.window.has_slid;
	top->live.symbol_notes = &top->picture->cache->notes;
	top->chunks_shown = top->feed.stream.chunks;
}

/* Called and returns with the lock held. The user may zoom meanwhile, and then it starts again. */
static struct error *make_panes(struct top *top, struct picture *picture, struct browser *out)
{
	for (;;) {
		SCOPED(route_deinit) struct route route = browser_route(&top->screen.browser);
		pthread_mutex_unlock(&top->lock);
		struct error *err = browser_init_at(out, &picture->app, &top->start, &route);
		pthread_mutex_lock(&top->lock);
		if (err || top->quits || route.turns == top->screen.browser.turns)
			return err;
		browser_deinit(out);
	}
}

static struct error *take_picture(struct top *top)
{
	struct picture *picture;
	struct error *err = picture_create(&top->source, &top->feed.window,
					   buffer_str(&top->feed.name), &picture);
	if (!err) {
		pthread_mutex_lock(&top->lock);
		picture_attach(picture, &top->source);
		pthread_mutex_unlock(&top->lock);
		err = picture_prepare(picture);
	}
	struct browser browser = { 0 };
	pthread_mutex_lock(&top->lock);
	err = err ?: make_panes(top, picture, &browser);
	bool shows = !err && !top->quits && !is_frozen(top);
	if (shows)
		show(top, &browser, &picture);
	browser_deinit(&browser);
	picture_destroy(picture);
	if (shows)
		picture_tidy(top->picture);
	pthread_mutex_unlock(&top->lock);
	malloc_trim(0); /* or it would keep what the busiest second took */
	return err;
}

static struct error *refresh(struct top *top)
{
	pthread_mutex_lock(&top->lock);
	bool frozen = is_frozen(top);
	pthread_mutex_unlock(&top->lock);
	if (!frozen && top->chunks_shown != top->feed.stream.chunks)
		TRY(take_picture(top));
	pthread_mutex_lock(&top->lock);
	describe_feed(top);
	pthread_mutex_unlock(&top->lock);
	return NULL;
}

static void *follow(void *context)
{
	struct top *top = context;
	struct feed *feed = &top->feed;
	struct error *err = NULL;
	for (uint64_t due = monotonic_ns() + REFRESH_NS; !err && !top->quits;) {
		bool was_over = feed_is_over(feed), was_empty = !feed->window.samples_seen;
		feed_read(feed, LOOK_MS);
		uint64_t began = monotonic_ns();
		if (began < due && was_over == feed_is_over(feed) &&
		    was_empty == !feed->window.samples_seen)
			continue;
		err = refresh(top);
		/* However slow a refresh is, there is time left to read. */
		due = MAX(began + REFRESH_NS, monotonic_ns() + REFRESH_NS / 2);
	}
	pthread_mutex_lock(&top->lock);
	top->failure = err;
	pthread_mutex_unlock(&top->lock);
	return NULL;
}

/* The terminal's signals must interrupt the wait for a key. */
static struct error *start_following(struct top *top, pthread_t *thread)
{
	sigset_t blocked, before;
	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGSEGV);
	pthread_sigmask(SIG_BLOCK, &blocked, &before);
	int errnum = pthread_create(thread, NULL, follow, top);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return errnum ? error_system(errnum, "cannot start a thread, for want of memory or of "
					     "processes (see ulimit -v and -u)")
		      : NULL;
}

static struct error *take_keys(struct top *top)
{
	/* What writes to a pipe of the user's may write to the terminal too. */
	bool shares_terminal = !top->feed.is_file && !top->feed.is_ours;
	pthread_t thread;
	TRY(start_following(top, &thread));
	struct error *err = NULL;
	pthread_mutex_lock(&top->lock);
	for (int press = PRESS_NOTHING; !err && !top->failure && !top->screen.done;) {
		if (top->changed && shares_terminal)
			terminal_distrust();
		if (top->changed || press != PRESS_TIMEOUT)
			screen_draw(&top->screen, NULL);
		top->changed = false;
		pthread_mutex_unlock(&top->lock);
		press = terminal_read(LOOK_MS);
		pthread_mutex_lock(&top->lock);
		err = screen_press(&top->screen, press);
	}
	top->quits = true;
	pthread_mutex_unlock(&top->lock);
	pthread_join(thread, NULL);
	return error_first(err, top->failure);
}

/* The screen is left alone until then, for errors and for whatever asks for a password. */
static void await_start(struct feed *feed)
{
	uint64_t tell_at = monotonic_ns() + 2 * (uint64_t)REFRESH_NS;
	while (!feed_is_over(feed) && !feed->window.sideband.events.len) {
		feed_read(feed, LOOK_MS);
		if (monotonic_ns() < tell_at)
			continue;
		text_message("memrep", "waiting for the trace to begin");
		tell_at = UINT64_MAX;
	}
}

/* A memrec that failed may have said more than its last words. */
static struct error *take_failure(struct feed *feed, struct notes *notes)
{
	struct error *err = feed->failure;
	feed->failure = NULL;
	char *rest = (char *)buffer_str(&feed->recorder.notes);
	for (const char *line; err && (line = strsep(&rest, "\n"));)
		if (*line && !str_ends(err->message, line))
			notes_add(notes, "memrec: %s", line);
	return err;
}

static struct error *watch(struct top *top, struct app *app)
{
	await_start(&top->feed);
	if (top->feed.failure && !top->feed.window.samples_seen)
		return take_failure(&top->feed, app->notes);
	top->screen.live = &top->live;
	TRY(refresh(top));
	TRY(terminal_open(text_options_for(STDOUT_FILENO, app->settings->color).color));
	struct error *err = take_keys(top);
	terminal_close();
	return error_first(err, take_failure(&top->feed, app->notes));
}

static void top_deinit(struct top *top)
{
	feed_deinit(&top->feed);
	screen_deinit(&top->screen);
	picture_destroy(top->picture);
	picture_source_deinit(&top->source);
	buffer_deinit(&top->live.news);
	buffer_deinit(&top->live.notes);
	buffer_deinit(&top->live.output);
}

static struct error *run(struct app *app, struct document *document UNUSED)
{
	struct settings settings = *app->settings;
	struct selection selection;
	TRY(selection_parse(settings.sort, NULL, &selection));
	TRY(recorder_check_usage(&settings));
	/* They say whom to record, which takes in children. */
	if (recorder_is_wanted(&settings))
		settings.filter.pids.len = settings.filter.tids.len = settings.filter.cpus.len = 0;
	SCOPED(filter_deinit) struct filter checked = { 0 };
	TRY(filter_parse(&settings.filter, &checked));
	TRY(terminal_check("top", "record with memrec, and then use 'memrep --sort=sym'"));

	SCOPED(top_deinit)
	struct top top = { selection.query, .source.settings = &settings,
			   .lock = PTHREAD_MUTEX_INITIALIZER };
	bool grows = false;
	TRY(feed_open(&top.feed, app->settings, &grows));
	if (grows)
		return watch(&top, app);
	top.live.ended = top.live.is_whole = true;
	buffer_puts(&top.live.news, "the trace was finished already");
	return screen_browse(app, &selection.query, &top.live);
}
#else
static struct error *run(struct app *app UNUSED, struct document *document UNUSED)
{
	return terminal_absence("top");
}
#endif

const struct view top_view = {
	.name = "top",
	.operands = "[-- COMMAND...]",
	.takes_command = true,
	.help = "browse the last seconds live: of -p PID, -a, a command, or a trace that -i names "
		"and memrec still writes",
	.options = "sort,percent-limit,fields,call-graph,all-cpus,source,heap,window",
	.run = run,
};
