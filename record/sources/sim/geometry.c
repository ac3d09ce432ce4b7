#include "record/sources/sim/geometry.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/human.h"
#include "base/parse.h"
#include "record/os/machine.h"

enum { MIN_LINE = 16, MAX_LINE = 1024, MAX_WAYS = 4096 };
#define MAX_SIZE BIT(32)

enum { MAX_LATENCY = 30000, MAX_TLB = 1 << 20, MOST_VALUES = 4, MAX_FAULT = 1 << 30 };

enum form {
	FORM_CACHE, /* SIZE[:WAYS] */
	FORM_TLB,   /* ENTRIES[:WAYS] */
	FORM_SIZE,
	FORM_BYTES,   /* a power of two */
	FORM_NUMBERS, /* one for each offset, with colons between */
	FORM_SWITCH,
	FORM_THP, /* one of the kernel's words for it */
};

#define AT(member) offsetof(struct sim_geometry, member)

/* Both parsing and formatting go by this. */
static const struct setting {
	const char *name;
	enum form form;
	uint64_t least, most;
	size_t count, offsets[MOST_VALUES];
} settings[] = {
	{ "l1", FORM_CACHE, 1, MAX_SIZE, 1, { AT(caches[SIM_L1]) } },
	{ "l2", FORM_CACHE, 0, MAX_SIZE, 1, { AT(caches[SIM_L2]) } },
	{ "l3", FORM_CACHE, 0, MAX_SIZE, 1, { AT(caches[SIM_L3]) } },
	{ "line", FORM_BYTES, MIN_LINE, MAX_LINE, 1, { AT(line) } },
	{ "latency",
	  FORM_NUMBERS,
	  1,
	  MAX_LATENCY,
	  4,
	  { AT(caches[SIM_L1].latency), AT(caches[SIM_L2].latency), AT(caches[SIM_L3].latency),
	    AT(ram_latency) } },
	{ "remote", FORM_NUMBERS, 1, MAX_LATENCY, 1, { AT(remote_latency) } },
	{ "contended", FORM_NUMBERS, 1, MAX_LATENCY, 1, { AT(contended_latency) } },
	{ "tlb1", FORM_TLB, 1, MAX_TLB, 1, { AT(tlbs[0]) } },
	{ "tlb2", FORM_TLB, 0, MAX_TLB, 1, { AT(tlbs[1]) } },
	{ "tlb-latency",
	  FORM_NUMBERS,
	  0,
	  MAX_LATENCY,
	  2,
	  { AT(tlbs[1].latency), AT(walk_latency) } },
	{ "page", FORM_BYTES, 4096, BIT(30), 1, { AT(page) } },
	{ "prefetch", FORM_SWITCH, 0, 1, 1, { AT(prefetch) } },
	{ "cores", FORM_NUMBERS, 1, SIM_MAX_CORES, 1, { AT(cores) } },
	{ "nodes", FORM_NUMBERS, 1, SIM_MAX_NODES, 1, { AT(nodes) } },
	{ "mhz", FORM_NUMBERS, 1, 100000, 1, { AT(mhz) } },
	{ "thp", FORM_THP, 0, SIM_THP_ALWAYS, 1, { AT(thp) } },
	{ "host-page", FORM_BYTES, 4096, BIT(30), 1, { AT(host_page) } },
	{ "width", FORM_NUMBERS, 1, 10, 1, { AT(pipeline.width) } },
	{ "window", FORM_NUMBERS, 1, SIM_MAX_WINDOW, 1, { AT(pipeline.window) } },
	{ "store-buffer", FORM_NUMBERS, 1, SIM_MAX_WINDOW, 1, { AT(pipeline.store_buffer) } },
	{ "overlap",
	  FORM_NUMBERS,
	  1,
	  SIM_MAX_WINDOW,
	  2,
	  { AT(pipeline.miss_buffers), AT(pipeline.walkers) } },
	{ "bandwidth",
	  FORM_NUMBERS,
	  1,
	  10000000,
	  3,
	  { AT(pipeline.bandwidth[0]), AT(pipeline.bandwidth[1]), AT(pipeline.bandwidth[2]) } },
	{ "own-l3", FORM_SIZE, 0, MAX_SIZE, 1, { AT(pipeline.own_l3) } },
	{ "mispredict", FORM_NUMBERS, 0, MAX_LATENCY, 1, { AT(pipeline.mispredict) } },
	{ "forward", FORM_NUMBERS, 0, MAX_LATENCY, 1, { AT(pipeline.forward) } },
	{ "atomic", FORM_NUMBERS, 0, MAX_LATENCY, 1, { AT(pipeline.atomic) } },
	{ "split", FORM_NUMBERS, 0, MAX_LATENCY, 1, { AT(pipeline.split) } },
	{ "same-set",
	  FORM_NUMBERS,
	  0,
	  MAX_LATENCY,
	  2,
	  { AT(pipeline.same_set[SIM_LOAD]), AT(pipeline.same_set[SIM_STORE]) } },
	{ "far-walk", FORM_NUMBERS, 0, MAX_LATENCY, 1, { AT(pipeline.far_walk) } },
	{ "hold",
	  FORM_NUMBERS,
	  0,
	  MAX_LATENCY,
	  3,
	  { AT(pipeline.hold[0]), AT(pipeline.hold[1]), AT(pipeline.hold[2]) } },
	{ "fault",
	  FORM_NUMBERS,
	  0,
	  MAX_FAULT,
	  2,
	  { AT(pipeline.fault[0]), AT(pipeline.fault[1]) } },
};

