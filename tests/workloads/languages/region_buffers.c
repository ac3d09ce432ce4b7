/* Each thread of an OpenMP region has a buffer of its own. gcc's build uses its runtime, and
 * clang's the one thread of the stand-in below. */
#include <stdlib.h>

enum { BYTES = 1 << 20 };

#ifdef __clang__
__attribute__((weak)) void __kmpc_fork_call(void *at, int count, void (*region)(int *, int *), ...)
{
	(void)at;
	(void)count;
	int thread = 0;
	region(&thread, &thread);
}
#endif

__attribute__((noinline)) void step(void)
{
#pragma omp parallel
	{
		volatile char *buffer = malloc(BYTES);
		for (int i = 0; i < BYTES; i += 4096)
			buffer[i] = 1;
	}
}

int main(void)
{
	step();
}
