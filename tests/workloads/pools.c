/* Pools of many kinds. Each TOUCH() stores one byte, and names the function that is its block's
 * site.
 *
 * Record it with --alloc-fn arena_get:2 --alloc-fn slab_get --alloc-fn tiny_get:2 --alloc-fn
 * rows_get:1x2
 * --alloc-fn passed_on --alloc-fn weighed_get:2 --free-fn slab_put --free-fn arena_reset. */
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <valgrind/valgrind.h>

#define APART __attribute__((noinline))
#define TOUCH(block, site) (*(volatile char *)(block) = 1)
/* It is too long for a wrapper, like no other function, and ends in no tail call. */
#define SITE(name, call)                                                            \
	APART char *name(size_t size)                                               \
	{                                                                           \
		char *block = call;                                                 \
		__asm__ volatile(".rept 300; nop; .endr" ::"r"(block), "r"(#name)); \
		return block;                                                       \
	}

enum { CHUNK = 4096 };

struct arena {
	char *start;
	size_t used;
} arena;
char *next_slab, global[CHUNK];
static struct arena tiny;
static jmp_buf out_of_memory;

APART void *arena_get(struct arena *from, size_t size)
{
	if (from->used + size > CHUNK)
		longjmp(out_of_memory, (int)size);
	from->used += size;
	return from->start + from->used - size;
}

APART void arena_reset(struct arena *emptied)
{
	emptied->used = 0;
}

APART void *slab_get(size_t size)
{
	next_slab += size;
	return next_slab - size;
}

APART void slab_put(void *block)
{
	next_slab = block;
}

/* Its first argument is always the same, so an optimiser drops it. */
APART static void *tiny_get(struct arena *from, size_t size)
{
	from->used += size;
	return from->start + from->used - size;
}

APART void *rows_get(size_t count, size_t size)
{
	next_slab += count * size;
	return next_slab - count * size;
}

APART void *weighed_get(double weight, unsigned size)
{
	next_slab += size + (weight < 0);
	return next_slab - size;
}

APART void *passed_on(size_t size)
{
	return arena_get(&arena, size);
}

SITE(chunk, malloc(size))
SITE(mapping, mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))
SITE(first, arena_get(&arena, size))
SITE(second, arena_get(&arena, size))
SITE(inner, slab_get(size))
SITE(cloned, tiny_get(&tiny, size))
SITE(cloned_too, tiny_get(&tiny, 2 * size))
SITE(rows, rows_get(4, size))
SITE(weighed, weighed_get(1.5, (unsigned)size))
SITE(outermost, passed_on(size))

static volatile size_t sixteen = 16;

static void in_a_heap_block(void)
{
	arena = (struct arena){ .start = chunk(CHUNK) };
	char *a = first(64), *b = second(64);
	TOUCH(a + 63, first);
	TOUCH(b, second);
	TOUCH(b + 64, chunk);
	arena_reset(&arena);
	TOUCH(b, chunk);

	a = first(256);
	arena.used = 0; /* unseen */
	b = second(16);
	TOUCH(b, second);
	TOUCH(a + 100, chunk);

	if (!setjmp(out_of_memory))
		first(2 * CHUNK);
	a = outermost(32);
	TOUCH(a, outermost);
	TOUCH(a + 32, chunk);
	free(arena.start);
	a = chunk(CHUNK);
	TOUCH(a + 20, chunk);
	free(a);
}

static void within_a_pool(void)
{
	arena = (struct arena){ .start = global };
	next_slab = first(1024);
	char *a = inner(32), *b = inner(32);
	TOUCH(a, inner);
	TOUCH(b + 32, first);
	slab_put(b);
	TOUCH(b, first);
	TOUCH(a + 1, inner);
	b = rows(16);
	TOUCH(b + 63, rows);
	TOUCH(b + 64, first);
	b = weighed(24);
	TOUCH(b + 23, weighed);
	TOUCH(b + 24, first);
	arena_reset(&arena);
	TOUCH(a, nothing);

	tiny.start = global;
	a = cloned(sixteen);
	b = cloned_too(sixteen);
	TOUCH(a + 15, cloned);
	TOUCH(b + 31, cloned_too);
	TOUCH(b + 32, nothing);

	char on_stack[64];
	next_slab = on_stack;
	a = inner(32);
	TOUCH(a, nothing);
	next_slab = NULL;
}

static void *in_a_thread(void *unused)
{
	char *block = second(64);
	TOUCH(block, second);
	return unused;
}

static void across_a_fork(void)
{
	arena = (struct arena){ .start = mapping(CHUNK) };
	char *a = next_slab = first(1024), *own = chunk(CHUNK);
	next_slab = own;
	char *b = inner(64);
	next_slab = a;
	if (fork() == 0) {
		TOUCH(a, first);
		TOUCH(b, inner);
		inner(16);
		TOUCH(a, inner);
		TOUCH(a + 16, first);
		arena_reset(&arena);
		TOUCH(a, mapping);
		free(own);
		own = chunk(CHUNK);
		TOUCH(own + 32, chunk);
		_exit(0);
	}
	wait(NULL);
	TOUCH(a, first);
	pthread_t thread;
	pthread_create(&thread, NULL, in_a_thread, NULL);
	pthread_join(thread, NULL);
	munmap(arena.start, CHUNK);
	a = mapping(CHUNK);
	TOUCH(a, mapping);
}

/* These two have one caller each, so they are sites themselves. */
APART void announce_chunk(void *pool, char *block, size_t size)
{
	VALGRIND_MEMPOOL_ALLOC(pool, block, size);
}

APART void announce_piece(char *block, size_t size)
{
	VALGRIND_MALLOCLIKE_BLOCK(block, size, 0, 0);
}

APART void of_pool(void *pool, char *block, size_t size)
{
	announce_chunk(pool, block, size);
	__asm__ volatile("");
}

APART void announced(char *block, size_t size)
{
	announce_piece(block, size);
	__asm__ volatile("");
}

APART char *hand_out(char *block)
{
	VALGRIND_MALLOCLIKE_BLOCK(block, 8, 0, 0);
	return block;
}

SITE(one_user, hand_out(global + size))
SITE(other_user, hand_out(global + 2 * size))

static void by_requests(void)
{
	char *a = one_user(1024);
	TOUCH(a, one_user);
	a = other_user(1024);
	TOUCH(a, other_user);

	a = chunk(CHUNK);
	char *pool = a, *moved = a + 1;
	VALGRIND_CREATE_MEMPOOL_EXT(pool, 0, 0,
				    VALGRIND_MEMPOOL_METAPOOL | VALGRIND_MEMPOOL_AUTO_FREE);
	of_pool(pool, a, 256);
	announced(a, 32);
	TOUCH(a + 31, announce_piece);
	TOUCH(a + 32, announce_chunk);
	VALGRIND_RESIZEINPLACE_BLOCK(a, 32, 64, 0);
	TOUCH(a + 63, announce_piece);
	announced(a + 64, 32);
	VALGRIND_FREELIKE_BLOCK(a + 64, 0);
	TOUCH(a + 64, announce_chunk);
	VALGRIND_MEMPOOL_FREE(pool, a);
	TOUCH(a, chunk);

	for (size_t i = 0; i < 3; i++)
		of_pool(pool, a + 100 * i, 100);
	VALGRIND_MEMPOOL_TRIM(pool, a, 150);
	TOUCH(a + 149, announce_chunk);
	TOUCH(a + 150, chunk);
	TOUCH(a + 200, chunk);
	VALGRIND_MOVE_MEMPOOL(pool, moved);
	VALGRIND_MEMPOOL_CHANGE(moved, a, a + 1000, 10);
	TOUCH(a, chunk);
	TOUCH(a + 1009, announce_chunk);
	VALGRIND_DESTROY_MEMPOOL(moved);
	TOUCH(a + 1009, chunk);
	TOUCH(a + 100, chunk);
} // NOLINT(clang-analyzer-unix.Malloc): the pools live to the end

int main(void)
{
	in_a_heap_block();
	within_a_pool();
	across_a_fork();
	by_requests();
}
