#include "record/options.h"

#include <strings.h>
#include <unistd.h>

#include "base/parse.h"
#include "record/core/trace_file.h"
#include "record/habits.h"
#include "record/source_table.h"
#include "record/sources/event/names.h"

#define SOURCE_NAMES "auto|hardware|sim|timer|software"

static struct error *find_source(const char *name, enum source_id *id)
{
	SCOPED(words_deinit) struct words names = { 0 };
	words_add_split(&names, SOURCE_NAMES, "|");
	for (*id = SOURCE_AUTO; *id < SOURCE_ID_COUNT; ++*id)
		if (!strcasecmp(names.list.at[*id].name, name))
			return NULL;
	return error_new(ERR_USAGE, "expected " SOURCE_NAMES ", not '%s'%s", name,
			 suggest_word(name, &names));
}

/* One source, or the timer and another in either order. */
static struct error *parse_sources(const char *text, void *field)
{
	struct request *request = field;
	SCOPED(free_ptr) char *copy = xstrdup(text);
	uint64_t given = 0, count = 0;
	for (char *rest = copy; rest; count++) {
		TRY(find_source(strsep(&rest, ","), &request->source));
		given |= BIT(request->source);
	}
	request->with_timer = count > 1;
	if (count == 1)
		return NULL;
	uint64_t other = given & ~(BIT(SOURCE_TIMER) | BIT(SOURCE_AUTO));
	if (count > 2 || !(given & BIT(SOURCE_TIMER)) || !other)
		return error_new(ERR_USAGE,
				 "only the timer goes with another source: give timer,sim or "
				 "hardware,timer or software,timer, not '%s'",
				 text);
	request->source = __builtin_ctzll(other);
	return NULL;
}

static void list_sources(struct words *out)
{
	words_add_split(out, SOURCE_NAMES, "|");
	words_add(out, "timer,sim", "measured time and simulated levels, from two runs");
	words_add(out, "hardware,timer", "sampled levels and measured time, from one run");
}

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
	return known ? NULL : options_bad_list("load,store", text);
}

/* Adds to those of earlier uses of the option. */
static struct error *parse_ids(const char *text, void *field)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec words = { 0 };
	parse_split(text, ", \n", &arena, &words);
	u64_vec *ids = field;
	bool sound = words.len > 0;
	vec_for_each(word, &words) {
		uint64_t id = 0;
		sound &= parse_u64(*word, &id) && id > 0 && id <= INT32_MAX;
		vec_push(ids, id);
	}
	u64_vec_sort_unique(ids);
	return sound ? NULL
		     : error_new(ERR_USAGE, "expected IDs such as 1234,1240, not '%s'", text);
}

static struct error *parse_cpus(const char *text, void *field)
{
	u64_vec *cpus = field;
	if (!parse_ranges(text, cpus) || !cpus->len)
		return error_new(ERR_USAGE, "expected CPUs such as 0-3,8, not '%s'", text);
	u64_vec_sort_unique(cpus);
	return NULL;
}

/* A bare number counts pages. The kernel takes only a power of two of them. */
static struct error *parse_ring_size(const char *text, void *field)
{
	uint64_t page = sysconf(_SC_PAGESIZE), pages = 0, bytes;
	if (!parse_u64(text, &pages) && parse_size(text, &bytes))
		pages = bytes / page + (bytes % page != 0);
	if (!pages || pages > BIT(30) / page)
		return error_new(
			ERR_USAGE,
			"expected a number of pages or a size such as 512K, up to 1G, not '%s'",
			text);
	uint64_t *rounded = field;
	for (*rounded = 1; *rounded < pages;)
		*rounded *= 2;
	return NULL;
}

static struct error *parse_call_graph(const char *text, void *field)
{
	struct sample_options *sampling = field;
	uint64_t size = 0;
	sampling->call_chains = true;
	sampling->call_graph = str_eq(text, "fp") ? CALL_GRAPH_FP : CALL_GRAPH_DWARF;
	if (!str_eq(text, "fp") && !str_eq(text, "dwarf") && !str_starts(text, "dwarf,"))
		return error_new(ERR_USAGE, "expected dwarf, dwarf,SIZE or fp, not '%s'", text);
	if (str_starts(text, "dwarf,") &&
	    (!parse_size(text + strlen("dwarf,"), &size) || !size || size > 64 << 10))
		return error_new(ERR_USAGE, "expected a size in bytes, up to 64K, not '%s'",
				 text + strlen("dwarf,"));
	sampling->stack_copy = MIN((size + 7) & ~UINT64_C(7), LARGEST_STACK_COPY);
	return NULL;
}

