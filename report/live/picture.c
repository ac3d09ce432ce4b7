#include "report/live/picture.h"

#include "decode/name/name_clash.h"
#include "decode/type/type_set.h"
#include "report/live/window.h"
#include "report/query/join.h"

enum { SPARE_BINARIES = 64 };

static struct symbol_cache *cache_create(struct picture_source *source)
{
	struct binary_search search = source->settings->dataset.search;
	search.stand_in = held_files_stand_in;
	search.context = &source->held;
	struct symbol_cache *cache = xcalloc(1, sizeof(*cache));
	cache->binaries = binary_set_create(&search, &cache->notes);
	binary_set_follow(cache->binaries);
	cache->types = type_set_create(cache->binaries, &cache->notes);
	cache->clashes = name_clashes_create(cache->binaries);
	cache->users = 1;
	return cache;
}

static void cache_release(struct symbol_cache *cache)
{
	if (!cache || --cache->users)
		return;
	type_set_destroy(cache->types);
	name_clashes_destroy(cache->clashes);
	binary_set_destroy(cache->binaries);
	notes_deinit(&cache->notes);
	free(cache);
}

void picture_source_deinit(struct picture_source *source)
{
	cache_release(source->cache);
	held_files_deinit(&source->held);
}

struct error *picture_create(struct picture_source *source, struct window *window, const char *name,
			     struct picture **out)
{
	struct picture *picture = *out = xcalloc(1, sizeof(*picture));
	picture->app = (struct app){ .settings = source->settings, .notes = &picture->notes };
	picture->is_excerpt = window->has_slid;
	TRY(window_open(window, name, &picture->notes, &picture->trace));
	const struct sideband *sideband = &picture->trace->sideband;
	/* A set takes saved names only before it has read the files' own. */
	source->cache_is_stale |= sideband->segments.len || sideband->symbols.len;
	if (!source->settings->dataset.search.symfs)
		source->cache_is_stale |= held_files_update(&source->held, sideband);
	return NULL;
}

void picture_attach(struct picture *picture, struct picture_source *source)
{
	struct symbol_cache *cache = source->cache;
	if (!cache || source->cache_is_stale ||
	    binary_set_count(cache->binaries) > cache->most_binaries) {
		cache_release(cache);
		cache = source->cache = cache_create(source);
		source->cache_is_stale = false;
	}
	picture->cache = cache;
	cache->users++;
	struct dataset lender = { .binaries = cache->binaries,
				  .types = cache->types,
				  .clashes = cache->clashes };
	picture->app.dataset =
		dataset_of_trace(picture->trace, picture->is_excerpt, &source->settings->dataset,
				 &picture->notes, &lender);
	picture->trace = NULL;
	if (!cache->most_binaries)
		cache->most_binaries = 2 * binary_set_count(cache->binaries) + SPARE_BINARIES;
}

struct error *picture_prepare(struct picture *picture)
{
	struct app *app = &picture->app;
	TRY(filter_parse(&app->settings->filter, &app->filter));
	TRY(join_time(app->dataset));
	return filter_attach(&app->settings->filter, &app->filter, app->dataset);
}

void picture_destroy(struct picture *picture)
{
	if (!picture)
		return;
	trace_close(picture->trace);
	app_close(&picture->app);
	cache_release(picture->cache);
	notes_deinit(&picture->notes);
	free(picture);
}

void picture_tidy(struct picture *picture)
{
	binary_set_drop_outdated(picture->cache->binaries);
}
