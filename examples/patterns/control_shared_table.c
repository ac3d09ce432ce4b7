/* No fault: two threads share a table, but only read it. FIXED gives each a copy, to no gain.
 * Pattern: none in translate */
#include "pattern.h"
#include "two_threads.h"

enum { ENTRIES = 1024, STEPS = 15000000 };

struct job {
	const uint32_t *table;
	uint32_t result;
};

SEPARATE void *translate(void *argument)
{
	struct job *job = argument;
	uint32_t value = 0;
	for (int i = 0; i < STEPS; i++)
		value = job->table[(value + i) % ENTRIES];
	job->result = value;
	return NULL;
}

int main(void)
{
	uint32_t *table = shuffled(ENTRIES), *copy = shuffled(ENTRIES);
#ifdef FIXED
	struct job first = { .table = table }, second = { .table = copy };
#else
	struct job first = { .table = table }, second = { .table = table };
#endif
	run_two_threads(translate, &first, &second);
	printf("%u\n", first.result + second.result);
	free(table);
	free(copy);
}
