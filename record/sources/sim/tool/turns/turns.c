/* Makes processes that share memory take turns, as Valgrind does with threads.
 *
 * Left to the kernel, they would interleave access by access on an idle host and hardly at all on a
 * busy one. So only the holder of the turn runs the program's code. It passes the turn to the next
 * seat after a slice, and at a system call that may wait for others. As in time_slices.c, it first
 * waits for those that the host has yet to schedule, and turns start short whenever a contest may
 * begin: after a fork, a new writable mapping, or a system call that follows a quiet spell. A
 * process without rivals takes no turns.
 *
 * Counts still vary a little, because the host decides which process goes first after a fork, how
 * soon one is back from a system call, and how far a program gets beyond YOUTH_BLOCKS before it
 * maps the memory. It also decides when a process is woken, if that is in another thread than the
 * one that ran last, or if /proc does not show it. */
#include "record/sources/sim/tool/turns/peers.h"

#include <pub_tool_libcfile.h>

enum {
	NAP_NS = 50 * 1000,
	PATIENCE_NAPS = 20000,
	/* How often those who wait check on a holder that makes no progress, and for how long. */
	CHECK_NS = 20 * 1000 * 1000,
	PATIENCE_CHECKS = 250,
	/* Enough to load a program and its libraries. */
	YOUTH_BLOCKS = 3 * SLICE_BLOCKS,
	/* What the last rival wrote is often read just after its end. */
	LINGER_BLOCKS = 32 * SLICE_BLOCKS,
	/* Less is not worth going back to the program for. */
	SHORTEST_REST = 16,
	SEATS_PER_LOOK = 8,
	MEMORY_DEVICES = 1, /* the major number of /dev/null and its like */
};

static Bool has_rivals, takes_turns, in_slice, is_known_to_model, has_called, may_write;
static Bool expects_rivals; /* turns are to start short again */
static UInt changes_seen, turn = SLICE_BLOCKS;
/* By time_slices_blocks(). */
static ULong born, turn_end, latest_blocks, latest_rival;
static ULong shortenings_seen;

static Bool find_rivals(void)
{
	UInt changes = peers->changes;
	if (changes == changes_seen)
		return has_rivals;
	changes_seen = changes;
	has_rivals = False;
	for (UInt i = 0; !has_rivals && i < peers->seats_used; i++)
		has_rivals = peers_is_rival(&peers->seats[i]);
	return has_rivals;
}

static void futex(struct peer *seat, Int operation, const struct vki_timespec *timeout)
{
	Addr word = (Addr)&seat->waiting;
	VG_(do_syscall)(__NR_futex, word, operation, 1, (Addr)timeout, 0, 0, PLAIN_SYSCALL, 0);
}

static Bool change_holder(UInt from, UInt to)
{
	return atomic_compare_exchange_strong(&peers->holder, &from, to);
}

/* Whoever starts to wait after this has looked finds the turn free. */
static void pass_turn(const struct peer *holder)
{
	UInt number = peers_number(holder);
	if (!change_holder(number + 1, 0))
		return;
	for (UInt step = 1, used = peers->seats_used; step <= used; step++) {
		struct peer *next = &peers->seats[(number + step) % used];
		if (!next->pid || !next->waiting)
			continue;
		if (change_holder(0, peers_number(next) + 1)) {
			next->waiting = False;
			futex(next, VKI_FUTEX_WAKE, NULL);
		}
		return;
	}
}

static void await_turn(struct peer *self)
{
	static const struct vki_timespec timeout = { .tv_nsec = CHECK_NS };
	const UInt own = peers_number(self) + 1;
	for (Int stalls = 0;;) {
		self->waiting = True;
		UInt holder = peers->holder, slice = peers->sharing.slice;
		if (holder == own || (!holder && change_holder(0, own)))
			break;
		if (!holder)
			continue;
		futex(self, VKI_FUTEX_WAIT, &timeout);
		stalls = holder == peers->holder && slice == peers->sharing.slice ? stalls + 1 : 0;
		struct peer *other = &peers->seats[holder - 1];
		if (stalls && (stalls >= PATIENCE_CHECKS || !peers_is_active(other)))
			pass_turn(other);
	}
	self->waiting = False;
}

/* A program that is starting may be about to map the same memory. */
static Bool is_expected(const struct peer *other)
{
	return other->pid && !other->waiting && (!other->skips || window_is_open()) &&
	       (peers_is_rival(other) || (other->young && may_write && turn < SLICE_BLOCKS));
}

static void wait_for(struct peer *other)
{
	static const struct vki_timespec nap = { .tv_nsec = NAP_NS };
	Int naps = 0;
	for (; naps < PATIENCE_NAPS && is_expected(other) && peers_is_active(other); naps++) {
		if (!takes_turns && find_rivals())
			return;
		VG_(do_syscall)(__NR_nanosleep, (Addr)&nap, 0, 0, 0, 0, 0, PLAIN_SYSCALL, 0);
	}
	other->gap = VG_MIN(2 * other->gap + 1, peers->seats_used / SEATS_PER_LOOK);
	other->next_look = naps == PATIENCE_NAPS ? ~0ULL : peers->looks + other->gap;
}

static void wait_for_others(struct peer *self)
{
	peers->looks++;
	for (UInt i = 0; i < peers->seats_used; i++) {
		struct peer *other = &peers->seats[i];
		if (other != self && other->next_look <= peers->looks && is_expected(other))
			wait_for(other);
	}
}

