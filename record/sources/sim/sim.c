#include "record/sources/sim/sim.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/parse.h"
#include "fmt/trace/outcome.h"
#include "record/sources/heap/watch_finder.h"
#include "record/sources/sim/launch.h"
#include "record/sources/sim/model/sampler.h"
#include "record/sources/sim/program.h"
#include "record/sources/sim/receiver.h"

enum {
	DEFAULT_PERIOD = 3000,
	SEED = 1,
	PACKETS_PER_DRAIN = 64, /* so that a busy command cannot keep the session waiting */
};

static const struct {
	const char *name;
	enum access_type type;
} events[SIM_OPS] = {
	[SIM_LOAD] = { "simulated/loads/", ACCESS_LOAD },
	[SIM_STORE] = { "simulated/stores/", ACCESS_STORE },
};

struct sim_source {
	struct source source;
	int fd, epoll; /* our end of the socket, and where it is watched */
	/* The command inherits this end of the socket. memrec keeps it open too, or ours would
	 * stay readable for ever once the last process had left the simulator. */
	int tool_fd;
	int table_fd; /* which it inherits too */
	struct wire_table_head *table;
	struct wire_settings settings;
	struct sim_launch launch;
	struct sim_receiver receiver;
	struct watch_finder *finder;
	uint8_t packet[WIRE_PACKET_SIZE];
};

static struct error *sim_start(struct source *source, pid_t child, int epoll, struct sink *sink)
{
	struct sim_source *sim = (struct sim_source *)source;
	SCOPED(free_ptr) char *model = sim_geometry_format(&sim->settings.geometry);
	sim->receiver.command = child;
	sim->epoll = epoll;
	sim->table->ignores_callgrind = source->is_rerun;
	if (epoll_ctl(epoll, EPOLL_CTL_ADD, sim->fd, &(struct epoll_event){ .events = EPOLLIN }) <
	    0)
		return error_system(errno, "cannot watch the cache simulator");
	sim_describe_machine(&sim->settings.geometry, source->is_rerun, sink_sideband(sink));
	if (source->is_rerun && sim->receiver.heap)
		heap_tracker_follow_another(sim->receiver.heap);
	for (int op = 0; op < SIM_OPS; op++) {
		struct event event = {
			.name = events[op].name,
			.pmu = "simulated",
			.model = model,
			.provenance = FROM_SIMULATOR,
			.columns = SIM_COLUMNS | (sim->settings.call_chains ? BIT(COL_CHAIN) : 0),
			.period = sim->settings.periods[op],
			.min_latency = op == SIM_LOAD ? sim->settings.min_latency : 0,
		};
		if (!event.period)
			continue;
		sim->receiver.streams[op].wanted = true;
		sim->receiver.streams[op].event = sink_add_event(sink, &event);
	}
	return NULL;
}

