/* --fail-if: conditions on a comparison, such as "seconds>5%" or "any:accesses>20%". */
#pragma once

#include "report/analysis/diff/comparison.h"

/* Whether the conditions are well formed. */
struct error *gates_validate(const str_vec *conditions);

/* Sets `*holds`, with a note, if some condition does. Otherwise it fails unless all of them can be
 * checked. `unlike` is why the runs cannot be judged, or "". */
struct error *gates_check(const str_vec *conditions, const struct comparison *comparison,
			  const char *unlike, struct notes *notes, bool *holds);
