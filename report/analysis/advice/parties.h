/* Who is on contended lines, by the names that the programmer would change. */
#pragma once

#include "report/analysis/advice/finding.h"

typedef VEC(const struct shared_line *) shared_lines;

/* Whether the access is a victim or a cause of the rule's fault. */
bool takes_part(const struct rule *rule, const struct shared_line *line,
		const struct line_access *access);
/* Its events, if it suffers from the rule's fault. */
uint64_t suffering(const struct rule *rule, const struct line_access *access);

/* The names are in the findings' arena. `object` is what the lines are mostly in. */
struct parties parties_of(struct findings *findings, const struct rule *rule,
			  const shared_lines *lines, const char *object);
