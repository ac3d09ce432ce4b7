/* Gives each thread that can run its turn, however busy the host is.
 *
 * Valgrind's lock is fair to the threads that wait for it. But a thread that is new, has just been
 * woken or has just let go of the lock needs a host CPU before it can ask again. Meanwhile another
 * may run slice after slice alone, and the model would miss all that the two contend for.
 *
 * A thread that waits for the lock is asleep, so any other thread that the kernel calls runnable is
 * still on its way there. Once a slice, the holder of the lock waits for those.
 *
 * The model needs a few turns of each thread to tell a contest from a hand-off, and a short contest
 * would be over by then. So turns start short whenever one may begin, and grow to whole slices:
 * when a thread is created, or is woken through a futex after a quiet spell. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_guest.h>
#include <pub_tool_libcfile.h>
#include <pub_tool_machine.h>
#include <pub_tool_threadstate.h>

enum {
	NAP_NS = 20 * 1000,
	/* A system call may spin until some other thread acts. */
	PATIENCE_NAPS = 4000,
	/* The thread's ID, its name and its state fit in this much of its `stat` file. */
	STAT_HEAD = 40,
	TURN_OVER_GROWTH = 4,
};

struct seat {
	Int tid;      /* the kernel's; 0 if the seat is free */
	Bool opening; /* it is in a system call that opens a file */
	/* Asking costs some microseconds, so a thread that stays asleep is asked about less often.
	 */
	ULong next_look, gap;
	ULong blocks_at_call; /* `blocks_run` as its latest system call began */
	UInt turn;	      /* the most blocks that its next turn may have */
};

static struct seat *seats; /* by ThreadId */
static ThreadId last_seat, newest;
static UInt taken;
static ULong looks, next_look_blocks;
/* The core counts the blocks that were cut from turns as done, and the others here do not. */
static ULong blocks_cut, blocks_run, last_wake_blocks;

static void take_seat(ThreadId id, Int tid)
{
	taken += !seats[id].tid;
	seats[id] = (struct seat){ .tid = tid, .gap = 1, .turn = SLICE_BLOCKS };
	last_seat = id > last_seat ? id : last_seat;
}

static void be_alone(ThreadId id)
{
	VG_(memset)(seats, 0, (last_seat + 1) * sizeof(*seats));
	taken = last_seat = 0;
	take_seat(id, VG_(gettid)());
}

void time_slices_start(void)
{
	seats = VG_(calloc)("memrec.seats", VG_N_THREADS, sizeof(*seats));
	be_alone(MAIN_THREAD);
	VG_(atfork)(NULL, NULL, be_alone);
}

void time_slices_thread_created(ThreadId id)
{
	newest = id;
}

void time_slices_thread_ended(ThreadId id)
{
	taken -= seats[id].tid != 0;
	seats[id] = (struct seat){ 0 };
	if (id == newest)
		newest = VG_INVALID_THREADID;
}

void time_slices_before_syscall(ThreadId id, UInt number)
{
	seats[id].blocks_at_call = blocks_run;
	seats[id].opening = number == __NR_openat;
#ifdef __NR_open
	seats[id].opening |= number == __NR_open || number == __NR_creat;
#endif
}

static HChar read_state(const HChar *path)
{
	HChar stat[STAT_HEAD + 1] = "";
	Int fd = VG_(fd_open)(path, VKI_O_RDONLY, 0);
	if (fd < 0)
		return 0;
	VG_(read)(fd, stat, STAT_HEAD);
	VG_(close)(fd);
	const HChar *name_end = VG_(strrchr)(stat, ')');
	return name_end && name_end[1] ? name_end[2] : 0;
}

static Bool is_runnable(Int tid)
{
	HChar path[sizeof("/proc/self/task/2147483647/stat")];
	VG_(sprintf)(path, "/proc/self/task/%d/stat", tid);
	return read_state(path) == 'R';
}

