#include "record/sources/count/print_queue.h"

#include "base/file.h"

struct print_queue {
	struct buffer pending;
	struct writer_thread writer;

	/* The writer's, unless it is idle. */
	int fd;
	struct buffer outgoing;
	struct error *failure;
	bool broken;
};

static void write_outgoing(void *context)
{
	struct print_queue *queue = context;
	queue->failure = file_write(queue->fd, queue->outgoing.data, queue->outgoing.len);
	queue->broken = queue->failure != NULL;
	queue->outgoing.len = 0;
}

struct print_queue *print_queue_create(int fd)
{
	struct print_queue *queue = xcalloc(1, sizeof(*queue));
	queue->fd = fd;
	writer_thread_init(&queue->writer, write_outgoing, queue);
	return queue;
}

void print_queue_destroy(struct print_queue *queue)
{
	if (!queue || !writer_thread_deinit(&queue->writer))
		return;
	buffer_deinit(&queue->pending);
	buffer_deinit(&queue->outgoing);
	error_free(queue->failure);
	free(queue);
}

struct buffer *print_queue_text(struct print_queue *queue)
{
	return &queue->pending;
}

struct error *print_queue_tick(struct print_queue *queue)
{
	if (!writer_thread_is_idle(&queue->writer))
		return NULL;
	struct error *failure = queue->failure;
	queue->failure = NULL;
	if (queue->broken)
		queue->pending.len = 0;
	if (queue->pending.len) {
		struct buffer empty = queue->outgoing;
		queue->outgoing = queue->pending;
		queue->pending = empty;
		writer_thread_send(&queue->writer);
	}
	return error_wrap(failure, "the counts");
}

struct error *print_queue_flush(struct print_queue *queue, struct stop_check stop)
{
	/* For the write that is under way, and then for what is pending. */
	for (int i = 0; i < 2; i++) {
		if (!writer_thread_await(&queue->writer, stop))
			return error_new(ERR_UNSUPPORTED,
					 "memrec was told to end, and nothing reads the counts: "
					 "`memrep stat` shows them");
		TRY(print_queue_tick(queue));
	}
	return NULL;
}
