/* Two threads only contend while they run at once, so each gets a CPU of its own.
 * Needs -D_GNU_SOURCE and -pthread. */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct pinned_thread {
	void *(*work)(void *);
	void *argument;
	int cpu;
	pthread_barrier_t *ready;
};

static inline void *run_pinned(void *argument)
{
	const struct pinned_thread *thread = (const struct pinned_thread *)argument;
	cpu_set_t only;
	CPU_ZERO(&only);
	CPU_SET(thread->cpu, &only);
	if (sched_setaffinity(0, sizeof(only), &only)) {
		perror("cannot pin a thread");
		exit(1);
	}
	pthread_barrier_wait(thread->ready);
	return thread->work(thread->argument);
}

/* Runs work(first) and work(second) on the first two CPUs that the process may use. */
static inline void run_two_threads(void *(*work)(void *), void *first, void *second)
{
	cpu_set_t allowed;
	if (sched_getaffinity(0, sizeof(allowed), &allowed) || CPU_COUNT(&allowed) < 2) {
		fputs("this program needs two CPUs\n", stderr);
		exit(1);
	}
	pthread_barrier_t ready;
	pthread_barrier_init(&ready, NULL, 2);
	struct pinned_thread threads[2] = { { work, first, 0, &ready },
					    { work, second, 0, &ready } };
	for (int cpu = 0, found = 0; found < 2; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			threads[found++].cpu = cpu;

	pthread_t ids[2];
	for (int i = 0; i < 2; i++) {
		int error = pthread_create(&ids[i], NULL, run_pinned, &threads[i]);
		if (error) {
			fprintf(stderr, "cannot start a thread: %s\n", strerror(error));
			exit(1);
		}
	}
	for (int i = 0; i < 2; i++)
		pthread_join(ids[i], NULL);
	pthread_barrier_destroy(&ready);
}
