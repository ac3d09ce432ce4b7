/* A proposal in a document: sentences and source code for people, and a row for scripts. */
#pragma once

#include "fmt/table/document.h"
#include "report/view/layout/proposal.h"

/* Neither adds anything if there is nothing to propose. */
void proposal_draw(const struct proposal *proposal, struct document *document);
void proposal_add_row(const struct proposal *proposal, struct document *document,
		      struct table *table);
/* For those rows. */
struct table *proposal_add_table(struct document *document);
