#include "report/analysis/sharing.h"

#include "decode/level/topology.h"
#include "report/query/filter.h"

enum {
	FEWEST_CONTENDED = 3, /* for a verdict */
	BUSIEST_OVER_QUIETEST =
		20,	       /* quieter uses of a line, such as its set-up, are no evidence */
	MAJOR_OVER_MINOR = 10, /* for "both" */
};

#define LINE_COLUMNS (DATA_COLUMNS | BIT(COL_PHYS_ADDR))

static const struct key line_identity = {
	.name = "line", .needs = LINE_COLUMNS, .two_words = true, .fill = fill_line_identity
};
static const struct key contended_line = { .name = "contended line",
					   .needs = LINE_COLUMNS | BIT(COL_DATA_SRC),
					   .two_words = true,
					   .fill = fill_contended_line };

enum {
	BY_LINE,
	BY_CONTENTION,
	BY_ADDR,
	BY_SIZE,
	BY_TID,
	BY_NODE,
	BY_OP,
	BY_LOCKED,
	BY_INSTRUCTION,
	BY_SYM,
	BY_SYMLINE,
	BY_OBJECT,
	BY_FIELD,
	KEY_COUNT
};
static const char *const key_names[KEY_COUNT] = { NULL,	    "contention", "addr",    "access_size",
						  "tid",    "node",	  "op",	     "locked",
						  "symoff", "sym",	  "symline", "object",
						  "field" };

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = { "unclear", "false sharing", "true sharing", "both" };
	return names[verdict];
}

void sharing_deinit(struct sharing *sharing)
{
	vec_deinit(&sharing->lines);
	vec_deinit(&sharing->accesses);
	result_destroy(sharing->totals);
}

/* A key that is 1 for the samples on some lines. Nearly all others stop at a small bitmap. */
struct sieve {
	struct key key;
	const struct rowmap *lines;
	uint64_t *bits, mask;
};

static inline uint64_t sieve_bit(const struct sieve *sieve, const uint64_t *line)
{
	return hash_mix(line[0], line[1]) & sieve->mask;
}

static void fill_sieve(const struct key *key, struct slice *slice, struct key_out out)
{
	const struct sieve *sieve = (const struct sieve *)key;
	uint64_t lines[SCAN_ROWS * KEY_MOST_WORDS];
	fill_line_identity(key, slice, (struct key_out){ lines, KEY_MOST_WORDS });
	for (size_t i = 0; i < slice->rows; i++) {
		const uint64_t *line = &lines[i * KEY_MOST_WORDS];
		uint64_t bit = sieve_bit(sieve, line);
		out.at[i * out.stride] =
			sieve->bits[bit / 64] & BIT(bit % 64) && rowmap_get(sieve->lines, line);
	}
}

static void sieve_init(struct sieve *sieve, const struct rowmap *lines)
{
	enum { BITS_PER_LINE = 32 };
	size_t words = 1;
	while (words * 64 < lines->len * BITS_PER_LINE)
		words *= 2;
	*sieve = (struct sieve){ { .name = "sieve", .needs = LINE_COLUMNS, .fill = fill_sieve },
				 lines,
				 xcalloc(words, sizeof(*sieve->bits)),
				 words * 64 - 1 };
	for (size_t i = 0; i < lines->len; i++) {
		uint64_t bit = sieve_bit(sieve, rowmap_key(lines, i));
		sieve->bits[bit / 64] |= BIT(bit % 64);
	}
}

static void sieve_deinit(struct sieve *sieve)
{
	free(sieve->bits);
}

static void copy_value(const struct result *result, size_t row, size_t key, uint64_t *to)
{
	memcpy(to, result_key(result, row, key),
	       key_words(result_query(result)->keys[key]) * sizeof(*to));
}

static struct error *find_accesses(struct dataset *dataset, const struct rowmap *lines,
				   struct sharing *sharing)
{
	SCOPED(sieve_deinit) struct sieve sieve;
	sieve_init(&sieve, lines);
	SCOPED(filter_deinit) struct filter filter = { 0 };
	struct condition *passed = filter_add(&filter, &sieve.key);
	vec_push(&passed->ranges, (struct value_range){ 1, 1 });
	struct query query = { .keys = { &line_identity }, .key_count = 1, .filter = &filter };
	for (size_t key = 1; key < KEY_COUNT; key++)
		query_add_key(&query, key_named(key_names[key]));
	SCOPED(result_release) struct result *result = NULL;
	TRY(aggregate(dataset, &query, &result));

