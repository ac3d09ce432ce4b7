#include "fmt/perf_stat/reader.h"

#include <math.h>

#include "base/buffer.h"
#include "fmt/perf_stat/assemble.h"
#include "fmt/perf_stat/glued.h"
#include "fmt/perf_stat/number.h"

enum { LONGEST_ROW = 2048, QUOTED = 100, MOST_DOUBTS = 5 };

/* What locales put between thousands, and what stands for it here. */
static const struct {
	const char *utf8;
	char ascii;
} lookalikes[] = {
	{ "\u00a0", ' ' },  { "\u202f", ' ' }, { "\u2009", ' ' },
	{ "\u2019", '\'' }, { "\ufeff", 0 },
};

struct reader {
	const char *path;
	struct notes *notes;
	stat_rows rows;
	struct strset words;   /* of the rows */
	const char *separator; /* of the last -x row */
	bool in_table;
	size_t count_end; /* the last line of the last count, its metrics and blank lines */
};

/* Rows first..end of the reader. */
struct run {
	size_t first, end;
	size_t counts, loose;
	enum stat_target target;
	bool header, ended, whole; /* has a header; a footer; a count for the whole run */
	double time;		   /* of the last interval, or 0 */
};

static void reader_deinit(struct reader *reader)
{
	vec_deinit(&reader->rows);
	strset_deinit(&reader->words);
}

/* Appends the line at `at` without its colours, and returns the next. */
static const char *clean_line(const char *at, struct buffer *line)
{
	while (*at && *at != '\n') {
		size_t len = 1;
		char byte = *at;
		if (str_starts(at, "\033[")) {
			len = 2 + strspn(at + 2, STAT_DIGITS ";?");
			len += at[len] >= '@';
			byte = 0;
		}
		for (size_t i = 0; *at & 0x80 && i < ARRAY_LEN(lookalikes); i++)
			if (str_starts(at, lookalikes[i].utf8)) {
				len = strlen(lookalikes[i].utf8);
				byte = lookalikes[i].ascii;
			}
		if (byte)
			buffer_putc(line, byte);
		at += len;
	}
	return at + !!*at;
}

/* A spreadsheet that did not know the separator has kept each line in one cell. */
static const char *unquote(const char *line, struct arena *arena)
{
	const char *close = *line == '"' ? strchr(line + 1, '"') : NULL;
	bool one_cell = close && !close[1 + strspn(close + 1, ",;\t ")];
	return one_cell ? arena_strndup(arena, line + 1, close - line - 1) : line;
}

static void keep_row(struct reader *reader, struct stat_row row, const char *line, size_t number)
{
	if (row.kind == STAT_OTHER)
		return;
	if (row.kind < STAT_COUNT)
		row.field[STAT_TEXT] = line + strspn(line, " \t");
	for (size_t i = 0; i < STAT_FIELDS; i++)
		row.field[i] = *row.field[i] ? strset_keep(&reader->words, row.field[i]) : "";
	row.line = number;

	if (row.kind == STAT_CONTINUED) {
		/* After any other line, such as "TopdownL1", it is of events that have no row. */
		if (!reader->count_end || number != reader->count_end + 1)
			return;
		reader->count_end = number;
		struct stat_row *last = vec_last(&reader->rows);
		for (size_t i = STAT_NOISE; i <= STAT_RUNNING; i++)
			if (*row.field[i] && !*last->field[STAT_FORM])
				last->field[i] = row.field[i];
		return;
	}
	if (row.kind == STAT_COUNT && str_starts(row.field[STAT_FORM], "-x"))
		reader->separator = row.field[STAT_FORM] + 2;
	if (row.kind == STAT_COUNT || row.kind == STAT_LOOSE)
		reader->count_end = number;
	if (row.kind >= STAT_STARTED)
		reader->in_table = row.kind == STAT_HEADER;
	vec_push(&reader->rows, row);
}

static void read_line(struct reader *reader, const char *line, size_t number)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	size_t before = reader->rows.len;
	if (reader->count_end && number == reader->count_end + 1 && !line[strspn(line, " \t")])
		reader->count_end = number;
	const char *at = line;
	do
		keep_row(reader, stat_json_row(&at, &arena), line, number);
	while (at);
	if (reader->rows.len > before)
		return;

	line = unquote(line, &arena);
	struct stat_row row = stat_plain_row(line, reader->in_table, &arena);
	if (row.kind <= STAT_CONTINUED) {
		/* Only the end of a long line can be a row. */
		size_t len = strlen(line);
		struct stat_row separated = stat_separated_row(line + len - MIN(len, LONGEST_ROW),
							       reader->separator, &arena);
		/* The command's text before a -x row may start as a metric does. */
		enum stat_kind kind = MIN(row.kind, STAT_COUNT);
		if (separated.kind > kind ||
		    (separated.kind == kind && *separated.field[STAT_RUNNING]))
			row = separated;
	}
	keep_row(reader, row, line, number);
}

