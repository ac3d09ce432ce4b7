/* What reaches memrec from outside. */
#include <assert.h>
#include <fcntl.h>
#include <unistd.h>

#include "record/core/control.h"
#include "record/core/link_private.h"
#include "record/options.h"
#include "record/sources/heap/backlog.h"
#include "record/sources/heap/header_feed.h"
#include "record/sources/heap/watch_finder.h"
#include "tests/fuzz/fuzz.h"

/* The commands of --control, in pieces whose size is the first byte. */
void fuzz_control(const struct fuzz_input *input)
{
	struct cursor in = cursor_le(input->data, input->size);
	size_t step = cursor_u8(&in) + 1, commands = 0;
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		abort();
	SCOPED(control_deinit) struct control control = { ends[0], -1, .epoll = -1 };
	while (control.commands >= 0) {
		struct cursor piece = cursor_slice(&in, MIN(step, cursor_left(&in)));
		if (!piece.size)
			close_fd(&ends[1]);
		else if (write(ends[1], piece.data, piece.size) < 0)
			abort();
		for (enum control_command command; control_next(&control, &command); commands++)
			assert(commands < input->size && *control.line &&
			       strlen(control.line) < sizeof(control.line));
	}
}

/* A recorded program, and memrec's end of all that it can write to. */
struct recording {
	struct cursor in;
	struct link *link;
	struct heap_feed *feed;
	struct backlog *backlog;
	struct sink *sink;
	uint64_t time;
};

/* One byte gives a small number, a line's or a page's address, or one just below 0. */
static uint64_t take_number(struct cursor *in)
{
	uint64_t byte = cursor_u8(in), low = byte % 64;
	return byte == UINT8_MAX ? cursor_u64(in)
	       : byte < 64	 ? low
	       : byte < 128	 ? low << 6
	       : byte < 192	 ? low << 12
				 : -(low << low % 2 * 12);
}

static void ignore_window(void *context UNUSED, bool open UNUSED)
{
}

/* Over a pair of sockets, so that nothing listens. */
static void ask(struct link *link, uint64_t token, uint64_t request, size_t size)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		abort();
	const uint64_t words[3] = { token, request };
	send(ends[0], words, size % sizeof(words), 0);
	vec_push(&link->waiting, ends[1]);
	link_serve(link, ignore_window, NULL);
	uint64_t answer;
	ssize_t answered = recv(ends[0], &answer, sizeof(answer), MSG_DONTWAIT);
	assert(answered <= 0 || token == link->token);
	close(ends[0]);
}

static void put_request(struct recording *recording, bool sealed)
{
	struct memrec_ring_ *ring = recording->link->ring;
	struct cursor *in = &recording->in;
	unsigned long words[2 * MEMREC_SLOT_WORDS_] = { 0, MEMREC_ALLOC_ + cursor_u8(in) % 4 };
	for (size_t i = MEMREC_PID_; i < MEMREC_SLOT_WORDS_; i++)
		words[i] = take_number(in);
	size_t slots = words[MEMREC_KIND_] == MEMREC_NAME_ ? 2 : 1;
	for (size_t i = slots > 1 ? cursor_u8(in) % (MEMREC_NAME_BYTES_ + 1) : 0; i--;)
		((uint8_t *)(words + MEMREC_SLOT_WORDS_))[i] = cursor_u8(in);
	words[MEMREC_SEAL_] = sealed ? memrec_seal_(ring->head, words, slots) : 0;
	for (size_t i = 0; i < slots; i++)
		memcpy(ring->slots[ring->head++ % MEMREC_SLOTS_], words + i * MEMREC_SLOT_WORDS_,
		       sizeof(*ring->slots));
}

static void put_shim_event(struct recording *recording)
{
	struct cursor *in = &recording->in;
	struct heap_event event = { .change = cursor_u8(in) % 32 };
	event.pid = take_number(in);
	event.time = recording->time + take_number(in);
	uint64_t *rest[] = { &event.start, &event.size, &event.old, &event.pool, &event.stack };
	for (size_t i = 0; i < ARRAY_LEN(rest); i++)
		*rest[i] = take_number(in);
	backlog_apply_shim(recording->backlog, event, sink_sideband(recording->sink));
}

static void drain(struct recording *recording, uint64_t until)
{
	recording->feed->drain(recording->feed, until, recording->backlog, recording->sink);
	backlog_apply(recording->backlog, until, sink_sideband(recording->sink));
}

static void take_step(struct recording *recording)
{
	enum { ASK, REQUEST, UNSEALED, HEAD, LOST, SHIM, SAMPLE, DRAIN, STEPS };
	struct cursor *in = &recording->in;
	struct link *link = recording->link;
	unsigned step = cursor_u8(in) % STEPS;
	if (step == ASK) {
		uint64_t token = link->token + cursor_u8(in) % 2;
		uint64_t request = MEMREC_HELLO_ + take_number(in);
		ask(link, token, request, cursor_u8(in));
	} else if (step == REQUEST || step == UNSEALED) {
		put_request(recording, step == REQUEST);
	} else if (step == HEAD || step == LOST) {
		*(step == HEAD ? &link->ring->head : &link->ring->lost) += take_number(in);
	} else if (step == SHIM) {
		put_shim_event(recording);
	} else if (step == SAMPLE) {
		uint64_t pid = take_number(in);
		backlog_touch(recording->backlog, recording->time, pid, take_number(in));
	} else {
		drain(recording, recording->time += cursor_u8(in));
	}
}

/* Steps on the socket and ring of <memrec.h> and on the shim's ring, down to the trace's rows. */
void fuzz_link(const struct fuzz_input *input)
{
	static const struct clock_map clock;
	struct heap_tracker *tracker = heap_tracker_create();
	struct recording recording = { cursor_le(input->data, input->size), link_create(),
				       .backlog = backlog_create(tracker, &clock),
				       .sink = sink_create(-1, -1, NULL,
							   (struct stop_check){ 0 }) };
	recording.feed = header_feed_create(recording.link, true);
	ask(recording.link, recording.link->token, MEMREC_HELLO_, 2 * sizeof(uint64_t));
	assert(link_has_ring(recording.link));
	while (cursor_left(&recording.in) && !recording.in.overrun)
		take_step(&recording);
	drain(&recording, UINT64_MAX);
	SCOPED(notes_deinit) struct notes notes = { 0 };
	recording.feed->explain(recording.feed, &notes);
	heap_tracker_explain(tracker, 1, &notes);

	recording.feed->destroy(recording.feed);
	sink_destroy(recording.sink);
	backlog_destroy(recording.backlog);
	heap_tracker_destroy(tracker);
	link_destroy(recording.link);
}

void fuzz_memrec_line(const str_vec *words)
{
	SCOPED(command_line_deinit) struct command_line line;
	struct error *err = command_line_parse((int)words->len, (char **)words->at, &line);
	if (!err)
		watch_finder_destroy(watch_finder_create(&line.request.watch));
	error_free(err);
}
