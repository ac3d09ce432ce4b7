#include "report/analysis/evidence/address_draw.h"

#include <math.h>

#include "decode/level/data_src.h"

enum { KEPT = 512, FEWEST_KEPT = 4, MOST_OF_SLIGHT_ROWS = 1 << 19 /* 32 MiB */ };
enum { ROW_WORDS = 5 }; /* the event, `symoff`, the size of a line and the object */
enum { BUCKETS_PER_ROW = 16, MOST_BUCKETS = 1 << 17 };

/* A row's addresses so far, as a heap with the highest rank on top. */
struct reservoir {
	address_vec heap;
	size_t most;
	_Atomic uint64_t bar; /* no higher rank gets in */
	struct bucket *bucket;
	struct reservoir *next; /* in that */
};

/* The rows whose instructions have one hash. */
struct bucket {
	_Atomic uint64_t bar; /* the highest of its reservoirs' */
	struct reservoir *first;
};

struct address_draw {
	/* It is 1 for the samples that may get in, as far as their instruction tells. It comes
	 * first, so that its fill function finds the rest. */
	struct key hopeful;
	struct filter filter;
	struct sweep sweep;
	struct dataset *dataset;
	struct rowmap row_ids;
	struct reservoir *reservoirs;
	struct bucket *buckets;
	size_t mask;
	pthread_mutex_t lock;
};

static inline struct bucket *bucket_of(const struct address_draw *draw, size_t event,
				       const uint64_t *symoff)
{
	return &draw->buckets[hash_mix(hash_fold(symoff[0], event), symoff[1]) & draw->mask];
}

static void sift_down(address_vec *heap, size_t at, struct address address)
{
	for (size_t child; (child = 2 * at + 1) < heap->len; at = child) {
		child += child + 1 < heap->len &&
			 compare_address_ranks(&heap->at[child + 1], &heap->at[child]) > 0;
		if (compare_address_ranks(&heap->at[child], &address) <= 0)
			break;
		heap->at[at] = heap->at[child];
	}
	heap->at[at] = address;
}

static void lower_bar(struct reservoir *reservoir, uint64_t bar)
{
	struct bucket *bucket = reservoir->bucket;
	uint64_t highest = bucket->bar;
	bool was_highest = reservoir->bar == highest;
	reservoir->bar = bar;
	for (const struct reservoir *other = bucket->first; was_highest && other && bar < highest;
	     other = other->next)
		bar = MAX(bar, other->bar);
	if (was_highest)
		bucket->bar = bar;
}

static void keep(struct reservoir *reservoir, struct address address)
{
	address_vec *heap = &reservoir->heap;
	if (heap->len < reservoir->most) {
		vec_push(heap, address);
		if (heap->len < reservoir->most)
			return;
		for (size_t i = heap->len / 2; i--;)
			sift_down(heap, i, heap->at[i]);
	} else if (compare_address_ranks(&address, heap->at) < 0) {
		sift_down(heap, 0, address);
	}
	lower_bar(reservoir, heap->at->rank);
}

/* Its size is 0 if the address is in neither a variable nor an allocation. */
static struct heap_block block_of(struct slice *slice, size_t row, uint64_t addr)
{
	struct site data = slice_data(slice)[row];
	if (data.symbol != SITE_NONE && !slice_is_in_pool(slice, row)) {
		const struct symbol *variable = binary_symbol(
			binary_set_get(slice->dataset->binaries, data.binary), data.symbol);
		return (struct heap_block){ addr - (data.vaddr - variable->vaddr),
					    .size = variable->size };
	}
	return slice->input->trace->allocation_parts ? slice_blocks(slice)[row]
						     : (struct heap_block){ 0 };
}

static uint64_t space_of(const struct slice *slice, size_t row)
{
	return (uint64_t)dataset_index(slice->dataset, slice->input) << 32 |
	       (uint32_t)batch_value(slice->batch, COL_PID, row, 0);
}

static inline uint64_t period_of(const struct batch *batch, size_t row)
{
	return MAX(batch_value(batch, COL_PERIOD, row, 1), 1);
}

static inline bool is_fault(const struct batch *batch, size_t row)
{
	return batch_value(batch, COL_ACTIVITY, row, ACTIVITY_USER) == ACTIVITY_PAGE_FAULT;
}

static inline uint64_t rank_of(const struct slice *slice, size_t row)
{
	const struct batch *batch = slice->batch;
	uint64_t hash =
		hash_mix(hash_mix(hash_mix(0, space_of(slice, row)), batch->col[COL_ADDR][row]),
			 batch_value(batch, COL_TIME, row, 0));
	/* The simulator's samples by time come in lumps, so they are only the second choice. */
	bool by_time = slice->capabilities & CAP_STRIDES && period_of(batch, row) == 1 &&
		       !is_fault(batch, row);
	return hash >> 1 | (uint64_t)by_time << 63;
}

