/* A counter in a packed struct straddles two cache lines. The fix moves it inside one.
 * Pattern: split-line in count */
#include "pattern.h"

enum { STEPS = 30000000 };

struct __attribute__((packed, aligned(64))) packet {
#ifdef FIXED
	unsigned count;
	char head[62];
#else
	char head[62];
	unsigned count;
#endif
};

SEPARATE void count(volatile struct packet *packet)
{
	for (int i = 0; i < STEPS; i++)
		packet->count += i;
}

int main(void)
{
	static struct packet packet;
	count(&packet);
	printf("%u\n", packet.count);
}
