/* A line for each sample in the order of time, with its callers below it, laid out as by perf
 * script.
 *
 * Traces are not stored in that order and their text may not fit in memory. So a first sweep
 * divides the run into spans of a bounded amount of text, and each span gets a sweep of its own. */
#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/text/text.h"
#include "decode/level/data_src.h"
#include "report/key/caller.h"
#include "report/provenance/provenance.h"
#include "report/query/sweep.h"
#include "report/view/view.h"

enum {
	NANOSECONDS = 1000000000,
	LINE_BYTES = 128, /* about, of a sample or a frame */
	MARK_BYTES = 1 << 16,
	MARKS_PER_SPAN = 1 << 10,
	FLUSH_BYTES = 1 << 18,
	MOST_KEYS = 16,
};

/* In the order in which they are printed, whichever way they were asked for. */
/* clang-format off */
enum script_field {
	F_COMM, F_PID, F_TID, F_CPU, F_TIME, F_PERIOD, F_EVENT, F_ADDR, F_DATA_SRC, F_WEIGHT, F_INS_LAT,
	F_IP, F_SYM, F_SYMOFF, F_DSO, F_SRCLINE, F_PHYS_ADDR, F_DATA_PAGE_SIZE, F_COUNT
};

static const struct {
	const char *name;
	uint64_t columns; /* it is a usual field of an event that has these */
} fields[F_COUNT] = {
	{ "comm", BIT(COL_TID) }, { "pid", UINT64_MAX }, { "tid", BIT(COL_TID) }, { "cpu", BIT(COL_CPU) },
	{ "time", BIT(COL_TIME) }, { "period", BIT(COL_PERIOD) }, { "event", 0 }, { "addr", BIT(COL_ADDR) },
	{ "data_src", BIT(COL_DATA_SRC) }, { "weight", BIT(COL_WEIGHT1) }, { "ins_lat", UINT64_MAX },
	{ "ip", BIT(COL_IP) }, { "sym", BIT(COL_IP) }, { "symoff", BIT(COL_IP) }, { "dso", BIT(COL_IP) },
	{ "srcline", UINT64_MAX }, { "phys_addr", BIT(COL_PHYS_ADDR) }, { "data_page_size", BIT(COL_PAGE_SIZE) },
};
/* clang-format on */

/* The first of a script's keys. The user's follow. */
enum { OF_COMM, OF_INS_LAT, OWN_KEYS };

/* A sample's text is in two parts, between which its time goes. */
struct entry {
	uint64_t time, first, middle, end;
	bool timed;
};

struct script {
	const struct settings *settings;
	uint64_t added, removed; /* BIT() of fields */
	bool with_usual, with_chains;
	const struct key *keys[OWN_KEYS + MOST_KEYS];
	size_t key_count;
	uint64_t (*values)[SCAN_ROWS][KEY_MOST_WORDS]; /* by key */

	u64_vec marks; /* times, each of which stands for MARK_BYTES */
	uint64_t unmarked;
	uint64_t start, previous; /* times */
	bool any;

	struct value_range span;
	VEC(struct entry) entries;
	struct buffer text, out, label;
	site_vec callers;
};

static void script_deinit(struct script *script)
{
	free(script->values);
	vec_deinit(&script->marks);
	vec_deinit(&script->entries);
	buffer_deinit(&script->text);
	buffer_deinit(&script->out);
	buffer_deinit(&script->label);
	vec_deinit(&script->callers);
}

static struct error *unknown_field(const char *name)
{
	SCOPED(words_deinit) struct words valid = { 0 };
	for (size_t i = 0; i < F_COUNT; i++)
		words_add(&valid, fields[i].name, NULL);
	const char *names = words_join(&valid);
	key_list(&valid);
	return error_new(ERR_USAGE, "script has no field '%s'%s; valid are: %s, and the sort keys",
			 name, suggest_word(name, &valid), names);
}

static struct error *parse_fields(const char *list, struct script *script)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec words = { 0 };
	parse_split(list, ",", &arena, &words);
	vec_for_each(word, &words) {
		bool removes = **word == '-', has_sign = removes || **word == '+';
		const char *name = *word + has_sign;
		if (word == words.at)
			script->with_usual = has_sign;
		size_t field = 0;
		while (field < F_COUNT && !str_eq(fields[field].name, name))
			field++;
		if (field < F_COUNT)
			*(removes ? &script->removed : &script->added) |= BIT(field);
		else if (!key_find(name))
			return unknown_field(name);
		else if (script->key_count == ARRAY_LEN(script->keys))
			return error_new(ERR_USAGE, "more than %d keys among the fields",
					 MOST_KEYS);
		else if (!removes)
			script->keys[script->key_count++] = key_find(name);
	}
	return words.len ? NULL : unknown_field("");
}