/* Sets `*asker` if a descriptor came with the packet. */
static ssize_t read_packet(struct sim_source *sim, int *asker)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(*asker))];
	struct msghdr message = { .msg_iov = &(struct iovec){ sim->packet, sizeof(sim->packet) },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	ssize_t size = recvmsg(sim->fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	const struct cmsghdr *header = size > 0 ? CMSG_FIRSTHDR(&message) : NULL;
	if (header && header->cmsg_type == SCM_RIGHTS)
		memcpy(asker, CMSG_DATA(header), sizeof(*asker));
	return size;
}

/* In another mount namespace the path may be of another file. */
static void name_functions(struct sim_source *sim, int asker)
{
	const typeof(sim->receiver.code) *code = &sim->receiver.code;
	struct stat status;
	if (!code->path || stat(code->path, &status) < 0 || status.st_dev != code->device ||
	    status.st_ino != code->inode)
		return;
	const watch_vec *watches = watch_finder_find(sim->finder, code->path);
	if (watches->len)
		send(asker, watches->at, watches->len * sizeof(*watches->at), MSG_NOSIGNAL);
}

static struct error *receive(struct sim_source *sim, size_t most_packets, struct sink *sink)
{
	for (size_t i = 0; i < most_packets; i++) {
		SCOPED(close_fd) int asker = -1;
		ssize_t size = read_packet(sim, &asker);
		if (size < 0 && errno != EAGAIN)
			return error_system(errno, "cannot read from the cache simulator");
		if (size <= 0)
			break;
		struct error *err = sim_receiver_take(&sim->receiver, sim->packet, size, sink);
		sim->source.is_starting = !sim->receiver.begun;
		TRY(err);
		if (asker >= 0)
			name_functions(sim, asker);
	}
	return NULL;
}

static struct error *sim_drain(struct source *source, struct sink *sink)
{
	struct sim_source *sim = (struct sim_source *)source;
	struct error *err = receive(sim, PACKETS_PER_DRAIN, sink);
	/* The command must not wait for a reader. A socket that is shut down stays ready for ever.
	 */
	if (err) {
		shutdown(sim->fd, SHUT_RD);
		epoll_ctl(sim->epoll, EPOLL_CTL_DEL, sim->fd, NULL);
		while (recv(sim->fd, sim->packet, sizeof(sim->packet), MSG_DONTWAIT) > 0)
			continue; /* nor for an answer */
	}
	return err;
}

#define SIM_NATIVE_HINT "--source timer runs the command natively"
#define TROUBLE "%s (Valgrind: %s); %s" SIM_NATIVE_HINT
#define RAISED "the simulator raised SIGILL at "
#define PLAIN_X86 "build with -march=x86-64-v3 rather than -march=native, or else "

/* The first that fits counts. The text quotes the line from `sign` on. */
static const struct trouble {
	const char *sign, *meaning;
	enum outcome_kind kind;
	bool is_often_harmless;
	const char *remedy; /* or NULL */
} troubles[] = {
	{ "unhandled instruction bytes: 0x62 ",
	  RAISED "an AVX-512 instruction, which Valgrind cannot run", OUTCOME_DISTURBED, false,
	  PLAIN_X86 },
	{ "unhandled instruction bytes: ",
	  RAISED "an instruction that it does not know, such as those of AVX-512, SHA-NI or GFNI",
	  OUTCOME_DISTURBED, false, PLAIN_X86 },
	{ "disInstr(arm64): unhandled instruction",
	  RAISED "an instruction that it does not know, such as those of SVE", OUTCOME_DISTURBED,
	  false, "build with -march=armv8.2-a rather than -mcpu=native, or else " },
	{ "unhandled instruction", RAISED "an instruction that it does not know", OUTCOME_DISTURBED,
	  false, "build for an older CPU, or else " },
	{ "Stack overflow in thread #1:",
	  "a stack overflowed; under the simulator it is bounded "
	  "by `ulimit -s` at exec, and by 1 GiB",
	  OUTCOME_DISTURBED, false, NULL },
	{ "unhandled " VALGRIND_PLATFORM " syscall",
	  "the simulator refused a system call that it does not know", OUTCOME_DISTURBED, true,
	  NULL },
	{ "EXEC FAILED", "the simulator ended a process in which exec failed",
	  OUTCOME_SIMULATOR_FAILED, false, NULL },
	{ "the 'impossible' happened", "the simulator failed", OUTCOME_SIMULATOR_FAILED, false,
	  NULL },
	{ "Assertion '", "the simulator failed", OUTCOME_SIMULATOR_FAILED, false, NULL },
	{ "Valgrind's memory management: out of memory", "the simulator ran out of memory",
	  OUTCOME_SIMULATOR_FAILED, false, NULL },
	{ WIRE_NO_MEMORY_SIGN, "the simulator ran out of memory", OUTCOME_SIMULATOR_FAILED, false,
	  NULL },
	{ WIRE_NO_ROOM_SIGN, "a program's code or static data is too large for the simulator",
	  OUTCOME_SIMULATOR_FAILED, false, NULL },
	{ WIRE_OCCUPIED_SIGN, "the simulator refused a mapping on top of its own memory",
	  OUTCOME_DISTURBED, false, NULL },
	{ WIRE_NO_SEGMENTS_SIGN, "a process has too many mappings to simulate",
	  OUTCOME_SIMULATOR_FAILED, false, NULL },
	{ WIRE_NO_SEAT_SIGN,
	  "too many processes ran at once for contention between all of them to be seen",
	  OUTCOME_UNSAMPLED, false, NULL },
	{ "Max number of threads is too low", "the command has too many threads to simulate",
	  OUTCOME_SIMULATOR_FAILED, false, NULL },
};

static void explain_line(const char *line, bool has_failed, struct sideband *outcome,
			 struct notes *notes)
{
	const char *native = strstr(line, SIM_NATIVE_SIGN);
	if (native) {
		outcome_add_gap(
			outcome, OUTCOME_UNSAMPLED,
			"%s, so it ran outside the simulator, and neither it nor its children "
			"were sampled; " SIM_NATIVE_HINT,
			native + strlen(SIM_NATIVE_SIGN));
		return;
	}
	for (const struct trouble *trouble = troubles; trouble < troubles + ARRAY_LEN(troubles);
	     trouble++) {
		const char *quote = strstr(line, trouble->sign);
		if (!quote)
			continue;
		const char *remedy = trouble->remedy ?: "";
		if (trouble->is_often_harmless && !has_failed)
			notes_add(notes, TROUBLE, trouble->meaning, quote, remedy);
		else
			outcome_add_gap(outcome, trouble->kind, TROUBLE, trouble->meaning, quote,
					remedy);
		return;
	}
}

/* Valgrind's log is kept from the user, except where it shows that the command did not run as it
 * would have natively. Most programs do without a system call that is refused, so that is only a
 * note, unless the command `has_failed`. */
static void explain_log(const char *log, bool has_failed, struct sideband *outcome,
			struct notes *notes)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec lines = { 0 };
	parse_split(log, "\n", &arena, &lines);
	vec_for_each(line, &lines)
		explain_line(*line, has_failed, outcome, notes);
}

