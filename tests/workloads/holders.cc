// Blocks that containers and smart pointers hold.
#include "holders.h"

#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

struct Order {
	char payload[1000];
};

struct Book {
	long id;
	std::vector<char> bids, asks;
	APART void open()
	{
		bids.resize(BYTES); /* 1: book.bids */
		asks.resize(BYTES); /* 2: book.asks */
	}
};

std::vector<char> journal;

APART std::vector<char> load()
{
	std::vector<char> loaded(BYTES); /* 3: history */
	return loaded;
}

APART void append(std::vector<char> &to)
{
	to.insert(to.end(), BYTES, 'x'); /* 4: letters */
}

APART void arrays()
{
	Book book;
	asm("" : : "r"(&book) : "memory"); // or gcc 14 takes it apart, and DWARF loses `asks`
	book.open();
	touch(book.bids.data(), 1);
	touch(book.asks.data(), 2);
	std::vector<char> history = load();
	touch(history.data(), 3);
	std::vector<char> letters;
	append(letters);
	touch(letters.data(), 4);
	std::vector<double> prices(BYTES / 8); /* 5: prices */
	touch(prices.data(), 5);
	journal.reserve(BYTES); /* 6: journal */
	touch(journal.data(), 6);
	std::string text(BYTES, 'x'); /* 7: text */
	touch(text.data(), 7);
	std::unique_ptr<char[]> owned(new char[BYTES]); /* 8: owned */
	touch(owned.get(), 8);
	int *plain = new int[BYTES / 4]; /* 9: plain */
	touch(plain, 9);
	std::vector<char> copy = letters; /* 10: copy */
	touch(copy.data(), 10);
	std::vector<std::vector<char>> rows(2);
	for (size_t i = 0; i < rows.size(); i++)
		rows[i].resize(BYTES); /* 11: rows[] */
	touch(rows[1].data(), 11);
}

int main()
{
	arrays();
	std::map<int, Order> by_id;
	std::list<Order> waiting;
	for (int i = 0; i < 100; i++)
		by_id[i].payload[0] = 1; /* crowd: by_id */
	for (int i = 0; i < 100; i++)
		waiting.push_back(Order()); /* crowd: waiting */
	if (fork() == 0) {
		for (auto &entry : by_id)
			touch_member_of_crowd(entry.second.payload + 500);
		for (auto &order : waiting)
			touch_member_of_crowd(order.payload + 500);
		_exit(0);
	}
	wait(NULL);
	_exit(0);
}
