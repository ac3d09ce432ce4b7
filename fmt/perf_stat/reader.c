#include "fmt/perf_stat/reader.h"

#include "base/buffer.h"
#include "fmt/perf_stat/convert.h"
#include "fmt/perf_stat/number.h"

enum { MOST_DOUBTS = 5 };

struct form {
	enum { FORM_UNKNOWN, FORM_PLAIN, FORM_CSV, FORM_JSON } kind;
	const char *separator;
	bool framed; /* the plain form's rows have times, or a header above them */
};

struct run {
	stat_rows rows;
	bool has_counts, in_table, ended;
	bool whole;  /* has a count for the whole run */
	double time; /* of the last interval, or 0 */
};

struct reader {
	const char *path;
	struct notes *notes;
	bool no_quotes;
	str_vec lines;
	struct form form;
	struct run run, last; /* the one being read, and the last that had counts */
	size_t runs;
	bool after_count;    /* only metrics and blank lines have followed the last count */
	struct strset words; /* of the lines and the rows */
};

static void reader_deinit(struct reader *reader)
{
	vec_deinit(&reader->lines);
	vec_deinit(&reader->run.rows);
	vec_deinit(&reader->last.rows);
	strset_deinit(&reader->words);
}

/* Appends the line at `at` in no colour and with ASCII between thousands. Returns the next. */
static const char *clean_line(const char *at, struct buffer *line)
{
	static const char *const stand_ins[][2] = {
		{ "\u00a0", " " }, { "\u202f", " " }, { "\u2009", " " },
		{ "\u2019", "'" }, { "\ufeff", "" },
	};
	for (size_t len; *at && *at != '\n'; at += len) {
		const char *text = (char[]){ *at, 0 };
		len = 1;
		if (str_starts(at, "\033[")) {
			len = 2 + strspn(at + 2, STAT_DIGITS ";?");
			len += at[len] >= '@';
			text = "";
		}
		for (size_t i = 0; *at & 0x80 && i < ARRAY_LEN(stand_ins); i++)
			if (str_starts(at, stand_ins[i][0])) {
				len = strlen(stand_ins[i][0]);
				text = stand_ins[i][1];
			}
		buffer_puts(line, text);
	}
	return at + !!*at;
}

static void split_lines(struct reader *reader, const char *text)
{
	SCOPED(buffer_deinit) struct buffer buffer = { 0 };
	for (; *text; buffer.len = 0) {
		text = clean_line(text, &buffer);
		/* An object that a JSON tool has spread over lines, with a key on each. */
		bool open = str_ends(buffer_str(&buffer), "{");
		for (; open && *text && strchr("\"}", text[strspn(text, STAT_BLANKS)]);) {
			text = clean_line(text, &buffer);
			vec_push(&reader->lines, "");
		}
		const char *line = buffer_str(&buffer);
		/* A spreadsheet that did not know the separator has kept the line in one cell. */
		const char *close = *line == '"' ? strchr(line + 1, '"') : NULL;
		bool one_cell = close && !close[1 + strspn(close + 1, ",;" STAT_BLANKS)];
		vec_push(&reader->lines,
			 one_cell ? strset_keep_n(&reader->words, line + 1, close - line - 1)
				  : strset_keep(&reader->words, line));
	}
}

/* Unknown unless only perf prints such a line, or `excerpt` allows for any count. */
static struct form form_of(struct reader *reader, const char *line, bool excerpt)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	if (stat_json_row(line, &arena).kind != STAT_OTHER)
		return (struct form){ .kind = FORM_JSON };
	struct stat_row row = stat_plain_row(line, &arena);
	if (row.kind == STAT_HEADER)
		return (struct form){ FORM_PLAIN, .framed = true };
	const char *separator = stat_csv_separator(line, !excerpt, &arena);
	if (separator)
		return (struct form){ FORM_CSV,
				      .separator = strset_keep(&reader->words, separator) };
	if (row.kind == STAT_COUNT && (excerpt || *row.field[STAT_TIME]))
		return (struct form){ FORM_PLAIN, .framed = !excerpt };
	return (struct form){ .kind = FORM_UNKNOWN };
}

