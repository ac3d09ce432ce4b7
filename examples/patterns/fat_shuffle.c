/* Shuffles whole records of 40 bytes, 18 of them padding. The fix holds the same values in 8 bytes.
 * Pattern: fat-struct in shuffle */
#include "pattern.h"

enum { RECORDS = 1200000, ROUNDS = 7 };

#ifdef FIXED
struct record {
	float weight;
	short id;
	char kind, live;
};
#else
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the padding is the fault
struct record {
	char kind;
	double weight;
	char live;
	long id;
	int spare;
};
#endif

SEPARATE void shuffle(struct record *records, uint64_t state)
{
	for (uint32_t i = RECORDS - 1; i > 0; i--) {
		uint32_t j = random_below(&state, i + 1);
		struct record held = records[i];
		records[i] = records[j];
		records[j] = held;
	}
}

int main(void)
{
	static struct record records[RECORDS];
	for (int i = 0; i < RECORDS; i++)
		records[i] = (struct record){
			.kind = i & 7, .weight = i & 127, .live = i & 1, .id = i & 8191
		};
	for (int round = 0; round < ROUNDS; round++)
		shuffle(records, round);
	printf("%d\n", (int)records[5].id);
}
