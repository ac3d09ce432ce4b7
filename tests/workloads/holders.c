/* Blocks that reach their variables in the ways of C. */
#include "holders.h"

#include <string.h>
#include <sys/mman.h>

// The blocks live to the end, and are held in odd ways.
// NOLINTBEGIN(clang-analyzer-unix.Malloc,bugprone-misplaced-pointer-arithmetic-in-alloc)

struct graph {
	long count;
	int *edges, *weights;
	struct {
		char *text;
	} labels;
};

struct slice {
	long length;
	char *bytes;
};

struct node {
	struct node *left, *right;
	char payload[1000];
};

double *samples;
struct graph world;
void *last_made;
static char *arena_next;
volatile int never;

APART void *xmalloc(size_t size)
{
	void *block = malloc(size);
	if (!block)
		abort();
	return block;
}

APART void *xaligned_alloc(size_t size)
{
	void *block;
	return posix_memalign(&block, 64, size) ? NULL : block;
}

static inline void *checked(void *block)
{
	if (!block)
		abort();
	return block;
}

static inline void switch_to(double *current)
{
	samples = current;
}

APART double *make_matrix(void)
{
	double *matrix = xmalloc(BYTES); /* 1: matrix */
	for (double *cursor = matrix; cursor < matrix + 64; cursor++)
		*cursor = 1;
	return matrix;
}

APART double *ones(size_t size)
{
	double *values = checked(malloc(size));
	values[0] = 1;
	return values;
}

APART void graph_init(struct graph *g)
{
	g->edges = malloc(BYTES);   /* 4: world.edges */
	g->weights = malloc(BYTES); /* 5: world.weights */
}

APART struct graph *graph_new(void)
{
	struct graph *g = calloc(1, sizeof(*g));
	g->labels.text = malloc(BYTES);
	return g;
}

APART char *only_allocates(size_t size)
{
	return malloc(size); /* 8: */
}

APART char *through_wrapper(size_t size)
{
	return xmalloc(size); /* 9: relayed */
}

APART void get_buffer(char **out)
{
	*out = malloc(BYTES); /* 10: received */
}

APART struct slice slice_new(long length)
{
	struct slice made = { length, malloc(length) }; /* 11: word.bytes */
	return made;
}

APART void grow(struct slice *slice)
{
	char *larger = realloc(slice->bytes, BYTES); /* 12: line.bytes */
	if (!larger)
		return;
	slice->bytes = larger;
}

APART char *noted(void)
{
	char *made = malloc(BYTES); /* 13: mine */
	last_made = made;
	return made;
}

APART char *take_piece(void)
{
	static char *pool;
	pool = malloc(BYTES); /* 14: pool */
	arena_next = pool + 64;
	last_made = &pool;
	return pool;
}

APART char *anonymous(void)
{
	return memset(malloc(BYTES), 1, 64);
}

APART void touch_two(const void *first, long first_number, const void *second, long second_number)
{
	touch(first, first_number);
	touch(second, second_number);
}

APART struct node *grow_tree(int depth)
{
	struct node *n = malloc(sizeof(*n)); /* crowd: struct node */
	n->left = depth ? grow_tree(depth - 1) : NULL;
	n->right = depth ? grow_tree(depth - 1) : NULL;
	return n;
}

APART void touch_tree(const struct node *node)
{
	for (; node; node = node->right) {
		touch_member_of_crowd(node->payload + 500);
		touch_tree(node->left);
	}
}

APART void through_helpers(void)
{
	touch(make_matrix(), 1);
	double *weight = ones(BYTES); /* 2: weight */
	double *height = ones(BYTES); /* 3: height */
	touch_two(weight, 2, height, 3);
	graph_init(&world);
	touch_two(world.edges, 4, world.weights, 5);
	struct graph *roads = graph_new(); /* 6: roads->labels.text */
	struct graph *rails = graph_new(); /* 7: rails->labels.text */
	touch(roads->labels.text, 6);
	touch(rails->labels.text, 7);
	touch(only_allocates(BYTES), 8);
	char *relayed = through_wrapper(BYTES);
	touch(relayed, 9);
	char *received;
	get_buffer(&received);
	touch(received, 10);
	struct slice word = slice_new(BYTES), line = { 0 };
	grow(&line);
	touch_two(word.bytes, 11, line.bytes, 12);
	char *mine = noted();
	touch(mine, 13);
	char *piece = take_piece();
	touch(piece, 14);
}

APART void directly(int count)
{
	samples = calloc(BYTES, 1); /* 15: samples */
	touch(samples, 15);
	char *a = malloc(BYTES), *b = malloc(BYTES); /* 16: a; 17: b */
	touch_two(a, 16, b, 17);
	float *aligned;
	if (posix_memalign((void **)&aligned, 64, BYTES)) /* 18: aligned */
		return;
	touch(aligned, 18);
	long *wrapped = xaligned_alloc(BYTES); /* 19: wrapped */
	touch(wrapped, 19);
	char *mapped = mmap(0, BYTES, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); /* 20: mapped */
	touch(mapped, 20);
	double **rows = malloc(count * sizeof(*rows));
	for (int i = 0; i < count; i++)
		rows[i] = malloc(BYTES); /* 21: rows[] */
	touch(rows[never], 21);
	struct graph *graphs = calloc(count, sizeof(*graphs));
	for (int i = 0; i < count; i++)
		graphs[i].weights = malloc(BYTES); /* 22: graphs[].weights */
	touch(graphs[never].weights, 22);
	char *end = (char *)malloc(BYTES) + BYTES; /* 23: */
	touch(end - BYTES, 23);
	double *best = malloc(BYTES); /* 24: best */
	if (never)
		samples = best;
	touch(best, 24);
	char *unchecked = checked(malloc(BYTES)); /* 25: unchecked */
	touch(unchecked, 25);
	double *context = malloc(BYTES); /* 30: context */
	switch_to(context);
	touch(context, 30);
}

APART void twins(void)
{
	touch_two(malloc(BYTES), 26, malloc(BYTES), 27);
	touch(anonymous(), 28);
	touch(anonymous(), 29);
}

int main(void)
{
	through_helpers();
	directly(2);
	twins();
	struct node *root = grow_tree(6);
	if (fork() == 0) {
		touch_tree(root);
		_exit(0);
	}
	wait(NULL);
	_exit(0);
}
// NOLINTEND(clang-analyzer-unix.Malloc,bugprone-misplaced-pointer-arithmetic-in-alloc)
