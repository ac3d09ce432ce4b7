/* Dithers a large grey image, carrying the error along each row. Nothing is wrong: it goes through
 * the image once and in order, at the pace of its arithmetic. FIXED only unrolls the loop.
 *
 * Pattern: none in dither
 */
#include "../pattern.h"

#include <string.h>

enum { WIDTH = 4000, HEIGHT = 3000 };

SEPARATE long dither(uint8_t *image, unsigned step)
{
	long ink = 0;
	for (uint8_t *row = image; row < image + (size_t)WIDTH * HEIGHT; row += WIDTH) {
		unsigned error = 0;
#ifdef FIXED
#pragma GCC unroll 2
#endif
		for (int x = 0; x < WIDTH; x++) {
			unsigned wanted = row[x] + error;
			row[x] = wanted / step;
			error = wanted % step;
			ink += row[x];
		}
	}
	return ink;
}

int main(void)
{
	uint8_t *image = zeroed(WIDTH, HEIGHT);
	for (size_t y = 0; y < HEIGHT; y++)
		memset(image + y * WIDTH, (int)(y % 251), WIDTH);
	printf("%ld\n", dither(image, 17));
	free(image);
}