static struct error *explain_no_start(int status, struct notes *notes)
{
	int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	if (number == SIGINT || number == SIGTERM || number == SIGHUP) {
		notes_add(notes, "the simulator was still starting, so nothing was recorded");
		return NULL;
	}
	return error_new(ERR_UNSUPPORTED,
			 "the simulator ended before it ran the command (%s %d); --source timer "
			 "runs it natively",
			 number ? "signal" : "status", number ?: WEXITSTATUS(status));
}

/* Valgrind's own status must not pass for the command's, nor for that of a child. */
static struct error *explain_failure(const struct sim_receiver *receiver, struct sideband *outcome)
{
	if (!outcome_has(outcome, OUTCOME_SIMULATOR_FAILED))
		outcome_add_gap(outcome, OUTCOME_SIMULATOR_FAILED,
				"Valgrind could not load or go on running %s; " SIM_NATIVE_HINT,
				receiver->failed);
	if (!receiver->command_failed)
		return error_new(ERR_UNSUPPORTED,
				 "the simulator failed in %s, a child of the command",
				 receiver->failed);
	outcome_add(outcome, (struct outcome){ .kind = OUTCOME_ABORTED });
	return error_new(ERR_UNSUPPORTED, "%s", outcome_describe(outcome).text);
}

static struct error *explain(struct sim_source *sim, int status, struct sideband *outcome,
			     struct notes *notes)
{
	struct sim_receiver *receiver = &sim->receiver;
	explain_log(buffer_str(&receiver->log), status != 0, outcome, notes);
	if (!receiver->begun)
		return explain_no_start(status, notes);
	if (receiver->heap && receiver->command_ended)
		heap_tracker_explain(receiver->heap, receiver->command, notes);
	watch_finder_explain(sim->finder, notes);
	if (sim->table->has_ignored_callgrind)
		notes_add(notes,
			  "callgrind's requests were ignored, as the native run cannot hear "
			  "them: use MEMREC_START() and MEMREC_STOP(), or --source sim alone");
	if (!receiver->command_ended && !receiver->command_failed &&
	    !u64_vec_has(&receiver->settled, receiver->command))
		outcome_add_gap(
			outcome, OUTCOME_UNSAMPLED, "%s, so its last samples may be missing",
			WIFSIGNALED(status) ? "the command was killed outright"
					    : "the simulator did not see the command to its end");
	if (receiver->unsettled.len && !outcome_has(outcome, OUTCOME_OUTLIVED))
		outcome_add_gap(outcome, OUTCOME_UNSAMPLED,
				"a child of the command was killed outright, so its last samples "
				"and its totals are missing");
	return receiver->failed ? explain_failure(receiver, outcome) : NULL;
}

static struct error *sim_finish(struct source *source, int status, struct sink *sink,
				struct notes *notes)
{
	struct sim_source *sim = (struct sim_source *)source;
	/* From here on the sends of any orphan fail, so what is queued is all there is. */
	shutdown(sim->fd, SHUT_RD);
	struct error *err = receive(sim, SIZE_MAX, sink);
	sim_receiver_flush(&sim->receiver, sink);
	return error_first(err, explain(sim, status, sink_outcome(sink), notes));
}

