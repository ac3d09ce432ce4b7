/* Which fields of a struct the costly code uses together, and which threads fight over them.
 *
 * Code is judged by loop: an outermost loop, or a whole function for samples outside its loops. A
 * costly loop uses every field that its instructions name, sampled or not, since the first access
 * to a line takes the blame for all. */
#pragma once

#include "decode/type/packing.h"
#include "report/analysis/sharing.h"
#include "report/view/layout/type_profile.h"

enum { MOST_LOOPS = 16 };

struct field_use {
	/* A bit for each costly loop that uses it, the costliest lowest. A cold field has none. */
	uint64_t loops;
	bool in_doubt;	  /* samples that count for no field may have been in it */
	bool contended;	  /* by false sharing */
	uint64_t writers; /* there: a bit for each thread, by its ID modulo 64 */
};

/* What is read from the samples once, for all structs. Starts with its first two members. */
struct field_evidence {
	struct dataset *dataset;
	const struct type_profile *profile;
	type_accesses by_instruction;
	struct sharing sharing;
};

struct error *field_evidence_read(struct field_evidence *evidence);
void field_evidence_deinit(struct field_evidence *evidence);

/* Whether it has samples, and only in the code of a runtime such as the C library. */
bool field_use_is_runtimes(const struct field_evidence *evidence, const struct type *type);

/* These fill in `uses`, which start as zeros, one for each field of `packing`. The first leaves all
 * cold where the samples are too few. The second returns the share of the contended lines, in %. */
void field_use_find_loops(const struct field_evidence *evidence, const struct struct_use *use,
			  const struct packing *packing, struct field_use *uses);
double field_use_find_sharing(const struct field_evidence *evidence, const struct type *type,
			      const struct packing *packing, struct field_use *uses);