static void wait_for(struct seat *seat)
{
	static const struct vki_timespec nap = { .tv_nsec = NAP_NS };
	Int naps = 0;
	for (; naps < PATIENCE_NAPS && is_runnable(seat->tid); naps++)
		VG_(do_syscall)(__NR_nanosleep, (Addr)&nap, 0, 0, 0, 0, 0, PLAIN_SYSCALL, 0);
	seat->next_look = naps == PATIENCE_NAPS ? ~0ULL : looks + seat->gap;
	seat->gap = 2 * seat->gap < taken ? 2 * seat->gap : taken;
}

/* open() gives the lowest free descriptor, and the program may count on which that is. */
static Bool may_open_files(void)
{
	for (ThreadId id = MAIN_THREAD; id <= last_seat; id++)
		if (seats[id].opening)
			return False;
	return True;
}

HChar time_slices_state(Int pid, Int tid)
{
	HChar path[sizeof("/proc/2147483647/task/2147483647/stat")];
	VG_(sprintf)(path, "/proc/%d/task/%d/stat", pid, tid);
	return may_open_files() ? read_state(path) : 0;
}

static void wait_for_others(ThreadId running)
{
	looks++;
	if (window_skips() || !may_open_files())
		return;
	for (ThreadId id = MAIN_THREAD; id <= last_seat; id++)
		if (id != running && seats[id].tid && seats[id].next_look <= looks)
			wait_for(&seats[id]);
}

void time_slices_shorten(void)
{
	for (ThreadId id = MAIN_THREAD; id <= last_seat; id++)
		seats[id].turn = SHORTEST_TURN;
	next_look_blocks = 0;
}

/* A new thread cannot tell its ID before its first turn, but its parent is told. The parent gives
 * way next, so its successor must look for it at once. */
void time_slices_after_syscall(ThreadId id, UInt number, SysRes result)
{
	if (number == __NR_clone && newest != VG_INVALID_THREADID && !sr_isError(result)) {
		take_seat(newest, (Int)sr_Res(result));
		wait_for_others(id);
		time_slices_shorten();
	} else if (number == __NR_futex && !sr_isError(result) &&
		   (sr_Res(result) || seats[id].blocks_at_call != blocks_run)) {
		/* It woke so many threads, or was asleep. On a busy host either may get here first.
		 */
		if (blocks_run - last_wake_blocks >= QUIET_BLOCKS)
			time_slices_shorten();
		last_wake_blocks = blocks_run;
	}
	newest = VG_INVALID_THREADID;
}

/* The core has just put the blocks that are left of the slice into the thread's state, and switches
 * threads when that counter runs out. */
Bool time_slices_cut(ThreadId id, UInt blocks)
{
	const PtrdiffT counter = offsetof(VexGuestArchState, host_EvC_COUNTER);
	UInt left;
	VG_(get_shadow_regs_area)(id, (UChar *)&left, 0, counter, sizeof(left));
	if (left <= blocks)
		return False;
	VG_(set_shadow_regs_area)(id, 0, counter, sizeof(blocks), (const UChar *)&blocks);
	blocks_cut += left - blocks;
	return True;
}

UInt time_slices_grow(UInt turn)
{
	return VG_MIN(turn + turn / TURN_OVER_GROWTH, SLICE_BLOCKS);
}

ULong time_slices_blocks(void)
{
	return blocks_run;
}

void time_slices_resume(ThreadId running, ULong blocks_done)
{
	struct seat *seat = &seats[running];
	*seat = (struct seat){ .tid = seat->tid, .gap = 1, .turn = seat->turn };
	blocks_run = blocks_done - blocks_cut;
	if (taken < 2 || window_skips())
		return;
	if (blocks_run >= next_look_blocks) {
		/* Half, so that no whole turn can fall between two looks. */
		next_look_blocks = blocks_run + seat->turn / 2;
		wait_for_others(running);
	}
	if (seat->tid && time_slices_cut(running, seat->turn))
		seat->turn = time_slices_grow(seat->turn);
}
