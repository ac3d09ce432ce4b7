/* The descriptors of --control, and perf's protocol on them: a command a line, and five bytes in
 * answer to each. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum control_command { CONTROL_ENABLE, CONTROL_DISABLE, CONTROL_PING, CONTROL_STOP, CONTROL_OTHER };

struct control {
	int commands, answers; /* -1 if there is none */
	int epoll;
	size_t len; /* of what has come of the next line */
	char line[64];
};

#define CONTROL_NONE ((struct control){ .commands = -1, .answers = -1 })

/* `spec` is fifo:CTL[,ACK] or fd:N[,M]. A command makes `epoll` ready. */
struct error *control_open(struct control *control, const char *spec, int epoll);
void control_deinit(struct control *control);

/* False if no whole command is waiting. Else `line` has the start of its text. Does not block. */
bool control_next(struct control *control, enum control_command *command);
/* Nothing waits for a reader that takes no answers. */
void control_answer(const struct control *control, bool done);
