#include "base/memory.h"

#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/human.h"
#include "base/rowmap.h"

enum {
	MIB = 1 << 20,
	/* docs/limits.md states these. */
	FREE_BYTES = 192 * MIB,
	PER_TRACE_BYTE = 2048,
	PER_DATA_BYTE = 4,
	PER_BINARY_BYTE = 32,

	COUNT_STEP = MIB / 4,
	MOST_UNCHECKED = 32 * MIB,
	STACK_BYTES = 2 * MIB,
	MOST_UNDOS = 8,
};

static struct {
	int status;
	void (*last)(void);
	bool has_budget, is_fixed;
	_Atomic uint64_t budget;
	_Atomic int64_t unchecked; /* what may be allocated before the kernel is asked again */

	pthread_mutex_t lock; /* for the rest; nothing is allocated while it is held */
	const char *blamed;
	uint64_t blamed_bytes;
	struct undo {
		void (*run)(void *context);
		void *context;
	} undos[MOST_UNDOS];
	size_t undo_count;
} memory = { .status = EXIT_FAILURE,
	     .budget = FREE_BYTES,
	     .unchecked = MOST_UNCHECKED,
	     .lock = PTHREAD_MUTEX_INITIALIZER };

/* 0 if there is none. */
static uint64_t limit_of(int resource)
{
	struct rlimit limit;
	return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur
										   : 0;
}

/* Never returns the lock, so other threads that fail wait here for the end. */
static _Noreturn void fail(const char *cause, uint64_t limit, const char *remedy)
{
	static _Thread_local bool is_failing;
	if (is_failing)
		_exit(memory.status);
	is_failing = true;
	pthread_mutex_lock(&memory.lock);
	for (size_t i = memory.undo_count; i--;)
		memory.undos[i].run(memory.undos[i].context);
	char blame[200] = "", text[400];
	/* Its rows take several times that by the time that they are shown. */
	if (memory.blamed && memory.blamed_bytes >= limit / 64)
		snprintf(blame, sizeof(blame),
			 "the key '%s' has the most distinct values: take fewer samples with "
			 "--time or --where, keep that key out of --sort, or ",
			 memory.blamed);
	snprintf(text, sizeof(text), "%s: %s%s: %s%s\n", program_invocation_short_name, cause,
		 limit ? human_size(limit).text : "", blame, remedy);
	ssize_t written UNUSED = write(STDERR_FILENO, text, strlen(text));
	if (memory.last)
		memory.last();
	_exit(memory.status);
}

void memory_exhausted(void)
{
	uint64_t addresses = limit_of(RLIMIT_AS), data = limit_of(RLIMIT_DATA);
	if (data && (!addresses || data < addresses))
		fail("out of memory, which ulimit -d holds to ", data, "raise that limit");
	if (addresses)
		fail("out of memory, which ulimit -v holds to ", addresses, "raise that limit");
	fail("out of memory", 0, "try again when more is free");
}

static __attribute__((noinline)) void extend_stack(size_t bytes)
{
	*(volatile char *)alloca(bytes) = 0;
}

void memory_start(int status, void (*last)(void))
{
	memory.status = status;
	memory.last = last;
	if (!limit_of(RLIMIT_AS))
		return;
	/* Each thread's own heap would set 64 MiB of addresses aside. */
	mallopt(M_ARENA_MAX, 1);
	/* A stack that cannot grow raises SIGSEGV, so it grows while there is room. */
	size_t bytes = MIN((limit_of(RLIMIT_STACK) ?: UINT64_MAX) / 2, STACK_BYTES);
	void *room = mmap(NULL, bytes + MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (room == MAP_FAILED)
		memory_exhausted();
	munmap(room, bytes + MIB);
	extend_stack(bytes);
}

void memory_set_budget(uint64_t bytes)
{
	memory.has_budget = true;
	memory.is_fixed = bytes;
	if (bytes) {
		memory.budget = bytes;
		memory.unchecked = 0;
	}
}

static void allow(uint64_t bytes, uint64_t factor)
{
	if (!memory.is_fixed)
		memory.budget += MIN(bytes, BIT(36)) * factor;
}

void memory_allow_trace(uint64_t stored)
{
	allow(stored, PER_TRACE_BYTE);
}

void memory_allow_data(uint64_t bytes)
{
	allow(bytes, PER_DATA_BYTE);
}

void memory_allow_binary(const struct stat *file)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct rowmap seen;
	if (!memory.has_budget)
		return;
	pthread_mutex_lock(&lock);
	if (!seen.slots)
		rowmap_init(&seen, 2, 1);
	if (!(*rowmap_at(&seen, (uint64_t[]){ file->st_dev, file->st_ino }))++)
		allow(file->st_size, PER_BINARY_BYTE);
	pthread_mutex_unlock(&lock);
}

