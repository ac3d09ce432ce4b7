/* `memrep export`: each format is a row in export.c and a function that writes to a descriptor.
 * The file gets its name only once that function has succeeded. */
#pragma once

#include "report/view/view.h"

void export_list_formats(struct words *out);

/* The invocation's dataset is open. */
struct error *export_memrec(struct invocation *invocation, int fd);
