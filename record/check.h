/* `memrec --check`: what this machine can record and, where it cannot, why and what to change.
 *
 * Events are really opened, unless the request describes another machine with --sysfs, --procfs or
 * --cpuid. Then they are judged by those files alone, and the answer says so. */
#pragma once

#include <stdio.h>

#include "record/request.h"

/* Returns whether the request's --source, or for auto any source, can record. */
bool check_machine(const struct request *request, FILE *out);
