/* Updates 26 MB of accounts through a vector of pointers that is in no order. The fix sorts the
 * pointers by address first.
 * Pattern: random-access in add_interest */
#include <algorithm>
#include <vector>

#include "pattern.h"

constexpr int ACCOUNTS = 400000, ROUNDS = 24;

struct alignas(64) Account {
	long balance, rate, earned, fee, days, lowest, highest, limit;
};

SEPARATE void add_interest(const std::vector<Account *> &accounts)
{
	for (Account *account : accounts) {
		long interest = account->balance * account->rate >> 10;
		account->earned += interest;
		account->balance += interest - account->fee;
		account->days++;
		account->lowest = std::min(account->lowest, account->balance);
		account->highest = std::max(account->highest, account->balance);
	}
}

int main()
{
	std::vector<Account> all(ACCOUNTS, Account{ 10000, 3, 0, 1, 0, 10000, 10000, 0 });
	std::vector<Account *> active(ACCOUNTS);
	uint32_t *order = shuffled(ACCOUNTS);
	for (size_t i = 0; i < active.size(); i++)
		active[i] = &all[order[i]];
	free(order);
	const Account *watched = active[0];
#ifdef FIXED
	std::sort(active.begin(), active.end());
#endif
	for (int round = 0; round < ROUNDS; round++)
		add_interest(active);
	printf("%ld\n", watched->balance);
}
