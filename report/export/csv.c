/* One row a sample, in the files' order, for a database. docs/export.md has the schema. */
#include <strings.h>

#include "base/file.h"
#include "report/export/export.h"
#include "report/query/sweep.h"

enum {
	MEMO_CELLS = 1 << 13,
	MEMO_BYTES = 1 << 20,
	SHORT_COPY = 32, /* copying this many bytes is faster than copying an exact few */
};

/* clang-format off */
#define RAW(column, ...) &(const struct key){ .needs = BIT(column), .param = (column), __VA_ARGS__ }
#define NUMBER(column) RAW(column, .fill = fill_column)
#define NONZERO(column) RAW(column, .fill = fill_nonzero_column)
#define HEX(column) RAW(column, .fill = fill_column, .label = label_hex)
/* clang-format on */

/* 0 means unknown, but for a sample of modelled work, which stands for no access. */
static void fill_period(const struct key *key, struct slice *slice, struct key_out out)
{
	(slice->capabilities & CAP_MODELLED_TIME ? fill_column : fill_nonzero_column)(key, slice,
										      out);
}

static const struct key period_key = { .needs = BIT(COL_PERIOD),
				       .param = COL_PERIOD,
				       .fill = fill_period };

/* The same for all rows of a batch, and first in each. */
static const char *const leading_names[] = { "file", "host", "event", "source" };

/* Tables in databases depend on this order. */
static const struct {
	const char *name;
	const struct key *key;
} schema[] = {
	{ "time", NUMBER(COL_TIME) },
	{ "pid", &keys[KEY_PID] },
	{ "tid", &keys[KEY_TID] },
	{ "comm", &keys[KEY_COMM] },
	{ "cpu", &keys[KEY_CPU] },
	{ "node", &keys[KEY_NODE] },
	{ "ip", HEX(COL_IP) },
	{ "sym", &keys[KEY_SYM] },
	{ "dso", &keys[KEY_DSO] },
	{ "addr", &keys[KEY_ADDR] },
	{ "object", &keys[KEY_OBJECT] },
	{ "var", &keys[KEY_VAR] },
	{ "dso_daddr", &keys[KEY_DSO_DADDR] },
	{ "mem", &keys[KEY_MEM] },
	{ "op", &keys[KEY_OP] },
	{ "snoop", &keys[KEY_SNOOP] },
	{ "tlb", &keys[KEY_TLB] },
	{ "locked", &keys[KEY_LOCKED] },
	{ "weight", NONZERO(COL_WEIGHT1) },
	{ "ins_lat", &keys[KEY_INS_LAT] },
	{ "p_stage_cyc", &keys[KEY_P_STAGE_CYC] },
	{ "retire_lat", &keys[KEY_RETIRE_LAT] },
	{ "period", &period_key },
	{ "data_src", HEX(COL_DATA_SRC) },
};

enum { MOST_COLUMNS = ARRAY_LEN(schema) + EXPORT_MOST_KEYS };
_Static_assert(MOST_COLUMNS <= 64, "a word has a bit for each");

/* A cell that was spelled before, with the comma in front of it. */
struct spelled {
	uint64_t value[KEY_MOST_WORDS];
	uint32_t start, len; /* in its column's `texts`; the latter is 0 if there is no cell here */
};

struct csv_column {
	uint64_t values[SCAN_ROWS][KEY_MOST_WORDS];
	struct spelled memo[MEMO_CELLS]; /* by the hash of the value */
	struct buffer texts;
};

struct csv_writer {
	const struct key *keys[MOST_COLUMNS];
	size_t column_count;
	struct csv_column **columns; /* by worker; NULL until it has work */
	struct tally *totals;	     /* by event */
};

static bool has_column(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(leading_names); i++)
		if (!strcasecmp(name, leading_names[i]))
			return true;
	for (size_t i = 0; i < ARRAY_LEN(schema); i++)
		if (!strcasecmp(name, schema[i].name))
			return true;
	return false;
}

/* In ns. They are modelled: a timer's time is its period. */
static const struct key *find_column(const char *name)
{
	static const struct key extras[] = {
		{ "duration", .needs = BIT(COL_DURATION), .param = COL_DURATION,
		  .fill = fill_column },
		{ "stall", .needs = BIT(COL_STALL), .param = COL_STALL, .fill = fill_column },
	};
	for (size_t i = 0; i < ARRAY_LEN(extras); i++)
		if (!strcasecmp(name, extras[i].name))
			return &extras[i];
	return NULL;
}

static void add_column(struct csv_writer *writer, const char *name, const struct key *key,
		       struct buffer *header)
{
	writer->keys[writer->column_count++] = key;
	buffer_printf(header, ",%s", name);
}

static struct error *write_header(struct csv_writer *writer, const struct export_job *job)
{
	SCOPED(buffer_deinit) struct buffer header = { 0 };
	for (size_t i = 0; i < ARRAY_LEN(leading_names); i++)
		buffer_printf(&header, "%s%s", i ? "," : "", leading_names[i]);
	for (size_t i = 0; i < ARRAY_LEN(schema); i++)
		add_column(writer, schema[i].name, schema[i].key, &header);
	for (const struct export_key *extra = job->keys; extra < job->keys + job->key_count;
	     extra++)
		if (!has_column(extra->name))
			add_column(writer, extra->name, extra->key, &header);
	buffer_putc(&header, '\n');
	return file_write(job->fd, header.data, header.len);
}

