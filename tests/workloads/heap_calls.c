/* Allocates in every way, each in a function of its own, and touches the blocks. The argument
 * chooses a scene. Blocks are large, so that natively their pages fault when they are touched. */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP static __attribute__((noinline))

enum { SIZE = 1 << 20, STEP = 512, THREADS = 4, MANY = 200000 };

/* Each site is a function that does something after its call, which is thus no tail call. */
#define SITE(name, call)                     \
	KEEP char *name(void *old)           \
	{                                    \
		(void)old;                   \
		char *volatile block = call; \
		return block;                \
	}
#define ANONYMOUS(at, size, flags) \
	mmap(at, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (flags), -1, 0)

/* Wrappers, so that a site lies beyond frames of different kinds. */
KEEP char *xmalloc(size_t size)
{
	char *volatile block = malloc(size);
	return block;
}

KEEP char *scratch_alloc(size_t size)
{
	volatile size_t length = 100;
	volatile char *scratch = __builtin_alloca(length);
	scratch[0] = 0;
	char *volatile block = xmalloc(size);
	return block;
}

SITE(wrapped, scratch_alloc(SIZE))
SITE(plain, malloc(SIZE))
SITE(zeroed, calloc(SIZE / 4, 4))
SITE(grown, realloc(old, SIZE))
SITE(on_64, memalign(64, SIZE))
SITE(on_128, aligned_alloc(128, SIZE))
SITE(on_256, posix_memalign(&old, 256, SIZE) ? NULL : old)
SITE(on_a_page, valloc(SIZE))
SITE(anonymous, ANONYMOUS(NULL, SIZE, 0))
SITE(stretched, mremap(old, SIZE, 2 * SIZE, MREMAP_MAYMOVE))
SITE(wide, ANONYMOUS(NULL, 3 * SIZE, 0))
SITE(in_the_hole, ANONYMOUS(old, SIZE, MAP_FIXED))
SITE(not_moved, malloc(SIZE))
SITE(first_owner, malloc(SIZE))
SITE(second_owner, malloc(SIZE))
SITE(in_thread, malloc(SIZE))
SITE(before_fork, malloc(SIZE))
SITE(in_child, malloc(SIZE))
SITE(untouched, malloc(200))
SITE(last_act, malloc(SIZE))

KEEP char *touch(char *block)
{
	for (size_t i = 0; i < SIZE; i += STEP)
		((volatile char *)block)[i] = 1;
	return block;
}

static void churn(int count)
{
	for (int i = 0; i < count; i++)
		free(untouched(NULL));
}

static void kinds(void)
{
	char *(*const sites[])(void *) = { plain,  zeroed, on_64,    on_a_page,
					   on_128, on_256, anonymous };
	for (size_t i = 0; i < sizeof(sites) / sizeof(*sites); i++)
		touch(sites[i](NULL));
	touch(wrapped(NULL));
	touch(grown(untouched(NULL)));
	touch(stretched(anonymous(NULL)) + SIZE);

	char *three = wide(NULL);
	munmap(three + SIZE, SIZE);
	touch(in_the_hole(three + SIZE));
	touch(three);
	touch(three + 2 * SIZE);

	char *kept = not_moved(NULL);
	volatile size_t too_much = PTRDIFF_MAX;
	if (realloc(kept, too_much))
		abort();
	touch(kept);

	free(touch(first_owner(NULL)));
	free(touch(second_owner(NULL)));
}

static void *work(void *unused)
{
	churn(MANY / 20);
	touch(in_thread(NULL));
	return unused;
}

static void tasks(char *self)
{
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	char *inherited = before_fork(NULL);
	if (fork() == 0) {
		free(touch(inherited));
		touch(in_child(NULL));
		execl(self, self, "exit", NULL);
	}
	free(inherited);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	wait(NULL);
}

/* Goes on allocating once the standard input has ended. */
static void outlive(void)
{
	if (fork() != 0)
		return;
	while (getchar() != EOF)
		;
	churn(MANY);
	puts("survived");
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";
	mallopt(M_MMAP_THRESHOLD, SIZE / 2);
	if (strcmp(scene, "kinds") == 0) {
		kinds();
	} else if (strcmp(scene, "tasks") == 0) {
		tasks(argv[0]);
	} else if (strcmp(scene, "churn") == 0) {
		churn(MANY);
		touch(last_act(NULL));
	} else if (strcmp(scene, "outlive") == 0) {
		outlive();
	} else {
		for (int fd = 0; fd < 64; fd++)
			close(fd);
		touch(last_act(NULL));
		if (strcmp(scene, "crash") == 0)
			raise(SIGTERM);
		_exit(0);
	}
	return 0;
}
