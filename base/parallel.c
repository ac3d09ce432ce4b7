#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

struct pool {
	struct error *(*work)(void *context, size_t worker, size_t item);
	void *context;
	size_t count;
	atomic_size_t next;
	cpu_set_t allowed; /* empty if it is not known */
};

struct worker {
	struct pool *pool;
	size_t index;
	pthread_t thread;
	struct error *err;
};

size_t parallel_cpus(void)
{
	cpu_set_t allowed;
	if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
		return CPU_COUNT(&allowed);
	long online = sysconf(_SC_NPROCESSORS_ONLN);
	return MAX(online, 1);
}

static void *run(void *argument)
{
	struct worker *worker = argument;
	struct pool *pool = worker->pool;
	for (size_t item; (item = atomic_fetch_add(&pool->next, 1)) < pool->count;) {
		worker->err = pool->work(pool->context, worker->index, item);
		if (worker->err)
			atomic_store(&pool->next, pool->count);
	}
	return NULL;
}

static void *begin(void *argument)
{
	const struct worker *worker = argument;
	sched_setaffinity(0, sizeof(cpu_set_t), &worker->pool->allowed);
	return run(argument);
}

/* In a VM, the kernel takes a halted CPU for a busy one, and may leave a new thread waiting behind
 * its creator for many milliseconds. So it starts elsewhere, and is then free to go anywhere. */
static bool start(struct worker *worker)
{
	cpu_set_t elsewhere = worker->pool->allowed;
	int here = sched_getcpu();
	pthread_attr_t attributes;
	bool started = false;
	if (here >= 0 && CPU_COUNT(&elsewhere) > 1 && !pthread_attr_init(&attributes)) {
		CPU_CLR(here, &elsewhere);
		pthread_attr_setaffinity_np(&attributes, sizeof(elsewhere), &elsewhere);
		started = !pthread_create(&worker->thread, &attributes, begin, worker);
		pthread_attr_destroy(&attributes);
	}
	return started || !pthread_create(&worker->thread, NULL, run, worker);
}

struct error *parallel_for(size_t jobs, size_t count,
			   struct error *(*work)(void *context, size_t worker, size_t item),
			   void *context)
{
	struct pool pool = { .work = work, .context = context, .count = count };
	jobs = MIN(jobs, count);
	SCOPED(free_ptr) struct worker *workers = xcalloc(jobs, sizeof(*workers));
	if (jobs > 1)
		sched_getaffinity(0, sizeof(pool.allowed), &pool.allowed);
	size_t started = 1;
	/* If a thread cannot be had, the others do its share. */
	for (; started < jobs; started++) {
		workers[started] = (struct worker){ .pool = &pool, .index = started };
		if (!start(&workers[started]))
			break;
	}
	workers[0].pool = &pool;
	run(&workers[0]);

	struct error *first = workers[0].err;
	for (size_t i = 1; i < started; i++) {
		pthread_join(workers[i].thread, NULL);
		first = error_first(first, workers[i].err);
	}
	return first;
}