static void read_lines(struct reader *reader, const char *text)
{
	SCOPED(buffer_deinit) struct buffer line = { 0 };
	for (size_t number = 1; *text; number++) {
		size_t first = number;
		line.len = 0;
		text = clean_line(text, &line);
		/* An object that a JSON tool has spread over lines, with a key on each. */
		if (str_ends(buffer_str(&line), "{"))
			for (; *text && strchr("\"}", text[strspn(text, " \t")]); number++)
				text = clean_line(text, &line);
		read_line(reader, buffer_str(&line), first);
	}
}

static bool starts_run(const struct run *run, const struct stat_row *row)
{
	/* After intervals, a header opens their summary. */
	if (row->kind == STAT_HEADER)
		return !run->time || run->whole || run->ended;
	if (row->kind != STAT_COUNT)
		return row->kind == STAT_STARTED;
	double time = stat_number_ungrouped(row->field[STAT_TIME]);
	return run->ended || time < run->time || (run->whole && !isnan(time));
}

static enum stat_target target_of(const char *header)
{
	return str_eq(header, "system wide") || str_starts(header, "CPU(s) ") ? STAT_TARGET_CPUS
									      : STAT_TARGET_TASKS;
}

/* The last run that has counts, or else the last with loose ones, or else the whole file. */
static struct run choose_run(const struct reader *reader)
{
	struct run run = { 0 }, chosen = { .end = reader->rows.len };
	size_t runs = 0;
	for (size_t i = 0; i <= reader->rows.len; i++) {
		const struct stat_row *row = i < reader->rows.len ? &reader->rows.at[i] : NULL;
		if (!row || starts_run(&run, row)) {
			run.end = i;
			runs += run.counts > 0;
			if (run.counts || (run.loose && !runs) || (run.header && !runs))
				chosen = run;
			run = (struct run){ .first = i };
		}
		if (!row)
			break;
		run.header |= row->kind == STAT_HEADER;
		run.ended |= row->kind == STAT_FOOTER && run.counts;
		if (row->kind == STAT_HEADER)
			run.target = target_of(row->field[STAT_TEXT]);
		run.loose += row->kind == STAT_LOOSE;
		if (row->kind == STAT_COUNT) {
			run.counts++;
			run.whole |= !*row->field[STAT_TIME];
			run.time = fmax(run.time, stat_number_ungrouped(row->field[STAT_TIME]));
		}
	}
	if (runs > 1)
		notes_add(reader->notes,
			  "%s holds %zu runs; only the last, from line %zu, is shown", reader->path,
			  runs, reader->rows.at[chosen.first].line);
	return chosen;
}

/* The syntax of most of the run's counts, by Boyer and Moore's vote. */
static const char *choose_form(const struct reader *reader, const struct run *run)
{
	const char *form = "";
	size_t lead = 0;
	for (size_t i = run->first; i < run->end; i++) {
		const struct stat_row *row = &reader->rows.at[i];
		if (row->kind != (run->counts  ? STAT_COUNT
				  : run->loose ? STAT_LOOSE
					       : STAT_DAMAGED))
			continue;
		if (!lead)
			form = row->field[STAT_FORM];
		lead += str_eq(form, row->field[STAT_FORM]) ? 1 : -1;
	}
	return form;
}

/* What the row turns out to be, now that the run's syntax is known. */
static enum stat_kind settle(const struct stat_row *row, const struct run *run, const char *form)
{
	bool in_form = str_eq(row->field[STAT_FORM], form);
	if (row->kind == STAT_COUNT || row->kind == STAT_DAMAGED)
		return in_form ? row->kind : STAT_DOUBTFUL;
	if (!in_form)
		return STAT_OTHER;
	if (row->kind != STAT_LOOSE)
		return row->kind;
	if (run->header || (run->time && !*row->field[STAT_TIME]))
		return STAT_OTHER;
	return STAT_COUNT;
}

