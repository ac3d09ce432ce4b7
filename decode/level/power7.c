#include "decode/level/power7.h"

#include "decode/level/data_src.h"

enum { DCACHE_MISS_BIT = 55, DCACHE_SRC_SHIFT = 51 };

/* Loads that hit, with the level in mem_lvl. */
enum {
	IN_L1 = 0x142,
	IN_L2 = 0x442,
	IN_L3 = 0x842,
	IN_LOCAL_RAM = 0x1042,
	IN_RAM_2_HOPS = 0x4042,
	IN_CACHE_1_HOP = 0x8042,
	IN_CACHE_2_HOPS = 0x10042,
	SHARED = SNOOP_HIT << 19,
	MODIFIED = SNOOP_HITM << 19,
};

/* L21 and L31 are another core's L2 and L3 on this chip, R another chip of this node, and D another
 * node. The values left out are reserved. */
static const struct {
	const char *name;
	uint64_t data_src;
} sources[POWER7_SOURCE_UNKNOWN + 1] = {
	[0] = { "L2", IN_L2 },
	[1] = { "L3", IN_L3 },
	[4] = { "L21_SHR", IN_CACHE_1_HOP | SHARED },
	[5] = { "L21_MOD", IN_CACHE_1_HOP | MODIFIED },
	[6] = { "L31_SHR", IN_CACHE_1_HOP | SHARED },
	[7] = { "L31_MOD", IN_CACHE_1_HOP | MODIFIED },
	[8] = { "RL2L3_SHR", IN_CACHE_2_HOPS | SHARED },
	[9] = { "RL2L3_MOD", IN_CACHE_2_HOPS | MODIFIED },
	[10] = { "DL2L3_SHR", IN_CACHE_2_HOPS | SHARED },
	[11] = { "DL2L3_MOD", IN_CACHE_2_HOPS | MODIFIED },
	[12] = { "LMEM", IN_LOCAL_RAM },
	[13] = { "RMEM", IN_RAM_2_HOPS },
	[14] = { "DMEM", IN_RAM_2_HOPS },
	[POWER7_SOURCE_L1] = { "L1", IN_L1 },
	[POWER7_SOURCE_UNKNOWN] = { "N/A", 0 },
};

uint64_t power7_miss_data_src(uint64_t mmcra)
{
	if (mmcra == VALUE_UNKNOWN || !(mmcra & BIT(DCACHE_MISS_BIT)))
		return 0;
	return sources[bit_field(mmcra, DCACHE_SRC_SHIFT, 4)].data_src ?: DATA_SRC_NOTHING;
}

unsigned power7_source(uint64_t mmcra, uint64_t data_src)
{
	unsigned index = bit_field(mmcra, DCACHE_SRC_SHIFT, 4);
	if (power7_miss_data_src(mmcra))
		return sources[index].name ? index : POWER7_SOURCE_UNKNOWN;
	/* A remote level stands for several sources. */
	for (index = 0; data_src != IN_RAM_2_HOPS && index < POWER7_SOURCE_UNKNOWN; index++)
		if (sources[index].name && sources[index].data_src == data_src)
			return index;
	return POWER7_SOURCE_UNKNOWN;
}

const char *power7_source_name(unsigned source)
{
	return sources[source].name;
}

bool power7_is_local_hitm(uint64_t data_src)
{
	return data_src == (IN_CACHE_1_HOP | MODIFIED);
}
