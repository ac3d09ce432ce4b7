/* Patterns of access whose outcome under the simulator is known. The argument picks a group. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define KERNEL __attribute__((noinline)) void *
enum { ROUNDS = 3000000, WORDS = 1 << 20, LINE = 8, PAGE = 512, SLICE = 5001 };

static _Alignas(128) volatile long near[2], padded[4 * LINE], flag[2 * LINE], constant[2 * LINE];
static _Alignas(128) volatile long handed[2 * LINE], array[2 * SLICE];
static pthread_barrier_t start;

// NOLINTBEGIN(bugprone-macro-parentheses): these define functions
#define REPEAT(name, statement)                   \
	KERNEL name(void *argument)               \
	{                                         \
		volatile long *word = argument;   \
		pthread_barrier_wait(&start);     \
		for (long i = 0; i < ROUNDS; i++) \
			statement;                \
		return #name; /* no two alike */  \
	}

REPEAT(add_near, __atomic_fetch_add(word, 1, __ATOMIC_RELAXED))
REPEAT(add_padded, ++*word)
REPEAT(add_slice, ++word[i % SLICE])
REPEAT(write_flag, *word = i)
REPEAT(read_flag, if (*word < 0) abort())
REPEAT(read_constant, if (*word < 0) abort())

KERNEL add_handed(void *unused)
{
	for (long i = 0; i < ROUNDS / 4; i++)
		++handed[0];
	return unused;
}

static void pair(void *(*first)(void *), volatile long *a, void *(*second)(void *),
		 volatile long *b)
{
	pthread_t thread;
	pthread_create(&thread, NULL, first, (void *)a);
	second((void *)b);
	pthread_join(thread, NULL);
}

static void in_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;
	pthread_create(&thread, NULL, function, argument);
	pthread_join(thread, NULL);
}

static void share(void)
{
	pthread_barrier_init(&start, NULL, 2);
	pair(add_near, &near[0], add_near, &near[1]);
	pair(add_padded, &padded[0], add_padded, &padded[2 * LINE]);
	pair(add_slice, &array[0], add_slice, &array[SLICE]);
	pair(write_flag, flag, read_flag, flag);
	constant[0] = 1;
	pair(read_constant, constant, read_constant, constant);
	add_handed(NULL);
	in_thread(add_handed, NULL);
	add_handed(NULL);
}

#define WALK(name, count, index)                              \
	KERNEL name(void *memory)                             \
	{                                                     \
		for (unsigned long i = 0; i < count; i++)     \
			((volatile long *)memory)[index] = 1; \
		return #name;                                 \
	}
// NOLINTEND(bugprone-macro-parentheses)

WALK(forwards, WORDS / LINE, i *LINE)
WALK(backwards, WORDS / LINE, WORDS - 1 - i * 4)
WALK(columns, WORDS / LINE, i % (WORDS / PAGE) * PAGE + i / (WORDS / PAGE) * LINE)
WALK(scattered, WORDS / LINE, i *(i + 1) / 2 * 40503 % (WORDS / LINE) * LINE)
WALK(first_touch, WORDS / LINE, i *LINE)

static void *map(void *where)
{
	return mmap(where, WORDS * sizeof(long), PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | (where ? MAP_FIXED : 0), -1, 0);
}

static void *use_and_replace(void *memory)
{
	scattered(memory);
	munmap(memory, WORDS * sizeof(long));
	return columns(map(memory));
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	if (strcmp(argv[1], "share") == 0) {
		share();
	} else if (strcmp(argv[1], "place") == 0) {
		void *memory = map(NULL);
		first_touch(memory);
		in_thread(use_and_replace, memory);
	} else {
		forwards(map(NULL));
		backwards(map(NULL));
		columns(map(NULL));
		scattered(map(NULL));
	}
}
