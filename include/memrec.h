/* memrec.h: lets a program tell memrec when to record, and what its memory is.
 * SPDX-License-Identifier: MIT
 *
 *	MEMREC_START();			Records from here on; use it with `memrec -D -1`.
 *	MEMREC_STOP();			Pauses. Both return when the change has been made.
 *	MEMREC_ALLOC(p, size);		In an allocator of your own: it hands out this block.
 *	MEMREC_FREE(p);			It takes the block back.
 *	MEMREC_NAME(p, size, "name");	Reports call this range so. A null name takes that back.
 *
 * Each is a statement that evaluates its arguments once and keeps errno. Any thread or signal
 * handler may use them. There is nothing to link. Without memrec each is a load and a branch, and
 * one prctl() is called when the program is loaded. With MEMREC_DISABLE defined, or where memrec
 * does not run, only the arguments remain. You may copy this file into your project.
 *
 * The rest is the protocol. Programs that were built with it must work with every later memrec, so
 * it may only grow. Names that end in an underscore are not for programs. */
#ifndef MEMREC_H
#define MEMREC_H

#if !defined(MEMREC_DISABLE) && defined(__GNUC__) && defined(__linux__) && defined(__LP64__) && \
	(defined(__x86_64__) || defined(__aarch64__) || defined(__powerpc64__))
#define MEMREC_ENABLED_ 1
#endif

/* It is built with other projects' warnings, in C and C++ of any age. */
#if defined(__GNUC__) && __INCLUDE_LEVEL__ > 0 && !defined(MEMREC_WARNINGS_)
#pragma GCC system_header
#endif

#define MEMREC_START() MEMREC_REQUEST_(MEMREC_START_, "", 0, "")
#define MEMREC_STOP() MEMREC_REQUEST_(MEMREC_STOP_, "", 0, "")
#define MEMREC_ALLOC(p, size) MEMREC_RANGE_(MEMREC_ALLOC_, p, size, "")
#define MEMREC_FREE(p) MEMREC_REQUEST_(MEMREC_FREE_, p, 0, "")
#define MEMREC_NAME(p, size, name) MEMREC_RANGE_(MEMREC_NAME_, p, size, name)

/* Under the simulator these are Valgrind's client requests, which other tools ignore. All have the
 * same arguments: the start, the size, the name, the address after the macro's call, and the
 * return address of the function that holds the macro. The answer to HELLO is 1. */
enum memrec_request_ {
	MEMREC_HELLO_ = 0x4d520100,
	MEMREC_START_,
	MEMREC_STOP_,
	MEMREC_ALLOC_,
	MEMREC_FREE_,
	MEMREC_NAME_,
	MEMREC_DRAIN_, /* the rest are native; this says that the ring is full */
	MEMREC_TOKEN_,
	MEMREC_ROUTE_
};

/* Natively memrec listens on an abstract socket, "memrec-" and a `route` of 16 hexadecimal digits.
 * The variable holds those digits and 16 more, a `token`. For HELLO, START, STOP and DRAIN the
 * program connects, sends the token and the request, and waits for one word: its process ID as
 * memrec knows it, or 0 for a refusal. It keeps no descriptor, and the kernel ends the wait if
 * memrec dies. */
#define MEMREC_VARIABLE_ "MEMREC_LINK"
#define MEMREC_SOCKET_ "memrec-"

/* A command that is not known to use this file must find its environment unchanged. So it inherits
 * a mark that does nothing instead: some nanoseconds are added to its timer slack. Their number is
 * a route too, at which memrec tells its descendants the TOKEN and the real ROUTE. */
enum { MEMREC_FIRST_MARK_ = 101, MEMREC_LAST_MARK_ = 355, MEMREC_MARK_MODULUS_ = 1000 };

/* The other requests go into a ring in shared memory, whose descriptor comes with the answer to
 * HELLO. A sender takes positions from `head`, and fills the slots once `tail` lets it. A name is
 * in the slot after its request. The seal tells that they are whole and of this lap. */
enum { MEMREC_SLOTS_ = 32768, MEMREC_SLOT_WORDS_ = 8, MEMREC_NAME_BYTES_ = 64 };
enum memrec_word_ {
	MEMREC_SEAL_,
	MEMREC_KIND_,
	MEMREC_PID_,
	MEMREC_TIME_, /* CLOCK_MONOTONIC */
	MEMREC_ADDRESS_,
	MEMREC_SIZE_,
	MEMREC_SITE_,
	MEMREC_CALLER_
};

