/* What a view is. Each is a file that defines `NAME_view`, and a
 * name in report/views.c. */
#pragma once

#include "report/app/app.h"
#include "report/query/aggregate.h"

struct view {
	const char *name;
	/* As in --help: one word for each that it takes, or one [OPTIONAL]. May be NULL. */
	const char *operands;
	bool takes_command; /* all words after its name are operands */
	const char *help;
	/* The long names, with commas between them, of the options that it heeds and some views do
	 * not. An option that no view lists is for all. */
	const char *options;
	/* Fills the document for view_run() to show. One that writes for itself leaves it empty. */
	struct error *(*run)(struct app *app, struct document *document);
};

extern const struct view diff_view; /* which the page shows too */

struct error *view_run(const struct view *view, struct app *app);

/* Answers the query, once the inputs are open, and adds the provenance. The result is the
 * document's. */
struct error *view_query(struct app *app, const struct query *query, struct document *document,
			 const struct result **out);

/* What people call a value of the key `mem` among this event's samples. */
const char *view_level_name(const struct event *event, uint64_t place, struct arena *arena);

/* Adds the table "not_evaluated", with a remark for each gap. What the format has no place for
 * becomes a warning. */
struct gaps;
void view_put_gaps(const struct app *app, const struct gaps *gaps, struct document *document);

/* If one object looks like a pool, says so: in a remark for people, and else in a warning. */
struct error *view_put_pool_hint(const struct app *app, struct document *document);

/* Adds the tables of `advise`. */
struct advice;
void view_put_advice(const struct app *app, const struct advice *advice, struct document *document);
/* Those of them named "unexplained", which it also returns as a line of text, or NULL if there is
 * too little to tell. */
const char *view_put_unexplained(const struct advice *advice, struct document *document);
/* `c2c` and `layout`, of only the lines and structs that the samples in `focus` touch. Figures and
 * verdicts are still of all samples. `focus` may be NULL. */
struct error *view_c2c(struct app *app, const struct filter *focus, struct document *document);
struct error *view_layout(struct app *app, const struct filter *focus, struct document *document);
/* The forms that `report` takes as a tree, without keys (by levels, by measured or by modelled
 * time), and with -D. */
struct selection;
struct error *view_nested(struct app *app, const struct selection *selection,
			  struct document *document);
struct calls;
/* Remarks on an event's table that goes by outer callers: with children, or from the top down. */
void view_explain_callers(const struct app *app, struct calls *calls, size_t index,
			  struct document *document, struct table *table);
struct error *view_overview(struct app *app, struct document *document);
struct error *view_time_overview(struct app *app, struct document *document);
struct error *view_model_overview(struct app *app, struct document *document);
struct error *view_dump(struct app *app);
