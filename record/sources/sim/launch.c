#include "record/sources/sim/launch.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/buffer.h"
#include "record/core/child.h"
#include "record/os/libexec.h"
#include "record/sources/heap/preload.h"
#include "record/sources/sim/program.h"

#define TOOL_NAME "memrec"

/* Debian's `valgrind` is a script that changes the command's environment. */
static const char *const launchers[] = { VALGRIND_BIN "/valgrind.bin", VALGRIND_BIN "/valgrind" };

static const char *const valgrind_options[] = {
	"--command-line-only=yes",			    /* no .valgrindrc, no VALGRIND_OPTS */
	"--quiet", "--sigill-diagnostics=yes", "--vgdb=no", /* it would make FIFOs in /tmp */
	"--trace-children=yes", "--fair-sched=try",
	/* Valgrind drops a load whose result is overwritten within a block: keep blocks short. */
	"--vex-guest-chase=no", "--vex-iropt-unroll-thresh=0",
	/* The tool never unwinds, so only tool/faults.c needs more registers up to date. */
	"--px-default=allregs-at-mem-access", "--px-file-backed=sp-at-mem-access",
	/* On arm64 a store-conditional might otherwise fail for ever: see tool/access/instrument.c.
	 */
	"--sim-hints=fallback-llsc,fuse-compatible", /* for the second, see tool/turns/blocking.c */
};

static struct error *add_launcher(struct sim_launch *launch)
{
	if (!HAVE_VALGRIND)
		return error_new(ERR_UNSUPPORTED,
				 "this memrec was built without the cache simulator, because %s",
				 SIMULATOR_ABSENCE);
	for (size_t i = 0; i < ARRAY_LEN(launchers); i++) {
		if (access(launchers[i], X_OK) == 0) {
			vec_push(&launch->argv, launchers[i]);
			return NULL;
		}
	}
	return error_new(ERR_UNSUPPORTED, "the cache simulator needs " VALGRIND_BIN
					  "/valgrind: install the valgrind package");
}

/* Valgrind looks for a tool in its own directory, so the name climbs from there to the root. The
 * usual way, VALGRIND_LIB, also ends up in LD_PRELOAD, where a path cannot have spaces. */
static struct error *add_tool(struct sim_launch *launch)
{
	char *tool = NULL;
	TRY(libexec_find("the cache simulator", TOOL_NAME "-" VALGRIND_PLATFORM, &launch->arena,
			 &tool));
	tool[strlen(tool) - strlen("-" VALGRIND_PLATFORM)] = '\0';
	vec_push(&launch->argv, arena_printf(&launch->arena,
					     "--tool=../../../../../../../../../../../..%s", tool));
	return NULL;
}

static void add_settings(struct sim_launch *launch, const struct wire_settings *settings)
{
	union wire_settings_words all = { .settings = *settings };
	SCOPED(buffer_deinit) struct buffer option = { 0 };
	buffer_puts(&option, WIRE_SETTINGS_OPTION);
	for (size_t i = 0; i < WIRE_SETTINGS_WORDS; i++)
		buffer_printf(&option, "%" PRIx64 ",", all.words[i]);
	vec_push(&launch->argv, arena_strdup(&launch->arena, buffer_str(&option)));
	vec_push(&launch->argv, arena_printf(&launch->arena, "--log-fd=%d", (int)settings->socket));
}

static void add_stack_size(struct sim_launch *launch)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_STACK, &limit) == 0)
		vec_push(&launch->argv, arena_printf(&launch->arena, WIRE_STACK_OPTION "%" PRIu64,
						     wire_stack_size(limit.rlim_cur)));
}

static int read_program(const char *path, struct sim_program *program)
{
	struct stat status;
	if (stat(path, &status) < 0)
		return errno;
	program->privileged = (status.st_mode & (S_ISUID | S_ISGID)) ||
			      getxattr(path, "security.capability", NULL, 0) >= 0;
	program->readable = child_read_head(path, program->head, SIM_PROGRAM_HEAD);
	return 0;
}

/* Valgrind gets the path, because its own search finds nothing where PATH is unset. */
static struct error *add_command(struct sim_launch *launch, const str_vec *command)
{
	SCOPED(free_ptr) char *path = child_find_program(command->at[0]);
	struct sim_program_verdict verdict = sim_program_judge(path, read_program);
	if (verdict.errnum)
		return error_system(verdict.errnum, "cannot run '%s'", path);
	if (verdict.obstacle)
		return error_new(ERR_FORMAT,
				 "%s%s %s, so the simulator cannot run it; --source timer runs "
				 "it natively",
				 verdict.interpreted ? "the interpreter of " : "", path,
				 verdict.obstacle);
	vec_push(&launch->argv,
		 arena_printf(&launch->arena, WIRE_ARGV0_OPTION "%s", command->at[0]));
	vec_push(&launch->argv, "--");
	vec_push(&launch->argv,
		 arena_printf(&launch->arena, "%s%s", strchr(path, '/') ? "" : "./", path));
	for (size_t i = 1; i < command->len; i++)
		vec_push(&launch->argv, command->at[i]);
	vec_push(&launch->argv, NULL);
	return NULL;
}

struct error *sim_launch_init(struct sim_launch *launch, const struct wire_settings *settings,
			      const str_vec *command)
{
	TRY(add_launcher(launch));
	TRY(add_tool(launch));
	for (size_t i = 0; i < ARRAY_LEN(valgrind_options); i++)
		vec_push(&launch->argv, valgrind_options[i]);
	vec_push(&launch->argv, arena_printf(&launch->arena, "--max-threads=%d", SIM_MAX_THREADS));
	add_settings(launch, settings);
	add_stack_size(launch);
	if (command->len)
		TRY(add_command(launch, command));

	/* The tool must run with the files of the Valgrind that it was linked against. */
	for (char **variable = environ; *variable; variable++)
		if (!str_starts(*variable, "VALGRIND_LIB="))
			vec_push(&launch->envp, *variable);
	vec_push(&launch->envp, NULL);
	if (!settings->heap)
		return NULL;
	return error_wrap(heap_preload(&launch->envp, NULL, &launch->arena),
			  "cannot record allocations (--no-heap does without)");
}

void sim_launch_deinit(struct sim_launch *launch)
{
	vec_deinit(&launch->argv);
	vec_deinit(&launch->envp);
	arena_deinit(&launch->arena);
}
