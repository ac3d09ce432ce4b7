/* A number as people write it: 8e8, 800_000_000, 800,000,000, 800M, 0.8 GHz, 0,8 GHz, 0x10, on. */
#pragma once

#include "base/error.h"

/* `prefixed` tells whether a prefix such as M multiplied it. */
struct error *quantity_parse(const char *text, double *value, bool *prefixed);
/* Whether the text is a prefix, a unit or both. */
bool quantity_is_unit(const char *text);
