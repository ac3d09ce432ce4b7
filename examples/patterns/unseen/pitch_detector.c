/* Autocorrelation of one microphone in a recording of sixteen interleaved channels. Each cache line
 * yields one sample. The fix copies that channel out once.
 *
 * Pattern: sparse-line in correlate
 */
#include "../pattern.h"

enum { CHANNELS = 16, FRAMES = 700000, LAGS = 36, MICROPHONE = 5 };

SEPARATE long correlate(const int *samples, size_t step, size_t lag)
{
	long sum = 0;
	for (size_t i = lag; i < FRAMES; i++)
		sum += (long)samples[i * step] * samples[(i - lag) * step];
	return sum;
}

int main(void)
{
	int *recording = zeroed((size_t)FRAMES * CHANNELS, sizeof(*recording));
	for (int i = 0; i < FRAMES; i++)
		recording[i * CHANNELS + MICROPHONE] = i % 29 - 14;
	const int *samples = recording + MICROPHONE;
	size_t step = CHANNELS;
#ifdef FIXED
	static int mono[FRAMES];
	for (size_t i = 0; i < FRAMES; i++)
		mono[i] = samples[i * step];
	samples = mono;
	step = 1;
#endif
	long best = 0;
	int period = 0;
	for (int lag = 2; lag < LAGS; lag++) {
		long score = correlate(samples, step, lag);
		if (score > best) {
			best = score;
			period = lag;
		}
	}
	printf("%d %ld\n", period, best);
	free(recording);
}