static struct address address_at(struct slice *slice, size_t row)
{
	const struct batch *batch = slice->batch;
	uint64_t addr = batch->col[COL_ADDR][row],
		 size = batch_value(batch, COL_ACCESS_SIZE, row, 0);
	struct heap_block block = block_of(slice, row, addr);
	enum tier tier = place_tier(data_src_place(slice_data_src(slice)[row]));
	return (struct address){
		.rank = rank_of(slice, row),
		.space = space_of(slice, row),
		.addr = addr,
		.time = batch_value(batch, COL_TIME, row, 0),
		.period = period_of(batch, row),
		.block = block.size ? block.start : 0,
		.room = slice_address(slice, row)
				? 0
				: MAX(block.size ? block.start + block.size - addr : 0, 1),
		.stride = (int64_t)batch_value(batch, COL_STRIDE, row, 0),
		.size = size <= UINT16_MAX ? size : 0,
		.has_stride = slice->capabilities & CAP_STRIDES,
		.missed = tier != TIER_L1 && tier != TIER_UNKNOWN,
		.faulted = is_fault(batch, row),
	};
}

static void fill_hopeful(const struct key *key, struct slice *slice, struct key_out out)
{
	const struct address_draw *draw = (const struct address_draw *)key;
	uint64_t code[SCAN_ROWS][KEY_MOST_WORDS];
	keys[KEY_SYMOFF].fill(&keys[KEY_SYMOFF], slice, (struct key_out){ *code, KEY_MOST_WORDS });
	const struct slice own = *slice; /* which the stores below cannot change */
	for (size_t i = 0; i < own.rows; i++) {
		uint64_t addr = batch_value(own.batch, COL_ADDR, i, 0);
		out.at[i * out.stride] =
			addr && addr != VALUE_UNKNOWN &&
			rank_of(&own, i) <= bucket_of(draw, own.event, code[i])->bar;
	}
}

static struct error *visit(void *context, size_t worker UNUSED, struct slice *slice)
{
	struct address_draw *draw = context;
	uint64_t ids[SCAN_ROWS][ROW_WORDS];
	keys[KEY_SYMOFF].fill(&keys[KEY_SYMOFF], slice, (struct key_out){ &ids[0][1], ROW_WORDS });
	fill_line_size(NULL, slice, (struct key_out){ &ids[0][3], ROW_WORDS });
	keys[KEY_DATA].fill(&keys[KEY_DATA], slice, (struct key_out){ &ids[0][4], ROW_WORDS });
	struct address addresses[SCAN_ROWS];
	struct reservoir *reservoirs[SCAN_ROWS];
	size_t count = 0;
	for (size_t i = 0; i < slice->rows; i++) {
		ids[i][0] = slice->event;
		uint32_t slot = *rowmap_slot(&draw->row_ids, ids[i], ROW_WORDS);
		if (!slot || rank_of(slice, i) > draw->reservoirs[slot - 1].bar)
			continue;
		reservoirs[count] = &draw->reservoirs[slot - 1];
		addresses[count++] = address_at(slice, i);
	}
	pthread_mutex_lock(&draw->lock);
	for (size_t i = 0; i < count; i++)
		keep(reservoirs[i], addresses[i]);
	pthread_mutex_unlock(&draw->lock);
	return NULL;
}

static bool is_slight(const struct result *evidence, size_t row, struct tally total, double least)
{
	return cost_share(result_tally(evidence, row), total) < least;
}

static size_t most_for_slight_rows(const struct result *evidence, const u64_vec *rows,
				   struct tally total, double least)
{
	size_t most = KEPT;
	for (; most > FEWEST_KEPT; most /= 2) {
		uint64_t sum = 0;
		vec_for_each(row, rows)
			if (is_slight(evidence, *row, total, least))
				sum += MIN(result_tally(evidence, *row).samples, most);
		if (sum <= MOST_OF_SLIGHT_ROWS)
			break;
	}
	return most;
}

/* Ranks are spread evenly, so the number of samples tells which are too high from the start. It
 * does not where many are a second choice, or may have no address. */
static uint64_t guess_bar(const struct result *evidence, size_t row, size_t most)
{
	enum { DEVIATIONS = 6, SPARE = 16 };
	const struct event *event = &evidence->dataset->events.at[result_event(evidence, row)];
	double part = ((double)most + DEVIATIONS * sqrt((double)most) + SPARE) /
		      (double)MAX(result_tally(evidence, row).samples, 1);
	bool even = !event_has(event, CAP_STRIDES) &&
		    *result_key(evidence, row, REFERENCE_OBJECT) != VALUE_UNKNOWN;
	return even && part < 1 ? (uint64_t)(part * 0x1p63) : UINT64_MAX;
}

