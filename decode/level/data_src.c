#include "decode/level/data_src.h"

#include <ctype.h>

#include "decode/level/capability.h"

enum {
	LVL_SHIFT = 5,
	LVL_MISS = 4,
	LVL_HIT = 2,
	LVL_FIRST_LEVEL = 3, /* the bit of L1 */
	LVL_NUMBER_SHIFT = 33,
	REMOTE_SHIFT = 37,
	SNOOPX_SHIFT = 38,
};

static const struct {
	const char *name;
	enum tier tier;
	enum level if_remote;
} levels[] = {
	[LEVEL_L0] = { "L0", TIER_L1, LEVEL_REMOTE_CACHE },
	[LEVEL_L1] = { "L1", TIER_L1, LEVEL_REMOTE_CACHE },
	[LEVEL_LFB] = { "LFB/MAB", TIER_LFB, LEVEL_REMOTE_CACHE },
	[LEVEL_L2] = { "L2", TIER_L2, LEVEL_REMOTE_CACHE },
	[LEVEL_L2_MHB] = { "L2 MHB", TIER_L2, LEVEL_REMOTE_CACHE },
	[LEVEL_L3] = { "L3", TIER_L3, LEVEL_REMOTE_CACHE },
	[LEVEL_L4] = { "L4", TIER_OTHER, LEVEL_REMOTE_CACHE },
	[LEVEL_MEMORY_SIDE_CACHE] = { "Memory-side cache", TIER_OTHER, LEVEL_REMOTE_CACHE },
	[LEVEL_ANY_CACHE] = { "Any cache", TIER_OTHER, LEVEL_REMOTE_CACHE },
	[LEVEL_LOCAL_RAM] = { "Local RAM", TIER_RAM, LEVEL_REMOTE_RAM },
	[LEVEL_REMOTE_CACHE] = { "Remote cache", TIER_REMOTE_CACHE, LEVEL_REMOTE_CACHE },
	[LEVEL_REMOTE_RAM] = { "Remote RAM", TIER_REMOTE_RAM, LEVEL_REMOTE_RAM },
	[LEVEL_REMOTE] = { "Remote", TIER_OTHER, LEVEL_REMOTE },
	[LEVEL_PMEM] = { "PMEM", TIER_OTHER, LEVEL_REMOTE_PMEM },
	[LEVEL_REMOTE_PMEM] = { "Remote PMEM", TIER_OTHER, LEVEL_REMOTE_PMEM },
	[LEVEL_CXL] = { "CXL", TIER_OTHER, LEVEL_REMOTE_CXL },
	[LEVEL_REMOTE_CXL] = { "Remote CXL", TIER_OTHER, LEVEL_REMOTE_CXL },
	[LEVEL_IO] = { "I/O", TIER_OTHER, LEVEL_IO },
	[LEVEL_UNCACHED] = { "Uncached", TIER_OTHER, LEVEL_UNCACHED },
	[LEVEL_UNKNOWN] = { "N/A", TIER_UNKNOWN, LEVEL_REMOTE },
};

/* By mem_lvl_num. */
static const enum level numbered[16] = {
	LEVEL_UNKNOWN,
	LEVEL_L1,
	LEVEL_L2,
	LEVEL_L3,
	LEVEL_L4,
	LEVEL_L2_MHB,
	LEVEL_MEMORY_SIDE_CACHE,
	LEVEL_L0,
	LEVEL_UNCACHED,
	LEVEL_CXL,
	LEVEL_IO,
	LEVEL_ANY_CACHE,
	LEVEL_LFB,
	LEVEL_LOCAL_RAM,
	LEVEL_PMEM,
	LEVEL_UNKNOWN,
};

/* By bit of mem_lvl, from L1's on. The distance is as in mem_hops: 1 + the number of hops. */
static const struct {
	enum level level;
	unsigned distance;
} flagged[] = {
	{ LEVEL_L1, 0 },	 { LEVEL_LFB, 0 },	    { LEVEL_L2, 0 },
	{ LEVEL_L3, 0 },	 { LEVEL_LOCAL_RAM, 0 },    { LEVEL_REMOTE_RAM, 2 },
	{ LEVEL_REMOTE_RAM, 3 }, { LEVEL_REMOTE_CACHE, 2 }, { LEVEL_REMOTE_CACHE, 3 },
	{ LEVEL_IO, 0 },	 { LEVEL_UNCACHED, 0 },
};

