/* Comparing two groups costs two cache misses, so each group is first boiled down to a short
 * prefix that sorts as the group does. Prefixes are sorted by radix, and only ties are compared.
 *
 * A prefix is made of digits: the halves of the words that decide the order, each cut down to the
 * range that it has in this result. Most are the same in every group, and take no bits. */
#include "report/query/order.h"

#include "base/parallel.h"

enum {
	MOST_WORDS = 7 + QUERY_MOST_KEYS * KEY_MOST_WORDS,
	PREFIX_BYTES = 12,
	BLOCK_GROUPS = 1 << 14,
	RUN = 256, /* groups, which stay in the cache while their words are visited in turn */
	FEW = 24,  /* entries, which insertion sorts faster */
	BUCKETS = 256,
};

/* The top few values of a half are marks such as VALUE_UNKNOWN. The empty range between them and
 * the ordinary values is left out. */
#define MARKS 2U

struct range {
	uint32_t least, most;
	uint32_t most_wrapped; /* of the value plus MARKS, which takes marks out of the running */
};

struct word {
	size_t offset;		 /* in a group */
	uint64_t flip;		 /* all ones for falling order */
	const struct key *named; /* the key, if the word is the ID of a name */
	uint32_t *ranks;	 /* by group: what then stands for the word */
};

struct digit {
	size_t word;
	unsigned shift;		/* of the half in its word */
	unsigned bits, dropped; /* the last digit may lose its low bits */
	uint32_t least, marks_start;
};

/* The prefix, most significant bit first, and then the group's index in the low 32 bits. */
struct entry {
	uint64_t high, low;
};

struct ordering {
	const struct rowmap *groups;
	struct dataset *dataset;
	struct word words[MOST_WORDS];
	size_t word_count;
	struct range (*ranges)[2 * MOST_WORDS]; /* by block */
	struct digit digits[2 * MOST_WORDS];
	size_t digit_count;
	struct entry *entries, *spare;
	size_t starts[BUCKETS + 1]; /* after the first split */
	uint32_t *order;
};

/* A number that rises as rows go down the report. */
static inline uint64_t word_value(const struct ordering *ordering, struct word word, size_t group)
{
	return word.ranks ? word.ranks[group]
			  : rowmap_key(ordering->groups, group)[word.offset] ^ word.flip;
}

static int compare_groups(const void *left, const void *right, void *context)
{
	const struct ordering *ordering = context;
	size_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const struct word *end = ordering->words + ordering->word_count;
	int order = 0;
	for (const struct word *word = ordering->words; !order && word < end; word++)
		order = COMPARE(word_value(ordering, *word, a), word_value(ordering, *word, b));
	/* Only namesakes are left. */
	for (const struct word *word = ordering->words; !order && word < end; word++)
		if (word->named)
			order = key_compare(word->named, ordering->dataset,
					    rowmap_key(ordering->groups, a) + word->offset,
					    rowmap_key(ordering->groups, b) + word->offset);
	return order;
}

static bool some_lack_periods(const struct rowmap *groups)
{
	for (size_t group = 0; group < groups->len; group++)
		if (!rowmap_values(groups, group)[SUM_PERIOD])
			return true;
	return false;
}

static void list_words(struct ordering *ordering, const struct query *query)
{
	struct word *word = ordering->words;
	size_t sums = ordering->groups->keys, offset = 1;
	*word++ = (struct word){ 0 };
	size_t time_key = query_time_key(query), time_offset = 1;
	for (size_t k = 0; time_key != SIZE_MAX && k < time_key; k++)
		time_offset += key_words(query->keys[k]);
	if (time_key != SIZE_MAX)
		*word++ = (struct word){ .offset = time_offset };
	if (query->times && !query->by_cost)
		*word++ = (struct word){ .offset = sums + SUM_TIME, .flip = UINT64_MAX };
	*word++ = (struct word){ .offset = sums + SUM_COST, .flip = UINT64_MAX };
	*word++ = (struct word){ .offset = sums + SUM_PERIOD, .flip = UINT64_MAX };
	if (some_lack_periods(ordering->groups)) {
		*word++ = (struct word){ .offset = sums + SUM_WEIGHT, .flip = UINT64_MAX };
		*word++ = (struct word){ .offset = sums + SUM_SAMPLES, .flip = UINT64_MAX };
	}
	for (size_t k = 0; k < query->key_count; k++) {
		const struct key *key = query->keys[k];
		*word++ = (struct word){ .offset = offset++,
					 .named = key_has_names(key) ? key : NULL };
		if (key->two_words)
			*word++ = (struct word){ .offset = offset++ };
	}
	ordering->word_count = word - ordering->words;
}

