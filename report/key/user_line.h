/* The user's own code behind a sample.
 *
 * An access is often made by a library on the user's behalf. The user's line is the innermost that
 * is not in system headers or a language's own library: first among the inlined calls, and then
 * among the callers, if they were recorded. Failing both, it is the sampled function's own. Users
 * cannot sort by these keys. */
#pragma once

#include "decode/binary/srcline.h"
#include "report/key/key.h"

/* The sampled instruction or the call that has that line, as a value of `symoff`. */
extern const struct key user_site_key;
/* The line, as `srcline` would name it. */
extern const struct key user_line_key;

/* The innermost that is the user's, or else the outermost. There is at least one. */
const struct srcline_frame *user_frame(const srcline_frames *frames);
/* The value of user_line_key, for one of user_site_key. */
uint64_t user_line_value(struct dataset *dataset, const uint64_t *value);
