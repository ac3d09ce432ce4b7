/* Mixes 24 tracks, a sample of each at a time. Each track is 8 KiB long, so the 24 lines in use
 * share a set of L1 and evict each other before they are used up. The fix pads each track by a
 * line.
 * Pattern: set-conflict in mix */
#include "pattern.h"

enum { TRACKS = 24, SAMPLES = 2048, ROUNDS = 900 };

struct track {
	int samples[SAMPLES];
#ifdef FIXED
	char padding[64];
#endif
};

SEPARATE void mix(int *out, const struct track *tracks, int count)
{
	for (int i = 0; i < SAMPLES; i++) {
		int sum = 0;
		for (int t = 0; t < count; t++)
			sum += tracks[t].samples[i];
		out[i] = sum;
	}
}

int main(void)
{
	static struct track tracks[TRACKS];
	static int out[SAMPLES];
	for (int t = 0; t < TRACKS; t++)
		for (int i = 0; i < SAMPLES; i++)
			tracks[t].samples[i] = t ^ i;
	for (int round = 0; round < ROUNDS; round++)
		mix(out, tracks, TRACKS);
	printf("%d\n", out[5]);
}
