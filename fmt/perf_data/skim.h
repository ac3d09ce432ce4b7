/* Lets threads run ahead of the survey, which has to go through a file in order.
 *
 * Each takes a stripe of the file, guesses where a record starts, and lists the stretches that hold
 * nothing but plausible samples. The survey adopts a stretch only if it arrives at exactly its
 * first byte, so a wrong guess costs time and changes no result. */
#pragma once

#include "fmt/perf_data/survey.h"

/* The zero value has found nothing. */
struct perf_skim {
	perf_block_vec found; /* in the file's order */
	size_t next;	      /* the first of those that the survey has not passed */
	uint64_t end;	      /* of what has been skimmed */
};

/* The first stretch that starts at `offset` or later, or NULL. Skims on from there when that is
 * due. Offsets never fall from one call to the next. */
const struct perf_block *perf_skim_from(struct perf_skim *skim, const struct perf_survey *survey,
					int fd, uint64_t offset, uint64_t end);
void perf_skim_deinit(struct perf_skim *skim);
