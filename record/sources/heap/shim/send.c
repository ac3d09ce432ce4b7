/* Sends events to the simulator's tool or to memrec's ring, whichever is there. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#ifdef WITH_SIMULATOR
#include <valgrind.h>
#endif

#define MEMREC_DISABLE
#include "include/memrec.h"
#include "record/sources/heap/ring.h"
#include "record/sources/heap/shim/shim.h"

enum route { ROUTE_UNKNOWN, ROUTE_NONE, ROUTE_SIMULATOR, ROUTE_RING };
enum { WAIT_NS = 100 * 1000 };

_Thread_local unsigned shim_depth;

static _Atomic enum route route;
static bool frees_escape; /* so malloc()'s blocks are not recorded */
static struct heap_ring *ring;
/* In a page that the kernel clears in a child, so that even a bare clone() is noticed. */
static _Atomic uint32_t *own_pid;
static _Atomic uint64_t stack_salt, sent_stacks[HEAP_SENT_STACKS];

static bool ask_simulator(const struct heap_event *event)
{
#ifdef WITH_SIMULATOR
	return VALGRIND_DO_CLIENT_REQUEST_EXPR(0, HEAP_CLIENT_REQUEST, event, 0, 0, 0, 0) == 1;
#else
	(void)event;
	return false;
#endif
}

static uint64_t now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

/* False if memrec has gone. */
static bool wait_for_room(uint64_t position)
{
	/* The tail passes a position if memrec gives up waiting for a stopped process. */
	while ((int64_t)(position - ring->tail) >= HEAP_RING_SLOTS) {
		int answer = pthread_mutex_trylock(&ring->listening);
		if (answer == 0 || answer == EOWNERDEAD)
			pthread_mutex_unlock(&ring->listening);
		if (answer != EBUSY)
			return false;
		int cancellation;
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
		nanosleep(&(struct timespec){ .tv_nsec = WAIT_NS }, NULL);
		pthread_setcancelstate(cancellation, NULL);
	}
	return true;
}

static void put(struct heap_event *event)
{
	event->pid = *own_pid;
	event->time = now();
	uint64_t position = ring->head++;
	if (!wait_for_room(position)) {
		route = ROUTE_NONE;
		return;
	}
	struct heap_slot *slot = &ring->slots[position % HEAP_RING_SLOTS];
	slot->event = *event;
	atomic_store_explicit(&slot->seal, heap_seal(position, event), memory_order_release);
}

/* False in another PID namespace, where the process does not know the ID that its samples have. */
static bool introduce(enum heap_change change)
{
	struct stat space;
	if (stat(HEAP_PID_NAMESPACE, &space) == 0 && space.st_ino != ring->pid_namespace)
		return false;
	static uint32_t last_pid; /* which a child keeps */
	uint32_t parent = last_pid;
	*own_pid = last_pid = getpid();
	stack_salt = now();
	put(&(struct heap_event){ .change = change, .old = parent });
	return true;
}

static uint64_t put_stack(struct heap_event *event)
{
	uint64_t all[HEAP_STACK_DEPTH], *frames = all;
	unsigned depth = unwind(all);
	/* The header's own function comes first, and then the macro, which stands for its pool. */
	if (event->change == HEAP_CARVE && depth > 1) {
		event->pool = *++frames;
		depth--;
	}
	uint64_t id = heap_stack_id(stack_salt, frames, depth);
	if (sent_stacks[id % HEAP_SENT_STACKS] == id)
		return id;
	for (unsigned i = 0; i < depth; i++)
		put(&(struct heap_event){ .change = HEAP_FRAME,
					  .start = frames[i],
					  .size = i,
					  .old = event->change == HEAP_CARVE,
					  .stack = id });
	sent_stacks[id % HEAP_SENT_STACKS] = id;
	return id;
}

static void send_to_ring(struct heap_event *event)
{
	if (!*own_pid && !introduce(HEAP_FORKED)) {
		route = ROUTE_NONE;
		return;
	}
	if (heap_has_stack(event->change))
		event->stack = put_stack(event);
	put(event);
}

