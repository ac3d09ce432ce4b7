/* Numbers as locales and spreadsheets write them: 1,234.5, 1.234,5, 1 234, 1'234, 1,23,456 and
 * 1,5E+08. None has a sign. */
#pragma once

#include "base/util.h"

/* `decimal` is '.' or ','. False if `text` is no number with that decimal mark. */
bool stat_number_read(const char *text, char decimal, double *value);
/* With either mark. */
bool stat_is_number(const char *text);
bool stat_is_digits(const char *text);
/* The decimal mark of a number that is never grouped, or 0 if it has no fraction. */
char stat_number_mark(const char *text);
/* The value of such a number, or NAN. */
double stat_number_ungrouped(const char *text);
/* Whether it has an exponent in place of some digits of its whole part. */
bool stat_number_is_rounded(const char *text);