static uint64_t fields_of(const struct script *script, const struct batch *batch)
{
	uint64_t shown = script->added;
	for (size_t i = 0; script->with_usual && i < F_COUNT; i++)
		shown |= fields[i].columns & ~batch->columns ? 0 : BIT(i);
	return shown & ~script->removed;
}

static uint64_t value_at(const struct slice *slice, enum column column, size_t row)
{
	return batch_value(slice->batch, column, row, VALUE_UNKNOWN);
}

static void put_number(uint64_t value, int width, bool hex, struct buffer *out)
{
	if (value == VALUE_UNKNOWN)
		buffer_printf(out, "%*s ", width, "-");
	else
		buffer_printf(out, hex ? "%*" PRIx64 " " : "%*" PRIu64 " ", width, value);
}

static const char *label_of(struct script *script, struct dataset *dataset, const struct key *key,
			    const uint64_t *value)
{
	script->label.len = 0;
	return key_put_label(key, dataset, value, &script->label) ? buffer_str(&script->label)
								  : "[unknown]";
}

static void put_text(const char *text, struct buffer *out)
{
	text_put_printable(out, text);
	buffer_putc(out, ' ');
}

static void put_code(struct script *script, struct dataset *dataset, uint64_t shown,
		     uint64_t address, struct site site, uint64_t past)
{
	struct buffer *out = &script->text;
	if (shown & BIT(F_IP))
		put_number(address, 16, true, out);
	uint64_t value[] = { symbol_value(site), site.vaddr + past };
	if (shown & (BIT(F_SYM) | BIT(F_SYMOFF)))
		put_text(label_of(script, dataset,
				  &keys[shown & BIT(F_SYMOFF) ? KEY_SYMOFF : KEY_SYM], value),
			 out);
	if (shown & BIT(F_DSO)) {
		buffer_putc(out, '(');
		text_put_printable(
			out, site.binary == SITE_NONE
				     ? "[unknown]"
				     : binary_path(binary_set_get(dataset->binaries, site.binary)));
		buffer_puts(out, ") ");
	}
	if (shown & BIT(F_SRCLINE)) {
		*value = srcline_place_value(&keys[KEY_SRCLINE], dataset, site);
		put_text(label_of(script, dataset, &keys[KEY_SRCLINE], value), out);
	}
}

static void end_line(struct buffer *out, size_t start)
{
	out->len -= out->len > start && out->data[out->len - 1] == ' ';
	buffer_putc(out, '\n');
}

/* A caller's site is in its call, a byte before the address that the chain has. Sites keep their
 * place in the page, which finds that address although some of the chain's are no callers. */
static void put_chain(struct script *script, struct slice *slice, size_t row, uint64_t shown)
{
	enum { IN_PAGE = 4095 };
	struct buffer *out = &script->text;
	size_t depth, next = 0;
	const uint64_t *chain = batch_chain(slice->batch, row, &depth);
	uint64_t ip = value_at(slice, COL_IP, row);
	buffer_putc(out, '\t');
	put_code(script, slice->dataset, shown, ip, slice_code(slice)[row], 0);
	end_line(out, 0);
	while (next < depth && chain[next] >= FIRST_CONTEXT_MARK)
		next++;
	next += next < depth && chain[next] == ip;
	find_callers(slice, row, &script->callers);
	vec_for_each(site, &script->callers) {
		while (next < depth && (chain[next] >= FIRST_CONTEXT_MARK ||
					((chain[next] - site->vaddr) & IN_PAGE) > 1))
			next++;
		uint64_t address = next < depth ? chain[next++] : VALUE_UNKNOWN;
		buffer_putc(out, '\t');
		put_code(script, slice->dataset, shown, address, *site,
			 address == VALUE_UNKNOWN ? 0 : (address - site->vaddr) & 1);
		end_line(out, 0);
	}
}

