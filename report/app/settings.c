#include "report/app/settings.h"

#include <math.h>

#include "base/parse.h"

/* A number and a unit, as in perf: "100ms". */
static struct error *parse_quantum(const char *text, void *nanoseconds)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	char *unit;
	double amount = strtod(text, &unit);
	for (size_t i = 0; i < ARRAY_LEN(units); i++, amount *= 1000) {
		if (str_eq(*unit ? unit : "ns", units[i]) && amount >= 1 && amount < 1e18) {
			*(uint64_t *)nanoseconds = llround(amount);
			return NULL;
		}
	}
	return error_new(ERR_USAGE, "expected a time such as 100ms, in s, ms, us or ns, not '%s'",
			 text);
}

static struct error *parse_budget(const char *text, void *bytes)
{
	return parse_size(text, bytes) && *(uint64_t *)bytes >= BIT(20)
		       ? NULL
		       : error_new(ERR_USAGE,
				   "expected a size of 1M or more, such as 500M or 8G, not '%s'",
				   text);
}

static struct error *check_source_map(const char *text, void *maps UNUSED)
{
	const char *equals = strchr(text, '=');
	return equals && equals != text && equals[1]
		       ? NULL
		       : error_new(ERR_USAGE, "expected two folders, as in /build/app=., not '%s'",
				   text);
}

static struct error *clear_flag(const char *text UNUSED, void *flag)
{
	*(bool *)flag = false;
	return NULL;
}

#define AT(member) offsetof(struct settings, member)

