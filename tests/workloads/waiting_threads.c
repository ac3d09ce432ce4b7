/* A process to attach to. It starts threads that wait, and prints the ID of the first. A byte on
 * stdin lets them go, and starts one more. Each touches PAGES pages of its own in `pages`.
 * With an argument it goes on starting threads while it waits. At the end it prints their number.
 */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { EARLY = 3, MOST = 400, PAGES = 4, LARGEST_PAGE = 1 << 16, STACK = 1 << 18, PAUSE_US = 300 };

__attribute__((aligned(LARGEST_PAGE))) volatile char pages[MOST][PAGES][LARGEST_PAGE];
static pthread_t threads[MOST];
static int count;

static int may_go(int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, timeout_ms) > 0;
}

static void *touch(void *thread)
{
	long index = (pthread_t *)thread - threads;
	if (index == 0)
		dprintf(STDOUT_FILENO, "%ld\n", syscall(SYS_gettid));
	may_go(-1);
	for (int i = 0; i < PAGES; i++)
		pages[index][i][0] = 1;
	return NULL;
}

static void start_thread(void)
{
	pthread_attr_t attr;
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, STACK);
	count += pthread_create(&threads[count], &attr, touch, &threads[count]) == 0;
	pthread_attr_destroy(&attr);
}

int main(int argc, char **argv)
{
	(void)argv;
	madvise((void *)pages, sizeof(pages), MADV_NOHUGEPAGE);
	for (int i = 0; i < EARLY; i++)
		start_thread();
	while (argc > 1 && count < MOST - 1 && !may_go(0)) {
		start_thread();
		usleep(PAUSE_US);
	}
	may_go(-1);
	start_thread();
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%d\n", count);
	return 0;
}
