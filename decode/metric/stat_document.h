/* Counts and metrics as a document, which both memrec and memrep show. */
#pragma once

#include "decode/metric/metric.h"
#include "fmt/table/document.h"

struct stat_document_options {
	bool for_people;   /* their tables, and not those for scripts */
	bool summary;	   /* only the whole run in all places */
	bool descriptions; /* of the metrics, for people */
	bool warn; /* each missing metric gets a note, since a script may not look at its row */
};

/* `selection` may be NULL. Scripts get the metrics as the rows if there is one, and else the
 * counts. The document borrows from both. */
void stat_document_build(const struct counts *counts, struct metric_selection *selection,
			 const struct pmu_catalog *catalog,
			 const struct stat_document_options *options, struct notes *notes,
			 struct document *document);