/* Ranks count from 0, and namesakes share one. What has no name comes after them all. */
#define RANK_NAMELESS (UINT32_MAX - 1) /* such as a bare address */
#define RANK_UNKNOWN UINT32_MAX

struct name {
	const char *text;
	uint32_t index; /* among the distinct values */
};

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct name *)a)->text, ((const struct name *)b)->text);
}

static uint32_t *rank_values(const struct rowmap *values, const struct key *key,
			     struct dataset *dataset)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	VEC(struct name) names = { 0 };
	uint32_t *ranks = xcalloc(values->len, sizeof(*ranks));
	for (size_t i = 0; i < values->len; i++) {
		uint64_t word = *rowmap_key(values, i);
		const char *text = key_name_of(key, dataset, word, &arena);
		if (text)
			vec_push(&names, (struct name){ text, i });
		else
			ranks[i] = word == VALUE_UNKNOWN ? RANK_UNKNOWN : RANK_NAMELESS;
	}
	vec_sort(&names, compare_names);
	uint32_t rank = 0;
	vec_for_each(name, &names) {
		rank += name != names.at && compare_names(name - 1, name);
		ranks[name->index] = rank;
	}
	vec_deinit(&names);
	return ranks;
}

struct unspelled {
	const struct rowmap *values;
	const struct key *key;
	struct dataset *dataset;
};

static int compare_unspelled(const void *a, const void *b, void *context)
{
	const struct unspelled *of = context;
	return key_compare(of->key, of->dataset, rowmap_key(of->values, *(const uint32_t *)a),
			   rowmap_key(of->values, *(const uint32_t *)b));
}

/* The same for a key that orders its values itself. */
static uint32_t *rank_unspelled(const struct rowmap *values, const struct key *key,
				struct dataset *dataset)
{
	SCOPED(free_ptr) uint32_t *sorted = xcalloc(values->len, sizeof(*sorted));
	uint32_t *ranks = xcalloc(values->len, sizeof(*ranks));
	for (size_t i = 0; i < values->len; i++)
		sorted[i] = i;
	qsort_r(sorted, values->len, sizeof(*sorted), compare_unspelled,
		&(struct unspelled){ values, key, dataset });
	for (size_t i = 0; i < values->len; i++)
		ranks[sorted[i]] = i;
	return ranks;
}

/* Where each group's name stands in the alphabet, so that rows are ordered by what they show while
 * comparing only integers. The key's value starts at word `offset`. */
static uint32_t *rank_names(const struct rowmap *groups, size_t offset, const struct key *key,
			    struct dataset *dataset)
{
	SCOPED(rowmap_deinit) struct rowmap values;
	rowmap_init(&values, 1, 0);
	uint32_t *by_group = xcalloc(groups->len, sizeof(*by_group));
	for (size_t group = 0; group < groups->len; group++)
		by_group[group] = rowmap_intern_n(&values, rowmap_key(groups, group) + offset, 1);
	SCOPED(free_ptr)
	uint32_t *ranks = (key->compare ? rank_unspelled : rank_values)(&values, key, dataset);
	for (size_t group = 0; group < groups->len; group++)
		by_group[group] = ranks[by_group[group]];
	return by_group;
}

static struct error *rank_word(void *context, size_t worker UNUSED, size_t index)
{
	struct ordering *ordering = context;
	struct word *word = &ordering->words[index];
	if (word->named)
		word->ranks =
			rank_names(ordering->groups, word->offset, word->named, ordering->dataset);
	return NULL;
}

