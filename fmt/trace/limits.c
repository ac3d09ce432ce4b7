#include "fmt/trace/limits.h"

#include "base/human.h"

struct error *limit_passed(const char *what, uint64_t limit)
{
	return error_new(ERR_UNSUPPORTED, "%s is over the limit of %s", what,
			 human_count(limit).text);
}

struct error *limit_passed_size(const char *what, uint64_t bytes)
{
	return error_new(ERR_UNSUPPORTED, "%s is over the limit of %s", what,
			 human_size(bytes).text);
}

struct error *limit_check_expansion(const char *what, uint64_t stored, uint64_t decoded)
{
	if (decoded <= LIMIT_FREE_BYTES || (decoded - LIMIT_FREE_BYTES) / LIMIT_EXPANSION < stored)
		return NULL;
	return error_new(ERR_UNSUPPORTED,
			 "%s would grow from %s to %s, over the limit of %s plus %s times the "
			 "stored size",
			 what, human_size(stored).text, human_size(decoded).text,
			 human_size(LIMIT_FREE_BYTES).text, human_count(LIMIT_EXPANSION).text);
}
