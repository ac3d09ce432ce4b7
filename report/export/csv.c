/* One row a sample, in the files' order, for a database. docs/export.md has the schema. */
#include <strings.h>

#include "base/file.h"
#include "report/export/export.h"
#include "report/query/sweep.h"
#include "report/view/provenance.h"

enum { FLUSH_BYTES = 1 << 18, MOST_CACHED_BYTES = 1 << 20, MOST_CACHED_CELLS = 1 << 15 };

#define RAW(column)                                                          \
	&(const struct key)                                                  \
	{                                                                    \
		.needs = BIT(column), .param = (column), .fill = fill_column \
	}
#define HEX(column)                                                                              \
	&(const struct key)                                                                      \
	{                                                                                        \
		.needs = BIT(column), .param = (column), .fill = fill_column, .label = label_hex \
	}

/* The same for all rows of a batch, and first in each. */
static const char *const origin_names[] = { "file", "host", "event", "source" };

/* Tables in databases depend on this order. A column without a key is the sort key of its name. */
static const struct {
	const char *name;
	const struct key *key;
} schema[] = {
	{ .name = "time", RAW(COL_TIME) },
	{ .name = "pid" },
	{ .name = "tid" },
	{ .name = "comm" },
	{ .name = "cpu" },
	{ .name = "node" },
	{ .name = "ip", HEX(COL_IP) },
	{ .name = "sym" },
	{ .name = "dso" },
	{ .name = "addr" },
	{ .name = "object" },
	{ .name = "var" },
	{ .name = "dso_daddr" },
	{ .name = "mem" },
	{ .name = "op" },
	{ .name = "snoop" },
	{ .name = "tlb" },
	{ .name = "locked" },
	{ .name = "weight",
	  &(const struct key){
		  .needs = BIT(COL_WEIGHT1), .param = COL_WEIGHT1, .fill = fill_nonzero_column } },
	{ .name = "ins_lat" },
	{ .name = "p_stage_cyc" },
	{ .name = "retire_lat" },
	{ .name = "period",
	  &(const struct key){
		  .needs = BIT(COL_PERIOD), .param = COL_PERIOD, .fill = fill_nonzero_column } },
	{ .name = "data_src", HEX(COL_DATA_SRC) },
};

struct csv_column {
	const struct key *key;
	uint64_t values[SCAN_ROWS][KEY_MOST_WORDS];
	/* Cells that were spelled before: a value -> where its text starts in `texts`, and its
	 * size. */
	struct rowmap cells;
	struct buffer texts;
	uint64_t last_value[KEY_MOST_WORDS];
	const uint64_t *last_cell; /* NULL at first */
};

struct csv_writer {
	struct dataset *dataset;
	int fd;
	struct csv_column *columns;
	size_t column_count;
	struct tally *totals; /* by event */
	struct buffer out, origin, label;
};

static void csv_writer_deinit(struct csv_writer *writer)
{
	for (size_t i = 0; i < writer->column_count; i++) {
		rowmap_deinit(&writer->columns[i].cells);
		buffer_deinit(&writer->columns[i].texts);
	}
	free(writer->columns);
	free(writer->totals);
	buffer_deinit(&writer->out);
	buffer_deinit(&writer->origin);
	buffer_deinit(&writer->label);
}

bool export_csv_has_column(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(origin_names); i++)
		if (!strcasecmp(name, origin_names[i]))
			return true;
	for (size_t i = 0; i < ARRAY_LEN(schema); i++)
		if (!strcasecmp(name, schema[i].name))
			return true;
	return false;
}

static void add_column(struct csv_writer *writer, const char *name, const struct key *key)
{
	struct csv_column *column = &writer->columns[writer->column_count++];
	column->key = key;
	rowmap_init(&column->cells, KEY_MOST_WORDS, 2);
	buffer_printf(&writer->out, ",%s", name);
}

static void add_columns(struct csv_writer *writer, const struct export_job *job)
{
	for (size_t i = 0; i < ARRAY_LEN(origin_names); i++)
		buffer_printf(&writer->out, "%s%s", i ? "," : "", origin_names[i]);
	for (size_t i = 0; i < ARRAY_LEN(schema); i++)
		add_column(writer, schema[i].name, schema[i].key ?: key_named(schema[i].name));
	for (const struct export_key *extra = job->keys; extra < job->keys + job->key_count;
	     extra++)
		if (!export_csv_has_column(extra->name))
			add_column(writer, extra->name, extra->key);
	buffer_putc(&writer->out, '\n');
}

