/* Comparing two groups costs two cache misses, so each group is first boiled down to a short
 * prefix that sorts as the group does. Prefixes are dealt into even buckets, each of those is
 * sorted by radix in the cache, and only ties are compared.
 *
 * A prefix is made of digits: the halves of the words that decide the order, each cut down to the
 * range that it has in this result. Most are the same in every group, and take no bits. */
#include "report/query/order.h"

#include "base/parallel.h"
#include "report/key/rank.h"

enum {
	MOST_WORDS = 7 + QUERY_MOST_KEYS * KEY_MOST_WORDS,
	PREFIX_BITS = 96,
	BLOCK_GROUPS = 1 << 14,
	RUN = 256, /* groups, which stay in the cache while their words are visited in turn */
	FEW = 24,  /* entries, which insertion sorts faster */
	BUCKETS = 256,
	SAMPLES_A_BUCKET = 4,
	AHEAD = 16,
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
	bool is_fallback;	 /* it counts only if some group has no period */
	const struct key *named; /* the key, if the word is the ID of a name */
	/* By group: what then stands for the word. At first it is an index in a worker's values. */
	uint32_t *ranks;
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

/* What one worker has seen of the groups. */
struct survey {
	struct range ranges[2 * MOST_WORDS];
	struct rowmap values[MOST_WORDS]; /* of named words */
	uint32_t *ranks[MOST_WORDS];	  /* of those */
	uint64_t (*spans)[SUMS + 1];	  /* by event: its tally, and its number of groups */
	bool lacks_periods;
};

struct block {
	struct survey *survey;
	uint32_t places[BUCKETS]; /* how many entries it has for each, and then where they go */
};

struct ordering {
	const struct rowmap *groups;
	struct dataset *dataset;
	struct word words[MOST_WORDS];
	size_t word_count, settled_words; /* the latter are equal where prefixes are */
	struct survey *surveys;
	size_t jobs;
	struct block *blocks;
	struct digit digits[2 * MOST_WORDS];
	size_t digit_count;
	struct entry *entries, *spare;
	uint64_t bounds[BUCKETS]; /* the least `high` of each bucket */
	uint8_t *bucket_of;	  /* by group */
	size_t starts[BUCKETS + 1];
	uint32_t *order;
};

/* A number that rises as rows go down the report. */
static inline uint64_t word_value(const struct ordering *ordering, struct word word, size_t group)
{
	return word.is_fallback ? 0
	       : word.ranks	? word.ranks[group]
				: rowmap_key(ordering->groups, group)[word.offset] ^ word.flip;
}

static int compare_groups(const void *left, const void *right, void *context)
{
	const struct ordering *ordering = context;
	size_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const struct word *end = ordering->words + ordering->word_count;
	int order = 0;
	for (const struct word *word = ordering->words + ordering->settled_words;
	     !order && word < end; word++)
		order = COMPARE(word_value(ordering, *word, a), word_value(ordering, *word, b));
	/* Only namesakes are left. */
	for (const struct word *word = ordering->words; !order && word < end; word++)
		if (word->named)
			order = key_compare(word->named, ordering->dataset,
					    rowmap_key(ordering->groups, a) + word->offset,
					    rowmap_key(ordering->groups, b) + word->offset);
	return order;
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
	*word++ = (struct word){ .offset = sums + SUM_WEIGHT,
				 .flip = UINT64_MAX,
				 .is_fallback = true };
	*word++ = (struct word){ .offset = sums + SUM_SAMPLES,
				 .flip = UINT64_MAX,
				 .is_fallback = true };
	for (size_t k = 0; k < query->key_count; k++) {
		const struct key *key = query->keys[k];
		*word++ = (struct word){ .offset = offset++,
					 .named = key_has_names(key) ? key : NULL };
		if (key->two_words)
			*word++ = (struct word){ .offset = offset++ };
	}
	ordering->word_count = word - ordering->words;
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

static void survey_word(const struct ordering *ordering, struct survey *survey, size_t w,
			size_t first, size_t end)
{
	const struct word word = ordering->words[w];
	const size_t width = ordering->groups->width;
	const uint64_t *at = rowmap_key(ordering->groups, first) + word.offset;
	if (word.named) {
		for (size_t i = first; i < end; i++, at += width)
			word.ranks[i] = rowmap_intern_n(&survey->values[w], at, 1);
		return;
	}
	struct range high = survey->ranges[2 * w], low = survey->ranges[2 * w + 1];
	for (size_t i = first; i < end; i++, at += width) {
		widen(&high, (*at ^ word.flip) >> 32);
		widen(&low, *at ^ word.flip);
	}
	survey->ranges[2 * w] = high;
	survey->ranges[2 * w + 1] = low;
}

static struct error *survey_block(void *context, size_t worker, size_t block)
{
	const struct ordering *ordering = context;
	const struct rowmap *groups = ordering->groups;
	struct survey *survey = ordering->blocks[block].survey = &ordering->surveys[worker];
	for (size_t first = block * BLOCK_GROUPS; first < block_end(ordering, block);
	     first += RUN) {
		size_t end = MIN(first + RUN, groups->len);
		for (size_t i = first; i < end; i++) {
			uint64_t *span = survey->spans[*rowmap_key(groups, i)];
			const uint64_t *sums = rowmap_values(groups, i);
			span[SUMS]++;
			for (size_t sum = 0; sum < groups->width - groups->keys; sum++)
				span[sum] += sums[sum];
			survey->lacks_periods |= !sums[SUM_PERIOD];
		}
		for (size_t w = 0; w < ordering->word_count; w++)
			survey_word(ordering, survey, w, first, end);
	}
	return NULL;
}

static struct error *rank_word(void *context, size_t worker UNUSED, size_t w)
{
	const struct ordering *ordering = context;
	const struct key *key = ordering->words[w].named;
	if (!key)
		return NULL;
	struct survey *surveys = ordering->surveys;
	struct rowmap *all = &surveys->values[w];
	for (struct survey *survey = surveys + 1; survey < surveys + ordering->jobs; survey++) {
		survey->ranks[w] = xcalloc(survey->values[w].len, sizeof(uint32_t));
		rowmap_intern_all(all, survey->values[w].rows, survey->values[w].len,
				  survey->ranks[w]);
	}
	uint32_t *ranks = surveys->ranks[w] = key_rank(key, ordering->dataset, all);
	for (struct survey *survey = surveys + 1; survey < surveys + ordering->jobs; survey++)
		for (size_t i = 0; i < survey->values[w].len; i++)
			survey->ranks[w][i] = ranks[survey->ranks[w][i]];
	for (size_t i = 0; i < all->len; i++)
		widen(&surveys->ranges[2 * w + 1], ranks[i]);
	return NULL;
}

/* Ordinary values count from 0, and marks follow them. */
static inline uint32_t digit_value(struct digit digit, uint32_t half)
{
	return half + MARKS < MARKS ? digit.marks_start + (half + MARKS) : half - digit.least;
}

static void choose_digits(struct ordering *ordering)
{
	bool lacks_periods = false;
	for (size_t job = 0; job < ordering->jobs; job++)
		lacks_periods |= ordering->surveys[job].lacks_periods;
	for (size_t w = 0; w < ordering->word_count; w++)
		ordering->words[w].is_fallback &= !lacks_periods;
	unsigned room = PREFIX_BITS;
	for (size_t half = 0; room && half < 2 * ordering->word_count; half++) {
		struct range all = { .least = UINT32_MAX };
		ordering->settled_words = half / 2;
		for (size_t job = 0; job < ordering->jobs; job++) {
			struct range range = ordering->surveys[job].ranges[half];
			all.least = MIN(all.least, range.least);
			all.most = MAX(all.most, range.most);
			all.most_wrapped = MAX(all.most_wrapped, range.most_wrapped);
		}
		if (all.least >= all.most || ordering->words[half / 2].is_fallback)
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
	for (size_t w = 0; w < ordering->word_count; w++) {
		const uint32_t *of_index = ordering->blocks[block].survey->ranks[w];
		uint32_t *ranks = ordering->words[w].ranks;
		for (size_t i = block * BLOCK_GROUPS, end = block_end(ordering, block);
		     ranks && i < end; i++)
			ranks[i] = of_index[ranks[i]];
	}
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

/* By a sample, as most groups have the same small sums. */
static void choose_bounds(struct ordering *ordering)
{
	uint64_t samples[BUCKETS * SAMPLES_A_BUCKET];
	for (size_t i = 0; i < ARRAY_LEN(samples); i++)
		samples[i] = ordering->entries[hash_mix(1, i) % ordering->groups->len].high;
	qsort(samples, ARRAY_LEN(samples), sizeof(*samples), compare_u64);
	for (size_t bucket = 1; bucket < BUCKETS; bucket++)
		ordering->bounds[bucket] = samples[bucket * SAMPLES_A_BUCKET];
}

static struct error *count_block(void *context, size_t worker UNUSED, size_t block)
{
	const struct ordering *ordering = context;
	const struct entry *entries = ordering->entries;
	uint8_t *restrict bucket_of = ordering->bucket_of;
	uint32_t *places = ordering->blocks[block].places;
	const size_t end = block_end(ordering, block);
	for (size_t first = block * BLOCK_GROUPS; first < end; first += RUN) {
		/* The searches go in step, so that none waits for its last load. */
		const size_t last = MIN(first + RUN, end);
		for (size_t step = BUCKETS / 2; step; step /= 2)
			for (size_t i = first; i < last; i++)
				bucket_of[i] += step * (ordering->bounds[bucket_of[i] + step] <=
							entries[i].high);
		for (size_t i = first; i < last; i++)
			places[bucket_of[i]]++;
	}
	return NULL;
}

static void place_blocks(struct ordering *ordering, size_t blocks)
{
	size_t place = 0;
	for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
		for (struct block *block = ordering->blocks; block < ordering->blocks + blocks;
		     block++) {
			size_t count = block->places[bucket];
			block->places[bucket] = place;
			place += count;
		}
		ordering->starts[bucket + 1] = place;
	}
}

static struct error *deal_block(void *context, size_t worker UNUSED, size_t block)
{
	const struct ordering *ordering = context;
	uint32_t *places = ordering->blocks[block].places;
	for (size_t i = block * BLOCK_GROUPS, end = block_end(ordering, block); i < end; i++)
		ordering->spare[places[ordering->bucket_of[i]]++] = ordering->entries[i];
	return NULL;
}

/* The bits of the prefix that follow the first `skipped`, which is below 96. */
static inline size_t prefix_bits(const struct entry *entry, unsigned skipped, unsigned bits)
{
	uint64_t low = entry->low >> 32 << 32;
	uint64_t rest = skipped < 64 ? entry->high << skipped | low >> 1 >> (63 - skipped)
				     : low << (skipped - 64);
	return rest >> (64 - bits);
}

/* How many leading bits all the prefixes share. */
static unsigned shared_bits(const struct entry *entries, size_t count)
{
	uint64_t high = 0, low = 0;
	for (size_t i = 1; i < count; i++) {
		high |= entries[i].high ^ entries->high;
		low |= entries[i].low ^ entries->low;
	}
	return high ? __builtin_clzll(high) : 64 + __builtin_clzll(low | BIT(31));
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

/* Sorts the entries into `sorted`, which is they or `spare`. Both are overwritten. */
static void sort_entries(struct entry *entries, struct entry *spare, size_t count,
			 struct entry *sorted)
{
	enum { MOST_BITS = 8 };
	unsigned shared = count <= FEW ? 0 : shared_bits(entries, count);
	if (count <= FEW || shared == PREFIX_BITS) {
		if (sorted != entries)
			memcpy(sorted, entries, count * sizeof(*sorted));
		if (count <= FEW)
			insertion_sort(sorted, count);
		return;
	}
	const unsigned bits = MIN(64 - __builtin_clzll(count), MOST_BITS);
	uint32_t next[(1 << MOST_BITS) + 1];
	memset(next, 0, (BIT(bits) + 1) * sizeof(*next));
	for (size_t i = 0; i < count; i++)
		next[prefix_bits(&entries[i], shared, bits) + 1]++;
	for (size_t value = 1; value < BIT(bits); value++)
		next[value] += next[value - 1];
	for (size_t i = 0; i < count; i++)
		spare[next[prefix_bits(&entries[i], shared, bits)]++] = entries[i];
	/* Short parts are sorted together. */
	for (size_t value = 0, start = 0; value < BIT(bits); value++) {
		if (value + 1 < BIT(bits) && next[value + 1] - start <= FEW)
			continue;
		sort_entries(spare + start, entries + start, next[value] - start, sorted + start);
		start = next[value];
	}
}

static inline bool ties_with_next(const struct entry *entry)
{
	return !((entry[0].high ^ entry[1].high) | (entry[0].low ^ entry[1].low) >> 32);
}

static struct error *sort_bucket(void *context, size_t worker UNUSED, size_t bucket)
{
	struct ordering *ordering = context;
	const size_t start = ordering->starts[bucket], count = ordering->starts[bucket + 1] - start;
	struct entry *entries = ordering->spare + start;
	uint32_t *order = ordering->order + start;
	sort_entries(entries, ordering->entries + start, count, entries);
	const size_t offset = ordering->words[ordering->settled_words].offset;
	for (size_t i = 0, tie = 0; i < count; i++) {
		const struct entry *later = &entries[MIN(i + AHEAD, count - 1)];
		if (i + AHEAD + 1 < count && (ties_with_next(later - 1) || ties_with_next(later)))
			__builtin_prefetch(rowmap_key(ordering->groups, (uint32_t)later->low) +
					   offset);
		order[i] = entries[i].low;
		if (i + 1 < count && ties_with_next(&entries[i]))
			continue;
		if (i > tie)
			qsort_r(order + tie, i + 1 - tie, sizeof(*order), compare_groups, ordering);
		tie = i + 1;
	}
	return NULL;
}

/* vec_grow() gives a large array huge pages. */
static void *allocate(size_t count, size_t size)
{
	return vec_grow(NULL, &(size_t){ 0 }, count, size);
}

/* Returns the one array that holds them all. */
static uint32_t *make_ranks(struct ordering *ordering)
{
	size_t named = 0, count = ordering->groups->len;
	for (size_t w = 0; w < ordering->word_count; w++)
		named += ordering->words[w].named != NULL;
	uint32_t *ranks = allocate(named * count, sizeof(*ranks));
	for (size_t w = 0; w < ordering->word_count; w++)
		if (ordering->words[w].named)
			ordering->words[w].ranks = ranks + --named * count;
	return ranks;
}

static void begin_surveys(struct ordering *ordering)
{
	ordering->surveys = xcalloc(ordering->jobs, sizeof(*ordering->surveys));
	for (size_t job = 0; job < ordering->jobs; job++) {
		struct survey *survey = &ordering->surveys[job];
		survey->spans = xcalloc(ordering->dataset->events.len, sizeof(*survey->spans));
		for (size_t w = 0; w < ordering->word_count; w++) {
			survey->ranges[2 * w].least = survey->ranges[2 * w + 1].least = UINT32_MAX;
			if (ordering->words[w].named)
				rowmap_init(&survey->values[w], 1, 0);
		}
	}
}

static void end_surveys(struct ordering *ordering, struct event_span *spans)
{
	for (size_t job = 0; job < ordering->jobs; job++) {
		struct survey *survey = &ordering->surveys[job];
		for (size_t event = 0; event < ordering->dataset->events.len; event++) {
			struct tally total;
			memcpy(&total, survey->spans[event], sizeof(total));
			tally_add(&spans[event].total, total);
			spans[event].rows += survey->spans[event][SUMS];
		}
		free(survey->spans);
		for (size_t w = 0; w < ordering->word_count; w++) {
			rowmap_deinit(&survey->values[w]);
			free(survey->ranks[w]);
		}
	}
	free(ordering->surveys);
}

uint32_t *order_groups(const struct rowmap *groups, const struct query *query,
		       struct dataset *dataset, struct event_span *spans)
{
	size_t count = groups->len, blocks = (count + BLOCK_GROUPS - 1) / BLOCK_GROUPS;
	size_t jobs = MAX(MIN(blocks, dataset->jobs), 1);
	struct ordering ordering = { .groups = groups,
				     .dataset = dataset,
				     .jobs = jobs,
				     .blocks = xcalloc(blocks, sizeof(*ordering.blocks)),
				     .entries = allocate(count, sizeof(struct entry)),
				     .spare = allocate(count, sizeof(struct entry)),
				     .bucket_of = xcalloc(count, 1),
				     .order = xcalloc(count, sizeof(uint32_t)) };
	list_words(&ordering, query);
	SCOPED(free_ptr) uint32_t *ranks UNUSED = make_ranks(&ordering);
	begin_surveys(&ordering);
	parallel_for(jobs, blocks, survey_block, &ordering);
	parallel_for(jobs, ordering.word_count, rank_word, &ordering);
	choose_digits(&ordering);
	parallel_for(jobs, blocks, pack_block, &ordering);
	end_surveys(&ordering, spans);
	if (blocks > 1)
		choose_bounds(&ordering);
	parallel_for(jobs, blocks, count_block, &ordering);
	place_blocks(&ordering, blocks);
	parallel_for(jobs, blocks, deal_block, &ordering);
	parallel_for(jobs, BUCKETS, sort_bucket, &ordering);
	free(ordering.blocks);
	free(ordering.entries);
	free(ordering.spare);
	free(ordering.bucket_of);
	return ordering.order;
}
