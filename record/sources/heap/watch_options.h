/* --alloc-fn and --free-fn: the functions of the user's own pools. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* Each is NAME[:ARGUMENT], as it was given. */
struct watch_options {
	str_vec alloc_fns, free_fns;
};

static inline bool watch_options_any(const struct watch_options *options)
{
	return options->alloc_fns.len || options->free_fns.len;
}

struct watch_spec {
	size_t name_len;
	unsigned argument; /* from 1 */
	unsigned factor;   /* the argument that it is multiplied by, or 0 */
};

struct error *watch_spec_parse(const char *text, bool allocates, struct watch_spec *spec);
/* For the table of options. */
struct error *watch_check_alloc_fn(const char *text, void *field);
struct error *watch_check_free_fn(const char *text, void *field);
