#include "decode/event/board.h"

#include <ctype.h>
#include <math.h>

#include "base/parse.h"
#include "decode/event/json_record.h"
#include "fmt/perf_stat/number.h"
#include "fmt/text_file.h"

#define BLANKS " \t"
#define QUOTES "\"'"

struct board {
	struct pmu_catalog *catalog;
	struct strset given;  /* the names that this file has set */
	struct strset hashed; /* those that it has only after a "#" */
	struct arena arena;
};

static void board_deinit(struct board *board)
{
	strset_deinit(&board->given);
	strset_deinit(&board->hashed);
	arena_deinit(&board->arena);
}

static const struct unit {
	const char *text;
	double factor;
} units[] = {
	{ "", 1 },	  { "Hz", 1 },	     { "k", 1e3 },     { "kHz", 1e3 },	  { "M", 1e6 },
	{ "MHz", 1e6 },	  { "G", 1e9 },	     { "GHz", 1e9 },   { "Ki", 0x1p10 },  { "KiB", 0x1p10 },
	{ "Mi", 0x1p20 }, { "MiB", 0x1p20 }, { "Gi", 0x1p30 }, { "GiB", 0x1p30 },
};

/* NAN if it is no unit. A lone "m" may as well be milli. */
static double unit_factor(const char *text)
{
	for (size_t i = 0; i < ARRAY_LEN(units); i++)
		if (!strcasecmp(units[i].text, text) && !str_eq(text, "m"))
			return units[i].factor;
	return NAN;
}

/* The length of the space at `text`, the no-break ones included. */
static size_t space_len(const char *text)
{
	return *text == ' '		    ? 1
	       : str_starts(text, "\u00a0") ? 2
	       : str_starts(text, "\u202f") ? 3
					    : 0;
}

/* Copies the number, with a space for each mark that only ever groups. Returns its unit. */
static const char *take_number(const char *text, struct buffer *number)
{
	for (;;) {
		size_t gap = *text == '_' || *text == '\'' ? 1 : space_len(text);
		if (gap ? !isdigit((uint8_t)text[gap]) : !strspn(text, "0123456789.,eE+-"))
			break;
		buffer_putc(number, gap ? ' ' : *text);
		text += gap ?: 1;
	}
	while (space_len(text))
		text += space_len(text);
	return text;
}

/* A number as people write it: 8e8, 800_000_000, 800,000,000, 800M, 0.8 GHz, 0,8 GHz, 0x10, on.
 * `factor` is that of its prefix, which `value` includes. */
static struct error *parse_quantity(const char *text, double *value, double *factor)
{
	uint64_t whole = parse_list_has("true;on;yes", ';', text);
	*factor = 1;
	if (whole || parse_list_has("false;off;no", ';', text) || parse_u64(text, &whole)) {
		*value = (double)whole;
		return NULL;
	}
	SCOPED(buffer_deinit) struct buffer number = { 0 };
	*factor = unit_factor(take_number(text + (*text == '-' || *text == '+'), &number));
	double with_point = stat_number(buffer_str(&number), '.');
	double with_comma = stat_number(buffer_str(&number), ',');
	*value = (*text == '-' ? -1 : 1) * (isnan(with_point) ? with_comma : with_point) * *factor;
	/* As in 800,000. A single point is always a decimal point. */
	if (with_point > with_comma)
		return error_new(ERR_FORMAT,
				 "the comma in '%s' may mark thousands or decimals: leave it out, "
				 "or write a point",
				 text);
	if (!isfinite(*value))
		return error_new(ERR_FORMAT,
				 "expected a number such as 800000000, 8e8 or 800MHz, or on or "
				 "off, not '%s'",
				 text);
	return NULL;
}

static size_t name_len(const char *text)
{
	size_t len = 0;
	while (isalpha((uint8_t)text[len]) || text[len] == '_' ||
	       (len && (isdigit((uint8_t)text[len]) || text[len] == '.')))
		len++;
	return len;
}

static struct count_parameter *find_parameter(struct pmu_catalog *catalog, const char *name)
{
	vec_for_each(parameter, &catalog->parameters)
		if (str_eq(parameter->name, name))
			return parameter;
	return NULL;
}

static bool has_word(const char *name, const char *words)
{
	const char *last = strrchr(name, '_');
	return parse_list_has(words, ';', last ? last + 1 : name);
}

