#include "report/live/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/rowmap.h"
#include "report/app/app.h"

enum {
	READ_BYTES = 1 << 18,
	USUAL_WINDOW_SECONDS = 10,
	LONGEST_WINDOW_SECONDS = 1 << 30,
	SEARCH_NS = 2000 * 1000 * 1000
};

static struct error *open_input(struct feed *feed, const struct settings *settings, bool *grows)
{
	const char *path = settings->inputs.len ? settings->inputs.at[0] : NULL;
	struct error *err = path ? NULL : default_input(&path);
	if (err) {
		error_free(err);
		return error_new(ERR_USAGE, "top needs something to watch: -p PID, -a, a command "
					    "after --, or -i FILE");
	}
	bool is_stdin = str_eq(path, "-");
	buffer_puts(&feed->name, is_stdin ? "stdin" : path);
	feed->fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			    : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat status;
	if (feed->fd < 0 || fstat(feed->fd, &status) < 0)
		return error_system(errno, "cannot open %s", buffer_str(&feed->name));
	feed->is_file = S_ISREG(status.st_mode);
	*grows = S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
	return feed->is_file ? error_wrap(native_is_unfinished(feed->fd, status.st_size, grows),
					  "%s", buffer_str(&feed->name))
			     : NULL;
}

struct error *feed_open(struct feed *feed, const struct settings *settings, bool *grows)
{
	*feed = (struct feed){ .fd = -1, .recorder = RECORDER_NONE, .sampled_at = monotonic_ns() };
	uint64_t seconds = settings->top.window ?: USUAL_WINDOW_SECONDS;
	TRY(window_init(&feed->window, MIN(seconds, LONGEST_WINDOW_SECONDS) * 1000000000));
	if (!recorder_is_wanted(settings))
		return open_input(feed, settings, grows);
	*grows = feed->is_ours = true;
	recorder_put_target(settings, &feed->name);
	return recorder_start(&feed->recorder, settings, &feed->fd);
}

void feed_deinit(struct feed *feed)
{
	close_fd(&feed->fd);
	recorder_deinit(&feed->recorder);
	buffer_deinit(&feed->name);
	chunk_stream_deinit(&feed->stream);
	window_deinit(&feed->window);
	error_free(feed->failure);
}

static struct error *take_chunks(struct feed *feed)
{
	while (!feed->window.ended) {
		struct chunk chunk;
		struct cursor body;
		TRY(chunk_stream_next(&feed->stream, &chunk, &body));
		if (!body.data)
			break;
		TRY(window_add(&feed->window, &chunk, body));
		if (chunk.kind == CHUNK_SAMPLES)
			feed->sampled_at = monotonic_ns();
	}
	if (feed->stream.damaged_bytes)
		notes_add_loss(&feed->window.notes, "the trace is damaged: some of it was skipped");
	return NULL;
}

static struct error *meet_end(const struct feed *feed)
{
	struct stat status;
	if (!feed->is_file)
		return error_new(ERR_FORMAT, feed->offset ? "it broke off before the trace's end"
							  : "nothing came through the pipe");
	return fstat(feed->fd, &status) == 0 && (uint64_t)status.st_size < feed->offset
		       ? error_new(ERR_FORMAT, "it was cut short while it was being read")
		       : NULL;
}

static struct error *take_bytes(struct feed *feed)
{
	struct buffer *bytes = &feed->stream.bytes;
	ssize_t size = read(feed->fd, buffer_reserve(bytes, READ_BYTES), READ_BYTES);
	feed->is_behind = feed->is_file && size == READ_BYTES;
	if (size < 0)
		return errno == EINTR || errno == EAGAIN ? NULL
							 : error_system(errno, "cannot read it");
	if (!size)
		return meet_end(feed);
	bytes->len += size;
	feed->offset += size;
	memory_allow_trace(size);
	return take_chunks(feed);
}

static void list_exits(const struct sideband *sideband, struct rowmap *tids)
{
	rowmap_init(tids, 1, 0);
	vec_for_each(task, &sideband->tasks)
		if (task->change == TASK_EXIT)
			rowmap_intern(tids, &task->tid);
}

static void end_if_gone(struct sideband *sideband, struct rowmap *settled, uint64_t pid,
			uint64_t tid)
{
	size_t known = settled->len;
	if (tid && tid <= INT32_MAX && rowmap_intern(settled, &tid) == known &&
	    kill((pid_t)tid, 0) < 0 && errno == ESRCH)
		vec_push(&sideband->tasks,
			 (struct task){ monotonic_ns(), TASK_EXIT, pid, tid, .comm = "" });
}

/* A task whose exit was among the lost records would be kept for ever. */
static void replace_lost_exits(struct feed *feed)
{
	struct sideband *sideband = &feed->window.sideband;
	if (!feed->is_ours || !sideband_losses(sideband, LOSS_RING) ||
	    monotonic_ns() < feed->search_at)
		return;
	feed->search_at = monotonic_ns() + SEARCH_NS;
	SCOPED(rowmap_deinit) struct rowmap settled;
	list_exits(sideband, &settled);
	for (size_t i = 0, count = sideband->tasks.len; i < count; i++)
		end_if_gone(sideband, &settled, sideband->tasks.at[i].pid,
			    sideband->tasks.at[i].tid);
	vec_for_each(mapping, &sideband->mappings)
		end_if_gone(sideband, &settled, mapping->pid, mapping->pid);
}

void feed_read(struct feed *feed, int most_ms)
{
	/* A file is always ready. */
	struct pollfd ready[] = { { feed->is_file ? -1 : feed->fd, .events = POLLIN },
				  { feed->recorder.messages, .events = POLLIN } };
	bool has_more = feed->is_behind && !feed_is_over(feed);
	poll(ready, ARRAY_LEN(ready), has_more ? 0 : most_ms);
	recorder_listen(&feed->recorder);
	if (feed_is_over(feed) || !(feed->is_file || ready[0].revents))
		return;
	feed->failure = error_wrap(take_bytes(feed), "%s", buffer_str(&feed->name));
	replace_lost_exits(feed);
	if (feed->failure || feed->window.ended)
		close_fd(&feed->fd);
	if (feed->failure && feed->recorder.pid && ready[0].revents & POLLHUP) {
		error_free(feed->failure);
		feed->failure = recorder_failure(&feed->recorder);
	}
}

/* memrec names the threads that it attaches to, and not the children that they leave behind. */
bool feed_target_has_ended(const struct feed *feed)
{
	SCOPED(rowmap_deinit) struct rowmap exited;
	const struct sideband *sideband = &feed->window.sideband;
	list_exits(sideband, &exited);
	vec_for_each(task, &sideband->tasks)
		if (task->change == TASK_NAME && rowmap_find(&exited, &task->tid) == ROWMAP_ABSENT)
			return false;
	return exited.len;
}
