/* Threads take a line from each other although they use different bytes of it. */
#include <inttypes.h>

#include "report/analysis/rules/rule.h"

static bool takes_part(const struct line_access *access)
{
	return access->shares & VERDICT_FALSE || access->writes;
}

static void put_remedy(const struct parties *parties, struct buffer *out)
{
	uint64_t line = parties->line_size;
	const struct idiom *idiom = parties->idiom;
	SCOPED(free_ptr)
	char *means = xasprintf("%s%" PRIu64 "%s", idiom->own_line[0], line, idiom->own_line[1]);
	if (parties->readers)
		buffer_printf(out,
			      "Move %s, which the threads only read, away from %s, which they "
			      "write: %s %s, so that it has a line to itself.",
			      parties->readers, parties->writers, idiom->wrap, means);
	else if (parties->writer_count > 1)
		buffer_printf(out,
			      "Move these apart, so that no line has what two threads write: %s. "
			      "%s %s.",
			      parties->writers, idiom->part, means);
	else if (parties->distance)
		buffer_printf(out,
			      "The threads' parts of %s are %" PRIu64
			      " bytes apart. Pad each by %" PRIu64
			      " bytes%s%s, so that it has a line to itself.",
			      parties->writers, parties->distance, line - parties->distance,
			      idiom->aligns ? ", with " : "", idiom->aligns ? means : "");
	else
		buffer_printf(out, "Give each thread's part of %s a line to itself, with %s.",
			      parties->writers, means);
	if (!parties->readers)
		buffer_puts(out, " Or work on a local copy, and store it at the end.");
}

const struct rule false_sharing_rule = {
	.name = "false-sharing",
	.needs = NEED_SHARING,
	.verdict = VERDICT_FALSE,
	.takes_part = takes_part,
	.bytes = "different bytes",
	.put_remedy = put_remedy,
};
