#include "record/sources/pmu/show.h"

#include <inttypes.h>

#include "base/parse.h"
#include "base/text/text.h"
#include "fmt/perf_abi/generic.h"
#include "fmt/table/render.h"
#include "record/sources/event/libpfm.h"
#include "record/sources/pmu/family/family.h"

/* By bit. */
static const char *const sample_fields[] = {
	"IP",
	"TID",
	"TIME",
	"ADDR",
	"READ",
	"CALLCHAIN",
	"ID",
	"CPU",
	"PERIOD",
	"STREAM_ID",
	"RAW",
	"BRANCH_STACK",
	"REGS_USER",
	"STACK_USER",
	"WEIGHT",
	"DATA_SRC",
	"IDENTIFIER",
	"TRANSACTION",
	"REGS_INTR",
	"PHYS_ADDR",
	"AUX",
	"CGROUP",
	"DATA_PAGE_SIZE",
	"CODE_PAGE_SIZE",
	"WEIGHT_STRUCT",
};

static void show_event(const struct plan *plan, const struct planned_event *event,
		       struct buffer *out)
{
	const struct perf_event_attr *attr = &event->attr;
	buffer_puts(out, "{\"name\": ");
	put_json_text(event->name, out);
	buffer_puts(out, ", \"pmu\": ");
	put_json_text(event->pmu, out);
	buffer_printf(out,
		      ", \"type\": %u, \"config\": \"0x%" PRIx64 "\", \"config1\": \"0x%" PRIx64
		      "\", \"precise_ip\": %u, \"sample_type\": [",
		      attr->type, (uint64_t)attr->config, (uint64_t)attr->config1,
		      (unsigned)attr->precise_ip);
	bits_for_each(bit, attr->sample_type & SAMPLE_KNOWN_BITS)
		buffer_printf(out, "%s\"%s\"", attr->sample_type & (BIT(bit) - 1) ? ", " : "",
			      sample_fields[bit]);
	buffer_puts(out, "], \"cpus\": [");
	vec_for_each(cpu, &event->cpus)
		buffer_printf(out, "%s%" PRIu64, cpu > event->cpus.at ? ", " : "", *cpu);
	buffer_puts(out, "], \"leader\": ");
	if (event->leader == NO_LEADER)
		buffer_puts(out, "null");
	else
		put_json_text(plan->events.at[event->leader].name, out);
	buffer_puts(out, "}\n");
}

void show_plan(const struct plan *plan, struct buffer *out)
{
	vec_for_each(event, &plan->events)
		show_event(plan, event, out);
}

static void list_defaults(const struct sample_options *sampling, const struct sysfs *host,
			  struct buffer *out)
{
	buffer_puts(out, "Memory accesses, sampled without -e:\n");
	if (family_why_none(host))
		buffer_printf(out, "  none: %s\n", family_why_none(host));
	SCOPED(plan_deinit) struct plan scratch = { 0 };
	vec_for_each(pmu, &host->pmus) {
		const struct family *family = family_of(host, pmu);
		SCOPED(str_vec_deinit) str_vec events = { 0 };
		if (!family)
			continue;
		family->choose(&(struct planning){ sampling, host, .plan = &scratch }, pmu,
			       &events);
		vec_for_each(event, &events)
			buffer_printf(out, "  %-40s %s\n", *event, family->name);
	}
}

static void list_generic(const char *title, uint32_t type, struct buffer *out)
{
	buffer_printf(out, "\n%s:\n", title);
	for (size_t i = 0; i < generic_event_count; i++) {
		const struct generic_event *event = &generic_events[i];
		if (event->type == type && event->alias)
			buffer_printf(out, "  %-40s or %s\n", event->name, event->alias);
		else if (event->type == type)
			buffer_printf(out, "  %s\n", event->name);
	}
}