static struct error *parse_delay(const char *text, void *field)
{
	uint64_t ms = 0;
	bool waits = str_eq(text, "-1");
	if (!waits && !parse_u64(text, &ms))
		return error_new(ERR_USAGE, "expected milliseconds or -1, not '%s'", text);
	if (ms > INT32_MAX)
		return error_new(ERR_USAGE, "the delay must be below 2^31 milliseconds");
	*(int64_t *)field = waits ? -1 : (int64_t)ms;
	return NULL;
}

static struct error *parse_duration(const char *text, void *field)
{
	double seconds;
	if (!parse_double(text, &seconds) || seconds < 1e-3 || seconds > 1e9)
		return error_new(ERR_USAGE, "expected seconds from 0.001 to 10^9, not '%s'", text);
	*(uint64_t *)field = (uint64_t)(seconds * 1e9);
	return NULL;
}

#define AT(field) offsetof(struct command_line, field)

// clang-format off
static const struct option_spec rows[] = {
	{ .help = "What to sample" },
	{ "source", 0, OPTION_CUSTOM, AT(request), SOURCE_NAMES,
	  .help = "where samples come from; auto is the hardware where it can sample memory "
		  "accesses, and else the cache simulator, or for -p, --tid, -a, -C and -G the timer. "
		  "For both time and levels: hardware,timer, or timer,sim, which runs COMMAND "
		  "twice; -F is then the timer's rate, and -c the other's",
	  .parse = parse_sources },
	{ "event", 'e', OPTION_STRINGS, AT(events), "EVENT,...",
	  .help = "sample these events instead, such as page-faults or cpu/mem-loads,ldlat=50/u" },
	{ "type", 't', OPTION_CUSTOM, AT(request.sampling.types), "load,store",
	  .help = "the kinds of access to sample (default: both)", .parse = parse_types },
	{ "ldlat", 0, OPTION_COUNT, AT(request.sampling.ldlat), "CYCLES",
	  .help = "sample only loads that take longer than this (default: 30 on Intel, else all)" },
	{ "all-user", 0, OPTION_FLAG, AT(request.target.all_user), .help = "sample user mode only" },
	{ "all-kernel", 0, OPTION_FLAG, AT(request.target.all_kernel), .help = "sample the kernel only" },
	{ "count", 'c', OPTION_COUNT, AT(request.sampling.period), "PERIOD",
	  .help = "take one sample for this many events; the timer's are nanoseconds" },
	{ "freq", 'F', OPTION_COUNT, AT(request.sampling.frequency), "HZ",
	  .help = "take about this many samples a second" },

	{ .help = "Whom to sample, and when (a COMMAND then only says for how long)" },
	{ "pid", 'p', OPTION_CUSTOM, AT(request.target.pids), "PID,...",
	  .help = "these running processes, with all their threads and new children",
	  .parse = parse_ids },
	{ "tid", 0, OPTION_CUSTOM, AT(request.target.tids), "TID,...",
	  .help = "only these running threads", .parse = parse_ids },
	{ "all-cpus", 'a', OPTION_FLAG, AT(request.target.all_cpus), .help = "everything, on all CPUs" },
	{ "cpu", 'C', OPTION_CUSTOM, AT(request.target.cpus), "CPUS",
	  .help = "everything on these CPUs, such as 0-3,8; with -p or --tid, those tasks there",
	  .parse = parse_cpus },
	{ "cgroup", 'G', OPTION_STRINGS, AT(request.target.cgroup_lists), "CGROUP,...",
	  .help = "everything in these cgroups and below them, such as system.slice/redis.service" },
	{ "delay", 'D', OPTION_CUSTOM, AT(request.target.delay_ms), "MS",
	  .help = "record nothing for the first MS milliseconds; -1 waits for MEMREC_START() or "
		  "--control", .parse = parse_delay },
	{ "duration", 0, OPTION_CUSTOM, AT(request.target.duration_ns), "SECONDS",
	  .help = "end this long after recording begins; COMMAND then gets SIGTERM, and is waited for",
	  .parse = parse_duration },
	{ "control", 0, OPTION_STRING, AT(request.target.control), "fifo:CTL[,ACK]",
	  .help = "take perf's commands enable, disable, ping and stop from these FIFOs, or from "
		  "fd:N[,M]" },

	{ .help = "What a sample holds" },
	{ "data", 'd', OPTION_FLAG, AT(request.data),
	  .help = "the data's address and the level that served it (always on, but for --stat)" },
	{ "weight", 'W', OPTION_FLAG, AT(implied),
	  .help = "the latencies (always on)" },
	{ "timestamp", 'T', OPTION_FLAG, AT(implied), .help = "the time (always on)" },
	{ "call-chains", 'g', OPTION_FLAG, AT(request.sampling.call_chains),
	  .help = "the callers, with or without frame pointers" },
	{ "call-graph", 0, OPTION_CUSTOM, AT(request.sampling), "dwarf|fp",
	  .help = "the same: from a copy of the stack (dwarf,SIZE), or by frame pointers alone", .parse = parse_call_graph },
	{ "heap", 0, OPTION_FLAG, AT(request.heap),
	  .help = "where heap data was allocated, by preloading a shim (the simulator's default)" },
	{ "no-heap", 0, OPTION_FLAG, AT(request.sim.no_heap), .help = "preload nothing" },
	{ "alloc-fn", 0, OPTION_STRINGS, AT(request.watch.alloc_fns), "NAME[:ARGUMENT]",
	  .help = "this function returns a block of a pool, whose size is that argument (default: 1), "
		  "or a product such as 1x2; implies --heap", .parse = watch_check_alloc_fn },
	{ "free-fn", 0, OPTION_STRINGS, AT(request.watch.free_fns), "NAME[:ARGUMENT]",
	  .help = "this function ends the block that is that argument (default: 1), or all of such a pool",
	  .parse = watch_check_free_fn },
	{ "phys-data", 0, OPTION_FLAG, AT(request.sampling.phys_data), .help = "the data's physical address" },
	{ "data-page-size", 0, OPTION_FLAG, AT(request.sampling.data_page_size),
	  .help = "the size of the data's page" },

	{ .help = "Counting" },
	{ "stat", 0, OPTION_FLAG, AT(request.counting.stat),
	  .help = "count the events of -e and -M, or a usual few, instead of sampling" },
	{ "metric", 'M', OPTION_STRINGS, AT(request.counting.metrics), "NAME,...",
	  .help = "count what these metrics or groups need; without --stat, while sampling" },
	{ "interval", 'I', OPTION_COUNT, AT(request.counting.interval_ms), "MS",
	  .help = "read and print the counters this often" },
	{ "no-aggr", 'A', OPTION_FLAG, AT(request.counting.by_cpu), .help = "show each CPU's counts too" },
	{ "no-retire-latency", 0, OPTION_FLAG, AT(request.counting.no_retire_latency),
	  .help = "take no samples for EVENT:R" },
	{ "color", 0, OPTION_CHOICE, AT(request.counting.color), "auto|always|never",
	  .help = "colour in the counts (default: auto, on a terminal unless NO_COLOR is set)" },
	{ "format", 0, OPTION_CHOICE, AT(request.counting.format), "table|csv|json",
	  .help = "how the counts are printed (default: table)" },

	{ .help = "Named events and metrics" },
	PMU_CATALOG_OPTIONS(AT(request.machine.catalog)),

	{ .help = "The simulator" },
	{ "cache", 0, OPTION_STRING, AT(request.sim.cache), "SPEC",
	  .help = "the machine to model: settings such as l1=32K:8,l2=512K,l3=32M, or a preset such "
		  "as sapphirerapids or zen4 (default: this machine's caches)" },
	{ "numa-nodes", 0, OPTION_COUNT, AT(request.sim.numa_nodes), "N",
	  .help = "spread threads over N nodes, and place pages by first touch" },
	{ "no-prefetch", 0, OPTION_FLAG, AT(request.sim.no_prefetch), .help = "model no prefetcher" },
	{ "calibrate", 0, OPTION_FLAG, AT(calibrate),
	  .help = "measure this machine's caches and costs, and print a value for --cache" },

	{ .help = "General" },
	{ "output", 'o', OPTION_STRING, AT(request.output), "FILE",
	  .help = "the trace to write (default: " DEFAULT_OUTPUT "); an existing one is kept as "
		  "FILE.old; - is stdout; %h is the host, %p memrec's process ID, %r the MPI rank "
		  "and %% a percent sign" },
	{ "no-symbols", 0, OPTION_FLAG, AT(request.no_symbols),
	  .help = "append no symbols, so that memrep needs the binaries, and a pipe no copy in $TMPDIR" },
	{ "mmap-pages", 'm', OPTION_CUSTOM, AT(request.sampling.mmap_pages), "PAGES|SIZE",
	  .help = "the size of each CPU's ring, such as 128 or 16M (default: up to 4M)",
	  .parse = parse_ring_size },
	{ "list", 0, OPTION_FLAG, AT(list), .help = "print the events that this machine has" },
	{ "dry-run", 0, OPTION_FLAG, AT(dry_run),
	  .help = "print the events that would be opened, one JSON object a line" },
	{ "cpuid", 0, OPTION_STRING, AT(request.machine.cpuid), "ID",
	  .help = "plan for this CPU, such as GenuineIntel-6-8F or 0x004e1202" },
	{ "sysfs", 0, OPTION_STRING, AT(request.machine.sysfs), "DIR",
	  .help = "read the machine's description from DIR instead of /sys" },
	{ "procfs", 0, OPTION_STRING, AT(request.machine.procfs), "DIR",
	  .help = "with --check or --dry-run, read permissions and limits from DIR instead of /proc" },
	{ "check", 0, OPTION_FLAG, AT(check),
	  .help = "tell what this machine can record and, if not, what to change" },
	{ "compress", 'z', OPTION_FLAG, AT(implied), .help = "compress the trace (always on)" },
	{ "quiet", 'q', OPTION_FLAG, AT(request.quiet), .help = "print nothing but errors, what the simulator did to the command, and the result of --stat" },
	{ "help", 'h', OPTION_FLAG, AT(help), .help = "print this text" },
	{ "version", 0, OPTION_FLAG, AT(version), .help = "print the version" },
};
// clang-format on