/* What a parameter must be, going by its name and unit, if `value` is not that. Else NULL. */
static const char *unmet_demand(const char *name, const char *text, double value)
{
	if (parse_list_has("smt_on;core_wide;has_pmem;target_cpu", ';', name))
		return value == 0 || value == 1 ? NULL : "a switch, and must be on, off, 1 or 0";
	if (parse_list_has("num_cores;num_cpus;num_cpus_online;num_dies;num_packages;slots;"
			   "source_count;aggr_nr",
			   ';', name))
		return value >= 1 && value == trunc(value)
			       ? NULL
			       : "a count, and must be a whole number above 0";
	if (str_ends(name, "hz") || has_word(name, "freq;frequency;clock;clk") ||
	    strcasestr(text, "hz"))
		return value > 0 ? NULL : "a frequency, and must be above 0";
	if (str_starts(name, "num_") ||
	    has_word(name, "bytes;bits;width;size;channels;ns;us;ms;seconds"))
		return value >= 0 ? NULL : "an amount, and cannot be negative";
	return NULL;
}

static struct error *set_parameter(struct board *board, const char *spelt, const char *text)
{
	struct pmu_catalog *catalog = board->catalog;
	spelt += *spelt == '#';
	if (!*spelt || spelt[name_len(spelt)])
		return error_new(ERR_FORMAT, "'%s' is no name that a formula could use", spelt);
	const char *name = arena_lower(&catalog->arena, spelt);
	double value, factor;
	TRY(error_wrap(parse_quantity(text, &value, &factor), "%s", name));
	if (factor != 1 &&
	    (str_ends(name, "khz") || str_ends(name, "mhz") || str_ends(name, "ghz")))
		return error_new(ERR_FORMAT,
				 "%s has its unit in its name: give a bare number, not '%s'", name,
				 text);
	const char *demand = unmet_demand(name, text, value);
	if (demand)
		return error_new(ERR_FORMAT, "%s is %s, not '%s'", name, demand, text);
	struct count_parameter *old = find_parameter(catalog, name);
	if (!strset_add(&board->given, name) && old && old->value != value)
		return error_new(ERR_FORMAT, "%s is set twice, to %.15g and to %.15g", name,
				 old->value, value);
	if (old)
		old->value = value;
	else
		vec_push(&catalog->parameters, (struct count_parameter){ name, value });
	return NULL;
}

/* Cuts the next cell off a line, without its blanks and quotes. A comma between digits is part of
 * a number. */
static char *take_cell(char **line, const char *separators)
{
	char *cell = *line + strspn(*line, " "), *end;
	bool quoted = *cell && strchr(QUOTES, *cell) && (end = strchr(cell + 1, *cell));
	char *stop = quoted ? end : cell;
	while ((stop += strcspn(stop, separators))[0] == ',' && !quoted && stop > cell &&
	       isdigit((uint8_t)stop[-1]) && isdigit((uint8_t)stop[1]))
		stop++;
	*line = *stop ? stop + 1 : stop;
	if (!quoted)
		end = stop;
	cell += quoted;
	while (end > cell && strchr(BLANKS, end[-1]))
		end--;
	*end = 0;
	return cell;
}

/* A unit may have a column of its own. Further columns are remarks. */
static struct error *read_value(struct board *board, const char *name, char separator, char *rest)
{
	rest += strspn(rest, BLANKS);
	bool quoted = *rest && strchr(QUOTES, *rest);
	const char *separators = separator == ',' ? "," : ";\t";
	char *value = take_cell(&rest, separators);
	const char *unit = take_cell(&rest, separators);
	if (str_ends(value, ","))
		value[strlen(value) - 1] = 0;
	const char *comma = strchr(value, ',');
	if (separator == ',' && !quoted && comma && !strchr(comma + 1, ','))
		return error_new(ERR_FORMAT,
				 "%s: '%s' may be one number or two columns: leave out the comma",
				 name, value);
	return set_parameter(board, name,
			     *unit && unit_factor(unit) > 0
				     ? arena_printf(&board->arena, "%s %s", value, unit)
				     : value);
}

static void cut_comment(char *line)
{
	for (char *at = line; *at; at++) {
		if ((*at == '#' && (at == line || !strchr(QUOTES, at[-1]))) ||
		    str_starts(at, "//")) {
			*at = 0;
			return;
		}
	}
}