struct memrec_ring_ {
	unsigned long route; /* 0 once memrec has stopped listening */
	unsigned long lost;  /* counts the requests that could not be sent */
	unsigned long apart1[14], head, apart2[15], tail, apart3[15];
	unsigned long slots[MEMREC_SLOTS_][MEMREC_SLOT_WORDS_];
};

/* The program and each library have one of these, in a section of its own. There `memrec -p` finds
 * it, and writes the token and the route. */
#define MEMREC_SECTION_ ".memrec"
#define MEMREC_USES_BLOCKS_ ".memrec.blocks" /* a section that says so by being there */
#define MEMREC_MAGIC_ 0x316365726d656d7fUL
enum { MEMREC_ABSENT_, MEMREC_UNKNOWN_, MEMREC_SIMULATED_ }; /* routes that are no socket */

struct memrec_link_ {
	unsigned long magic, route, token;
	struct memrec_ring_ *ring;
	unsigned long *pid; /* in a page that the kernel clears in a child */
};

static __inline__ unsigned long memrec_seal_(unsigned long position, const unsigned long *words,
					     unsigned long slots)
{
	unsigned long seal = ~position, i;
	for (i = MEMREC_KIND_; i < slots * MEMREC_SLOT_WORDS_; i++) {
		seal = (seal ^ words[i]) * 0x9e3779b97f4a7c15UL;
		seal ^= seal >> 32;
	}
	return seal;
}

#ifndef MEMREC_ENABLED_

#define MEMREC_RANGE_ MEMREC_REQUEST_
#define MEMREC_REQUEST_(request, p, size, name) \
	do {                                    \
		(void)(p);                      \
		(void)(size);                   \
		(void)(name);                   \
	} while (0)

#else

#include <errno.h>
#include <sys/syscall.h>

#define MEMREC_LOAD_(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define MEMREC_STORE_(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define MEMREC_INLINE_ static __inline__ __attribute__((__always_inline__))

#define MEMREC_RANGE_(request, p, size, name)                            \
	do {                                                             \
		__asm__ __volatile__(".pushsection " MEMREC_USES_BLOCKS_ \
				     "\n\t.byte 0\n\t.popsection");      \
		MEMREC_REQUEST_(request, p, size, name);                 \
	} while (0)

/* The empty statement keeps the call from becoming a jump, which would lose the site. */
#define MEMREC_REQUEST_(request, p, size, name)                                                    \
	do {                                                                                       \
		const volatile void *memrec_p_ = (p);                                              \
		unsigned long memrec_size_ = (unsigned long)(size);                                \
		const char *memrec_name_ = (name);                                                 \
		if (__builtin_expect(__atomic_load_n(&memrec_link1_.route, __ATOMIC_RELAXED) != 0, \
				     0)) {                                                         \
			memrec_send_(request, (unsigned long)memrec_p_, memrec_size_,              \
				     memrec_name_, __builtin_return_address(0));                   \
			__asm__ __volatile__("");                                                  \
		}                                                                                  \
	} while (0)

#ifdef __cplusplus
extern "C" {
#endif

/* Under names of our own, so that no feature macro is needed and no name of the program's taken. */
extern long memrec_syscall_(long, ...) __asm__("syscall");
extern char *memrec_getenv_(const char *) __asm__("getenv");
extern unsigned long memrec_getauxval_(unsigned long) __asm__("getauxval");
extern int memrec_clock_gettime_(int, void *) __asm__("clock_gettime");
/* The shim of --heap takes ALLOC and FREE, since it can find more callers. 0 if it did not. */
extern int memrec_shim1_(unsigned long request, unsigned long start, unsigned long size)
	__attribute__((__weak__, __visibility__("default")));

extern struct memrec_link_ memrec_link1_ __attribute__((__visibility__("hidden")));
__attribute__((__weak__, __section__(MEMREC_SECTION_))) struct memrec_link_ memrec_link1_ = {
	MEMREC_MAGIC_, MEMREC_UNKNOWN_, 0, 0, 0
};

/* Linux's numbers. */
enum {
	MEMREC_AF_UNIX_ = 1,
	MEMREC_SEQPACKET_CLOEXEC_ = 5 | 0x80000,
	MEMREC_SOL_SOCKET_ = 1,
#ifdef __powerpc64__
	MEMREC_SO_PEERCRED_ = 21,
#else
	MEMREC_SO_PEERCRED_ = 17,
#endif
	MEMREC_NOSIGNAL_ = 0x4000,
	MEMREC_CMSG_CLOEXEC_ = 0x40000000,
	MEMREC_READ_WRITE_ = 3,
	MEMREC_SHARED_POPULATE_ = 1 | 0x8000,
	MEMREC_PRIVATE_ANONYMOUS_ = 2 | 0x20,
	MEMREC_WIPEONFORK_ = 18,
	MEMREC_AT_SECURE_ = 23,
	MEMREC_GET_TIMERSLACK_ = 30,
	MEMREC_MONOTONIC_ = 1
};

#define MEMREC_CALL_(name, a, b, c, d, e) \
	memrec_syscall_(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), 0L)