static struct error *select_rows(const struct reader *reader, const struct run *run, bool no_quotes,
				 stat_rows *selected, struct counts *counts)
{
	const char *form = choose_form(reader, run), *path = reader->path;
	counts->producer =
		arena_printf(&counts->arena, "perf stat %.2s%soutput", form, *form ? " " : "");
	size_t doubts = 0;
	double time = NAN;
	for (size_t i = run->first; i < run->end; i++) {
		struct stat_row row = reader->rows.at[i];
		const char *text = row.field[STAT_TEXT];
		double row_time = stat_number_ungrouped(row.field[STAT_TIME]);
		/* The command's text can only run into the first row that perf prints at a time. */
		bool glued = row.kind == STAT_COUNT && *text;
		row.kind = settle(&row, run, form);
		if (row.kind == STAT_DAMAGED)
			return error_new(ERR_FORMAT,
					 "%s:%zu: this looks like a count, but %s: %.*s", path,
					 row.line, row.field[STAT_FAULT], QUOTED, text);
		if (row.kind == STAT_COUNT && (glued || !selected->len)) {
			if (selected->len && !(row_time > time))
				return error_new(ERR_FORMAT,
						 "%s:%zu: the count of %s cannot be read: it "
						 "starts with '%.*s'",
						 path, row.line, row.field[STAT_EVENT], QUOTED,
						 text);
			if (!glued)
				row.field[STAT_TEXT] = "";
			if (str_starts(form, "-x"))
				stat_unglue(&row, path, no_quotes, reader->notes);
		}
		if (row.kind == STAT_DOUBTFUL && ++doubts <= MOST_DOUBTS)
			notes_add(reader->notes,
				  "%s:%zu: left out, as it does not read as a count of this run: "
				  "%.*s",
				  path, row.line, QUOTED,
				  no_quotes ? "..."
				  : *text   ? text
					    : row.field[STAT_EVENT]);
		if (row.kind == STAT_HEADER && !str_eq(text, "system wide"))
			counts->command = arena_strdup(&counts->arena, text);
		if (row.kind == STAT_COUNT || (row.kind == STAT_FOOTER && selected->len)) {
			vec_push(selected, row);
			time = row_time;
		}
	}
	if (doubts > MOST_DOUBTS)
		notes_add(reader->notes, "%s: %zu more lines like those were left out", path,
			  doubts - MOST_DOUBTS);
	return NULL;
}

static bool same_counter(const struct stat_row *a, const struct stat_row *b)
{
	static const enum stat_field key[] = { STAT_TIME, STAT_PLACE, STAT_CGROUP, STAT_EVENT };
	for (size_t i = 0; i < ARRAY_LEN(key); i++)
		if (!str_eq(a->field[key[i]], b->field[key[i]]))
			return false;
	return a->kind == b->kind;
}

/* Nothing marks the start of a run that the shell appended to a -x or -j file. */
static void note_repeats(const struct reader *reader, const stat_rows *rows)
{
	size_t period = 1;
	while (period < rows->len && !same_counter(&rows->at[0], &rows->at[period]))
		period++;
	if (period == rows->len || rows->len % period)
		return;
	for (size_t i = period; i < rows->len; i++)
		if (!same_counter(&rows->at[i], &rows->at[i - period]))
			return;
	notes_add(reader->notes,
		  "%s:%zu: all events are listed again; if these are %zu runs, give each a file of "
		  "its own",
		  reader->path, rows->at[period].line, rows->len / period);
}

/* A last row that lacks both its line end and columns may have lost the end of its event. */
static void doubt_cut_row(struct reader *reader, const char *text)
{
	if (reader->rows.len < 2 || str_ends(text, "\n"))
		return;
	struct stat_row *last = vec_last(&reader->rows);
	if ((last->kind == STAT_COUNT || last->kind == STAT_LOOSE) && !*last->field[STAT_RUNNING] &&
	    *last[-1].field[STAT_RUNNING] && str_ends(text, last->field[STAT_EVENT]))
		last->kind = STAT_DOUBTFUL;
}

static void rows_deinit(stat_rows *rows)
{
	vec_deinit(rows);
}

struct error *perf_stat_read(const char *text, const char *path,
			     const struct perf_stat_options *options, struct notes *notes,
			     struct counts *counts)
{
	SCOPED(reader_deinit)
	struct reader reader = { .path = path, .notes = notes, .separator = "" };
	SCOPED(rows_deinit) stat_rows rows = { 0 };
	counts->producer = counts->command = counts->cpuid = "";
	read_lines(&reader, text);
	doubt_cut_row(&reader, text);
	struct run run = choose_run(&reader);
	TRY(select_rows(&reader, &run, options->no_quotes, &rows, counts));
	if (!rows.len)
		return error_new(
			ERR_FORMAT,
			"%s holds no counts: expected what perf stat writes to standard error or "
			"to -o FILE, in rows such as '1,234  cycles', '1234,,cycles' (-x) or "
			"'{\"counter-value\" : ...}' (-j); with --metric-only it writes none",
			path);
	note_repeats(&reader, &rows);
	return stat_assemble(&rows, path, options->decimal, run.target, notes, counts);
}
