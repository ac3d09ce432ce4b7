/* The functions that compilers make of OpenMP's regions and tasks. */
#pragma once

#include "base/buffer.h"

/* What follows the parent's name in a readable one. */
#define OUTLINED_MARK " [OpenMP "

/* All point into the symbol's name. */
struct outlined {
	const char *parent; /* not demangled; empty if the name does not tell */
	size_t parent_len;
	const char *number; /* may be empty */
	size_t number_len;
	const char *rest; /* such as ".cold" */
	bool is_task;
};

bool outlined_parse(const char *name, struct outlined *out);
/* Appends " [OpenMP region 2]". */
void outlined_put_suffix(const struct outlined *outlined, struct buffer *out);
