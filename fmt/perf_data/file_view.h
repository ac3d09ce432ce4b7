/* Some bytes of a file at a time, for one thread.
 *
 * They are usually copied. But little of a sample's copy of the stack is ever looked at, so a file
 * with those is mapped, a few megabytes at a time. The zero value copies. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct file_view {
	bool maps;
	const uint8_t *data; /* what was last asked for */
	size_t len;

	struct buffer copy;
	int fd;
	uint8_t *mapped; /* or NULL */
	uint64_t start, size;
};

void file_view_deinit(struct file_view *view);
/* As file_read_at(): there are fewer bytes where the file ends. */
struct error *file_view_move(struct file_view *view, int fd, uint64_t offset, size_t size);
