/* -D: every sample on a line, with the raw data_src beside its meaning. */
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "decode/level/data_src.h"
#include "decode/level/latency.h"
#include "report/query/sweep.h"
#include "report/view/provenance.h"

enum { NANOSECONDS = 1000000000 };

struct dump {
	struct printer printer;
	struct buffer label;
	uint64_t code[SCAN_ROWS][KEY_MOST_WORDS], data[SCAN_ROWS][KEY_MOST_WORDS];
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
static void put_name(struct dump *dump, struct dataset *dataset, const char *key,
		     const uint64_t *value)
{
	dump->label.len = 0;
	if (!key_put_label(key_named(key), dataset, value, &dump->label) ||
	    str_starts(buffer_str(&dump->label), "0x"))
		return;
	buffer_puts(&dump->printer.text, " (");
	text_put_printable(&dump->printer.text, buffer_str(&dump->label));
	buffer_putc(&dump->printer.text, ')');
}

static void put_latencies(const struct slice *slice, size_t row, struct buffer *out)
{
	for (enum latency latency = 0; latency < LATENCY_COUNT; latency++) {
		enum column column;
		if (latency_column(&slice_sideband(slice)->machine, latency, &column) &&
		    batch_value(slice->batch, column, row, 0))
			buffer_printf(out, " %s: %" PRIu64, latency_name(latency),
				      slice->batch->col[column][row]);
	}
}

static void put_sample(struct dump *dump, struct slice *slice, size_t row)
{
	const struct batch *batch = slice->batch;
	const struct event *event = &slice->dataset->events.at[slice->event];
	struct buffer *out = &dump->printer.text;
	text_put_printable(out, event->name);
	if (batch->col[COL_TIME])
		buffer_printf(out, " time: %" PRIu64 ".%09" PRIu64,
			      batch->col[COL_TIME][row] / NANOSECONDS,
			      batch->col[COL_TIME][row] % NANOSECONDS);
	put_columns(batch, row, BIT(COL_PID) | BIT(COL_TID) | BIT(COL_CPU) | BIT(COL_PERIOD), false,
		    out);
	put_columns(batch, row, BIT(COL_IP), true, out);
	put_name(dump, slice->dataset, "symoff", dump->code[row]);
	put_columns(batch, row, BIT(COL_ADDR), true, out);
	put_name(dump, slice->dataset, "symbol_daddr", dump->data[row]);
	put_columns(batch, row, BIT(COL_PHYS_ADDR) | BIT(COL_MMCRA), true, out);
	put_columns(batch, row, BIT(COL_PAGE_SIZE) | BIT(COL_ACCESS_SIZE) | BIT(COL_STRIDE), false,
		    out);
	put_latencies(slice, row, out);
	put_columns(batch, row, BIT(COL_DATA_SRC), true, out);
	if (batch->columns & (BIT(COL_DATA_SRC) | BIT(COL_MMCRA))) {
		buffer_puts(out, " (");
		data_src_describe(slice_data_src(slice)[row], slice_simulated(slice), out);
		buffer_putc(out, ')');
	}
	size_t depth;
	const uint64_t *chain = batch_chain(batch, row, &depth);
	buffer_puts(out, depth ? " callchain:" : "");
	for (size_t i = 0; i < depth; i++)
		if (chain[i] < FIRST_CONTEXT_MARK)
			buffer_printf(out, " 0x%" PRIx64, chain[i]);
	buffer_putc(out, '\n');
}

static struct error *visit(void *context, size_t worker UNUSED, struct slice *slice)
{
	struct dump *dump = context;
	const struct key *code = key_named("symoff"), *data = key_named("symbol_daddr");
	code->fill(code, slice, (struct key_out){ (uint64_t *)dump->code, KEY_MOST_WORDS });
	data->fill(data, slice, (struct key_out){ (uint64_t *)dump->data, KEY_MOST_WORDS });
	for (size_t row = 0; row < slice->rows; row++)
		put_sample(dump, slice, row);
	return printer_check(&dump->printer);
}

struct error *view_dump(struct invocation *invocation)
{
	if (invocation->settings->format != FORMAT_TABLE)
		return error_new(ERR_USAGE, "-D prints text only, so it does not go with --format");
	TRY(invocation_open(invocation));
	SCOPED(document_deinit) struct document document = { 0 };
	provenance_describe(invocation, NULL, &document);
	TRY(invocation_show(invocation, &document));

	SCOPED(free_ptr) struct dump *dump = xcalloc(1, sizeof(*dump));
	dump->printer.fd = STDOUT_FILENO;
	struct stat output;
	bool to_file = fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode);
	struct sweep sweep = { .columns = ALL_COLUMNS,
			       .in_order = true,
			       .quiet = !to_file,
			       .visit = visit,
			       .context = dump };
	struct error *err = sweep_run(invocation->dataset, &sweep);
	buffer_deinit(&dump->label);
	return error_first(err, printer_finish(&dump->printer));
}