static const struct option_table table = { rows, ARRAY_LEN(rows), .stop_at_operand = true };

static void list_names(const struct command_line *line, bool metrics, struct words *out)
{
	SCOPED(sysfs_deinit) struct sysfs host = { 0 };
	struct error *err = sysfs_read(&line->request.machine, &host);
	if (err)
		error_free(err);
	else if (metrics)
		names_of_metrics(&host, out);
	else
		names_of_events(&host, NAMES_WITH_PMU, out);
}

static void list_events(const void *line, struct words *out)
{
	list_names(line, false, out);
}

static void list_metrics(const void *line, struct words *out)
{
	list_names(line, true, out);
}

static const struct vocabulary vocabularies[] = {
	{ "source", .list = list_sources },
	{ "event", .list_given = list_events, .commas = true },
	{ "metric", .list_given = list_metrics, .commas = true },
	{ "cache", sim_geometry_list_words, .commas = true },
};

const struct usage memrec_usage = { "memrec", &table, vocabularies, ARRAY_LEN(vocabularies) };

static const char *heap_option(const struct request *request)
{
	return request->watch.alloc_fns.len ? "--alloc-fn" : "--heap";
}

static struct error *check_target(const struct request *request)
{
	if ((request->target.pids.len > 0) + (request->target.tids.len > 0) +
		    request->target.all_cpus >
	    1)
		return error_new(ERR_USAGE, "-p, --tid and -a each say whom to sample: give one");
	if (request->target.cgroup_lists.len && target_attaches(&request->target))
		return error_new(ERR_USAGE, "-G, -p and --tid each say whom to sample: give one");
	if (request->heap &&
	    (target_attaches(&request->target)
		     ? !request->watch.alloc_fns.len
		     : target_is_per_cpu(&request->target) && !request->target.command.len))
		return error_new(
			ERR_USAGE,
			"%s sees only the allocations of a command that memrec starts, so it "
			"cannot be used with %s-a, -C or -G alone",
			heap_option(request),
			request->watch.alloc_fns.len ? "" : "-p or --tid, or with ");
	return NULL;
}

