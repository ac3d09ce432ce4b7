#include "record/core/writer_thread.h"

enum { LOOK_NS = 100 * 1000 * 1000, PATIENCE_LOOKS = 30 };

static void set_flag(struct writer_thread *writer, bool *flag, bool value)
{
	pthread_mutex_lock(&writer->lock);
	*flag = value;
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
}

void writer_thread_init(struct writer_thread *writer, void (*deliver)(void *context), void *context)
{
	*writer = (struct writer_thread){ .deliver = deliver,
					  .context = context,
					  .lock = PTHREAD_MUTEX_INITIALIZER,
					  .changed = PTHREAD_COND_INITIALIZER };
}

bool writer_thread_deinit(struct writer_thread *writer)
{
	if (writer->abandoned) {
		pthread_detach(writer->thread);
		return false;
	}
	set_flag(writer, &writer->closing, true);
	if (writer->has_thread)
		pthread_join(writer->thread, NULL);
	pthread_cond_destroy(&writer->changed);
	pthread_mutex_destroy(&writer->lock);
	return true;
}

/* False if the writer closes instead. */
static bool await_work(struct writer_thread *writer)
{
	pthread_mutex_lock(&writer->lock);
	while (!writer->busy && !writer->closing)
		pthread_cond_wait(&writer->changed, &writer->lock);
	bool busy = writer->busy;
	pthread_mutex_unlock(&writer->lock);
	return busy;
}

static void *work(void *context)
{
	struct writer_thread *writer = context;
	while (await_work(writer)) {
		writer->deliver(writer->context);
		set_flag(writer, &writer->busy, false);
	}
	return NULL;
}

void writer_thread_send(struct writer_thread *writer)
{
	if (!writer->has_thread)
		writer->has_thread = pthread_create(&writer->thread, NULL, work, writer) == 0;
	/* At the limit of processes, slow is better than nothing. */
	if (writer->has_thread)
		set_flag(writer, &writer->busy, true);
	else
		writer->deliver(writer->context);
}

static bool stays_busy(struct writer_thread *writer, uint64_t for_ns)
{
	uint64_t end = monotonic_ns() + for_ns;
	struct timespec until = { (time_t)(end / 1000000000), (long)(end % 1000000000) };
	pthread_mutex_lock(&writer->lock);
	if (writer->busy && for_ns)
		pthread_cond_clockwait(&writer->changed, &writer->lock, CLOCK_MONOTONIC, &until);
	bool busy = writer->busy;
	pthread_mutex_unlock(&writer->lock);
	return busy;
}

bool writer_thread_is_idle(struct writer_thread *writer)
{
	return !stays_busy(writer, 0);
}

/* Whether the thread has run since `last`, as it does each time that even a slow reader reads. */
static bool has_run(pthread_t thread, struct timespec *last)
{
	struct timespec before = *last;
	clockid_t clock;
	return pthread_getcpuclockid(thread, &clock) || clock_gettime(clock, last) ||
	       last->tv_sec != before.tv_sec || last->tv_nsec != before.tv_nsec;
}

bool writer_thread_await(struct writer_thread *writer, struct stop_check stop)
{
	struct timespec used = { 0 };
	for (int looks = 0; !writer->abandoned && stays_busy(writer, LOOK_NS);) {
		bool stopping = stop.is_due && stop.is_due(stop.context);
		looks = stopping && !has_run(writer->thread, &used) ? looks + 1 : 0;
		writer->abandoned = looks == PATIENCE_LOOKS;
	}
	return !writer->abandoned;
}