/* Named machines, so that a laptop can model a server. Sizes are those of a typical part; L3 is
 * what one core can use. Widths and buffers follow the vendors' optimisation guides where those
 * give them. Latencies, bandwidths and other costs are round figures. */
static const struct {
	const char *name, *settings;
} presets[] = {
	{ "skylake", "l1=32K:8,l2=1M:16,l3=33M:11,line=64,latency=4:14:70:240,remote=380,"
		     "tlb1=64:4,tlb2=1536:12,page=4K,mhz=2700,"
		     "width=4,window=224,store-buffer=56,overlap=12:2,bandwidth=80000:20000:11000,"
		     "mispredict=16,forward=4,atomic=18,contended=180" },
	{ "icelake", "l1=48K:12,l2=1280K:20,l3=48M:12,line=64,latency=5:14:70:260,remote=400,"
		     "tlb1=64:4,tlb2=2048:16,page=4K,mhz=2900,"
		     "width=5,window=352,store-buffer=72,overlap=16:2,bandwidth=100000:22000:14000,"
		     "mispredict=17,forward=4,atomic=20,contended=180" },
	{ "sapphirerapids",
	  "l1=48K:12,l2=2M:16,l3=105M:15,line=64,latency=5:16:90:330,remote=550,"
	  "tlb1=96:6,tlb2=2048:16,page=4K,mhz=2800,"
	  "width=6,window=512,store-buffer=112,overlap=16:4,bandwidth=110000:22000:11000,"
	  "mispredict=17,forward=4,atomic=20,contended=200" },
	{ "zen3", "l1=32K:8,l2=512K:8,l3=32M:16,line=64,latency=4:12:46:300,remote=600,"
		  "tlb1=64:64,tlb2=2048:16,page=4K,mhz=3000,"
		  "width=6,window=256,store-buffer=64,overlap=24:6,bandwidth=96000:70000:22000,"
		  "mispredict=13,forward=4,atomic=8,contended=120" },
	{ "zen4", "l1=32K:8,l2=1M:8,l3=32M:16,line=64,latency=4:14:50:350,remote=650,"
		  "tlb1=72:72,tlb2=3072:24,page=4K,mhz=3300,"
		  "width=6,window=320,store-buffer=64,overlap=24:6,bandwidth=105000:80000:28000,"
		  "mispredict=13,forward=4,atomic=8,contended=130" },
	{ "graviton3",
	  "l1=64K:4,l2=1M:8,l3=32M:16,line=64,latency=4:11:70:300,remote=500,"
	  "tlb1=40:40,tlb2=2048:8,page=4K,mhz=2600,"
	  "width=8,window=512,store-buffer=64,overlap=20:4,bandwidth=80000:35000:28000,"
	  "mispredict=11,forward=4,atomic=16,contended=130" },
	{ "power9", "l1=32K:8,l2=512K:8,l3=10M:20,line=128,latency=4:15:35:280,remote=550,"
		    "tlb1=64:64,tlb2=1024:4,page=64K,mhz=3300,"
		    "width=6,window=256,store-buffer=40,overlap=12:4,bandwidth=100000:60000:20000,"
		    "mispredict=18,forward=10,atomic=60,contended=250" },
};