static struct error *check_counting(const struct request *request)
{
	if (!request_counts(request) &&
	    (request->counting.interval_ms || request->counting.by_cpu ||
	     request->counting.no_retire_latency || request->counting.format))
		return error_new(ERR_USAGE, "-I, -A, --format and --no-retire-latency are about "
					    "counts: add --stat or -M");
	if (request->counting.interval_ms > INT32_MAX)
		return error_new(ERR_USAGE, "-I: the interval must be below 2^31 milliseconds");
	return NULL;
}

static struct error *check(const struct request *request, bool records)
{
	TRY(check_counting(request));
	TRY(source_check_usage(request));
	TRY(check_target(request));
	if (records && !request->target.command.len && target_is_command(&request->target))
		return error_new(ERR_USAGE, "name a command to record, as in `memrec -d ./program` "
					    "(see --help)");
	if (request->target.all_user && request->target.all_kernel)
		return error_new(ERR_USAGE, "--all-user and --all-kernel rule each other out: "
					    "without either, both are sampled");
	if (request->heap && request->sim.no_heap)
		return error_new(ERR_USAGE, "%s and --no-heap rule each other out",
				 heap_option(request));
	if (request->watch.free_fns.len && !request->watch.alloc_fns.len)
		return error_new(ERR_USAGE, "--free-fn ends the blocks of an --alloc-fn: give one");
	if (request->sampling.period && request->sampling.frequency)
		return error_new(ERR_USAGE, "-c and -F both set the sampling rate: give one");
	if (request->sampling.period > INT64_MAX)
		return error_new(ERR_USAGE, "-c: the period must be below 2^63");
	return NULL;
}

