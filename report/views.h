/* The things that memrep can show, by name. */
#pragma once

#include "report/view/view.h"

struct view {
	const char *name;
	const char *operands; /* as in --help: one word for each that it takes, or one [OPTIONAL] */
	const char *help;
	struct error *(*run)(struct invocation *invocation);
};

extern const struct view views[];
extern const size_t view_count;
void view_list(struct words *out);
