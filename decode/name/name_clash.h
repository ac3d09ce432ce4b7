/* Source files and variables that go by one name, and so need more than that name to be told apart.
 *
 * A thing is compared with the others of its binary, and with those of the user's other binaries.
 * The C runtime's names never lengthen a program's, and nor do those of another build of the same
 * program. The answers do not depend on the order of the questions. Any thread may ask. */
#pragma once

#include "decode/binary/srcline.h"
#include "decode/process/site.h"

struct name_clashes;

/* Borrows the set, to which no binary may be added after the first question. */
struct name_clashes *name_clashes_create(struct binary_set *set);
void name_clashes_destroy(struct name_clashes *clashes);

/* Appends the base name of the frame's file, with as many folders as set it apart. */
void name_clash_put_file(struct name_clashes *clashes, uint32_t binary,
			 const struct srcline_frame *frame, struct buffer *out);

/* Appends the other variables that have this one's name. */
void name_clash_list_variables(struct name_clashes *clashes, uint32_t binary, uint32_t symbol,
			       site_vec *others);

/* The shortest end of `path`, in whole parts, in which it differs from `other`. It is the base name
 * if they are equal. */
const char *path_end_unlike(const char *path, const char *other);
