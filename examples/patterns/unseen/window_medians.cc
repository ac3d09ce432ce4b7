/* Medians of successive windows of latencies. Nothing is wrong with memory: a window is small and
 * the time goes into mispredicted comparisons. FIXED selects instead of sorting.
 *
 * Pattern: none in median_of
 */
#include "../pattern.h"

#include <algorithm>
#include <array>

using Window = std::array<uint32_t, 3001>;

extern "C" SEPARATE uint32_t median_of(Window &window)
{
	auto middle = window.begin() + window.size() / 2;
#ifdef FIXED
	std::nth_element(window.begin(), middle, window.end());
#else
	std::sort(window.begin(), window.end());
#endif
	return *middle;
}

int main()
{
	Window window;
	uint64_t seed = 5, total = 0;
	for (int round = 0; round < 450; round++) {
		for (uint32_t &latency : window)
			latency = random_below(&seed, 1000000);
		total += median_of(window);
	}
	printf("%lu\n", total);
}
