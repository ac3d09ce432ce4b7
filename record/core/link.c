#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/memory.h"
#include "record/core/link_private.h"
#include "record/os/proc.h"

enum {
	/* Anybody can connect, and then say nothing. */
	MOST_WAITING = 256,
	/* A slot that stays unfinished for so long belongs to a killed or stopped process. */
	PATIENCE_NS = 1000 * 1000 * 1000,
};

struct link *link_create(void)
{
	struct link *link = xcalloc(1, sizeof(*link));
	link->listeners[0] = link->listeners[1] = link->memory = -1;
	uint64_t random[2];
	if (getrandom(random, sizeof(random), GRND_NONBLOCK) != sizeof(random))
		for (size_t i = 0; i < ARRAY_LEN(random); i++)
			random[i] = hash_mix((uintptr_t)link, monotonic_ns() + i);
	link->route = random[0] | BIT(63);
	link->token = random[1] | 1;
	link->variable =
		xasprintf(MEMREC_VARIABLE_ "=%016" PRIx64 "%016" PRIx64, link->route, link->token);
	return link;
}

void link_close(struct link *link)
{
	/* A command that waits for its turn has a copy. */
	for (size_t i = 0; i < ARRAY_LEN(link->listeners); i++) {
		shutdown(link->listeners[i], SHUT_RDWR);
		close_fd(&link->listeners[i]);
	}
	fd_vec_close(&link->waiting);
	if (link->ring) {
		/* Programs never unmap it. So this frees its memory, and clears its route. */
		madvise(link->ring, sizeof(*link->ring), MADV_REMOVE);
		munmap(link->ring, sizeof(*link->ring));
	}
	link->ring = NULL;
	close_fd(&link->memory);
}

void link_destroy(struct link *link)
{
	if (!link)
		return;
	link_close(link);
	vec_deinit(&link->envp);
	free(link->variable);
	free(link);
}

char *const *link_environment(struct link *link, char *const *envp)
{
	for (envp = envp ?: environ; *envp; envp++)
		if (!str_starts(*envp, MEMREC_VARIABLE_ "="))
			vec_push(&link->envp, *envp);
	vec_push(&link->envp, link->variable);
	vec_push(&link->envp, NULL);
	return (char *const *)link->envp.at;
}

socklen_t link_address(uint64_t route, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1,
			MEMREC_SOCKET_ "%016" PRIx64, route);
}

static bool watch(const struct link *link, int fd)
{
	return epoll_ctl(link->epoll, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) == 0;
}

static bool listen_at(uint64_t route, int *fd)
{
	struct sockaddr_un address;
	socklen_t size = link_address(route, &address);
	*fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (*fd >= 0 && bind(*fd, (struct sockaddr *)&address, size) == 0 &&
	    listen(*fd, SOMAXCONN) == 0)
		return true;
	int errnum = errno;
	close_fd(fd);
	errno = errnum;
	return false;
}

void link_set_mark(struct link *link)
{
	unsigned long slack = prctl(PR_GET_TIMERSLACK), mark = MEMREC_FIRST_MARK_;
	while (mark <= MEMREC_LAST_MARK_ && !listen_at(mark, &link->listeners[1]))
		mark++;
	if (mark <= MEMREC_LAST_MARK_)
		prctl(PR_SET_TIMERSLACK, slack - slack % MEMREC_MARK_MODULUS_ + mark);
}

struct error *link_listen(struct link *link, int epoll)
{
	link->epoll = epoll;
	if (link->listeners[1] >= 0)
		watch(link, link->listeners[1]);
	if (listen_at(link->route, &link->listeners[0]) && watch(link, link->listeners[0]))
		return NULL;
	return error_system(errno, "cannot listen for the macros of <memrec.h>");
}

