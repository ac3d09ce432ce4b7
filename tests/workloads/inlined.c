/* Never run: the tests look up its instructions, and find their lines by the marks. */
#include <stdio.h>
#include <string.h>

volatile int counter;

__attribute__((always_inline)) static inline void leaf(void)
{
	counter = 0x5eed; /* in leaf */
}

__attribute__((always_inline)) static inline void middle(void)
{
	leaf(); /* in middle */
	counter = 2;
}

__attribute__((noinline)) int outer(void)
{
	static volatile int calls;
	middle(); /* in outer */
	return ++calls;
}

int main(int argc, char **argv)
{
	int (*volatile taken)(const char *) = puts;
	puts(argv[0]);
	fputs(argv[0], stderr);
	return outer() + taken(argv[0]) + (int)strlen(argv[argc - 1]);
}
