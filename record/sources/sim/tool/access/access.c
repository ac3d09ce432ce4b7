/* The path of every load and store: through the cache model, and now and then into a sample. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_threadstate.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))

struct sim_model model;
static UShort *thread_of; /* the model's number, by ThreadId */
static Bool counts = True;

static void in_child(ThreadId id UNUSED)
{
	sim_model_end_other_threads(&model);
}

/* The core also comes here after each system call and translation, which start no slice. */
static void resume(ThreadId id, ULong blocks_done)
{
	static ULong slice_start;
	tasks_resume();
	calls_resume(id);
	time_slices_resume(id, blocks_done);
	window_follow(id);
	turns_resume(id);
	window_follow(id); /* that may have slept */
	if (thread_of[id] != model.sharing.running || blocks_done - slice_start >= SLICE_BLOCKS) {
		slice_start = blocks_done;
		sim_model_run(&model, thread_of[id]);
	}
	if (window_skips() && window_may_open())
		last_uses_resume(id);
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
	sim_model_init(&model, &options_settings()->geometry, memory_allocate, backing_at);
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

/* With the countdowns at 0, every access comes to answer(). */
void access_count(Bool on)
{
	counts = on;
	blocks_time(on);
}

void access_discard(void)
{
	sites_discard();
	samples_start_densely();
	blocks_discard();
	blocks_time(counts);
}

void access_warm(struct sim_site *site, Addr addr)
{
	static struct sim_site uncounted;
	uncounted = *site;
	if (!sim_model_try_hit(&model, &uncounted, site->op, addr) &&
	    sim_model_touch(&model, &uncounted, addr) == SIM_UNUSUAL)
		sim_model_access(&model, &uncounted, addr);
	site->previous = addr;
	site->detector = uncounted.detector;
}

static __attribute__((noinline)) void answer(struct sim_site *site, Addr addr)
{
	if (!counts) {
		access_warm(site, addr);
		return;
	}
	struct sim_access untimed, *access = blocks_next_access() ?: &untimed;
	access->site = site;
	access->addr = addr;
	access->time = (struct sim_time){ 0 };
	sim_model_answer(&model, site, addr, &access->outcome);
	if (access == &untimed)
		samples_take(access, calls_depth());
}

/* For an access that has no short cut, or may be due. */
static inline void touch(struct sim_site *site, Addr addr)
{
	uint64_t *hits = &countdowns.hits[site->op], *misses = &countdowns.misses[site->op];
	/* The real access will probably miss too. If it is still to come, its line can travel
	 * meanwhile. */
	__builtin_prefetch((const void *)addr);
	enum sim_touched touched =
		*hits > 1 && *misses > 1 ? sim_model_touch(&model, site, addr) : SIM_UNUSUAL;
	if (touched == SIM_UNUSUAL)
		answer(site, addr);
	else
		--*(touched == SIM_HIT ? hits : misses);
}

static ALWAYS_INLINE bool try_hit(struct sim_site *site, enum sim_op op, Addr addr)
{
	if (UNLIKELY(countdowns.hits[op] <= 1) ||
	    UNLIKELY(!sim_model_try_hit(&model, site, op, addr)))
		return false;
	countdowns.hits[op]--;
	return true;
}

/* These take over from the first access of a group that is no plain hit. */
static __attribute__((noinline)) void finish_one(struct sim_site *a, Addr at_a)
{
	touch(a, at_a);
}

static __attribute__((noinline)) void finish_two(struct sim_site *a, Addr at_a, struct sim_site *b,
						 Addr at_b)
{
	touch(a, at_a);
	if (!try_hit(b, b->op, at_b))
		finish_one(b, at_b);
}

static __attribute__((noinline)) void finish_three(struct sim_site *a, Addr at_a,
						   struct sim_site *b, Addr at_b,
						   struct sim_site *c, Addr at_c)
{
	touch(a, at_a);
	if (!try_hit(b, b->op, at_b))
		finish_two(b, at_b, c, at_c);
	else if (!try_hit(c, c->op, at_c))
		finish_one(c, at_c);
}

/* A group's shape has a bit for each access, set for a store, below a 1 that marks its length. All
 * calls are tail calls, so hits need no stack frame. */
static ALWAYS_INLINE void simulate(UInt shape, struct sim_site *a, Addr at_a, struct sim_site *b,
				   Addr at_b, struct sim_site *c, Addr at_c)
{
	UInt count = 31 - __builtin_clz(shape);
	if (!try_hit(a, shape & 1, at_a)) {
		if (count == 1)
			finish_one(a, at_a);
		else if (count == 2)
			finish_two(a, at_a, b, at_b);
		else
			finish_three(a, at_a, b, at_b, c, at_c);
	} else if (count > 1 && !try_hit(b, shape >> 1 & 1, at_b)) {
		if (count == 2)
			finish_one(b, at_b);
		else
			finish_two(b, at_b, c, at_c);
	} else if (count > 2 && !try_hit(c, shape >> 2 & 1, at_c)) {
		finish_one(c, at_c);
	}
}

/* clang-format off */
#define SHAPES(X) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
/* clang-format on */
#define DEFINE(shape)                                                                              \
	static void simulate_##shape(struct sim_site *a, Addr at_a, struct sim_site *b, Addr at_b, \
				     struct sim_site *c, Addr at_c)                                \
	{                                                                                          \
		simulate(shape, a, at_a, b, at_b, c, at_c);                                        \
	}
#define ROW(shape) [shape] = simulate_##shape,

SHAPES(DEFINE)

void *access_helper(struct sim_site *const *sites, UInt count)
{
	static void *const helpers[] = { SHAPES(ROW) };
	UInt shape = 1;
	while (count--)
		shape = shape << 1 | sites[count]->op;
	return helpers[shape];
}

void access_prefetch(struct sim_site *site, Addr addr)
{
	struct sim_outcome outcome = sim_model_prefetch(&model, addr);
	struct sim_access *access = blocks_next_access();
	if (access)
		*access = (struct sim_access){ site, addr, .outcome = outcome };
}
