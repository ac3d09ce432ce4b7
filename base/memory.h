/* The memory budget, and what happens when it or the system's memory runs out.
 *
 * The budget is of the memory that the process has filled, without mapped files. Unless the user
 * has fixed it, it grows with the input, so a large recording fits and a small file that asks for
 * much does not. The allocators of util.h count what they hand out, and now and then ask the
 * kernel.
 *
 * No caller sees a failure. The thread that meets it undoes what has been registered here, says
 * why, and ends the process. That also goes for a library's malloc(), whose failure would otherwise
 * pass for a damaged file or a missing name. */
#pragma once

#include "base/util.h"

/* Call it first. `status` is the one to end with. `last` may be NULL, and runs after the message.
 */
void memory_start(int status, void (*last)(void));
/* Without this there is no budget. 0 gives the one that grows. Call it before any thread starts. */
void memory_set_budget(uint64_t bytes);

/* Any thread may call what follows. */

/* Raise the growing budget: for so many bytes of a trace on disk, */
void memory_allow_trace(uint64_t stored);
/* for data that a limit of its own has let in, and for what is made of it, */
void memory_allow_data(uint64_t bytes);
/* and for a binary or debug file, the first time that it is opened. */
struct stat;
void memory_allow_binary(const struct stat *file);

/* Before so many bytes are allocated. */
void memory_count(size_t bytes);
_Noreturn void memory_exhausted(void);

/* While this is not 0, malloc() gives this thread no larger block, and the library that asked sees
 * the failure. For a call in which only a damaged file needs more. Sanitized builds ignore it. */
void memory_cap_blocks(size_t bytes);

/* A table of so many bytes grows with the values of this sort key. The largest is named on failure.
 */
void memory_blame(const char *key, uint64_t bytes);

/* `undo` must not allocate, and other threads may be running. The latest is called first. */
void memory_add_undo(void (*undo)(void *context), void *context);
void memory_remove_undo(const void *context);
