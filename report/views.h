/* The things that memrep can show, by name. */
#pragma once

#include "report/view/view.h"

void view_list(struct words *out);
/* NULL if there is none. */
const struct view *view_find(const char *name);
/* Finds the view that the operands name, or else the default, and leaves only its own operands.
 * Options that it would ignore are refused or noted. */
struct error *view_choose(struct settings *settings, struct notes *notes, const struct view **out);
