/* Follows threads and processes, and knows the kernel's IDs for them. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_clientstate.h>
#include <pub_tool_libcfile.h>
#include <pub_tool_threadstate.h>

enum { NAME_SIZE = 16, NAME_CHECK_INTERVAL_NS = 1000000 };
/* Asking for the time is a system call. So many accesses take about 0.1 ms to simulate. */
enum { ACCESSES_PER_TIME = 16384 };

struct thread {
	Int tid, parent_tid;
	ULong name_checked;
	HChar name[NAME_SIZE];
};

static struct thread *threads; /* by Valgrind's ThreadId */
static Int pid;
static ULong fork_time;
static uint64_t time_good_until; /* by the model's clock */
static Bool end_is_told;

static struct wire_header header_of(ThreadId id, enum wire_kind kind, ULong time)
{
	Int tid = id == VG_INVALID_THREADID ? pid : threads[id].tid;
	return (struct wire_header){ .kind = kind, .pid = pid, .tid = tid, .time = time };
}

Int tasks_tid(ThreadId id)
{
	return threads[id].tid;
}

struct wire_header tasks_header_at(enum wire_kind kind, ULong time)
{
	return header_of(VG_(get_running_tid)(), kind, time);
}

struct wire_header tasks_header(enum wire_kind kind)
{
	return tasks_header_at(kind, channel_now());
}

void tasks_check_name(ThreadId id)
{
	HChar name[NAME_SIZE] = "";
	VG_(prctl)(VKI_PR_GET_NAME, (Addr)name, 0, 0, 0);
	if (!*name || VG_(strcmp)(name, threads[id].name) == 0)
		return;
	VG_(strcpy)(threads[id].name, name);
	channel_put(header_of(id, WIRE_NAME, channel_now()), NULL, 0, name);
}

void tasks_resume(void)
{
	time_good_until = 0;
}

/* One thread can rename another through /proc, which only asking reveals. */
struct wire_header tasks_sample_header(void)
{
	ThreadId id = VG_(get_running_tid)();
	if (model.clock < time_good_until)
		return header_of(id, WIRE_SAMPLE, channel_next(1));
	time_good_until = model.clock + ACCESSES_PER_TIME;
	ULong now = channel_now();
	if (now - threads[id].name_checked >= NAME_CHECK_INTERVAL_NS) {
		tasks_check_name(id);
		threads[id].name_checked = now = channel_now();
	}
	return header_of(id, WIRE_SAMPLE, now);
}

static void report_birth(ThreadId id, Int parent_pid, ULong time)
{
	struct wire_fork fork = { .parent_pid = parent_pid, .parent_tid = threads[id].parent_tid };
	threads[id].tid = VG_(gettid)();
	channel_put(header_of(id, WIRE_FORK, time), &fork, sizeof(fork), threads[id].name);
}

static void thread_created(ThreadId parent, ThreadId child)
{
	if (parent == VG_INVALID_THREADID)
		return;
	calls_reset(child);
	allocators_reset(child);
	access_thread_created(child);
	time_slices_thread_created(child);
	threads[child] = threads[parent];
	threads[child].parent_tid = threads[parent].tid;
}

static void thread_started(ThreadId id)
{
	if (threads[id].parent_tid) {
		mappings_report_thread_stack(id);
		report_birth(id, pid, channel_now());
	} else {
		mappings_report_stack(id);
	}
}

static void thread_ended(ThreadId id)
{
	access_thread_ended(id);
	time_slices_thread_ended(id);
	/* The core also ends a thread that the kernel refused to start. */
	if (threads[id].tid != threads[id].parent_tid)
		channel_put(header_of(id, WIRE_EXIT, channel_now()), NULL, 0, NULL);
}

/* The child inherits the mappings of this moment, however late it first runs. */
static void before_fork(ThreadId id UNUSED)
{
	heap_before_fork();
	channel_flush();
	fork_time = channel_now();
}

static void in_forked_child(ThreadId id)
{
	Int parent_pid = pid;
	pid = VG_(getpid)();
	threads[id].parent_tid = threads[id].tid;
	report_birth(id, parent_pid, fork_time);
	heap_forked();
}

void tasks_start(void)
{
	VG_(track_pre_thread_ll_create)(thread_created);
	VG_(track_pre_thread_first_insn)(thread_started);
	VG_(track_pre_thread_ll_exit)(thread_ended);
	VG_(atfork)(before_fork, NULL, in_forked_child);
	threads = VG_(calloc)("memrec.threads", VG_N_THREADS, sizeof(*threads));
	struct thread *first = &threads[MAIN_THREAD];
	pid = first->tid = VG_(getpid)();
	/* The kernel has named the process after the tool. */
	VG_(strncpy)(first->name, VG_(basename)(VG_(args_the_exename)), NAME_SIZE - 1);
	VG_(prctl)(VKI_PR_SET_NAME, (Addr)first->name, 0, 0, 0);
	channel_put(header_of(MAIN_THREAD, WIRE_EXEC, channel_now()), NULL, 0, first->name);
}

void tasks_finish(void)
{
	end_is_told = True;
	channel_put(tasks_header(WIRE_END), NULL, 0, NULL);
	channel_flush();
}

void tasks_before_exit(void)
{
	if (end_is_told)
		return;
	end_is_told = True;
	const HChar *path = VG_(args_the_exename);
	channel_put((struct wire_header){ .kind = WIRE_FAILED, .pid = VG_(getpid)() }, NULL, 0,
		    path ? VG_(basename)(path) : NULL);
	channel_flush();
}
