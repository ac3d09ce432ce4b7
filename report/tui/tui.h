/* The terminal browser. */
#pragma once

#include "report/view/view.h"

struct error *view_tui(struct invocation *invocation);