/* From the end, since perf prints after the command. */
static void find_form(struct reader *reader)
{
	for (int excerpt = 0; excerpt <= 1; excerpt++)
		for (size_t i = reader->lines.len; !reader->form.kind && i--;)
			reader->form = form_of(reader, reader->lines.at[i], excerpt);
}

static struct stat_row read_row(struct reader *reader, const char *line, struct arena *arena)
{
	const struct form *form = &reader->form;
	struct stat_row row = form->kind == FORM_JSON  ? stat_json_row(line, arena)
			      : form->kind == FORM_CSV ? stat_csv_row(line, form->separator, arena)
						       : stat_plain_row(line, arena);
	bool outside = form->kind <= FORM_PLAIN && !*row.field[STAT_TIME] && !reader->run.in_table;
	if (outside && form->framed && (row.kind <= STAT_COUNT || *row.field[STAT_RUNNING]))
		row.kind = STAT_OTHER;
	else if (outside && row.kind == STAT_DAMAGED)
		row.kind = STAT_DOUBTFUL;
	if (row.kind == STAT_OTHER && form_of(reader, line, false).kind)
		row.kind = STAT_DOUBTFUL;
	return row;
}

static bool starts_run(const struct run *run, const struct stat_row *row)
{
	/* After intervals, a header opens their summary. */
	if (row->kind == STAT_HEADER)
		return !run->time || run->whole;
	return row->kind == STAT_COUNT &&
	       (run->ended || (run->whole && *row->field[STAT_TIME]) ||
		stat_number_ungrouped(row->field[STAT_TIME]) < run->time);
}

static void end_run(struct reader *reader)
{
	struct run dropped = reader->run;
	if (reader->run.has_counts || !reader->runs) {
		dropped = reader->last;
		reader->last = reader->run;
		reader->runs += reader->run.has_counts;
	}
	vec_deinit(&dropped.rows);
	reader->run = (struct run){ 0 };
	reader->after_count = false;
}

static void add_row(struct reader *reader, struct stat_row row)
{
	struct run *run = &reader->run;
	for (size_t i = 0; row.kind != STAT_OTHER && i < STAT_FIELDS; i++)
		row.field[i] = *row.field[i] ? strset_keep(&reader->words, row.field[i]) : "";
	if (row.kind == STAT_CONTINUED) {
		/* After any other line, such as "TopdownL1", it is of events that have no row. */
		for (size_t i = STAT_NOISE; reader->after_count && i <= STAT_RUNNING; i++)
			if (*row.field[i])
				vec_last(&run->rows)->field[i] = row.field[i];
		return;
	}
	const char *time = row.field[STAT_TIME];
	const char *before = reader->after_count ? vec_last(&run->rows)->field[STAT_TIME] : "";
	if (row.kind == STAT_COUNT && *time && before != time && str_ends(before, time)) {
		row.kind = STAT_DAMAGED;
		row.field[STAT_FAULT] = "the command's digits ran into the time of the row before";
	}
	if (starts_run(run, &row))
		end_run(reader);
	reader->after_count = row.kind == STAT_COUNT;
	run->has_counts |= row.kind == STAT_COUNT || row.kind == STAT_DAMAGED;
	if (row.kind == STAT_COUNT && *time)
		run->time = stat_number_ungrouped(time);
	run->whole |= row.kind == STAT_COUNT && !*time;
	run->ended |= row.kind == STAT_FOOTER && run->has_counts;
	run->in_table = !run->ended && (run->in_table || row.kind == STAT_HEADER);
	if (row.kind != STAT_OTHER)
		vec_push(&run->rows, row);
}

static void read_last_run(struct reader *reader, const char *text)
{
	for (size_t i = 0; i < reader->lines.len; i++) {
		SCOPED(arena_deinit) struct arena arena = { 0 };
		if (strcasestr(reader->lines.at[i], "# started on "))
			end_run(reader);
		struct stat_row row = read_row(reader, reader->lines.at[i], &arena);
		row.line = i + 1;
		/* A last row without its line end and columns may have lost the end of its event.
		 */
		if (row.line == reader->lines.len && row.kind == STAT_COUNT &&
		    reader->run.rows.len && *vec_last(&reader->run.rows)->field[STAT_RUNNING] &&
		    !*row.field[STAT_RUNNING] && str_ends(text, row.field[STAT_EVENT]))
			row.kind = STAT_DOUBTFUL;
		add_row(reader, row);
	}
	end_run(reader);
	if (reader->runs > 1)
		notes_add(reader->notes,
			  "%s holds %zu runs; only the last, from line %zu, is shown", reader->path,
			  reader->runs, reader->last.rows.at[0].line);
}

