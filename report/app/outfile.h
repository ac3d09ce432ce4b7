/* The file that -o names. It is never one of the inputs, and gets its name only once it is whole.
 * "-" is standard output, and a pipe or a device is written as it is. */
#pragma once

#include "report/app/app.h"

struct outfile {
	const char *path;
	bool binary; /* so a terminal is refused */
	struct error *(*write)(void *context, int fd);
	void *context;
};

struct error *outfile_write(const struct app *app, const struct outfile *output);
