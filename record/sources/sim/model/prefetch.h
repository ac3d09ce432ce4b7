/* The prefetchers. They fetch nothing: shown each L1 miss, they say whether hardware would have
 * seen it coming. So they never evict a useful line, and are never late.
 *
 * One follows an instruction that keeps a constant step. The other follows misses that move along
 * a region, whichever instructions make them. They run on every miss, and so are inline. Uses no
 * libc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	/* Bytes. No step this long is followed, even in larger pages, as on x86. */
	SIM_PREFETCH_REACH = 4096,
	SIM_STREAMS = 32,
};

/* Both start as zeros. */
struct sim_stride_detector {
	int16_t step;
	uint8_t confidence;
};

struct sim_streams {
	struct sim_stream_detector {
		uint64_t last; /* the start of the line that missed last */
		int8_t direction;
		uint8_t confidence;
	} regions[SIM_STREAMS];
};

enum {
	SIM_CONFIDENT = 2,	/* steps that must agree before the next is foreseen */
	SIM_MAX_CONFIDENCE = 3, /* so one odd step, as at the end of a row, is forgiven */
	SIM_STREAM_LINES = 2,	/* the longest step of a stream */
};

/* `stride` is the distance from the instruction's previous access, hit or miss. */
static inline bool sim_stride_foresees(struct sim_stride_detector *detector, int64_t stride)
{
	bool in_reach = stride && stride > -SIM_PREFETCH_REACH && stride < SIM_PREFETCH_REACH;
	if (in_reach && stride == detector->step) {
		bool foreseen = detector->confidence >= SIM_CONFIDENT;
		detector->confidence += detector->confidence < SIM_MAX_CONFIDENCE;
		return foreseen;
	}
	if (detector->confidence > 1)
		detector->confidence--;
	else
		*detector = (struct sim_stride_detector){ in_reach ? stride : 0, in_reach };
	return false;
}

/* Hashed, because arrays that are walked together often lie a power of two apart. */
static inline struct sim_stream_detector *sim_region_of(struct sim_streams *streams, uint64_t addr)
{
	uint64_t hash = addr / SIM_PREFETCH_REACH * UINT64_C(0x9e3779b97f4a7c15);
	return &streams->regions[hash / (UINT64_MAX / SIM_STREAMS + 1)];
}

static inline bool sim_is_near(uint64_t a, uint64_t b, uint64_t reach)
{
	return a - b + reach <= 2 * reach;
}

/* `start` is the first address of a line of `line_size` bytes. */
static inline bool sim_streams_foresee(struct sim_streams *streams, uint64_t start,
				       uint64_t line_size)
{
	uint64_t reach = SIM_STREAM_LINES * line_size, offset = start % SIM_PREFETCH_REACH;
	struct sim_stream_detector *own = sim_region_of(streams, start), *from = own;
	/* At the edge of a region, the stream may come from the neighbour. */
	if (sim_is_near(offset, 0, reach) || sim_is_near(offset, SIM_PREFETCH_REACH, reach)) {
		if (!sim_is_near(start, own->last, reach))
			from = sim_region_of(streams,
					     offset <= reach ? start - reach : start + reach);
	}
	if (!sim_is_near(start, from->last, reach) || start == from->last) {
		*own = (struct sim_stream_detector){ .last = start };
		return false;
	}
	int8_t direction = start > from->last ? 1 : -1;
	uint8_t agreed = direction == from->direction ? from->confidence : 0;
	*own = (struct sim_stream_detector){ start, direction, agreed + (agreed < SIM_CONFIDENT) };
	return agreed >= SIM_CONFIDENT;
}
