#include "record/sim/model.h"

#include <linux/perf_event.h>

/* The latencies are round figures for a recent x86-64 server. */
static const struct {
	uint64_t old_bit, number, latency;
} levels[] = {
	[SIM_L1] = { PERF_MEM_LVL_L1, PERF_MEM_LVLNUM_L1, 4 },
	[SIM_L2] = { PERF_MEM_LVL_L2, PERF_MEM_LVLNUM_L2, 14 },
	[SIM_L3] = { PERF_MEM_LVL_L3, PERF_MEM_LVLNUM_L3, 50 },
	[SIM_RAM] = { PERF_MEM_LVL_LOC_RAM, PERF_MEM_LVLNUM_RAM, 250 },
};

size_t sim_model_size(const struct sim_geometry *geometry)
{
	size_t lines = 0;
	for (int level = 0; level < SIM_CACHES; level++)
		lines += geometry->caches[level].size / geometry->line;
	return lines * sizeof(uint64_t);
}

void sim_model_init(struct sim_model *model, const struct sim_geometry *geometry, void *memory)
{
	uint64_t *tags = memory;
	model->line_shift = __builtin_ctzll(geometry->line);
	for (int level = 0; level < SIM_CACHES; level++) {
		const struct sim_shape *shape = &geometry->caches[level];
		uint64_t sets = shape->size ? shape->size / geometry->line / shape->ways : 0;
		model->caches[level] = (struct sim_cache){
			.tags = tags,
			.sets = sets,
			.ways = shape->ways,
			.mask = sets && !(sets & (sets - 1)) ? sets - 1 : 0,
		};
		tags += sets * shape->ways;
	}
}

/* Makes the line the most recent of its set, and says whether it was there. One pass both searches
 * and moves the younger tags down. */
static inline bool cache_touch(struct sim_cache *cache, uint64_t line)
{
	if (!cache->sets)
		return false;
	uint64_t set = cache->mask ? line & cache->mask : line % cache->sets;
	uint64_t *way = cache->tags + set * cache->ways, *end = way + cache->ways;
	for (uint64_t carried = ~line; way < end; way++) {
		uint64_t found = *way;
		*way = carried;
		if (found == ~line)
			return true;
		carried = found;
	}
	return false;
}

static inline enum sim_level fetch_line(struct sim_model *model, uint64_t line)
{
	enum sim_level level = SIM_L1;
	while (level < SIM_RAM && !cache_touch(&model->caches[level], line))
		level++;
	return level;
}

enum sim_level sim_model_access(struct sim_model *model, uint64_t addr, uint64_t size)
{
	uint64_t line = addr >> model->line_shift, last = (addr + size - 1) >> model->line_shift;
	enum sim_level farthest = fetch_line(model, line);
	while (line < last) {
		enum sim_level level = fetch_line(model, ++line);
		if (level > farthest)
			farthest = level;
	}
	return farthest;
}

uint64_t sim_data_src(enum sim_op op, enum sim_level level)
{
	return (op == SIM_LOAD ? PERF_MEM_S(OP, LOAD) : PERF_MEM_S(OP, STORE)) |
	       PERF_MEM_S(LVL, HIT) | levels[level].old_bit << PERF_MEM_LVL_SHIFT |
	       levels[level].number << PERF_MEM_LVLNUM_SHIFT | PERF_MEM_S(SNOOP, NA) |
	       PERF_MEM_S(LOCK, NA) | PERF_MEM_S(TLB, NA) | PERF_MEM_S(BLK, NA);
}

uint64_t sim_latency(enum sim_level level)
{
	return levels[level].latency;
}
