#include "report/help.h"

#include "report/export/export.h"
#include "report/query/field.h"
#include "report/views.h"

static void list_conditions(struct words *out)
{
	key_list(out);
	vec_for_each(key, &out->list)
		key->name = arena_printf(&out->arena, "%s=", key->name);
}

/* Without --cpuid, those that every CPU has: opening a trace could take too long for a Tab key. */
static void list_metrics(const void *so_far, struct words *out)
{
	const struct settings *settings = so_far;
	SCOPED(notes_deinit) struct notes notes = { 0 };
	SCOPED(pmu_catalog_deinit) struct pmu_catalog catalog = { 0 };
	error_free(pmu_catalog_load(&settings->catalog, NULL, NULL, &notes, &catalog));
	pmu_catalog_list_metrics(&catalog, true, out);
	words_add(out, "all", "every metric that can be computed");
}

static const struct vocabulary vocabularies[] = {
	{ NULL, view_list, .title = "Views" },
	{ "sort", key_list, .commas = true, .title = "Keys" },
	{ "fields", field_list, .commas = true, .title = "Fields" },
	{ "where", list_conditions, .commas = false },
	{ "level", filter_list_levels, .commas = true },
	{ "metric", .list_given = list_metrics, .commas = true },
	{ "to", export_list_formats, .title = "Formats of export" },
};

const struct usage memrep_usage = { "memrep", &settings_table, vocabularies,
				    ARRAY_LEN(vocabularies) };

void help_print(FILE *out)
{
	fputs("Usage: memrep [VIEW] [OPTION]...\n"
	      "Show which level of the memory hierarchy served a program's accesses.\n",
	      out);
	usage_print_tables(&memrep_usage, out);
}