static const struct sim_geometry defaults = {
	.caches = { { 32 << 10, 8, 4 }, { 512 << 10, 8, 14 }, { 32 << 20, 16, 50 } },
	.tlbs = { { 64, 4, 0 }, { 2048, 8, 7 } },
	.line = 64,
	.ram_latency = 250,
	.remote_latency = 400,
	.contended_latency = 120,
	.walk_latency = 30,
	.prefetch = 1,
	.cores = 64,
	.nodes = 1,
	.mhz = 3000,
	.host_page = 2 << 20,
	.thp = SIM_THP_MADVISE,
	.pipeline = { .width = 4,
		      .window = 160,
		      .store_buffer = 64,
		      .miss_buffers = 16,
		      .walkers = 2,
		      .bandwidth = { 96000, 36000, 14000 },
		      .own_l3 = 6 << 20,
		      .mispredict = 16,
		      .forward = 4,
		      .atomic = 14,
		      .split = 6,
		      .same_set = { 5, 12 },
		      .far_walk = 120,
		      .hold = { 60, 25, 80 },
		      .fault = { 3000, 300000 } },
};

static const char *const thp_names[] = {
	[SIM_THP_NEVER] = "never", [SIM_THP_MADVISE] = "madvise", [SIM_THP_ALWAYS] = "always"
};

static bool line_is_valid(uint64_t line)
{
	return line >= MIN_LINE && line <= MAX_LINE && !(line & (line - 1));
}

static bool ways_are_valid(uint64_t ways)
{
	return ways >= 1 && ways <= MAX_WAYS;
}

static bool size_is_valid(uint64_t size)
{
	return size >= MAX_LINE && size <= MAX_SIZE;
}

static void read_sysfs(const char *sysfs, struct sim_geometry *geometry)
{
	struct machine_cache found[MACHINE_CACHE_LEVELS];
	machine_read_caches(sysfs, found);
	for (int level = 0; level < SIM_CACHES; level++) {
		if (size_is_valid(found[level].size))
			geometry->caches[level].size =
				found[level].size - found[level].size % MAX_LINE;
		if (ways_are_valid(found[level].ways))
			geometry->caches[level].ways = found[level].ways;
	}
	if (line_is_valid(found[SIM_L1].line))
		geometry->line = found[SIM_L1].line;
	/* A list that ends at L2 describes a machine without an L3, unless it has no sizes. That
	 * is arm64 with silent firmware, where only the core's own caches are listed. */
	if (size_is_valid(found[SIM_L2].size) && !found[SIM_L3].listed)
		geometry->caches[SIM_L3].size = 0;
	SCOPED(free_ptr)
	char *modes = file_read_text("%s/kernel/mm/transparent_hugepage/enabled", sysfs);
	const char *chosen = modes ? strchr(modes, '[') : NULL;
	for (size_t i = 0; chosen && i < ARRAY_LEN(thp_names); i++)
		if (str_starts(chosen + 1, thp_names[i]))
			geometry->thp = i;
}

/* A geometry in the making. */
struct draft {
	struct sim_geometry *geometry;
	bool ways_given[ARRAY_LEN(settings)];
	struct arena arena;
};

static bool has_shape(const struct setting *setting)
{
	return setting->form == FORM_CACHE || setting->form == FORM_TLB;
}

static void *field_of(const struct sim_geometry *geometry, const struct setting *setting,
		      size_t index)
{
	return (char *)geometry + setting->offsets[index];
}

static bool in_range(const struct setting *setting, uint64_t value)
{
	return value >= setting->least && value <= setting->most;
}

