/* The path of every load and store: through the cache model, and now and then into a sample. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_threadstate.h>

struct sim_model model;
static UShort *thread_of; /* the model's number, by ThreadId */

static void in_child(ThreadId id UNUSED)
{
	sim_model_end_other_threads(&model);
}

static void *address_itself(void *address)
{
	return address;
}

static void *address_of_result(SysRes result)
{
	return sr_isError(result) ? NULL : (void *)sr_Res(result);
}

/* Valgrind's older releases return the address, and the newer ones a system call's result. */
#define ADDRESS_OF(made) _Generic((made), SysRes : address_of_result, void * : address_itself)(made)

static void *allocate(size_t size)
{
	void *memory = ADDRESS_OF(VG_(am_shadow_alloc)(VG_PGROUNDUP(size)));
	if (!memory) {
		VG_(umsg)(WIRE_NO_MEMORY_SIGN " of %lu bytes\n", size);
		VG_(exit)(1);
	}
	return memory;
}

/* The core also comes here after each system call and translation, which start no slice. */
static void resume(ThreadId id, ULong blocks_done)
{
	static ULong slice_start;
	time_slices_resume(id, blocks_done);
	if (thread_of[id] == model.sharing.running && blocks_done - slice_start < SLICE_BLOCKS)
		return;
	slice_start = blocks_done;
	sim_model_run(&model, thread_of[id]);
}

void access_thread_created(ThreadId id)
{
	thread_of[id] = sim_model_add_thread(&model);
}

void access_thread_ended(ThreadId id)
{
	sim_model_end_thread(&model, thread_of[id]);
}

void access_start(void)
{
	sim_model_init(&model, &options_settings()->geometry, allocate, backing_at);
	thread_of = VG_(calloc)("memrec.numbers", VG_N_THREADS, sizeof(*thread_of));
	VG_(track_start_client_code)(resume);
	VG_(atfork)(NULL, NULL, in_child);
	sites_start();
	samples_start();
	blocks_start();
}

void access_settle(void)
{
	sites_report();
	samples_settle();
}

static __attribute__((noinline)) void answer(struct sim_site *site, Addr addr)
{
	struct sim_access untimed, *access = blocks_next_access() ?: &untimed;
	access->site = site;
	access->addr = addr;
	access->time = (struct sim_time){ 0 };
	sim_model_answer(&model, site, addr, &access->outcome);
	if (access == &untimed)
		samples_take(access, calls_depth());
}

static __attribute__((noinline)) void touch(struct sim_site *site, Addr addr)
{
	/* The real access, which follows, will probably miss too. Let it wait meanwhile. */
	__builtin_prefetch((const void *)addr);
	enum sim_touched touched =
		countdowns.misses[site->op] > 1 ? sim_model_touch(&model, site, addr) : SIM_UNUSUAL;
	if (touched == SIM_UNUSUAL)
		answer(site, addr);
	else if (touched == SIM_MISSED)
		countdowns.misses[site->op]--;
	else
		countdowns.hits[site->op]--;
}

/* All calls are tail calls, so the common case needs no stack frame. */
static inline void simulate(struct sim_site *site, Addr addr, enum sim_op op)
{
	if (UNLIKELY(countdowns.hits[op] <= 1))
		answer(site, addr);
	else if (LIKELY(sim_model_try_hit(&model, site, op, addr)))
		countdowns.hits[op]--;
	else
		touch(site, addr);
}

VG_REGPARM(2) void access_load(struct sim_site *site, Addr addr)
{
	simulate(site, addr, SIM_LOAD);
}

VG_REGPARM(2) void access_store(struct sim_site *site, Addr addr)
{
	simulate(site, addr, SIM_STORE);
}

VG_REGPARM(2) void access_prefetch(struct sim_site *site, Addr addr)
{
	struct sim_outcome outcome = sim_model_prefetch(&model, addr);
	struct sim_access *access = blocks_next_access();
	if (access)
		*access = (struct sim_access){ site, addr, .outcome = outcome };
}
