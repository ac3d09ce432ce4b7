#include "report/habits.h"

#include "base/file.h"
#include "base/parse.h"
#include "report/views.h"

#define REPORT "report,mem"
#define WITH_CALLS REPORT ",c2c"
#define WITH_CODE REPORT ",annotate"

static bool if_separator(const char *next)
{
	return strlen(next) == 1 || str_eq(next, "\\t");
}

static bool if_nothing(const char *next)
{
	return !*next || *next == '-';
}

static bool if_unwinding(const char *next)
{
	return str_eq(next, "fp") || str_eq(next, "lbr") || str_eq(next, "dwarf") ||
	       str_starts(next, "dwarf,");
}

static bool unless_source(const char *next)
{
	return !habit_all_among("auto,hardware,timer,sim,software", next);
}

#define FLAG HABIT_FLAG
#define VALUE HABIT_VALUE
#define OPTIONAL HABIT_OPTIONAL
#define NO(text) .advice = (text)

#define NO_BRANCHES NO("memrep reads no branch records or instruction traces; callers come from -g")
#define NO_GUESTS NO("memrep names no code of guests: record inside the guest")
#define NO_SCRIPTS \
	NO("memrep runs no scripts: give yours 'memrep export --to csv' or 'memrep script'")
#define NO_RECORDS NO("only samples are shown; 'memrep info' has the losses and binaries")
#define NO_PARENT                                                                                \
	NO("there is no key 'parent': use --sort=caller, --where caller=NAME, or --children -S " \
	   "NAME")
#define NO_SWITCH NO("choose the span with --time, or record only that with 'memrec --control'")
#define USE_CSV NO("for a separator use --format=csv")
#define USE_INFO NO("use 'memrep info', or --sort=event, --sort=pid,tid,comm or --sort=dso")
#define USE_MAP NO("use --source-map OLD=NEW")

