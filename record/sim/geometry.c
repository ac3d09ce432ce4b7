#include "record/sim/geometry.h"

#include <ctype.h>

#include "base/file.h"
#include "base/parse.h"

enum { MIN_LINE = 16, MAX_LINE = 1024, MAX_WAYS = 4096, MAX_SYSFS_CACHES = 16 };
#define MAX_SIZE BIT(32)
#define CACHE_FILE "%s/devices/system/cpu/cpu0/cache/index%d/%s"

static const char *const cache_names[SIM_CACHES] = { "l1", "l2", "l3" };

static const struct sim_geometry defaults = {
	.caches = { { 32 << 10, 8, 4 }, { 512 << 10, 8, 14 }, { 32 << 20, 16, 50 } },
	.tlbs = { { 64, 4, 0 }, { 2048, 8, 7 } },
	.line = 64,
	.page = 4096,
	.ram_latency = 250,
	.remote_latency = 400,
	.contended_latency = 120,
	.walk_latency = 30,
	.prefetch = 1,
	.cores = 64,
	.nodes = 1,
	.mhz = 3000,
};

static bool line_is_valid(uint64_t line)
{
	return line >= MIN_LINE && line <= MAX_LINE && !(line & (line - 1));
}

static bool ways_are_valid(uint64_t ways)
{
	return ways >= 1 && ways <= MAX_WAYS;
}

static void read_sysfs_cache(const char *sysfs, int index, uint64_t level,
			     struct sim_geometry *geometry)
{
	struct sim_shape *shape = &geometry->caches[level - 1];
	SCOPED(free_ptr) char *size = file_read_text(CACHE_FILE, sysfs, index, "size");
	uint64_t value;
	if (size && parse_size(size, &value) && value >= MAX_LINE && value <= MAX_SIZE)
		shape->size = value - value % MAX_LINE;
	if (file_read_u64(&value, CACHE_FILE, sysfs, index, "ways_of_associativity") &&
	    ways_are_valid(value))
		shape->ways = value;
	if (level == 1 && file_read_u64(&value, CACHE_FILE, sysfs, index, "coherency_line_size") &&
	    line_is_valid(value))
		geometry->line = value;
}

static void read_sysfs(const char *sysfs, struct sim_geometry *geometry)
{
	uint64_t deepest = 0;
	for (int index = 0; index < MAX_SYSFS_CACHES; index++) {
		SCOPED(free_ptr) char *type = file_read_text(CACHE_FILE, sysfs, index, "type");
		uint64_t level;
		if (!type || str_eq(type, "Instruction") ||
		    !file_read_u64(&level, CACHE_FILE, sysfs, index, "level") || level < 1 ||
		    level > SIM_CACHES)
			continue;
		read_sysfs_cache(sysfs, index, level, geometry);
		deepest = MAX(deepest, level);
	}
	/* A list that ends at L2 describes a machine without an L3. */
	if (deepest == 2)
		geometry->caches[SIM_L3].size = 0;
}

/* SIZE or SIZE:WAYS. */
static struct error *parse_shape(char *text, struct sim_shape *shape, bool *ways_given)
{
	const char *size = strsep(&text, ":");
	if (!parse_size(size, &shape->size) || shape->size > MAX_SIZE)
		return error_new(ERR_USAGE, "the size must be like 32K or 8M, and at most 4G");
	*ways_given = text;
	if (text && (!parse_u64(text, &shape->ways) || !ways_are_valid(shape->ways)))
		return error_new(ERR_USAGE, "the ways must be a number from 1 to %d", MAX_WAYS);
	return NULL;
}

static struct error *parse_setting(const char *setting, struct sim_geometry *geometry,
				   bool ways_given[SIM_CACHES])
{
	SCOPED(free_ptr) char *name = xstrdup(setting);
	for (char *at = name; *at; at++)
		*at = tolower((unsigned char)*at);
	char *value = name;
	strsep(&value, "=");
	if (value && str_eq(name, "line")) {
		if (parse_size(value, &geometry->line) && line_is_valid(geometry->line))
			return NULL;
		return error_new(ERR_USAGE, "the line must be a power of two from %d to %d",
				 MIN_LINE, MAX_LINE);
	}
	for (int level = 0; value && level < SIM_CACHES; level++)
		if (str_eq(name, cache_names[level]))
			return parse_shape(value, &geometry->caches[level], &ways_given[level]);
	return error_new(ERR_USAGE, "expected l1=, l2= or l3=SIZE[:WAYS], or line=BYTES");
}

/* Ways that the user did not choose shrink until they divide the cache into whole sets. */
static struct error *fit_ways(struct sim_shape *shape, uint64_t line, bool ways_given)
{
	if (shape->size % line)
		return error_new(ERR_USAGE, "%llu bytes is not a whole number of %llu-byte lines",
				 (unsigned long long)shape->size, (unsigned long long)line);
	uint64_t lines = shape->size / line;
	if (ways_given && lines % shape->ways)
		return error_new(ERR_USAGE, "%llu lines do not divide into sets of %llu ways",
				 (unsigned long long)lines, (unsigned long long)shape->ways);
	while (lines % shape->ways)
		shape->ways--;
	return NULL;
}

struct error *sim_geometry_choose(const char *sysfs, const char *text, struct sim_geometry *out)
{
	*out = defaults;
	read_sysfs(sysfs, out);

	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec settings = { 0 };
	bool ways_given[SIM_CACHES] = { 0 };
	parse_split(text ? text : "", ",", &arena, &settings);
	vec_for_each(setting, &settings)
		TRY(error_wrap(parse_setting(*setting, out, ways_given), "--cache %s", *setting));

	if (!out->caches[SIM_L1].size)
		return error_new(ERR_USAGE, "--cache l1: only l2 and l3 can be left out");
	for (int level = 0; level < SIM_CACHES; level++)
		TRY(error_wrap(fit_ways(&out->caches[level], out->line, ways_given[level]),
			       "--cache %s", cache_names[level]));
	return NULL;
}

static void put_size(struct buffer *text, uint64_t size)
{
	static const char *const units[] = { "", "K", "M", "G" };
	size_t unit = 0;
	for (; size && size % 1024 == 0 && unit + 1 < ARRAY_LEN(units); size /= 1024)
		unit++;
	buffer_put_decimal(text, size);
	buffer_puts(text, units[unit]);
}

char *sim_geometry_format(const struct sim_geometry *geometry)
{
	struct buffer text = { 0 };
	for (int level = 0; level < SIM_CACHES; level++) {
		const struct sim_shape *shape = &geometry->caches[level];
		buffer_printf(&text, "%s=", cache_names[level]);
		put_size(&text, shape->size);
		if (shape->size)
			buffer_printf(&text, ":%u", (unsigned)shape->ways);
		buffer_putc(&text, ',');
	}
	buffer_printf(&text, "line=%u", (unsigned)geometry->line);
	return buffer_release(&text);
}