static void put_task(struct script *script, struct slice *slice, size_t row, uint64_t shown,
		     bool with_chain)
{
	struct buffer *out = &script->text;
	if (shown & BIT(F_COMM)) {
		const char *comm = label_of(script, slice->dataset, &keys[KEY_COMM],
					    script->values[OF_COMM][row]);
		buffer_fill(out, ' ', with_chain ? 0 : 16 - MIN(strlen(comm), 16));
		put_text(comm, out);
	}
	bool both = shown & BIT(F_PID) && shown & BIT(F_TID);
	if (shown & BIT(F_PID))
		put_number(value_at(slice, COL_PID, row), 7, false, out);
	if (both)
		out->data[out->len - 1] = '/';
	if (shown & BIT(F_TID))
		put_number(value_at(slice, COL_TID, row), both ? -7 : 7, false, out);
	uint64_t cpu = value_at(slice, COL_CPU, row);
	if (shown & BIT(F_CPU) && cpu == VALUE_UNKNOWN)
		buffer_puts(out, "[-] ");
	else if (shown & BIT(F_CPU))
		buffer_printf(out, "[%03" PRIu64 "] ", cpu);
}

static uint64_t if_any(uint64_t value)
{
	return value ?: VALUE_UNKNOWN;
}

static void put_access(struct script *script, struct slice *slice, size_t row, uint64_t shown)
{
	struct buffer *out = &script->text;
	if (shown & BIT(F_PERIOD))
		put_number(value_at(slice, COL_PERIOD, row), 10, false, out);
	if (shown & BIT(F_EVENT)) {
		text_put_printable(out, slice->dataset->events.at[slice->event].name);
		buffer_puts(out, ": ");
	}
	if (shown & BIT(F_ADDR))
		put_number(if_any(slice_address(slice, row)), 16, true, out);
	if (shown & BIT(F_DATA_SRC))
		put_number(value_at(slice, COL_DATA_SRC, row), 16, true, out);
	if (shown & BIT(F_DATA_SRC) && slice->batch->columns & LEVEL_COLUMNS) {
		buffer_putc(out, '|');
		data_src_describe(slice_data_src(slice)[row], slice->capabilities, out);
		buffer_puts(out, "| ");
	}
	if (shown & BIT(F_WEIGHT))
		put_number(if_any(value_at(slice, COL_WEIGHT1, row)), 7, false, out);
	if (shown & BIT(F_INS_LAT))
		put_number(*script->values[OF_INS_LAT][row], 7, false, out);
}

static void put_sample(struct script *script, struct slice *slice, size_t row, uint64_t shown)
{
	struct buffer *out = &script->text;
	bool with_chain = script->with_chains && slice->batch->col[COL_CHAIN] &&
			  shown & (BIT(F_IP) | BIT(F_SYM) | BIT(F_SYMOFF));
	struct entry entry = { value_at(slice, COL_TIME, row), out->len,
			       .timed = shown & BIT(F_TIME) };
	put_task(script, slice, row, shown, with_chain);
	entry.middle = out->len;
	put_access(script, slice, row, shown);
	if (!with_chain)
		put_code(script, slice->dataset, shown, value_at(slice, COL_IP, row),
			 slice_code(slice)[row], 0);
	if (shown & BIT(F_PHYS_ADDR))
		put_number(if_any(value_at(slice, COL_PHYS_ADDR, row)), 16, true, out);
	if (shown & BIT(F_DATA_PAGE_SIZE))
		put_text(label_of(script, slice->dataset, &keys[KEY_DATA_PAGE_SIZE],
				  &(uint64_t){ if_any(value_at(slice, COL_PAGE_SIZE, row)) }),
			 out);
	for (size_t k = OWN_KEYS; k < script->key_count; k++)
		put_text(label_of(script, slice->dataset, script->keys[k], script->values[k][row]),
			 out);
	end_line(out, entry.middle);
	if (with_chain) {
		put_chain(script, slice, row, shown);
		buffer_putc(out, '\n');
	}
	entry.end = out->len;
	vec_push(&script->entries, entry);
}

static void put_time(struct script *script, uint64_t time)
{
	const struct script_settings *settings = &script->settings->script;
	if (time == VALUE_UNKNOWN) {
		buffer_printf(&script->out, "%*s: ", settings->nanoseconds ? 15 : 12, "-");
		return;
	}
	uint64_t shown = time - (settings->deltas     ? script->previous
				 : settings->relative ? script->start
						      : 0);
	script->previous = time;
	buffer_printf(&script->out, "%5" PRIu64 ".%0*" PRIu64 ": ", shown / NANOSECONDS,
		      settings->nanoseconds ? 9 : 6,
		      shown % NANOSECONDS / (settings->nanoseconds ? 1 : 1000));
}

