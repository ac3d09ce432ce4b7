/* One page for a web browser, with all that the other views say. */
#pragma once

#include "report/view/view.h"

struct error *view_html(struct invocation *invocation);
