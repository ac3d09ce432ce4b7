#include "record/count/outbox.h"

#include "base/file.h"

struct outbox {
	struct buffer pending;
	struct courier courier;

	/* The courier's, unless it is idle. */
	int fd;
	struct buffer outgoing;
	struct error *failure;
	bool broken;
};

static void write_outgoing(void *context)
{
	struct outbox *outbox = context;
	outbox->failure = file_write(outbox->fd, outbox->outgoing.data, outbox->outgoing.len);
	outbox->broken = outbox->failure != NULL;
	outbox->outgoing.len = 0;
}

struct outbox *outbox_create(int fd)
{
	struct outbox *outbox = xcalloc(1, sizeof(*outbox));
	outbox->fd = fd;
	courier_init(&outbox->courier, write_outgoing, outbox);
	return outbox;
}

void outbox_destroy(struct outbox *outbox)
{
	if (!outbox || !courier_deinit(&outbox->courier))
		return;
	buffer_deinit(&outbox->pending);
	buffer_deinit(&outbox->outgoing);
	error_free(outbox->failure);
	free(outbox);
}

struct buffer *outbox_text(struct outbox *outbox)
{
	return &outbox->pending;
}

struct error *outbox_tick(struct outbox *outbox)
{
	if (!courier_is_idle(&outbox->courier))
		return NULL;
	struct error *failure = outbox->failure;
	outbox->failure = NULL;
	if (outbox->broken)
		outbox->pending.len = 0;
	if (outbox->pending.len) {
		struct buffer empty = outbox->outgoing;
		outbox->outgoing = outbox->pending;
		outbox->pending = empty;
		courier_send(&outbox->courier);
	}
	return error_wrap(failure, "the counts");
}

struct error *outbox_flush(struct outbox *outbox, struct hurry hurry)
{
	/* For the write that is under way, and then for what is pending. */
	for (int i = 0; i < 2; i++) {
		if (!courier_await(&outbox->courier, hurry))
			return error_new(ERR_UNSUPPORTED,
					 "memrec was told to end, and nothing reads the counts: "
					 "`memrep stat` shows them");
		TRY(outbox_tick(outbox));
	}
	return NULL;
}
