/* A reverb with many delay lines, each a power of two long and all at the same position, so the
 * live samples share one cache set. The fix pads each delay line by a cache line.
 *
 * Pattern: set-conflict in reverberate
 */
#include "../pattern.h"

enum { LINES = 32, LENGTH = 1024, SAMPLES = 700000 };

#ifdef FIXED
enum { PADDING = 16 };
#else
enum { PADDING = 0 };
#endif

static int delay[LINES][LENGTH + PADDING];

SEPARATE long reverberate(int samples)
{
	long output = 0;
	for (int t = 0; t < samples; t++) {
		int input = (t * 37) % 2001, at = t % LENGTH;
		for (int line = 0; line < LINES; line++) {
			int echo = delay[line][at];
			delay[line][at] = input + line + (echo >> 1);
			output += echo;
		}
	}
	return output;
}

int main(void)
{
	printf("%ld\n", reverberate(SAMPLES));
}
