#include "report/provenance/model_text.h"

#include "base/buffer.h"
#include "base/parse.h"

/* What follows "NAME=" in the setting, or NULL if it is another. */
static const char *value_of(const char *setting, const char *name)
{
	return str_starts(setting, name) && setting[strlen(name)] == '='
		       ? setting + strlen(name) + 1
		       : NULL;
}

uint64_t model_cache_size(const char *model, const char *cache)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec parts = { 0 };
	parse_split(model, ",:", &arena, &parts);
	uint64_t size = 0;
	vec_for_each(part, &parts)
		if (value_of(*part, cache) && parse_size(value_of(*part, cache), &size))
			return size;
	return 0;
}

const char *model_summary(const char *model, struct arena *arena)
{
	static const struct {
		const char *name, *usual;
	} chosen[] = { { "l1", "" },	 { "l2", "" },	   { "l3", "" },
		       { "line", "64" }, { "page", "4K" }, { "prefetch", "on" },
		       { "nodes", "1" }, { "mhz", "" },	   { "thp", "madvise" } };
	SCOPED(str_vec_deinit) str_vec settings = { 0 };
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	parse_split(model, ",", arena, &settings);
	size_t shown = 0;
	vec_for_each(setting, &settings) {
		for (size_t i = 0; i < ARRAY_LEN(chosen); i++) {
			const char *value = value_of(*setting, chosen[i].name);
			if (value && !str_eq(value, chosen[i].usual))
				buffer_printf(&text, "%s%s", shown++ ? "," : "", *setting);
		}
	}
	return shown && shown < settings.len
		       ? arena_printf(arena, "%s ('memrep info' has the rest)", buffer_str(&text))
		       : model;
}
