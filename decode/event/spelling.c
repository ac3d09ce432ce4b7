#include "decode/event/spelling.h"

#include <ctype.h>
#include <strings.h>

char *spelling_lower(struct arena *arena, const char *text)
{
	char *lower = arena_strdup(arena, text);
	for (char *at = lower; *at; at++)
		*at = (char)tolower((uint8_t)*at);
	return lower;
}

bool spelling_is_listed(const char *list, char separator, const char *name)
{
	size_t len = strlen(name);
	for (const char *item = list; len && item; item = strchr(item, separator)) {
		while (*item == separator || isspace((uint8_t)*item))
			item++;
		if (strncasecmp(item, name, len) != 0)
			continue;
		const char *end = item + len + strspn(item + len, " \t");
		if (!*end || *end == separator)
			return true;
	}
	return false;
}
