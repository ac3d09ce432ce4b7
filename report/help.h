/* memrep's --help and completion, from the tables of views, options, keys and fields. */
#pragma once

#include "base/cli/usage.h"

extern const struct usage memrep_usage;

void help_print(FILE *out);
