#include "report/view/first_screen.h"

enum { SCREEN_WIDTH = 110 };

struct query first_screen_query(void)
{
	return (struct query){
		.keys = { &keys[KEY_DSO], &keys[KEY_SYM], &keys[KEY_DATA], &own_field_key },
		.key_count = KEY_PARTS,
		.facets = { &keys[KEY_ACTIVITY], &keys[KEY_MEM] },
		.facet_count = 2,
		.times = true,
		.pools_events = true,
	};
}

struct first_screen first_screen_create(const struct app *app, const struct result *fine,
					struct document *document)
{
	document->width = SCREEN_WIDTH;
	return (struct first_screen){ app->dataset,
				      document,
				      fine,
				      .whole = result_coarsen(fine, 0, 0),
				      .functions = result_coarsen(fine, BY_DSO, 2),
				      .data = result_coarsen(fine, BY_OBJECT, 2),
				      .percent_limit = app->settings->percent_limit };
}

void first_screen_deinit(struct first_screen *screen)
{
	result_destroy(screen->whole);
	result_destroy(screen->functions);
	result_destroy(screen->data);
}

const char *first_screen_label(const struct first_screen *screen, const struct result *result,
			       size_t row, size_t key)
{
	return key_keep_label(result->query.keys[key], screen->dataset,
			      result_key(result, row, key), &screen->document->arena);
}

const char *first_screen_data_label(const struct first_screen *screen, size_t row)
{
	const char *object = first_screen_label(screen, screen->data, row, 0);
	const char *field = first_screen_label(screen, screen->data, row, 1);
	return object && field ? arena_printf(&screen->document->arena, "%s in %s", field, object)
			       : object;
}
