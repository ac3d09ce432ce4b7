#include "record/sources/uprobe/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/mount.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parse.h"

#define GROUP "memrec_"
#define DEFINITIONS "uprobe_events"

static int mount_privately(void)
{
	SCOPED(close_fd) int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
}

static int open_folder(void)
{
	static const char *const usual[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };
	for (size_t i = 0; i < ARRAY_LEN(usual); i++)
		if (file_exists("%s/" DEFINITIONS, usual[i]))
			return open(usual[i], O_PATH | O_CLOEXEC);
	return mount_privately();
}

/* The kernel refuses if it is in use. */
static void remove_event(const struct tracefs *tracefs, const char *event, size_t len)
{
	SCOPED(free_ptr) char *line = xasprintf("-:%.*s\n", (int)len, event);
	error_free(file_write(tracefs->definitions, line, strlen(line)));
}

static void remove_leftovers(const struct tracefs *tracefs)
{
	SCOPED(free_ptr)
	char *text = file_read_text("/proc/self/fd/%d/" DEFINITIONS, tracefs->folder);
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec lines = { 0 };
	parse_split(text ?: "", "\n", &arena, &lines);
	vec_for_each(line, &lines) {
		if (!str_starts(*line, "p:" GROUP))
			continue;
		const char *event = *line + strlen("p:");
		char *end;
		long owner = strtol(event + strlen(GROUP), &end, 10);
		if (owner > 0 && *end == '/' && kill((pid_t)owner, 0) < 0 && errno == ESRCH)
			remove_event(tracefs, event, strcspn(event, " "));
	}
}

struct error *tracefs_open(struct tracefs *tracefs)
{
	tracefs->folder = open_folder();
	if (tracefs->folder >= 0)
		tracefs->definitions =
			openat(tracefs->folder, DEFINITIONS, O_WRONLY | O_APPEND | O_CLOEXEC);
	if (tracefs->definitions >= 0) {
		remove_leftovers(tracefs);
		return NULL;
	}
	int errnum = errno;
	close_fd(&tracefs->folder);
	if (errnum == EPERM || errnum == EACCES)
		return error_new(ERR_USAGE, "uprobes need root, outside any container");
	return error_new(ERR_USAGE, "this kernel offers no uprobes in tracefs");
}

void tracefs_close(struct tracefs *tracefs)
{
	vec_for_each(event, &tracefs->events) {
		remove_event(tracefs, *event, strlen(*event));
		free(*event);
	}
	vec_deinit(&tracefs->events);
	close_fd(&tracefs->definitions);
	close_fd(&tracefs->folder);
}

/* A memrec in another namespace may have our process ID. */
const char *tracefs_add_event(struct tracefs *tracefs)
{
	vec_push(&tracefs->events, xasprintf(GROUP "%d/memrec_%" PRIx64 "_%zu", getpid(),
					     monotonic_ns(), tracefs->events.len));
	return *vec_last(&tracefs->events);
}

/* By its descriptor, a file may have any name, or none. */
struct error *tracefs_add_probe(const struct tracefs *tracefs, const char *event, int file,
				uint64_t offset, const char *fields)
{
	SCOPED(free_ptr)
	char *line =
		xasprintf("p:%s /proc/self/fd/%d:0x%" PRIx64 " %s\n", event, file, offset, fields);
	return error_wrap(file_write(tracefs->definitions, line, strlen(line)),
			  "the kernel refused a uprobe (it must be Linux 5.4 or later)");
}

bool tracefs_event_id(const struct tracefs *tracefs, const char *event, uint64_t *id)
{
	return file_read_u64(id, "/proc/self/fd/%d/events/%s/id", tracefs->folder, event);
}
