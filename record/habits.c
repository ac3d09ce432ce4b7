#include "record/habits.h"

#include "base/parse.h"
#include "record/core/child.h"

static bool if_level(const char *next)
{
	uint64_t level;
	return parse_u64(next, &level);
}

#define FLAG HABIT_FLAG
#define VALUE HABIT_VALUE
#define OPTIONAL HABIT_OPTIONAL
#define NO(text) .advice = (text)

#define NO_BRANCHES NO("memrec records no branches: for callers, use -g")
#define NO_AUX NO("memrec records no instruction traces, and reads Arm SPE as it comes")
#define NO_REGISTERS                                                                            \
	NO("traces hold no registers, which may be secret; --source timer works addresses out " \
	   "from them")
#define NO_TRACEPOINTS NO("memrec keeps no fields of tracepoints: use perf record")
#define NO_WAITING NO("memrec samples only running code: use perf record")
#define NO_ROTATION                                                                             \
	NO("memrec writes one trace: bound it with -D, --duration or --control, or watch with " \
	   "'memrep top'")
#define NO_TUNING \
	NO("memrec arranges its own reading: if samples are lost, enlarge the rings with -m")

/* clang-format off */
static const struct habit rows[] = {
	/* Where one of our options has the same name or letter, or the command decides. */
	{ "mem", NULL, 'p', FLAG, "--phys-data", .applies = habit_unless_number },
	{ "mem", NULL, 'U', FLAG, .ours = "--all-user" },
	{ "mem", NULL, 'K', FLAG, .ours = "--all-kernel" },
	{ "mem", "force", 'f', FLAG, .ours = "" },
	{ "c2c", NULL, 'u', FLAG, .ours = "--all-user" },
	{ "c2c", NULL, 'k', FLAG, .ours = "--all-kernel" },
	{ "c2c", NULL, 'l', VALUE, .ours = "--ldlat=" },
	{ "mem,c2c", "event", 'e', VALUE, "--list", .words = "list" },
	{ "mem,c2c", "event", 'e', VALUE, "--type=load", .words = "ldlat-loads" },
	{ "mem,c2c", "event", 'e', VALUE, "--type=store", .words = "ldlat-stores" },
	{ NULL, NULL, 't', VALUE, "--tid=", .applies = habit_if_number },
	{ NULL, "freq", 'F', VALUE, .words = "max",
	  NO("give a number; the kernel's limit is in /proc/sys/kernel/perf_event_max_sample_rate") },
	{ NULL, NULL, 'z', VALUE, "", .applies = if_level },
	{ "record,mem,c2c", NULL, 'I', OPTIONAL, .applies = habit_unless_number, NO_REGISTERS },
	{ "record,mem,c2c", "stat", 0, FLAG, .applies = habit_always,
	  NO("for counts beside the samples use -M, and for counts alone 'memrec --stat COMMAND'") },

	/* Always so. */
	{ NULL, "period", 'P', FLAG, .ours = "" },
	{ NULL, "sample-cpu", 0, FLAG, .ours = "" },
	{ NULL, "sample-identifier", 0, FLAG, .ours = "" },
	{ NULL, "sample-mem-info", 0, FLAG, .ours = "" },
	{ NULL, "compression-level", 0, OPTIONAL, .ours = "" },
	{ NULL, "no-buildid-cache", 'N', FLAG, .ours = "" },
	{ NULL, "no-bpf-event", 0, FLAG, .ours = "" },
	{ NULL, "buildid-all", 0, FLAG, .ours = "" },
	{ NULL, "buildid-mmap", 0, FLAG, .ours = "" },
	{ NULL, "timestamp-boundary", 0, FLAG, .ours = "" },

	/* Done in another way, or not at all. */
	{ NULL, "verbose", 'v', FLAG, NO("--dry-run prints the events that would be opened, and --check what stands in the way") },
	{ NULL, NULL, 's', FLAG, NO("for counts beside the samples use -M; memrep --sort=tid has each thread's samples") },
	{ NULL, "no-samples", 'n', FLAG, NO("to count without sampling, use --stat") },
	{ NULL, "no-buildid", 'B', FLAG, NO("--no-symbols skips the work at the end") },
	{ NULL, "no-inherit", 'i', FLAG, NO("children are always recorded: use --tid, or choose with 'memrep --pid'") },
	{ NULL, "per-thread", 0, FLAG, NO("use --tid") },
	{ NULL, "uid", 'u', VALUE, NO("use -p \"$(pgrep -d, -u USER)\"") },
	{ NULL, "clockid", 'k', VALUE, NO("memrec chooses the clock; 'memrep script --reltime' counts from the start") },
	{ NULL, "realtime", 'r', VALUE, NO_TUNING },
	{ NULL, "threads", 0, OPTIONAL, NO_TUNING },
	{ NULL, "aio", 0, OPTIONAL, NO_TUNING },
	{ NULL, "affinity", 0, VALUE, NO_TUNING },
	{ NULL, "mmap-flush", 0, VALUE, NO_TUNING },
	{ NULL, "no-buffering", 0, FLAG, NO("a trace can be read while it grows: use 'memrep top -i FILE'") },
	{ NULL, "strict-freq", 0, FLAG, NO("-c sets a period that the kernel does not change") },
	{ NULL, "group", 0, FLAG, NO("memrec groups the events that the CPU needs grouped: see --dry-run") },
	{ NULL, "running-time", 0, FLAG, NO("--stat and -M tell for how long each event counted") },
	{ NULL, "user-callchains", 0, FLAG, NO("use --all-user -g") },
	{ NULL, "kernel-callchains", 0, FLAG, NO("use --all-kernel -g") },
	{ NULL, "code-page-size", 0, FLAG, NO("only --data-page-size is recorded") },
	{ NULL, "all-cgroups", 0, FLAG, NO("choose one with -G") },
	{ NULL, "namespaces", 0, FLAG, NO("a container's binaries are found without it") },
	{ NULL, "vmlinux", 0, VALUE, NO("give it to memrep") },
	{ NULL, "kcore", 0, FLAG, NO("traces hold the kernel's names; for its code, use 'memrep --vmlinux'") },
	{ NULL, "debuginfod", 0, OPTIONAL, NO("install the debug packages, or fetch them with debuginfod-find") },
	{ NULL, "synth", 0, VALUE, NO("running processes' mappings are always read") },
	{ NULL, "tail-synthesize", 0, FLAG, NO("running processes' mappings are always read") },
	{ NULL, "proc-map-timeout", 0, VALUE, NO("running processes' mappings are always read") },
	{ NULL, "num-thread-synthesize", 0, VALUE, NO("running processes' mappings are always read") },
	{ NULL, "timestamp-filename", 0, FLAG, NO("use -o, which knows %h, %p and %r") },
	{ NULL, "overwrite", 0, FLAG, NO_ROTATION },
	{ NULL, "max-size", 0, VALUE, NO_ROTATION },
	{ NULL, "switch-output", 0, OPTIONAL, NO_ROTATION },
	{ NULL, "switch-output-event", 0, VALUE, NO_ROTATION },
	{ NULL, "switch-max-files", 0, VALUE, NO_ROTATION },
	{ NULL, "branch-any", 'b', FLAG, NO_BRANCHES },
	{ NULL, "branch-filter", 'j', VALUE, NO_BRANCHES },
	{ NULL, "snapshot", 'S', OPTIONAL, NO_AUX },
	{ NULL, "aux-sample", 0, OPTIONAL, NO_AUX },
	{ NULL, "intr-regs", 0, OPTIONAL, NO_REGISTERS },
	{ NULL, "user-regs", 0, OPTIONAL, NO_REGISTERS },
	{ NULL, "raw-samples", 'R', FLAG, NO_TRACEPOINTS },
	{ NULL, "filter", 0, VALUE, NO_TRACEPOINTS },
	{ NULL, "exclude-perf", 0, FLAG, NO_TRACEPOINTS },
	{ NULL, "clang-path", 0, VALUE, NO_TRACEPOINTS },
	{ NULL, "clang-opt", 0, VALUE, NO_TRACEPOINTS },
	{ NULL, "transaction", 0, FLAG, NO("memrec keeps no flags of transactions: use perf record") },
	{ NULL, "off-cpu", 0, FLAG, NO_WAITING },
	{ NULL, "switch-events", 0, FLAG, NO_WAITING },
};
/* clang-format on */

