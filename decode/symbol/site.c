#include "decode/symbol/site.h"

#include "base/rowmap.h"
#include "decode/symbol/region.h"

_Static_assert(SITE_NONE == SYMBOL_NONE, "sites take symbols as tables give them");

/* Instructions repeat, so they are cached one by one, in rows of these words. */
enum { CODE_IP, CODE_CONTEXT, CODE_KEYS };
enum { CODE_FIRST = CODE_KEYS, CODE_LAST, CODE_IDS, CODE_VADDR, CODE_WORDS };
enum { MAX_CODE_ROWS = 1 << 16 };

/* Data addresses seldom repeat, so whole regions are cached. A wide one is found by the high bits
 * of any address in it, and the narrow ones that crowd a few megabytes by their pages. */
enum { WIDE_SHIFT = 24, NARROW_SHIFT = 12, MIN_WIDE_BYTES = 1 << 20, DATA_SLOTS = 1 << 11 };

struct data_slot {
	struct extent valid;
	uint64_t pid, bias;
	const struct symtab *symtab;
	uint32_t binary;
	bool used;
};

struct resolver {
	const struct timeline *timeline;
	struct rowmap code;
	struct data_slot wide[DATA_SLOTS], narrow[DATA_SLOTS];
};

struct resolver *resolver_create(const struct timeline *timeline)
{
	struct resolver *resolver = xcalloc(1, sizeof(*resolver));
	resolver->timeline = timeline;
	rowmap_init(&resolver->code, CODE_KEYS, CODE_WORDS - CODE_KEYS);
	return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
	if (!resolver)
		return;
	rowmap_deinit(&resolver->code);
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

/* A pid has 32 bits, which leaves room for the mode. */
static inline uint64_t code_context(uint64_t pid, enum cpu_mode mode)
{
	return pid << 8 | (uint8_t)mode;
}

__attribute__((noinline)) static const uint64_t *
learn_code(struct resolver *resolver, uint64_t pid, uint64_t time, enum cpu_mode mode, uint64_t ip)
{
	if (resolver->code.len == MAX_CODE_ROWS)
		rowmap_clear(&resolver->code);
	struct region region = region_of_code(resolver->timeline, pid, time, mode, ip);
	const uint64_t key[CODE_KEYS] = { ip, code_context(pid, mode) };
	uint64_t *row = rowmap_key(&resolver->code, rowmap_intern(&resolver->code, key));
	row[CODE_FIRST] = region.valid.time.first;
	row[CODE_LAST] = region.valid.time.last;
	row[CODE_VADDR] = ip - region.bias;
	row[CODE_IDS] = (uint64_t)symbol_at(region.symtab, SYMBOL_FUNCTION, row[CODE_VADDR]) << 32 |
			id_of(&region);
	return row;
}

__attribute__((always_inline)) static inline struct site
code_site(struct resolver *resolver, uint64_t pid, uint64_t time, enum cpu_mode mode, uint64_t ip)
{
	const uint64_t key[CODE_KEYS] = { ip, code_context(pid, mode) };
	uint32_t slot = *rowmap_slot(&resolver->code, key, CODE_KEYS);
	const uint64_t *row = slot ? rowmap_key(&resolver->code, slot - 1) : NULL;
	if (!row || !span_has((struct span){ row[CODE_FIRST], row[CODE_LAST] }, time))
		row = learn_code(resolver, pid, time, mode, ip);
	return (struct site){ (uint32_t)row[CODE_IDS], row[CODE_IDS] >> 32, row[CODE_VADDR] };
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
	*slot = (struct data_slot){ region.valid,   pid, region.bias, region.symtab,
				    id_of(&region), true };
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
	return (struct site){ slot->binary, symbol_at(slot->symtab, SYMBOL_VARIABLE, vaddr),
			      vaddr };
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

void resolve_code_batch(struct resolver *resolver, const struct batch *batch, struct site *sites)
{
	const struct batch rows = *batch; /* a copy, which writing sites cannot change */
	for (size_t i = 0; i < rows.rows; i++) {
		uint64_t mode = batch_value(&rows, COL_MODE, i, MODE_UNKNOWN);
		sites[i] = code_site(resolver, batch_value(&rows, COL_PID, i, VALUE_UNKNOWN),
				     batch_value(&rows, COL_TIME, i, VALUE_UNKNOWN),
				     mode == VALUE_UNKNOWN ? MODE_UNKNOWN : mode,
				     batch_value(&rows, COL_IP, i, VALUE_UNKNOWN));
	}
}

void resolve_data_batch(struct resolver *resolver, const struct batch *batch, struct site *sites)
{
	const struct batch rows = *batch;
	for (size_t i = 0; i < rows.rows; i++)
		sites[i] = data_site(resolver, batch_value(&rows, COL_PID, i, VALUE_UNKNOWN),
				     batch_value(&rows, COL_TIME, i, VALUE_UNKNOWN),
				     batch_value(&rows, COL_ADDR, i, VALUE_UNKNOWN));
}
