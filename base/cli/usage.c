#include "base/cli/usage.h"

#include "base/buffer.h"

enum { HELP_COLUMN = 30, HELP_WIDTH = 100 };

/* A way to print the tables. */
struct style {
	const char *heading; /* a format for the title */
	void (*entry)(const char *term, const char *help, FILE *out);
};

static void print_wrapped(const char *term, const char *help, FILE *out)
{
	int column = fprintf(out, "  %s", term);
	for (bool first = true; *help; first = false) {
		int len = (int)strcspn(help, " ");
		if (first ? column >= HELP_COLUMN : column + 1 + len > HELP_WIDTH) {
			fputc('\n', out);
			column = 0;
		}
		column += fprintf(out, "%*s%.*s", MAX(HELP_COLUMN - column, 1), "", len, help);
		help += len + (help[len] != 0);
	}
	fputc('\n', out);
}

/* Besides its marks for emphasis, scdoc gives a meaning to much that may begin a line. */
static void print_escaped(const char *text, FILE *out)
{
	for (const char *at = text; *at; at++) {
		if (strchr("\\*_+", *at) || (at == text && strchr("-.#;[|]`", *at)))
			fputc('\\', out);
		fputc(*at, out);
	}
}

static void print_scdoc(const char *term, const char *help, FILE *out)
{
	fputs("\n*", out);
	print_escaped(term + strspn(term, " "), out);
	fputs("*\n\t", out);
	print_escaped(help, out);
	fputc('\n', out);
}

static const struct style text_style = { "\n%s:\n", print_wrapped };
static const struct style scdoc_style = { "\n## %s\n", print_scdoc };

static void print_options(const struct option_table *table, const struct style *style, FILE *out)
{
	for (size_t i = 0; i < table->count; i++) {
		const struct option_spec *spec = &table->rows[i];
		if (spec->type == OPTION_HEADING) {
			fprintf(out, style->heading, spec->help);
		} else if (spec->help) {
			const char letter[] = { '-', spec->letter, ',', 0 };
			SCOPED(free_ptr)
			char *term = xasprintf("%3s --%s%s%s", spec->letter ? letter : "",
					       spec->name, spec->arg ? " " : "", spec->arg ?: "");
			style->entry(term, spec->help, out);
		}
	}
}

static void print_vocabularies(const struct usage *usage, bool of_options,
			       const struct style *style, FILE *out)
{
	for (size_t i = 0; i < usage->vocabulary_count; i++) {
		const struct vocabulary *vocabulary = &usage->vocabularies[i];
		if (!vocabulary->title || (vocabulary->option != NULL) != of_options)
			continue;
		SCOPED(words_deinit) struct words words = { 0 };
		vocabulary->list(&words);
		fprintf(out, style->heading, vocabulary->title);
		vec_for_each(word, &words.list) {
			const char *operands = word->operands ?: "";
			if (word->help)
				style->entry(arena_printf(&words.arena, "%s%s%s", word->name,
							  *operands ? " " : "", operands),
					     word->help, out);
		}
	}
}

static void print_tables(const struct usage *usage, const struct style *style, FILE *out)
{
	print_vocabularies(usage, false, style, out);
	print_options(usage->options, style, out);
	print_vocabularies(usage, true, style, out);
}

void usage_print_tables(const struct usage *usage, FILE *out)
{
	print_tables(usage, &text_style, out);
}

void usage_print_version(const struct usage *usage, FILE *out)
{
	fprintf(out, "%s " VERSION "\nfeatures:" FEATURE_LIST "\n", usage->program);
}

bool usage_serve(const struct usage *usage, int argc, char **argv, void *settings, FILE *out)
{
	if (argc == 2 && str_eq(argv[1], "--manual"))
		print_tables(usage, &scdoc_style, out);
	else if (argc > 2 && str_eq(argv[1], "--complete"))
		usage_complete(usage, argc - 1, argv + 1, settings, out);
	else
		return false;
	return true;
}