/* Sealed, or a program could end memrec with SIGBUS. */
static bool make_ring(struct link *link)
{
	close_fd(&link->memory);
	link->memory = memfd_create("memrec-link", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (link->memory < 0 || ftruncate(link->memory, sizeof(*link->ring)) < 0 ||
	    fcntl(link->memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
		return false;
	void *ring = mmap(NULL, sizeof(*link->ring), PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_POPULATE, link->memory, 0);
	if (ring == MAP_FAILED && errno == ENOMEM)
		memory_exhausted();
	if (ring == MAP_FAILED)
		return false;
	link->ring = ring;
	link->ring->route = link->route;
	return true;
}

static uint64_t peer_of(int fd)
{
	struct ucred peer = { 0 };
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	return peer.pid;
}

/* memrec adopts the orphans of its command. */
static bool is_descendant(uint64_t pid)
{
	enum { MOST_GENERATIONS = 1024 };
	struct proc_task task = { .parent = pid };
	for (size_t i = 0; i < MOST_GENERATIONS && proc_task_read(task.parent, &task); i++)
		if (task.parent == (uint64_t)getpid())
			return true;
	return false;
}

/* `passed` is a descriptor, or -1. */
static void answer(int fd, uint64_t word, int passed)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} rights = { .bytes = { 0 } };
	rights.header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(int)),
					  .cmsg_level = SOL_SOCKET,
					  .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(&rights.header), &passed, sizeof(passed));
	struct msghdr message = { .msg_iov = &(struct iovec){ &word, sizeof(word) },
				  .msg_iovlen = 1,
				  .msg_control = passed < 0 ? NULL : &rights,
				  .msg_controllen = passed < 0 ? 0 : sizeof(rights) };
	sendmsg(fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* False if the request has yet to come. To close without an answer is to refuse. */
static bool serve_one(struct link *link, int fd, void (*set_window)(void *context, bool open),
		      void *context)
{
	uint64_t words[2];
	ssize_t size = recv(fd, words, sizeof(words), MSG_DONTWAIT);
	if (size < 0 && errno == EAGAIN)
		return false;
	if (size != sizeof(words))
		return true;
	if (words[1] == MEMREC_TOKEN_ || words[1] == MEMREC_ROUTE_) {
		if (is_descendant(peer_of(fd)))
			answer(fd, words[1] == MEMREC_TOKEN_ ? link->token : link->route, -1);
		return true;
	}
	if (words[0] != link->token)
		return true;
	if (words[1] == MEMREC_START_ || words[1] == MEMREC_STOP_)
		set_window(context, words[1] == MEMREC_START_);
	if (words[1] != MEMREC_HELLO_)
		answer(fd, peer_of(fd), -1);
	else if (link->ring || make_ring(link))
		answer(fd, peer_of(fd), link->memory);
	return true;
}

static void discard(void *context UNUSED, const struct link_request *request UNUSED)
{
}

static void accept_some(struct link *link, int listener)
{
	for (size_t i = 0; listener >= 0 && i < MOST_WAITING; i++) {
		int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
		if (fd < 0)
			return;
		watch(link, fd);
		vec_push(&link->waiting, fd);
	}
}

void link_serve(struct link *link, void (*set_window)(void *context, bool open), void *context)
{
	if (!link->is_claimed)
		link_read(link, discard, NULL);
	fd_vec *waiting = &link->waiting;
	for (size_t i = 0; i < ARRAY_LEN(link->listeners); i++)
		accept_some(link, link->listeners[i]);
	size_t kept = 0;
	for (size_t i = 0; i < waiting->len; i++) {
		if (serve_one(link, waiting->at[i], set_window, context))
			close(waiting->at[i]);
		else
			waiting->at[kept++] = waiting->at[i];
	}
	waiting->len = kept;
	while (waiting->len > MOST_WAITING) {
		close(waiting->at[0]);
		vec_drop_first(waiting, (size_t)1);
	}
}

void link_claim(struct link *link)
{
	link->is_claimed = true;
}

bool link_has_ring(const struct link *link)
{
	return link->ring;
}

/* Returns how many slots the request takes, or 0 if it is not whole. */
static size_t read_request(const struct memrec_ring_ *ring, uint64_t position,
			   struct link_request *request)
{
	unsigned long words[2 * MEMREC_SLOT_WORDS_] = { 0 };
	const unsigned long *slot = ring->slots[position % MEMREC_SLOTS_];
	unsigned long seal = __atomic_load_n(&slot[MEMREC_SEAL_], __ATOMIC_ACQUIRE);
	memcpy(words, slot, sizeof(*ring->slots));
	size_t slots = words[MEMREC_KIND_] == MEMREC_NAME_ ? 2 : 1;
	if (slots > 1)
		memcpy(words + MEMREC_SLOT_WORDS_, ring->slots[(position + 1) % MEMREC_SLOTS_],
		       sizeof(*ring->slots));
	*request = (struct link_request){ words[MEMREC_KIND_],
					  words[MEMREC_PID_],
					  words[MEMREC_TIME_],
					  words[MEMREC_ADDRESS_],
					  words[MEMREC_SIZE_],
					  words[MEMREC_SITE_],
					  .caller = words[MEMREC_CALLER_] };
	memcpy(request->name, words + MEMREC_SLOT_WORDS_, MEMREC_NAME_BYTES_);
	return seal == memrec_seal_(position, words, slots) ? slots : 0;
}

/* `taken` slots after the tail have senders. Returns how many were given up. */
static uint64_t advance_tail(struct link *link, uint64_t taken)
{
	uint64_t end = link->tail + taken, now = monotonic_ns(), abandoned = 0;
	for (; link->tail != end; link->tail++) {
		bool *is_read = &link->is_read[link->tail % MEMREC_SLOTS_];
		if (!*is_read && link->tail >= link->overdue) {
			link->overdue = end;
			link->overdue_since = now;
		}
		if (!*is_read && now - link->overdue_since < PATIENCE_NS)
			break;
		abandoned += !*is_read;
		*is_read = false;
	}
	__atomic_store_n(&link->ring->tail, link->tail, __ATOMIC_RELEASE);
	return abandoned;
}

uint64_t link_read(struct link *link, link_request_fn *receive, void *context)
{
	if (!link->ring)
		return 0;
	/* Senders beyond a lap are still waiting for room. */
	uint64_t taken = __atomic_load_n(&link->ring->head, __ATOMIC_ACQUIRE) - link->tail;
	taken = MIN(taken, MEMREC_SLOTS_);
	for (uint64_t position = link->tail; position < link->tail + taken; position++) {
		struct link_request request;
		size_t slots = link->is_read[position % MEMREC_SLOTS_]
				       ? 0
				       : read_request(link->ring, position, &request);
		if (!slots || position + slots > link->tail + taken)
			continue;
		receive(context, &request);
		while (slots--)
			link->is_read[(position + slots) % MEMREC_SLOTS_] = true;
	}
	uint64_t before = link->lost;
	link->lost = __atomic_load_n(&link->ring->lost, __ATOMIC_RELAXED);
	return link->lost - before + advance_tail(link, taken);
}
