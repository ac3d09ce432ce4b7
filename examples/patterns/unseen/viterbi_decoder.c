/* Viterbi decoding of a hidden Markov model. The search for the best predecessor of a state walks
 * down a column of the transition matrix. The fix stores the matrix transposed.
 *
 * Pattern: large-stride in advance
 */
#include "../pattern.h"

enum { STATES = 2200, SYMBOLS = 6 };

#ifdef FIXED
#define AT(from, to) ((size_t)(to)*STATES + (from))
#else
#define AT(from, to) ((size_t)(from)*STATES + (to))
#endif

SEPARATE void advance(const int *penalty, const int *before, int *after, int symbol)
{
	for (int to = 0; to < STATES; to++) {
		int best = INT32_MAX;
		for (int from = 0; from < STATES; from++) {
			int cost = before[from] + penalty[AT(from, to)];
			best = cost < best ? cost : best;
		}
		after[to] = best + (to * symbol) % 23;
	}
}

int main(void)
{
	static int cost[2][STATES];
	int *penalty = zeroed((size_t)STATES * STATES, sizeof(*penalty));
	for (int from = 0; from < STATES; from++)
		for (int to = from % 40; to < STATES; to += 40)
			penalty[AT(from, to)] = -((from * 7 + to * 3) % 101);
	for (int t = 0; t < SYMBOLS; t++)
		advance(penalty, cost[t & 1], cost[~t & 1], t + 5);
	long total = 0;
	for (int state = 0; state < STATES; state++)
		total += cost[SYMBOLS & 1][state];
	printf("%ld\n", total);
	free(penalty);
}