	vec_reserve(&sharing->accesses, result_rows(result));
	for (size_t row = 0; row < result_rows(result); row++) {
		uint64_t size = *result_key(result, row, BY_SIZE);
		struct line_access access = {
			.addr = *result_key(result, row, BY_ADDR),
			.size = size == VALUE_UNKNOWN ? 0 : MAX(size, 1),
			.tid = *result_key(result, row, BY_TID),
			.node = *result_key(result, row, BY_NODE),
			.sym = *result_key(result, row, BY_SYM),
			.symline = *result_key(result, row, BY_SYMLINE),
			.contention = *result_key(result, row, BY_CONTENTION),
			.load = *result_key(result, row, BY_OP) & OP_LOAD,
			.store = *result_key(result, row, BY_OP) & OP_STORE,
			.locked = *result_key(result, row, BY_LOCKED) == LOCK_YES,
			.rank = row,
			.tally = result_tally(result, row),
		};
		copy_value(result, row, BY_LINE, access.line);
		copy_value(result, row, BY_INSTRUCTION, access.symoff);
		copy_value(result, row, BY_OBJECT, access.object);
		copy_value(result, row, BY_FIELD, access.field);
		vec_push(&sharing->accesses, access);
	}
	return NULL;
}

static int compare_accesses(const void *left, const void *right)
{
	const struct line_access *a = left, *b = right;
	const uint64_t first[] = { a->line[0], a->line[1], a->tid, a->addr, a->rank };
	const uint64_t second[] = { b->line[0], b->line[1], b->tid, b->addr, b->rank };
	size_t i = 0;
	while (i + 1 < ARRAY_LEN(first) && first[i] == second[i])
		i++;
	return COMPARE(first[i], second[i]);
}

/* What one thread did at one place in a line. */
struct use {
	uint64_t tid, first, end;
	uint64_t samples, writes, contended;
	struct line_access *accesses; /* the first; the others follow it */
};

typedef VEC(struct use) use_vec;

static use_vec notable_uses(const struct shared_line *line)
{
	use_vec uses = { 0 };
	struct use most = { 0 };
	vec_for_each(access, line) {
		if (line->both_sides_marked && !access->contention)
			continue;
		uint64_t offset = access->addr % line->size, samples = access->tally.samples;
		if (!uses.len || vec_last(&uses)->tid != access->tid ||
		    vec_last(&uses)->first != offset)
			vec_push(&uses, (struct use){ .tid = access->tid,
						      .first = offset,
						      .accesses = access });
		struct use *use = vec_last(&uses);
		use->end = MAX(use->end, end_of(offset, MAX(access->size, 1)));
		use->samples += samples;
		use->writes += access->store || access->locked ? samples : 0;
		use->contended += access->contention ? samples : 0;
		most.samples = MAX(most.samples, use->samples);
		most.writes = MAX(most.writes, use->writes);
		most.contended = MAX(most.contended, use->contended);
	}
	size_t kept = 0;
	vec_for_each(use, &uses) {
		if (use->writes * BUSIEST_OVER_QUIETEST < most.writes)
			use->writes = 0;
		if (use->writes || use->samples * BUSIEST_OVER_QUIETEST >= most.samples ||
		    use->contended * BUSIEST_OVER_QUIETEST >= most.contended)
			uses.at[kept++] = *use;
	}
	uses.len = kept;
	return uses;
}

/* Another thread is a rival if one of the two writes. It shares truly if that happens on the
 * victim's own bytes, and falsely if it never touches them. */
static void weigh_victim(const struct use *victim, const use_vec *uses, struct shared_line *line)
{
	bool truly = false, falsely = false;
	for (size_t i = 0; i < uses->len;) {
		uint64_t tid = uses->at[i].tid;
		bool rival = false, same_bytes = false;
		for (; i < uses->len && uses->at[i].tid == tid; i++) {
			const struct use *other = &uses->at[i];
			bool conflicts = other->writes || victim->writes;
			rival |= conflicts;
			same_bytes |= conflicts && other->first < victim->end &&
				      victim->first < other->end;
		}
		truly |= tid != victim->tid && same_bytes;
		falsely |= tid != victim->tid && rival && !same_bytes;
	}
	line->true_evidence += truly ? victim->contended : 0;
	line->false_evidence += falsely ? victim->contended : 0;
	for (struct line_access *access = victim->accesses;
	     access < line->at + line->len && access->tid == victim->tid &&
	     access->addr % line->size == victim->first;
	     access++) {
		access->shares_truly = truly;
		access->shares_falsely = falsely;
	}
}

static void judge(struct shared_line *line)
{
	use_vec uses = notable_uses(line);
	vec_for_each(victim, &uses)
		if ((victim->contended || victim->writes) && victim->tid != VALUE_UNKNOWN)
			weigh_victim(victim, &uses, line);
	vec_deinit(&uses);
	uint64_t major = MAX(line->false_evidence, line->true_evidence);
	uint64_t minor = MIN(line->false_evidence, line->true_evidence);
	if (major < FEWEST_CONTENDED)
		line->verdict = VERDICT_UNCLEAR;
	else if (minor >= FEWEST_CONTENDED && minor * MAJOR_OVER_MINOR >= major)
		line->verdict = VERDICT_BOTH;
	else
		line->verdict = major == line->true_evidence ? VERDICT_TRUE : VERDICT_FALSE;
}