static bool is_program(const char *word)
{
	struct error *err = child_check_program(word);
	bool found = !err || child_failure_status(err) != EXIT_NOT_FOUND;
	error_free(err);
	return found;
}

static void drop_word(str_vec *words, size_t place)
{
	words->len--;
	memmove(words->at + place, words->at + place + 1,
		(words->len - place) * sizeof(*words->at));
}

/* Takes perf's command off the line, and gives it as "record", "mem", "c2c" or "". */
static struct error *take_command(const struct habits *habits, str_vec *typed,
				  struct translation *line, const char **command)
{
	*command = "";
	for (;;) {
		error_free(habits_translate(habits, *command, typed, line));
		const char *word = line->operands.len ? typed->at[line->operands.at[0]] : "";
		bool is_record = str_eq(word, "record");
		bool begins =
			!**command && (is_record || str_eq(word, "mem") || str_eq(word, "c2c"));
		if ((str_eq(word, "report") || str_eq(word, "annotate")) && !is_program(word))
			return error_new(ERR_USAGE, "memrec only records: use 'memrep %s%s%s'",
					 *command, **command ? " " : "", word);
		if (str_eq(word, "list") && !is_program(word))
			return error_new(ERR_USAGE, "to list the events, use 'memrec --list'");
		if (begins ? is_program(word) : !is_record)
			return NULL;
		drop_word(typed, line->operands.at[0]);
		*command = begins ? word : *command;
		if (is_record)
			return NULL;
	}
}

struct error *habits_rewrite(const struct option_table *options, int argc, char **argv,
			     struct translation *line)
{
	const struct habits habits = { options, rows, ARRAY_LEN(rows) };
	SCOPED(str_vec_deinit) str_vec typed = habits_copy_line(argc, argv);
	const char *command;
	TRY(take_command(&habits, &typed, line, &command));
	TRY(habits_translate(&habits, command, &typed, line));
	if (!parse_list_has("mem,c2c", ',', command) || !line->dashes ||
	    line->dashes + 1 == typed.len || typed.at[line->dashes + 1][0] != '-')
		return NULL;
	/* There, perf record's own options follow the dashes. */
	size_t rest = typed.len - line->dashes;
	typed.len = 0;
	vec_append(&typed, &line->argv);
	drop_word(&typed, typed.len - rest);
	return habits_translate(&habits, "record", &typed, line);
}
