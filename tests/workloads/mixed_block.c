/* Three structs in one block. They come from an arena, which the argument puts in a global or in
 * shared memory; or with RECORDS or WORLD, they are the members of another struct. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define APART __attribute__((noinline))

enum { COUNT = 2000, CHUNK = 128 << 10, ALL = 1 << 20 };

struct user {
	long id, rest[7];
};
struct order {
	long total, rest[15];
};
struct note {
	long length, rest[7];
};

static char *next, *end, global[ALL];

APART void *arena_get(int tag, size_t size)
{
	if (!next || next + size > end) {
		next = malloc(CHUNK);
		end = next + CHUNK;
	}
	next += size + tag;
	return next - size;
}

#ifdef UNTYPED
APART void visit(long *user, long *order, long *note)
{
	*user += *order + *note;
}
#else
APART void visit(struct user *user, struct order *order, struct note *note)
{
	user->id++;
	order->total++;
	note->length++;
}
#endif

#if defined(RECORDS)
struct record {
	struct user user;
	struct order order;
	struct note note;
} * records;
#define PLACES(i) &records[i].user, &records[i].order, &records[i].note
#define PREPARE() (records = calloc(COUNT, sizeof(*records)))
#elif defined(WORLD)
struct world {
	struct user users[COUNT];
	struct order orders[COUNT];
	struct note notes[COUNT];
} * world;
#define PLACES(i) &world->users[i], &world->orders[i], &world->notes[i]
#define PREPARE() (world = calloc(1, sizeof(*world)))
#else
static void *objects[COUNT][3];
#define PLACES(i) objects[i][0], objects[i][1], objects[i][2]
#define PREPARE() fill(argv[1])

APART static void fill(const char *way)
{
	if (!strcmp(way, "global"))
		next = global;
	if (!strcmp(way, "shared"))
		next = mmap(NULL, ALL, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	end = next ? next + ALL : NULL;
	for (int i = 0; i < COUNT; i++) {
		objects[i][0] = arena_get(0, sizeof(struct user));
		objects[i][1] = arena_get(0, sizeof(struct order));
		objects[i][2] = arena_get(0, sizeof(struct note));
	}
}
#endif

int main(int argc, char **argv)
{
	PREPARE();
	for (int i = 0; i < 40 * COUNT; i++)
		visit(PLACES(i * 997L % COUNT));
	return argc != 2 || !*argv;
}