static inline void widen(struct range *range, uint32_t half)
{
	range->least = MIN(range->least, half);
	range->most = MAX(range->most, half);
	range->most_wrapped = MAX(range->most_wrapped, half + MARKS);
}

static size_t block_end(const struct ordering *ordering, size_t block)
{
	return MIN((block + 1) * BLOCK_GROUPS, ordering->groups->len);
}

static struct error *measure_block(void *context, size_t worker UNUSED, size_t block)
{
	const struct ordering *ordering = context;
	struct range *ranges = ordering->ranges[block];
	for (size_t i = 0; i < 2 * ordering->word_count; i++)
		ranges[i] = (struct range){ .least = UINT32_MAX };
	for (size_t first = block * BLOCK_GROUPS; first < block_end(ordering, block);
	     first += RUN) {
		size_t end = MIN(first + RUN, ordering->groups->len);
		for (size_t w = 0; w < ordering->word_count; w++) {
			struct range high = ranges[2 * w], low = ranges[2 * w + 1];
			for (size_t i = first; i < end; i++) {
				uint64_t value = word_value(ordering, ordering->words[w], i);
				widen(&high, value >> 32);
				widen(&low, value);
			}
			ranges[2 * w] = high;
			ranges[2 * w + 1] = low;
		}
	}
	return NULL;
}

/* Ordinary values count from 0, and marks follow them. */
static inline uint32_t digit_value(struct digit digit, uint32_t half)
{
	return half + MARKS < MARKS ? digit.marks_start + (half + MARKS) : half - digit.least;
}

static void choose_digits(struct ordering *ordering, size_t blocks)
{
	unsigned room = 8 * PREFIX_BYTES;
	for (size_t half = 0; room && half < 2 * ordering->word_count; half++) {
		struct range all = { .least = UINT32_MAX };
		for (size_t block = 0; block < blocks; block++) {
			struct range range = ordering->ranges[block][half];
			all.least = MIN(all.least, range.least);
			all.most = MAX(all.most, range.most);
			all.most_wrapped = MAX(all.most_wrapped, range.most_wrapped);
		}
		if (all.least >= all.most)
			continue;
		struct digit digit = { .word = half / 2,
				       .shift = half % 2 ? 0 : 32,
				       .least = all.least };
		if (all.most_wrapped >= MARKS)
			digit.marks_start = all.most_wrapped - MARKS - all.least + 1;
		unsigned bits = 32 - __builtin_clz(digit_value(digit, all.most));
		digit.bits = MIN(bits, room);
		digit.dropped = bits - digit.bits;
		room -= digit.bits;
		ordering->digits[ordering->digit_count++] = digit;
	}
}

static struct error *pack_block(void *context, size_t worker UNUSED, size_t block)
{
	const struct ordering *ordering = context;
	struct entry *entries = ordering->entries;
	for (size_t first = block * BLOCK_GROUPS; first < block_end(ordering, block);
	     first += RUN) {
		size_t end = MIN(first + RUN, ordering->groups->len);
		for (size_t i = first; i < end; i++)
			entries[i] = (struct entry){ .low = i };
		unsigned place = 128; /* of the digit's lowest bit */
		for (size_t d = 0; d < ordering->digit_count; d++) {
			const struct digit digit = ordering->digits[d];
			const struct word word = ordering->words[digit.word];
			place -= digit.bits;
			for (size_t i = first; i < end; i++) {
				uint64_t whole = word_value(ordering, word, i);
				uint64_t value =
					digit_value(digit, whole >> digit.shift) >> digit.dropped;
				if (place >= 64) {
					entries[i].high |= value << (place - 64);
				} else {
					entries[i].high |= value >> (64 - place);
					entries[i].low |= value << place;
				}
			}
		}
	}
	return NULL;
}

static inline size_t prefix_byte(const struct entry *entry, unsigned byte)
{
	return (uint8_t)((byte < 8 ? entry->high : entry->low) >> (56 - 8 * (byte % 8)));
}