static struct error *read_line(struct board *board, char *line)
{
	line += strspn(line, BLANKS);
	if (*line == '#' && name_len(line + 1) && strpbrk(line, "=:"))
		strset_keep(&board->hashed,
			    arena_lower(&board->arena, arena_strndup(&board->arena, line + 1,
								     name_len(line + 1))));
	cut_comment(line);
	if (str_starts(line, "export ") || str_starts(line, "- "))
		line = strchr(line, ' ') + 1;
	/* A spreadsheet may leave its first columns empty; before an "=", ";" starts a comment. */
	if (!strpbrk(line, "=:"))
		line += strspn(line, ",;");
	size_t len = strcspn(line, "=:;,\t");
	char separator = line[len];
	if (separator == '\t' && strchr("=:", line[len + strspn(line + len, BLANKS)]))
		separator = line[len += strspn(line + len, BLANKS)];
	/* With only a space in it, a line is prose unless it starts like a parameter's name. */
	if (!separator && memchr(line, '_', name_len(line)))
		separator = line[len = strcspn(line, " ")];
	char *rest = line + len + (separator != 0);
	line[len] = 0;
	const char *name = take_cell(&line, "");
	/* A title, a rule, a section's heading, a blank row, or a spreadsheet's "sep=;". */
	if (!separator || !*name || *name == '[' || !strcasecmp(name, "sep"))
		return NULL;

	bool heading = !board->given.strings.len && separator != '=' &&
		       (!strchr(name, '_') || name[name_len(name)] || separator == ' ' ||
			strcasestr(rest, "value"));
	/* With the value in the first column, the second must be a name and nothing else. */
	bool swapped = isdigit((uint8_t)*name) && !strchr("=:", separator) && strchr(rest, '_') &&
		       !rest[name_len(rest)];
	struct error *err = swapped ? set_parameter(board, rest, name)
				    : read_value(board, name, separator, rest);
	if (!heading)
		return err;
	error_free(err);
	return NULL;
}

/* Text that is no number describes the board, unless the key is spelt like a parameter. */
static struct error *read_json(struct board *board, const char *path, const char *text)
{
	SCOPED(vec_release) json_record_vec records = { 0 };
	TRY(json_records_parse(path, text, true, &board->arena, &records));
	vec_for_each(record, &records) {
		for (size_t i = 0; i < record->count; i++) {
			const struct json_field *field = &record->fields[i];
			struct error *err = set_parameter(board, field->key, field->text);
			if (err && (isdigit((uint8_t)field->text[*field->text == '-']) ||
				    str_ends(field->key, "_hz")))
				return error_wrap(err, "%s", path);
			error_free(err);
		}
	}
	return NULL;
}

static struct error *read_file(const char *path, struct notes *notes, struct pmu_catalog *catalog)
{
	SCOPED(board_deinit) struct board board = { .catalog = catalog };
	SCOPED(buffer_deinit) struct buffer file = { 0 };
	TRY(text_file_read(path, &file));
	char *text = arena_strdup(&board.arena, buffer_str(&file));
	if (text[strspn(text, BLANKS "\n")] == '{')
		TRY(read_json(&board, path, text));
	else
		for (size_t number = 1; text; number++)
			TRY(error_wrap(read_line(&board, strsep(&text, "\n")), "%s:%zu", path,
				       number));
	if (!board.given.strings.len)
		return error_new(
			ERR_FORMAT,
			"%s sets no parameter: expected lines such as ddr_clock_hz=800MHz%s", path,
			board.hashed.strings.len ? ", with no '#', which starts a comment" : "");
	vec_for_each(name, &board.hashed.strings)
		if (!find_parameter(catalog, *name) && strchr(*name, '_'))
			notes_add(notes, "%s does not set %s: a '#' starts a comment", path, *name);
	return NULL;
}

static struct error *read_option(const char *option, struct pmu_catalog *catalog)
{
	SCOPED(board_deinit) struct board board = { .catalog = catalog };
	if (!strchr(option, '='))
		return error_new(ERR_USAGE,
				 "expected NAME=VALUE, such as ddr_clock_hz=800MHz, not '%s'",
				 option);
	char *rest = arena_strdup(&board.arena, option);
	const char *name = take_cell(&rest, "=");
	struct error *err = set_parameter(&board, name, take_cell(&rest, ""));
	if (err)
		err->code = ERR_USAGE;
	return err;
}

struct error *board_read_parameters(const struct pmu_catalog_options *options, struct notes *notes,
				    struct pmu_catalog *catalog)
{
	vec_for_each(path, &options->board_files)
		TRY(read_file(*path, notes, catalog));
	vec_for_each(option, &options->parameters)
		TRY(error_wrap(read_option(*option, catalog), "--param"));
	return NULL;
}
