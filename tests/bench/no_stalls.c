/* Loops that a timer finds on their loads although memory is not what they wait for. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noipa))
enum { SMALL = 2048, LARGE = 1 << 23, STEPS = 1 << 26 };

struct node {
	struct node *next;
	uint64_t value;
};

static NOINLINE uint64_t divide_large_array(const uint64_t *values)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < STEPS; i++)
		sum += ~sum / values[i % LARGE];
	return sum;
}

static NOINLINE uint64_t multiply_large_array(const uint64_t *values)
{
	uint64_t product = 1;
	for (size_t i = 0; i < STEPS; i++)
		product = product * product * values[i % LARGE] + 1;
	return product;
}

static NOINLINE uint64_t divide_along_large_list(const struct node *node)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < STEPS; i++, node = node->next)
		sum += ~sum / node->value;
	return sum;
}

static NOINLINE uint64_t chase_in_l1(const struct node *node)
{
	for (size_t i = 0; i < 4 * (size_t)STEPS; i++)
		node = node->next;
	return node->value;
}

static NOINLINE uint64_t mispredict_in_l1(const volatile uint64_t *values)
{
	uint64_t sum = 0, random = 1;
	for (size_t i = 0; i < STEPS; i++) {
		random = random * 6364136223846793005U + 1442695040888963407U;
		if (values[random >> 53] & 2)
			sum += values[i % SMALL];
	}
	return sum;
}

static NOINLINE uint64_t take_roots(const uint64_t *values)
{
	double sum = 0;
	for (size_t i = 0; i < STEPS; i++)
		sum += sqrt((double)(int64_t)values[i % LARGE]);
	return (uint64_t)sum;
}

static NOINLINE uint64_t count_atomically(void)
{
	static uint64_t counter;
	for (size_t i = 0; i < STEPS; i++)
		__atomic_fetch_add(&counter, 1, __ATOMIC_SEQ_CST);
	return counter;
}

static struct node *make_list(size_t count)
{
	struct node *nodes = malloc(count * sizeof(*nodes));
	if (!nodes)
		abort();
	for (size_t i = 0; i < count; i++)
		nodes[i] = (struct node){ &nodes[(i + 1) % count], 2 * i + 3 };
	return nodes;
}

int main(void)
{
	static uint64_t values[LARGE];
	for (size_t i = 0; i < LARGE; i++)
		values[i] = 2 * i + 3;
	struct node *large = make_list(LARGE / 2), *small = make_list(SMALL / 2);
	uint64_t sum = divide_large_array(values) + multiply_large_array(values) +
		       divide_along_large_list(large) + chase_in_l1(small) +
		       mispredict_in_l1(values) + take_roots(values) + count_atomically();
	free(large);
	free(small);
	printf("%d\n", sum != 0);
}