static void set_bar(struct reservoir *reservoir, uint64_t bar)
{
	struct bucket *bucket = reservoir->bucket;
	reservoir->bar = bar;
	bucket->bar = MAX(bucket->bar, bar);
}

static void add_row(struct address_draw *draw, const struct result *evidence, size_t row,
		    size_t most)
{
	const uint64_t *symoff = result_key(evidence, row, REFERENCE_SYMOFF);
	const uint64_t id[ROW_WORDS] = { result_event(evidence, row), symoff[0], symoff[1],
					 *result_key(evidence, row, REFERENCE_LINE_SIZE),
					 *result_key(evidence, row, REFERENCE_OBJECT) };
	struct bucket *bucket = bucket_of(draw, id[0], symoff);
	struct reservoir *reservoir = &draw->reservoirs[rowmap_intern(&draw->row_ids, id)];
	most = MAX(MIN(most, result_tally(evidence, row).samples), 1);
	*reservoir = (struct reservoir){ { xreallocarray(NULL, most, sizeof(struct address)),
					   .cap = most },
					 most,
					 .bucket = bucket,
					 .next = bucket->first };
	bucket->first = reservoir;
	set_bar(reservoir, guess_bar(evidence, row, most));
}

struct address_draw *address_draw_create(struct dataset *dataset, const struct result *evidence,
					 const u64_vec *rows, double least)
{
	size_t buckets = 1;
	while (buckets < MIN(rows->len * BUCKETS_PER_ROW, MOST_BUCKETS))
		buckets *= 2;
	struct address_draw *draw = xmalloc(sizeof(*draw));
	*draw = (struct address_draw){
		.hopeful = { "hopeful",
			     .needs = keys[KEY_SYMOFF].needs | BIT(COL_ADDR) | BIT(COL_PID) |
				      BIT(COL_TIME) | BIT(COL_PERIOD) | BIT(COL_ACTIVITY),
			     .fill = fill_hopeful },
		.sweep = { .columns = keys[KEY_DATA].needs | ADDRESS_COLUMNS | BIT(COL_DATA_SRC) |
				      BIT(COL_STRIDE) | BIT(COL_ACCESS_SIZE),
			   .filter = &draw->filter,
			   .visit = visit,
			   .context = draw },
		.dataset = dataset,
		.reservoirs = xcalloc(rows->len, sizeof(*draw->reservoirs)),
		.buckets = xcalloc(buckets, sizeof(*draw->buckets)),
		.mask = buckets - 1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	rowmap_init(&draw->row_ids, ROW_WORDS, 0);
	struct tally total = evidence_total(dataset, evidence);
	size_t most = most_for_slight_rows(evidence, rows, total, least);
	vec_for_each(row, rows)
		add_row(draw, evidence, *row,
			is_slight(evidence, *row, total, least) ? most : KEPT);
	struct condition *passed = filter_add(&draw->filter, &draw->hopeful);
	vec_push(&passed->ranges, (struct value_range){ true, true });
	if (evidence->query.filter)
		vec_append(&draw->filter.conditions, &evidence->query.filter->conditions);
	return draw;
}

void address_draw_destroy(struct address_draw *draw)
{
	if (!draw)
		return;
	draw->filter.conditions.len = 1; /* the others are the evidence's */
	filter_deinit(&draw->filter);
	for (size_t i = 0; i < draw->row_ids.len; i++)
		vec_deinit(&draw->reservoirs[i].heap);
	free(draw->reservoirs);
	free(draw->buckets);
	rowmap_deinit(&draw->row_ids);
	free(draw);
}

const struct sweep *address_draw_sweep(const struct address_draw *draw)
{
	return &draw->sweep;
}

/* If a guess has left some reservoir short, all is drawn again without guesses. */
struct error *address_draw_finish(struct address_draw *draw)
{
	struct reservoir *end = draw->reservoirs + draw->row_ids.len;
	bool is_short = false;
	for (const struct reservoir *reservoir = draw->reservoirs; reservoir < end; reservoir++)
		is_short |= reservoir->heap.len < reservoir->most && reservoir->bar != UINT64_MAX;
	for (struct reservoir *reservoir = draw->reservoirs; is_short && reservoir < end;
	     reservoir++) {
		reservoir->heap.len = 0;
		set_bar(reservoir, UINT64_MAX);
	}
	return is_short ? sweep_run(draw->dataset, &draw->sweep, 1) : NULL;
}

address_vec address_draw_take(struct address_draw *draw, size_t index)
{
	address_vec addresses = draw->reservoirs[index].heap;
	draw->reservoirs[index].heap = (address_vec){ 0 };
	addresses_sort(&addresses);
	return addresses;
}
