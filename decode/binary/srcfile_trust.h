/* Which files may be shown as source text.
 *
 * A binary's DWARF can name any file, and a binary that came with a stranger's trace could name the
 * reader's keys. So a file must be named like source code, wherever links lead. And for a binary
 * that was brought here from another machine, it must be below a folder that the user named, or
 * readable by everyone. */
#pragma once

#include "base/error.h"
#include "decode/binary/binary.h"

/* Fails, with the reason, if `path` is missing or must not be shown. `root` is that folder, or
 * NULL. */
struct error *srcfile_trust_check(struct binary *binary, const char *root, const char *path);
