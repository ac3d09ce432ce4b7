/* The path of every load and store: through the cache model, and now and then into a sample. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_threadstate.h>

#include "record/sources/sim/sampler.h"

static struct sim_model model;
static UShort *thread_of; /* the model's number, by ThreadId */
static struct sim_sampler samplers[SIM_OPS];

/* Draws on the seed that the next program inherits, so no two programs sample in step. */
static void start_samplers(void)
{
	struct wire_settings *settings = options_settings();
	for (Int op = 0; op < SIM_OPS; op++)
		sim_sampler_init(&samplers[op], settings->periods[op], sim_random(&settings->seed));
}

static void in_parent(ThreadId id UNUSED)
{
	sim_random(&options_settings()->seed);
}

/* The accesses counted so far are the parent's to report. */
static void in_child(ThreadId id UNUSED)
{
	struct wire_settings *settings = options_settings();
	settings->seed = sim_random(&settings->seed);
	start_samplers();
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

void access_unmapped(Addr start, SizeT size)
{
	sim_model_unmap(&model, start, size);
}

void access_start(void)
{
	sim_model_init(&model, &options_settings()->geometry, allocate);
	sites_start(&model);
	thread_of = VG_(calloc)("memrec.numbers", VG_N_THREADS, sizeof(*thread_of));
	VG_(track_start_client_code)(resume);
	start_samplers();
	VG_(atfork)(NULL, in_parent, in_child);
}

void access_settle(void)
{
	sites_report();
	for (Int op = 0; op < SIM_OPS; op++) {
		struct wire_unsampled rest = { op, sim_sampler_settle(&samplers[op]) };
		if (samplers[op].period)
			channel_put(tasks_header(WIRE_UNSAMPLED), &rest, sizeof(rest), NULL);
	}
}

static __attribute__((noinline)) void take_sample(struct sim_site *site, Addr addr)
{
	struct sim_outcome outcome = sim_model_access(&model, site, addr);
	struct wire_sample sample = {
		.op = site->op,
		.ip = sites_ip(site),
		.addr = addr,
		.size = site->size,
		.stride = outcome.stride,
		.core = model.core->number,
		.period = sim_sampler_take(&samplers[site->op]),
		.data_src = sim_data_src(site, &outcome),
		.latency = outcome.latency,
	};
	calls_put_sample(tasks_sample_header(), &sample);
}

/* Both calls are tail calls, so the common case needs no stack frame. */
static inline void simulate(struct sim_site *site, Addr addr, enum sim_op op)
{
	if (UNLIKELY(sim_sampler_count(&samplers[op]))) {
		take_sample(site, addr);
	} else if (UNLIKELY(!sim_model_try_hit(&model, site, op, addr))) {
		/* The real access, which follows, will probably miss too. Let it wait meanwhile. */
		__builtin_prefetch((const void *)addr);
		sim_model_touch(&model, site, addr);
	}
}

VG_REGPARM(2) void access_load(struct sim_site *site, Addr addr)
{
	simulate(site, addr, SIM_LOAD);
}

VG_REGPARM(2) void access_store(struct sim_site *site, Addr addr)
{
	simulate(site, addr, SIM_STORE);
}
