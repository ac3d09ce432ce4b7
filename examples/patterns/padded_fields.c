/* Reads every field of 48 MB of records, in which the order of the fields leaves 21 of 48 bytes as
 * padding. The fix orders them by size, which makes a record 32 bytes.
 * Pattern: fat-struct in settle */
#include "pattern.h"

enum { TRADES = 1000000, ROUNDS = 20 };

#ifdef FIXED
struct trade {
	long price, volume, fee;
	char side, venue, state;
};
#else
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the padding is the fault
struct trade {
	char side;
	long price;
	char venue;
	long volume;
	char state;
	long fee;
};
#endif

SEPARATE long settle(struct trade *trades)
{
	long total = 0;
	for (struct trade *trade = trades; trade < trades + TRADES; trade++) {
		total += trade->side * trade->price * trade->volume - trade->fee;
		trade->state = trade->venue;
	}
	return total;
}

int main(void)
{
	static struct trade trades[TRADES];
	for (int i = 0; i < TRADES; i++)
		trades[i] = (struct trade){ .side = i & 1, .price = i, .venue = 2, .volume = 3 };
	long total = 0;
	for (int round = 0; round < ROUNDS; round++)
		total += settle(trades);
	printf("%ld\n", total);
}
