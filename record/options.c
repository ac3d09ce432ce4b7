#include "record/options.h"

#include "base/parse.h"

static struct error *parse_types(const char *text, void *field)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec words = { 0 };
	parse_split(text, ",", &arena, &words);
	bool known = words.len > 0;
	vec_for_each(word, &words) {
		if (str_eq(*word, "load"))
			*(unsigned *)field |= ACCESS_LOAD;
		else if (str_eq(*word, "store"))
			*(unsigned *)field |= ACCESS_STORE;
		else
			known = false;
	}
	return known ? NULL
		     : error_new(ERR_USAGE, "expected load, store or load,store, not '%s'", text);
}

#define AT(field) offsetof(struct command_line, field)

// clang-format off
static const struct option_spec rows[] = {
	{ .help = "What to sample" },
	{ "source", 0, OPTION_CHOICE, AT(request.source), "auto|hardware|sim|software",
	  .help = "where samples come from; auto is the hardware where it can sample memory "
		  "accesses, and else the cache simulator" },
	{ "event", 'e', OPTION_STRINGS, AT(request.events), "EVENT,...",
	  .help = "sample these events instead, such as page-faults or cpu-clock:u" },
	{ "type", 't', OPTION_CUSTOM, AT(request.types), "load,store",
	  .help = "the kinds of access to sample (default: both)", .parse = parse_types },
	{ "count", 'c', OPTION_COUNT, AT(request.period), "PERIOD",
	  .help = "take one sample for this many events" },
	{ "freq", 'F', OPTION_COUNT, AT(request.frequency), "HZ",
	  .help = "take about this many samples a second" },

	{ .help = "What a sample holds" },
	{ "data", 'd', OPTION_FLAG, AT(implied),
	  .help = "the data's address and the level that served it (always on)" },
	{ "weight", 'W', OPTION_FLAG, AT(implied),
	  .help = "the latencies (always on)" },
	{ "call-chains", 'g', OPTION_FLAG, AT(request.call_chains),
	  .help = "the callers, found by frame pointers" },

	{ .help = "The simulator" },
	{ "cache", 0, OPTION_STRING, AT(request.cache), "SPEC",
	  .help = "the caches to model, such as l1=32K:8,l2=512K:8,l3=32M:16 (default: this "
		  "machine's)" },

	{ .help = "General" },
	{ "output", 'o', OPTION_STRING, AT(request.output), "FILE",
	  .help = "the trace to write (default: " DEFAULT_OUTPUT "); an existing one is kept as "
		  "FILE.old" },
	{ "sysfs", 0, OPTION_STRING, AT(request.sysfs), "DIR",
	  .help = "read the machine's description from DIR instead of /sys" },
	{ "quiet", 'q', OPTION_FLAG, AT(quiet), .help = "print nothing but errors" },
	{ "help", 'h', OPTION_FLAG, AT(help), .help = "print this text" },
	{ "version", 0, OPTION_FLAG, AT(version), .help = "print the version" },
};
// clang-format on

static const struct option_table table = { rows, ARRAY_LEN(rows), .stop_at_operand = true };

static struct error *check(const struct request *request)
{
	if (!request->command.len)
		return error_new(ERR_USAGE, "name a command to record, as in `memrec -d ./program` "
					    "(see --help)");
	if (request->period && request->frequency)
		return error_new(ERR_USAGE, "-c and -F both set the sampling rate: give one");
	if (request->period > INT64_MAX)
		return error_new(ERR_USAGE, "-c: the period must be below 2^63");
	if (request->events.len && request->source == SOURCE_SIM)
		return error_new(ERR_USAGE, "the simulator has no events to choose with -e; "
					    "-t chooses loads or stores");
	if (request->cache && (request->events.len || request->source == SOURCE_HARDWARE ||
			       request->source == SOURCE_SOFTWARE))
		return error_new(ERR_USAGE, "--cache is a setting of the simulator, which is not "
					    "used with -e or another --source");
	return NULL;
}

struct error *command_line_parse(int argc, char **argv, struct command_line *line)
{
	*line = (struct command_line){ .request.output = DEFAULT_OUTPUT };
	str_vec *command = &line->request.command;
	TRY(options_parse(&table, argc, argv, line, command));
	vec_push(command, NULL);
	command->len--;
	return line->help || line->version ? NULL : check(&line->request);
}

void command_line_deinit(struct command_line *line)
{
	options_release(&table, line);
	vec_deinit(&line->request.command);
}

void command_line_print_help(FILE *out)
{
	fputs("Usage: memrec [OPTION]... [--] COMMAND [ARGUMENT]...\n"
	      "Runs COMMAND and records samples of its memory accesses, for memrep to report.\n",
	      out);
	options_print_help(&table, out);
	fputs("\nmemrec ends as COMMAND did; or with 125 if it failed itself, 126 if COMMAND "
	      "cannot "
	      "be run,\nand 127 if COMMAND was not found.\n",
	      out);
}
