/* Counts the open orders among 8 MB of them, reading one byte of each line. The fix keeps the
 * states in a vector of their own.
 * Pattern: sparse-line in count_open */
#include <vector>

#include "pattern.h"

constexpr int ORDERS = 1 << 17, ROUNDS = 300;

struct Order {
	long customer;
	double price;
	char address[47];
#ifndef FIXED
	char open;
#endif
};

struct Book {
	std::vector<Order> orders = std::vector<Order>(ORDERS);
#ifdef FIXED
	std::vector<char> states = std::vector<char>(ORDERS);
#endif

	char &open(int i)
	{
#ifdef FIXED
		return states[i];
#else
		return orders[i].open;
#endif
	}
};

SEPARATE int count_open(Book &book)
{
	int count = 0;
	for (int i = 0; i < ORDERS; i++)
		count += book.open(i) != 0;
	return count;
}

int main()
{
	Book book;
	long total = 0;
	for (int round = 0; round < ROUNDS; round++) {
		book.open(round * 401) = 1;
		total += count_open(book);
	}
	printf("%ld\n", total);
}
