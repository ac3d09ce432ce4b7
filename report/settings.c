#include "report/settings.h"

#define AT(member) offsetof(struct settings, member)

/* clang-format off */
static const struct option_spec rows[] = {
	{ .type = OPTION_HEADING, .help = "Input" },
	{ "input", 'i', OPTION_STRINGS, AT(inputs), "FILE",
	  .help = "a memrec trace or a perf.data file (default: memrec.data, else perf.data)" },
	{ "jobs", 'j', OPTION_COUNT, AT(dataset.jobs), "N",
	  .help = "threads to use (default: one for each CPU); the output is the same" },

	{ .type = OPTION_HEADING, .help = "What to show" },
	{ "sort", 's', OPTION_STRING, AT(sort), "KEYS", .help = "group samples by these keys" },
	{ "fields", 'F', OPTION_STRING, AT(fields), "FIELDS", .help = "add these columns" },
	{ "mem-mode", 0, OPTION_FLAG, AT(mem_mode),
	  .help = "without --sort, use mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked" },
	{ "percent-limit", 0, OPTION_DOUBLE, AT(percent_limit), "PERCENT",
	  .help = "leave out rows with less overhead" },
	{ "dump-raw-trace", 'D', OPTION_FLAG, AT(dump),
	  .help = "print every sample, with its raw data_src and the meaning" },

	{ .type = OPTION_HEADING, .help = "Output" },
	{ "format", 0, OPTION_CHOICE, AT(format), "table|csv|json", .help = "default: table" },
	{ "show-nr-samples", 'n', OPTION_FLAG, AT(ignored),
	  .help = "accepted as in perf: the number of samples is always shown" },
	{ "stdio", 0, OPTION_FLAG, AT(ignored), .help = "accepted as in perf" },
	{ "force", 'f', OPTION_FLAG, AT(ignored), .help = "accepted as in perf" },
	{ "help", 'h', OPTION_FLAG, AT(help), .help = "show this text" },
	{ "version", 0, OPTION_FLAG, AT(version), .help = "show the version" },
};
/* clang-format on */

const struct option_table settings_table = { .rows = rows, .count = ARRAY_LEN(rows) };

void settings_deinit(struct settings *settings)
{
	options_release(&settings_table, settings);
	vec_deinit(&settings->operands);
}
