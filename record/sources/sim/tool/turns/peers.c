/* Keeps this process's seat in the table, across fork and exec. */
#include "record/sources/sim/tool/turns/peers.h"

_Static_assert(sizeof(struct peer_table) <= WIRE_TABLE_SIZE, "memrec makes the table");

struct peer_table *peers;
static struct peer *self, *child; /* the latter only during a fork */
static Int pid;
static struct memory_set maps, writes;

static void free_seat(struct peer *seat, Int owner)
{
	peers->sharing.threads[peers_number(seat)].alive = false;
	atomic_compare_exchange_strong(&seat->pid, &owner, 0);
	peers->changes++;
}

static void free_if_gone(struct peer *seat)
{
	Int owner = seat->pid;
	SysRes sent = VG_(do_syscall)(__NR_kill, owner, 0, 0, 0, 0, 0, PLAIN_SYSCALL, 0);
	if (owner && sr_isError(sent) && sr_Err(sent) == VKI_ESRCH)
		free_seat(seat, owner);
}

static void publish(struct peer *seat)
{
	seat->maps = maps;
	seat->writes = writes;
	peers->changes++;
}

static struct peer *find_free_seat(void)
{
	for (UInt i = 0; i < PEER_SEATS; i++) {
		struct peer *seat = &peers->seats[i];
		if (seat->pid || !atomic_compare_exchange_strong(&seat->pid, &(Int){ 0 }, pid))
			continue;
		for (UInt used = peers->seats_used; used <= i;)
			atomic_compare_exchange_strong(&peers->seats_used, &used, i + 1);
		seat->tid = seat->waiting = seat->next_look = seat->gap = 0;
		seat->away = seat->young = True;
		publish(seat);
		return seat;
	}
	return NULL;
}

/* NULL if all are taken. */
static struct peer *take_seat(void)
{
	struct peer *seat = find_free_seat();
	for (UInt i = 0; !seat && i < PEER_SEATS; i++)
		free_if_gone(&peers->seats[i]);
	return seat ?: find_free_seat();
}

struct peer *peers_self(void)
{
	static Bool is_left_out;
	/* To a process in another PID namespace, this one may have seemed gone. */
	if (!is_left_out && (!self || self->pid != pid)) {
		self = take_seat();
		is_left_out = !self;
		options_settings()->seat = self ? peers_number(self) + 1 : 0;
		if (is_left_out)
			VG_(umsg)(WIRE_NO_SEAT_SIGN " of %d\n", PEER_SEATS);
	}
	return self;
}

/* The child has its seat from the start, so that it is waited for however late it first runs. */
static void before_fork(ThreadId id UNUSED)
{
	child = take_seat();
}

static void in_child(ThreadId id UNUSED)
{
	Int parent = pid;
	pid = VG_(getpid)();
	self = child;
	child = NULL;
	if (self)
		atomic_compare_exchange_strong(&self->pid, &parent, pid);
	options_settings()->seat = self ? peers_number(self) + 1 : 0;
}

void peers_after_syscall(SysRes result)
{
	if (!child)
		return;
	if (sr_isError(result))
		free_seat(child, pid);
	else
		atomic_compare_exchange_strong(&child->pid, &(Int){ pid }, (Int)sr_Res(result));
	child = NULL;
}

void peers_start(void)
{
	struct wire_settings *settings = options_settings();
	settings->table = VG_(safe_fd)(settings->table);
	SysRes mapped = VG_(am_shared_mmap_file_float_valgrind)(
		WIRE_TABLE_SIZE, VKI_PROT_READ | VKI_PROT_WRITE, settings->table, 0);
	if (sr_isError(mapped)) {
		VG_(umsg)(WIRE_NO_MEMORY_SIGN " of %d bytes\n", WIRE_TABLE_SIZE);
		VG_(exit)(1);
	}
	peers = (struct peer_table *)sr_Res(mapped);
	pid = VG_(getpid)();
	self = settings->seat ? &peers->seats[settings->seat - 1] : NULL;
	if (peers_self()) {
		self->young = True;
		publish(self);
	}
	VG_(atfork)(before_fork, NULL, in_child);
}

void peers_leave(void)
{
	if (self && self->pid == pid)
		free_seat(self, pid);
	self = NULL;
}

void peers_before_exec(Bool is_simulated)
{
	VG_(fcntl)(options_settings()->table, VKI_F_SETFD, is_simulated ? 0 : VKI_FD_CLOEXEC);
	if (!is_simulated) {
		peers_leave();
	} else if (self) {
		self->young = True;
		self->tid = 0;
	}
}

static Bool add_to(struct memory_set *set, ULong hash)
{
	ULong *word = &set->words[hash / 64 % PEER_SET_WORDS], before = *word;
	*word |= 1ULL << hash % 64;
	return *word != before;
}

Bool peers_add_memory(ULong hash, Bool writable)
{
	Bool is_news = add_to(&maps, hash);
	is_news |= writable && add_to(&writes, hash);
	if (is_news && peers_self())
		publish(self);
	return is_news;
}

Bool peers_is_rival(const struct peer *other)
{
	if (other == self || !other->pid)
		return False;
	for (Int i = 0; i < PEER_SET_WORDS; i++)
		if ((maps.words[i] & other->writes.words[i]) ||
		    (writes.words[i] & other->maps.words[i]))
			return True;
	return False;
}

Bool peers_is_active(struct peer *other)
{
	Int owner = other->pid;
	HChar state = time_slices_state(owner, other->tid ?: owner);
	if (!state)
		free_if_gone(other);
	/* Outside the program's system calls, it sleeps only for the tool or for a page. */
	return state == 'R' || ((!other->away || other->young) && state == 'D') ||
	       (!other->away && state == 'S');
}
