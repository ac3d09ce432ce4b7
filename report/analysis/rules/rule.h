/* What a rule is. Each is a file here that defines `NAME_rule`, and a name in RULES.
 * docs/advise.md describes them. They stay silent on thin evidence. */
#pragma once

#include "report/analysis/evidence.h"
#include "report/analysis/shared_line.h"

/* clang-format off */
/* In the order in which gaps, and findings of equal share, are listed. */
#define RULES(X) \
	X(false_sharing) \
	X(true_sharing) \
	X(pointer_chase) \
	X(large_stride) \
	X(sparse_line) \
	X(remote_memory) \
	X(tlb)
/* clang-format on */

#define RULE_ID(name) name##_id,
enum rule_id { RULES(RULE_ID) RULE_COUNT };

/* Where the samples lack one of these, the rule is reported as not evaluated. */
enum need {
	NEED_SHARING = 1 << 0, /* addresses, with snoops or with a timer's CPUs */
	NEED_LEVELS = 1 << 1,
	NEED_CODE = 1 << 2,
	NEED_STRIDES = 1 << 3,
	NEED_NODES = 1 << 4, /* more than one */
	NEED_TLB = 1 << 5,
	NEED_MISSES = 1 << 6, /* levels, or a timer's addresses */
};

/* So many of the accesses need a page walk for that to be worth telling, under any rule. */
#define MANY_PAGE_WALKS 0.2

/* The references of one traversal that show a rule's fault. */
struct fault {
	const struct traversal *traversal;
	const struct reference *costliest;
	struct accesses accesses; /* all of theirs; the finding's figures are from these */
};

struct rule {
	const char *name, *remedy;
	unsigned needs;
	/* BIT() of each rule that leaves a reference alone if it shows this one's fault. */
	uint64_t supersedes;
	/* A reference shows the fault with this subset of its accesses, if `judge` agrees or is
	 * NULL.
	 */
	enum subset counts;
	bool (*judge)(const struct traversal *traversal, const struct reference *reference);

	/* A rule about traversals has this. It appends why the fault is one, or returns false if
	 * the references do not prove it together. */
	bool (*confirm)(struct fault *fault, struct buffer *why);
	/* May be NULL. Whether to name a reference's fields although it does not show the fault. */
	bool (*involves)(const struct fault *fault, const struct reference *reference);

	/* A rule about contended lines has these instead: the verdict that makes a line its own,
	 * whether an access there is a victim or a cause, and what the threads use. */
	enum verdict verdict;
	bool (*takes_part)(const struct line_access *access);
	const char *bytes;
};

#define RULE_DECLARATION(name) extern const struct rule name##_rule;
RULES(RULE_DECLARATION)

/* The `judge` of rules about contended lines. */
static inline bool is_contended(const struct traversal *traversal UNUSED,
				const struct reference *reference)
{
	return reference->contended;
}
