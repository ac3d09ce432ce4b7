#include "record/courier.h"

enum { LOOK_NS = 100 * 1000 * 1000, PATIENCE_LOOKS = 30 };

static void set_flag(struct courier *courier, bool *flag, bool value)
{
	pthread_mutex_lock(&courier->lock);
	*flag = value;
	pthread_cond_broadcast(&courier->changed);
	pthread_mutex_unlock(&courier->lock);
}

void courier_init(struct courier *courier, void (*deliver)(void *context), void *context)
{
	*courier = (struct courier){ .deliver = deliver, .context = context };
	pthread_mutex_init(&courier->lock, NULL);
	pthread_condattr_t steady;
	pthread_condattr_init(&steady);
	pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
	pthread_cond_init(&courier->changed, &steady);
	pthread_condattr_destroy(&steady);
}

bool courier_deinit(struct courier *courier)
{
	if (courier->abandoned) {
		pthread_detach(courier->thread);
		return false;
	}
	set_flag(courier, &courier->closing, true);
	if (courier->has_thread)
		pthread_join(courier->thread, NULL);
	pthread_cond_destroy(&courier->changed);
	pthread_mutex_destroy(&courier->lock);
	return true;
}

/* False if the courier closes instead. */
static bool await_work(struct courier *courier)
{
	pthread_mutex_lock(&courier->lock);
	while (!courier->busy && !courier->closing)
		pthread_cond_wait(&courier->changed, &courier->lock);
	bool busy = courier->busy;
	pthread_mutex_unlock(&courier->lock);
	return busy;
}

static void *work(void *context)
{
	struct courier *courier = context;
	while (await_work(courier)) {
		courier->deliver(courier->context);
		set_flag(courier, &courier->busy, false);
	}
	return NULL;
}

void courier_send(struct courier *courier)
{
	if (!courier->has_thread)
		courier->has_thread = pthread_create(&courier->thread, NULL, work, courier) == 0;
	/* At the limit of processes, slow is better than nothing. */
	if (courier->has_thread)
		set_flag(courier, &courier->busy, true);
	else
		courier->deliver(courier->context);
}

static bool stays_busy(struct courier *courier, uint64_t for_ns)
{
	uint64_t end = monotonic_ns() + for_ns;
	struct timespec until = { (time_t)(end / 1000000000), (long)(end % 1000000000) };
	pthread_mutex_lock(&courier->lock);
	if (courier->busy && for_ns)
		pthread_cond_timedwait(&courier->changed, &courier->lock, &until);
	bool busy = courier->busy;
	pthread_mutex_unlock(&courier->lock);
	return busy;
}

bool courier_is_idle(struct courier *courier)
{
	return !stays_busy(courier, 0);
}

/* Whether the thread has run since `last`, as it does each time that even a slow reader reads. */
static bool has_run(pthread_t thread, struct timespec *last)
{
	struct timespec before = *last;
	clockid_t clock;
	return pthread_getcpuclockid(thread, &clock) || clock_gettime(clock, last) ||
	       last->tv_sec != before.tv_sec || last->tv_nsec != before.tv_nsec;
}

bool courier_await(struct courier *courier, struct hurry hurry)
{
	struct timespec used = { 0 };
	for (int looks = 0; !courier->abandoned && stays_busy(courier, LOOK_NS);) {
		bool hurried = hurry.is_due && hurry.is_due(hurry.context);
		looks = hurried && !has_run(courier->thread, &used) ? looks + 1 : 0;
		courier->abandoned = looks == PATIENCE_LOOKS;
	}
	return !courier->abandoned;
}
