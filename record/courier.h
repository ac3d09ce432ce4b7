/* A second thread that writes what the recording hands it, one delivery at a time, so that a slow
 * disk or reader holds up neither the rings nor the signals.
 *
 * What a delivery uses is the courier's from courier_send() until the courier is idle again. All
 * calls are for the one thread that owns it. */
#pragma once

#include <pthread.h>

#include "base/util.h"

/* Asked several times a second during a wait: has memrec been told to end? If so, a reader that
 * takes nothing for some seconds is given up. The zero value waits for ever. */
struct hurry {
	bool (*is_due)(void *context);
	void *context;
};

struct courier {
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
void courier_init(struct courier *courier, void (*deliver)(void *context), void *context);
/* Waits for the delivery in hand. False if the courier has been abandoned: then neither it nor its
 * context may be freed. */
bool courier_deinit(struct courier *courier);

/* The courier must be idle. */
void courier_send(struct courier *courier);
bool courier_is_idle(struct courier *courier);
/* Waits until it is idle. False if it has been abandoned, now or earlier. */
bool courier_await(struct courier *courier, struct hurry hurry);
