/* The prefetchers. They fetch nothing: shown each L1 miss, they say whether hardware would have
 * seen it coming. So they never evict a useful line, and are never late.
 *
 * One follows an instruction that keeps a constant step. The other follows misses that move along
 * a region, whichever instructions make them. Uses no libc. */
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

/* `stride` is the distance from the instruction's previous access, hit or miss. */
bool sim_stride_foresees(struct sim_stride_detector *detector, int64_t stride);
/* `start` is the first address of a line of `line_size` bytes. */
bool sim_streams_foresee(struct sim_streams *streams, uint64_t start, uint64_t line_size);
