/* Spends its time in known ways. Each argument names a step, and those that work do so for 0.1 s of
 * CPU time. At the end it prints its time in the kernel and its page faults, since the last "wait".
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { NODES = 1 << 16, PAGE = 4096, PAGES = 256 };

struct node {
	struct node *next;
	char padding[56];
};

struct node nodes[NODES];
char fresh[PAGES * PAGE] __attribute__((aligned(1 << 16)));
static struct node *volatile cursor;
static int zeros;

static void link_up(struct node *list)
{
	for (size_t i = 0; i < NODES; i++)
		list[i].next = &list[(i * 20021 + 1) % NODES];
	cursor = list;
}

__attribute__((noinline)) void chase(void)
{
	struct node *node = cursor;
	for (int i = 0; i < NODES; i++)
		node = node->next;
	cursor = node;
}

__attribute__((noinline)) void fault(void)
{
	for (size_t i = 0; i < PAGES; i++)
		((volatile char *)fresh)[i * PAGE] = 1;
	madvise(fresh, sizeof(fresh), MADV_DONTNEED);
}

__attribute__((noinline)) void call(void)
{
	if (read(zeros, fresh, sizeof(fresh)) < 0)
		exit(1);
}

__attribute__((noinline)) void repeat(void (*work)(void))
{
	for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 10;)
		work();
}

int main(int argc, char **argv)
{
	struct rusage before = { 0 }, after;
	zeros = open("/dev/zero", O_RDONLY);
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "chase") || !strcmp(argv[i], "heap")) {
			link_up(argv[i][0] == 'c' ? nodes : malloc(sizeof(nodes)));
			repeat(chase);
		} else if (!strcmp(argv[i], "fault")) {
			repeat(fault);
		} else if (!strcmp(argv[i], "call")) {
			repeat(call);
		} else if (!strcmp(argv[i], "wait")) {
			dprintf(STDOUT_FILENO, "waiting\n");
			getchar();
			getrusage(RUSAGE_SELF, &before);
		} else if (!strcmp(argv[i], "fork") && fork()) {
			return wait(NULL) < 0;
		}
	}
	getrusage(RUSAGE_SELF, &after);
	printf("%f %ld\n",
	       (double)(after.ru_stime.tv_sec - before.ru_stime.tv_sec) +
		       (double)(after.ru_stime.tv_usec - before.ru_stime.tv_usec) / 1e6,
	       after.ru_minflt - before.ru_minflt);
	return 0;
}