static bool is_cache(enum level level)
{
	return level <= LEVEL_ANY_CACHE || level == LEVEL_REMOTE_CACHE;
}

static bool is_remote(enum level level)
{
	return levels[level].if_remote == level && level < LEVEL_IO;
}

/* Several flags mean "one of these". */
static enum level level_of_flags(uint64_t lvl, unsigned *distance)
{
	uint64_t flags = lvl >> LVL_FIRST_LEVEL;
	if (!flags)
		return LEVEL_UNKNOWN;
	enum level level = flagged[__builtin_ctzll(flags)].level;
	if (__builtin_popcountll(flags) == 1)
		*distance = flagged[__builtin_ctzll(flags)].distance;
	bits_for_each(bit, flags)
		if (flagged[bit].level != level)
			level = is_cache(level) && is_cache(flagged[bit].level) ? LEVEL_ANY_CACHE
										: LEVEL_UNKNOWN;
	return level;
}

static place_t make_place(enum level level, bool missed, unsigned distance)
{
	return (place_t)level << 8 | (missed ? BIT(4) : 0) | distance;
}

place_t data_src_place(uint64_t data_src)
{
	uint64_t lvl = bit_field(data_src, LVL_SHIFT, 14);
	unsigned distance = 0;
	enum level by_flags = level_of_flags(lvl, &distance);
	enum level level = numbered[bit_field(data_src, LVL_NUMBER_SHIFT, 4)];
	/* The number knows more levels, but the flags are right where they name a remote one:
	 * Intel's table gives remote RAM with a shared line the number of L3. */
	bool flags_remote = by_flags == LEVEL_REMOTE_RAM || by_flags == LEVEL_REMOTE_CACHE;
	if (level == LEVEL_UNKNOWN || (flags_remote && level <= LEVEL_LOCAL_RAM))
		level = by_flags;
	if (bit_field(data_src, REMOTE_SHIFT, 1))
		level = levels[level].if_remote;

	unsigned hops = data_src_aspect(data_src, ASPECT_HOPS);
	bool remote = is_remote(level);
	bool missed = lvl & LVL_MISS;
	if (level == LEVEL_UNKNOWN || (missed && lvl & LVL_HIT))
		return make_place(LEVEL_UNKNOWN, false, 0);
	return make_place(level, missed, !remote ? 0 : hops ? hops : distance);
}

enum level place_level(place_t place)
{
	return place >> 8;
}

bool place_missed(place_t place)
{
	return bit_field(place, 4, 1);
}

enum tier place_tier(place_t place)
{
	return place_missed(place) ? TIER_MISS : levels[place_level(place)].tier;
}

void place_put_name(place_t place, struct buffer *out)
{
	unsigned distance = bit_field(place, 0, 4);
	buffer_puts(out, level_name(place_level(place)));
	if (distance)
		buffer_printf(out, " (%u hop%s)", distance - 1, distance == 2 ? "" : "s");
	if (place_level(place) != LEVEL_UNKNOWN)
		buffer_puts(out, place_missed(place) ? " miss" : " hit");
}

const char *level_name(enum level level)
{
	return levels[level].name;
}

static const struct aspect_form {
	const char *title;
	unsigned shift, width;
	/* By bit, with bit 0 for "not available"; or, if there is no separator, by value. */
	const char *separator;
	const char *names[16];
} aspects[ASPECT_COUNT] = {
	[ASPECT_OP] = { "op", 0, 5, " or ", { NULL, "LOAD", "STORE", "PFETCH", "EXEC" } },
	[ASPECT_SNOOP] = { "snoop",
			   19,
			   5,
			   " or ",
			   { NULL, "None", "Hit", "Miss", "HitM", "Fwd", "Peer", "contended" } },
	[ASPECT_LOCK] = { "locked", 24, 2, NULL, { NULL, "No", "Yes" } },
	[ASPECT_TLB] = { "TLB", 26, 7, " or ", { [3] = "L1", "L2", "Walker", "Fault" } },
	[ASPECT_BLOCK] = { "blocked by", 40, 3, " ", { NULL, "Data", "Addr" } },
	[ASPECT_HOPS] = { "from another",
			  43,
			  3,
			  NULL,
			  { NULL, "core, same node", "node, same socket", "socket, same board",
			    "board" } },
	[ASPECT_REGION] = { "region",
			    46,
			    5,
			    NULL,
			    { [2] = "local shared",
			      "local private",
			      "other I/O",
			      "other shared",
			      "other private",
			      "MMIO",
			      "MEM0",
			      "MEM1",
			      "MEM2",
			      "MEM3",
			      "MEM4",
			      "MEM5",
			      "MEM6",
			      "MEM7" } },
};

