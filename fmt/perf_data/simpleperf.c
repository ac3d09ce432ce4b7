#include "fmt/perf_data/simpleperf.h"

#include "base/parse.h"
#include "fmt/perf_abi/abi.h"

bool simpleperf_add_ids(struct perf_decoder *decoder, const struct perf_record *record)
{
	struct cursor in = record->body;
	uint64_t pairs = cursor_u64(&in);
	if (record->type != SIMPLEPERF_RECORD_EVENT_ID || in.overrun ||
	    pairs != cursor_left(&in) / PERF_WORD / 2)
		return false;
	while (pairs--) {
		uint64_t event = cursor_u64(&in), id = cursor_u64(&in);
		if (event < decoder->layouts.len)
			perf_decoder_add_id(decoder, id, event);
	}
	return true;
}

/* Each line is NAME,TYPE,CONFIG. */
static void name_events(struct sideband *sideband, char *lines)
{
	SCOPED(rowmap_deinit) struct rowmap names; /* type and config -> ID in the strings */
	rowmap_init(&names, 2, 1);
	while (lines) {
		char *rest = strsep(&lines, "\n");
		const char *name = strsep(&rest, ","), *type = strsep(&rest, ",");
		uint64_t code[2];
		if (rest && parse_u64(type, &code[0]) && parse_u64(rest, &code[1]))
			*rowmap_at(&names, code) =
				strset_id(&sideband->strings, name, strlen(name));
	}
	vec_for_each(event, &sideband->events) {
		const uint64_t *name =
			rowmap_get(&names, (uint64_t[]){ event->type, event->config });
		if (name)
			event->name = sideband->strings.strings.at[*name];
	}
}

static char *take_terminated(struct cursor *in, struct arena *arena)
{
	struct cursor ahead = *in;
	size_t len;
	const char *text = cursor_text(&ahead, cursor_left(in), &len);
	cursor_skip(in, len + 1, 1);
	return arena_strndup(arena, text, len);
}

void simpleperf_take_meta_info(struct perf_header *header, struct cursor *in)
{
	struct sideband *sideband = header->sideband;
	SCOPED(arena_deinit) struct arena arena = { 0 };
	char *events = NULL, *version = NULL;
	while (cursor_left(in)) {
		const char *key = take_terminated(in, &arena);
		/* Zeros pad the section. */
		char *value = *key ? take_terminated(in, &arena) : NULL;
		if (str_eq(key, "event_type_info"))
			events = value;
		else if (str_eq(key, "simpleperf_version"))
			version = value;
	}
	name_events(sideband, events);
	if (version)
		sideband->machine.recorder =
			arena_printf(&sideband->strings.arena, "simpleperf %s", version);
}
