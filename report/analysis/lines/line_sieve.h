/* A filter that passes the samples on some lines, as long as their details fit in bounded memory.
 *
 * It counts the different accesses that it passes. Once those are too many it passes nothing more,
 * and only finds how many of the lines would fit, for a second try. */
#pragma once

#include "report/query/filter.h"

/* `lines` is borrowed, and has their identities, the most wanted first. The first `certain` of them
 * pass whatever that takes. */
struct line_sieve *line_sieve_create(const struct rowmap *lines, size_t certain);
/* A guard for SCOPED(). */
void line_sieve_release(struct line_sieve **guarded);

const struct filter *line_sieve_filter(const struct line_sieve *sieve);
/* To be called after a sweep. True if that must be repeated; then fewer lines pass, and they fit.
 */
bool line_sieve_retry(struct line_sieve *sieve);