/* Instructions that change nothing, and that Valgrind takes for a request. */
MEMREC_INLINE_ unsigned long memrec_ask_valgrind_(const unsigned long *words)
{
#if defined(__x86_64__)
	unsigned long answer = 0;
	__asm__ __volatile__(".byte 0x48, 0xc1, 0xc7, 3, 0x48, 0xc1, 0xc7, 13\n\t"
			     ".byte 0x48, 0xc1, 0xc7, 61, 0x48, 0xc1, 0xc7, 51, 0x48, 0x87, 0xdb"
			     : "+d"(answer)
			     : "a"(words)
			     : "cc", "memory");
#elif defined(__aarch64__)
	unsigned long answer;
	__asm__ __volatile__("mov x3, #0\n\tmov x4, %1\n\t"
			     "ror x12, x12, #3\n\tror x12, x12, #13\n\t"
			     "ror x12, x12, #51\n\tror x12, x12, #61\n\t"
			     "orr x10, x10, x10\n\tmov %0, x3"
			     : "=r"(answer)
			     : "r"(words)
			     : "x3", "x4", "memory");
#else
	unsigned long answer;
	__asm__ __volatile__("li 3, 0\n\tmr 4, %1\n\t"
			     "rotldi 0, 0, 3\n\trotldi 0, 0, 13\n\t"
			     "rotldi 0, 0, 61\n\trotldi 0, 0, 51\n\t"
			     "or 1, 1, 1\n\tmr %0, 3"
			     : "=r"(answer)
			     : "r"(words)
			     : "r3", "r4", "memory");
#endif
	return answer;
}

/* 0 unless there are 16 digits. */
MEMREC_INLINE_ unsigned long memrec_parse_(const char *text)
{
	unsigned long value = 0;
	int i;
	for (i = 0; i < 16; i++) {
		if (text[i] >= '0' && text[i] <= '9')
			value = value << 4 | (unsigned long)(text[i] - '0');
		else if (text[i] >= 'a' && text[i] <= 'f')
			value = value << 4 | (unsigned long)(text[i] - 'a' + 10);
		else
			return 0;
	}
	return value;
}

MEMREC_INLINE_ void memrec_reroute_(unsigned long from, unsigned long to)
{
	__atomic_compare_exchange_n(&memrec_link1_.route, &from, to, 0, __ATOMIC_RELEASE,
				    __ATOMIC_RELAXED);
}

/* A setuid program trusts nothing that it inherits. */
static __inline__ void memrec_find_(void)
{
	unsigned long hello[6] = { MEMREC_HELLO_, 0, 0, 0, 0, 0 }, route = MEMREC_ABSENT_;
	const char *text;
	int errnum = errno;
	if (MEMREC_LOAD_(memrec_link1_.route) != MEMREC_UNKNOWN_)
		return;
	if (memrec_ask_valgrind_(hello) == 1) {
		route = MEMREC_SIMULATED_;
	} else if (memrec_getauxval_(MEMREC_AT_SECURE_)) {
		route = MEMREC_ABSENT_;
	} else if ((text = memrec_getenv_(MEMREC_VARIABLE_)) != 0 &&
		   memrec_parse_(text) > MEMREC_LAST_MARK_) {
		route = memrec_parse_(text);
		MEMREC_STORE_(memrec_link1_.token, memrec_parse_(text + 16));
	} else {
		long mark = MEMREC_CALL_(prctl, MEMREC_GET_TIMERSLACK_, 0, 0, 0, 0) %
			    MEMREC_MARK_MODULUS_;
		if (mark >= MEMREC_FIRST_MARK_ && mark <= MEMREC_LAST_MARK_)
			route = (unsigned long)mark;
	}
	errno = errnum;
	memrec_reroute_(MEMREC_UNKNOWN_, route);
}

