#include "record/sources/heap/watch_options.h"

#include "base/parse.h"

enum { LAST_ARGUMENT = 16 };

static bool parse_argument(const char *text, unsigned *argument)
{
	uint64_t number = 0;
	bool sound = parse_u64(text, &number) && number && number <= LAST_ARGUMENT;
	*argument = number;
	return sound;
}

struct error *watch_spec_parse(const char *text, bool allocates, struct watch_spec *spec)
{
	const char *colon = strrchr(text, ':');
	if (colon && colon > text && colon[-1] == ':' && colon[1])
		colon = NULL; /* of a C++ scope */
	*spec = (struct watch_spec){ colon ? (size_t)(colon - text) : strlen(text), .argument = 1 };
	SCOPED(free_ptr) char *numbers = xstrdup(colon ? colon + 1 : "1");
	char *rest = numbers;
	if (spec->name_len && parse_argument(strsep(&rest, "x"), &spec->argument) &&
	    (!rest || (allocates && parse_argument(rest, &spec->factor))))
		return NULL;
	return error_new(ERR_USAGE,
			 "expected a function and which of its arguments is the %s, counted from "
			 "1, such as %s, not '%s'",
			 allocates ? "size" : "pointer", allocates ? "pool_get:2" : "pool_put:2",
			 text);
}

struct error *watch_check_alloc_fn(const char *text, void *field UNUSED)
{
	return watch_spec_parse(text, true, &(struct watch_spec){ 0 });
}

struct error *watch_check_free_fn(const char *text, void *field UNUSED)
{
	return watch_spec_parse(text, false, &(struct watch_spec){ 0 });
}
