/* The Valgrind tool, which runs inside each process of the command.
 *
 * main.c joins it to the core, and overrides.c replaces a few functions of that. tasks.c reports
 * threads and processes, requests.c hears the program, channel.c sends it all to memrec, and
 * options.c carries the settings across exec. faults.c is for programs that handle theirs. Each
 * folder has one subject:
 *
 *   access/  takes loads and stores through the model, times blocks, and picks the samples
 *   window/  says when to count, and takes the simulation's place when not
 *   heap/    follows calls and allocations
 *   turns/   orders the threads, and the processes that share memory
 *   space/   keeps and reports the mappings, and makes room for large programs
 *   x86/     speeds up the code that Valgrind makes there
 *
 * Valgrind runs one thread at a time, so nothing here locks. Its callbacks take no context, so
 * each file keeps its state in statics. There is no libc. The executable links Valgrind's core,
 * and is therefore under the same version of the GPL. */
#pragma once

#include <pub_tool_basics.h>

#include <pub_tool_libcassert.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_libcprint.h>
#include <pub_tool_libcproc.h>
#include <pub_tool_mallocfree.h>
#include <pub_tool_tooliface.h>
#include <pub_tool_vkiscnums.h>

#include "record/sources/heap/watch.h"
#include "record/sources/sim/model/timing.h"
#include "record/sources/sim/tool/internals.h"
#include "record/sources/sim/wire.h"

#define UNUSED __attribute__((unused))

#ifdef VG_BIGENDIAN
#define HOST_ENDIAN Iend_BE
#else
#define HOST_ENDIAN Iend_LE
#endif

enum { MAIN_THREAD = 1 };
/* Valgrind's own time slice, in blocks of code. */
enum { SLICE_BLOCKS = 100000, SHORTEST_TURN = 2000 };
/* Threads or processes that wake each other more often than this take turns anyway. */
enum { QUIET_BLOCKS = 2 * SLICE_BLOCKS };

/* options.c */
void options_register(void);
/* Ends the process if memrec gave none. Changes reach the programs that this one executes. */
struct wire_settings *options_settings(void);
/* The socket as it was inherited, or -1. Works before the options are parsed. */
Int options_inherited_socket(void);
/* Gives the program the argv[0] that was passed to exec. */
void options_restore_argv0(void);
/* `argv` is the address that the program is passing to exec. */
void options_before_exec(Addr argv);

/* space/address_space.c */
/* Takes the program's mappings over from the core. */
void address_space_start(void);
void address_space_before_syscall(UInt number, const UWord *args);
/* Shows each of the program's mappings. */
void address_space_visit(void (*visit)(const NSegment *segment, void *context), void *context);

/* turns/blocking.c */
void blocking_before_syscall(UInt number, const UWord *args);

/* faults.c */
/* Whether all registers must be up to date at each access of code from a file. */
Bool faults_are_exact(void);
void faults_after_syscall(UInt number, const UWord *args, SysRes result);

/* channel.c */
/* Takes the descriptor out of the program's reach, and returns its new number. */
Int channel_open(Int fd);
/* Whether the next program inherits the descriptor. */
void channel_keep_on_exec(Bool keep);
/* Nanoseconds; each call gives a later time. */
ULong channel_now(void);
/* The first of `span` nanoseconds that follow the latest time, without the cost of asking. */
ULong channel_next(ULong span);
/* Queues a record. Its sizes are filled in here. `body` and `text` may be NULL. */
void channel_put(struct wire_header header, const void *body, SizeT size, const HChar *text);
void channel_flush(void);
/* The same, and returns a descriptor from which to read memrec's answer to the last record, or -1.
 */
Int channel_flush_for_answer(void);
/* Flushes unless that was done a moment ago. */
void channel_flush_soon(void);

/* tasks.c */
void tasks_start(void);
/* Tells memrec that the program has come to its end. */
void tasks_finish(void);
/* The process exits. Unless the program has come to its end, tells memrec that Valgrind has failed,
 * which it may do before any other part of the tool has started. */
