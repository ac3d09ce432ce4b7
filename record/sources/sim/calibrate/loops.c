#include "record/sources/sim/calibrate/loops.h"

#include "record/sources/sim/model/sampler.h"

/* The compiler must have the value in a register here, and knows nothing of it afterwards. */
#define KEEP(value) __asm__ volatile("" : "+r"(value))
#define ALWAYS_INLINE inline __attribute__((always_inline))

typedef uint32_t unaligned_counter __attribute__((aligned(1), may_alias));

void loop_clock(struct loop_data *data, size_t count)
{
	uint64_t sum = 0, step = data->random;
#pragma GCC unroll 16
	for (size_t i = 0; i < count; i++) {
		sum += step;
		KEEP(sum);
	}
}

struct sums {
	uint64_t a, b, c, d, e, f, g, h;
};

/* Eight instructions that do not wait for each other. In filler a quarter need no register for a
 * result, like the stores and branches of real code: registers may run out before the window does.
 */
static ALWAYS_INLINE void add(struct sums *sums, uint64_t step, bool is_filler)
{
	sums->a += step;
	sums->b += step;
	sums->c += step;
	sums->d += step;
	sums->e += step;
	sums->f += step;
	__asm__ volatile(""
			 : "+r"(sums->a), "+r"(sums->b), "+r"(sums->c), "+r"(sums->d),
			   "+r"(sums->e), "+r"(sums->f));
	if (is_filler) {
		__asm__ volatile("nop\n\tnop");
		return;
	}
	sums->g += step;
	sums->h += step;
	__asm__ volatile("" : "+r"(sums->g), "+r"(sums->h));
}

void loop_wide(struct loop_data *data, size_t count)
{
	struct sums sums = { 0 };
	uint64_t step = data->random;
	for (; count; count--) {
#pragma GCC unroll 8
		for (int i = 0; i < WIDE_INSTRUCTIONS / 8; i++)
			add(&sums, step, false);
	}
}

void loop_branch(struct loop_data *data, size_t count)
{
	const char *bytes = data->memory;
	size_t mask = data->size - 1;
	for (size_t i = 0; i < count; i++)
		if (bytes[i & mask])
			__asm__ volatile("nop");
}

void loop_count(struct loop_data *data, size_t count)
{
	static const volatile size_t index;
	uint64_t *counters = (uint64_t *)data->memory;
	for (size_t i = 0; i < count; i++) {
		counters[index]++;
		__asm__ volatile("" ::: "memory");
	}
}

void loop_count_plainly(struct loop_data *data, size_t count)
{
	volatile unaligned_counter *counter = (unaligned_counter *)data->memory;
	for (size_t i = 0; i < count; i++)
		*counter += (uint32_t)i;
}

void loop_count_atomically(struct loop_data *data, size_t count)
{
	uint64_t *counter = (uint64_t *)data->memory;
	for (size_t i = 0; i < count; i++)
		__atomic_fetch_add(counter, 1, __ATOMIC_SEQ_CST);
}

void loop_count_in_bins(struct loop_data *data, size_t count)
{
	volatile uint64_t *bins = (uint64_t *)data->memory;
	for (uint64_t i = 0; i < count; i++)
		bins[i * i * UINT64_C(0x9e3779b97f4a7c15) >> 62]++;
}

void loop_update(struct loop_data *data, size_t count)
{
	char *first = data->memory, *end = first + data->size;
	size_t stride = data->stride;
	for (size_t rounds = count / (data->size / stride); rounds; rounds--)
		for (char *at = first; at < end; at += stride)
			++*(volatile uint64_t *)at;
}

void loop_stream(struct loop_data *data, size_t count)
{
	size_t stride = data->stride, lines = data->size / stride;
	uint64_t sum = 0;
	for (size_t rounds = count / lines; rounds; rounds--) {
		const char *at = data->memory;
#pragma GCC unroll 8
		for (size_t i = 0; i < lines; i++)
			sum += *(const volatile uint64_t *)(at + i * stride);
	}
	KEEP(sum);
}

void loop_chase(struct loop_data *data, size_t count)
{
	void *at = data->at;
	for (size_t i = 0; i < count; i++)
		at = *(void *volatile *)at;
	data->at = at;
}

static inline uint64_t next_offset(uint64_t *random, uint64_t mask)
{
	*random = *random * 1664525 + 1013904223;
	return *random >> 24 & mask;
}

/* Four loads to a random number, or the window would be full before the miss buffers. */
void loop_gather(struct loop_data *data, size_t count)
{
	const uint64_t *words = (uint64_t *)data->memory;
	uint64_t random = data->random, mask = data->size / sizeof(*words) - 1, sum = 0;
	for (count /= 4; count; count--) {
		uint64_t offset = next_offset(&random, mask);
		sum += words[offset];
		sum += words[offset ^ mask / 3];
		sum += words[offset ^ mask / 5];
		sum += words[offset ^ mask / 7];
	}
	KEEP(sum);
	data->random = random;
}

void loop_gather_serially(struct loop_data *data, size_t count)
{
	const unsigned char *bytes = (unsigned char *)data->memory;
	uint64_t random = data->random, mask = data->size - 1, byte = 0;
	for (; count; count--)
		byte = bytes[next_offset(&random, mask) ^ byte];
	KEEP(byte);
	data->random = random;
}

static ALWAYS_INLINE void gather(struct loop_data *data, size_t count, int filler)
{
	const uint64_t *words = (uint64_t *)data->memory;
	uint64_t random = data->random, mask = data->size / sizeof(*words) - 1, sum = 0;
	struct sums sums = { 0 };
	for (; count; count--) {
		sum += words[next_offset(&random, mask)];
#pragma GCC unroll 16
		for (int i = 0; i < filler / 8; i++)
			add(&sums, mask, true);
	}
	KEEP(sum);
	data->random = random;
}

static void gather_near(struct loop_data *data, size_t count)
{
	gather(data, count, SHORTEST_FILLER);
}

static void gather_apart(struct loop_data *data, size_t count)
{
	gather(data, count, 2 * SHORTEST_FILLER);
}

static void gather_far(struct loop_data *data, size_t count)
{
	gather(data, count, 4 * SHORTEST_FILLER);
}

loop_function *const loop_gather_with_filler[FILLERS] = { gather_near, gather_apart, gather_far };

/* Each new link goes after a random one. Every order is equally likely, so no prefetcher can
 * follow. */
void loop_grow_ring(struct loop_data *ring, size_t size)
{
	for (size_t i = ring->size / ring->stride; i < size / ring->stride; i++) {
		size_t other = i ? sim_random(&ring->random) % i : 0;
		void **added = (void **)(ring->memory + i * ring->stride);
		void **before = (void **)(ring->memory + other * ring->stride);
		*added = *before;
		*before = added;
	}
	ring->size = size;
	ring->at = ring->memory;
}
