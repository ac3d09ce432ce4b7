#include "record/sources/heap/heap.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/os/timerfd.h"
#include "record/sources/heap/preload.h"
#include "record/sources/heap/ring.h"

enum {
	/* The shim has no descriptor to wake us with. It needs longer to fill the ring. */
	LOOK_MS = 2,
	/* A slot that stays unfinished for so long belongs to a killed or stopped process. */
	PATIENCE_NS = 1000 * 1000 * 1000,
	EXIT_CHECK_NS = 250 * 1000 * 1000,
	SLOTS_FREED_AT_ONCE = 1024,
	/* Where the samples have to be flushed first, events wait until either is reached. */
	FLUSH_NS = 100 * 1000 * 1000,
	FLUSH_SLOTS = HEAP_RING_SLOTS / 4,
	CLOCK_READINGS = 3,
};

struct heap_source {
	struct source source;
	struct source *inner;
	str_vec envp;
	struct arena arena;
	int memory, timer;
	struct heap_ring *ring; /* NULL without the shim */
	struct heap_tracker *tracker;
	pid_t command;
	struct heap_options options;
	struct backlog *backlog;
	bool is_active, has_no_clock;
	/* The slots before `overdue` had all been taken at `overdue_since`. */
	uint64_t overdue, overdue_since;
	uint64_t skipped; /* slots */
	uint64_t exits_checked_at, flushed_at;
	struct clock_map clock; /* from the times of events to those of samples */
};

static bool read_slot(const struct heap_ring *ring, uint64_t position, struct heap_event *event)
{
	const struct heap_slot *slot = &ring->slots[position % HEAP_RING_SLOTS];
	uint64_t seal = atomic_load_explicit(&slot->seal, memory_order_acquire);
	*event = slot->event;
	return seal == heap_seal(position, event);
}

enum { LOOKAHEAD = 32 };

static void look_ahead(const struct heap_source *heap, uint64_t position, uint64_t end)
{
	struct heap_event events[LOOKAHEAD];
	size_t count = 0;
	while (count < MIN(end - position, LOOKAHEAD) &&
	       read_slot(heap->ring, position + count, &events[count]))
		count++;
	heap_tracker_expect(heap->tracker, events, count);
}

/* `head` was the ring's at `time`. */
static bool is_abandoned(struct heap_source *heap, uint64_t position, uint64_t head, uint64_t time)
{
	if (position >= heap->overdue) {
		heap->overdue = head;
		heap->overdue_since = time;
	}
	return time - heap->overdue_since >= PATIENCE_NS;
}

/* Takes the events before `head`, which was the ring's just after `time`. False if it stopped
 * short.
 */
static bool take_shim_events(struct heap_source *heap, uint64_t head, uint64_t time,
			     struct sideband *out)
{
	struct heap_ring *ring = heap->ring;
	/* Senders beyond a lap are still waiting for room. */
	uint64_t position = ring->tail, end = MIN(head, position + HEAP_RING_SLOTS);
	for (; position < end; position++) {
		if (position % LOOKAHEAD == 0)
			look_ahead(heap, position, end);
		struct heap_event event;
		if (read_slot(ring, position, &event))
			backlog_apply_shim(heap->backlog, event, out);
		else if (time == UINT64_MAX || is_abandoned(heap, position, end, time))
			heap->skipped++;
		else
			break;
		if (position % SLOTS_FREED_AT_ONCE == 0)
			ring->tail = position;
	}
	ring->tail = position;
	return position == head;
}

#define for_each_feed(feed, heap)                                                   \
	for (struct heap_feed **at_ = (heap)->options.feeds, *(feed);               \
	     at_ < (heap)->options.feeds + ARRAY_LEN((heap)->options.feeds); at_++) \
		if (((feed) = *at_))

/* The samples until `time` are in the sink. UINT64_MAX waits for nothing. False if it stopped
 * short.
 */
static bool merge(struct heap_source *heap, uint64_t head, uint64_t time, struct sink *sink)
{
	sink_show_samples(sink);
	struct sideband *out = sink_sideband(sink);
	for_each_feed(feed, heap) feed->drain(feed, time, heap->backlog, sink);
	if (heap->has_no_clock)
		out->range_names.len = 0;
	bool is_whole = !heap->ring || take_shim_events(heap, head, time, out);
	if (time == UINT64_MAX) {
		backlog_apply(heap->backlog, time, out);
	} else if (is_whole) {
		backlog_apply(heap->backlog, clock_map_convert(&heap->clock, time), out);
		clock_map_forget(&heap->clock, time);
	}
	return is_whole;
}