/* clang-format off */
static const struct option_spec rows[] = {
	{ .type = OPTION_HEADING, .help = "Input" },
	{ "input", 'i', OPTION_STRINGS, AT(inputs), "FILE",
	  .help = "a memrec trace or a perf.data file (default: memrec.data, else perf.data); "
		  "- is stdin; several are merged" },
	{ "symfs", 0, OPTION_STRING, AT(dataset.search.symfs), "DIR",
	  .help = "look for binaries and debug files under DIR instead of /" },
	{ "source-map", 0, OPTION_STRINGS, AT(dataset.search.source_maps), "OLD=NEW",
	  .help = "source files that were compiled below OLD are now below NEW",
	  .parse = check_source_map },
	{ "buildid-dir", 0, OPTION_STRING, AT(dataset.search.buildid_dir), "DIR",
	  .help = "perf's build-ID cache (default: ~/.debug)" },
	{ "vmlinux", 'k', OPTION_STRING, AT(dataset.search.vmlinux), "FILE",
	  .help = "the recorded kernel's ELF file, for its functions and variables" },
	{ "kallsyms", 0, OPTION_STRING, AT(dataset.search.kallsyms), "FILE",
	  .help = "a copy of the recorded machine's /proc/kallsyms" },
	{ "jobs", 'j', OPTION_COUNT, AT(dataset.jobs), "N",
	  .help = "threads to use (default: one for each CPU); the output is the same" },
	{ "max-memory", 0, OPTION_CUSTOM, AT(max_memory), "SIZE", .parse = parse_budget,
	  .help = "give up on a report that needs more, such as 8G (default: 192M, plus 2,048 times the traces' size and room for their binaries)" },

	{ .type = OPTION_HEADING, .help = "What to show" },
	{ "sort", 's', OPTION_STRING, AT(sort), "KEYS", .help = "group samples by these keys" },
	{ "fields", 'F', OPTION_STRING, AT(fields), "FIELDS", .help = "add these columns" },
	{ "mem-mode", 0, OPTION_FLAG, AT(mem_mode),
	  .help = "without --sort, use mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked" },
	{ "hierarchy", 'H', OPTION_FLAG, AT(hierarchy), .help = "nest the keys" },
	{ "with-field", 0, OPTION_STRINGS, AT(more_fields), .arg = "FIELD" },
	{ "children", 0, OPTION_FLAG, AT(children),
	  .help = "also count each sample for its callers, and rank rows by that" },
	{ "no-children", 0, OPTION_CUSTOM, AT(children), .help = "do not (the default)", .parse = clear_flag },
	{ "call-graph", 'g', OPTION_FLAG, AT(calls.shown),
	  .help = "show a tree of callers below each row or contended line. As in perf, words may follow, with commas between them: "
		  "graph, fractal, flat, folded or none; the least percentage (default: 0.5); the most branches; "
		  "callee or caller first; function, address or srcline" },
	{ "style-of-calls", 0, OPTION_CUSTOM, AT(calls), "WORDS", .parse = call_style_parse },
	{ "inverted", 'G', OPTION_FLAG, AT(inverted), .help = "the same from the outermost caller down: -g caller" },
	{ "max-stack", 0, OPTION_COUNT, AT(dataset.max_stack), "N",
	  .help = "use only the innermost N frames of each sample" },
	{ "display", 0, OPTION_CHOICE, AT(display), "tot|lcl|rmt|peer",
	  .help = "with c2c, rank lines by all contention, or by local HITM, remote HITM or peer snoops" },
	{ "show-all", 0, OPTION_FLAG, AT(show_all), .help = "with c2c, show every line in detail" },
	{ "ns", 0, OPTION_FLAG, AT(script.nanoseconds), .help = "with script, show times to the nanosecond" },
	{ "reltime", 0, OPTION_FLAG, AT(script.relative), .help = "with script, count time from the first sample" },
	{ "deltatime", 0, OPTION_FLAG, AT(script.deltas), .help = "with script, count time from the previous sample" },
	{ "time-quantum", 0, OPTION_CUSTOM, AT(dataset.time_quantum), "TIME",
	  .help = "the step of the key 'time' (default: 100ms)", .parse = parse_quantum },
	{ "percent-limit", 0, OPTION_DOUBLE, AT(percent_limit), "PERCENT",
	  .help = "leave out rows with less overhead" },
	{ "fail-if", 0, OPTION_STRINGS, AT(fail_if), "CONDITION",
	  .help = "with diff, exit with 3 on a change such as seconds>5% or any:cost>20%" },
	{ "dump-raw-trace", 'D', OPTION_FLAG, AT(dump),
	  .help = "print every sample, with its raw data_src and the meaning" },

	{ .type = OPTION_HEADING, .help = "Filters (all must hold; shares are of what passes)" },
	{ "event", 0, OPTION_STRINGS, AT(filter.events), "NAME", .help = "this event; repeat it for several" },
	{ "comms", 'c', OPTION_STRINGS, AT(filter.comms), "NAME,...", .help = "threads of these names" },
	{ "dsos", 'd', OPTION_STRINGS, AT(filter.dsos), "NAME,...", .help = "code in these binaries" },
	{ "symbols", 'S', OPTION_STRINGS, AT(filter.symbols), "NAME,...", .help = "these functions" },
	{ "pid", 'p', OPTION_STRINGS, AT(filter.pids), "PID,...", .help = "these processes" },
	{ "tid", 0, OPTION_STRINGS, AT(filter.tids), "TID,...", .help = "these threads" },
	{ "cpu", 'C', OPTION_STRINGS, AT(filter.cpus), "CPUS", .help = "these CPUs, such as 0-3,8" },
	{ "time", 0, OPTION_STRING, AT(filter.time), "START,STOP",
	  .help = "this span, in seconds since the start (2,5 or 500ms,2s) or of the recording's clock, or as a share of each file: 10%-30%, or 10%/2 for the second tenth" },
	{ "type", 't', OPTION_STRINGS, AT(filter.types), "load,store", .help = "these operations" },
	{ "level", 0, OPTION_STRINGS, AT(filter.levels), "LEVEL,...",
	  .help = "accesses served there: L1, LFB, L2, L3, RAM, local-ram, remote, ..." },
	{ "min-latency", 0, OPTION_U64, AT(filter.min_latency), "CYCLES",
	  .help = "accesses that took at least this long" },
	{ "where", 0, OPTION_STRINGS, AT(filter.where), "KEY=VALUE,...",
	  .help = "any key with one of these values, such as var=table" },

	{ .type = OPTION_HEADING, .help = "Recording, for top (where, without -i, -p, --tid and -C say whom to record)" },
	{ "all-cpus", 'a', OPTION_FLAG, AT(top.all_cpus), .help = "record everything, on all CPUs" },
	{ "source", 0, OPTION_STRING, AT(top.source), "auto|hardware|timer|sim|software",
	  .help = "where memrec takes samples from; top also gives it -F HZ, -g and all after --" },
	{ "unwinding", 0, OPTION_STRING, AT(top.unwinding), .arg = "HOW" },
	{ "heap", 0, OPTION_FLAG, AT(top.heap), .help = "record the command's allocations" },
	{ "window", 0, OPTION_COUNT, AT(top.window), "SECONDS",
	  .help = "show the samples of so many last seconds (default: 10)" },

	{ .type = OPTION_HEADING, .help = "Counters and metrics, for stat" },
	{ "metric", 'M', OPTION_STRINGS, AT(metrics), "NAME,...",
	  .help = "these metrics and groups, or all (default: those that were recorded)" },
	{ "counts", 0, OPTION_FLAG, AT(counts_only), .help = "no metrics, only the counts" },
	{ "summary", 0, OPTION_FLAG, AT(sheet.summary),
	  .help = "only the whole run, not each interval and CPU" },
	{ "describe", 0, OPTION_FLAG, AT(sheet.descriptions), .help = "say what each metric means" },
	{ "cpuid", 0, OPTION_STRING, AT(catalog.cpuid), "ID",
	  .help = "the CPU that counted, as mapfile.csv matches it: GenuineIntel-6-AA" },
	PMU_CATALOG_OPTIONS(AT(catalog)),
	{ "decimal", 0, OPTION_CHOICE, AT(perf_stat.decimal), "auto|point|comma",
	  .help = "the decimal sign in perf stat's output, where that is ambiguous" },

	{ .type = OPTION_HEADING, .help = "Output" },
	{ "format", 0, OPTION_CHOICE, AT(format), "table|csv|json", .help = "default: table" },
	{ "output", 'o', OPTION_STRING, AT(output), "FILE", .help = "where export or html writes; - is stdout" },
	{ "to", 0, OPTION_STRING, AT(export_to), "FORMAT",
	  .help = "what export writes: one of the formats below" },
	{ "weight-by", 0, OPTION_CHOICE, AT(weight_by), "auto|latency|samples|period|time|stall",
	  .help = "what folded stacks count (default: time, or else latency, or else period)" },
	{ "with-command", 0, OPTION_FLAG, AT(with_command),
	  .help = "put the whole command line in the page or the pprof profile, not just the program's name" },
	{ "no-source", 0, OPTION_FLAG, AT(no_source), .help = "leave the text of the hot source lines out of the page" },
	{ "color", 0, OPTION_CHOICE, AT(color), "auto|always|never",
	  .help = "default: auto, which is on a terminal unless NO_COLOR is set" },
	{ "no-pager", 0, OPTION_FLAG, AT(no_pager), .help = "do not send tables to $PAGER" },
	{ "header", 0, OPTION_FLAG, AT(header), .help = "begin with what info shows, as comments" },
	{ "header-only", 0, OPTION_FLAG, AT(header_only), .help = "show only that" },
	{ "verbose", 'v', OPTION_FLAG, AT(verbose),
	  .help = "show the simulator's whole model, and tell on stderr where each binary's names came from" },
	{ "quiet", 'q', OPTION_FLAG, AT(quiet), .help = "print no warnings" },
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
	translation_deinit(&settings->line);
}

struct call_style settings_call_style(const struct settings *settings)
{
	struct call_style style = settings->calls;
	if (settings->inverted) {
		style.shown |= !style.given;
		style.order = ORDER_CALLER;
	}
	return style;
}

bool settings_has(const struct settings *settings, const struct option_spec *option)
{
	static const struct settings defaults;
	static const size_t sizes[OPTION_CUSTOM + 1] = {
		[OPTION_FLAG] = sizeof(bool),	    [OPTION_STRING] = sizeof(char *),
		[OPTION_STRINGS] = sizeof(str_vec), [OPTION_U64] = sizeof(uint64_t),
		[OPTION_COUNT] = sizeof(uint64_t),  [OPTION_DOUBLE] = sizeof(double),
		[OPTION_RANGES] = sizeof(u64_vec),  [OPTION_CHOICE] = sizeof(int),
	};
	return memcmp((const char *)settings + option->offset,
		      (const char *)&defaults + option->offset, sizes[option->type]) != 0;
}
