/* Bellman-Ford rounds over linked adjacency lists. The edges lie in the order they were read, so
 * each link leads far away. The fix places the edges of each town side by side.
 *
 * Pattern: pointer-chase in relax_roads
 */
#include "../pattern.h"

enum { TOWNS = 1000, DEGREE = 80, ROADS = TOWNS * DEGREE, ROUNDS = 150 };

struct road {
	struct road *next;
	int to, length;
};

SEPARATE void relax_roads(struct road *const *first, int *distance)
{
	for (int town = 0; town < TOWNS; town++) {
		int best = distance[town];
		for (const struct road *road = first[town]; road; road = road->next) {
			int via = distance[road->to] + road->length;
			best = via < best ? via : best;
		}
		distance[town] = best;
	}
}

int main(void)
{
	static struct road *first[TOWNS];
	static int distance[TOWNS];
	struct road *roads = zeroed(ROADS, sizeof(*roads));
	uint32_t *arrival = shuffled(ROADS);
	uint64_t seed = 9;
	for (int i = 0; i < ROADS; i++) {
#ifdef FIXED
		struct road *road = &roads[i];
#else
		struct road *road = &roads[arrival[i]];
#endif
		road->to = random_below(&seed, TOWNS);
		road->length = 1 + random_below(&seed, 900);
		road->next = first[i / DEGREE];
		first[i / DEGREE] = road;
	}
	for (int town = 1; town < TOWNS; town++)
		distance[town] = 1 << 28;
	for (int round = 0; round < ROUNDS; round++)
		relax_roads(first, distance);
	long total = 0;
	for (int town = 0; town < TOWNS; town++)
		total += distance[town];
	printf("%ld\n", total);
	free(arrival);
	free(roads);
}
