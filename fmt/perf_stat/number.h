/* Numbers as locales and spreadsheets write them: 1,234.5, 1.234,5, 1 234, 1'234, 1,23,456 and
 * 1,5E+08. None has a sign. */
#pragma once

#include "base/util.h"

/* `decimal` is '.' or ','. NAN if `text` is no number with that decimal mark. */
double stat_number(const char *text, char decimal);
/* With either mark. */
bool stat_is_number(const char *text);
bool stat_is_digits(const char *text);
/* The decimal mark of a number that is never grouped, or 0 if it has no fraction. */
char stat_number_mark(const char *text);
/* The value of such a number, or NAN. */
double stat_number_ungrouped(const char *text);
/* How many digits follow its mark. */
size_t stat_number_decimals(const char *text);
