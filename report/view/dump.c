/* -D: every sample on a line, with the raw data_src beside its meaning. */
#include <inttypes.h>
#include <unistd.h>

#include "base/text/text.h"
#include "decode/arch/arch.h"
#include "decode/level/data_src.h"
#include "report/provenance/provenance.h"
#include "report/query/sweep.h"
#include "report/view/view.h"

enum { NANOSECONDS = 1000000000 };

/* The names of a slice's instructions, or of its data. */
struct names {
	const struct key *key;
	uint64_t values[SCAN_ROWS][KEY_MOST_WORDS];
};

static void put_columns(const struct batch *batch, size_t row, uint64_t columns, bool hex,
			struct buffer *out)
{
	bits_for_each(column, columns & batch->columns) {
		uint64_t value = batch->col[column][row];
		buffer_printf(out, " %s: ", column_name(column));
		if (value == VALUE_UNKNOWN && column != COL_STRIDE)
			buffer_puts(out, "unknown");
		else if (hex)
			buffer_put_hex(out, value);
		else
			buffer_printf(out, "%" PRId64, (int64_t)value);
	}
}

/* The name for an address, where there is more to say than the number. */
static void put_name(struct dataset *dataset, const struct names *names, size_t row,
		     struct buffer *out)
{
	SCOPED(buffer_deinit) struct buffer label = { 0 };
	if (!key_put_label(names->key, dataset, names->values[row], &label) ||
	    str_starts(buffer_str(&label), "0x"))
		return;
	buffer_puts(out, " (");
	text_put_printable(out, buffer_str(&label));
	buffer_putc(out, ')');
}

static void put_word(const struct slice *slice, size_t row, enum key_id id, struct buffer *out)
{
	const struct key *key = &keys[id];
	if (!slice->batch->col[key->param])
		return;
	buffer_printf(out, " %s: ", key->name);
	if (!key_put_label(key, slice->dataset, &slice->batch->col[key->param][row], out))
		buffer_puts(out, "unknown");
}

static void put_latencies(const struct slice *slice, size_t row, struct buffer *out)
{
	for (enum latency latency = 0; latency < LATENCY_COUNT; latency++) {
		enum column column;
		uint64_t value = latency_column(&slice_sideband(slice)->machine, latency, &column)
					 ? batch_value(slice->batch, column, row, 0)
					 : 0;
		if (value && value != VALUE_UNKNOWN)
			buffer_printf(out, " %s: %" PRIu64, latency_name(latency), value);
	}
}

static void put_sample(struct slice *slice, const struct names *code, const struct names *data,
		       size_t row, struct buffer *out)
{
	const struct batch *batch = slice->batch;
	const struct event *event = &slice->dataset->events.at[slice->event];
	text_put_printable(out, event->name);
	uint64_t time = batch_value(batch, COL_TIME, row, VALUE_UNKNOWN);
	if (time != VALUE_UNKNOWN)
		buffer_printf(out, " time: %" PRIu64 ".%09" PRIu64, time / NANOSECONDS,
			      time % NANOSECONDS);
	else
		put_columns(batch, row, BIT(COL_TIME), false, out);
	put_columns(batch, row, BIT(COL_PID) | BIT(COL_TID) | BIT(COL_CPU) | BIT(COL_PERIOD), false,
		    out);
	put_columns(batch, row, BIT(COL_IP), true, out);
	put_name(slice->dataset, code, row, out);
	put_columns(batch, row, BIT(COL_ADDR), true, out);
	put_name(slice->dataset, data, row, out);
	put_columns(batch, row, BIT(COL_PHYS_ADDR) | BIT(COL_MMCRA), true, out);
	put_columns(batch, row,
		    BIT(COL_PAGE_SIZE) | BIT(COL_ACCESS_SIZE) | BIT(COL_STRIDE) | BIT(COL_EXACT_IP),
		    false, out);
	put_word(slice, row, KEY_ADDR_KIND, out);
	put_word(slice, row, KEY_ACTIVITY, out);
	if (batch_value(batch, COL_MISS_KIND, row, VALUE_UNKNOWN) != VALUE_UNKNOWN)
		put_word(slice, row, KEY_MISS_KIND, out);
	if (batch_value(batch, COL_DURATION, row, 0))
		put_columns(batch, row, BIT(COL_DURATION) | BIT(COL_STALL), false, out);
	put_latencies(slice, row, out);
	put_columns(batch, row, BIT(COL_DATA_SRC), true, out);
	if (batch->columns & LEVEL_COLUMNS) {
		buffer_puts(out, " (");
		data_src_describe(slice_data_src(slice)[row], slice->capabilities, out);
		buffer_putc(out, ')');
	}
	size_t depth;
	const uint64_t *chain = batch_chain(batch, row, &depth);
	buffer_puts(out, depth ? " callchain:" : "");
	for (size_t i = 0; i < depth; i++)
		if (chain[i] == CHAIN_CUT)
			buffer_puts(out, " [truncated]");
		else if (chain[i] < FIRST_CONTEXT_MARK)
			buffer_printf(out, " 0x%" PRIx64, chain[i]);
	buffer_putc(out, '\n');
}

static void find_names(struct slice *slice, const struct key *key, struct names *names)
{
	names->key = key;
	key->fill(key, slice, (struct key_out){ (uint64_t *)names->values, KEY_MOST_WORDS });
}

static void print_slice(void *context UNUSED, size_t worker UNUSED, struct slice *slice,
			struct buffer *out)
{
	struct names code, data;
	find_names(slice, &keys[KEY_SYMOFF], &code);
	find_names(slice, &keys[KEY_SYMBOL_DADDR], &data);
	for (size_t row = 0; row < slice->rows; row++)
		put_sample(slice, &code, &data, row, out);
}

struct error *view_dump(struct app *app)
{
	if (app->settings->format != FORMAT_TABLE)
		return error_new(ERR_USAGE, "-D prints text only, so it does not go with --format");
	TRY(app_open(app));
	SCOPED(document_deinit) struct document document = { 0 };
	TRY(provenance_describe(app, NULL, &document));
	TRY(app_show(app, &document));

	struct sweep sweep = { .columns = ALL_COLUMNS, .print = print_slice };
	return sweep_print(app->dataset, &sweep, STDOUT_FILENO);
}
