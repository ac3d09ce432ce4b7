#include "base/error.h"

static struct error *make(enum error_code code, int errnum, char *message)
{
	struct error *err = xmalloc(sizeof(*err));
	*err = (struct error){ .code = code, .errnum = errnum, .message = message };
	return err;
}

struct error *error_new(enum error_code code, const char *format, ...)
{
	return make(code, 0, FORMATTED(format));
}

struct error *error_system(int errnum, const char *format, ...)
{
	SCOPED(free_ptr) char *text = FORMATTED(format);
	return make(ERR_SYSTEM, errnum,
		    errnum ? xasprintf("%s: %s", text, strerror(errnum)) : xstrdup(text));
}

struct error *error_wrap(struct error *err, const char *format, ...)
{
	if (!err)
		return NULL;
	SCOPED(free_ptr) char *context = FORMATTED(format);
	SCOPED(free_ptr) char *cause = err->message;
	err->message = xasprintf("%s: %s", context, cause);
	return err;
}

struct error *error_first(struct error *first, struct error *second)
{
	if (!first)
		return second;
	error_free(second);
	return first;
}

void error_free(struct error *err)
{
	if (err)
		free(err->message);
	free(err);
}
