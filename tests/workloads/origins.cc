// One way of forming addresses a function, each named after the verdict on its farthest accesses.
#include <cstdio>
#include <list>
#include <vector>

#define CASE extern "C" __attribute__((noinline))

enum { COUNT = 4096 };

struct node {
	node *next, *child[2];
	long key;
};

struct cursor {
	node *at;
};

node nodes[COUNT], *pointers[COUNT], *current;
int order[COUNT];
long numbers[COUNT], *table = numbers;
unsigned long seed = 1;

CASE long chased_list(node *p)
{
	long sum = 0;
	for (; p; p = p->next)
		sum += p->key;
	return sum;
}

CASE long chased_unrolled(node *p, long count)
{
	for (; count > 0; count -= 4)
		p = p->next->next->next->next;
	return p != nullptr;
}

CASE long chased_indices(const int *next, long count)
{
	int i = 0;
	while (count--)
		i = next[i];
	return i;
}

CASE long chased_descent(node *root, long count)
{
	long found = 0;
	for (long key = 0; key < count; key++) {
		node *p = root;
		while (p && p->key != key)
			p = key & p->key ? p->child[0] : p->child[1];
		found += p != nullptr;
	}
	return found;
}

CASE long chased_recursion(node *p)
{
	return p ? (chased_recursion(p->child[0]) ^ chased_recursion(p->child[1])) * 3 + p->key : 0;
}

CASE long chased_global()
{
	long sum = 0;
	for (current = nodes; current; current = current->next)
		sum += current->key;
	return sum;
}

CASE void chased_cursor(cursor *c)
{
	c->at = c->at->next;
}

CASE long chased_std_list(const std::list<long> &list)
{
	long sum = 0;
	for (long value : list)
		sum += value;
	return sum;
}

CASE long loaded_gather(const long *a, const int *index, long count)
{
	long sum = 0;
	for (long i = 0; i < count; i++)
		sum += a[index[i]];
	return sum;
}

CASE long loaded_pointers(node **all, long count)
{
	long sum = 0;
	for (long i = 0; i < count; i++)
		sum += all[i]->next ? all[i]->next->key : 0;
	return sum;
}

CASE void loaded_histogram(long *bins, const int *keys, long count)
{
	for (long i = 0; i < count; i++)
		bins[keys[i] * 2654435761u % COUNT]++;
}

CASE long computed_random(long count)
{
	long sum = 0;
	while (count--) {
		seed = seed * 6364136223846793005 + 1;
		sum += table[(seed >> 33) % COUNT]++;
	}
	return sum;
}

CASE long computed_search(const long *a, long count)
{
	long sum = 0;
	for (long key = 0; key < count; key++) {
		long low = 0, high = count;
		while (low < high) {
			long middle = (low + high) / 2;
			if (a[middle] < key)
				low = middle + 1;
			else
				high = middle;
		}
		sum += low;
	}
	return sum;
}

CASE void computed_vector(std::vector<long> &v)
{
	for (size_t i = 0; i < v.size(); i++)
		v[i] += i;
}

int main(int argc, char **)
{
	for (int i = 0; i < COUNT; i++) {
		nodes[i].key = i;
		nodes[i].next = i + 1 < COUNT ? &nodes[i + 1] : nullptr;
		for (int side = 0; side < 2 && 2 * i + side + 1 < COUNT; side++)
			nodes[i].child[side] = &nodes[2 * i + side + 1];
		pointers[i] = &nodes[i];
		order[i] = (i * 5 + 1) % COUNT;
	}
	long count = COUNT / argc;
	std::list<long> list(count, 1);
	std::vector<long> vector(count, 1);
	for (cursor c = { nodes }; c.at;)
		chased_cursor(&c);
	loaded_histogram(numbers, order, count);
	computed_vector(vector);
	printf("%ld\n", chased_list(nodes) + chased_unrolled(nodes, count) +
				chased_indices(order, count) + chased_descent(nodes, count) +
				chased_recursion(nodes) + chased_global() + chased_std_list(list) +
				loaded_gather(numbers, order, count) +
				loaded_pointers(pointers, count) + computed_random(count) +
				computed_search(numbers, count) + vector[0]);
}
