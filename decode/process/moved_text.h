/* Code that a program has copied to other memory at the same addresses, to get huge pages.
 *
 * The kernel reports the copy as anonymous memory, or as a file of hugetlbfs. It reports no
 * munmap(), so generated code in the place of an unloaded library looks just the same. A copy
 * therefore gets its binary's names only if that is known to be loaded still: because it cannot be
 * unloaded, or because a listing of the address space has the rest of it around the copy. */
#pragma once

#include "decode/elf/segments.h"

/* Says in `out` what the file's own mapping would say of the code that `copy` lies over. `file` is
 * any mapping of a binary that is loaded with that bias. False if it lies over none of its code, or
 * reaches further beyond than rounding to huge pages explains. */
bool moved_text_over(const struct mapping *copy, const struct mapping *file,
		     const struct segments *segments, uint64_t bias, struct mapping *out);

/* Those of the mapped file, which are none unless it is an ELF file. They last until the next call.
 */
typedef const struct segments *segments_fn(void *context, const struct mapping *file);

/* The same for `rows[index]`, if the rows around it list its process's mappings at one moment, by
 * rising address. */
bool moved_text_in_listing(const struct mapping *rows, size_t count, size_t index,
			   segments_fn *segments_of, void *context, struct mapping *out);
