#include "decode/symbol/site.h"

#include "base/hash.h"
#include "decode/symbol/region.h"

_Static_assert(SITE_NONE == SYMBOL_NONE, "sites take symbols as tables give them");

/* Instructions repeat, so they are cached one by one. A hash leads to a pair of entries, which
 * spares most of the conflicts that single ones would have. */
enum { CODE_PAIR_BITS = 15, MAX_CODE_ENTRIES = UINT16_MAX, CODE_RUN = 256 };

struct code_entry {
	uint64_t ip, context;
	struct span time;
	struct site site;
};

/* A way holds some bits of the hash, and below them the index of an entry. */
enum { TAG_SHIFT = 16 };

struct code_cache {
	uint32_t pairs[1 << CODE_PAIR_BITS][2];		 /* the newer first */
	struct code_entry entries[MAX_CODE_ENTRIES + 1]; /* 0 answers nothing: it has no context */
	size_t used;
};

/* Data addresses seldom repeat, so whole regions are cached. A wide one is found by the high bits
 * of any address in it, and the narrow ones that crowd a few megabytes by their pages. */
enum { WIDE_SHIFT = 24, NARROW_SHIFT = 12, MIN_WIDE_BYTES = 1 << 20, DATA_SLOTS = 1 << 11 };

struct data_slot {
	struct extent valid;
	uint64_t pid, bias;
	const struct symtab *symtab;
	uint32_t binary;
	bool used, moves;
};