static void list_pmu(const struct sysfs_pmu *pmu, struct buffer *out)
{
	if (!pmu->aliases.len && !pmu->formats.len)
		return;
	buffer_printf(out, "\nPMU %s:\n", pmu->name);
	vec_for_each(alias, &pmu->aliases) {
		SCOPED(free_ptr) char *name = xasprintf("%s/%s/", pmu->name, alias->name);
		buffer_printf(out, "  %-40s %s\n", name, alias->text);
	}
	vec_for_each(format, &pmu->formats)
		buffer_printf(out, "%s%s%s", format == pmu->formats.at ? "  terms: " : "",
			      format->name, format == vec_last(&pmu->formats) ? "\n" : ", ");
}

/* Names and descriptions may come from anybody's file. */
static void list_entry(const char *name, const char *pmu, const char *description,
		       struct buffer *out)
{
	SCOPED(free_ptr)
	char *line = xasprintf("  %-40s %s%s%s%s", name, *pmu ? "[" : "", pmu, *pmu ? "] " : "",
			       description);
	text_put_printable(out, line);
	buffer_putc(out, '\n');
}

static void list_catalog_events(const struct sysfs *host, const struct pmu_catalog *catalog,
				struct buffer *out)
{
	bool any = false;
	vec_for_each(entry, &catalog->events) {
		bool here = false;
		vec_for_each(pmu, &host->pmus)
			here = here || sysfs_pmu_has_entry(pmu, entry);
		if (here && !any)
			buffer_puts(out, "\nNamed events, from the catalogues:\n");
		if (here)
			list_entry(entry->name, entry->pmu, entry->description, out);
		any |= here;
	}
}

static void list_metrics(const struct sysfs *host, const struct pmu_catalog *catalog,
			 struct buffer *out)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec names = { 0 };
	buffer_puts(out, "\nMetrics, for -M:\n");
	vec_for_each(metric, &catalog->metrics) {
		bool here = !*metric->compat;
		vec_for_each(pmu, &host->pmus)
			here = here || pmu_identifier_matches(metric->compat, pmu->identifier);
		if (!here)
			continue;
		list_entry(metric->name, metric->pmu, metric->description, out);
		parse_split(metric->groups, ";", &arena, &names);
	}
	SCOPED(notes_deinit) struct notes distinct = { 0 };
	vec_for_each(name, &names)
		notes_add(&distinct, "%s", *name);
	SCOPED(str_vec_deinit) str_vec sorted = notes_sorted(&distinct);
	buffer_puts(out, "\nGroups of metrics, for -M:\n");
	vec_for_each(name, &sorted) {
		const char *description = "";
		vec_for_each(group, &catalog->groups)
			if (!strcasecmp(group->name, *name))
				description = group->description;
		list_entry(*name, "", description, out);
	}
}

struct error *show_events(const struct machine_options *machine,
			  const struct sample_options *sampling, struct buffer *out)
{
	SCOPED(sysfs_deinit) struct sysfs host = { 0 };
	TRY(family_read_host(machine, &host));
	list_defaults(sampling, &host, out);
	buffer_puts(out, "\nTime and addresses, sampled with --source timer:\n  cpu-clock\n");
	list_generic("Software events", PERF_TYPE_SOFTWARE, out);
	SCOPED(str_vec_deinit) str_vec names = { 0 };
	if (host.cores) {
		list_generic("Generic hardware events, of which a CPU may lack some",
			     PERF_TYPE_HARDWARE, out);
		buffer_puts(out, "  {L1-dcache,L1-icache,LLC,dTLB,iTLB,branch,node}-"
				 "{load,store,prefetch}[-misses]\n");
		libpfm_list(host.native ? NULL : &host.cpu, &host.arena, &names);
	}
	vec_for_each(pmu, &host.offline)
		buffer_printf(out, "\nPMU %s has no CPU online.\n", pmu->name);
	vec_for_each(pmu, &host.pmus)
		list_pmu(pmu, out);
	if (names.len)
		buffer_puts(out, "\nVendor events, from libpfm4:\n");
	vec_for_each(name, &names)
		buffer_printf(out, "  %s\n", *name);
	if (!sysfs_has_catalog(&host))
		return NULL;
	const struct pmu_catalog *catalog;
	TRY(sysfs_catalog(&host, NULL, NULL, &catalog));
	list_catalog_events(&host, catalog, out);
	list_metrics(&host, catalog, out);
	return NULL;
}
