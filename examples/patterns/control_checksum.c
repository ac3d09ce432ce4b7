/* No fault: a CRC reads its table at random, but the table fits L1. FIXED only prefetches the text,
 * which was never waited for.
 * Pattern: none in checksum */
#include "pattern.h"

enum { LENGTH = 1 << 16, ROUNDS = 400 };

SEPARATE uint32_t checksum(uint32_t crc, const uint32_t *table, const uint8_t *text)
{
	for (int line = 0; line < LENGTH; line += 64) {
#ifdef FIXED
		__builtin_prefetch(&text[(line + 512) % LENGTH]);
#endif
		for (int i = 0; i < 64; i++)
			crc = table[(crc ^ text[line + i]) & 255] ^ crc >> 8;
	}
	return crc;
}

int main(void)
{
	static uint32_t table[256];
	static uint8_t text[LENGTH];
	for (int i = 0; i < 256; i++) {
		table[i] = i;
		for (int bit = 0; bit < 8; bit++)
			table[i] = table[i] >> 1 ^ (table[i] & 1) * 0xedb88320;
	}
	for (int i = 0; i < LENGTH; i++)
		text[i] = i * 7;
	uint32_t crc = ~0U;
	for (int round = 0; round < ROUNDS; round++)
		crc = checksum(crc, table, text);
	printf("%x\n", crc);
}
