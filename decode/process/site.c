#include "decode/process/site.h"

#include <linux/perf_event.h>

#include "base/hash.h"
#include "decode/arch/arch.h"
#include "decode/process/link_register.h"
#include "decode/process/region.h"

_Static_assert(SITE_NONE == SYMBOL_NONE, "sites take symbols as tables give them");
_Static_assert(SITE_NONE == BINARY_NONE, "and binaries as regions give them");

/* Whole regions are cached rather than addresses, so that the caches stay near the CPU. A wide one
 * is found by the high bits of any address in it, the narrow ones that crowd a few megabytes by
 * their pages, and those that share a page, such as generated functions, by their lines. */
enum {
	WIDE_SHIFT = 24,
	PAGE_SHIFT = 12,
	LINE_SHIFT = 6,
	MIN_WIDE_BYTES = 1 << 20,
	SLOTS = 1 << 11,
	RUN = 256
};

struct slot {
	uint64_t context; /* 0 while it is unused */
	struct region region;
};

struct resolver {
	const struct timeline *timeline;
	const struct arch *arch;
	struct leaf_frames leaf_frames;
	struct {
		struct slot wide[SLOTS], narrow[SLOTS];
	} by_kind[SYMBOL_VARIABLE + 1];
};

/* An address, and all that its meaning depends on. */
struct lookup {
	enum symbol_kind kind;
	uint64_t pid, mode, time, addr;
};

struct resolver *resolver_create(const struct timeline *timeline)
{
	struct resolver *resolver = xcalloc(1, sizeof(*resolver));
	resolver->timeline = timeline;
	resolver->arch = arch_of(&timeline_sideband(timeline)->machine);
	leaf_frames_init(&resolver->leaf_frames, timeline);
	return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
	if (resolver)
		leaf_frames_deinit(&resolver->leaf_frames);
	free(resolver);
}

/* A pid has 32 bits, which leaves room for the mode. Never 0. */
static inline uint64_t context_of(struct lookup lookup)
{
	return lookup.pid << 8 | (uint8_t)(lookup.mode << 1) | 1;
}

static inline size_t index_of(struct lookup lookup, unsigned shift)
{
	/* Neighbours never collide, and the hash parts what lies far apart. */
	uint64_t granule = lookup.addr >> shift;
	return (granule + hash_mix(context_of(lookup), granule / SLOTS)) % SLOTS;
}

static inline bool answers(const struct slot *slot, struct lookup lookup)
{
	return span_has(slot->region.valid.addr, lookup.addr) &&
	       span_has(slot->region.valid.time, lookup.time) &&
	       slot->context == context_of(lookup);
}

static struct slot ask_timeline(const struct timeline *timeline, struct lookup lookup)
{
	enum cpu_mode mode = lookup.mode == VALUE_UNKNOWN ? MODE_UNKNOWN : lookup.mode;
	return (struct slot){
		context_of(lookup),
		lookup.kind == SYMBOL_FUNCTION
			? region_of_code(timeline, lookup.pid, lookup.time, mode, lookup.addr)
			: region_of_data(timeline, lookup.pid, lookup.time, lookup.addr)
	};
}

__attribute__((noinline)) static const struct slot *find_narrow(struct resolver *resolver,
								const struct lookup *lookup)
{
	struct slot *narrow = resolver->by_kind[lookup->kind].narrow;
	struct slot *by_page = &narrow[index_of(*lookup, PAGE_SHIFT)],
		    *by_line = &narrow[index_of(*lookup, LINE_SHIFT)];
	if (answers(by_page, *lookup))
		return by_page;
	if (answers(by_line, *lookup))
		return by_line;
	struct slot found = ask_timeline(resolver->timeline, *lookup);
	uint64_t width = found.region.valid.addr.last - found.region.valid.addr.first;
	struct slot *slot = width >= BIT(PAGE_SHIFT) - 1 ? by_page : by_line;
	*slot = found;
	if (width >= MIN_WIDE_BYTES - 1)
		resolver->by_kind[lookup->kind].wide[index_of(*lookup, WIDE_SHIFT)] = *slot;
	return slot;
}

static inline const struct slot *find_slot(struct resolver *resolver, struct lookup lookup)
{
	const struct slot *slot =
		&resolver->by_kind[lookup.kind].wide[index_of(lookup, WIDE_SHIFT)];
	if (answers(slot, lookup))
		return slot;
	struct lookup copy = lookup; /* so that only this path keeps it in memory */
	return find_narrow(resolver, &copy);
}

static inline struct site site_in(const struct slot *slot, struct lookup lookup)
{
	const struct region *region = &slot->region;
	uint64_t vaddr = lookup.addr - region->bias;
	uint32_t symbol =
		region->symtab ? symtab_find(region->symtab, lookup.kind, vaddr) : SITE_NONE;
	return (struct site){ region->binary, symbol,
			      region->moves && symbol == SITE_NONE ? lookup.addr : vaddr };
}

struct site resolve_code(struct resolver *resolver, uint64_t pid, uint64_t time, enum cpu_mode mode,
			 uint64_t ip)
{
	struct lookup lookup = { SYMBOL_FUNCTION, pid, mode, time, ip };
	return site_in(find_slot(resolver, lookup), lookup);
}

