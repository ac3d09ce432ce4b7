// Memory faults in C++, each beside an innocent that resembles it. Sized for a simulated L3 of 1
// MiB.
#include <algorithm>
#include <cstdio>
#include <list>
#include <numeric>
#include <random>
#include <vector>

#define NOINLINE __attribute__((noinline))

enum { SIDE = 768, BODIES = 12000, ITEMS = 80000, STEPS = 10 };

struct body {
	double x, cold[14], vx, colder[16];
};

NOINLINE std::vector<double> make_grid()
{
	return std::vector<double>(SIDE * SIDE, 1.0);
}

NOINLINE double by_columns(const std::vector<double> &grid)
{
	double sum = 0;
	for (size_t i = 0; i < SIDE; i++)
		for (size_t j = 0; j < SIDE; j++)
			sum += grid[j * SIDE + i];
	return sum;
}

NOINLINE double by_rows(const std::vector<double> &grid)
{
	return std::accumulate(grid.begin(), grid.end(), 0.0);
}

NOINLINE std::vector<body> make_bodies()
{
	return std::vector<body>(BODIES);
}

NOINLINE void drift(std::vector<body> &bodies)
{
	for (body &each : bodies)
		each.x += each.vx;
}

NOINLINE double use_all(const std::vector<body> &bodies)
{
	double sum = 0;
	for (const body &each : bodies)
		sum += each.x + each.vx + std::accumulate(each.cold, each.cold + 14, 0.0) +
		       std::accumulate(each.colder, each.colder + 16, 0.0);
	return sum;
}

NOINLINE long follow(const std::list<long> &items)
{
	return std::accumulate(items.begin(), items.end(), 0L);
}

NOINLINE double gather(const std::vector<double> &grid, const std::list<long> &items)
{
	std::vector<long> indices(items.size());
	std::minstd_rand random(items.size());
	for (long &index : indices)
		index = random() % grid.size();
	double sum = 0;
	for (long index : indices)
		sum += grid[index];
	return sum;
}

int main()
{
	std::vector<double> grid = make_grid();
	std::vector<body> bodies = make_bodies();
	std::list<long> items;
	std::vector<std::list<long>::iterator> order;
	order.reserve(ITEMS);
	for (long i = 0; i < ITEMS; i++)
		order.push_back(items.insert(items.end(), i));
	std::shuffle(order.begin(), order.end(), std::minstd_rand(order.size()));
	for (auto item : order)
		items.splice(items.end(), items, item);

	double sum = by_columns(grid) + by_rows(grid) + gather(grid, items) + follow(items);
	items.pop_back();
	sum += follow(items);
	for (int step = 0; step < STEPS; step++) {
		for (int part = 0; part < 4; part++)
			drift(bodies);
		sum += use_all(bodies);
	}
	return std::printf("%f\n", sum) < 0;
}
