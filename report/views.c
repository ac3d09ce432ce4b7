#include "report/views.h"

#include "report/export/export.h"
#include "report/html/html.h"
#include "report/tui/tui.h"

const struct view views[] = {
	{ "report", "", "an overview, or with --sort a histogram (the default)", view_report },
	{ "layout", "[TYPE]", "structs with their holes, cache lines and hot fields", view_layout },
	{ "info", "", "the machine, command, events, losses and binaries", view_info },
	{ "annotate", "SYMBOL", "a function's source lines and instructions, with their samples",
	  view_annotate },
	{ "advise", "", "faults that the samples prove, and what to change", view_advise },
	{ "c2c", "", "contended cache lines: false and true sharing", view_c2c },
	{ "stat", "[FILE]", "counters and metrics, from a trace or from perf stat's output",
	  view_stat },
	{ "diff", "OLD NEW", "what changed between two traces", view_diff },
	{ "tui", "", "browse in the terminal, from levels to functions, lines and data", view_tui },
	{ "html", "", "a page for a web browser, in one file: -o FILE", view_html },
	{ "export", "", "convert a trace: --to FORMAT -o FILE", view_export },
};
const size_t view_count = ARRAY_LEN(views);

void view_list(struct words *out)
{
	for (const struct view *view = views; view < views + view_count; view++)
		vec_push(&out->list,
			 (struct listed_word){ view->name, view->help, view->operands });
}
