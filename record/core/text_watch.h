/* Notices when a process puts other memory in the place of a file's code, and looks in /proc
 * whether that binary is still loaded (see decode/process/moved_text.h). If it is, the trace gets
 * the file's mapping again, on top of the copy's. */
#pragma once

#include "base/rowmap.h"
#include "fmt/trace/sideband.h"

struct text_watch {
	/* By 2 MiB: a bit for each small page at which some process has had a file's code. */
	struct rowmap pages;
};

void text_watch_init(struct text_watch *watch);
void text_watch_deinit(struct text_watch *watch);
/* Deals with the mappings from row `first` on, and may add some. */
void text_watch_add(struct text_watch *watch, struct sideband *sideband, size_t first);