/* clang-format off */
static const struct habit rows[] = {
	/* Where one of our options has the same name or letter. */
	{ WITH_CALLS ",script", "call-graph", 'g', VALUE, "--style-of-calls=", .applies = is_call_style },
	{ "top", "call-graph", 0, VALUE, "--unwinding=", .applies = if_unwinding },
	{ "c2c", NULL, 'd', VALUE, "--display=", .words = "tot,lcl,rmt,peer" },
	{ "c2c", NULL, 'c', VALUE, .words = "pid,tid,iaddr,dso,offset",
	  NO("lines are always broken down by offset; for more, use 'memrep --where dcacheline=LINE "
	     "--sort=addr,tid,symoff', and for threads of that name --comms") },
	{ "mem", NULL, 'p', FLAG, "--with-field=phys_daddr", .applies = habit_unless_number },
	{ "report", NULL, 'p', VALUE, .applies = habit_unless_number,
	  NO("it takes process IDs here; for perf's --parent use --where caller=NAME, or --children -S NAME") },
	{ "report", NULL, 't', VALUE, .applies = if_separator, USE_CSV },
	{ "annotate", NULL, 's', VALUE, "%s", .applies = habit_always },
	{ "annotate", "symbol", 0, VALUE, .ours = "%s" },
	{ WITH_CODE, "disassembler-style", 'M', VALUE, "", .words = "intel" },
	{ WITH_CODE, "disassembler-style", 'M', VALUE, .words = "att,intel",
	  NO("x86 code is shown in Intel's syntax only") },
	{ WITH_CODE, "source", 0, FLAG, "", .applies = unless_source },
	{ "annotate,script", "dump-raw-trace", 'D', FLAG, .applies = habit_always, NO("use 'memrep -D'") },
	{ "script", "hide-call-graph", 'G', FLAG, "--style-of-calls=none", .applies = habit_always },
	{ "script", "script", 's', VALUE, .applies = habit_always, NO_SCRIPTS },
	{ "script", NULL, 'g', VALUE, .words = "perl,python,pl,py", NO_SCRIPTS },
	{ "script", "debug-mode", 'd', FLAG, .applies = if_nothing, NO_RECORDS },
	{ "script", "all-cpus", 'a', FLAG, "", .applies = habit_always },

	/* Ours by another name. */
	{ NULL, "show-info", 'I', FLAG, .ours = "--header" },
	{ REPORT, "show-total-period", 0, FLAG, .ours = "--with-field=period" },
	{ NULL, "show-total-period", 0, FLAG, NO("use 'memrep --sort=symoff -F period'") },
	{ NULL, "stdio-color", 0, VALUE, .ours = "--color=" },
	{ NULL, "symbol-filter", 0, VALUE, NO("use --symbols, which takes whole names") },
	{ REPORT, "phys-data", 0, FLAG, .ours = "--with-field=phys_daddr" },
	{ REPORT, "data-page-size", 0, FLAG, .ours = "--with-field=data_page_size" },
	{ REPORT, "dump-raw-samples", 0, FLAG, .ours = "--dump-raw-trace" },

	/* Always so. */
	{ NULL, "stdio2", 0, FLAG, .ours = "" },
	{ NULL, "demangle", 0, FLAG, .ours = "" },
	{ NULL, "demangle-kernel", 0, FLAG, .ours = "" },
	{ NULL, "modules", 'm', FLAG, .ours = "" },
	{ NULL, "skip-empty", 0, FLAG, .ours = "" },
	{ NULL, "no-group", 0, FLAG, .ours = "" },
	{ NULL, "no-inline", 0, FLAG, .ours = "" },
	{ NULL, "percentage", 0, VALUE, "", .words = "relative" },
	{ NULL, "percent-type", 0, VALUE, "", .words = "global-period" },
	{ "c2c", "node-info", 'N', FLAG, .ours = "" },
	{ "annotate", "print-line", 'l', FLAG, .ours = "" },
	{ "annotate", "skip-missing", 0, FLAG, .ours = "" },
	{ "annotate", "full-paths", 'P', FLAG, .ours = "" },

	/* Done in another way, or not at all. */
	{ NULL, "tui", 0, FLAG, NO("use 'memrep tui'") },
	{ NULL, "gtk", 0, FLAG, NO("use 'memrep html -o FILE'") },
	{ NULL, "field-separator", 0, VALUE, USE_CSV },
	{ "mem", NULL, 'x', VALUE, USE_CSV },
	{ NULL, "column-widths", 'w', VALUE, NO("tables fit the terminal, and a pipe gets whole names") },
	{ NULL, "full-symbols", 0, FLAG, NO("a pipe gets whole names: add '| less -S'") },
	{ NULL, "pretty", 0, VALUE, NO("use --format") },
	{ NULL, "percentage", 0, VALUE, NO("shares are of what passes the filters: for shares of all, sort by that key instead") },
	{ NULL, "percent-type", 0, VALUE, NO("shares are always of the whole run's periods") },
	{ NULL, "parent", 0, VALUE, NO_PARENT },
	{ NULL, "exclude-other", 'x', FLAG, NO_PARENT },
	{ NULL, "ignore-callees", 0, VALUE, NO("use --children, which counts callees for their callers") },
	{ NULL, "stop-bt", 0, VALUE, NO("use --max-stack") },
	{ NULL, "threads", 'T', FLAG, NO("use --sort=tid,comm") },
	{ NULL, "hide-unresolved", 'U', FLAG, NO("what has no name stays in, so that shares add up: choose code with --dsos or --symbols") },
	{ NULL, "show-cpu-utilization", 0, FLAG, NO("use --sort=dso, or for a timer's samples --sort=activity") },
	{ NULL, "socket-filter", 0, VALUE, NO("use --where socket=N") },
	{ NULL, "group", 0, FLAG, NO("each event has a table of its own: choose one with --event") },
	{ NULL, "group-sort-idx", 0, VALUE, NO("each event has a table of its own: choose one with --event") },
	{ NULL, "inline", 0, FLAG, NO("use --sort=inline, or -F +inline with script") },
	{ NULL, "full-source-path", 0, FLAG, NO("a file's name has as much of its path as tells it apart; annotate has it whole") },
	{ NULL, "no-demangle", 0, FLAG, NO("names are always demangled; annotate takes either form") },
	{ NULL, "no-source", 0, FLAG, NO("source lines are always shown: pick columns from --format=csv") },
	{ NULL, "disassembler-style", 0, VALUE, NO("each architecture has one syntax") },
	{ NULL, "asm-raw", 0, FLAG, NO("instructions are shown without their bytes: use objdump -d") },
	{ NULL, "objdump", 0, VALUE, NO("memrep has a disassembler of its own") },
	{ NULL, "addr2line", 0, VALUE, NO("memrep reads DWARF itself") },
	{ NULL, "ignore-vmlinux", 0, FLAG, NO("name the kernel's symbols with --kallsyms") },
	{ NULL, "prefix", 0, VALUE, USE_MAP },
	{ NULL, "prefix-strip", 0, VALUE, USE_MAP },
	{ NULL, "data-type", 0, OPTIONAL, NO("use 'memrep layout [TYPE]'") },
	{ NULL, "samples", 0, VALUE, NO("'memrep script' lists samples") },
	{ NULL, "stats", 0, FLAG, USE_INFO },
	{ NULL, "tasks", 0, FLAG, USE_INFO },
	{ NULL, "mmaps", 0, FLAG, USE_INFO },
	{ NULL, "raw-trace", 0, FLAG, NO("use 'memrep -D'") },
	{ NULL, "disable-order", 0, FLAG, NO("'memrep -D' has the samples in the file's order") },
	{ NULL, "dump-unsorted-raw-trace", 0, FLAG, NO("use 'memrep -D'") },
	{ NULL, "switch-on", 0, VALUE, NO_SWITCH },
	{ NULL, "switch-off", 0, VALUE, NO_SWITCH },
	{ NULL, "show-on-off-events", 0, FLAG, NO_SWITCH },
	{ "c2c", "coalesce", 0, VALUE, NO("lines are always broken down by offset; for more, use 'memrep --where dcacheline=LINE --sort=addr,tid,symoff'") },
	{ "c2c", "double-cl", 0, FLAG, NO("lines have the size that the recorded machine gave") },
	{ NULL, "branch-stack", 'b', FLAG, NO_BRANCHES },
	{ NULL, "branch-history", 0, FLAG, NO_BRANCHES },
	{ NULL, "stitch-lbr", 0, FLAG, NO_BRANCHES },
	{ NULL, "total-cycles", 0, FLAG, NO_BRANCHES },
	{ NULL, "show-ref-call-graph", 0, FLAG, NO("each event shows its own chains") },
	{ NULL, "itrace", 0, OPTIONAL, NO("Arm SPE is decoded unasked, and no other instruction trace is read") },
	{ "script", "call-trace", 0, OPTIONAL, NO_BRANCHES },
	{ "script", "call-ret-trace", 0, OPTIONAL, NO_BRANCHES },
	{ "script", "insn-trace", 0, OPTIONAL, NO_BRANCHES },
	{ "script", "xed", 0, OPTIONAL, NO_BRANCHES },
	{ "script", "graph-function", 0, VALUE, NO_BRANCHES },
	{ "script", "max-blocks", 0, VALUE, NO_BRANCHES },
	{ "script", "addr-range", 0, VALUE, NO("use --symbols, or --where symoff=NAME+OFFSET") },
	{ "script", "per-event-dump", 0, FLAG, NO("choose an event with --event") },
	{ "script", "show-kernel-path", 0, FLAG, NO("'memrep info' tells where each binary was found") },
	{ "script", "gen-script", 0, VALUE, NO_SCRIPTS },
	{ "script", "list", 'l', FLAG, NO_SCRIPTS },
	{ "script", "dlfilter", 0, VALUE, NO_SCRIPTS },
	{ "script", "dlarg", 0, VALUE, NO_SCRIPTS },
	{ "script", "list-dlfilters", 0, FLAG, NO_SCRIPTS },
	{ "script", "Latency", 'L', FLAG, NO("tracepoints' fields are not read; a sample's latency is the field 'weight'") },
	{ "script", "show-task-events", 0, FLAG, NO_RECORDS },
	{ "script", "show-mmap-events", 0, FLAG, NO_RECORDS },
	{ "script", "show-switch-events", 0, FLAG, NO_RECORDS },
	{ "script", "show-lost-events", 0, FLAG, NO_RECORDS },
	{ "script", "show-round-events", 0, FLAG, NO_RECORDS },
	{ "script", "show-namespace-events", 0, FLAG, NO_RECORDS },
	{ "script", "show-cgroup-events", 0, FLAG, NO_RECORDS },
	{ "script", "show-bpf-events", 0, FLAG, NO_RECORDS },
	{ "script", "show-text-poke-events", 0, FLAG, NO_RECORDS },
	{ NULL, "guest-code", 0, FLAG, NO_GUESTS },
	{ NULL, "guestmount", 0, VALUE, NO_GUESTS },
	{ NULL, "guestvmlinux", 0, VALUE, NO_GUESTS },
	{ NULL, "guestkallsyms", 0, VALUE, NO_GUESTS },
	{ NULL, "guestmodules", 0, VALUE, NO_GUESTS },
};

