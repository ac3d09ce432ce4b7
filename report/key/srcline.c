#include <inttypes.h>

#include "decode/name/demangle.h"
#include "decode/name/name_clash.h"
#include "decode/name/symbol_name.h"
#include "report/key/key.h"

static void put_line(struct dataset *dataset, uint32_t binary, const struct srcline_frame *frame,
		     struct buffer *out)
{
	name_clash_put_file(dataset->clashes, binary, frame, out);
	buffer_printf(out, ":%" PRIu64, frame->line);
}

static void put_chain(struct dataset *dataset, struct site site, const srcline_frames *frames,
		      struct buffer *out)
{
	vec_for_each(frame, frames) {
		if (frame != frames->at)
			buffer_puts(out, " <- ");
		SCOPED(buffer_deinit) struct buffer name = { 0 };
		SCOPED(free_ptr)
		char *function = frame_function(binary_set_get(dataset->binaries, site.binary),
						site.vaddr, frame->function ?: "[unknown]");
		demangle(function, &name);
		demangle_abridge(buffer_str(&name), out);
		if (!frame->file || !frame->line)
			continue;
		buffer_puts(out, " (");
		put_line(dataset, site.binary, frame, out);
		buffer_putc(out, ')');
	}
}

uint64_t srcline_place_value(const struct key *key, struct dataset *dataset, struct site site)
{
	enum key_srcline_part part = key->param;
	SCOPED(vec_release) srcline_frames frames = { 0 };
	if (site.binary == SITE_NONE ||
	    !srcline_find(binary_set_get(dataset->binaries, site.binary), site.vaddr, &frames))
		return VALUE_UNKNOWN;
	const struct srcline_frame *frame =
		part == SRCLINE_OWN_LINE ? vec_last(&frames) : frames.at;
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	if (part == SRCLINE_INLINE)
		put_chain(dataset, site, &frames, &text);
	else if (part == SRCLINE_FILE && frame->file)
		name_clash_put_file(dataset->clashes, site.binary, frame, &text);
	else if (frame->file && frame->line)
		put_line(dataset, site.binary, frame, &text);
	return text.len ? dataset_name_id(dataset, buffer_str(&text)) : VALUE_UNKNOWN;
}

void fill_srcline_place(const struct key *key, struct slice *slice, struct key_out out)
{
	const struct site *sites = slice_code(slice);
	struct rowmap *memo = slice_memo(slice, key, 2, 1);
	for (size_t i = 0; i < slice->rows; i++) {
		if (sites[i].binary == SITE_NONE) {
			out.at[i * out.stride] = VALUE_UNKNOWN;
			continue;
		}
		size_t known = memo->len;
		size_t row =
			rowmap_intern_n(memo, (uint64_t[]){ sites[i].binary, sites[i].vaddr }, 2);
		if (row == known)
			*rowmap_values(memo, row) =
				srcline_place_value(key, slice->dataset, sites[i]);
		out.at[i * out.stride] = *rowmap_values(memo, row);
	}
	uint32_t unexplained[SCAN_ROWS];
	for (size_t i = 0; i < slice->rows; i++)
		unexplained[i] =
			out.at[i * out.stride] == VALUE_UNKNOWN ? sites[i].binary : SITE_NONE;
	slice_count_unexplained(slice, unexplained);
}
