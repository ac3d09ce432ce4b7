/* Stamps 64-byte records that follow a 4-byte header, so that each one's last field straddles two
 * lines. The fix pads the header to a line.
 * Pattern: split-line in stamp */
#include "pattern.h"

enum { RECORDS = 256, ROUNDS = 240000 };

struct __attribute__((packed)) record {
	char text[56];
	uint64_t time;
};

struct __attribute__((packed, aligned(64))) log {
	uint32_t count;
#ifdef FIXED
	char padding[60];
#endif
	struct record records[RECORDS];
};

SEPARATE void stamp(struct log *log, uint64_t time)
{
	for (int i = 0; i < RECORDS; i++)
		log->records[i].time = time;
}

int main(void)
{
	static struct log log;
	for (int round = 0; round < ROUNDS; round++)
		stamp(&log, round);
	printf("%llu\n", (unsigned long long)log.records[5].time);
}
