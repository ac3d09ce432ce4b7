/* The printed counts on their way to stdout. They wait in memory while the reader does not read, so
 * that the intervals keep their times and signals still reach the command. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "record/core/writer_thread.h"

struct print_queue;

/* Borrows `fd`. */
struct print_queue *print_queue_create(int fd);
void print_queue_destroy(struct print_queue *queue);

/* For the caller to append to. */
struct buffer *print_queue_text(struct print_queue *queue);
/* Starts to write the text, unless an earlier write is still under way. It does not block, so call
 * it again now and then. A failure is returned once, and later text is dropped. */
struct error *print_queue_tick(struct print_queue *queue);
/* Returns once all is written. */
struct error *print_queue_flush(struct print_queue *queue, struct stop_check stop);