void tasks_before_exit(void);
/* The kernel's ID for a thread that has started. */
Int tasks_tid(ThreadId id);
/* The header of a record about the running thread, now. */
struct wire_header tasks_header(enum wire_kind kind);
struct wire_header tasks_header_at(enum wire_kind kind, ULong time);
/* The same for a sample, which must follow any change of the thread's name. */
struct wire_header tasks_sample_header(void);
/* A thread goes back to the program's code, after any length of time. */
void tasks_resume(void);
/* Reports the name of the calling thread, `id`, if it has changed. */
void tasks_check_name(ThreadId id);

/* turns/time_slices.c */
void time_slices_start(void);
void time_slices_thread_created(ThreadId id);
void time_slices_thread_ended(ThreadId id);
void time_slices_before_syscall(ThreadId id, UInt number);
void time_slices_after_syscall(ThreadId id, UInt number, SysRes result);
/* Whenever a thread goes back to the program's code. It may sleep. */
void time_slices_resume(ThreadId running, ULong blocks_done);
/* The blocks that the process had run by then. */
ULong time_slices_blocks(void);
/* The thread that is resuming comes back after so many blocks at most. False if it would anyway. */
Bool time_slices_cut(ThreadId id, UInt blocks);
/* A contest may begin. */
void time_slices_shorten(void);
/* The length of the turn that follows one of this length. */
UInt time_slices_grow(UInt turn);
/* The kernel's letter for a thread's state, such as R; 0 if it cannot be asked. */
HChar time_slices_state(Int pid, Int tid);

/* turns/peers.c */
void peers_start(void);
void peers_after_syscall(SysRes result);
void peers_before_exec(Bool is_simulated);
void peers_leave(void);

/* turns/turns.c */
void turns_start(void);
/* After time_slices_resume(). It may sleep. */
void turns_resume(ThreadId running);
void turns_before_syscall(UInt number, const UWord *args);
/* Lets other processes run until this one resumes. */
void turns_pause(void);
/* Whether other processes are to take this one's sleep for the program's own, and go on without it.
 * Returns what held before. */
Bool turns_set_away(Bool away);

/* turns/shared_memory.c */
/* For every mapping, shared or not. */
void shared_memory_mapped(const struct wire_mapping *mapping);
/* For a shared mapping without a file. */
ULong shared_memory_new_inode(void);
Bool shared_memory_has(Addr addr);
sim_others_fn shared_memory_access;

/* heap/calls.c */
void calls_start(void);
/* Whenever a thread goes back to the program's code. */
void calls_resume(ThreadId id);
/* Adds to the end of the block what keeps the shadow stack, if callers are wanted. A
 * `hidden` block is nobody's caller. */
void calls_instrument(IRSB *block, const VexGuestLayout *layout, Bool hidden);
/* The running thread's return addresses, innermost first. Returns how many. */
SizeT calls_list(uint64_t *callers, SizeT most);
/* For a new thread, which may have the ID of an old one. */
void calls_reset(ThreadId id);
/* If the thread has given its signal stack up, since that memory may become ordinary stack. */
void calls_forget_signal_stack(ThreadId id);
/* How many callers the running thread has. They stay known until the next block has begun. */
SizeT calls_depth(void);
/* Whether the stack is as the innermost call left it: not so after a call by the shim. */
Bool calls_is_at_start(void);
/* Has allocators_end_call() told when that call is over. */
void calls_watch_frame(void);
/* Queues a sample of the running thread, with so many callers if those are wanted. */
void calls_put_sample(struct wire_header header, const struct wire_sample *sample, SizeT depth);

/* requests.c */
void requests_register(void);
/* Has the shim's request at the end of the block answered without a trip through the core. Not
 * where accesses are sampled: that trip is what puts their samples first. */
void requests_shorten(IRSB *block);

/* heap/heap.c */
/* `request` is the address of a struct heap_event. */
Bool heap_answer_shim(Addr request, UWord *result);
/* The shim's own accesses and calls are left out of the simulation. */
Bool heap_is_shim(Addr code);
/* From now on, the same return addresses may be another stack. */
void heap_code_changed(void);
/* What was at these addresses is gone, whether or not the shim saw the call. */
void heap_replaced(Addr start, SizeT size);
void heap_before_fork(void);
/* In the child. */
void heap_forked(void);
Bool heap_shim_has_started(void);
/* Tells memrec, once, that the program's blocks are recorded. The next two do so too. */
void heap_begin(void);
/* It needs no pid or time. */
void heap_put(struct heap_event event);
/* Sends the allocations that were held back while the process skips. */
void heap_send_held(void);
/* Returns the ID of the running thread's callers, after `site` unless that is 0. */
ULong heap_put_stack(Addr site);