static struct error *parse_shape(const struct setting *setting, char *text, struct draft *draft)
{
	struct sim_shape *shape = field_of(draft->geometry, setting, 0);
	if (!parse_size(strsep(&text, ":"), &shape->size) || shape->size > setting->most)
		return error_new(ERR_USAGE, "%s",
				 setting->form == FORM_CACHE
					 ? "the size must be like 32K or 8M, and at most 4G"
					 : "the entries must be a number, and at most 1M");
	if (shape->size < setting->least)
		return error_new(ERR_USAGE, "only l2 and l3, and tlb2, can be left out");
	draft->ways_given[setting - settings] = text;
	if (text && (!parse_u64(text, &shape->ways) || !ways_are_valid(shape->ways)))
		return error_new(ERR_USAGE, "the ways must be a number from 1 to %d", MAX_WAYS);
	return NULL;
}

static struct error *parse_value(const struct setting *setting, char *text, struct draft *draft)
{
	if (has_shape(setting))
		return parse_shape(setting, text, draft);
	uint64_t *value = field_of(draft->geometry, setting, 0);
	if (setting->form == FORM_SWITCH) {
		*value = !strcasecmp(text, "on") || str_eq(text, "1");
		return *value || !strcasecmp(text, "off") || str_eq(text, "0")
			       ? NULL
			       : error_new(ERR_USAGE, "expected on or off");
	}
	if (setting->form == FORM_THP) {
		for (*value = 0; *value < ARRAY_LEN(thp_names); ++*value)
			if (!strcasecmp(text, thp_names[*value]))
				return NULL;
		return error_new(ERR_USAGE, "expected never, madvise or always");
	}
	if (setting->form == FORM_SIZE)
		return parse_size(text, value) && in_range(setting, *value)
			       ? NULL
			       : error_new(ERR_USAGE, "expected a size like 4M, and at most 4G");
	if (setting->form == FORM_BYTES)
		return parse_size(text, value) && in_range(setting, *value) &&
				       !(*value & (*value - 1))
			       ? NULL
			       : error_new(ERR_USAGE,
					   "expected a power of two from %" PRIu64 " to %" PRIu64,
					   setting->least, setting->most);
	bool valid = true;
	for (size_t i = 0; valid && i < setting->count; i++) {
		value = field_of(draft->geometry, setting, i);
		valid = text && parse_u64(strsep(&text, ":"), value) && in_range(setting, *value);
	}
	return valid && !text ? NULL
			      : error_new(ERR_USAGE,
					  "expected %zu number%s from %" PRIu64 " to %" PRIu64 "%s",
					  setting->count, plural(setting->count), setting->least,
					  setting->most,
					  setting->count > 1 ? ", with colons between" : "");
}

void sim_geometry_list_words(struct words *out)
{
	for (size_t i = 0; i < ARRAY_LEN(presets); i++)
		words_add(out, presets[i].name, "a preset");
	for (size_t i = 0; i < ARRAY_LEN(settings); i++)
		words_add(out, arena_printf(&out->arena, "%s=", settings[i].name), NULL);
}

static struct error *unknown_setting(const char *name, bool has_value)
{
	SCOPED(words_deinit) struct words words = { 0 };
	sim_geometry_list_words(&words);
	const char *hint = suggest_word(
		arena_printf(&words.arena, "%s%s", name, has_value ? "=" : ""), &words);
	SCOPED(buffer_deinit) struct buffer valid = { 0 };
	for (size_t i = 0; i < ARRAY_LEN(settings); i++)
		buffer_printf(&valid, "%s=, ", settings[i].name);
	buffer_puts(&valid, "or a preset:");
	for (size_t i = 0; i < ARRAY_LEN(presets); i++)
		buffer_printf(&valid, " %s", presets[i].name);
	return error_new(ERR_USAGE, "expected %s%s", buffer_str(&valid), hint);
}

static struct error *parse_list(const char *text, struct draft *draft);

static struct error *parse_item(const char *item, struct draft *draft)
{
	char *value = arena_strdup(&draft->arena, item);
	const char *name = strsep(&value, "=");
	for (size_t i = 0; value && i < ARRAY_LEN(settings); i++)
		if (!strcasecmp(name, settings[i].name))
			return parse_value(&settings[i], value, draft);
	for (size_t i = 0; i < ARRAY_LEN(presets); i++)
		if (!strcasecmp(item, presets[i].name))
			return parse_list(presets[i].settings, draft);
	return unknown_setting(name, value != NULL);
}