static void spell(const struct key *key, struct dataset *dataset, const uint64_t *value,
		  struct buffer *out)
{
	buffer_putc(out, ',');
	if (!key->label || key->label == label_hex) {
		key_put_label(key, dataset, value, out);
		return;
	}
	SCOPED(buffer_deinit) struct buffer label = { 0 };
	if (key_put_label(key, dataset, value, &label))
		put_csv_text(buffer_str(&label), out);
}

static void remember(const struct key *key, struct dataset *dataset, const uint64_t *value,
		     struct csv_column *column, struct spelled *cell)
{
	if (column->texts.len > MEMO_BYTES) {
		memset(column->memo, 0, sizeof(column->memo));
		column->texts.len = 0;
	}
	size_t start = column->texts.len;
	spell(key, dataset, value, &column->texts);
	*cell = (struct spelled){ { value[0], value[1] }, start, column->texts.len - start };
	buffer_reserve(&column->texts, SHORT_COPY);
}

static inline void recall(const struct key *key, struct dataset *dataset, struct csv_column *column,
			  size_t row, struct buffer *out)
{
	const uint64_t *value = column->values[row];
	struct spelled *cell = &column->memo[hash_mix(value[1], value[0]) % MEMO_CELLS];
	if (cell->value[0] != value[0] || cell->value[1] != value[1] || !cell->len)
		remember(key, dataset, value, column, cell);
	const uint8_t *text = column->texts.data + cell->start;
	size_t len = cell->len;
	if (len <= SHORT_COPY)
		memcpy(buffer_reserve(out, SHORT_COPY), text, SHORT_COPY);
	else
		memcpy(buffer_reserve(out, len), text, len);
	out->len += len;
}

/* Times and addresses. */
static bool seldom_recurs(const struct key *key)
{
	return key->label ? key->label == label_hex && key->needs != BIT(COL_DATA_SRC)
			  : key->needs == BIT(COL_TIME);
}

static void spell_leading(const struct slice *slice, struct buffer *out)
{
	const struct event *event = &slice->dataset->events.at[slice->event];
	const char *cells[ARRAY_LEN(leading_names)] = {
		slice->input->trace->path, slice_sideband(slice)->machine.hostname, event->name,
		event->provenance == FROM_UNKNOWN ? "" : provenance_name(event->provenance)
	};
	for (size_t i = 0; i < ARRAY_LEN(cells); i++) {
		buffer_puts(out, i ? "," : "");
		put_csv_text(cells[i], out);
	}
}

static void print_rows(void *context, size_t worker, struct slice *slice, struct buffer *out)
{
	const struct csv_writer *writer = context;
	struct dataset *dataset = slice->dataset;
	const size_t count = writer->column_count;
	if (!writer->columns[worker])
		writer->columns[worker] = xcalloc(count, sizeof(struct csv_column));
	struct csv_column *columns = writer->columns[worker];
	uint64_t fresh = 0;
	for (size_t i = 0; i < count; i++) {
		const struct key *key = writer->keys[i];
		key->fill(key, slice,
			  (struct key_out){ (uint64_t *)columns[i].values, KEY_MOST_WORDS });
		fresh |= seldom_recurs(key) ? BIT(i) : 0;
	}
	SCOPED(buffer_deinit) struct buffer leading = { 0 };
	spell_leading(slice, &leading);
	for (size_t row = 0; row < slice->rows; row++) {
		buffer_put(out, leading.data, leading.len);
		for (size_t i = 0; i < count; i++) {
			if (fresh & BIT(i))
				spell(writer->keys[i], dataset, columns[i].values[row], out);
			else
				recall(writer->keys[i], dataset, &columns[i], row, out);
		}
		buffer_putc(out, '\n');
	}
	__atomic_fetch_add(&writer->totals[slice->event].samples, slice->rows, __ATOMIC_RELAXED);
}

static struct error *write_file(const struct export_job *job)
{
	struct dataset *dataset = job->app->dataset;
	SCOPED(free_ptr) struct csv_column **columns = xcalloc(dataset->jobs, sizeof(*columns));
	SCOPED(free_ptr) struct tally *totals = xcalloc(dataset->events.len, sizeof(*totals));
	struct csv_writer writer = { .columns = columns, .totals = totals };
	TRY(write_header(&writer, job));
	struct sweep sweep = { .print = print_rows, .context = &writer };
	for (size_t i = 0; i < writer.column_count; i++)
		sweep.columns |= writer.keys[i]->needs;
	struct error *err = sweep_print(dataset, &sweep, job->fd);

	for (size_t worker = 0; worker < dataset->jobs; worker++) {
		for (size_t i = 0; columns[worker] && i < writer.column_count; i++)
			buffer_deinit(&columns[worker][i].texts);
		free(columns[worker]);
	}
	if (!err)
		export_note_caveats(job, totals);
	return err;
}

const struct export_format csv_export = {
	.name = "csv",
	.help = "a row for each sample, for a database",
	.write = write_file,
	.has_column = has_column,
	.find_column = find_column,
};
