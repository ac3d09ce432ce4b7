/* Sorts, hashes, formats and reads the clock until it is killed: ordinary code, mostly libc's. */
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WORDS = 8 };

static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

int main(void)
{
	static char words[WORDS][16];
	for (;;) {
		struct timespec now;
		hcreate(WORDS);
		for (size_t i = 0; i < WORDS; i++) {
			clock_gettime(CLOCK_MONOTONIC, &now);
			snprintf(words[i], sizeof(words[i]), "%x", (unsigned)now.tv_nsec * 40503);
			hsearch((ENTRY){ .key = words[i] }, ENTER);
		}
		hdestroy();
		qsort(words, WORDS, sizeof(*words), compare);
	}
}
