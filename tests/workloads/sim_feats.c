/* Does the one thing that its first argument names, which a simulator might not survive. */
#include <dlfcn.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int cell;

int work(void);
__attribute__((noinline)) int work(void)
{
	for (int i = 0; i < 1000000; i++)
		cell = i;
	return 0;
}

static __attribute__((noinline)) int descend(int kibibytes)
{
	volatile char frame[1024];
	frame[0] = 0;
	return (kibibytes ? descend(kibibytes - 1) : 0) + frame[0];
}

static int spawn(char **argv)
{
	char *no_variables[] = { NULL };
	pid_t child;
	int status;
	if (posix_spawn(&child, argv[0], NULL, NULL, argv, no_variables) ||
	    waitpid(child, &status, 0) < 0)
		return 1;
	return WEXITSTATUS(status);
}

static int work_in(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	int (*function)(void) = library ? (int (*)(void))dlsym(library, "work") : NULL;
	return function ? function() : 1;
}

int main(int argc, char **argv)
{
	const char *feat = argc > 1 ? argv[1] : "";
	if (!strcmp(feat, "descend"))
		return descend(40 << 10);
	if (!strcmp(feat, "spawn"))
		return spawn(argv + 2);
	if (!strcmp(feat, "dlopen"))
		return work_in(argv[2]);
	work();
	if (!strcmp(feat, "abort"))
		abort();
	if (!strcmp(feat, "trap"))
		__builtin_trap();
#ifdef __x86_64__
	if (!strcmp(feat, "avx512"))
		__asm__ volatile("vpxord %zmm0, %zmm0, %zmm0");
#endif
	return 0;
}
