/* A second thread that writes what the recording hands it, one delivery at a time, so that a slow
 * disk or reader holds up neither the rings nor the signals.
 *
 * What a delivery uses is the writer's from writer_thread_send() until the writer is idle again.
 * All calls are for the one thread that owns it. */
#pragma once

#include <pthread.h>

#include "base/util.h"

/* Asked several times a second during a wait: has memrec been told to end? If so, a reader that
 * takes nothing for some seconds is given up. The zero value waits for ever. */
struct stop_check {
	bool (*is_due)(void *context);
	void *context;
};

struct writer_thread {
	void (*deliver)(void *context);
	void *context;
	pthread_t thread;
	bool has_thread;
	bool abandoned; /* it is stuck in a write, and keeps itself and its delivery */

	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool busy, closing;
};

/* The thread starts with the first delivery, and inherits the signal mask. */
void writer_thread_init(struct writer_thread *writer, void (*deliver)(void *context),
			void *context);
/* Waits for the delivery in hand. False if the writer has been abandoned: then neither it nor its
 * context may be freed. */
bool writer_thread_deinit(struct writer_thread *writer);

/* The writer must be idle. */
void writer_thread_send(struct writer_thread *writer);
bool writer_thread_is_idle(struct writer_thread *writer);
/* Waits until it is idle. False if it has been abandoned, now or earlier. */
bool writer_thread_await(struct writer_thread *writer, struct stop_check stop);
