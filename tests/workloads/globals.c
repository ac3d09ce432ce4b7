/* Reads a variable in each kind of section, from a function of its own. Prints where all of them
 * are, a blank line, and the process's mappings. */
#include <stdio.h>

long seeded[64] = { 1 };
const long table[64] = { 1 };
long huge[1 << 20];

#define READER(name, array, index)                                     \
	__attribute__((noinline)) static long name(void)               \
	{                                                              \
		printf("%s %p %s %p\n", #name, (void *)(name), #array, \
		       (const void *)&(array)[index]);                 \
		return *(const volatile long *)&(array)[index];        \
	}
READER(read_data, seeded, 1)
READER(read_rodata, table, 63)
READER(read_bss_start, huge, 0)
READER(read_bss_end, huge, (1 << 20) - 1)

int main(void)
{
	long sum = read_data() + read_rodata() + read_bss_start() + read_bss_end();
	FILE *maps = fopen("/proc/self/maps", "r");
	if (!maps)
		return 1;
	putchar('\n');
	for (int byte; (byte = getc(maps)) != EOF;)
		putchar(byte);
	fclose(maps);
	return sum != 0;
}