/* Beside another source, the timer takes -F. It has the only rings if that is the simulator. */
static void separate_timing(struct request *request)
{
	struct sample_options *sampling = &request->sampling;
	request->timing = (struct sample_options){ .frequency = sampling->frequency,
						   .call_chains = sampling->call_chains,
						   .call_graph = sampling->call_graph,
						   .stack_copy = sampling->stack_copy,
						   .mmap_pages = sampling->mmap_pages };
	sampling->frequency = 0;
	if (request_runs_twice(request))
		sampling->mmap_pages = 0;
}

struct error *command_line_parse(int argc, char **argv, struct command_line *line)
{
	*line = (struct command_line){ .request.output = DEFAULT_OUTPUT };
	line->served = usage_serve(&memrec_usage, argc, argv, line, stdout);
	if (line->served)
		return NULL;
	str_vec *command = &line->request.target.command;
	TRY(habits_rewrite(&table, argc, argv, &line->words));
	TRY(options_parse(&table, (int)line->words.argv.len, (char **)line->words.argv.at, line,
			  command));
	vec_push(command, NULL);
	command->len--;
	if (line->help || line->version)
		return NULL;
	if (line->request.machine.procfs && !line->check && !line->dry_run)
		return error_new(ERR_USAGE, "--procfs goes with --check or --dry-run");
	if (line->check && request_counts(&line->request))
		return error_new(ERR_USAGE, "--check is about sampling: `memrec --stat true` shows "
					    "what can be counted");
	int questions = line->check + line->list + line->dry_run + line->calibrate;
	if (questions > 1)
		return error_new(ERR_USAGE,
				 "give only one of --check, --list, --dry-run and --calibrate");
	if (!questions) {
		TRY(trace_file_expand(line->request.output, &line->output_path));
		line->request.output = line->output_path;
	}
	struct request *request = &line->request;
	*(request->counting.stat ? &request->counting.events : &request->sampling.events) =
		line->events;
	request->sim.watch = request->watch;
	/* Of two runs, the simulator's has the blocks. */
	request->heap |= request->watch.alloc_fns.len &&
			 (!request_runs_twice(request) || request->sim.no_heap);
	if (request->with_timer)
		separate_timing(request);
	request->counting.silent = request->quiet && !request->counting.stat;
	request->counting.to_stderr = str_eq(request->output, "-");
	return check(request, !questions);
}

void command_line_deinit(struct command_line *line)
{
	options_release(&table, line);
	free(line->output_path);
	translation_deinit(&line->words);
	target_deinit(&line->request.target);
}

void command_line_print_help(FILE *out)
{
	fputs("Usage: memrec [OPTION]... [--] COMMAND [ARGUMENT]...\n"
	      "       memrec [OPTION]... -p PID | --tid TID | -a | -C CPUS | -G CGROUP "
	      "[COMMAND...]\n"
	      "       memrec --stat [-e EVENT]... [-M NAME,...] [-I MS] [OPTION]... COMMAND...\n"
	      "Runs COMMAND and records samples of its memory accesses, for memrep to report.\n",
	      out);
	usage_print_tables(&memrec_usage, out);
	fputs("\nmemrec ends as COMMAND did; or with 125 if it failed itself, 126 if COMMAND "
	      "cannot "
	      "be run,\nand 127 if COMMAND was not found.\n",
	      out);
}
