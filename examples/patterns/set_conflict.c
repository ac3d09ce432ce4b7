/* Updates 32 counters that lie 4,096 bytes apart, and so all fall in one set of L1. The fix pads
 * each record by a line.
 * Pattern: set-conflict in count */
#include "pattern.h"

enum { CHANNELS = 32, ROUNDS = 700000 };

struct channel {
	int count;
	char buffer[4092];
#ifdef FIXED
	char padding[64];
#endif
};

SEPARATE void count(struct channel *channels)
{
	for (int i = 0; i < CHANNELS; i++)
		channels[i].count += i;
}

int main(void)
{
	static struct channel channels[CHANNELS];
	for (int round = 0; round < ROUNDS; round++)
		count(channels);
	printf("%d\n", channels[3].count);
}
