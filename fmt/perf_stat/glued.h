/* The command's last line, if it has no line end, runs into the first row that `perf stat -x`
 * prints. Digits at its end then look like the start of that row's count. */
#pragma once

#include "base/notes.h"
#include "fmt/perf_stat/row.h"

/* For the first row, whose STAT_TEXT is the text before its digits. Cuts the command's digits off
 * the count, or makes the count unknown where some are likely and cannot be told from it. */
void stat_unglue(struct stat_row *row, const char *path, bool no_quotes, struct notes *notes);
