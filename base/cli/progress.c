#include "base/cli/progress.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/parse.h"

enum { MILLISECOND = 1000000, DELAY_MS = 500, REDRAW_MS = 100, BAR_WIDTH = 30, LINE_BYTES = 80 };

/* There is one terminal, so this much is global. */
static bool enabled;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t next_draw_ns;
static atomic_size_t columns_drawn;

static void put(const char *text, size_t len)
{
	ssize_t written UNUSED = write(STDERR_FILENO, text, len);
}

/* With spaces, which every terminal understands. Safe in a signal handler. */
static void erase(void)
{
	size_t columns = atomic_exchange(&columns_drawn, 0);
	char blank[LINE_BYTES + 2];
	memset(blank, ' ', sizeof(blank));
	blank[0] = blank[columns + 1] = '\r';
	if (columns)
		put(blank, columns + 2);
}

static void erase_and_die(int number)
{
	erase();
	raise(number);
}

/* It keeps the lock, so that no other thread draws again. */
static void erase_for_good(void *context UNUSED)
{
	pthread_mutex_lock(&lock);
	erase();
}

void progress_enable(void)
{
	enabled = isatty(STDERR_FILENO);
	if (!enabled)
		return;
	memory_add_undo(erase_for_good, &enabled);
	const char *setting = getenv("MEMREP_PROGRESS_DELAY");
	uint64_t delay;
	if (!setting || !parse_u64(setting, &delay))
		delay = DELAY_MS;
	next_draw_ns = monotonic_ns() + MIN(delay, UINT32_MAX) * MILLISECOND;

	static const int endings[] = { SIGINT, SIGTERM, SIGPIPE };
	const struct sigaction action = { .sa_handler = erase_and_die, .sa_flags = SA_RESETHAND };
	for (size_t i = 0; i < ARRAY_LEN(endings); i++) {
		struct sigaction before;
		if (sigaction(endings[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
			sigaction(endings[i], &action, NULL);
	}
}

void progress_disable(void)
{
	enabled = false;
}

static void draw(const struct progress *progress, uint64_t done)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	if (foreground > 0 && foreground != getpgrp())
		return;
	double share = done < progress->total ? (double)done / (double)progress->total : 1;
	char bar[BAR_WIDTH + 1] = { 0 }, line[LINE_BYTES];
	memset(bar, '#', (size_t)(share * BAR_WIDTH));
	snprintf(line, sizeof(line), "\r%.30s %3d%% [%-*s]", progress->label, (int)(share * 100),
		 BAR_WIDTH, bar);
	/* A line that wrapped could not be erased. */
	size_t len = strlen(line);
	struct winsize terminal;
	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col)
		len = MIN(len, terminal.ws_col);
	if (len - 1 < columns_drawn)
		erase();
	columns_drawn = len - 1;
	put(line, len);
}

static void show(const struct progress *progress)
{
	uint64_t now = monotonic_ns();
	if (now < next_draw_ns || pthread_mutex_trylock(&lock))
		return;
	next_draw_ns = now + (uint64_t)REDRAW_MS * MILLISECOND;
	draw(progress, __atomic_load_n(&progress->done, __ATOMIC_RELAXED));
	pthread_mutex_unlock(&lock);
}

void progress_add(struct progress *progress, uint64_t more)
{
	if (!enabled || !progress->label)
		return;
	__atomic_add_fetch(&progress->done, more, __ATOMIC_RELAXED);
	show(progress);
}

void progress_reach(struct progress *progress, uint64_t done)
{
	__atomic_store_n(&progress->done, done, __ATOMIC_RELAXED);
	progress_add(progress, 0);
}

void progress_end(struct progress *progress UNUSED)
{
	if (!columns_drawn)
		return;
	pthread_mutex_lock(&lock);
	erase();
	next_draw_ns = 0; /* so that the next piece of work takes over without a gap */
	pthread_mutex_unlock(&lock);
}
