/* Memory from many sources. Each use_*() function touches one object only. A comment that starts
 * with "site:" marks the line that must name that function's object. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
enum { BYTES = 4096, TOUCHES = 100000 };

// NOLINTBEGIN(bugprone-macro-parentheses): it defines a function
#define USE(name)                                            \
	NOINLINE void use_##name(volatile char *bytes)       \
	{                                                    \
		for (int i = 0; i < TOUCHES + __LINE__; i++) \
			bytes[i % BYTES] = 1;                \
	}
// NOLINTEND(bugprone-macro-parentheses)
USE(first)
USE(reused)
USE(grown)
USE(named)
USE(inlined)
USE(copied)
USE(mapped)
USE(matrix)
USE(small)
USE(medium)
USE(large)
USE(inherited)
USE(global)
USE(main_stack)
USE(thread_stack)

char table[BYTES];

static inline __attribute__((always_inline)) void *checked(void *block)
{
	if (!block)
		abort();
	return block;
}

NOINLINE void *xalloc(size_t bytes)
{
	return checked(malloc(bytes));
}

static inline __attribute__((always_inline)) void *checked_calloc(size_t bytes)
{
	return checked(calloc(1, bytes));
}

/* Only its use shows it to be a wrapper. */
NOINLINE void *grab(size_t bytes)
{
	return checked(malloc(bytes));
}

NOINLINE void *alloc_matrix(void)
{
	return checked(xalloc(BYTES)); /* site: matrix */
}

NOINLINE void make_small(void)
{
	use_small(grab(BYTES)); /* site: small */
}

NOINLINE void make_medium(void)
{
	use_medium(grab(BYTES + 100)); /* site: medium */
}

NOINLINE void make_large(void)
{
	use_large(grab(BYTES + 200)); /* site: large */
}

NOINLINE void *work(void *unused)
{
	char local[BYTES];
	use_thread_stack(local);
	return unused;
}

int main(void)
{
	char *block = malloc(BYTES); /* site: first */
	use_first(block);
	free(block);
	block = malloc(BYTES); /* site: reused */
	use_reused(block);
	block = checked(realloc(block, BYTES + BYTES)); /* site: grown */
	use_grown(block);
	free(block);

	use_named(xalloc(BYTES));	    /* site: named */
	use_inlined(checked_calloc(BYTES)); /* site: inlined */
	use_global(table);
	table[BYTES - 1] = 0;
	use_copied(strdup(table)); /* site: copied */
	int flags = MAP_PRIVATE | MAP_ANONYMOUS;
	use_mapped(mmap(NULL, BYTES, PROT_READ | PROT_WRITE, flags, -1, 0)); /* site: mapped */
	use_matrix(alloc_matrix());
	make_small();
	make_medium();
	make_large();

	block = malloc(BYTES); /* site: inherited */
	if (fork() == 0) {
		use_inherited(block);
		_exit(0);
	}
	free(block);
	wait(NULL);

	char local[BYTES];
	use_main_stack(local);
	for (int i = 0; i < 2; i++) { /* the second thread gets the stack of the first */
		pthread_t thread;
		pthread_create(&thread, NULL, work, NULL);
		pthread_join(thread, NULL);
	}
}
