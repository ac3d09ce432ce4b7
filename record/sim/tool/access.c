/* The path of every load and store: through the cache model, and now and then into a sample. */
#include "record/sim/tool/tool.h"

#include <pub_tool_aspacemgr.h>

#include "record/sim/sampler.h"

static struct sim_model model;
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
}

void access_start(void)
{
	const struct sim_geometry *geometry = &options_settings()->geometry;
	SizeT size = VG_PGROUNDUP(sim_model_size(geometry));
	void *memory = VG_(am_shadow_alloc)(size);
	if (!memory)
		VG_(out_of_memory_NORETURN)("memrec.model", size);
	sim_model_init(&model, geometry, memory);
	start_samplers();
	VG_(atfork)(NULL, in_parent, in_child);
}

void access_settle(void)
{
	for (Int op = 0; op < SIM_OPS; op++) {
		struct wire_unsampled rest = { op, sim_sampler_settle(&samplers[op]) };
		if (samplers[op].period)
			channel_put(tasks_header(WIRE_UNSAMPLED), &rest, sizeof(rest), NULL);
	}
}

static __attribute__((noinline)) void take_sample(Addr addr, SizeT size, Addr ip, enum sim_op op)
{
	enum sim_level level = sim_model_access(&model, addr, size);
	struct wire_sample sample = {
		.op = op,
		.ip = ip,
		.addr = addr,
		.size = size,
		.period = sim_sampler_take(&samplers[op]),
		.data_src = sim_data_src(op, level),
		.latency = sim_latency(level),
	};
	calls_put_sample(tasks_sample_header(), &sample);
}

/* Both calls are tail calls, so the common case needs no stack frame. */
static inline void simulate(Addr addr, SizeT size, Addr ip, enum sim_op op)
{
	if (UNLIKELY(sim_sampler_count(&samplers[op])))
		take_sample(addr, size, ip, op);
	else if (UNLIKELY(!sim_model_repeats(&model, addr, size)))
		sim_model_access(&model, addr, size);
}

VG_REGPARM(3) void access_load(Addr addr, SizeT size, Addr ip)
{
	simulate(addr, size, ip, SIM_LOAD);
}

VG_REGPARM(3) void access_store(Addr addr, SizeT size, Addr ip)
{
	simulate(addr, size, ip, SIM_STORE);
}
