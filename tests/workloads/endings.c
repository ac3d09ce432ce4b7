/* Does a little work, and then what each argument says: "detach", "mappings" or "abort". */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile char data[1 << 20];

__attribute__((noinline)) static void work(void)
{
	for (size_t i = 0; i < sizeof(data); i += 64)
		data[i]++;
}

/* Starts a daemon, which lives until its standard input ends. */
static void detach(void)
{
	if (fork())
		return;
	setsid();
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	char byte;
	_exit(fork() ? 0 : (int)read(STDIN_FILENO, &byte, 1));
}

/* More than Valgrind's table holds, among the addresses that it still keeps. It goes through the
 * table at each call, so each adds two. */
static void map_many(void)
{
	enum { PAGES = 60000 };
	size_t page = sysconf(_SC_PAGESIZE);
	char *pages = mmap((void *)(100UL << 30), PAGES * page, PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (size_t i = 0; i < PAGES; i += 2)
		if (pages == MAP_FAILED || mprotect(pages + i * page, page, PROT_READ))
			exit(2);
}

int main(int argc, char **argv)
{
	work();
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "detach"))
			detach();
		else if (!strcmp(argv[i], "mappings"))
			map_many();
		else
			abort();
	}
	return 0;
}
