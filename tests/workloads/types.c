/* Each function touches known fields ROUNDS times or more. */
#include <stdlib.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif
#define EACH for (int i = 0; i < ROUNDS; i++)
enum { ROUNDS = 1000 };

struct particle {
	double x;
	char name[112];
	double vx;
	char history[128];
};

struct node {
	long key;
	struct node *next;
};

struct inner {
	char tag;
	int x;
};

struct outer {
	long first;
	struct inner inner;
	struct inner cells[3][4];
	char name[10];
	union {
		int whole;
		float real;
	} either;
	unsigned low : 3, high : 14;
	long last;
};

typedef struct {
	int u, v;
} pair_t;

struct table {
	long count;
	struct node *nodes;
	int bins[ROUNDS];
};

/* Three words, so that no shift alone makes an index into an offset. */
struct triple {
	long a, b, c;
};

struct wrapped {
	long before;
	struct node node;
	long after;
};

volatile struct outer outers[5];
volatile pair_t pair;
volatile long scalar;
struct triple *triples;

APART void globals(void)
{
	static volatile struct inner kept;
	EACH
	{
		outers[i % 5].inner.x = i;
		outers[i % 5].cells[i % 3][i % 4].tag = 1;
		outers[1].name[i % 10] = 1;
		outers[2].either.whole = i;
		outers[3].high = i;
		((volatile char *)&outers[4].inner)[2] = 1;
		pair.v = i;
		scalar = i;
		kept.x = i;
	}
}

APART void move(struct particle *particles)
{
	EACH particles[i].x += particles[i].vx;
}

APART struct node *walk_list(struct node *node)
{
	EACH node = node->next;
	return node;
}

APART void through_members(struct table *table, const int *order)
{
	EACH table->bins[order[i]] = (int)table->nodes[order[i]].key;
}

APART void through_global(const int *order)
{
	EACH triples[order[i]].b = i;
}

APART void on_stack(void)
{
	volatile struct triple local[4];
	EACH local[i & 3].c = i;
	(void)local;
}

/* What lies around a node is not a node. */
APART void beyond(struct node *node)
{
	EACH((volatile long *)node)[2] = ((volatile long *)node)[-1];
}

APART void either_type(struct node *node, struct triple *triple, const int *order)
{
	EACH *(volatile long *)(order[i] & 1 ? (void *)&node->key : (void *)&triple->c) = i;
}

void *blocks[6];

static void *block(int index, size_t size)
{
	return blocks[index] = calloc(ROUNDS, size);
}

int main(void)
{
	struct node *nodes = (struct node *)block(0, sizeof(*nodes));
	int *order = (int *)block(1, sizeof(*order));
	struct table *table = (struct table *)block(2, sizeof(*table));
	triples = (struct triple *)block(3, sizeof(*triples));
	EACH
	{
		order[i] = i * 7 % ROUNDS;
		nodes[i].next = &nodes[(i + 1) % ROUNDS];
	}
	table->nodes = nodes;
	globals();
	move((struct particle *)block(4, sizeof(struct particle)));
	through_members(table, order);
	through_global(order);
	on_stack();
	beyond(&((struct wrapped *)block(5, sizeof(struct wrapped)))->node);
	either_type(nodes, triples, order);
	return !walk_list(nodes);
}
