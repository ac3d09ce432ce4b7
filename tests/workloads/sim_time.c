/* Loops that take known shares of their time waiting, on a machine with 32K, 256K and 1M of cache.
 */
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#define NOINLINE __attribute__((noipa))
enum { LINE = 64, PAGE = 4096, HUGE_PAGE = 2 << 20, LINES = 1 << 18, STEPS = 1 << 16, AHEAD = 16 };

struct line {
	volatile uint64_t next;
	char rest[LINE - sizeof(uint64_t)];
};

/* Visits every line once, in no order. */
static uint64_t after(uint64_t index)
{
	return (index * 6364136223846793005U + 1442695040888963407U) % LINES;
}

static NOINLINE struct line *make_lines(int advice)
{
	size_t size = LINES * sizeof(struct line);
	struct line *lines = aligned_alloc(HUGE_PAGE, size);
	if (!lines)
		abort();
	madvise(lines, size, advice);
	for (uint64_t i = 0; i < LINES; i++)
		lines[i].next = after(i);
	return lines;
}

#define CHASE(name)                                       \
	static NOINLINE uint64_t name(struct line *lines) \
	{                                                 \
		uint64_t at = 0;                          \
		for (int i = 0; i < STEPS; i++)           \
			at = lines[at].next;              \
		return at;                                \
	}
CHASE(chase)
CHASE(chase_in_huge_pages)

static NOINLINE uint64_t gather(struct line *lines)
{
	uint64_t sum = 0;
	for (uint64_t i = 0, at = 1; i < STEPS; i++, at = after(at))
		sum += lines[at].next;
	return sum;
}

static NOINLINE uint64_t chase_with_prefetch(struct line *lines)
{
	uint64_t at = 2, ahead = at;
	for (int i = 0; i < AHEAD; i++)
		ahead = after(ahead);
	for (int i = 0; i < STEPS; i++, ahead = after(ahead)) {
		__builtin_prefetch(&lines[ahead]);
		at = lines[at].next;
	}
	return at;
}

static NOINLINE uint64_t stay_in_l1(struct line *lines)
{
	uint64_t sum = 0;
	for (int i = 0; i < 16 * STEPS; i++)
		sum += lines[i % 16].next;
	return sum;
}

static NOINLINE void fill_one_set(struct line *lines)
{
	for (size_t i = 0; i < STEPS; i++)
		lines[i % 16 * PAGE / LINE].next = i;
}

static NOINLINE uint64_t multiply(uint64_t x)
{
	for (int i = 0; i < 16 * STEPS; i++)
		x *= x;
	return x;
}

static NOINLINE void touch_new_pages(void)
{
	for (int round = 0; round < 1000; round++) {
		volatile char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		page[(size_t)round * LINE % PAGE] = 1;
		munmap((void *)page, PAGE);
	}
}

#ifdef __x86_64__
static NOINLINE void store_past_the_caches(struct line *lines)
{
	for (int i = 0; i < STEPS; i++)
		__asm__ volatile("movnti %1, %0" : "=m"(lines[i % 16].next) : "r"(0L));
}
#endif

int main(void)
{
	struct line *small = make_lines(MADV_NOHUGEPAGE), *huge = make_lines(MADV_HUGEPAGE);
	uint64_t sum = chase(small) + chase_in_huge_pages(huge) + gather(small) +
		       chase_with_prefetch(huge) + stay_in_l1(small) + multiply(3);
	fill_one_set(small);
	touch_new_pages();
#ifdef __x86_64__
	store_past_the_caches(small);
#endif
	free(small);
	free(huge);
	return sum == 1;
}
