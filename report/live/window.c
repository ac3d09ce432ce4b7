#include "report/live/window.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "decode/compact.h"
#include "fmt/native/columns.h"
#include "fmt/native/writer.h"
#include "fmt/open.h"

enum {
	MOST_SAMPLES = 1 << 19,
	MOST_BYTES = 32 << 20,
	MOST_CHUNKS = 1 << 12,
	MOST_ROWS = 1 << 19, /* of side-band since the oldest chunk */
	LEAST_ROWS_TO_COMPACT = 1 << 12,
	/* Samples of one CPU may come this much later than another's, or after their task's exit.
	 */
	DISORDER_NS = 2000 * 1000 * 1000,
};

static struct error *create_memory_file(int *fd)
{
	*fd = memfd_create("memrep", MFD_CLOEXEC);
	return *fd < 0 ? error_system(errno, "cannot make a file in memory") : NULL;
}

struct error *window_init(struct window *window, uint64_t length)
{
	*window = (struct window){ .length = length, .loader = column_loader_create() };
	return create_memory_file(&window->scratch);
}

void window_deinit(struct window *window)
{
	vec_for_each(held, &window->chunks)
		buffer_deinit(&held->body);
	vec_deinit(&window->chunks);
	sideband_deinit(&window->sideband);
	notes_deinit(&window->notes);
	column_loader_destroy(window->loader);
	close_fd(&window->scratch);
}

/* Where two sources run one after the other, the first one's last samples stay for the join. */
static bool is_too_old(const struct window *window, const struct held_chunk *held)
{
	const struct held_chunk *newest = vec_last(&window->chunks);
	uint64_t now = newest->header.last_time;
	return held->provenance == newest->provenance && now != VALUE_UNKNOWN &&
	       held->header.last_time < now - MIN(now, window->length);
}

static void slide(struct window *window)
{
	uint64_t samples = 0, bytes = 0;
	size_t first = window->chunks.len;
	for (size_t i = window->chunks.len; i--;) {
		struct held_chunk *held = &window->chunks.at[i];
		samples += held->header.rows;
		bytes += held->body.len;
		bool is_newest = i + 1 == window->chunks.len;
		if (window->rows_seen - held->rows_before > MOST_ROWS ||
		    (!is_newest &&
		     (samples > MOST_SAMPLES || bytes > MOST_BYTES ||
		      window->chunks.len - i > MOST_CHUNKS || is_too_old(window, held))))
			buffer_deinit(&held->body);
		else
			window->chunks.at[--first] = *held;
	}
	window->has_slid |= first > 0;
	vec_drop_first(&window->chunks, first);
}

static void compact(struct window *window)
{
	struct sideband *sideband = &window->sideband;
	uint64_t oldest = window->chunks.len ? UINT64_MAX : window->latest;
	vec_for_each(held, &window->chunks)
		oldest = MIN(oldest, held->header.first_time);
	if (!sideband_compact(sideband, oldest - MIN(oldest, DISORDER_NS)))
		notes_add(&window->notes,
			  "a process has made so many mappings that the oldest were forgotten: "
			  "data there has no name");
	window->compact_at = window->rows_seen + LEAST_ROWS_TO_COMPACT + sideband->mappings.len +
			     sideband->tasks.len + sideband->allocations.len;
}

static void add_samples(struct window *window, const struct chunk *chunk, struct cursor body)
{
	const struct sideband *sideband = &window->sideband;
	struct held_chunk held = { .header = *chunk, .rows_before = window->rows_seen };
	if (chunk->event < sideband->events.len)
		held.provenance = sideband->events.at[chunk->event].provenance;
	buffer_put(&held.body, body.data, body.size);
	vec_push(&window->chunks, held);
	window->samples_seen += chunk->rows;
}

static void see_time(struct window *window, uint64_t time)
{
	if (time != VALUE_UNKNOWN)
		window->latest = MAX(window->latest, time);
}

static struct error *add_table(struct window *window, const struct chunk *chunk, struct cursor body)
{
	struct sideband *sideband = &window->sideband;
	if (lseek(window->scratch, 0, SEEK_SET) < 0)
		return error_system(errno, "cannot use a file in memory");
	TRY(file_write(window->scratch, body.data, body.size));
	struct error *err = load_table(window->loader, window->scratch, 0, chunk, sideband);
	if (err && err->code != ERR_FORMAT)
		return err;
	if (err)
		notes_add_loss(&window->notes,
			       "the trace is damaged: some mappings, names or other "
			       "side-band data are lost, so names may be missing or wrong");
	error_free(err);
	if (sideband->tasks.len)
		see_time(window, vec_last(&sideband->tasks)->time);
	if (sideband->mappings.len)
		see_time(window, vec_last(&sideband->mappings)->time);
	window->rows_seen += chunk->rows;
	return NULL;
}

static void discard(struct window *window, size_t first_event)
{
	while (window->chunks.len && vec_last(&window->chunks)->header.event >= first_event)
		buffer_deinit(&window->chunks.at[--window->chunks.len].body);
	sideband_discard(&window->sideband, first_event);
}

/* Totals and counts are of the whole run, and cannot be cut to a window. */
static bool is_wanted(enum chunk_kind kind)
{
	return kind != CHUNK_TOTALS && (kind < CHUNK_COUNTINGS || kind > CHUNK_DEFINITIONS);
}

struct error *window_add(struct window *window, const struct chunk *chunk, struct cursor body)
{
	if (chunk->kind == CHUNK_END)
		window->ended = true;
	else if (chunk->kind == CHUNK_SAMPLES)
		add_samples(window, chunk, body);
	else if (chunk->kind == CHUNK_DISCARD)
		discard(window, chunk->event);
	else if (stored_table_find(chunk->kind) && is_wanted(chunk->kind))
		TRY(add_table(window, chunk, body));
	slide(window);
	/* It does not say when that time passed. */
	if (window->has_slid)
		window->sideband.unsampled.len = 0;
	if (window->rows_seen >= window->compact_at)
		compact(window);
	return NULL;
}

uint64_t window_span(const struct window *window)
{
	uint64_t longest = 0;
	for (enum provenance source = 0; source < PROVENANCES; source++) {
		uint64_t first = UINT64_MAX, last = 0;
		vec_for_each(held, &window->chunks) {
			if (held->provenance != source || held->header.last_time == VALUE_UNKNOWN)
				continue;
			first = MIN(first, held->header.first_time);
			last = MAX(last, held->header.last_time);
		}
		longest = MAX(longest, last - MIN(first, last));
	}
	return longest;
}

static struct error *write_trace(const struct window *window, struct native_writer *writer)
{
	/* The saved names come last, and a part of them would hide the binaries' own. */
	struct sideband shown = window->sideband;
	if (!window->ended)
		shown.segments.len = shown.symbols.len = shown.calls.len = shown.tail_calls.len =
			shown.data_names.len = 0;
	TRY(native_write_sideband(writer, &shown));
	vec_for_each(held, &window->chunks)
		TRY(native_copy_samples(writer, &held->header, &held->body));
	return native_write_end(writer);
}

struct error *window_open(struct window *window, const char *name, struct notes *notes,
			  struct trace **out)
{
	compact(window);
	int fd;
	TRY(create_memory_file(&fd));
	struct native_writer *writer = native_writer_create(fd);
	struct error *err = write_trace(window, writer);
	native_writer_destroy(writer);
	if (err) {
		close(fd);
		return err;
	}
	notes_add_all(notes, &window->notes);
	return trace_open_fd(fd, name, (struct trace_options){ .notes = notes }, out);
}
