/* What a view is, and what it gets to work with. Each is a file that defines `NAME_view`, and a
 * name in report/views.c. */
#pragma once

#include "report/pager.h"
#include "report/settings.h"

/* One run of memrep. */
struct invocation {
	const struct settings *settings;
	struct notes *notes;
	struct dataset *dataset; /* once invocation_open() has succeeded */
	struct filter filter;
	bool hides_arguments; /* see report/view/command.h */
	struct pager *pager;  /* started by invocation_show() */
	int status;	      /* the exit status, if there is no error */
};

struct view {
	const char *name;
	/* As in --help: one word for each that it takes, or one [OPTIONAL]. May be NULL. */
	const char *operands;
	const char *help;
	/* The long names, with spaces between them, of the options that it heeds and some views do
	 * not. An option that no view lists is for all. */
	const char *options;
	struct error *(*run)(struct invocation *invocation);
};

/* The file to read where none is named. */
struct error *default_input(const char **path);
/* Opens the inputs. A view first checks its own settings, so that wrong usage is told at once. */
struct error *invocation_open(struct invocation *invocation);
void invocation_close(struct invocation *invocation);
/* Draws a document on standard output, in the format asked for. Text may go to a pager. */
struct error *invocation_show(const struct invocation *invocation, const struct document *document);

/* Adds the tables of `advise`. */
struct advice;
void view_put_advice(const struct invocation *invocation, const struct advice *advice,
		     struct document *document);
/* The forms that `report` takes as a tree, without keys, and with -D. */
struct selection;
struct error *view_nested(struct invocation *invocation, const struct selection *selection);
struct error *view_overview(struct invocation *invocation);
struct error *view_dump(struct invocation *invocation);