void turns_expect_rivals(void)
{
	expects_rivals = may_write = True;
}

/* Two that waited so for each other would never start, so this one counts as asleep. */
static void wait_for_newcomers(struct peer *self)
{
	turn = SHORTEST_TURN;
	self->away = True;
	wait_for_others(self);
	self->away = False;
}

static void begin_slice(struct peer *self)
{
	UInt number = peers_number(self);
	await_turn(self);
	in_slice = True;
	if (!is_known_to_model || !peers->sharing.threads[number].alive) {
		sim_sharing_start_thread(&peers->sharing, number, number);
		is_known_to_model = expects_rivals = True;
	}
	sim_sharing_next_slice(&peers->sharing, number);
	sim_model_meet_others(&model, shared_memory_access);
}

/* Any call may have woken a process. Those that call often take turns anyway. */
static void shorten_if_due(struct peer *self, ULong blocks)
{
	peers->shortenings +=
		expects_rivals || (has_called && peers->blocks_since_call >= QUIET_BLOCKS);
	if (has_called)
		peers->blocks_since_call = 0;
	expects_rivals = has_called = False;
	if (shortenings_seen == peers->shortenings)
		return;
	shortenings_seen = peers->shortenings;
	turn = SHORTEST_TURN;
	turn_end = blocks + turn;
	wait_for_others(self);
}

static void end_slice(struct peer *self)
{
	if (in_slice)
		pass_turn(self);
	in_slice = False;
}

static void take_turns(struct peer *self, ThreadId running, ULong blocks)
{
	/* Others take the turn from a process that is stopped. */
	in_slice &= peers->holder == peers_number(self) + 1;
	if (!in_slice)
		begin_slice(self);
	peers->blocks_since_call += blocks - latest_blocks;
	shorten_if_due(self, blocks);
	if (blocks + SHORTEST_REST > turn_end) {
		wait_for_others(self);
		end_slice(self);
		begin_slice(self);
		turn = time_slices_grow(turn);
		turn_end = blocks + turn;
		shorten_if_due(self, blocks);
	}
	time_slices_cut(running, turn_end - blocks);
}

void turns_resume(ThreadId running)
{
	struct peer *self = peers_self();
	if (!self)
		return;
	ULong blocks = time_slices_blocks();
	atomic_store_explicit(&self->tid, tasks_tid(running), memory_order_relaxed);
	atomic_store_explicit(&self->away, False, memory_order_relaxed);
	atomic_store_explicit(&self->young, blocks - born < YOUTH_BLOCKS, memory_order_relaxed);
	self->next_look = self->gap = 0;
	atomic_store_explicit(&self->skips, window_skips(), memory_order_relaxed);
	if (window_skips()) {
		end_slice(self);
		takes_turns = is_known_to_model = False;
		return;
	}
	if (expects_rivals && !takes_turns && !find_rivals())
		wait_for_newcomers(self);
	if (find_rivals()) {
		takes_turns = True;
		latest_rival = blocks;
	} else if (takes_turns && blocks - latest_rival > LINGER_BLOCKS) {
		end_slice(self);
		sim_model_meet_others(&model, NULL);
		takes_turns = is_known_to_model = False;
	}
	if (takes_turns)
		take_turns(self, running, blocks);
	expects_rivals = False;
	latest_blocks = blocks;
}

/* Unlike a pipe, a socket or a terminal. */
static Bool is_storage(Int fd)
{
	struct vg_stat status;
	return VG_(fstat)(fd, &status) < 0 || VKI_S_ISREG(status.mode) ||
	       (VKI_S_ISCHR(status.mode) && status.rdev >> 8 == MEMORY_DEVICES);
}

/* The exceptions are the calls that are common in the midst of work, where a slice should go on. */
static Bool may_wait_for_others(UInt number, const UWord *args)
{
	switch (number) {
	case __NR_clock_gettime:
	case __NR_gettimeofday:
#ifdef __NR_time
	case __NR_time:
#endif
	case __NR_getcpu:
	case __NR_getpid:
	case __NR_getppid:
	case __NR_gettid:
	case __NR_getrusage:
	case __NR_getrandom:
	case __NR_rt_sigprocmask:
	case __NR_brk:
	case __NR_mmap:
	case __NR_munmap:
	case __NR_mprotect:
	case __NR_lseek:
	case __NR_fstat:
	case __NR_pread64:
	case __NR_pwrite64:
	case __NR_preadv:
	case __NR_pwritev:
		return False;
	case __NR_read:
	case __NR_write:
	case __NR_readv:
	case __NR_writev:
		return !takes_turns || !is_storage((Int)args[0]);
	default:
		return True;
	}
}

void turns_before_syscall(UInt number, const UWord *args)
{
	if (may_wait_for_others(number, args))
		turns_pause();
}

Bool turns_set_away(Bool away)
{
	struct peer *self = peers_self();
	return self && atomic_exchange(&self->away, away);
}

void turns_pause(void)
{
	struct peer *self = peers_self();
	if (!self)
		return;
	atomic_store_explicit(&self->away, True, memory_order_relaxed);
	has_called = True;
	end_slice(self);
}

static void in_parent(ThreadId id UNUSED)
{
	expects_rivals = may_write;
}

static void in_child(ThreadId id UNUSED)
{
	is_known_to_model = False;
	changes_seen = peers->changes - 1;
	born = time_slices_blocks();
}

void turns_start(void)
{
	VG_(atfork)(NULL, in_parent, in_child);
}
