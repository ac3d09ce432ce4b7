#include "decode/unwind/cuts.h"

#include <inttypes.h>

#include "base/human.h"

void chain_cuts_init(struct chain_cuts *cuts)
{
	*cuts = (struct chain_cuts){ 0 };
	rowmap_init(&cuts->by_cause, 2, 1);
}

void chain_cuts_deinit(struct chain_cuts *cuts)
{
	rowmap_deinit(&cuts->by_cause);
}

void chain_cuts_count(struct chain_cuts *cuts, enum chain_end end, const struct binary *binary)
{
	cuts->chains++;
	if (end != END_WHOLE)
		++*rowmap_at(&cuts->by_cause,
			     (uint64_t[]){ end, binary ? binary_id(binary) : VALUE_UNKNOWN });
}

void chain_cuts_add(struct chain_cuts *cuts, const struct chain_cuts *more)
{
	cuts->chains += more->chains;
	cuts->largest_copy = MAX(cuts->largest_copy, more->largest_copy);
	for (size_t i = 0; i < more->by_cause.len; i++)
		*rowmap_at(&cuts->by_cause, rowmap_key(&more->by_cause, i)) +=
			*rowmap_values(&more->by_cause, i);
}

struct cause {
	uint64_t chains;
	uint64_t binary, in_binary; /* the one with most */
};

static void put_cause(const struct chain_cuts *cuts, enum chain_end end,
		      const struct binary *binary, struct buffer *out)
{
	const char *path = binary ? binary_path(binary) : "a program of an unknown kind";
	if (end == END_COPY) {
		buffer_printf(out, "had a stack deeper than its copy of %" PRIu64 " bytes",
			      cuts->largest_copy);
		if (cuts->largest_copy < LARGEST_STACK_COPY)
			buffer_printf(out, " (record with --call-graph dwarf,%" PRIu64 ")",
				      MIN(MAX(4 * cuts->largest_copy, 16384), LARGEST_STACK_COPY));
		else
			buffer_puts(out, " (build with -fno-omit-frame-pointer)");
	} else if (end == END_BINARY) {
		buffer_printf(out,
			      "reached a binary that is missing or was rebuilt, mostly %s (for a "
			      "perf.data, give --symfs a copy of the one that ran)",
			      path);
	} else if (end == END_TABLES && binary && binary_kind(binary) == BINARY_ANONYMOUS) {
		buffer_puts(out, "reached generated code that keeps no frame pointer (give Java "
				 "-XX:+PreserveFramePointer)");
	} else if (end == END_TABLES) {
		buffer_printf(out,
			      "reached code without unwind tables, mostly in %s (build it with "
			      "-fasynchronous-unwind-tables, or install its debug file; if it "
			      "keeps frame pointers, record with --call-graph fp)",
			      path);
	} else {
		buffer_puts(out,
			    "had a stack that the kernel could not copy, as when a new page of "
			    "it faults, or that goes on elsewhere");
	}
}

char *chain_cuts_explain(const struct chain_cuts *cuts, const struct binary_set *binaries)
{
	enum { FEW = 10 };
	struct cause causes[END_KINDS] = { 0 };
	uint64_t total = 0;
	for (size_t i = 0; i < cuts->by_cause.len; i++) {
		const uint64_t *key = rowmap_key(&cuts->by_cause, i);
		uint64_t chains = *rowmap_values(&cuts->by_cause, i);
		struct cause *cause = &causes[key[0]];
		if (chains > cause->in_binary ||
		    (chains == cause->in_binary && key[1] < cause->binary))
			*cause = (struct cause){ cause->chains, key[1], chains };
		cause->chains += chains;
		total += chains;
	}
	if (!total || (total < FEW ? 5 : 100) * total < cuts->chains)
		return NULL;
	struct buffer text = { 0 };
	buffer_printf(&text, "%s of %s call chains (%.1f%%) are cut short, and end in [truncated]",
		      human_count(total).text, human_count(cuts->chains).text,
		      100.0 * (double)total / (double)cuts->chains);
	const char *separator = ": ";
	for (enum chain_end end = END_COPY; end < END_KINDS; end++) {
		const struct cause *cause = &causes[end];
		if (20 * cause->chains < total)
			continue;
		buffer_printf(&text, "%s%s ", separator, human_count(cause->chains).text);
		put_cause(cuts, end,
			  cause->binary == VALUE_UNKNOWN ? NULL
							 : binary_set_get(binaries, cause->binary),
			  &text);
		separator = "; ";
	}
	return buffer_release(&text);
}
