/* Decides where samples come from. */
#pragma once

#include "record/request.h"
#include "record/source.h"

/* Where the choice is not what the user would expect, `notes` says why. Borrows the request. */
struct error *choose_source(const struct request *request, struct notes *notes,
			    struct source **out);
