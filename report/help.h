/* memrep --help, from the tables of views, options, keys and fields. */
#pragma once

#include <stdio.h>

void help_print(FILE *out);