/* Refuses what is damaged, notes what is left out, and settles what the command's output ran into.
 */
static struct error *check_rows(struct reader *reader)
{
	const struct stat_row *previous = NULL;
	size_t doubts = 0;
	vec_for_each(row, &reader->last.rows) {
		const char *line = reader->lines.at[row->line - 1], *time = row->field[STAT_TIME];
		line += strspn(line, STAT_BLANKS);
		if (row->kind == STAT_DOUBTFUL && ++doubts <= MOST_DOUBTS)
			notes_add(reader->notes,
				  "%s:%zu: left out, as it does not read as a count of this run: "
				  "%.*s",
				  reader->path, row->line, STAT_QUOTED,
				  reader->no_quotes ? "..." : line);
		if (row->kind == STAT_COUNT && reader->form.kind == FORM_CSV) {
			/* Only the first row that perf prints at a time can follow that output. */
			if (!previous || (*time && !str_eq(time, previous->field[STAT_TIME]))) {
				stat_csv_check_start(row, reader->path, reader->no_quotes,
						     reader->notes);
			} else if (*row->field[STAT_TEXT]) {
				row->kind = STAT_DAMAGED;
				row->field[STAT_FAULT] = "other text comes before it";
			}
			previous = row;
		}
		if (row->kind == STAT_DAMAGED)
			return error_new(
				ERR_FORMAT, "%s:%zu: this looks like a count, but %s: %.*s",
				reader->path, row->line, row->field[STAT_FAULT], STAT_QUOTED, line);
	}
	if (doubts > MOST_DOUBTS)
		notes_add(reader->notes, "%s: %zu more lines like those were left out",
			  reader->path, doubts - MOST_DOUBTS);
	return NULL;
}

/* Nothing marks the start of a run that the shell appended to a -x or -j file. */
static void note_repeats(const struct reader *reader)
{
	const stat_rows *rows = &reader->last.rows;
	size_t period = 0;
	for (size_t i = 1; i < rows->len; i++) {
		/* Equal fields are one string. */
		bool same = !memcmp(rows->at[i].field, rows->at[period ? i - period : 0].field,
				    (STAT_CGROUP + 1) * sizeof(char *));
		if (period && !same)
			return;
		period = period ?: same ? i : 0;
	}
	if (period && rows->len % period == 0 && rows->at[0].kind == STAT_COUNT)
		notes_add(reader->notes,
			  "%s:%zu: all events are listed again; if these are %zu runs, give each a "
			  "file of its own",
			  reader->path, rows->at[period].line, rows->len / period);
}

struct error *perf_stat_read(const char *text, const char *path,
			     const struct perf_stat_options *options, struct notes *notes,
			     struct counts *counts)
{
	static const char *const producers[] = { [FORM_PLAIN] = "perf stat output",
						 [FORM_CSV] = "perf stat -x output",
						 [FORM_JSON] = "perf stat -j output" };
	SCOPED(reader_deinit)
	struct reader reader = { .path = path, .notes = notes, .no_quotes = options->no_quotes };
	split_lines(&reader, text);
	find_form(&reader);
	read_last_run(&reader, text);
	TRY(check_rows(&reader));
	if (!reader.runs)
		return error_new(
			ERR_FORMAT,
			"%s holds no counts: expected what perf stat writes to standard error or "
			"to -o FILE, in rows such as '1,234  cycles', '1234,,cycles' (-x) or "
			"'{\"counter-value\" : ...}' (-j); with --metric-only it writes none",
			path);
	note_repeats(&reader);
	counts->producer = producers[reader.form.kind];
	counts->command = counts->cpuid = "";
	return stat_convert(&reader.last.rows, path, options->decimal, notes, counts);
}
