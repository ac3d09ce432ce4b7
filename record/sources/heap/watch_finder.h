/* Finds the functions to watch in the binaries that a command maps: those of the known allocators,
 * and those that the user has named. It keeps its answers, and what it has to tell about each name.
 */
#pragma once

#include "base/notes.h"
#include "record/sources/heap/watch.h"
#include "record/sources/heap/watch_options.h"

struct watch_finder;
typedef VEC(struct watch) watch_vec;

/* Borrows the options. */
struct watch_finder *watch_finder_create(const struct watch_options *options);
void watch_finder_destroy(struct watch_finder *finder);

/* In order of their offsets, and empty for a file that cannot be read. One function may have two:
 * its end of a block then comes first. They last until the next call. */
const watch_vec *watch_finder_find(struct watch_finder *finder, const char *path);
/* Adds a note for each of the user's functions that was not watched, or not at all its calls. */
void watch_finder_explain(const struct watch_finder *finder, struct notes *notes);