static bool are_both_sides_marked(const struct shared_line *line)
{
	uint64_t most = 0, second = 0;
	for (size_t i = 0; i < line->len;) {
		uint64_t tid = line->at[i].tid, marked = 0;
		for (; i < line->len && line->at[i].tid == tid; i++)
			if (line->at[i].contention == CONTENTION_SIMULATED)
				marked += line->at[i].tally.samples;
		second = MAX(second, MIN(most, marked));
		most = MAX(most, marked);
	}
	return second && second * BUSIEST_OVER_QUIETEST >= most;
}

static void sum_up(struct shared_line *line)
{
	uint64_t most = 0;
	line->both_sides_marked = are_both_sides_marked(line);
	vec_for_each(access, line) {
		uint64_t samples = access->tally.samples;
		line->by_kind[access->contention] += samples;
		line->loads += access->load ? samples : 0;
		line->stores += access->store ? samples : 0;
		line->threads += access->tid != VALUE_UNKNOWN &&
				 (access == line->at || access[-1].tid != access->tid);
		if (access->contention)
			tally_add(&line->contended, access->tally);
		if (access->contention && samples > most) {
			most = samples;
			line->address = access->addr & -line->size;
		}
	}
}

static int compare_functions(const void *left, const void *right)
{
	const struct line_access *const *a = left, *const *b = right;
	return COMPARE((*a)->symoff[0], (*b)->symoff[0])
		       ?: COMPARE((*a)->symoff[1], (*b)->symoff[1]);
}

/* Hardware does not record the size, but the instruction tells it. Only a verdict needs it. */
static void decode_sizes(struct dataset *dataset, struct sharing *sharing)
{
	VEC(struct line_access *) wanted = { 0 };
	vec_for_each(line, &sharing->lines)
		vec_for_each(access, line)
			if (!access->size && line->contended.samples >= FEWEST_CONTENDED)
				vec_push(&wanted, access);
	vec_sort(&wanted, compare_functions);
	for (size_t i = 0; i < wanted.len;) {
		const uint64_t *first = wanted.at[i]->symoff;
		SCOPED(x86_function_deinit) struct x86_function function = { 0 };
		for (; i < wanted.len && wanted.at[i]->symoff[0] == first[0]; i++) {
			const uint64_t *symoff = wanted.at[i]->symoff;
			if (symoff == first || symoff[1] != wanted.at[i - 1]->symoff[1])
				decode_function_of(dataset, symoff, &function);
			const struct x86_instruction *code = x86_find(&function, symoff[1]);
			const struct x86_operand *memory = code ? x86_memory_operand(code) : NULL;
			wanted.at[i]->size = memory ? memory->size : 0;
		}
	}
	vec_deinit(&wanted);
}

static int compare_lines(const void *left, const void *right)
{
	const struct shared_line *a = left, *b = right;
	if (a->contended.samples != b->contended.samples)
		return COMPARE(b->contended.samples, a->contended.samples);
	return a->address != b->address ? COMPARE(a->address, b->address)
					: compare_accesses(a->at, b->at);
}

static struct error *find_totals_and_lines(struct dataset *dataset, struct sharing *sharing,
					   struct rowmap *lines)
{
	struct query query = { 0 };
	query_add_key(&query, key_named("snoop"));
	query_add_key(&query, &contended_line);
	TRY(aggregate(dataset, &query, &sharing->totals));
	for (size_t row = 0; row < result_rows(sharing->totals); row++) {
		if (*result_key(sharing->totals, row, 1) != VALUE_UNKNOWN)
			rowmap_intern(lines, result_key(sharing->totals, row, 1));
		sharing->has_evidence |=
			*result_key(sharing->totals, row, 0) &&
			dataset->events.at[result_event(sharing->totals, row)].columns &
				BIT(COL_ADDR);
	}
	return NULL;
}

struct error *sharing_find(struct dataset *dataset, struct sharing *sharing)
{
	SCOPED(rowmap_deinit) struct rowmap lines;
	rowmap_init(&lines, KEY_MOST_WORDS, 0);
	TRY(find_totals_and_lines(dataset, sharing, &lines));
	if (lines.len)
		TRY(find_accesses(dataset, &lines, sharing));
	vec_sort(&sharing->accesses, compare_accesses);

	uint64_t size = machine_line_size(&dataset->inputs.at[0].trace->sideband.machine);
	vec_for_each(access, &sharing->accesses) {
		if (!sharing->lines.len || memcmp(vec_last(&sharing->lines)->at->line, access->line,
						  sizeof(access->line)) != 0)
			vec_push(&sharing->lines,
				 (struct shared_line){ .at = access, .size = size });
		vec_last(&sharing->lines)->len++;
	}
	vec_for_each(line, &sharing->lines)
		sum_up(line);
	decode_sizes(dataset, sharing);
	vec_for_each(line, &sharing->lines)
		if (line->contended.samples >= FEWEST_CONTENDED)
			judge(line);
	vec_sort(&sharing->lines, compare_lines);
	return NULL;
}
