/* The names that -e and -M take on a host, for completion and for answering a mistyped one. What
 * cannot be read is left out. The words outlast the host. */
#pragma once

#include "base/cli/suggest.h"
#include "record/sources/event/sysfs.h"

enum name_style {
	NAMES_WITH_PMU, /* cpu/mem-loads/; only what this machine has */
	NAMES_BARE,	/* mem-loads; also every generic name, and those of libpfm4 */
};

void names_of_events(const struct sysfs *host, enum name_style style, struct words *out);
/* As suggest_word(), among the bare names. It lasts as long as the host. */
const char *names_suggest_event(const struct sysfs *host, const char *typed);
void names_of_metrics(const struct sysfs *host, struct words *out);