struct resolver {
	const struct timeline *timeline;
	struct code_cache code;
	struct data_slot wide[DATA_SLOTS], narrow[DATA_SLOTS];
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

static uint32_t id_of(const struct region *region)
{
	return region->binary ? binary_id(region->binary) : SITE_NONE;
}

static inline uint32_t symbol_at(const struct symtab *symtab, enum symbol_kind kind, uint64_t vaddr)
{
	return symtab ? symtab_find(symtab, kind, vaddr) : SITE_NONE;
}

/* A pid has 32 bits, which leaves room for the mode. Never 0. */
static inline uint64_t code_context(uint64_t pid, uint64_t mode)
{
	return pid << 8 | (uint8_t)(mode << 1) | 1;
}

static inline uint32_t code_hash(uint64_t ip, uint64_t context)
{
	return (ip + (context << 20)) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

static inline uint32_t *code_pair(struct code_cache *cache, uint32_t hash)
{
	return cache->pairs[hash >> (32 - CODE_PAIR_BITS)];
}

/* The only entry that can be the one. Choosing it takes no branch. */
static inline uint16_t code_candidate(struct code_cache *cache, uint32_t hash)
{
	const uint32_t *pair = code_pair(cache, hash);
	return (uint16_t)pair[pair[0] >> TAG_SHIFT != (uint16_t)hash];
}

static inline bool code_answers(const struct code_entry *entry, uint64_t ip, uint64_t context,
				uint64_t time)
{
	return entry->ip == ip && entry->context == context && span_has(entry->time, time);
}

static struct site code_site(struct resolver *resolver, uint64_t pid, uint64_t time, uint64_t mode,
			     uint64_t ip)
{
	struct code_cache *cache = &resolver->code;
	uint64_t context = code_context(pid, mode);
	uint32_t hash = code_hash(ip, context);
	struct code_entry *entry = &cache->entries[code_candidate(cache, hash)];
	if (code_answers(entry, ip, context, time))
		return entry->site;
	if (entry->ip != ip || entry->context != context) {
		/* When all are used, the oldest gives way. */
		cache->used = cache->used % MAX_CODE_ENTRIES + 1;
		entry = &cache->entries[cache->used];
		uint32_t *pair = code_pair(cache, hash);
		pair[1] = pair[0];
		pair[0] = hash << TAG_SHIFT | cache->used;
	}
	struct region region = region_of_code(resolver->timeline, pid, time,
					      mode == VALUE_UNKNOWN ? MODE_UNKNOWN : mode, ip);
	uint64_t vaddr = ip - region.bias;
	struct site site = { id_of(&region), symbol_at(region.symtab, SYMBOL_FUNCTION, vaddr),
			     vaddr };
	if (region.moves && site.symbol == SITE_NONE)
		site.vaddr = ip;
	*entry = (struct code_entry){ ip, context, region.valid.time, site };
	return site;
}

static inline size_t data_index(uint64_t pid, uint64_t granule)
{
	/* Neighbours never collide, and the hash parts what lies far apart. */
	return (granule + hash_mix(pid, granule / DATA_SLOTS)) % DATA_SLOTS;
}

static inline bool slot_answers(const struct data_slot *slot, uint64_t pid, uint64_t time,
				uint64_t addr)
{
	return span_has(slot->valid.addr, addr) && span_has(slot->valid.time, time) &&
	       slot->pid == pid && slot->used;
}

__attribute__((noinline)) static const struct data_slot *
find_data(struct resolver *resolver, uint64_t pid, uint64_t time, uint64_t addr)
{
	struct data_slot *slot = &resolver->narrow[data_index(pid, addr >> NARROW_SHIFT)];
	if (slot_answers(slot, pid, time, addr))
		return slot;
	struct region region = region_of_data(resolver->timeline, pid, time, addr);
	*slot = (struct data_slot){ region.valid,   pid,  region.bias, region.symtab,
				    id_of(&region), true, region.moves };
	if (region.valid.addr.last - region.valid.addr.first >= MIN_WIDE_BYTES - 1)
		resolver->wide[data_index(pid, addr >> WIDE_SHIFT)] = *slot;
	return slot;
}

__attribute__((always_inline)) static inline struct site
data_site(struct resolver *resolver, uint64_t pid, uint64_t time, uint64_t addr)
{
	const struct data_slot *slot = &resolver->wide[data_index(pid, addr >> WIDE_SHIFT)];
	if (!slot_answers(slot, pid, time, addr))
		slot = find_data(resolver, pid, time, addr);
	uint64_t vaddr = addr - slot->bias;
	uint32_t symbol = symbol_at(slot->symtab, SYMBOL_VARIABLE, vaddr);
	return (struct site){ slot->binary, symbol,
			      slot->moves && symbol == SITE_NONE ? addr : vaddr };
}

struct site resolve_code(struct resolver *resolver, uint64_t pid, uint64_t time, enum cpu_mode mode,
			 uint64_t ip)
{
	return code_site(resolver, pid, time, mode, ip);
}

struct site resolve_data(struct resolver *resolver, uint64_t pid, uint64_t time, uint64_t addr)
{
	return data_site(resolver, pid, time, addr);
}

/* A column from row `first` on, or unknown values if the batch lacks it. */
static const uint64_t *column_from(const struct batch *batch, enum column column, size_t first)
{
	static const uint64_t absent[CODE_RUN] = { [0 ... CODE_RUN - 1] = VALUE_UNKNOWN };
	return batch->col[column] ? batch->col[column] + first : absent;
}

/* Two short loops in place of one let the processor have many rows' cache misses under way. */
void resolve_code_batch(struct resolver *resolver, const struct batch *batch, struct site *sites)
{
	struct code_cache *cache = &resolver->code;
	for (size_t first = 0; first < batch->rows; first += CODE_RUN) {
		const uint64_t *ip = column_from(batch, COL_IP, first);
		const uint64_t *pid = column_from(batch, COL_PID, first);
		const uint64_t *time = column_from(batch, COL_TIME, first);
		const uint64_t *mode = column_from(batch, COL_MODE, first);
		size_t count = MIN(batch->rows - first, CODE_RUN);
		uint64_t contexts[CODE_RUN];
		uint16_t candidates[CODE_RUN];
		for (size_t i = 0; i < count; i++) {
			contexts[i] = code_context(pid[i], mode[i]);
			candidates[i] = code_candidate(cache, code_hash(ip[i], contexts[i]));
		}
		for (size_t i = 0; i < count; i++) {
			const struct code_entry *entry = &cache->entries[candidates[i]];
			if (code_answers(entry, ip[i], contexts[i], time[i]))
				sites[first + i] = entry->site;
			else
				sites[first + i] =
					code_site(resolver, pid[i], time[i], mode[i], ip[i]);
		}
	}
}

void resolve_data_batch(struct resolver *resolver, const struct batch *batch, struct site *sites)
{
	const struct batch rows = *batch; /* a copy, which writing sites cannot change */
	for (size_t i = 0; i < rows.rows; i++)
		sites[i] = data_site(resolver, batch_value(&rows, COL_PID, i, VALUE_UNKNOWN),
				     batch_value(&rows, COL_TIME, i, VALUE_UNKNOWN),
				     batch_value(&rows, COL_ADDR, i, VALUE_UNKNOWN));
}
