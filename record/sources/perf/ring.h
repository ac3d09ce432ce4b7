/* The reading side of the kernel's ring of perf records.
 *
 * The kernel advances the head and we the tail; both only grow, and a record may wrap around the
 * end of the data. A ring is just a control page and memory, so a test can play the kernel. */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"
#include "base/error.h"
#include "fmt/perf_abi/record.h"

struct ring {
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size;	      /* of the data: a power of two */
	size_t taken[2];      /* by the last two drains that found anything */
	size_t largest;	      /* of the records so far */
	struct buffer joined; /* the last record that wrapped */
};

/* The data size for each of `rings`, with their control pages, to fit in `lockable` bytes. At least
 * one page, which may not fit. It is larger than usual if more is `wanted`. */
size_t ring_size_within(uint64_t wanted, uint64_t lockable, size_t rings, size_t page);

/* Maps `size` bytes of data, a power of two of pages. Returns 0 or an errno. Unless it `is_read`,
 * the kernel overwrites old records, so the ring never fills. */
int ring_map(struct ring *ring, int fd, size_t size, bool is_read);
/* Makes `epoll` ready whenever the kernel signals the ring of `fd`. False, with errno, if it
 * cannot. */
bool ring_watch(int fd, int epoll);
/* Also for a ring that is all zero. */
void ring_unmap(struct ring *ring);

/* The record is valid during the call. */
typedef void record_fn(void *context, const struct perf_record *record);

/* Yields the records that were there at the start, and frees their room. If the ring makes no
 * sense, it is emptied and that is an error. */
struct error *ring_drain(struct ring *ring, record_fn *receive, void *context);
/* Whether it may have been full after its last record, and so lost some that no record tells of. */
bool ring_may_have_ended_full(const struct ring *ring);
