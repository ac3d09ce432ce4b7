/* The little of protobuf's wire format that a writer needs, and the gzip around a profile. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* 0 is every number's default, and is left out. */
void proto_put_number(struct buffer *out, unsigned field, uint64_t value);
void proto_put_bytes(struct buffer *out, unsigned field, const void *bytes, size_t size);
/* Moves a message, or packed numbers, into a field, and leaves `inner` empty. */
void proto_move(struct buffer *out, unsigned field, struct buffer *inner);

struct error *proto_write_gzipped(const struct buffer *message, int fd);
