#include "report/analysis/evidence/addresses.h"

#include <math.h>

#include "report/query/footprint.h"

enum { FEWEST_VOTES = 3, FEWEST_IN_ORDER = 20 };
enum { JUMP = 16 }; /* times the usual move, and it is one to other data */
#define ONE_WAY 0.75

int compare_address_ranks(const void *left, const void *right)
{
	const struct address *a = left, *b = right;
	return COMPARE(a->rank, b->rank) ?: COMPARE(a->period, b->period) ?: COMPARE(a->missed, b->missed);
}

static int compare_places(const void *left, const void *right)
{
	const struct address *a = left, *b = right;
	return COMPARE(a->space, b->space) ?: COMPARE(a->addr, b->addr) ?: compare_address_ranks(a, b);
}

void addresses_sort(address_vec *addresses)
{
	vec_sort(addresses, compare_places);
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
	addresses_sort(addresses);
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
