#include "report/analysis/sharing.h"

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

void sharing_deinit(struct sharing *sharing)
{
	vec_deinit(&sharing->lines);
	vec_deinit(&sharing->accesses);
	result_destroy(sharing->totals);
	gaps_deinit(&sharing->gaps);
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

static struct query accesses_query(const struct filter *filter)
{
	return (struct query){
		.keys = { &line_identity, &keys[KEY_CONTENTION], &keys[KEY_ADDR],
			  &keys[KEY_ACCESS_SIZE], &keys[KEY_TID], &keys[KEY_NODE], &keys[KEY_OP],
			  &keys[KEY_LOCKED], &keys[KEY_SYMOFF], &keys[KEY_SYM], &keys[KEY_SYMLINE],
			  &keys[KEY_OBJECT], &keys[KEY_FIELD], &input_key },
		.key_count = BY_INPUT + 1,
		.filter = filter,
	};
}

static void add_accesses(const struct result *result, struct sharing *sharing)
{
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
			.object = *result_key(result, row, BY_OBJECT),
			.field = { result_key(result, row, BY_FIELD)[0],
				   result_key(result, row, BY_FIELD)[1] },
			.contention = *result_key(result, row, BY_CONTENTION),
			.load = *result_key(result, row, BY_OP) & OP_LOAD,
			.store = *result_key(result, row, BY_OP) & OP_STORE,
			.locked = *result_key(result, row, BY_LOCKED) == LOCK_YES,
			.rank = row,
			.tally = result_tally(result, row),
		};
		memcpy(access.line, result_key(result, row, BY_LINE), sizeof(access.line));
		memcpy(access.symoff, result_key(result, row, BY_INSTRUCTION),
		       sizeof(access.symoff));
		vec_push(&sharing->accesses, access);
	}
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
		line->by_kind[access->contention] += access->tally.samples;
		line->threads += access->tid != VALUE_UNKNOWN &&
				 (access == line->at || access[-1].tid != access->tid);
		if (access->contention)
			tally_add(&line->contended, access->tally);
		if (access->contention && tally_events(access->tally) > most) {
			most = tally_events(access->tally);
			line->most_contended = access;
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

struct query sharing_query(void)
{
	return (struct query){ .keys = { &keys[KEY_SNOOP], &contended_line }, .key_count = 2 };
}

static void find_gaps(const struct dataset *dataset, struct sharing *sharing)
{
	const struct result *totals = sharing->totals;
	struct tally blind = { 0 }, nowhere = { 0 };
	for (size_t event = 0; event < dataset->events.len; event++) {
		struct event_span span = totals->spans[event];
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
	struct gaps *gaps = &sharing->gaps;
	gaps_init(gaps, result_total(totals));
	if (sharing->has_evidence)
		gaps_add_part(gaps, RULE, blind,
			      "there, no sample has both a data address and a snoop result");
	else
		gaps_add(gaps, RULE, 100, "no sample has both a data address and a snoop result");
	gaps_add_part(gaps, RULE, nowhere, "those samples are contended, but have no address");
}

/* For all accesses to the lines that are contended, and for the use of shared memory. */
static struct error *sweep_again(struct dataset *dataset, const struct rowmap *lifetimes,
				 struct sharing *sharing)
{
	SCOPED(rowmap_deinit) struct rowmap lines;
	rowmap_init(&lines, KEY_MOST_WORDS, 0);
	for (size_t row = 0; row < result_rows(sharing->totals); row++) {
		const uint64_t *line = result_key(sharing->totals, row, TOTAL_BY_LINE);
		if (*line != VALUE_UNKNOWN)
			rowmap_intern(&lines, line);
	}
	SCOPED(sieve_deinit) struct sieve sieve;
	sieve_init(&sieve, &lines);
	SCOPED(filter_deinit) struct filter filter = { 0 };
	struct condition *passed = filter_add(&filter, &sieve.key);
	vec_push(&passed->ranges, (struct value_range){ 1, 1 });

	struct query queries[2] = { accesses_query(&filter) };
	struct result *results[2];
	size_t count = lines.len > 0;
	bool maps_shared = shared_memory_query(dataset, &queries[count]);
	count += maps_shared;
	if (count)
		TRY(aggregate_all(dataset, queries, count, results));
	if (lines.len)
		add_accesses(results[0], sharing);
	if (maps_shared)
		shared_memory_add_gap(dataset, results[count - 1], lifetimes, RULE, &sharing->gaps);
	while (count)
		result_destroy(results[--count]);
	return NULL;
}

struct error *sharing_find(struct dataset *dataset, struct result *totals, struct sharing *sharing)
{
	sharing->totals = totals;
	find_gaps(dataset, sharing);
	SCOPED(rowmap_deinit) struct rowmap lifetimes;
	lifetimes_init(&lifetimes, dataset);
	TRY(sweep_again(dataset, &lifetimes, sharing));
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
			shared_line_judge(line, &lifetimes);
	vec_sort(&sharing->lines, compare_lines);
	return NULL;
}
