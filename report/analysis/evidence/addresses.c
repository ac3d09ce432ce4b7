#include "report/analysis/evidence/addresses.h"

#include <math.h>

#include "decode/level/data_src.h"
#include "report/query/footprint.h"
#include "report/query/sweep.h"

enum { KEPT = 512, FEWEST_VOTES = 3, FEWEST_IN_ORDER = 20 };
enum { ROW_WORDS = 5 }; /* the event, the object, `symoff` and the size of a line */
enum { JUMP = 16 };	/* times the usual move, and it is one to other data */
#define ONE_WAY 0.75

struct collector {
	struct rowmap rows;
	address_vec *kept; /* by worker, then row */
};

static int compare_ranks(const void *left, const void *right)
{
	const struct address *a = left, *b = right;
	return COMPARE(a->rank, b->rank) ?: COMPARE(a->period, b->period) ?: COMPARE(a->missed, b->missed);
}

static int compare_places(const void *left, const void *right)
{
	const struct address *a = left, *b = right;
	return COMPARE(a->space, b->space) ?: COMPARE(a->addr, b->addr) ?: compare_ranks(a, b);
}

static void thin_out(address_vec *addresses)
{
	vec_sort(addresses, compare_ranks);
	addresses->len = MIN(addresses->len, KEPT);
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

static void consider(struct slice *slice, size_t row, uint64_t place, address_vec *kept)
{
	const struct batch *batch = slice->batch;
	struct address address = {
		.space = (uint64_t)dataset_index(slice->dataset, slice->input) << 32 |
			 (uint32_t)batch_value(batch, COL_PID, row, 0),
		.addr = batch_value(batch, COL_ADDR, row, 0),
		.time = batch_value(batch, COL_TIME, row, 0),
	};
	address.rank = hash_mix(hash_mix(hash_mix(0, address.space), address.addr), address.time);
	if (!address.addr || address.addr == VALUE_UNKNOWN)
		return;
	struct heap_block block = block_of(slice, row, address.addr);
	address.block = block.size ? block.start : 0;
	if (!slice_address(slice, row))
		address.room = MAX(block.size ? block.start + block.size - address.addr : 0, 1);
	uint64_t size = batch_value(batch, COL_ACCESS_SIZE, row, 0);
	address.period = MAX(batch_value(batch, COL_PERIOD, row, 1), 1);

	address.stride = (int64_t)batch_value(batch, COL_STRIDE, row, 0);
	address.size = size <= UINT16_MAX ? size : 0;
	address.has_stride = slice->capabilities & CAP_STRIDES;
	address.missed = place != VALUE_UNKNOWN && place_tier(place) != TIER_L1 &&
			 place_tier(place) != TIER_UNKNOWN;
	address.faulted =
		batch_value(batch, COL_ACTIVITY, row, ACTIVITY_USER) == ACTIVITY_PAGE_FAULT;
	/* The simulator's samples by time come in lumps, so they are only the second choice. */
	bool by_time = address.has_stride && address.period == 1 && !address.faulted;
	address.rank = address.rank >> 1 | (uint64_t)by_time << 63;
	vec_push(kept, address);
	if (kept->len == 2 * (size_t)KEPT)
		thin_out(kept);
}

static struct error *visit(void *context, size_t worker, struct slice *slice)
{
	struct collector *collector = context;
	uint64_t rows[SCAN_ROWS][ROW_WORDS], places[SCAN_ROWS];
	keys[KEY_DATA].fill(&keys[KEY_DATA], slice, (struct key_out){ &rows[0][1], ROW_WORDS });
	keys[KEY_SYMOFF].fill(&keys[KEY_SYMOFF], slice, (struct key_out){ &rows[0][2], ROW_WORDS });
	fill_line_size(NULL, slice, (struct key_out){ &rows[0][4], ROW_WORDS });
	keys[KEY_MEM].fill(&keys[KEY_MEM], slice, (struct key_out){ places, 1 });
	for (size_t i = 0; i < slice->rows; i++) {
		rows[i][0] = slice->event;
		size_t row = rowmap_find(&collector->rows, rows[i]);
		if (row != ROWMAP_ABSENT)
			consider(slice, i, places[i],
				 &collector->kept[worker * collector->rows.len + row]);
	}
	return NULL;
}

struct error *addresses_collect(struct dataset *dataset, const struct result *evidence,
				const u64_vec *rows, address_vec *out)
{
	if (!rows->len)
		return NULL;
	struct collector collector = { .kept = xcalloc(dataset->jobs * rows->len, sizeof(*out)) };
	rowmap_init(&collector.rows, ROW_WORDS, 0);
	vec_for_each(row, rows) {
		const uint64_t *symoff = result_key(evidence, *row, REFERENCE_SYMOFF);
		rowmap_intern(&collector.rows,
			      (uint64_t[]){ result_event(evidence, *row),
					    *result_key(evidence, *row, REFERENCE_OBJECT),
					    symoff[0], symoff[1],
					    *result_key(evidence, *row, REFERENCE_LINE_SIZE) });
	}
	struct sweep sweep = {
		.columns = keys[KEY_DATA].needs | keys[KEY_SYMOFF].needs | keys[KEY_MEM].needs |
			   ADDRESS_COLUMNS | BIT(COL_PID) | BIT(COL_TIME) | BIT(COL_PERIOD) |
			   BIT(COL_STRIDE) | BIT(COL_ACCESS_SIZE) | BIT(COL_ACTIVITY),
		.filter = evidence->query.filter,
		.visit = visit,
		.context = &collector,
	};
	struct error *err = sweep_run(dataset, &sweep, 1);
	for (size_t row = 0; row < rows->len; row++) {
		for (size_t worker = 0; worker < dataset->jobs; worker++) {
			address_vec *part = &collector.kept[worker * rows->len + row];
			vec_append(&out[row], part);
			vec_deinit(part);
		}
		thin_out(&out[row]);
		vec_sort(&out[row], compare_places);
	}
	free(collector.kept);
	rowmap_deinit(&collector.rows);
	return err;
}

double addresses_vote(const address_vec *addresses, address_value_fn *value, const void *context,
		      int64_t *winner)
{
	SCOPED(rowmap_deinit) struct rowmap votes;
	rowmap_init(&votes, 1, 1);
	uint64_t all = 0, most = 0, voters = 0;
	*winner = 0;
	vec_for_each(address, addresses) {
		int64_t choice = 0;
		uint64_t weight = value(address, context, &choice);
		uint64_t sum = *rowmap_at(&votes, &(uint64_t){ choice }) += weight;
		*winner = sum > most ? choice : *winner;
		most = MAX(most, sum);
		all += weight;
		voters += weight != 0;
	}
	return voters >= MIN(FEWEST_VOTES, addresses->len) && all ? (double)most / (double)all : 0;
}

static bool lies_within(const address_vec *inner, const address_vec *outer)
{
	size_t within = 0;
	for (size_t first = 0, end = 0; first < outer->len; first = end) {
		while (end < outer->len && outer->at[end].space == outer->at[first].space)
			end++;
		uint64_t low = outer->at[first].addr, high = outer->at[end - 1].addr;
		vec_for_each(address, inner)
			within += address->space == outer->at[first].space &&
				  address->addr >= low && address->addr <= high;
	}
	return 2 * within > inner->len;
}

bool addresses_overlap(const address_vec *a, const address_vec *b)
{
	return lies_within(a, b) || lies_within(b, a);
}

bool addresses_are_during(const address_vec *a, const address_vec *b)
{
	uint64_t first = UINT64_MAX, last = 0;
	vec_for_each(address, b) {
		first = MIN(first, address->time);
		last = MAX(last, address->time);
	}
	size_t during = 0;
	vec_for_each(address, a)
		during += address->time >= first && address->time <= last;
	return 2 * during > a->len;
}

uint64_t addresses_alignment(const address_vec *addresses, uint64_t line_size)
{
	uint64_t differing = 0;
	for (size_t i = 1; i < addresses->len; i++)
		if (addresses->at[i].space == addresses->at[i - 1].space)
			differing |=
				(addresses->at[i].addr ^ addresses->at[i - 1].addr) & -line_size;
	return differing & -differing;
}

static int compare_times(const void *left, const void *right)
{
	const struct address *a = left, *b = right;
	return COMPARE(a->space, b->space) ?: COMPARE(a->time, b->time) ?: COMPARE(a->addr, b->addr);
}

void addresses_merge(address_vec *addresses, const address_vec *more)
{
	vec_append(addresses, more);
	vec_sort(addresses, compare_places);
}

address_vec addresses_by_time(const address_vec *addresses)
{
	address_vec copy = { 0 };
	vec_append(&copy, addresses);
	vec_sort(&copy, compare_times);
	return copy;
}

static void list_moves(const address_vec *addresses, u64_vec *down, u64_vec *up)
{
	for (size_t i = 1; i < addresses->len; i++) {
		const struct address *now = &addresses->at[i], *before = now - 1;
		u64_vec *moves = now->addr > before->addr ? up : down;
		if (now->space == before->space && now->time != before->time &&
		    now->addr != before->addr)
			vec_push(moves,
				 MAX(now->addr, before->addr) - MIN(now->addr, before->addr));
	}
}

static double sum_without_jumps(const u64_vec *moves, uint64_t usual)
{
	double bytes = 0;
	vec_for_each(move, moves)
		bytes += *move / JUMP <= usual ? (double)*move : 0;
	return bytes;
}

double addresses_sweeps(const address_vec *addresses)
{
	SCOPED(vec_release) address_vec in_order = addresses_by_time(addresses);
	SCOPED(u64_vec_deinit) u64_vec down = { 0 }, up = { 0 }, gaps = { 0 };
	list_moves(&in_order, &down, &up);
	u64_vec *moves = up.len > down.len ? &up : &down;
	size_t all = up.len + down.len;
	if (all < FEWEST_IN_ORDER || (double)moves->len < ONE_WAY * (double)all)
		return 0;
	vec_radix_sort(moves);
	list_moves(addresses, &gaps, &gaps);
	uint64_t usual = moves->at[moves->len / 2];
	return sum_without_jumps(moves, usual) / fmax(sum_without_jumps(&gaps, usual), 1);
}

struct extent_of_use addresses_extent(const address_vec *addresses, uint64_t unit)
{
	struct extent_of_use extent = { 0 };
	SCOPED(vec_release) VEC(struct facet_bin) bins = { 0 };
	for (size_t i = 0; i < addresses->len; i++) {
		const struct address *address = &addresses->at[i];
		extent.room = MAX(extent.room, address->room);
		uint64_t middle = (address->addr & -unit) + unit / 2;
		if (!bins.len || vec_last(&bins)->value[1] != middle)
			vec_push(&bins, (struct facet_bin){ .value = { 0, middle } });
		vec_last(&bins)->tally.samples++;
		if (i + 1 < addresses->len && address[1].space == address->space)
			continue;
		uint64_t footprint = bins_footprint((struct facet_bins){ bins.at, bins.len });
		extent.footprint = MAX(extent.footprint, footprint);
		extent.span =
			MAX(extent.span, vec_last(&bins)->value[1] - bins.at[0].value[1] + unit);
		extent.everywhere += footprint;
		bins.len = 0;
	}
	return extent;
}