/* heap/header.c */
void header_hear_request(const UWord *args);

/* heap/watches.c */
/* Right after the record of a mapping of code has been queued. */
void watches_ask(const struct wire_mapping *mapping);
/* One of those whose function starts there, or NULL past the last. */
const struct watch *watches_at(Addr addr, UInt ordinal);
Bool watches_have_malloc(void);

/* heap/allocators.c */
/* Begins the block with what watches a call, if a watched function starts with it. */
IRSB *allocators_instrument(IRSB *in, Addr start);
/* Ends the running thread's innermost watched call. Returns the depth of the next, or 0. */
SizeT allocators_end_call(Bool returned);
/* The running thread is in a watched function of malloc()'s family. */
Bool allocators_are_inside(void);
void allocators_reset(ThreadId id);
/* Takes any client request, and ignores those that are not about pools. */
void allocators_hear_request(const UWord *args);

/* space/mappings.c */
void mappings_start(void);
void mappings_report_stack(ThreadId main_thread);
/* If the program mapped it as a stack. */
void mappings_report_thread_stack(ThreadId id);
void mappings_before_syscall(UInt number, const UWord *args);

/* access/sites.c */
void sites_register(void);
void sites_start(void);
/* Before a block is instrumented. */
void sites_begin_block(void);
/* The record of an instruction's load or store number `ordinal`. It lasts for ever. */
struct sim_site *sites_find(Addr ip, enum sim_op op, UInt ordinal, UInt size);
/* The record for code at `ip` that makes no access, or only prefetches. Its size is 0. */
struct sim_site *sites_find_work(Addr ip);
/* Picoseconds, for the totals. */
void sites_add_time(struct sim_site *site, struct sim_time time);
Addr sites_ip(const struct sim_site *site);
/* Sends the totals, which then start again from 0. */
void sites_report(void);
void sites_discard(void);

/* access/access.c */
extern struct sim_model model;
void access_start(void);
/* Reports the totals, and the accesses since the last samples. */
void access_settle(void);
/* While this is off, accesses go through the caches and nothing else. */
void access_count(Bool on);
/* Forgets all that has not been reported. */
void access_discard(void);
/* One access through the caches, which is not counted. */
void access_warm(struct sim_site *site, Addr addr);
/* Not for the first thread. */
void access_thread_created(ThreadId id);
void access_thread_ended(ThreadId id);
enum { MOST_GROUPED = 3 };
/* The function that simulates a group of accesses. It takes the site and the address of each. */
void *access_helper(struct sim_site *const *sites, UInt count);
void access_prefetch(struct sim_site *site, Addr addr);

/* access/samples.c */
/* The accesses to go until a hit, or a miss, is due. The caller may count off one that leaves at
 * least 1, in place of calling samples_take(). */
struct countdowns {
	uint64_t hits[SIM_OPS], misses[SIM_OPS];
};
extern struct countdowns countdowns;
void samples_start(void);
/* For a window. Forgets the accesses since the last samples. */
void samples_start_densely(void);
/* While this is set, the countdowns stay at 0. */
void samples_see_all(Bool all);
/* Counts an access and its time, and reports it if either is due. `depth` is calls_depth() then. */
void samples_take(const struct sim_access *access, SizeT depth);
/* Reports the accesses since the last samples. */
void samples_settle(void);
/* Converts a time, and keeps in `rest` what is too small, for the next. */
ULong samples_nanoseconds(ULong picoseconds, ULong *rest);

/* access/blocks.c */
void blocks_start(void);
/* Both are called between blocks. The second makes it as at the start, where all is timed. */
void blocks_time(Bool on);
void blocks_discard(void);
/* Begins the block with what counts its instructions, and in a burst times the one before it. The
 * caller sets `length` once it knows the block's. */
