/* One small fault, or one innocent that resembles a fault, for each first argument. Sized for a
 * simulated L2 of 128 KiB and L3 of 1 MiB. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define CASE __attribute__((noinline)) static long
#define OPAQUE __attribute__((noipa))

enum { WORDS = 1 << 19, ROWS = 1200, COLUMNS = 80 };

OPAQUE static void *ones(size_t bytes)
{
	static void *volatile latest;
	return latest = memset(malloc(bytes), 1, bytes);
}

static uint64_t next_random(uint64_t *state)
{
	return (*state = *state * 6364136223846793005U + 1442695040888963407U) >> 40;
}

/* Both arrays come from one call, and the loop is unrolled by hand. */
CASE short_column(void)
{
	long *matrix = ones(sizeof(long[ROWS][COLUMNS])), *weights = ones(sizeof(long[ROWS])),
	     sum = 0;
	for (int round = 0; round < 10; round++)
		for (int c = 0; c < COLUMNS; c++)	  /* outer */
			for (int r = 0; r < ROWS; r += 2) /* inner */
				sum += matrix[r * COLUMNS + c] * weights[r] +
				       matrix[(r + 1) * COLUMNS + c];
	return sum;
}

CASE transpose(void)
{
	enum { SIDE = 700 };
	int *from = ones(sizeof(int[SIDE][SIDE])), *to = ones(sizeof(int[SIDE][SIDE]));
	for (int round = 0; round < 3; round++)
		for (int r = 0; r < SIDE; r++)
			for (int c = 0; c < SIDE; c++)
				to[c * SIDE + r] = from[r * SIDE + c];
	return to[5];
}

static struct body {
	long mass, cold[27];
} bodies[20000];

CASE unrolled_fields(void)
{
	long sum = 0;
	for (int round = 0; round < 30; round++)
		for (volatile struct body *at = bodies; at < bodies + 20000; at += 2)
			sum += at[0].mass + at[1].mass;
	return sum;
}

OPAQUE static long rest_of(const struct body *body)
{
	long sum = 0;
	for (int i = 0; i < 27; i++)
		sum += body->cold[i];
	return sum;
}

CASE callee_uses_rest(void)
{
	long sum = 0;
	for (int round = 0; round < 4; round++)
		for (int i = 0; i < 20000; i++)
			sum += bodies[i].mass + rest_of(&bodies[i]);
	return sum;
}

CASE one_set(void)
{
	static volatile struct channel {
		int count;
		char buffer[4092];
	} channels[32];
	for (int round = 0; round < 10000; round++)
		for (int i = 0; i < 32; i++)
			channels[i].count++;
	return channels[3].count;
}

CASE gather(void)
{
	uint64_t *table = ones(WORDS * sizeof(*table)), state = 1, sum = 0;
	for (int i = 0; i < 60000; i++) {
		uint64_t value = table[next_random(&state) % WORDS];
		for (int round = 0; round < 16; round++)
			value = (value ^ value >> 29) * 0x9e3779b97f4a7c15;
		sum += value;
	}
	return (long)sum;
}

struct entry {
	struct entry *next;
	uint64_t key, value[6];
};

CASE probe(void)
{
	enum { KEYS = 1 << 16 };
	static struct entry *buckets[KEYS], entries[KEYS];
	uint64_t state = 1;
	long found = 0;
	for (uint64_t key = 0; key < KEYS; key++) {
		struct entry **bucket = &buckets[key * 0x9e3779b97f4a7c15 >> 48];
		entries[key] = (struct entry){ *bucket, .key = key };
		*bucket = &entries[key];
	}
	for (int i = 0; i < 150000; i++) {
		uint64_t key = next_random(&state) % KEYS;
		for (struct entry *at = buckets[key * 0x9e3779b97f4a7c15 >> 48]; at; at = at->next)
			found += at->key == key;
	}
	return found;
}

CASE padded(void)
{
	// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the padding is the fault
	static volatile struct trade {
		char side;
		long price;
		char venue;
		long volume;
		char state;
		long fee;
	} trades[50000];
	long sum = 0;
	for (int round = 0; round < 10; round++)
		for (int i = 0; i < 50000; i++)
			sum += trades[i].side + trades[i].price + trades[i].volume + trades[i].fee;
	return sum;
}

OPAQUE static long pass(const long *values)
{
	long sum = 0;
	for (int i = 0; i < WORDS; i += 2)
		sum += values[i] + values[i + 1];
	return sum;
}

CASE same_pass(void)
{
	long *values = ones(WORDS * sizeof(*values)), sum = 0;
	for (int round = 0; round < 6; round++)
		sum += pass(values);
	return sum;
}

CASE two_passes(void)
{
	long *values = ones(WORDS * sizeof(*values)), sum = 0;
	for (int round = 0; round < 4; round++) {
		for (int i = 0; i < WORDS; i += 2)
			values[i] += values[i + 1];
		sum += pass(values);
	}
	return sum;
}

CASE straddle(void)
{
	static volatile struct __attribute__((packed, aligned(64))) {
		char head[62];
		unsigned count;
	} packet;
	for (int i = 0; i < 500000; i++)
		packet.count++;
	return packet.count;
}

CASE churn(void)
{
	enum { SIZE = 1 << 20 };
	for (int round = 0; round < 20; round++) {
		char *pages = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				   -1, 0);
		for (int i = 0; i < SIZE; i += 64)
			pages[i] = 1;
		munmap(pages, SIZE);
	}
	return 0;
}

CASE touch_once(void)
{
	return *(char *)ones(16 << 20);
}

/* Its steps are nearly all the same, but it is no column. */
CASE far_updates(void)
{
	uint64_t *table = ones(WORDS * sizeof(*table));
	for (uint64_t i = 0; i < 1000000; i++)
		table[i * 104729 % WORDS]++;
	return (long)table[5];
}

static struct {
	_Alignas(64) volatile long step;
	_Atomic long done;
} job = { .step = 1 };

static void *read_step(void *unused)
{
	for (long i = 0; i < 300000; i += job.step)
		continue;
	return unused;
}

CASE neighbour(void)
{
	pthread_t reader;
	pthread_create(&reader, NULL, read_step, NULL);
	for (int i = 0; i < 300000; i++)
		job.done++;
	return pthread_join(reader, NULL);
}

#define NAMED(name)         \
	{                   \
#name, name \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		long (*run)(void);
	} cases[] = { NAMED(short_column),    NAMED(transpose),
		      NAMED(unrolled_fields), NAMED(callee_uses_rest),
		      NAMED(one_set),	      NAMED(gather),
		      NAMED(probe),	      NAMED(padded),
		      NAMED(same_pass),	      NAMED(two_passes),
		      NAMED(straddle),	      NAMED(churn),
		      NAMED(touch_once),      NAMED(far_updates),
		      NAMED(neighbour) };
	for (size_t i = 0; argc == 2 && i < sizeof(cases) / sizeof(*cases); i++)
		if (!strcmp(argv[1], cases[i].name))
			return cases[i].run() == -1;
	return 2;
}
