#include "decode/level/dialect.h"

#include <linux/perf_event.h>

#include "decode/level/power7.h"

#define FLAG(name) PERF_MEM_S(LVL, name)
#define NUMBER(name) PERF_MEM_S(LVLNUM, name)
#define REMOTE PERF_MEM_S(REMOTE, REMOTE)
#define ALL_FLAGS (UINT64_C(0x3fff) << PERF_MEM_LVL_SHIFT)
/* Older headers lack these fields. */
#define HOPS(count) (((count) + UINT64_C(1)) << 43)
#define ALL_HOPS (UINT64_C(7) << 43)
#define ALL_REGIONS (UINT64_C(0x1f) << 46)
#define REGION_MMIO (UINT64_C(7) << 46)
#define PEER BIT(39)

static uint64_t with_level(uint64_t word, uint64_t level)
{
	return (word & ~(ALL_FLAGS | NUMBER(NA) | REMOTE | ALL_HOPS)) | level;
}

static uint64_t translate_common(uint64_t word)
{
	uint64_t flags = word & ALL_FLAGS, snoop = data_src_aspect(word, ASPECT_SNOOP);
	place_t place = data_src_place(word);
	enum level level = place_level(place);
	/* Before Zen 4: the L3, or another core that shares it. Zen 4 calls both L3. */
	if (flags == (FLAG(L3) | FLAG(REM_CCE1) | FLAG(HIT)) && !(word & REMOTE))
		return with_level(word, FLAG(L3) | NUMBER(L3) | FLAG(HIT));
	/* Crestmont: a line that was forwarded, or found modified, was in a cache. */
	if ((level == LEVEL_REMOTE_RAM || level == LEVEL_REMOTE) &&
	    snoop & (SNOOP_HITM | SNOOP_FWD))
		return with_level(word, NUMBER(ANY_CACHE) | FLAG(HIT) | REMOTE | (word & ALL_HOPS));
	/* perf's words for SPE: another chip, of which the CPU does not tell cache from RAM. */
	if (word & REMOTE &&
	    (place_missed(place) || (flags & FLAG(REM_CCE1) && snoop == SNOOP_PEER)))
		return with_level(word, FLAG(NA) | NUMBER(NA) | REMOTE);
	/* Diamond Rapids and Nova Lake give a device's registers the level RAM. */
	if ((word & ALL_REGIONS) == REGION_MMIO)
		return with_level(word, FLAG(IO) | FLAG(HIT));
	return word;
}

/* IBS always tells a hit in L1 or L2, but gives sources beyond them for loads only, and not for all
 * of those. Under the erratum, a software prefetch without a source may have hit L2. */
static uint64_t translate_ibs(uint64_t word, bool l2_unsure)
{
	uint64_t op = data_src_aspect(word, ASPECT_OP), flags = word & ALL_FLAGS & ~FLAG(HIT);
	if (place_level(data_src_place(word)) == LEVEL_UNKNOWN)
		return with_level(word, FLAG(MISS) | (op == OP_LOAD && l2_unsure
							      ? FLAG(L1) | NUMBER(L1)
							      : FLAG(L2) | NUMBER(L2)));
	/* Linux 6.1 gives only the flags for another CCX of this node, and for one of another. */
	if (!(word & ALL_HOPS) && (flags == FLAG(REM_CCE1) || flags == FLAG(REM_CCE2)))
		return word | REMOTE | HOPS(flags == FLAG(REM_CCE2));
	return word;
}

/* A quick test that most words fail, so that they need no closer look. */
static bool may_mislead(uint64_t word)
{
	const uint64_t cache_or_miss =
		PERF_MEM_S(SNOOP, HITM) | PERF_MEM_S(SNOOPX, FWD) | FLAG(MISS);
	/* Remote hits are common and come at random, so that a branch on them would mispredict. */
	if (!(word & (FLAG(REM_CCE1) | cache_or_miss | ALL_REGIONS)) || word == VALUE_UNKNOWN)
		return false;
	if (word & FLAG(REM_CCE1) && word & (FLAG(L3) | PEER))
		return true;
	return (word & REMOTE && word & cache_or_miss) || (word & ALL_REGIONS) == REGION_MMIO;
}

void dialect_translate(enum dialect dialect, const struct batch *batch, uint64_t *plain,
		       u64_vec *no_miss)
{
	const uint64_t *raw = batch->col[COL_DATA_SRC], *mmcra = batch->col[COL_MMCRA];
	const size_t count = batch->rows;
	for (size_t i = 0; i < count; i++) {
		uint64_t word = raw ? raw[i] : DATA_SRC_NOTHING;
		plain[i] = may_mislead(word) ? translate_common(word) : word;
	}
	for (size_t i = 0; dialect != DIALECT_COMMON && i < count; i++) {
		uint64_t word = plain[i];
		if (dialect == DIALECT_POWER7) {
			/* What a patched kernel has filled in is read as it is. */
			if (!mmcra || mmcra[i] == VALUE_UNKNOWN ||
			    place_level(data_src_place(word)) != LEVEL_UNKNOWN)
				continue;
			plain[i] = power7_miss_data_src(mmcra[i]);
			if (!plain[i])
				vec_push(no_miss, i);
		} else if (dialect == DIALECT_ATOM_STORES) {
			plain[i] = word & OP_LOAD ? (word & ~(uint64_t)OP_LOAD) | OP_STORE : word;
		} else if (word & (OP_LOAD | OP_STORE) && !(word & FLAG(L1))) {
			plain[i] = translate_ibs(word, dialect == DIALECT_IBS_L2_UNSURE);
		}
	}
}

/* A store passes through L1, so its level is not known. */
uint64_t data_src_without_miss(enum access_kind kind)
{
	if (kind == ACCESS_LOAD)
		return OP_LOAD | FLAG(L1) | FLAG(HIT);
	return kind == ACCESS_STORE ? (DATA_SRC_NOTHING & ~BIT(0)) | OP_STORE : DATA_SRC_NOTHING;
}

enum contention dialect_contention(enum dialect dialect, unsigned capabilities, uint64_t plain)
{
	return dialect == DIALECT_POWER7 && power7_is_local_hitm(plain)
		       ? CONTENTION_LOCAL
		       : data_src_contention(plain, capabilities);
}
