/* One run of memrep: what was asked for, the open traces, and what it has to tell at the end. */
#pragma once

#include "report/app/pager.h"
#include "report/app/settings.h"

struct app {
	const struct settings *settings;
	struct notes *notes;
	struct dataset *dataset; /* once app_open() has succeeded */
	struct filter filter;
	bool shows_whole_model; /* to people */
	bool hides_arguments;	/* see report/provenance/redact.h */
	struct pager pager;	/* started by app_show() */
	int status;		/* the exit status, if there is no error */
};

/* The file to read where none is named. */
struct error *default_input(const char **path);
/* Opens the inputs, unless they are open. A view first checks its own settings, so that wrong usage
 * is told at once. */
struct error *app_open(struct app *app);
void app_close(struct app *app);
/* Draws a document on standard output, in the format asked for. Text may go to a pager. */
struct error *app_show(struct app *app, const struct document *document);