static uint64_t shim_head(const struct heap_source *heap)
{
	return heap->ring ? heap->ring->head : 0;
}

/* False if the samples have a clock of their own that cannot be read. */
static bool compare_clocks(struct heap_source *heap)
{
	const struct sample_buffer *buffer = &heap->inner->buffer;
	if (!buffer->context)
		return !heap->inner->has_own_clock;
	struct clock_reading readings[CLOCK_READINGS];
	for (size_t i = 0; i < CLOCK_READINGS; i++) {
		readings[i].before = monotonic_ns();
		readings[i].other = buffer->now(buffer->context);
		readings[i].after = monotonic_ns();
	}
	clock_map_add(&heap->clock, readings, CLOCK_READINGS);
	return readings->other != VALUE_UNKNOWN;
}

/* Whether the next drain takes all samples until `time`. Otherwise the events have to wait: a block
 * that ended before the tracker saw its samples would be missing from the trace. */
static bool flush_if_due(struct heap_source *heap, uint64_t head, uint64_t time)
{
	const struct sample_buffer *buffer = &heap->inner->buffer;
	if (!buffer->context)
		return true;
	if ((!heap->ring || head - heap->ring->tail < FLUSH_SLOTS) &&
	    time - heap->flushed_at < FLUSH_NS)
		return false;
	buffer->flush(buffer->context);
	heap->flushed_at = time;
	return true;
}

static struct error *activate_if_needed(struct heap_source *heap, struct sink *sink)
{
	bool is_needed = heap->ring;
	for_each_feed(feed, heap) is_needed |= feed->is_active(feed);
	if (!is_needed || heap->is_active)
		return NULL;
	heap->is_active = true;
	heap->has_no_clock = !compare_clocks(heap);
	if (!heap->has_no_clock)
		backlog_watch(heap->backlog, sink);
	return timerfd_set(heap->timer, LOOK_MS, true);
}

static struct error *drain(struct source *source, struct sink *sink)
{
	struct heap_source *heap = (struct heap_source *)source;
	timerfd_take(heap->timer);
	TRY(activate_if_needed(heap, sink));
	if (!heap->is_active)
		return heap->inner->drain(heap->inner, sink);

	/* In this order, so that all that these processes did is taken before they are forgotten.
	 */
	SCOPED(u64_vec_deinit) u64_vec ended = { 0 };
	if (monotonic_ns() - heap->exits_checked_at >= EXIT_CHECK_NS)
		heap_tracker_list_ended(heap->tracker, &ended);
	uint64_t time = monotonic_ns(), head = shim_head(heap);
	compare_clocks(heap);
	bool flushed = flush_if_due(heap, head, time);
	struct error *err = heap->inner->drain(heap->inner, sink);
	if (!flushed)
		return err;
	if (merge(heap, head, time, sink))
		vec_for_each(pid, &ended)
			heap_tracker_forget(heap->tracker, *pid);
	if (time - heap->exits_checked_at >= EXIT_CHECK_NS)
		heap->exits_checked_at = time;
	return err;
}

static struct error *start(struct source *source, pid_t child, int epoll, struct sink *sink)
{
	struct heap_source *heap = (struct heap_source *)source;
	heap->command = child;
	TRY(heap->inner->start(heap->inner, child, epoll, sink));
	if (heap->options.shim == SHIM_ASKED_FOR && !compare_clocks(heap))
		return error_new(
			ERR_USAGE,
			"--heap: this kernel cannot relate the events' clock to "
			"CLOCK_MONOTONIC, so their samples cannot be matched with allocations");
	for_each_feed(feed, heap) TRY(feed->start ? feed->start(feed, child, epoll, sink) : NULL);
	TRY(timerfd_open(epoll, &heap->timer));
	return activate_if_needed(heap, sink);
}

static struct error *set_window(struct source *source, enum window_change change, struct sink *sink)
{
	struct source *inner = ((struct heap_source *)source)->inner;
	return inner->set_window(inner, change, sink);
}

