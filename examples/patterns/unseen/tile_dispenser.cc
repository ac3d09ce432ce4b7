/* Two renderers claim their pixels one at a time from a shared atomic cursor. The fix claims a long
 * run of pixels at once.
 *
 * Pattern: true-sharing in render
 */
#include "../pattern.h"
#include "../two_threads.h"

#include <atomic>

constexpr uint32_t width = 4096, pixels = width * 2800;
#ifdef FIXED
constexpr uint32_t claim = 2048;
#else
constexpr uint32_t claim = 1;
#endif

alignas(64) static std::atomic<uint32_t> cursor;

extern "C" SEPARATE void *render(void *result)
{
	uint64_t light = 0;
	for (uint32_t first; (first = cursor.fetch_add(claim)) < pixels;)
		for (uint32_t pixel = first; pixel < first + claim; pixel++) {
			uint32_t x = pixel % width, y = pixel / width;
			light += (x * x + y * y) >> 9 & 255;
		}
	*static_cast<uint64_t *>(result) = light;
	return nullptr;
}

int main()
{
	uint64_t light[2] = {};
	run_two_threads(render, &light[0], &light[1]);
	printf("%lu\n", light[0] + light[1]);
}
