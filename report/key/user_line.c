#include "report/key/user_line.h"

#include <inttypes.h>

#include "decode/name/heap_wrapper.h"
#include "decode/name/name_clash.h"
#include "report/key/caller.h"

bool frame_is_of_library(const struct srcline_frame *frame)
{
	return !frame->line || str_starts(frame->file ?: "/usr/include/", "/usr/include/") ||
	       wrapper_function("", frame->file) == WRAPPER_LIBRARY;
}

const struct srcline_frame *user_frame(const srcline_frames *frames)
{
	const struct srcline_frame *frame = frames->at;
	while (frame < vec_last(frames) && frame_is_of_library(frame))
		frame++;
	return frame;
}

uint64_t user_line_value(struct dataset *dataset, const uint64_t *value)
{
	struct site site = site_of_instruction(value);
	SCOPED(vec_release) srcline_frames frames = { 0 };
	if (site.binary == SITE_NONE ||
	    !srcline_find(binary_set_get(dataset->binaries, site.binary), site.vaddr, &frames))
		return VALUE_UNKNOWN;
	const struct srcline_frame *frame = user_frame(&frames);
	if (!frame->file || !frame->line)
		return VALUE_UNKNOWN;
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	name_clash_put_file(dataset->clashes, site.binary, frame, &text);
	buffer_printf(&text, ":%" PRIu64, frame->line);
	return dataset_name_id(dataset, buffer_str(&text));
}

const char *user_line_of(struct dataset *dataset, const uint64_t *value, struct arena *arena)
{
	uint64_t line = user_line_value(dataset, value);
	return key_keep_label(&user_line_key, dataset, &line, arena);
}

/* Asking a binary without DWARF for a line would add a warning. */
static bool is_users_site(struct dataset *dataset, struct site site)
{
	struct binary *binary = binary_set_get(dataset->binaries, site.binary);
	SCOPED(vec_release) srcline_frames frames = { 0 };
	return !wrapper_binary(binary_path(binary)) && binary_status(binary).dwarf_path &&
	       srcline_find(binary, site.vaddr, &frames) &&
	       !frame_is_of_library(user_frame(&frames));
}

/* What is remembered of a site. */
enum { OWNER, LINE, LINE_IS_SET, MEMO_WORDS };
enum { UNASKED, OTHERS, USERS };

static uint64_t *recall(struct slice *slice, struct rowmap *memo, struct site site)
{
	uint64_t *known = rowmap_at(memo, (uint64_t[]){ site.binary, site.vaddr });
	if (known[OWNER] == UNASKED)
		known[OWNER] = site.binary != SITE_NONE && is_users_site(slice->dataset, site)
				       ? USERS
				       : OTHERS;
	return known;
}

static struct site find_user_site(struct slice *slice, size_t row, struct rowmap *memo,
				  site_vec *callers)
{
	struct site sampled = slice_code(slice)[row];
	if (recall(slice, memo, sampled)[OWNER] == USERS)
		return sampled;
	find_callers(slice, row, callers);
	vec_for_each(caller, callers)
		if (recall(slice, memo, *caller)[OWNER] == USERS)
			return *caller;
	return sampled;
}

static void fill_user_site(const struct key *key, struct slice *slice, struct key_out out)
{
	struct rowmap *memo = slice_memo(slice, key, 2, MEMO_WORDS);
	SCOPED(vec_release) site_vec callers = { 0 };
	for (size_t i = 0; i < slice->rows; i++)
		instruction_value(find_user_site(slice, i, memo, &callers),
				  &out.at[i * out.stride]);
}

static void fill_user_line(const struct key *key, struct slice *slice, struct key_out out)
{
	struct rowmap *memo = slice_memo(slice, key, 2, MEMO_WORDS);
	SCOPED(vec_release) site_vec callers = { 0 };
	uint32_t unexplained[SCAN_ROWS];
	for (size_t i = 0; i < slice->rows; i++) {
		struct site site = find_user_site(slice, i, memo, &callers);
		uint64_t *known = recall(slice, memo, site), value[KEY_MOST_WORDS];
		if (!known[LINE_IS_SET]) {
			instruction_value(site, value);
			known[LINE] = user_line_value(slice->dataset, value);
			known[LINE_IS_SET] = true;
		}
		out.at[i * out.stride] = known[LINE];
		unexplained[i] = known[LINE] == VALUE_UNKNOWN ? site.binary : SITE_NONE;
	}
	slice_count_unexplained(slice, unexplained);
}

const struct key user_site_key = { .name = "site",
				   .needs = CODE_COLUMNS | BIT(COL_CHAIN),
				   .two_words = true,
				   .param = OF_CODE,
				   .fill = fill_user_site,
				   .label = label_symbol_offset };

const struct key user_line_key = { .name = "line",
				   .heading = "Your line",
				   .help = "innermost line outside system headers and libraries",
				   .needs = CODE_COLUMNS | BIT(COL_CHAIN),
				   .fill = fill_user_line,
				   .label = label_name };