/* Once memrec has ended, the path may lead to a file of another process. */
static bool map_ring(const char *path)
{
	static const char expected[] = "/memfd:" HEAP_RING_NAME;
	char target[sizeof(expected)] = "";
	if (readlink(path, target, sizeof(target) - 1) < 0 || strcmp(target, expected) != 0)
		return false;
	int fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return false;
	ring = mmap(NULL, sizeof(*ring), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
	close(fd);
	return ring != MAP_FAILED;
}

static enum route find_route(void)
{
	const char *path = getenv(HEAP_RING_VARIABLE);
	if (!path)
		return ask_simulator(&(struct heap_event){ .change = HEAP_START }) ? ROUTE_SIMULATOR
										   : ROUTE_NONE;
	own_pid = mmap(NULL, sizeof(*own_pid), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		       -1, 0);
	if (own_pid == MAP_FAILED || madvise((void *)own_pid, sizeof(*own_pid), MADV_WIPEONFORK) ||
	    !map_ring(path))
		return ROUTE_NONE;
	unwind_start();
	return introduce(HEAP_START) ? ROUTE_RING : ROUTE_NONE;
}

static void deliver(struct heap_event *event)
{
	if (route == ROUTE_SIMULATOR) {
		ask_simulator(event);
	} else if (route == ROUTE_RING) {
		int errnum = errno;
		shim_depth++;
		send_to_ring(event);
		shim_depth--;
		errno = errnum;
	}
}

/* Other libraries' constructors may allocate before ours runs, but there is one thread until the
 * first allocation: pthread_create() makes one. */
static void connect_once(void)
{
	if (route != ROUTE_UNKNOWN || !environ)
		return;
	int errnum = errno;
	shim_depth++;
	/* So that the allocator is known by its own address, not by a stand-in's. */
	is_in_allocator(NULL);
	route = find_route();
	frees_escape = route != ROUTE_NONE && !redirect_allocators();
	if (frees_escape)
		deliver(&(struct heap_event){ .change = HEAP_FREES_ESCAPE });
	shim_depth--;
	errno = errnum;
}

void send_event(struct heap_event *event)
{
	if (shim_depth)
		return;
	connect_once();
	if (event->change != HEAP_ALLOC || !frees_escape)
		deliver(event);
}

void *send_alloc(void *block, size_t size)
{
	if (block)
		send_event(&(struct heap_event){
			.change = HEAP_ALLOC, .start = (uintptr_t)block, .size = size });
	return block;
}

void *send_realloc(void *old, void *block, size_t size)
{
	/* With a size of 0, NULL is no failure: the old block has been freed. */
	if (block || !size)
		send_event(&(struct heap_event){ .change = HEAP_ALLOC,
						 .start = (uintptr_t)block,
						 .size = size,
						 .old = (uintptr_t)old });
	return block;
}

/* <memrec.h> declares it. */
EXPORT int memrec_shim1_(unsigned long request, unsigned long start, unsigned long size);
int memrec_shim1_(unsigned long request, unsigned long start, unsigned long size)
{
	if (route != ROUTE_RING || shim_depth ||
	    (request != MEMREC_ALLOC_ && request != MEMREC_FREE_))
		return 0;
	deliver(&(struct heap_event){ .change =
					      request == MEMREC_ALLOC_ ? HEAP_CARVE : HEAP_UNCARVE,
				      .start = start,
				      .size = size });
	return route == ROUTE_RING;
}

/* The simulator has no need of them: it sees what each system call does. */
void send_mapping_change(enum heap_change change)
{
	if (route == ROUTE_RING)
		deliver(&(struct heap_event){ .change = change });
}

void send_about(enum heap_change change, const void *block)
{
	if (block)
		send_event(&(struct heap_event){ .change = change, .start = (uintptr_t)block });
}

/* Sent before and after, since other threads go on allocating until the fork itself. */
static void announce_fork(void)
{
	send_event(&(struct heap_event){ .change = HEAP_FORKING });
}

/* At once, since the child may replace what it has inherited before it makes any call to the shim.
 */
static void greet_from_child(void)
{
	int errnum = errno;
	if (route == ROUTE_RING && !*own_pid && !introduce(HEAP_FORKED))
		route = ROUTE_NONE;
	errno = errnum;
}

__attribute__((constructor)) static void start(void)
{
	connect_once();
	if (is_overridden("malloc"))
		send_event(&(struct heap_event){ .change = HEAP_OWN_MALLOC });
	pthread_atfork(announce_fork, announce_fork, greet_from_child);
}

/* Other code may come to lie at the library's addresses. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
EXPORT int dlclose(void *library)
{
	int result = ((typeof(dlclose) *)next_definition("dlclose"))(library);
	if (route == ROUTE_RING) {
		unwind_forget();
		stack_salt = now();
	}
	return result;
}
