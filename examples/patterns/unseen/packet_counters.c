/* Per-port traffic counters follow a short header in a packed block, so the pair of counters that
 * each packet updates straddles two cache lines. The fix aligns the counters.
 *
 * Pattern: split-line in account
 */
#include "../pattern.h"

enum { PORTS = 4, BURST = 2048, BURSTS = 18000 };

typedef uint64_t pair __attribute__((vector_size(16), aligned(1)));

struct port {
	char name[56];
#ifdef FIXED
	char padding[8];
#endif
	pair packets_and_bytes;
} __attribute__((packed, aligned(64)));

static struct port ports[PORTS];

SEPARATE void account(const uint8_t *destination, pair amount)
{
#pragma GCC unroll 4
	for (int i = 0; i < BURST; i++)
		ports[destination[i]].packets_and_bytes += amount;
}

int main(void)
{
	static uint8_t destination[BURST];
	uint64_t seed = 6, total = 0;
	for (int i = 0; i < BURST; i++)
		destination[i] = random_below(&seed, PORTS);
	for (int burst = 0; burst < BURSTS; burst++)
		account(destination, (pair){ 1, 64 + burst % 1400 });
	for (int i = 0; i < PORTS; i++)
		total += ports[i].packets_and_bytes[0] ^ ports[i].packets_and_bytes[1];
	printf("%lu\n", total);
}
