/* The path of every load and store: through the cache model, and now and then into a sample. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_threadstate.h>

struct sim_model model;
struct sim_site not_made;
/* No block has more accesses than VEX can make host code for. */
static struct queued queue[8 * MOST_QUEUED];
struct queued *queue_end = queue;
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
	turns_resume(id);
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

static void answer(struct sim_site *site, Addr addr)
{
	struct sim_access untimed, *access = blocks_next_access() ?: &untimed;
	access->site = site;
	access->addr = addr;
	access->time = (struct sim_time){ 0 };
	if (!site->size) {
		access->outcome = sim_model_prefetch(&model, addr);
		return;
	}
	sim_model_answer(&model, site, addr, &access->outcome);
	if (access == &untimed)
		samples_take(access, calls_depth());
}

static void simulate(struct sim_site *site, Addr addr)
{
	uint64_t *hits = &countdowns.hits[site->op], *misses = &countdowns.misses[site->op];
	if (site == &not_made)
		return;
	enum sim_touched touched =
		*hits > 1 && *misses > 1 ? sim_model_touch(&model, site, addr) : SIM_UNUSUAL;
	if (touched == SIM_UNUSUAL)
		answer(site, addr);
	else
		--*(touched == SIM_HIT ? hits : misses);
}

/* Takes hits for as long as they last. None may be due. */
static __attribute__((noinline)) const struct queued *simulate_hits(const struct queued *at,
								    const struct queued *end)
{
	struct sim_core *core = model.core;
	const struct queued *first = at;
	uint64_t page_size = model.geometry.page, clock = model.clock, stores = 0;
#pragma GCC unroll 2
	for (; at < end; at++) {
		struct sim_site *site = at->site;
		uint64_t op = site->op;
		if (!sim_core_try_hit(core, page_size, ++clock, site, op, at->addr))
			break;
		stores += op;
	}
	model.clock = clock;
	countdowns.hits[SIM_STORE] -= stores;
	countdowns.hits[SIM_LOAD] -= at - first - stores;
	return at;
}

void access_flush(void)
{
	const struct queued *end = queue_end;
	queue_end = queue;
	for (const struct queued *at = queue; at < end; at++) {
		uint64_t due = VG_MIN(countdowns.hits[SIM_LOAD], countdowns.hits[SIM_STORE]);
		if (due > 1)
			at = simulate_hits(at, at + VG_MIN(due - 1, (uint64_t)(end - at)));
		if (at < end)
			simulate(at->site, at->addr);
	}
}