/* 0 if memrec has gone. Anybody may then take its address, so only we and root are believed. */
MEMREC_INLINE_ int memrec_connect_(long fd, unsigned long route)
{
	struct {
		unsigned short family;
		char name[24];
	} address = { MEMREC_AF_UNIX_, "\0" MEMREC_SOCKET_ };
	unsigned peer[3] = { 0, ~0U, 0 }, size = sizeof(peer), i;
	for (i = 0; i < 16; i++)
		address.name[23 - i] = "0123456789abcdef"[route >> 4 * i & 15];
	while (MEMREC_CALL_(connect, fd, &address, sizeof(address), 0, 0) < 0)
		if (errno != EINTR)
			return 0;
	MEMREC_CALL_(getsockopt, fd, MEMREC_SOL_SOCKET_, MEMREC_SO_PEERCRED_, peer, &size);
	return peer[1] == 0 || peer[1] == (unsigned long)MEMREC_CALL_(geteuid, 0, 0, 0, 0, 0);
}

/* Returns memrec's answer, and sets *passed to a descriptor that came with it, or to -1. */
MEMREC_INLINE_ unsigned long memrec_exchange_(long fd, unsigned long request, int *passed)
{
	unsigned long words[2], answer = 0;
	struct {
		void *start;
		unsigned long size;
	} part = { 0, sizeof(answer) };
	struct {
		unsigned long size;
		int level, type, fd, unused;
	} rights = { 0, 0, 0, -1, 0 };
	struct {
		void *name;
		unsigned long name_size;
		void *parts;
		unsigned long part_count;
		void *control;
		unsigned long control_size, flags;
	} message = { 0, 0, 0, 1, 0, sizeof(rights) - sizeof(int), 0 };
	words[0] = MEMREC_LOAD_(memrec_link1_.token);
	words[1] = request;
	part.start = &answer;
	message.parts = &part;
	message.control = &rights;
	while (MEMREC_CALL_(sendto, fd, words, sizeof(words), MEMREC_NOSIGNAL_, 0) < 0)
		if (errno != EINTR)
			return 0;
	while (MEMREC_CALL_(recvmsg, fd, &message, MEMREC_CMSG_CLOEXEC_, 0, 0) < 0)
		if (errno != EINTR)
			return 0;
	*passed = rights.fd;
	return answer;
}

/* 0 if it failed. Unless that was for want of a descriptor, we never try again. */
static __inline__ unsigned long memrec_ask_(unsigned long route, unsigned long request, int *passed)
{
	unsigned long answer = 0;
	long fd = MEMREC_CALL_(socket, MEMREC_AF_UNIX_, MEMREC_SEQPACKET_CLOEXEC_, 0, 0, 0);
	*passed = -1;
	if (fd < 0)
		return 0;
	if (memrec_connect_(fd, route))
		answer = memrec_exchange_(fd, request, passed);
	MEMREC_CALL_(close, fd, 0, 0, 0, 0);
	if (!answer)
		memrec_reroute_(route, MEMREC_ABSENT_);
	return answer;
}

/* Returns the real route. */
MEMREC_INLINE_ unsigned long memrec_follow_mark_(unsigned long mark)
{
	int none;
	unsigned long token = memrec_ask_(mark, MEMREC_TOKEN_, &none);
	unsigned long route = token ? memrec_ask_(mark, MEMREC_ROUTE_, &none) : 0;
	if (route <= MEMREC_LAST_MARK_)
		return MEMREC_ABSENT_;
	MEMREC_STORE_(memrec_link1_.token, token);
	memrec_reroute_(mark, route);
	return route;
}

MEMREC_INLINE_ void *memrec_map_(unsigned long size, int flags, int fd)
{
	long start = MEMREC_CALL_(mmap, 0, size, MEMREC_READ_WRITE_, flags, fd);
	return start == -1 ? 0 : (void *)start;
}

/* Learns the process's ID, and maps the ring if that is not done. Nothing is ever unmapped, since
 * another thread may be using it. 0 if it failed. */
MEMREC_INLINE_ unsigned long memrec_greet_(unsigned long route)
{
	struct memrec_ring_ *ring = MEMREC_LOAD_(memrec_link1_.ring);
	unsigned long *page = MEMREC_LOAD_(memrec_link1_.pid);
	int fd;
	unsigned long pid = memrec_ask_(route, MEMREC_HELLO_, &fd);
	if (fd < 0)
		return 0;
	if (!ring || MEMREC_LOAD_(ring->route) != route)
		ring = (struct memrec_ring_ *)memrec_map_(sizeof(*ring), MEMREC_SHARED_POPULATE_,
							  fd);
	MEMREC_CALL_(close, fd, 0, 0, 0, 0);
	if (!page)
		page = (unsigned long *)memrec_map_(sizeof(*page), MEMREC_PRIVATE_ANONYMOUS_, -1);
	if (!ring || !page ||
	    MEMREC_CALL_(madvise, page, sizeof(*page), MEMREC_WIPEONFORK_, 0, 0) < 0) {
		memrec_reroute_(route, MEMREC_ABSENT_);
		return 0;
	}
	MEMREC_STORE_(*page, pid);
	MEMREC_STORE_(memrec_link1_.pid, page);
	MEMREC_STORE_(memrec_link1_.ring, ring);
	return pid;
}

