/* Which code a process had at an address, for those who read that code or its tables. A trace's
 * timeline can tell, and so can a recorder that follows the living processes. */
#pragma once

#include "decode/process/timeline.h"

enum code_kind {
	CODE_NONE,	/* nothing that can be executed */
	CODE_IMAGE,	/* a binary whose segments are known, or the vDSO */
	CODE_GENERATED, /* the process made it */
	CODE_MISSING,	/* a file that is not to be had */
};

struct code_place {
	enum code_kind kind;
	struct binary *binary; /* what is mapped there, unless that is nothing */
	uint64_t vaddr;	       /* in an image's own addresses; for the vDSO, from its start */
	struct span lasting;   /* times for which this holds too, if the one who tells knows any */
};

typedef struct code_place locate_fn(void *context, uint64_t pid, uint64_t time, uint64_t ip);
/* One whose context is a timeline. */
locate_fn locate_in_timeline;