static const uint64_t *find_cell(struct csv_writer *writer, struct csv_column *column,
				 const uint64_t *value)
{
	if (column->texts.len > MOST_CACHED_BYTES || column->cells.len > MOST_CACHED_CELLS) {
		rowmap_clear(&column->cells);
		column->texts.len = 0;
	}
	size_t known = column->cells.len;
	size_t index = rowmap_intern_n(&column->cells, value, KEY_MOST_WORDS);
	uint64_t *cell = rowmap_values(&column->cells, index);
	if (index == known) {
		writer->label.len = 0;
		key_put_label(column->key, writer->dataset, value, &writer->label);
		cell[0] = column->texts.len;
		buffer_reserve(&column->texts, 0);
		put_csv_text(buffer_str(&writer->label), &column->texts);
		cell[1] = column->texts.len - cell[0];
	}
	return cell;
}

static void put_cell(struct csv_writer *writer, struct csv_column *column, const uint64_t *value)
{
	buffer_putc(&writer->out, ',');
	if (value[0] == VALUE_UNKNOWN)
		return;
	if (!column->key->label) {
		buffer_put_decimal(&writer->out, value[0]);
	} else if (column->key->label == label_hex) {
		buffer_put_hex(&writer->out, value[0]);
	} else {
		if (!column->last_cell ||
		    memcmp(value, column->last_value, sizeof(column->last_value)) != 0) {
			column->last_cell = find_cell(writer, column, value);
			memcpy(column->last_value, value, sizeof(column->last_value));
		}
		buffer_put(&writer->out, column->texts.data + column->last_cell[0],
			   column->last_cell[1]);
	}
}

static void spell_origin(const struct slice *slice, struct buffer *out)
{
	const struct event *event = &slice->dataset->events.at[slice->event];
	const char *cells[ARRAY_LEN(origin_names)] = {
		slice->input->trace->path, slice_sideband(slice)->machine.hostname, event->name,
		event->provenance == FROM_UNKNOWN ? "" : provenance_name(event->provenance)
	};
	out->len = 0;
	for (size_t i = 0; i < ARRAY_LEN(cells); i++) {
		buffer_puts(out, i ? "," : "");
		put_csv_text(cells[i], out);
	}
}

static struct error *flush(struct csv_writer *writer)
{
	size_t size = writer->out.len;
	writer->out.len = 0;
	return file_write(writer->fd, writer->out.data, size);
}

static struct error *write_rows(void *context, size_t worker UNUSED, struct slice *slice)
{
	struct csv_writer *writer = context;
	struct csv_column *end = writer->columns + writer->column_count;
	for (struct csv_column *column = writer->columns; column < end; column++)
		column->key->fill(column->key, slice,
				  (struct key_out){ (uint64_t *)column->values, KEY_MOST_WORDS });
	spell_origin(slice, &writer->origin);
	for (size_t row = 0; row < slice->rows; row++) {
		buffer_put(&writer->out, writer->origin.data, writer->origin.len);
		for (struct csv_column *column = writer->columns; column < end; column++)
			put_cell(writer, column, column->values[row]);
		buffer_putc(&writer->out, '\n');
	}
	writer->totals[slice->event].samples += slice->rows;
	return writer->out.len < FLUSH_BYTES ? NULL : flush(writer);
}

struct error *export_csv(const struct export_job *job)
{
	struct dataset *dataset = job->invocation->dataset;
	SCOPED(csv_writer_deinit)
	struct csv_writer writer = {
		.dataset = dataset,
		.fd = job->fd,
		.columns = xcalloc(ARRAY_LEN(schema) + job->key_count, sizeof(*writer.columns)),
		.totals = xcalloc(dataset->events.len + 1, sizeof(*writer.totals)),
	};
	add_columns(&writer, job);
	struct sweep sweep = { .in_order = true,
			       .quiet = str_eq(job->invocation->settings->output, "-"),
			       .visit = write_rows,
			       .context = &writer };
	for (size_t i = 0; i < writer.column_count; i++)
		sweep.columns |= writer.columns[i].key->needs;
	TRY(sweep_run(dataset, &sweep));
	export_note_caveats(job, writer.totals);
	return flush(&writer);
}
