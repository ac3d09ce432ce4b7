#include "report/export/protobuf.h"

#include <zlib.h>

#include "base/file.h"

enum { WIRE_VARINT = 0, WIRE_BYTES = 2 };

void proto_put_number(struct buffer *out, unsigned field, uint64_t value)
{
	if (!value)
		return;
	buffer_put_varint(out, field << 3 | WIRE_VARINT);
	buffer_put_varint(out, value);
}

void proto_put_bytes(struct buffer *out, unsigned field, const void *bytes, size_t size)
{
	buffer_put_varint(out, field << 3 | WIRE_BYTES);
	buffer_put_varint(out, size);
	buffer_put(out, bytes, size);
}

void proto_move(struct buffer *out, unsigned field, struct buffer *inner)
{
	proto_put_bytes(out, field, inner->data, inner->len);
	inner->len = 0;
}

struct error *proto_write_gzipped(const struct buffer *message, int fd)
{
	enum { GZIP_WINDOW = 16 + MAX_WBITS, MEMORY_LEVEL = 8 };
	if (message->len > INT32_MAX)
		return error_new(
			ERR_UNSUPPORTED,
			"the profile is over protobuf's limit of 2 GB: add filters, or fewer keys");
	z_stream stream = { .next_in = message->data, .avail_in = message->len };
	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return error_new(ERR_UNSUPPORTED, "zlib cannot start");
	SCOPED(buffer_deinit) struct buffer packed = { 0 };
	stream.avail_out = deflateBound(&stream, message->len);
	stream.next_out = buffer_reserve(&packed, stream.avail_out);
	int status = deflate(&stream, Z_FINISH);
	packed.len = stream.total_out;
	deflateEnd(&stream);
	return status == Z_STREAM_END
		       ? file_write(fd, packed.data, packed.len)
		       : error_new(ERR_UNSUPPORTED, "zlib failed: %s", zError(status));
}