/* Most of a sanitized program's pages are the sanitizer's. */
size_t sanitized_bytes(void) __asm__("__sanitizer_get_current_allocated_bytes")
	__attribute__((weak));

/* 0 without /proc. */
static uint64_t filled_bytes(void)
{
	if (sanitized_bytes)
		return sanitized_bytes();
	char text[128] = "", *at;
	SCOPED(close_fd) int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0 || !(at = strchr(text, ' ')))
		return 0;
	uint64_t resident = strtoull(at, &at, 10), of_files = strtoull(at, NULL, 10);
	return (resident - MIN(of_files, resident)) * getpagesize();
}

void memory_count(size_t bytes)
{
	static _Thread_local uint64_t uncounted;
	bytes = MIN(bytes, INT64_MAX / 1024);
	if ((uncounted += bytes) < COUNT_STEP)
		return;
	int64_t more = (int64_t)uncounted;
	uncounted = 0;
	if (!memory.has_budget || atomic_fetch_sub(&memory.unchecked, more) > more)
		return;
	int errnum = errno;
	uint64_t wanted = filled_bytes() + bytes, budget = memory.budget;
	errno = errnum;
	if (wanted > budget)
		fail("the report needs more memory than its budget of ", budget,
		     "raise it with --max-memory");
	memory.unchecked = (int64_t)MIN(budget - wanted, MOST_UNCHECKED);
}

void memory_blame(const char *key, uint64_t bytes)
{
	pthread_mutex_lock(&memory.lock);
	if (bytes > memory.blamed_bytes) {
		memory.blamed = key;
		memory.blamed_bytes = bytes;
	}
	pthread_mutex_unlock(&memory.lock);
}

void memory_add_undo(void (*undo)(void *context), void *context)
{
	pthread_mutex_lock(&memory.lock);
	if (memory.undo_count < MOST_UNDOS)
		memory.undos[memory.undo_count++] = (struct undo){ undo, context };
	pthread_mutex_unlock(&memory.lock);
}

void memory_remove_undo(const void *context)
{
	pthread_mutex_lock(&memory.lock);
	size_t kept = 0;
	for (size_t i = 0; i < memory.undo_count; i++)
		if (memory.undos[i].context != context)
			memory.undos[kept++] = memory.undos[i];
	memory.undo_count = kept;
	pthread_mutex_unlock(&memory.lock);
}

static _Thread_local size_t largest_block;

void memory_cap_blocks(size_t bytes)
{
	largest_block = bytes;
}

/* Sanitizers have a malloc() of their own in the program, and end it when that fails. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define IS_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer) || \
	__has_feature(memory_sanitizer)
#define IS_SANITIZED
#endif
#endif

#if !defined(IS_SANITIZED) && !defined(__clang_analyzer__) && __GLIBC_PREREQ(2, 34)
/* The function that ours hides. From this glibc on, finding it allocates nothing. */
#define HIDDEN(name)                                    \
	({                                              \
		static void *_Atomic next;              \
		if (!next)                              \
			next = dlsym(RTLD_NEXT, #name); \
		(typeof(name) *)atomic_load(&next);     \
	})

/* A damaged file can make a library ask for any amount, and then it is the library that says so. */
static void *check(void *block, size_t count, size_t size)
{
	if (!block && count && size && count <= UINT32_MAX / size)
		memory_exhausted();
	return block;
}

static bool is_capped(size_t size)
{
	return largest_block && size > largest_block;
}

void *malloc(size_t size)
{
	return is_capped(size) ? NULL : check(HIDDEN(malloc)(size), 1, size);
}

void *calloc(size_t count, size_t size)
{
	return is_capped(count * size) ? NULL : check(HIDDEN(calloc)(count, size), count, size);
}

void *realloc(void *old, size_t size)
{
	return is_capped(size) ? NULL : check(HIDDEN(realloc)(old, size), 1, size);
}
#endif
