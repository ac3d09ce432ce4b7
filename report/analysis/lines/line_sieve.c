#include "report/analysis/lines/line_sieve.h"

enum { MOST_ACCESSES = 160000, BITS_PER_LINE = 64 };

struct line_sieve {
	struct key key; /* first, so that its fill function finds the rest */
	struct filter filter;
	const struct rowmap *lines;
	uint64_t *bits, mask; /* nearly all samples on other lines stop at this bitmap */
	pthread_mutex_t lock;
	size_t certain, fitting; /* numbers of first lines */
	struct rowmap accesses;	 /* a hash of each on the lines between those -> its line's index */
	bool overflowed;
};

static inline uint64_t bit_of(const struct line_sieve *sieve, const uint64_t *line)
{
	return hash_mix(line[0], line[1]) & sieve->mask;
}

/* Gives up the last lines, until the accesses of the rest fit. */
static void shed_lines(struct line_sieve *sieve)
{
	SCOPED(free_ptr) uint32_t *counts = xcalloc(sieve->fitting, sizeof(*counts));
	struct rowmap *accesses = &sieve->accesses;
	size_t all = accesses->len;
	for (size_t i = 0; i < all; i++)
		counts[*rowmap_values(accesses, i)]++;
	for (size_t left = all; left > MOST_ACCESSES;)
		left -= counts[--sieve->fitting];
	rowmap_clear(accesses);
	for (size_t i = 0; i < all; i++) {
		uint64_t hash = *rowmap_key(accesses, i), line = *rowmap_values(accesses, i);
		if (line < sieve->fitting)
			*rowmap_at(accesses, &hash) = line;
	}
}

static bool admit(struct line_sieve *sieve, const struct slice *slice, size_t row, size_t line,
		  uint64_t contention)
{
	if (line >= sieve->certain && line < sieve->fitting) {
		const struct batch *batch = slice->batch;
		const uint64_t access[] = { line,
					    slice->event,
					    contention,
					    batch_value(batch, COL_ADDR, row, 0),
					    batch_value(batch, COL_TID, row, 0),
					    batch_value(batch, COL_IP, row, 0) };
		*rowmap_at(&sieve->accesses,
			   &(uint64_t){ rowmap_hash(access, ARRAY_LEN(access)) }) = line;
		sieve->overflowed |= sieve->accesses.len > MOST_ACCESSES;
		if (sieve->accesses.len > 2 * (size_t)MOST_ACCESSES)
			shed_lines(sieve);
	}
	return line < sieve->fitting && !sieve->overflowed;
}

static void fill_passes(const struct key *key, struct slice *slice, struct key_out out)
{
	struct line_sieve *sieve = (struct line_sieve *)key;
	uint64_t lines[SCAN_ROWS][KEY_MOST_WORDS], contention[SCAN_ROWS];
	fill_line_identity(key, slice, (struct key_out){ *lines, KEY_MOST_WORDS });
	size_t rows[SCAN_ROWS], indices[SCAN_ROWS], count = 0;
	for (size_t i = 0; i < slice->rows; i++) {
		uint64_t bit = bit_of(sieve, lines[i]);
		out.at[i * out.stride] = false;
		if (!(sieve->bits[bit / 64] & BIT(bit % 64)))
			continue;
		rows[count] = i;
		indices[count] = rowmap_find(sieve->lines, lines[i]);
		count += indices[count] != ROWMAP_ABSENT;
	}
	if (!count)
		return;
	fill_contention(key, slice, (struct key_out){ contention, 1 });
	pthread_mutex_lock(&sieve->lock);
	for (size_t i = 0; i < count; i++)
		out.at[rows[i] * out.stride] =
			admit(sieve, slice, rows[i], indices[i], contention[rows[i]]);
	pthread_mutex_unlock(&sieve->lock);
}

struct line_sieve *line_sieve_create(const struct rowmap *lines, size_t certain)
{
	size_t words = 1;
	while (words * 64 < lines->len * BITS_PER_LINE)
		words *= 2;
	struct line_sieve *sieve = xmalloc(sizeof(*sieve));
	*sieve = (struct line_sieve){
		.key = { .name = "sieve",
			 .needs = LINE_COLUMNS | BIT(COL_DATA_SRC) | BIT(COL_TID) | BIT(COL_IP),
			 .fill = fill_passes },
		.lines = lines,
		.bits = xcalloc(words, sizeof(*sieve->bits)),
		.mask = words * 64 - 1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.certain = certain,
		.fitting = lines->len,
	};
	for (size_t i = 0; i < lines->len; i++) {
		uint64_t bit = bit_of(sieve, rowmap_key(lines, i));
		sieve->bits[bit / 64] |= BIT(bit % 64);
	}
	rowmap_init(&sieve->accesses, 1, 1);
	struct condition *passed = filter_add(&sieve->filter, &sieve->key);
	vec_push(&passed->ranges, (struct value_range){ true, true });
	return sieve;
}

void line_sieve_release(struct line_sieve **guarded)
{
	struct line_sieve *sieve = *guarded;
	filter_deinit(&sieve->filter);
	rowmap_deinit(&sieve->accesses);
	free(sieve->bits);
	free(sieve);
}

const struct filter *line_sieve_filter(const struct line_sieve *sieve)
{
	return &sieve->filter;
}

bool line_sieve_retry(struct line_sieve *sieve)
{
	if (!sieve->overflowed)
		return false;
	shed_lines(sieve);
	rowmap_deinit(&sieve->accesses);
	sieve->certain = sieve->fitting;
	sieve->overflowed = false;
	return true;
}