static struct error *write_entries(struct script *script)
{
	vec_radix_sort(&script->entries);
	struct buffer *out = &script->out;
	vec_for_each(entry, &script->entries) {
		buffer_put(out, script->text.data + entry->first, entry->middle - entry->first);
		if (entry->timed)
			put_time(script, entry->time);
		buffer_put(out, script->text.data + entry->middle, entry->end - entry->middle);
		if (out->len >= FLUSH_BYTES || entry == vec_last(&script->entries)) {
			TRY(file_write(STDOUT_FILENO, out->data, out->len));
			out->len = 0;
		}
	}
	script->entries.len = script->text.len = 0;
	return NULL;
}

static struct error *gather(void *context, size_t worker UNUSED, struct slice *slice)
{
	struct script *script = context;
	uint64_t shown = fields_of(script, slice->batch);
	bool filled = false;
	for (size_t row = 0; row < slice->rows; row++) {
		uint64_t time = value_at(slice, COL_TIME, row);
		if (time < script->span.first || time > script->span.last)
			continue;
		for (size_t k = 0; !filled && k < script->key_count; k++)
			script->keys[k]->fill(
				script->keys[k], slice,
				(struct key_out){ (uint64_t *)script->values[k], KEY_MOST_WORDS });
		filled = true;
		put_sample(script, slice, row, shown);
	}
	return script->span.first == script->span.last ? write_entries(script) : NULL;
}

static struct error *mark_times(void *context, size_t worker UNUSED, struct slice *slice)
{
	struct script *script = context;
	script->any = true;
	for (size_t row = 0, depth; row < slice->rows; row++) {
		uint64_t time = value_at(slice, COL_TIME, row);
		script->start = MIN(script->start, time);
		batch_chain(slice->batch, row, &depth);
		for (script->unmarked += (1 + depth) * LINE_BYTES; script->unmarked >= MARK_BYTES;
		     script->unmarked -= MARK_BYTES)
			vec_push(&script->marks, time);
	}
	return NULL;
}

static struct error *print_span(struct script *script, struct dataset *dataset, uint64_t first,
				uint64_t last)
{
	script->span = (struct value_range){ first, last };
	struct sweep sweep = {
		.columns = ALL_COLUMNS, .in_order = true, .visit = gather, .context = script
	};
	TRY(sweep_run(dataset, &sweep, 1));
	return write_entries(script);
}

/* A time that very many samples share is a span of its own, which needs no sorting. */
static struct error *print_spans(struct script *script, struct dataset *dataset)
{
	const u64_vec *marks = &script->marks;
	uint64_t first = 0;
	for (size_t i = MARKS_PER_SPAN; i < marks->len; i += MARKS_PER_SPAN) {
		uint64_t time = marks->at[i];
		if (time < first)
			continue;
		if (time > first)
			TRY(print_span(script, dataset, first, time - 1));
		first = time;
		if (marks->at[MIN(i + MARKS_PER_SPAN / 2, marks->len - 1)] != time)
			continue;
		TRY(print_span(script, dataset, time, time));
		if (time == UINT64_MAX)
			return NULL;
		first++;
	}
	return print_span(script, dataset, first, UINT64_MAX);
}

static struct error *run(struct app *app, struct document *document UNUSED)
{
	const struct settings *settings = app->settings;
	if (settings->format != FORMAT_TABLE)
		return error_new(
			ERR_USAGE,
			"script prints text only: for a table, use 'memrep export --to csv'");
	SCOPED(script_deinit)
	struct script script = { settings,
				 .with_usual = true,
				 .with_chains = settings->calls.shown || !settings->calls.given,
				 .keys = { &keys[KEY_COMM], &keys[KEY_INS_LAT] },
				 .key_count = OWN_KEYS,
				 .start = UINT64_MAX };
	if (settings->fields)
		TRY(parse_fields(settings->fields, &script));
	script.values = xcalloc(script.key_count, sizeof(*script.values));
	TRY(app_open(app));
	provenance_note_losses(app);
	struct sweep sweep = { .columns = BIT(COL_TIME) | (script.with_chains ? BIT(COL_CHAIN) : 0),
			       .in_order = true,
			       .visit = mark_times,
			       .context = &script };
	TRY(sweep_run(app->dataset, &sweep, 1));
	if (!script.any)
		provenance_note_no_samples(app);
	vec_radix_sort(&script.marks);
	script.previous = script.start;
	if (!settings->no_pager)
		pager_start(&app->pager);
	return print_spans(&script, app->dataset);
}

const struct view script_view = {
	.name = "script",
	.help = "a line for each sample in the order of time, with its callers, as by perf script",
	.options = "fields,format,call-graph,header,header-only,ns,reltime,deltatime",
	.run = run,
};