/* perf's other commands. */
static const struct {
	const char *name, *advice;
} commands[] = {
	{ "record", "memrep only reports: record with 'memrec [OPTION]... COMMAND'" },
	{ "list", "use 'memrec --list'" },
	{ "evlist", "use 'memrep info'" },
	{ "buildid-list", "use 'memrep info'" },
	{ "archive", "memrec's traces hold their symbols; for a perf.data, use 'memrep export --to memrec'" },
	{ "data", "use 'memrep export'" },
};
/* clang-format on */

static const struct habits habits = { &settings_table, rows, ARRAY_LEN(rows) };

static const char *advice_on(const char *command)
{
	for (size_t i = 0; i < ARRAY_LEN(commands); i++)
		if (str_eq(commands[i].name, command))
			return commands[i].advice;
	return NULL;
}

/* The place among the operands of the first that names a view or one of perf's commands, or their
 * number. Files may come before it, after an -i. */
static size_t find_command(const str_vec *typed, const struct translation *line)
{
	size_t i = 0;
	for (; i < line->operands.len; i++) {
		const char *word = typed->at[line->operands.at[i]];
		bool is_input = line->operands.at[i] > 1 && file_exists("%s", word);
		if (view_find(word) || (!is_input && (str_eq(word, "mem") || advice_on(word))))
			break;
	}
	return i;
}

