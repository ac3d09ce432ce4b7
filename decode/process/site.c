#include "decode/process/site.h"

#include "base/hash.h"
#include "decode/process/region.h"

_Static_assert(SITE_NONE == SYMBOL_NONE, "sites take symbols as tables give them");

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
	struct extent valid;
	uint64_t bias;
	const struct symtab_index *symbols; /* may be NULL */
	uint32_t binary;
	bool moves;
};

struct resolver {
	const struct timeline *timeline;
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
	return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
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
	return span_has(slot->valid.addr, lookup.addr) && span_has(slot->valid.time, lookup.time) &&
	       slot->context == context_of(lookup);
}

static struct slot ask_timeline(const struct timeline *timeline, struct lookup lookup)
{
	enum cpu_mode mode = lookup.mode == VALUE_UNKNOWN ? MODE_UNKNOWN : lookup.mode;
	struct region region =
		lookup.kind == SYMBOL_FUNCTION
			? region_of_code(timeline, lookup.pid, lookup.time, mode, lookup.addr)
			: region_of_data(timeline, lookup.pid, lookup.time, lookup.addr);
	return (struct slot){
		.context = context_of(lookup),
		.valid = region.valid,
		.bias = region.bias,
		.symbols = region.symtab ? &region.symtab->by_kind[lookup.kind] : NULL,
		.binary = region.binary ? binary_id(region.binary) : SITE_NONE,
		.moves = region.moves,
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
	uint64_t width = found.valid.addr.last - found.valid.addr.first;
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

static inline struct site site_in(const struct slot *slot, uint64_t addr)
{
	uint64_t vaddr = addr - slot->bias;
	uint32_t symbol = slot->symbols ? symtab_index_find(slot->symbols, vaddr) : SITE_NONE;
	return (struct site){ slot->binary, symbol,
			      slot->moves && symbol == SITE_NONE ? addr : vaddr };
}

struct site resolve_code(struct resolver *resolver, uint64_t pid, uint64_t time, enum cpu_mode mode,
			 uint64_t ip)
{
	return site_in(find_slot(resolver, (struct lookup){ SYMBOL_FUNCTION, pid, mode, time, ip }),
		       ip);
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
			sites[i] = site_in(slot, ip[i]);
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
			sites[i] = site_in(find_slot(resolver, lookup), addr[i]);
		}
	}
}
