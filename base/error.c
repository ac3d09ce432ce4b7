#include "base/error.h"

#include "base/buffer.h"

static struct error *make(enum error_code code, int errnum, const char *format, va_list args)
{
	struct buffer text = { 0 };
	buffer_vprintf(&text, format, args);
	if (errnum)
		buffer_printf(&text, ": %s", strerror(errnum));
	struct error *err = xmalloc(sizeof(*err));
	*err = (struct error){ .code = code, .errnum = errnum, .message = buffer_release(&text) };
	return err;
}

struct error *error_new(enum error_code code, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	struct error *err = make(code, 0, format, args);
	va_end(args);
	return err;
}

struct error *error_system(int errnum, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	struct error *err = make(ERR_SYSTEM, errnum, format, args);
	va_end(args);
	return err;
}

struct error *error_wrap(struct error *err, const char *format, ...)
{
	if (!err)
		return NULL;
	struct buffer text = { 0 };
	va_list args;
	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	buffer_printf(&text, ": %s", err->message);
	free(err->message);
	err->message = buffer_release(&text);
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
