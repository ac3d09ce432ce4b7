#include "report/analysis/sharing.h"

#include "report/analysis/shared_line.h"
#include "report/analysis/shared_memory.h"
#include "report/query/filter.h"

#define RULE "contention"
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
	BY_INPUT
};
static const char *const key_names[BY_INPUT] = { NULL,	   "contention", "addr",    "access_size",
						 "tid",	   "node",	 "op",	    "locked",
						 "symoff", "sym",	 "symline", "object",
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
	scope_deinit(&sharing->scope);
}

double sharing_share(const struct sharing *sharing, const struct shared_line *line)
{
	return 100.0 * (double)tally_events(line->contended) /
	       (double)tally_events(sharing->contended);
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
	for (size_t key = 1; key < BY_INPUT; key++)
		query_add_key(&query, key_named(key_names[key]));
	query_add_key(&query, &input_key);
	SCOPED(result_release) struct result *result = NULL;
	TRY(aggregate(dataset, &query, &result));

	vec_reserve(&sharing->accesses, result_rows(result));
	for (size_t row = 0; row < result_rows(result); row++) {
		uint64_t size = *result_key(result, row, BY_SIZE);
		struct line_access access = {
			.addr = *result_key(result, row, BY_ADDR),
			.size = size == VALUE_UNKNOWN ? 0 : MAX(size, 1),
			.input = *result_key(result, row, BY_INPUT),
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

static void sum_up(struct shared_line *line)
{
	uint64_t most = 0;
	vec_for_each(access, line) {
		uint64_t samples = access->tally.samples;
		line->by_kind[access->contention] += samples;
		line->loads += access->load ? samples : 0;
		line->stores += access->store ? samples : 0;
		line->threads += access->tid != VALUE_UNKNOWN &&
				 (access == line->at || access[-1].tid != access->tid);
		if (access->contention)
			tally_add(&line->contended, access->tally);
		if (access->contention && tally_events(access->tally) > most) {
			most = tally_events(access->tally);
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
		SCOPED(disassembly_deinit) struct disassembly function = { 0 };
		for (; i < wanted.len && wanted.at[i]->symoff[0] == first[0]; i++) {
			const uint64_t *symoff = wanted.at[i]->symoff;
			if (symoff == first || symoff[1] != wanted.at[i - 1]->symoff[1])
				decode_function_of(dataset, symoff, &function);
			const struct insn *code = disassembly_find(&function, symoff[1]);
			const struct operand *memory = code ? insn_memory(code) : NULL;
			wanted.at[i]->size = memory ? memory->size : 0;
		}
	}
	vec_deinit(&wanted);
}

static int compare_lines(const void *left, const void *right)
{
	const struct shared_line *a = left, *b = right;
	int order = COMPARE(tally_events(b->contended), tally_events(a->contended));
	order = order ?: COMPARE(a->address, b->address);
	order = order ?: COMPARE(a->size, b->size);
	return order ?: compare_accesses(a->at, b->at);
}

enum { TOTAL_BY_SNOOP, TOTAL_BY_LINE };

static struct error *find_totals_and_lines(struct dataset *dataset, struct sharing *sharing,
					   struct rowmap *lines)
{
	struct query query = { .keys = { key_named("snoop"), &contended_line }, .key_count = 2 };
	TRY(aggregate(dataset, &query, &sharing->totals));
	for (size_t row = 0; row < result_rows(sharing->totals); row++) {
		const uint64_t *line = result_key(sharing->totals, row, TOTAL_BY_LINE);
		if (*line != VALUE_UNKNOWN)
			rowmap_intern(lines, line);
	}
	return NULL;
}

static void find_gaps(const struct dataset *dataset, struct sharing *sharing)
{
	const struct result *totals = sharing->totals;
	struct tally blind = { 0 }, nowhere = { 0 };
	for (size_t event = 0; event < dataset->events.len; event++) {
		struct event_span span = result_span(totals, event);
		bool has_addresses = event_has(&dataset->events.at[event], CAP_DATA_ADDRESS),
		     sees = false;
		for (size_t row = span.first; has_addresses && row < span.first + span.rows;
		     row++) {
			bool contended = result_key(totals, row, TOTAL_BY_LINE)[1];
			sees |= contended || *result_key(totals, row, TOTAL_BY_SNOOP);
			if (contended && *result_key(totals, row, TOTAL_BY_LINE) == VALUE_UNKNOWN)
				tally_add(&nowhere, result_tally(totals, row));
		}
		sharing->has_evidence |= sees;
		if (!sees)
			tally_add(&blind, span.total);
	}
	struct scope *scope = &sharing->scope;
	scope_start(scope, dataset, totals);
	if (sharing->has_evidence)
		scope_add_part(scope, RULE, blind,
			       "there, no sample has both a data address and a snoop result");
	else
		scope_add(scope,
			  (struct gap){ RULE,
					"no sample has both a data address and a snoop result",
					.share = 100 });
	scope_add_part(scope, RULE, nowhere, "those samples are contended, but have no address");
}

struct error *sharing_find(struct dataset *dataset, struct sharing *sharing)
{
	SCOPED(rowmap_deinit) struct rowmap lines;
	rowmap_init(&lines, KEY_MOST_WORDS, 0);
	TRY(find_totals_and_lines(dataset, sharing, &lines));
	find_gaps(dataset, sharing);
	SCOPED(lifetimes_deinit) struct lifetimes lifetimes;
	lifetimes_init(&lifetimes, dataset);
	TRY(shared_memory_add_gap(dataset, &lifetimes, RULE, &sharing->scope));
	if (lines.len)
		TRY(find_accesses(dataset, &lines, sharing));
	vec_sort(&sharing->accesses, compare_accesses);

	vec_for_each(access, &sharing->accesses) {
		if (!sharing->lines.len || memcmp(vec_last(&sharing->lines)->at->line, access->line,
						  sizeof(access->line)) != 0)
			vec_push(&sharing->lines,
				 (struct shared_line){ .at = access,
						       .size = size_of_line(access->line) });
		vec_last(&sharing->lines)->len++;
	}
	vec_for_each(line, &sharing->lines) {
		sum_up(line);
		tally_add(&sharing->contended, line->contended);
	}
	decode_sizes(dataset, sharing);
	vec_for_each(line, &sharing->lines)
		if (line->contended.samples >= FEWEST_CONTENDED)
			verdict_judge(line, &lifetimes);
	vec_sort(&sharing->lines, compare_lines);
	return NULL;
}
