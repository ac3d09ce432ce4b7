#include "decode/elf/minidebug.h"

#include "base/buffer.h"
#include "decode/elf/elf_symbols.h"

#if HAVE_LZMA
#include <lzma.h>

enum { STEP_BYTES = 1 << 16, MOST_BYTES = 1 << 28 };

static bool decompress(const Elf_Data *packed, struct buffer *out)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, MOST_BYTES, 0);
	stream.next_in = packed->d_buf;
	stream.avail_in = packed->d_size;
	while (result == LZMA_OK && out->len < MOST_BYTES) {
		stream.next_out = buffer_reserve(out, STEP_BYTES);
		stream.avail_out = STEP_BYTES;
		result = lzma_code(&stream, LZMA_FINISH);
		out->len += STEP_BYTES - stream.avail_out;
	}
	lzma_end(&stream);
	return result == LZMA_STREAM_END;
}

static struct error *read_packed(const Elf_Data *packed, const struct elf_file *file,
				 struct symtab *table)
{
	SCOPED(buffer_deinit) struct buffer image = { 0 };
	if (!decompress(packed, &image))
		return NULL;
	struct elf_file inner = { .elf = elf_memory((char *)image.data, image.len), .fd = -1 };
	if (inner.elf && gelf_getehdr(inner.elf, &inner.header))
		elf_read_symbols(&inner, file, table);
	elf_end(inner.elf);
	return NULL;
}
#else
static struct error *read_packed(const Elf_Data *packed UNUSED, const struct elf_file *file UNUSED,
				 struct symtab *table UNUSED)
{
	return error_new(ERR_UNSUPPORTED,
			 "some names are in MiniDebugInfo: rebuild with liblzma-dev to read them");
}
#endif

struct error *minidebug_read_symbols(const struct elf_file *file, struct symtab *table)
{
	GElf_Shdr header;
	const Elf_Data *packed = elf_file_bytes(file, ".gnu_debugdata", &header);
	return packed ? read_packed(packed, file, table) : NULL;
}
