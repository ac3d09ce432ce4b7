#include "record/sources/event/libpfm.h"

#if HAVE_PFM

#include <perfmon/pfmlib_perf_event.h>

#define FORCE "LIBPFM_FORCE_PMU"

/* libpfm4 detects only the CPU that it runs on. For another it is told the name of its table; the
 * first row that fits is taken. `models` ends with 0, and an empty list fits all. */
static const struct table {
	const char *name;
	enum cpu_vendor vendor;
	uint8_t family, models[9];
	uint8_t least_stepping;
} tables[] = {
	{ "nhm", CPU_INTEL, 6, { 0x1a, 0x1e, 0x1f }, 0 },
	{ "wsm_dp", CPU_INTEL, 6, { 0x2c, 0x2f }, 0 },
	{ "snb", CPU_INTEL, 6, { 0x2a }, 0 },
	{ "snb_ep", CPU_INTEL, 6, { 0x2d }, 0 },
	{ "ivb", CPU_INTEL, 6, { 0x3a }, 0 },
	{ "ivb_ep", CPU_INTEL, 6, { 0x3e }, 0 },
	{ "hsw", CPU_INTEL, 6, { 0x3c, 0x45, 0x46 }, 0 },
	{ "hsw_ep", CPU_INTEL, 6, { 0x3f }, 0 },
	{ "bdw", CPU_INTEL, 6, { 0x3d, 0x47 }, 0 },
	{ "bdw_ep", CPU_INTEL, 6, { 0x4f, 0x56 }, 0 },
	{ "skl", CPU_INTEL, 6, { 0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6 }, 0 },
	{ "clx", CPU_INTEL, 6, { 0x55 }, 5 },
	{ "skx", CPU_INTEL, 6, { 0x55 }, 0 },
	{ "icl", CPU_INTEL, 6, { 0x7d, 0x7e, 0x8c, 0x8d, 0xa7 }, 0 },
	{ "icx", CPU_INTEL, 6, { 0x6a, 0x6c }, 0 },
	{ "spr", CPU_INTEL, 6, { 0x8f, 0xcf }, 0 },
	{ "gnr", CPU_INTEL, 6, { 0xad, 0xae }, 0 },
	{ "amd64_fam17h_zen1", CPU_AMD, 23, { 0x01, 0x08, 0x11, 0x18, 0x20 }, 0 },
	{ "amd64_fam17h_zen2", CPU_AMD, 23, { 0 }, 0 },
	{ "amd64_fam19h_zen3", CPU_AMD, 25, { 0x01, 0x08, 0x21, 0x40, 0x44, 0x50 }, 0 },
	{ "amd64_fam19h_zen4", CPU_AMD, 25, { 0x11, 0x18, 0x61, 0x74, 0x75, 0x78, 0xa0 }, 0 },
	{ "amd64_fam1ah_zen5", CPU_AMD, 26, { 0 }, 0 },
	{ "power7", CPU_POWER, 0, { 0x3f, 0x4a }, 0 },
	{ "power8", CPU_POWER, 0, { 0x4b, 0x4c, 0x4d }, 0 },
	{ "power9", CPU_POWER, 0, { 0x4e }, 0 },
	{ "power10", CPU_POWER, 0, { 0x80, 0x82 }, 0 },
};

static const char *table_of(const struct cpu_id *cpu)
{
	for (const struct table *row = tables; row < tables + ARRAY_LEN(tables); row++) {
		bool fits = !row->models[0];
		for (const uint8_t *model = row->models; *model; model++)
			fits |= *model == cpu->model;
		if (fits && row->vendor == cpu->vendor && row->family == cpu->family &&
		    row->least_stepping <= cpu->stepping)
			return row->name;
	}
	return NULL;
}

/* The variable is put back at once, since the command inherits our environment. */
static bool start(const struct cpu_id *cpu)
{
	if (!cpu)
		return pfm_initialize() == PFM_SUCCESS;
	const char *table = table_of(cpu), *old = getenv(FORCE);
	if (!table)
		return false;
	SCOPED(free_ptr) char *saved = old ? xstrdup(old) : NULL;
	setenv(FORCE, table, 1);
	bool started = pfm_initialize() == PFM_SUCCESS;
	if (saved)
		setenv(FORCE, saved, 1);
	else
		unsetenv(FORCE);
	return started;
}

struct error *libpfm_encode(const struct cpu_id *cpu, const char *name, struct libpfm_event *event)
{
	if (cpu && cpu->vendor == CPU_UNKNOWN)
		return error_new(ERR_UNSUPPORTED, "with --sysfs, vendor names need --cpuid");
	if (!start(cpu))
		return error_new(ERR_UNSUPPORTED, "libpfm4 has no names for this CPU");
	struct perf_event_attr attr = { .size = sizeof(attr) };
	pfm_perf_encode_arg_t encoding = { .attr = &attr, .size = sizeof(encoding) };
	int status = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT_EXT,
					       &encoding);
	pfm_terminate();
	if (status != PFM_SUCCESS)
		return error_new(ERR_USAGE, "libpfm4: %s", pfm_strerror(status));
	*event = (struct libpfm_event){ .type = attr.type,
					.config = attr.config,
					.config1 = attr.config1,
					.config2 = attr.config2,
					.period = attr.sample_period,
					.precise_ip = attr.precise_ip,
					.freq = attr.freq,
					.exclude_user = attr.exclude_user,
					.exclude_kernel = attr.exclude_kernel };
	return NULL;
}

static void list_event(int index, struct arena *arena, str_vec *names)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
		return;
	size_t before = names->len;
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t part = { .size = sizeof(part) };
		if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &part) == PFM_SUCCESS &&
		    part.type == PFM_ATTR_UMASK)
			vec_push(names, arena_printf(arena, "%s.%s", event.name, part.name));
	}
	if (names->len == before)
		vec_push(names, arena_strdup(arena, event.name));
}

void libpfm_list(const struct cpu_id *cpu, struct arena *arena, str_vec *names)
{
	if (!start(cpu))
		return;
	for (int id = 0; id < PFM_PMU_MAX; id++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };
		if (pfm_get_pmu_info(id, &pmu) == PFM_SUCCESS && pmu.is_present &&
		    pmu.type == PFM_PMU_TYPE_CORE)
			for (int i = pmu.first_event; i != -1; i = pfm_get_event_next(i))
				list_event(i, arena, names);
	}
	pfm_terminate();
}

#else

struct error *libpfm_encode(const struct cpu_id *cpu UNUSED, const char *name UNUSED,
			    struct libpfm_event *event UNUSED)
{
	return error_new(ERR_UNSUPPORTED, "vendor names need a build with libpfm4-dev");
}

void libpfm_list(const struct cpu_id *cpu UNUSED, struct arena *arena UNUSED, str_vec *names UNUSED)
{
}

#endif