uint64_t data_src_aspect(uint64_t data_src, enum aspect aspect)
{
	const struct aspect_form *form = &aspects[aspect];
	uint64_t value = bit_field(data_src, form->shift, form->width);
	if (aspect == ASPECT_LOCK) {
		/* Intel leaves the field empty for "not locked". So does POWER, which tells of no
		 * locks, and which also leaves the TLB field empty. */
		bool filled =
			bit_field(data_src, aspects[ASPECT_TLB].shift, aspects[ASPECT_TLB].width);
		return value & LOCK_YES ? LOCK_YES : !value && filled ? LOCK_NO : 0;
	}
	if (aspect == ASPECT_SNOOP)
		value |= bit_field(data_src, SNOOPX_SHIFT, 2) * SNOOP_FWD;
	if (form->separator)
		return value & ~UINT64_C(1);
	return value < ARRAY_LEN(form->names) && form->names[value] ? value : 0;
}

uint64_t data_src_aspect_as(uint64_t data_src, enum aspect aspect, unsigned capabilities)
{
	uint64_t value = data_src_aspect(data_src, aspect);
	bool modelled = capabilities & CAP_MODELLED_CONTENTION;
	return modelled && aspect == ASPECT_SNOOP && value & SNOOP_HITM ? SNOOP_CONTENDED : value;
}

void aspect_put_name(enum aspect aspect, uint64_t value, struct buffer *out)
{
	const struct aspect_form *form = &aspects[aspect];
	size_t start = out->len;
	if (!form->separator && value)
		buffer_puts(out, form->names[value]);
	bits_for_each(bit, form->separator ? value : 0)
		if (form->names[bit])
			buffer_printf(out, "%s%s", out->len > start ? form->separator : "",
				      form->names[bit]);
	if (out->len == start)
		buffer_puts(out, "N/A");
	if (aspect == ASPECT_TLB)
		buffer_printf(out, "%s%s", value & TLB_HIT ? " hit" : "",
			      value & TLB_MISS ? " miss" : "");
}

void data_src_describe(uint64_t data_src, unsigned capabilities, struct buffer *out)
{
	uint64_t op = data_src_aspect(data_src, ASPECT_OP);
	if (op) {
		size_t start = out->len;
		aspect_put_name(ASPECT_OP, op, out);
		for (size_t i = start; i < out->len; i++)
			out->data[i] = tolower(out->data[i]);
		buffer_puts(out, ", ");
	}
	place_put_name(data_src_place(data_src), out);
	if (capabilities & CAP_PREFETCH_MARKS && place_level(data_src_place(data_src)) == LEVEL_LFB)
		buffer_puts(out, ", prefetched");
	for (enum aspect aspect = ASPECT_OP + 1; aspect < ASPECT_COUNT; aspect++) {
		uint64_t value = data_src_aspect_as(data_src, aspect, capabilities);
		if (value) {
			buffer_printf(out, ", %s ", aspects[aspect].title);
			aspect_put_name(aspect, value, out);
		}
	}
}

enum contention data_src_contention(uint64_t data_src, unsigned capabilities)
{
	uint64_t snoop = data_src_aspect(data_src, ASPECT_SNOOP);
	if (!(snoop & SNOOP_HITM))
		return snoop & SNOOP_PEER ? CONTENTION_PEER : CONTENTION_NONE;
	if (capabilities & CAP_MODELLED_CONTENTION)
		return CONTENTION_SIMULATED;
	/* At 0 hops, the other core is on this node. */
	return is_remote(place_level(data_src_place(data_src))) &&
			       data_src_aspect(data_src, ASPECT_HOPS) != 1
		       ? CONTENTION_REMOTE
		       : CONTENTION_LOCAL;
}
