/* Joins orders with a large customer table and prices each one. The row of each order is far from
 * the last, and the pricing hides the next from the processor. The fix prefetches rows ahead.
 *
 * Pattern: random-access in join_orders
 */
#include "../pattern.h"

enum { CUSTOMERS = 1 << 20, ORDERS = 1 << 19, AHEAD = 12, REPORTS = 3 };

struct customer {
	uint64_t terms[8];
};

SEPARATE uint64_t join_orders(const struct customer *customers, const uint32_t *orders)
{
	uint64_t revenue = 0;
	for (int i = 0; i < ORDERS; i++) {
#ifdef FIXED
		__builtin_prefetch(&customers[orders[i + AHEAD]]);
#endif
		const struct customer *customer = &customers[orders[i]];
		uint64_t price = 1000 + i % 512;
		for (int term = 0; term < 8; term++)
			price += price * customer->terms[term] / 1000 + term;
		revenue += price;
	}
	return revenue;
}

int main(void)
{
	struct customer *customers = checked(aligned_alloc(64, CUSTOMERS * sizeof(*customers)));
	uint32_t *orders = zeroed(ORDERS + AHEAD, sizeof(*orders));
	uint64_t seed = 11, total = 0;
	for (int i = 0; i < CUSTOMERS; i++)
		customers[i] = (struct customer){ { i % 64, 19, 7 } };
	for (int i = 0; i < ORDERS; i++)
		orders[i] = random_below(&seed, CUSTOMERS);
	for (int report = 0; report < REPORTS; report++)
		total += join_orders(customers, orders);
	printf("%lu\n", total);
	free(orders);
	free(customers);
}
