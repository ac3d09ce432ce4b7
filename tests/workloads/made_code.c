/* Runs a copy of a function from anonymous memory and names it in a JIT map; then asks the vDSO for
 * the time. Prints the map's path, and waits for a line on stdin. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { CODE_BYTES = 256, PAGE = 64 << 10, PAGES = 32 };

static char area[(PAGES + 1) * PAGE];

__attribute__((noinline, aligned(CODE_BYTES))) static void touch(volatile char *bytes)
{
	for (long page = 0; page < PAGES; page++)
		bytes[page * PAGE] = 1;
}

int main(void)
{
	char *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	if (!map)
		return 1;
	fprintf(map, "%p %x made at run time@1\n", (void *)code, CODE_BYTES);
	fclose(map);
	puts(path);
	memcpy(code, (const void *)touch, CODE_BYTES);
	__builtin___clear_cache(code, code + CODE_BYTES);
	((void (*)(volatile char *))code)(area + PAGE);
	for (int i = 0; i < 2000000; i++)
		clock_gettime(CLOCK_MONOTONIC, &(struct timespec){ 0 });
	getchar();
	return 0;
}
