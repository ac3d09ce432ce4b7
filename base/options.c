#include "base/options.h"

#include <getopt.h>

#include "base/buffer.h"
#include "base/parse.h"

enum { OPERAND = 1, FIRST_LONG = 256, HELP_COLUMN = 30, HELP_WIDTH = 100 };

static bool parse_choice(const char *choices, const char *text, int *index)
{
	for (int i = 0; choices && *choices; i++) {
		size_t len = strcspn(choices, "|");
		if (strlen(text) == len && strncmp(choices, text, len) == 0) {
			*index = i;
			return true;
		}
		choices += len + (choices[len] != 0);
	}
	return false;
}

static struct error *expect(bool holds, const char *what, const char *text)
{
	return holds ? NULL : error_new(ERR_USAGE, "expected %s, not '%s'", what, text);
}

static struct error *store(const struct option_spec *spec, const char *text, void *field)
{
	switch (spec->type) {
	case OPTION_HEADING:
		break;
	case OPTION_FLAG:
		*(bool *)field = true;
		break;
	case OPTION_STRING:
		*(const char **)field = text;
		break;
	case OPTION_STRINGS:
		vec_push((str_vec *)field, text);
		break;
	case OPTION_U64:
		return expect(parse_u64(text, field), "a whole number", text);
	case OPTION_COUNT:
		return expect(parse_u64(text, field) && *(uint64_t *)field,
			      "a whole number above 0", text);
	case OPTION_DOUBLE:
		return expect(parse_double(text, field) && *(double *)field >= 0,
			      "a number such as 0.5", text);
	case OPTION_RANGES:
		return expect(*text && parse_ranges(text, field), "a list such as 0-3,8", text);
	case OPTION_CHOICE:
		return expect(parse_choice(spec->arg, text, field), spec->arg, text);
	case OPTION_CUSTOM:
		return spec->parse(text, field);
	}
	return NULL;
}

static const struct option_spec *find_spec(const struct option_table *table, int code)
{
	if (code >= FIRST_LONG)
		return &table->rows[code - FIRST_LONG];
	for (size_t i = 0; code && i < table->count; i++)
		if (table->rows[i].letter == code)
			return &table->rows[i];
	return NULL;
}

/* Explains getopt's refusal of `word`. */
static struct error *refusal(const struct option_table *table, const char *word)
{
	const struct option_spec *spec = find_spec(table, optopt);
	if (spec && spec->arg)
		return error_new(ERR_USAGE, "--%s needs a value (%s)", spec->name, spec->arg);
	if (spec)
		return error_new(ERR_USAGE, "--%s takes no value", spec->name);
	if (optopt)
		return error_new(ERR_USAGE, "unknown option '-%c' (see --help)", optopt);
	return error_new(ERR_USAGE, "unknown option '%s' (see --help)", word);
}

struct error *options_parse(const struct option_table *table, int argc, char **argv, void *settings,
			    str_vec *operands)
{
	SCOPED(free_ptr) struct option *longs = xcalloc(table->count + 1, sizeof(*longs));
	SCOPED(buffer_deinit) struct buffer letters = { 0 };
	buffer_puts(&letters, table->stop_at_operand ? "+" : "-");
	for (size_t i = 0, count = 0; i < table->count; i++) {
		const struct option_spec *spec = &table->rows[i];
		if (spec->name)
			longs[count++] = (struct option){ .name = spec->name,
							  .has_arg = spec->arg != NULL,
							  .val = FIRST_LONG + (int)i };
		if (spec->letter)
			buffer_printf(&letters, "%c%s", spec->letter, spec->arg ? ":" : "");
	}

	opterr = optind = 0;
	for (int code; (code = getopt_long(argc, argv, buffer_str(&letters), longs, NULL)) >= 0;) {
		if (code == OPERAND) {
			vec_push(operands, optarg);
			continue;
		}
		const struct option_spec *spec = find_spec(table, code);
		if (!spec)
			return refusal(table, argv[optind - 1]);
		struct error *err = store(spec, optarg, (char *)settings + spec->offset);
		if (err && code < FIRST_LONG)
			return error_wrap(err, "-%c", code);
		TRY(error_wrap(err, "--%s", spec->name));
	}
	for (int i = optind; i < argc; i++)
		vec_push(operands, argv[i]);
	return NULL;
}

void options_release(const struct option_table *table, void *settings)
{
	for (size_t i = 0; i < table->count; i++) {
		void *field = (char *)settings + table->rows[i].offset;
		if (table->rows[i].type == OPTION_STRINGS)
			str_vec_deinit(field);
		else if (table->rows[i].type == OPTION_RANGES)
			u64_vec_deinit(field);
	}
}

static void print_wrapped(const char *text, int column, FILE *out)
{
	for (bool first = true; *text; first = false) {
		int len = (int)strcspn(text, " ");
		if (first ? column >= HELP_COLUMN : column + 1 + len > HELP_WIDTH) {
			fputc('\n', out);
			column = 0;
		}
		column += fprintf(out, "%*s%.*s", MAX(HELP_COLUMN - column, 1), "", len, text);
		text += len + (text[len] != 0);
	}
	fputc('\n', out);
}

void options_print_help(const struct option_table *table, FILE *out)
{
	for (size_t i = 0; i < table->count; i++) {
		const struct option_spec *spec = &table->rows[i];
		if (spec->type == OPTION_HEADING) {
			fprintf(out, "\n%s:\n", spec->help);
		} else if (spec->help) {
			int column = spec->letter ? fprintf(out, "  -%c, ", spec->letter)
						  : fprintf(out, "      ");
			column += fprintf(out, "--%s", spec->name);
			if (spec->arg)
				column += fprintf(out, " %s", spec->arg);
			print_wrapped(spec->help, column, out);
		}
	}
}
