/* What a rule is. Each is a file here that defines `NAME_rule`, and a name in RULES.
 * docs/faults/ has a page for each. They stay silent on thin evidence. */
#pragma once

#include "report/analysis/evidence/walk.h"
#include "report/analysis/rules/idiom.h"
#include "report/analysis/shared_line.h"

/* clang-format off */
/* In the order in which gaps, and findings of equal gain, are listed. */
#define RULES(X) \
	X(false_sharing) \
	X(true_sharing) \
	X(pointer_chase) \
	X(random_access) \
	X(large_stride) \
	X(sparse_line) \
	X(set_conflict) \
	X(fat_struct) \
	X(repeated_pass) \
	X(split_line) \
	X(page_churn) \
	X(remote_memory) \
	X(tlb)
/* clang-format on */

#define RULE_ID(name) name##_id,
enum rule_id { RULES(RULE_ID) RULE_COUNT };

/* In percent of all cost. A remedy that saves less is no finding. */
#define LEAST_GAIN 3.0

/* Where the samples lack one of these, the rule is reported as not evaluated. */
enum need {
	NEED_SHARING = 1 << 0, /* addresses, with snoops or with a timer's CPUs */
	NEED_LEVELS = 1 << 1,
	NEED_CODE = 1 << 2,
	NEED_STRIDES = 1 << 3, /* the simulator's, or else the code */
	NEED_NODES = 1 << 4,   /* more than one */
	NEED_TLB = 1 << 5,
	NEED_MISSES = 1 << 6, /* levels, or a timer's addresses */
	NEED_MISS_KINDS = 1 << 7,
	NEED_SIZES = 1 << 8,
	NEED_FAULTS = 1 << 9,
	NEED_TYPES = 1 << 10,
};

/* Which walks one change mends, beyond those of one loop or one source line. */
enum scope {
	SCOPE_LOOP,
	SCOPE_NEST, /* those of a loop within it, and of the loop round it */
	SCOPE_DATA, /* all that go over the same data */
};

/* A walk that shows a rule's fault. Both figures are in the unit of cost_of(). */
struct symptom {
	const struct walk *walk;
	double cost;	    /* that shows the fault; it starts as the walk's */
	double saved;	    /* by the remedy */
	enum subset counts; /* the samples that are the evidence; it starts as the rule's */
};

typedef VEC(struct symptom) symptom_vec;

/* The symptoms of one cause. */
struct fault {
	symptom_vec symptoms;	  /* the greatest saving first */
	const struct walk *walk;  /* of the first */
	struct accesses accesses; /* of all */
	struct buffer why, remedy;
	struct arena *arena;
};

/* What uses a contended line: a variable, a field, or the threads' parts of an array. */
struct parties {
	const char *all, *writers,
		*readers; /* lists of names. The last are only read, and may be NULL */
	size_t writer_count;
	uint64_t distance; /* from the first byte that one thread writes to the next one's; or 0 */
	uint64_t line_size;
	const struct idiom *idiom;
};

struct rule {
	const char *name;
	unsigned needs;

	/* A rule about walks has these. Of those whose `judge` agrees, a walk goes to the one that
	 * saves most and that none of the others supersedes, and to all that are
	 * `about_other_time`.
	 */
	bool (*judge)(struct symptom *symptom);
	uint64_t supersedes; /* BIT() of each such rule */
	bool about_other_time;
	bool rebuilds_loop; /* its remedy does, so what saves less there is no finding of its own */
	enum scope scope;
	enum subset counts;
	/* Appends the why and the remedy, and may correct the savings. False if the symptoms do not
	 * prove the fault together. */
	bool (*tell)(struct fault *fault);

	/* A rule about contended lines has these instead: the verdict that makes a line its own,
	 * whether an access there is a victim or a cause, what the threads use, and the remedy. */
	enum verdict verdict;
	bool (*takes_part)(const struct line_access *access);
	const char *bytes;
	void (*put_remedy)(const struct parties *parties, struct buffer *out);
};

#define RULE_DECLARATION(name) extern const struct rule name##_rule;
RULES(RULE_DECLARATION)
