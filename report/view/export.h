/* `memrep export`: each format is a row in export.c and a function that writes to a descriptor.
 * The file gets its name only once that function has succeeded. */
#pragma once

#include "report/view/view.h"

/* The invocation's dataset is open. */
struct error *export_memrec(struct invocation *invocation, int fd);
