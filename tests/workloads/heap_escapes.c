/* Frees a block by a way round the shim's exported functions, and touches the next owner of its
 * addresses. The argument chooses the way. Exits with 2 if the addresses were not used again. */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP static __attribute__((noinline))
#define WEAK __attribute__((weak))

void *__libc_malloc(size_t size);
void __libc_free(void *block);
WEAK void *mallocx(size_t size, int flags), *tc_malloc(size_t size), *mi_malloc(size_t size);
WEAK void sdallocx(void *block, size_t size, int flags), tc_free(void *block), mi_free(void *block);
WEAK int mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size);
WEAK void *mi_heap_new(void), *mi_heap_set_default(void *heap), mi_heap_destroy(void *heap);
WEAK void *mi_heap_theap(void *heap), *mi_theap_set_default(void *theap); /* from mimalloc 3.2 */
WEAK void *tc_new(size_t size);
WEAK void *obtain(size_t size), recycle(void *block); /* of heap_escapes_library.c */

enum { SIZE = 1 << 20, STEP = 512, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };
enum { OPEN = PROT_READ | PROT_WRITE };

/* A site is the function that has the call, so these make it. */
typedef char *any_function(long, long, long, long, long, long, long);
#define SITE(name)                                                                      \
	KEEP char *name(void *function, const long *with)                               \
	{                                                                               \
		char *volatile block = ((any_function *)function)(                      \
			with[0], with[1], with[2], with[3], with[4], with[5], with[6]); \
		return block;                                                           \
	}
SITE(first_owner)
SITE(second_owner)
#define FIRST(function, ...) (old = first_owner(function, (long[7]){ __VA_ARGS__ }))
#define SECOND(function, ...) touch_reused(second_owner(function, (long[7]){ __VA_ARGS__ }))

static char *old;

KEEP void touch(volatile char *block)
{
	for (size_t i = 0; i < SIZE; i += STEP)
		block[i] = 1;
}

static void touch_reused(char *block)
{
	if (labs(block - old) > SIZE / 2)
		exit(2);
	touch(block);
}

#ifdef __x86_64__
static inline long bare_call(long number, long a, long b, long c, long d)
{
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = -1, r9 __asm__("r9") = 0;
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}
#else
#define bare_call(number, a, b, c, d) syscall(number, a, b, c, d, -1, 0)
#endif

static void *map(void)
{
	return FIRST(mmap, 0, SIZE, OPEN, ANONYMOUS, -1, 0);
}

static void by_pointers(void *library, const char *allocate_name, const char *release_name)
{
	void *(*allocate)(size_t) = dlsym(library, allocate_name);
	void (*release)(void *) = dlsym(library, release_name);
	release(FIRST(malloc, SIZE));
	SECOND(allocate, SIZE);
}

static void *idle(void *nothing)
{
	return nothing;
}

/* The kernel joins each of these with the block, and records them together. */
static void neighbours(void)
{
	pthread_t thread;
	map();
	free(malloc(SIZE));
	mprotect(old, SIZE, PROT_READ);
	mprotect(old, SIZE, OPEN);
	munmap(mmap(NULL, SIZE, OPEN, ANONYMOUS, -1, 0), SIZE);
	pthread_create(&thread, NULL, idle, NULL);
	pthread_join(thread, NULL);
	dlopen("libm.so.6", RTLD_NOW);
	touch(old);
}

static void by_allocator(const char *way)
{
	if (!strcmp(way, "jemalloc")) {
		sdallocx(FIRST(malloc, SIZE), SIZE, 0);
		SECOND(mallocx, SIZE, 0);
	} else if (!strcmp(way, "arena")) {
		unsigned arena;
		mallctl("arenas.create", &arena, &(size_t){ sizeof(arena) }, NULL, 0);
		int flags = (int)(arena + 1) << 20;
		FIRST(mallocx, SIZE, flags);
		char *name;
		if (asprintf(&name, "arena.%u.reset", arena) < 0 || mallctl(name, 0, 0, 0, 0))
			exit(1);
		touch(old);
	} else if (!strcmp(way, "tcmalloc")) {
		tc_free(FIRST(malloc, SIZE));
		SECOND(tc_malloc, SIZE);
	} else if (!strcmp(way, "tc_new")) {
		tc_free(FIRST(malloc, SIZE));
		SECOND(tc_new, SIZE);
	} else if (!strcmp(way, "mimalloc")) {
		mi_free(FIRST(malloc, SIZE));
		SECOND(mi_malloc, SIZE);
	} else if (!strcmp(way, "mi_heap")) {
		void *(*set_default)(void *) = mi_theap_set_default ?: mi_heap_set_default;
		void *heap = mi_heap_new();
		void *usual = set_default(mi_heap_theap ? mi_heap_theap(heap) : heap);
		FIRST(malloc, SIZE);
		set_default(usual);
		mi_heap_destroy(heap);
		touch(old);
	} else if (!strcmp(way, "unknown")) {
		recycle(FIRST(malloc, SIZE));
		SECOND(obtain, SIZE);
	}
}

static void by_mapping(const char *way)
{
	if (!strcmp(way, "syscall")) {
		syscall(SYS_munmap, map(), SIZE);
		SECOND(syscall, SYS_mmap, (long)old, SIZE, OPEN, ANONYMOUS, -1, 0);
	} else if (!strcmp(way, "bare")) {
		bare_call(SYS_munmap, (long)map(), SIZE, 0, 0);
		touch_reused((char *)bare_call(SYS_mmap, (long)old, SIZE, OPEN, ANONYMOUS));
	} else if (!strcmp(way, "fixed")) {
		map();
		touch_reused(
			(char *)bare_call(SYS_mmap, (long)old, SIZE, OPEN, ANONYMOUS | MAP_FIXED));
	} else if (!strcmp(way, "inherited")) {
		map();
		if (fork() == 0)
			touch_reused((char *)bare_call(SYS_mmap, (long)old, SIZE, OPEN,
						       ANONYMOUS | MAP_FIXED));
		wait(NULL);
	} else if (!strcmp(way, "shmat")) {
		int id = shmget(IPC_PRIVATE, SIZE, 0600);
		bare_call(SYS_munmap, (long)map(), SIZE, 0, 0);
		SECOND(shmat, id, (long)old, 0);
		shmctl(id, IPC_RMID, NULL);
	} else if (!strcmp(way, "brk")) {
		mallopt(M_MMAP_THRESHOLD, 4 * SIZE);
		FIRST(malloc, SIZE);
		intptr_t above = (char *)sbrk(0) - old;
		sbrk(-above);
		SECOND(sbrk, above);
	} else if (!strcmp(way, "neighbours")) {
		neighbours();
	}
}

int main(int argc, char **argv)
{
	const char *way = argv[1];
	mallopt(M_MMAP_THRESHOLD, SIZE / 2); /* it stays, so freed pages fault again */
	if (!strcmp(way, "alias")) {
		__libc_free(FIRST(malloc, SIZE));
		SECOND(__libc_malloc, SIZE);
	} else if (!strcmp(way, "dlsym")) {
		by_pointers(dlopen("libc.so.6", RTLD_NOW), "malloc", "free");
	} else if (!strcmp(way, "deepbind") && argc > 2) {
		by_pointers(dlopen(argv[2], RTLD_NOW | RTLD_DEEPBIND), "obtain", "recycle");
	} else if (!strcmp(way, "reallocarray")) {
		FIRST(malloc, SIZE);
		SECOND(reallocarray, (long)old, SIZE / 4, 4);
	}
	by_allocator(way);
	by_mapping(way);
	_exit(0);
}
