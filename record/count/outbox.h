/* The printed counts on their way to stdout. They wait in memory while the reader does not read, so
 * that the intervals keep their times and signals still reach the command. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "record/courier.h"

struct outbox;

/* Borrows `fd`. */
struct outbox *outbox_create(int fd);
void outbox_destroy(struct outbox *outbox);

/* For the caller to append to. */
struct buffer *outbox_text(struct outbox *outbox);
/* Starts to write the text, unless an earlier write is still under way. It does not block, so call
 * it again now and then. A failure is returned once, and later text is dropped. */
struct error *outbox_tick(struct outbox *outbox);
/* Returns once all is written. */
struct error *outbox_flush(struct outbox *outbox, struct hurry hurry);