static struct error *finish(struct source *source, int status, struct sink *sink,
			    struct notes *notes)
{
	struct heap_source *heap = (struct heap_source *)source;
	struct error *err = activate_if_needed(heap, sink);
	err = error_first(err, heap->inner->finish(heap->inner, status, sink, notes));
	if (heap->is_active) {
		compare_clocks(heap);
		merge(heap, shim_head(heap), UINT64_MAX, sink);
	}
	if (heap->has_no_clock)
		notes_add(notes, "no blocks or names were recorded: this kernel cannot relate the "
				 "events' clock to CLOCK_MONOTONIC");
	for_each_feed(feed, heap) feed->explain(feed, notes);
	if (heap->ring)
		heap_tracker_explain(heap->tracker, heap->command, notes);
	if (heap->skipped)
		notes_add(notes,
			  "allocations or frees missed, because a process was stopped or killed "
			  "while it reported one: %" PRIu64,
			  heap->skipped);
	return err;
}

static void drop_ring(struct heap_source *heap)
{
	if (!heap->ring)
		return;
	pthread_mutex_unlock(&heap->ring->listening);
	munmap(heap->ring, sizeof(*heap->ring));
	heap->ring = NULL;
}

static void destroy(struct source *source)
{
	struct heap_source *heap = (struct heap_source *)source;
	heap->inner->destroy(heap->inner);
	drop_ring(heap);
	close_fd(&heap->timer);
	close_fd(&heap->memory);
	for_each_feed(feed, heap) feed->destroy(feed);
	backlog_destroy(heap->backlog);
	heap_tracker_destroy(heap->tracker);
	clock_map_deinit(&heap->clock);
	vec_deinit(&heap->envp);
	arena_deinit(&heap->arena);
	free(heap);
}

static struct error *make_ring(struct heap_source *heap)
{
	struct heap_ring *ring = MAP_FAILED;
	struct rlimit limit; /* exceeding it would raise SIGXFSZ */
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(*ring))
		return error_new(
			ERR_UNSUPPORTED,
			"the shim reports to a file of %zu KiB in memory: raise `ulimit -f`",
			sizeof(*ring) / 1024 + 1);
	heap->memory = memfd_create(HEAP_RING_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	/* Sealed, or the command could end memrec with SIGBUS. */
	if (heap->memory >= 0 && ftruncate(heap->memory, sizeof(*ring)) == 0 &&
	    fcntl(heap->memory, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
		ring = mmap(NULL, sizeof(*ring), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
			    heap->memory, 0);
	if (ring == MAP_FAILED)
		return error_system(errno, "cannot make the memory that the shim reports to");
	heap->ring = ring;
	struct stat space;
	if (stat(HEAP_PID_NAMESPACE, &space) == 0)
		ring->pid_namespace = space.st_ino;
	pthread_mutexattr_t shared;
	pthread_mutexattr_init(&shared);
	pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&shared, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&ring->listening, &shared);
	pthread_mutexattr_destroy(&shared);
	pthread_mutex_lock(&ring->listening);
	return NULL;
}

static struct error *prepare(struct heap_source *heap)
{
	TRY(make_ring(heap));
	for (char **variable = environ; *variable; variable++)
		vec_push(&heap->envp, *variable);
	vec_push(&heap->envp, NULL);
	TRY(heap_preload(&heap->envp,
			 arena_printf(&heap->arena, "/proc/%d/fd/%d", getpid(), heap->memory),
			 &heap->arena));
	heap->source.envp = (char *const *)heap->envp.at;
	return NULL;
}

struct error *heap_source_wrap(const struct heap_options *options, struct source **source)
{
	struct heap_source *heap = xcalloc(1, sizeof(*heap));
	heap->source = (struct source){ .start = start,
					.drain = drain,
					.set_window = set_window,
					.finish = finish,
					.destroy = destroy };
	heap->inner = *source;
	heap->memory = heap->timer = -1;
	heap->tracker = heap_tracker_create();
	heap->source.has_own_clock = heap->inner->has_own_clock;
	heap->options = *options;
	heap->backlog = backlog_create(heap->tracker, &heap->clock);
	*source = &heap->source;
	if (options->shim == SHIM_ASKED_FOR)
		return error_wrap(prepare(heap), "--heap");
	if (options->shim == SHIM_IF_POSSIBLE && !heap->inner->has_own_clock)
		error_free(prepare(heap));
	if (!heap->source.envp)
		drop_ring(heap);
	return NULL;
}
