#include "record/core/control.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parse.h"

/* For both directions, so that it neither waits for the other side nor ends when that leaves. */
static struct error *open_fifo(const char *path, int unwanted_mode UNUSED, int *fd)
{
	struct stat status;
	if (stat(path, &status) < 0)
		return error_system(errno, "%s, which mkfifo makes", path);
	if (!S_ISFIFO(status.st_mode))
		return error_new(ERR_USAGE, "%s is no FIFO: make one with mkfifo", path);
	*fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	return *fd < 0 ? error_system(errno, "cannot open %s", path) : NULL;
}

/* A copy, as memrec lets go of stdin and stdout. Its own descriptors all close on exec. */
static struct error *copy_inherited(const char *number, int unwanted_mode, int *fd)
{
	uint64_t given;
	if (!parse_u64(number, &given) || given > INT32_MAX)
		return error_new(ERR_USAGE, "'%s' is not the number of a descriptor", number);
	if (fcntl((int)given, F_GETFD) != 0 ||
	    (fcntl((int)given, F_GETFL) & O_ACCMODE) == unwanted_mode)
		return error_new(ERR_USAGE, "descriptor %s is not open for %s", number,
				 unwanted_mode == O_WRONLY ? "reading" : "writing");
	*fd = fcntl((int)given, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	return *fd < 0 ? error_system(errno, "cannot keep descriptor %s", number) : NULL;
}

static bool is_one_fifo(int a, int b)
{
	struct stat left, right;
	return fstat(a, &left) == 0 && fstat(b, &right) == 0 && S_ISFIFO(left.st_mode) &&
	       left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}

struct error *control_open(struct control *control, const char *spec, int epoll)
{
	SCOPED(free_ptr) char *copy = xstrdup(spec);
	char *second = copy, *kind = strsep(&second, ":"), *first = strsep(&second, ",");
	typeof(open_fifo) *get = str_eq(kind, "fifo") ? open_fifo
				 : str_eq(kind, "fd") ? copy_inherited
						      : NULL;
	if (!get || !first || !*first || (second && !*second))
		return error_new(ERR_USAGE, "expected fifo:CTL[,ACK] or fd:N[,M], not '%s'", spec);
	TRY(get(first, O_WRONLY, &control->commands));
	if (second)
		TRY(get(second, O_RDONLY, &control->answers));
	if (is_one_fifo(control->commands, control->answers))
		return error_new(ERR_USAGE, "commands and answers need a FIFO each");
	control->epoll = epoll;
	if (epoll_ctl(epoll, EPOLL_CTL_ADD, control->commands,
		      &(struct epoll_event){ .events = EPOLLIN }) < 0)
		return error_system(errno, "cannot wait for commands on %s, which must be a pipe",
				    first);
	return NULL;
}

void control_deinit(struct control *control)
{
	close_fd(&control->commands);
	close_fd(&control->answers);
}

/* An inherited descriptor may block, and its flags are not ours to change. */
static bool is_ready(int fd, short events)
{
	return fd >= 0 && poll(&(struct pollfd){ .fd = fd, .events = events }, 1, 0) > 0;
}

static enum control_command recognize(struct control *control)
{
	static const char *const names[CONTROL_OTHER] = { "enable", "disable", "ping", "stop" };
	size_t len = control->len;
	while (len && isspace((uint8_t)control->line[len - 1]))
		len--;
	enum control_command command = 0;
	while (command < CONTROL_OTHER &&
	       (strlen(names[command]) != len || memcmp(names[command], control->line, len) != 0))
		command++;
	return command;
}

/* Returns whether a line has ended. It gives up after a while, in case none ever does. */
static bool read_line(struct control *control)
{
	for (int i = 0; i < 4096 && is_ready(control->commands, POLLIN); i++) {
		char byte;
		ssize_t got = read(control->commands, &byte, 1);
		if (got < 0 && (errno == EAGAIN || errno == EINTR))
			return false;
		if (got <= 0) {
			epoll_ctl(control->epoll, EPOLL_CTL_DEL, control->commands, NULL);
			close_fd(&control->commands);
			return control->len;
		}
		if (byte == '\n' || !byte) {
			if (control->len)
				return true;
		} else if (control->len + 1 < sizeof(control->line)) {
			control->line[control->len++] = byte;
		}
	}
	return false;
}

/* As in perf, the last command needs no newline. */
bool control_next(struct control *control, enum control_command *command)
{
	bool has_ended = read_line(control);
	*command = recognize(control);
	if (!has_ended && *command == CONTROL_OTHER)
		return false;
	control->line[control->len] = '\0';
	control->len = 0;
	return true;
}

/* perf sends the terminator too, and its clients read exactly five bytes. */
void control_answer(const struct control *control, bool done)
{
	if (is_ready(control->answers, POLLOUT))
		error_free(file_write(control->answers, done ? "ack\n" : "nak\n", sizeof("ack\n")));
}