/* A column from row `first` on, or unknown values if the batch lacks it. */
static const uint64_t *column_from(const struct batch *batch, enum column column, size_t first)
{
	static const uint64_t absent[RUN] = { [0 ... RUN - 1] = VALUE_UNKNOWN };
	return batch->col[column] ? batch->col[column] + first : absent;
}

/* A program stays in one binary for long, so the last row's region is tried first. */
void resolve_code_batch(struct resolver *resolver, const struct batch *batch,
			struct site *restrict sites)
{
	const struct slot *slot = resolver->by_kind[SYMBOL_FUNCTION].wide;
	for (size_t first = 0; first < batch->rows; first += RUN, sites += RUN) {
		const uint64_t *ip = column_from(batch, COL_IP, first);
		const uint64_t *pid = column_from(batch, COL_PID, first);
		const uint64_t *time = column_from(batch, COL_TIME, first);
		const uint64_t *mode = column_from(batch, COL_MODE, first);
		for (size_t i = 0, count = MIN(batch->rows - first, RUN); i < count; i++) {
			struct lookup lookup = { SYMBOL_FUNCTION, pid[i], mode[i], time[i], ip[i] };
			if (__builtin_expect(!answers(slot, lookup), 0))
				slot = find_slot(resolver, lookup);
			sites[i] = site_in(slot, lookup);
		}
	}
}

void resolve_data_batch(struct resolver *resolver, const struct batch *batch,
			struct site *restrict sites)
{
	for (size_t first = 0; first < batch->rows; first += RUN, sites += RUN) {
		const uint64_t *addr = column_from(batch, COL_ADDR, first);
		const uint64_t *pid = column_from(batch, COL_PID, first);
		const uint64_t *time = column_from(batch, COL_TIME, first);
		for (size_t i = 0, count = MIN(batch->rows - first, RUN); i < count; i++) {
			struct lookup lookup = { SYMBOL_VARIABLE, pid[i], 0, time[i], addr[i] };
			sites[i] = site_in(find_slot(resolver, lookup), lookup);
		}
	}
}

static enum cpu_mode mode_after(uint64_t mark)
{
	switch (mark) {
	case PERF_CONTEXT_KERNEL:
		return MODE_KERNEL;
	case PERF_CONTEXT_USER:
		return MODE_USER;
	case PERF_CONTEXT_HV:
		return MODE_HYPERVISOR;
	case PERF_CONTEXT_GUEST:
	case PERF_CONTEXT_GUEST_KERNEL:
		return MODE_GUEST_KERNEL;
	case PERF_CONTEXT_GUEST_USER:
		return MODE_GUEST_USER;
	default:
		return MODE_UNKNOWN;
	}
}

/* The simulator's chains come from a shadow stack. */
static bool has_link_register(const struct resolver *resolver, const struct batch *batch)
{
	return resolver->arch->chains_have_link_register &&
	       timeline_sideband(resolver->timeline)->events.at[batch->event].provenance !=
		       FROM_SIMULATOR;
}

static struct site site_of_cut(const struct resolver *resolver)
{
	struct binary *marker = timeline_cut_marker(resolver->timeline);
	if (!marker)
		return (struct site){ SITE_NONE, SITE_NONE, 0 };
	return (struct site){ binary_id(marker),
			      symtab_find(binary_symtab(marker), SYMBOL_FUNCTION, 0), 0 };
}

void resolve_callers(struct resolver *resolver, const struct batch *batch, size_t row,
		     site_vec *callers)
{
	uint64_t pid = batch_value(batch, COL_PID, row, VALUE_UNKNOWN);
	uint64_t time = batch_value(batch, COL_TIME, row, VALUE_UNKNOWN);
	enum cpu_mode sampled = batch_value(batch, COL_MODE, row, MODE_UNKNOWN), mode = sampled;
	size_t depth;
	const uint64_t *frames = batch_chain(batch, row, &depth);
	bool first = true, prunes = has_link_register(resolver, batch);
	callers->len = 0;
	for (size_t i = 0; i < depth;) {
		if (frames[i] >= FIRST_CONTEXT_MARK) {
			mode = mode_after(frames[i++]);
			continue;
		}
		/* Each mode starts with the instruction that was running. The rest are return
		 * addresses, and a call that ends its function returns to the start of the next
		 * one. */
		uint64_t running = frames[i++];
		if (!first || (mode != sampled && sampled != MODE_UNKNOWN))
			vec_push(callers, resolve_code(resolver, pid, time, mode, running));
		size_t innermost = callers->len;
		for (; i < depth && frames[i] < FIRST_CONTEXT_MARK; i++)
			vec_push(callers,
				 frames[i] == CHAIN_CUT
					 ? site_of_cut(resolver)
					 : resolve_code(resolver, pid, time, mode, frames[i] - 1));
		if (prunes)
			link_register_prune(&resolver->leaf_frames,
					    resolve_code(resolver, pid, time, mode, running),
					    callers, innermost);
		first = false;
	}
}
