/* Strict parsers for the small values of command lines and sysfs: all of the text must be used. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

/* Decimal, or hex after "0x". No sign. */
bool parse_u64(const char *text, uint64_t *value);
/* Finite, with a decimal point. */
bool parse_double(const char *text, double *value);
/* Bytes, with an optional K, M or G (powers of 1024) and then an optional B or iB. */
bool parse_size(const char *text, uint64_t *bytes);
/* Appends the numbers of a list such as "0-3,8", sorted and without repeats. "" is the empty list.
 */
bool parse_ranges(const char *text, u64_vec *numbers);
/* Appends the non-empty parts between separators, trimmed of spaces and copied to the arena. */
void parse_split(const char *text, const char *separators, struct arena *arena, str_vec *parts);
/* Whether `name`, in either letter case, is an item of a list such as "a; b". */
bool parse_list_has(const char *list, char separator, const char *name);
