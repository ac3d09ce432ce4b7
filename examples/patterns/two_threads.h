/* Two threads only contend while they run at once, so each gets a CPU of its own.
 * Needs -D_GNU_SOURCE and -pthread. */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline pthread_t start_on_cpu(int cpu, void *(*work)(void *), void *argument)
{
	cpu_set_t only;
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setaffinity_np(&attributes, sizeof(only), &only);
	pthread_t thread;
	int error = pthread_create(&thread, &attributes, work, argument);
	if (error) {
		fprintf(stderr, "cannot start a thread on CPU %d: %s\n", cpu, strerror(error));
		exit(1);
	}
	pthread_attr_destroy(&attributes);
	return thread;
}

/* Runs work(first) and work(second) on the first two CPUs that the process may use. */
static inline void run_two_threads(void *(*work)(void *), void *first, void *second)
{
	cpu_set_t allowed;
	if (sched_getaffinity(0, sizeof(allowed), &allowed) || CPU_COUNT(&allowed) < 2) {
		fputs("this program needs two CPUs\n", stderr);
		exit(1);
	}
	pthread_t threads[2];
	for (int cpu = 0, started = 0; started < 2; cpu++) {
		if (CPU_ISSET(cpu, &allowed)) {
			threads[started] = start_on_cpu(cpu, work, started ? second : first);
			started++;
		}
	}
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
}
