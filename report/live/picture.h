/* A window's samples at one moment, as a dataset that views can ask.
 *
 * Successive pictures share their binaries, so symbols and DWARF are read once. Binaries come and
 * go with their processes, so once there are twice as many as at first, the set starts afresh.
 *
 * Taking or destroying a picture changes what they share. No other may be in use meanwhile. */
#pragma once

#include "report/app/app.h"
#include "report/live/held_files.h"

struct symbol_cache {
	struct binary_set *binaries;
	struct type_set *types;
	struct name_clashes *clashes;
	struct notes notes;
	size_t most_binaries, users;
};

struct picture {
	struct app app;
	struct notes notes;
	struct symbol_cache *cache;
	struct trace *trace; /* until it is the dataset's */
	bool is_excerpt;
};

/* What lasts from one picture to the next. Starts as zeros, but for the settings. */
struct picture_source {
	const struct settings *settings;
	struct held_files held;
	struct symbol_cache *cache;
	bool cache_is_stale;
};

void picture_source_deinit(struct picture_source *source);

/* A picture is made in three steps, of which only the second needs the others to rest. It is
 * destroyed whether or not one fails. */
struct window;
struct error *picture_create(struct picture_source *source, struct window *window, const char *name,
			     struct picture **out);
void picture_attach(struct picture *picture, struct picture_source *source);
struct error *picture_prepare(struct picture *picture);
void picture_destroy(struct picture *picture);
/* Frees what only earlier pictures needed. Call it once they are destroyed. */
void picture_tidy(struct picture *picture);
