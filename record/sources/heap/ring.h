/* The shared memory through which all natively running processes send their heap events.
 *
 * A sender takes the next position from `head`, waits until the slot is free, and fills it. Nobody
 * locks, so a process that is stopped or killed holds up no other. A slot's seal is a hash of its
 * position and content: it tells memrec that the event is whole and of this lap. What has been
 * written is memrec's at once, so _exit(), exec and crashes lose nothing. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "record/sources/heap/event.h"

/* Holds the path of memrec's descriptor in /proc, so that the program keeps none open. */
#define HEAP_RING_VARIABLE "MEMREC_HEAP"
#define HEAP_RING_NAME "memrec-heap"
#define HEAP_PID_NAMESPACE "/proc/self/ns/pid"

enum { HEAP_RING_SLOTS = 1 << 15, HEAP_RING_APART = 128 };

struct heap_slot {
	struct heap_event event;
	_Atomic uint64_t seal;
};

struct heap_ring {
	_Alignas(HEAP_RING_APART) _Atomic uint64_t head;
	_Alignas(HEAP_RING_APART) _Atomic uint64_t tail;
	/* Robust, and held by memrec while it listens: so the kernel tells if memrec was killed. */
	_Alignas(HEAP_RING_APART) pthread_mutex_t listening;
	uint64_t pid_namespace; /* its inode; samples have the process IDs of this one */
	_Alignas(HEAP_RING_APART) struct heap_slot slots[HEAP_RING_SLOTS];
};

static inline uint64_t heap_seal(uint64_t position, const struct heap_event *event)
{
	const uint64_t words[] = { (uint64_t)event->change << 32 | event->pid,
				   event->time,
				   event->start,
				   event->size,
				   event->old,
				   event->old_size,
				   event->stack };
	return heap_stack_id(~position, words, sizeof(words) / sizeof(*words));
}
