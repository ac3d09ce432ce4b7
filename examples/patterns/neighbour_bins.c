/* Two threads each fill a histogram of their own with plain stores, but the two histograms share a
 * line. The fix gives each its own lines.
 * Pattern: false-sharing in tally */
#include "pattern.h"
#include "two_threads.h"

enum { BINS = 8, DRAWS = 12000000 };

struct histogram {
	unsigned bins[BINS];
#ifdef FIXED
	char padding[96];
#endif
};

SEPARATE void *tally(void *argument)
{
	struct histogram *histogram = argument;
	uint64_t state = 1;
	for (int i = 0; i < DRAWS; i++)
		histogram->bins[random_below(&state, BINS)]++;
	return NULL;
}

int main(void)
{
	static struct histogram histograms[2] __attribute__((aligned(128)));
	run_two_threads(tally, &histograms[0], &histograms[1]);
	printf("%u\n", histograms[0].bins[5] + histograms[1].bins[5]);
}