static void sim_destroy(struct source *source)
{
	struct sim_source *sim = (struct sim_source *)source;
	close_fd(&sim->fd);
	close_fd(&sim->tool_fd);
	close_fd(&sim->table_fd);
	if (sim->table)
		munmap(sim->table, sizeof(*sim->table));
	sim_launch_deinit(&sim->launch);
	sim_receiver_deinit(&sim->receiver);
	watch_finder_destroy(sim->finder);
	free(sim);
}

static struct error *open_socket(struct sim_source *sim)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return error_system(errno, "cannot make a socket for the cache simulator");
	sim->fd = ends[0];
	/* The copy cannot take the place of a closed standard stream. */
	sim->tool_fd = fcntl(ends[1], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	int errnum = errno;
	close(ends[1]);
	if (sim->tool_fd < 0)
		return error_system(errnum, "cannot make a socket for the cache simulator");
	sim->settings.socket = sim->source.passed_fds[0] = sim->tool_fd;
	return NULL;
}

static struct error *open_table(struct sim_source *sim)
{
	struct rlimit limit; /* exceeding it would raise SIGXFSZ */
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < WIRE_TABLE_SIZE)
		return error_new(ERR_UNSUPPORTED,
				 "the cache simulator needs a file of %d MiB in memory, which "
				 "ulimit -f forbids",
				 WIRE_TABLE_SIZE >> 20);
	SCOPED(close_fd) int fd = memfd_create("memrec-processes", MFD_CLOEXEC);
	if (fd >= 0 && ftruncate(fd, WIRE_TABLE_SIZE) == 0)
		sim->table_fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	void *head = sim->table_fd < 0 ? MAP_FAILED
				       : mmap(NULL, sizeof(*sim->table), PROT_READ | PROT_WRITE,
					      MAP_SHARED, fd, 0);
	if (head == MAP_FAILED)
		return error_system(errno, "cannot make shared memory for the cache simulator");
	sim->table = head;
	sim->source.window = &sim->table->window;
	sim->settings.table = sim->source.passed_fds[1] = sim->table_fd;
	return NULL;
}

struct error *sim_check_options(const struct sample_options *sampling, const struct target *target,
				struct notes *notes)
{
	if (target->all_kernel)
		return error_new(ERR_UNSUPPORTED, "--all-kernel needs a PMU or --source timer: "
						  "the simulator sees user mode only");
	if (sampling->frequency)
		notes_add(notes, "-F was ignored: the simulator samples by count, which -c sets");
	if (sampling->mmap_pages)
		notes_add(notes, "-m has no effect on the simulator, which loses no samples");
	if (sampling->phys_data)
		notes_add(notes, "--phys-data has no effect on the simulator");
	if (sampling->data_page_size)
		notes_add(notes, "--data-page-size has no effect on the simulator");
	return NULL;
}

struct error *sim_source_create(const struct sim_options *options,
				const struct sample_options *sampling, const char *sysfs,
				const str_vec *command, struct source **out)
{
	struct sim_source *sim = xcalloc(1, sizeof(*sim));
	sim->source = (struct source){
		.start = sim_start,
		.drain = sim_drain,
		.is_starting = true,
		.finish = sim_finish,
		.destroy = sim_destroy,
	};
	sim->fd = sim->tool_fd = sim->table_fd = -1;
	sim->settings.magic = WIRE_MAGIC;
	sim->settings.seed = SEED;
	sim->settings.call_chains = sampling->call_chains;
	sim->settings.starts_densely = !sampling->period;
	sim->settings.min_latency = sampling->ldlat;
	sim->settings.heap = !options->no_heap;
	sim->receiver.heap = sim->settings.heap ? heap_tracker_create() : NULL;
	sim->finder = watch_finder_create(&options->watch);
	*out = &sim->source;

	if (sampling->period > SIM_MAX_PERIOD)
		return error_new(ERR_USAGE, "-c: the simulator's period is at most 2^62");
	for (int op = 0; op < SIM_OPS; op++)
		if (!sampling->types || (sampling->types & events[op].type))
			sim->settings.periods[op] =
				sampling->period ? sampling->period : DEFAULT_PERIOD;
	TRY(sim_geometry_choose(sysfs, options, &sim->settings.geometry));
	TRY(open_socket(sim));
	TRY(open_table(sim));
	TRY(sim_launch_init(&sim->launch, &sim->settings, command));
	sim->source.argv = (char *const *)sim->launch.argv.at;
	sim->source.envp = (char *const *)sim->launch.envp.at;
	return NULL;
}