/* `words` are two slots, which lack the seal, the process and the time. 0 if it failed. */
MEMREC_INLINE_ int memrec_put_(unsigned long route, unsigned long *words)
{
	struct memrec_ring_ *ring = MEMREC_LOAD_(memrec_link1_.ring);
	unsigned long slots = words[MEMREC_KIND_] == MEMREC_NAME_ ? 2 : 1, now[2], position, i;
	int none;
	if (ring && MEMREC_LOAD_(ring->route) == route)
		words[MEMREC_PID_] = MEMREC_LOAD_(*MEMREC_LOAD_(memrec_link1_.pid));
	if (!words[MEMREC_PID_] && (words[MEMREC_PID_] = memrec_greet_(route)) == 0)
		return 0;
	ring = MEMREC_LOAD_(memrec_link1_.ring);
	position = __atomic_fetch_add(&ring->head, slots, __ATOMIC_RELAXED);
	while ((long)(position + slots - MEMREC_LOAD_(ring->tail)) > MEMREC_SLOTS_)
		if (!memrec_ask_(route, MEMREC_DRAIN_, &none))
			return 0;
	memrec_clock_gettime_(MEMREC_MONOTONIC_, now);
	words[MEMREC_TIME_] = now[0] * 1000000000 + now[1];
	words[MEMREC_SEAL_] = memrec_seal_(position, words, slots);
	for (i = slots * MEMREC_SLOT_WORDS_; i-- > 1;)
		__atomic_store_n(&ring->slots[(position + i / MEMREC_SLOT_WORDS_) % MEMREC_SLOTS_]
					     [i % MEMREC_SLOT_WORDS_],
				 words[i], __ATOMIC_RELAXED);
	MEMREC_STORE_(ring->slots[position % MEMREC_SLOTS_][MEMREC_SEAL_], words[MEMREC_SEAL_]);
	return 1;
}

static __attribute__((__noinline__)) void memrec_send_(unsigned long request, unsigned long start,
						       unsigned long size, const char *name,
						       void *caller)
{
	unsigned long site = (unsigned long)__builtin_return_address(0), route, i;
	unsigned long words[2 * MEMREC_SLOT_WORDS_] = { 0 };
	int errnum = errno, none;
	if (MEMREC_LOAD_(memrec_link1_.route) == MEMREC_UNKNOWN_)
		memrec_find_();
	route = MEMREC_LOAD_(memrec_link1_.route);
	if (route >= MEMREC_FIRST_MARK_ && route <= MEMREC_LAST_MARK_)
		route = memrec_follow_mark_(route);
	if (route == MEMREC_SIMULATED_) {
		words[0] = request;
		words[1] = start;
		words[2] = size;
		words[3] = (unsigned long)name;
		words[4] = site;
		words[5] = (unsigned long)caller;
		memrec_ask_valgrind_(words);
	} else if (route == MEMREC_ABSENT_) {
		/* memrec has only just turned out not to be there. */
	} else if (request == MEMREC_START_ || request == MEMREC_STOP_) {
		memrec_ask_(route, request, &none);
	} else if (start && !(memrec_shim1_ && memrec_shim1_(request, start, size))) {
		words[MEMREC_KIND_] = request;
		words[MEMREC_ADDRESS_] = start;
		words[MEMREC_SIZE_] = size;
		words[MEMREC_SITE_] = site;
		words[MEMREC_CALLER_] = (unsigned long)caller;
		for (i = 0; name && i < MEMREC_NAME_BYTES_ && name[i]; i++)
			((char *)(words + MEMREC_SLOT_WORDS_))[i] = name[i];
		if (!memrec_put_(route, words) && MEMREC_LOAD_(memrec_link1_.ring))
			__atomic_fetch_add(&MEMREC_LOAD_(memrec_link1_.ring)->lost, 1,
					   __ATOMIC_RELAXED);
	}
	errno = errnum;
}

/* At once, since the program may clear its environment. */
static __attribute__((__constructor__)) void memrec_begin_(void)
{
	(void)memrec_send_; /* a file need not use any macro */
	memrec_find_();
}

#ifdef __cplusplus
}
#endif

#endif /* MEMREC_ENABLED_ */
#endif /* MEMREC_H */
