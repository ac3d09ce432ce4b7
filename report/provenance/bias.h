/* What an event's samples leave out or favour, so that their shares are not those of all accesses.
 */
#pragma once

#include "report/dataset/dataset.h"

/* In whole sentences; NULL if the samples are a fair choice. `event` is one of the dataset's. */
const char *bias_describe(const struct dataset *dataset, const struct event *event,
			  struct arena *arena);