void blocks_instrument(IRSB *out, const struct sim_block *block, IRConst *length);
/* Where the running block's next access is to be described, or NULL if it is not timed. That then
 * goes to samples_take() with its time. */
struct sim_access *blocks_next_access(void);
/* The kernel's time for the access, in picoseconds. */
ULong blocks_fault_time(const struct sim_outcome *outcome);

/* access/dataflow.c. A block's statements are shown in order, each after its accesses. */
void dataflow_begin(const IRSB *in, const VexGuestLayout *layout);
/* `data` is what a store writes, or NULL. */
void dataflow_access(enum sim_node_kind kind, struct sim_site *site, const IRExpr *addr,
		     const IRExpr *data);
void dataflow_statement(const IRStmt *statement);
void dataflow_end(const IRSB *in, struct sim_block *block);

/* access/opcodes.c */
enum opcode {
	OPCODE_PLAIN,
	OPCODE_PREFETCH,
	OPCODE_NON_TEMPORAL_STORE,
	OPCODE_REPEATED_STRING, /* a move or a store */
	/* On arm64, where VEX has turned them into something else. */
	OPCODE_LOAD_LINKED,
	OPCODE_STORE_CONDITIONAL,
};
enum opcode opcodes_at(Addr ip, UInt length);
/* On x86 only. */
const UChar *opcodes_skip_prefixes(const UChar *at, const UChar *end);
/* Before VEX's optimiser drops the address of a prefetch: adds a call that takes it. */
IRSB *opcodes_keep_prefetches(IRSB *in);
/* That address, if this is such a call; else NULL. The call must not be made. */
IRExpr *opcodes_prefetched(const IRStmt *statement);

/* access/unused_loads.c. The first takes a flat block. The second must follow VEX's optimiser. */
IRSB *unused_loads_keep(IRSB *in);
void unused_loads_release(IRSB *block);

/* x86/fma.c */
/* Before VEX's optimiser: has the host's own instruction carry out each fused multiply-add. */
IRSB *fma_use_host(IRSB *block);

/* x86/registers.c */
/* Before VEX's optimiser: has each write of a part of an x86 register write all of it. */
IRSB *registers_write_whole(IRSB *block);
Bool registers_may_fault(const IRStmt *statement);
/* After it: drops a store of the instruction pointer that nothing can read. */
void registers_drop_dead_address(IRSB *block);

/* x86/flags.c */
/* After VEX's optimiser. `start` is the block's address. */
void flags_drop_dead(IRSB *block, Addr start);

/* space/memory.c */
/* Maps with the core's `map`, but a large block so that it can have huge pages. */
SysRes memory_map(SizeT size, SysRes (*map)(SizeT size));
/* Whole pages of zeros, which are never freed. Ends the process if there are none. */
void *memory_allocate(size_t size);

/* x86/strings.c */
/* Before VEX's optimiser: has x86's repeated moves and stores take a line's worth a round. */
IRSB *strings_widen(IRSB *block);

/* space/backing.c */
enum sim_backing backing_at(Addr addr);
/* What was at these addresses is gone. */
void backing_unmapped(Addr start, SizeT size);
void backing_after_syscall(UInt number, const UWord *args, SysRes result);

/* window/window.c */
void window_start(void);
/* As a thread goes back to the program's code. */
void window_follow(ThreadId running);
void window_ask(enum window_request request);
/* False if it is none of the requests that concern the window. */
Bool window_answer_callgrind(UWord request);
/* For all processes, now. */
Bool window_is_open(void);
/* These three are as this process last followed. While it skips, nothing is simulated. */
Bool window_skips(void);
Bool window_may_open(void);
UShort window_epoch(void);

/* window/last_uses.c */
/* False if there is no memory for it. */
Bool last_uses_prepare(void);
/* In place of instrument(). */
IRSB *last_uses_instrument(IRSB *in, const VexGuestLayout *layout);
/* Once the model has been told which thread runs. */
void last_uses_resume(ThreadId id);
/* Brings the model's pages and caches up to date. */
void last_uses_replay(void);

/* access/instrument.c */
/* Adds a statement that gives a new temporary this value, and returns that. */
IRExpr *instrument_assign(IRSB *out, IRExpr *value);
IRSB *instrument(IRSB *in, const VexGuestLayout *layout);
