#include "record/sources/perf/ring.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

/* Room is given back in steps: often enough that the kernel can go on writing during a long drain,
 * and seldom enough not to fight it for the control page's cache line. */
enum { RELEASE_BYTES = 1 << 14 };

/* A mapping's record with the longest path is smaller, and so is a call chain of usual depth. A
 * sample with a copy of the stack need not be. */
enum { LARGE_RECORD = 8 << 10 };

/* With many CPUs the rings shrink to keep within ALL_RINGS, but not below the usual size. */
enum { LARGEST_RING = 4 << 20, USUAL_RING = 512 << 10, ALL_RINGS = 32 << 20 };

/* The same for rings that are wanted larger, which also keep within a part of the memory. */
enum { LARGEST_WANTED_RING = 64 << 20, ALL_WANTED_RINGS = 256 << 20, PART_OF_MEMORY = 32 };

size_t ring_size_within(uint64_t wanted, uint64_t lockable, size_t rings, size_t page)
{
	uint64_t size = LARGEST_RING;
	while (size > USUAL_RING && size * rings > ALL_RINGS)
		size /= 2;
	uint64_t all =
		MIN((uint64_t)sysconf(_SC_PHYS_PAGES) * page / PART_OF_MEMORY, ALL_WANTED_RINGS);
	while (size < MIN(wanted, LARGEST_WANTED_RING) && 2 * size * rings <= all)
		size *= 2;
	while (size > page && (size + page) * rings > lockable)
		size /= 2;
	return size;
}

int ring_map(struct ring *ring, int fd, size_t size, bool is_read)
{
	size_t page = sysconf(_SC_PAGESIZE);
	void *base =
		mmap(NULL, page + size, PROT_READ | (is_read ? PROT_WRITE : 0), MAP_SHARED, fd, 0);
	if (base == MAP_FAILED)
		return errno;
	*ring = (struct ring){ .control = base, .data = (uint8_t *)base + page, .size = size };
	return 0;
}

/* Edge-triggered, because a descriptor whose tasks have ended stays ready for ever. */
bool ring_watch(int fd, int epoll)
{
	struct epoll_event wake = { .events = EPOLLIN | EPOLLET };
	return epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &wake) == 0;
}

void ring_unmap(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, sysconf(_SC_PAGESIZE) + ring->size);
	buffer_deinit(&ring->joined);
	*ring = (struct ring){ 0 };
}

/* The `size` bytes at `position`, in one piece. */
static struct cursor bytes_at(struct ring *ring, uint64_t position, size_t size)
{
	size_t offset = position & (ring->size - 1), before_end = ring->size - offset;
	if (size <= before_end)
		return cursor_make(ring->data + offset, size, HOST_BIG_ENDIAN);
	ring->joined.len = 0;
	buffer_put(&ring->joined, ring->data + offset, before_end);
	buffer_put(&ring->joined, ring->data, size - before_end);
	return cursor_make(ring->joined.data, size, HOST_BIG_ENDIAN);
}

/* The size of the record at `tail`, or 0 if no whole record is there. */
static size_t record_at(struct ring *ring, uint64_t tail, uint64_t head, struct perf_record *record)
{
	struct cursor in = bytes_at(ring, tail, PERF_HEADER_BYTES);
	cursor_take(&in, offsetof(struct perf_event_header, size));
	size_t size = cursor_u16(&in);
	if (size > head - tail || head - tail > ring->size)
		return 0;
	in = bytes_at(ring, tail, size);
	return perf_record_next(&in, record) ? size : 0;
}

struct error *ring_drain(struct ring *ring, record_fn *receive, void *context)
{
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->control->data_tail, released = tail;
	if (head != tail) {
		ring->taken[1] = ring->taken[0];
		ring->taken[0] = head - tail;
	}
	struct perf_record record;
	for (size_t size; tail != head && (size = record_at(ring, tail, head, &record));) {
		receive(context, &record);
		ring->largest = MAX(ring->largest, size);
		tail += size;
		if (tail - released >= RELEASE_BYTES) {
			__atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
			released = tail;
		}
	}
	__atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
	if (tail != head)
		return error_new(ERR_FORMAT, "the kernel's ring held a broken record, and what "
					     "followed it is missing from the trace");
	return NULL;
}

/* Two drains, since it can fill while one is under way. */
bool ring_may_have_ended_full(const struct ring *ring)
{
	return ring->taken[0] + ring->taken[1] + MAX(ring->largest, LARGE_RECORD) > ring->size;
}