static const char *operand_at(const str_vec *typed, const struct translation *line, size_t index)
{
	return index < line->operands.len ? typed->at[line->operands.at[index]] : "";
}

struct error *habits_parse(int argc, char **argv, struct settings *settings)
{
	SCOPED(str_vec_deinit) str_vec typed = habits_copy_line(argc, argv);
	struct translation *line = &settings->line;
	error_free(habits_translate(&habits, "report", &typed, line));
	const char *command = operand_at(&typed, line, find_command(&typed, line));
	if (!*command && line->dashes && line->dashes + 1 < typed.len &&
	    view_find(typed.at[line->dashes + 1]))
		command = typed.at[line->dashes + 1];
	command = *command ? command : "report";

	/* What is an operand depends on the command. */
	error_free(habits_translate(&habits, command, &typed, line));
	size_t place = find_command(&typed, line);
	bool is_mem = str_eq(command, "mem"), has_two_words = is_mem || str_eq(command, "c2c");
	const char *second = has_two_words ? operand_at(&typed, line, place + 1) : "";
	const char *advice = advice_on(str_eq(second, "record") ? second : command);
	if (advice)
		return error_new(ERR_USAGE, "%s%s: %s", command, *second ? " record" : "", advice);
	if (str_eq(second, "report"))
		typed.at[line->operands.at[place + 1]] = "--stdio";
	if (is_mem && place < line->operands.len)
		typed.at[line->operands.at[place]] = "--stdio";
	TRY(habits_translate(&habits, command, &typed, line));
	TRY(options_parse(&settings_table, (int)line->argv.len, (char **)line->argv.at, settings,
			  &settings->operands));
	settings->mem_mode |= is_mem && !settings->dump;
	return NULL;
}
