#include "record/sim/prefetch.h"

enum {
	CONFIDENT = 2,	    /* steps that must agree before the next is foreseen */
	MAX_CONFIDENCE = 3, /* so one odd step, as at the end of a row, is forgiven */
	STREAM_LINES = 2,   /* the longest step of a stream */
};

bool sim_stride_foresees(struct sim_stride_detector *detector, int64_t stride)
{
	bool in_reach = stride && stride > -SIM_PREFETCH_REACH && stride < SIM_PREFETCH_REACH;
	if (in_reach && stride == detector->step) {
		bool foreseen = detector->confidence >= CONFIDENT;
		detector->confidence += detector->confidence < MAX_CONFIDENCE;
		return foreseen;
	}
	if (detector->confidence > 1)
		detector->confidence--;
	else
		*detector = (struct sim_stride_detector){ in_reach ? stride : 0, in_reach };
	return false;
}

/* Hashed, because arrays that are walked together often lie a power of two apart. */
static struct sim_stream_detector *region_of(struct sim_streams *streams, uint64_t addr)
{
	uint64_t hash = addr / SIM_PREFETCH_REACH * UINT64_C(0x9e3779b97f4a7c15);
	return &streams->regions[hash / (UINT64_MAX / SIM_STREAMS + 1)];
}

static bool is_near(uint64_t a, uint64_t b, uint64_t reach)
{
	return a - b + reach <= 2 * reach;
}

bool sim_streams_foresee(struct sim_streams *streams, uint64_t start, uint64_t line_size)
{
	uint64_t reach = STREAM_LINES * line_size, offset = start % SIM_PREFETCH_REACH;
	struct sim_stream_detector *own = region_of(streams, start), *from = own;
	/* At the edge of a region, the stream may come from the neighbour. */
	if (is_near(offset, 0, reach) || is_near(offset, SIM_PREFETCH_REACH, reach)) {
		if (!is_near(start, own->last, reach))
			from = region_of(streams, offset <= reach ? start - reach : start + reach);
	}
	if (!is_near(start, from->last, reach) || start == from->last) {
		*own = (struct sim_stream_detector){ .last = start };
		return false;
	}
	int8_t direction = start > from->last ? 1 : -1;
	uint8_t agreed = direction == from->direction ? from->confidence : 0;
	*own = (struct sim_stream_detector){ start, direction, agreed + (agreed < CONFIDENT) };
	return agreed >= CONFIDENT;
}