/* Copies the entries in the order of one byte, and says where each of its values starts. */
static void split(const struct entry *from, struct entry *to, size_t count, unsigned byte,
		  size_t starts[BUCKETS + 1])
{
	uint32_t next[BUCKETS] = { 0 };
	for (size_t i = 0; i < count; i++)
		next[prefix_byte(&from[i], byte)]++;
	starts[0] = 0;
	for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
		starts[bucket + 1] = starts[bucket] + next[bucket];
		next[bucket] = starts[bucket];
	}
	for (size_t i = 0; i < count; i++)
		to[next[prefix_byte(&from[i], byte)]++] = from[i];
}

static void insertion_sort(struct entry *entries, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct entry entry = entries[i], *at = &entries[i];
		for (; at > entries && (at[-1].high > entry.high ||
					(at[-1].high == entry.high && at[-1].low > entry.low));
		     at--)
			*at = at[-1];
		*at = entry;
	}
}

/* Writes the groups of entries that are in the order of their prefixes, settling any ties. */
static void put_groups(struct ordering *ordering, const struct entry *entries, size_t count,
		       uint32_t *order)
{
	for (size_t i = 0, tie = 0; i < count; i++) {
		order[i] = entries[i].low;
		if (i + 1 < count && entries[i + 1].high == entries[i].high &&
		    entries[i + 1].low >> 32 == entries[i].low >> 32)
			continue;
		if (i > tie)
			qsort_r(order + tie, i + 1 - tie, sizeof(*order), compare_groups, ordering);
		tie = i + 1;
	}
}

/* Sorts entries that agree in the bytes before `byte`, overwriting them and `spare`. */
static void sort_entries(struct ordering *ordering, struct entry *entries, struct entry *spare,
			 size_t count, unsigned byte, uint32_t *order)
{
	if (count <= FEW)
		insertion_sort(entries, count);
	if (count <= FEW || byte == PREFIX_BYTES) {
		put_groups(ordering, entries, count, order);
		return;
	}
	size_t starts[BUCKETS + 1];
	split(entries, spare, count, byte, starts);
	for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
		size_t start = starts[bucket], end = starts[bucket + 1];
		if (end > start)
			sort_entries(ordering, spare + start, entries + start, end - start,
				     byte + 1, order + start);
	}
}

static struct error *sort_bucket(void *context, size_t worker UNUSED, size_t bucket)
{
	struct ordering *ordering = context;
	size_t start = ordering->starts[bucket];
	sort_entries(ordering, ordering->spare + start, ordering->entries + start,
		     ordering->starts[bucket + 1] - start, 1, ordering->order + start);
	return NULL;
}

/* vec_grow() gives a large array huge pages. */
static struct entry *entries_create(size_t count)
{
	return vec_grow(NULL, &(size_t){ 0 }, count, sizeof(struct entry));
}

uint32_t *order_groups(const struct rowmap *groups, const struct query *query,
		       struct dataset *dataset)
{
	size_t count = groups->len, blocks = (count + BLOCK_GROUPS - 1) / BLOCK_GROUPS;
	size_t jobs = blocks > 1 ? dataset->jobs : 1;
	struct ordering ordering = { .groups = groups,
				     .dataset = dataset,
				     .ranges = xcalloc(blocks, sizeof(*ordering.ranges)),
				     .entries = entries_create(count),
				     .spare = entries_create(count),
				     .order = xcalloc(count, sizeof(uint32_t)) };
	list_words(&ordering, query);
	parallel_for(jobs, ordering.word_count, rank_word, &ordering);
	parallel_for(jobs, blocks, measure_block, &ordering);
	choose_digits(&ordering, blocks);
	parallel_for(jobs, blocks, pack_block, &ordering);
	split(ordering.entries, ordering.spare, count, 0, ordering.starts);
	parallel_for(jobs, BUCKETS, sort_bucket, &ordering);
	for (size_t i = 0; i < ordering.word_count; i++)
		free(ordering.words[i].ranks);
	free(ordering.ranges);
	free(ordering.entries);
	free(ordering.spare);
	return ordering.order;
}
