#include "report/query/footprint.h"

#include <math.h>

#include "decode/arch/arch.h"

enum {
	FEWEST_SAMPLES = 5,
	NEIGHBOURS = 8, /* on each side of a gap, which tell how wide gaps are there */
	/* Among random addresses, hardly one gap in a thousand is so many times the usual one. */
	HOLE = 32,
	WIDEST_USUAL_GAP =
		1 << 30, /* beyond it, the samples are only strays in separate mappings */
	/* Lines. Counting would let a range's busy parts hide its quiet ones, so it goes by pieces.
	 */
	LONGEST_RANGE = 256,
	LARGEST_CELL = 2 << 20,
};
/* Cells that were seen once do not count as a sign of more if they are so few of the samples. */
#define STRAYS 0.02

/* The line's middle, whose lowest bit that is set tells its size. */
static void fill_place_in_process(const struct key *key UNUSED, struct slice *slice,
				  struct key_out out)
{
	uint64_t size = machine_line_size(&slice_sideband(slice)->machine);
	uint64_t input = dataset_index(slice->dataset, slice->input);
	for (size_t i = 0; i < slice->rows; i++) {
		uint64_t addr = slice_address(slice, i), *value = &out.at[i * out.stride];
		uint32_t pid = batch_value(slice->batch, COL_PID, i, 0);
		value[0] = addr ? input << 32 | pid : VALUE_UNKNOWN;
		value[1] = addr ? (addr & -size) + size / 2 : 0;
	}
}

const struct key footprint_facet = { "footprint", .needs = ADDRESS_COLUMNS | BIT(COL_PID),
				     .two_words = true, .fill = fill_place_in_process };

static uint64_t gap_after(struct facet_bins lines, size_t i)
{
	return lines.at[i + 1].value[1] - lines.at[i].value[1];
}

/* The median of the gaps around one. */
static uint64_t usual_gap(struct facet_bins lines, size_t i)
{
	uint64_t sorted[2 * NEIGHBOURS + 1];
	size_t count = 0;
	for (size_t other = i - MIN(i, NEIGHBOURS); other < MIN(i + NEIGHBOURS + 1, lines.len - 1);
	     other++) {
		uint64_t gap = gap_after(lines, other);
		size_t at = count++;
		for (; at && sorted[at - 1] > gap; at--)
			sorted[at] = sorted[at - 1];
		sorted[at] = gap;
	}
	return count ? sorted[(count - 1) / 2] : 0;
}

/* A range reaches about one gap beyond its outermost samples, on either side. */
static double by_gaps(struct facet_bins range, uint64_t line_size)
{
	double span = (double)(vec_last(&range)->value[1] - range.at[0].value[1]);
	double gap = range.len > 1 ? span / (double)(range.len - 1) : (double)line_size;
	return span + 2 * gap - (double)line_size;
}

struct estimate {
	double bytes, most; /* the latter allows for its error */
};

static struct estimate by_cells(struct facet_bins lines, uint64_t cell_size)
{
	double cells = 0, once = 0, twice = 0, samples = 0;
	for (size_t i = 0; i < lines.len;) {
		uint64_t cell = lines.at[i].value[1] & -cell_size, visits = 0;
		for (; i < lines.len && (lines.at[i].value[1] & -cell_size) == cell; i++)
			visits += lines.at[i].tally.samples;
		cells++;
		once += visits == 1;
		twice += visits == 2;
		samples += (double)visits;
	}
	double unseen = once * fmax(once - 1, 0) / (2 * (twice + 1));
	/* Each pair says how many there are, and a few pairs may be luck. */
	double pairs = twice + 1 - 3 * sqrt(twice);
	double most = once <= STRAYS * samples ? unseen
		      : twice > 0 && pairs > 0 ? once * once / (2 * pairs)
					       : INFINITY;
	return (struct estimate){ (cells + unseen) * (double)cell_size,
				  (cells + most) * (double)cell_size };
}

static double of_range(struct facet_bins range, uint64_t line_size)
{
	double bytes = by_gaps(range, line_size);
	for (uint64_t cell_size = line_size; cell_size <= LARGEST_CELL; cell_size *= 4) {
		struct estimate counted = by_cells(range, cell_size);
		if (counted.most < bytes)
			bytes = counted.bytes;
	}
	return bytes;
}

static double of_process(struct facet_bins lines)
{
	uint64_t samples = 0, line_size = size_of_line(lines.at[0].value);
	double bytes = 0;
	for (size_t first = 0, i = 0; i < lines.len; i++) {
		samples += lines.at[i].tally.samples;
		uint64_t gap = i + 1 < lines.len ? gap_after(lines, i) : 0;
		uint64_t usual = gap / HOLE > line_size ? usual_gap(lines, i) : gap;
		if (usual > WIDEST_USUAL_GAP && lines.at[i].tally.samples == 1)
			return 0;
		if (gap && gap / HOLE <= usual && i - first < LONGEST_RANGE)
			continue;
		bytes +=
			of_range((struct facet_bins){ lines.at + first, i + 1 - first }, line_size);
		first = i + 1;
	}
	return samples >= FEWEST_SAMPLES && bytes < 0x1p63
		       ? round(bytes / (double)line_size) * (double)line_size
		       : 0;
}

uint64_t bins_footprint(struct facet_bins bins)
{
	double largest = 0;
	for (size_t first = 0, end = 0; first < bins.len; first = end) {
		uint64_t process = bins.at[first].value[0];
		while (end < bins.len && bins.at[end].value[0] == process)
			end++;
		if (process != VALUE_UNKNOWN)
			largest = fmax(largest, of_process((struct facet_bins){ bins.at + first,
										end - first }));
	}
	return (uint64_t)largest;
}