static struct error *parse_list(const char *text, struct draft *draft)
{
	SCOPED(str_vec_deinit) str_vec items = { 0 };
	parse_split(text, ",", &draft->arena, &items);
	vec_for_each(item, &items)
		TRY(error_wrap(parse_item(*item, draft), "--cache %s", *item));
	return NULL;
}

/* Ways that the user did not choose shrink until they divide the level into whole sets. */
static struct error *fit_ways(const struct setting *setting, const struct draft *draft)
{
	struct sim_shape *shape = field_of(draft->geometry, setting, 0);
	uint64_t unit = setting->form == FORM_CACHE ? draft->geometry->line : 1;
	if (shape->size % unit)
		return error_new(ERR_USAGE,
				 "%" PRIu64 " bytes is not a whole number of %" PRIu64
				 "-byte lines",
				 shape->size, unit);
	uint64_t entries = shape->size / unit;
	if (draft->ways_given[setting - settings] && entries % shape->ways)
		return error_new(ERR_USAGE,
				 "%" PRIu64 " entries do not divide into sets of %" PRIu64 " ways",
				 entries, shape->ways);
	while (entries % shape->ways)
		shape->ways--;
	return NULL;
}

struct error *sim_geometry_choose(const char *sysfs, const struct sim_options *options,
				  struct sim_geometry *out)
{
	if (options->numa_nodes > SIM_MAX_NODES)
		return error_new(ERR_USAGE, "--numa-nodes: at most %d", SIM_MAX_NODES);
	*out = defaults;
	out->page = sysconf(_SC_PAGESIZE);
	read_sysfs(sysfs, out);
	struct draft draft = { .geometry = out };
	struct error *err = parse_list(options->cache ?: "", &draft);
	arena_deinit(&draft.arena);
	TRY(err);
	if (options->no_prefetch)
		out->prefetch = 0;
	out->nodes = options->numa_nodes ?: out->nodes;
	for (size_t i = 0; i < ARRAY_LEN(settings); i++)
		if (has_shape(&settings[i]))
			TRY(error_wrap(fit_ways(&settings[i], &draft), "--cache %s",
				       settings[i].name));
	if (out->nodes > out->cores)
		return error_new(ERR_USAGE,
				 "--cache: %" PRIu64 " nodes need at least as many cores",
				 out->nodes);
	return NULL;
}

void sim_geometry_clamp(struct sim_geometry *geometry)
{
	for (const struct setting *setting = settings; setting < settings + ARRAY_LEN(settings);
	     setting++) {
		for (size_t i = 0; setting->form == FORM_NUMBERS && i < setting->count; i++) {
			uint64_t *value = field_of(geometry, setting, i);
			*value = MIN(MAX(*value, setting->least), setting->most);
		}
	}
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

static void put_value(struct buffer *text, const struct setting *setting, const void *field)
{
	uint64_t value = *(const uint64_t *)field; /* a shape starts with its size */
	if (setting->form == FORM_SWITCH)
		buffer_puts(text, value ? "on" : "off");
	else if (setting->form == FORM_THP)
		buffer_puts(text, thp_names[value]);
	else if (setting->form == FORM_CACHE || setting->form == FORM_SIZE ||
		 setting->form == FORM_BYTES)
		put_size(text, value);
	else
		buffer_put_decimal(text, value);
	if (has_shape(setting) && value)
		buffer_printf(text, ":%" PRIu64, ((const struct sim_shape *)field)->ways);
}

char *sim_geometry_format(const struct sim_geometry *geometry)
{
	struct buffer text = { 0 };
	for (const struct setting *setting = settings; setting < settings + ARRAY_LEN(settings);
	     setting++) {
		buffer_printf(&text, "%s%s", text.len ? "," : "", setting->name);
		for (size_t i = 0; i < setting->count; i++) {
			buffer_putc(&text, i ? ':' : '=');
			put_value(&text, setting, field_of(geometry, setting, i));
		}
	}
	return buffer_release(&text);
}
