/* What a view gets to work with, and the views that make a document. Each is a file here, and a row
 * in report/views.c. */
#pragma once

#include "report/pager.h"
#include "report/settings.h"

/* One run of memrep. */
struct invocation {
	const struct settings *settings;
	struct notes *notes;
	struct dataset *dataset; /* once invocation_open() has succeeded */
	struct filter filter;
	struct pager *pager; /* started by invocation_show() */
	int status;	     /* the exit status, if there is no error */
};

/* The file to read where none is named. */
struct error *default_input(const char **path);
/* Opens the inputs. A view first checks its own settings, so that wrong usage is told at once. */
struct error *invocation_open(struct invocation *invocation);
void invocation_close(struct invocation *invocation);
/* Draws a document on standard output, in the format asked for. Text may go to a pager. */
struct error *invocation_show(const struct invocation *invocation, const struct document *document);

struct error *view_annotate(struct invocation *invocation);
struct error *view_report(struct invocation *invocation);
struct error *view_layout(struct invocation *invocation);
struct error *view_info(struct invocation *invocation);
struct error *view_advise(struct invocation *invocation);
/* Adds that view's tables, after dropping the findings below --percent-limit. */
struct advice;
void view_put_advice(const struct invocation *invocation, struct advice *advice,
		     struct document *document);
struct error *view_c2c(struct invocation *invocation);
struct error *view_stat(struct invocation *invocation);
struct error *view_diff(struct invocation *invocation);
/* The forms that `report` takes as a tree, without keys, and with -D. */
struct selection;
struct error *view_nested(struct invocation *invocation, const struct selection *selection);
struct error *view_overview(struct invocation *invocation);
struct error *view_dump(struct invocation *invocation);
