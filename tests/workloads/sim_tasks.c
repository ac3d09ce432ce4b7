/* Makes the same number of stores from a thread, a forked child and an executed program, and to
 * each kind of memory. Each has a function of its own. First it closes all descriptors. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STORES = 20000 };

#define STORER(name)                                                   \
	static __attribute__((noinline)) void name(volatile int *word) \
	{                                                              \
		for (int i = 0; i < STORES; i++)                       \
			*word = i;                                     \
	}
STORER(in_thread)
STORER(in_child)
STORER(after_exec)
STORER(on_heap)
STORER(on_stack)
STORER(on_anon)

static int counter = 1;

static void *work(void *word)
{
	prctl(PR_SET_NAME, "worker");
	in_thread(word);
	return NULL;
}

int main(int argc, char **argv)
{
	for (int fd = 0; fd < 2048; fd++)
		close(fd);
	if (argc > 1) {
		after_exec(&counter);
		return 0;
	}

	int local, *block = malloc(sizeof(*block));
	on_stack(&local);
	on_heap(block);
	free(block);
	on_anon(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	pthread_t thread;
	pthread_create(&thread, NULL, work, &counter);
	pthread_join(thread, NULL);

	if (fork() == 0) {
		in_child(&counter);
		execl("/nonexistent", "nonexistent", NULL);
		execl(argv[0], argv[0], "again", NULL);
		return 1;
	}
	int status;
	wait(&status);
	return status != 0;
}
