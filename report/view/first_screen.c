#include "report/view/first_screen.h"

#include <math.h>

enum { SCREEN_WIDTH = 110, ROOM_FOR_TWO_NAMES = 30 };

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

struct data_label first_screen_data_label(const struct first_screen *screen, size_t row)
{
	struct arena *arena = &screen->document->arena;
	const char *object = first_screen_label(screen, screen->data, row, 0);
	const char *field = first_screen_label(screen, screen->data, row, 1);
	if (!object || !field)
		return (struct data_label){ .first = object };
	if (strlen(field) + strlen(object) <= ROOM_FOR_TWO_NAMES)
		return (struct data_label){ .first = arena_printf(arena, "%s in %s", field,
								  object) };
	/* A block without a name goes by its type, which the field has just given. */
	const char *site = strstr(object, " (");
	size_t name = site ? site - object : 0;
	if (name && strncmp(field, object, name) == 0 && (field[name] == '.' || !field[name]))
		return (struct data_label){ field, arena_printf(arena, " %s", site) };
	return (struct data_label){ field, arena_printf(arena, "  in %s", object) };
}

void first_screen_finish_label(const struct first_screen *screen, struct table *table,
			       struct data_label label)
{
	if (!label.second)
		return;
	SCOPED(free_ptr) struct cell *cells = xcalloc(table->columns.len, sizeof(*cells));
	for (size_t i = 0; i < table->columns.len; i++)
		cells[i] = cell_text(i + 2 == table->columns.len ? label.second : "");
	table_add_row(screen->document, table, cells);
}

/* In percent of a phase. */
enum { ALONE_FROM = 60, LEAST_SECOND = 10, LEAST_DATA = 5 };

static const char *describe_leaders(const struct phase *phase, enum trait trait,
				    struct arena *arena)
{
	const struct leader *first = phase->leaders[trait], *second = first + 1;
	if (!first->name || (trait == TRAIT_DATA && first->share < LEAST_DATA))
		return NULL;
	const char *text = arena_printf(arena, "%.0f%% %s", first->share, first->name);
	return trait == TRAIT_FUNCTION && first->share < ALONE_FROM && second->name &&
			       second->share >= LEAST_SECOND &&
			       strlen(first->name) + strlen(second->name) <= ROOM_FOR_TWO_NAMES
		       ? arena_printf(arena, "%s, %.0f%% %s", text, second->share, second->name)
		       : text;
}

static const char *spell_span(const struct phases *phases, const struct phase *phase,
			      struct arena *arena)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	put_seconds(phase->start, phases->decimals, &text);
	buffer_puts(&text, "s,");
	put_seconds(phase->stop, phases->decimals, &text);
	buffer_putc(&text, 's');
	return arena_strdup(arena, buffer_str(&text));
}

static void add_phase_columns(const struct phases *phases, struct table *table, struct arena *arena)
{
	static const char *const names[FEATURES] = { "function", "data", "behaviour" };
	static const char *const headings[FEATURES] = { "Mostly in", "Data", "Spent on" };
	table_add_column(table, "start", NULL, COLUMN_REAL);
	table_add_column(table, "stop", NULL, COLUMN_REAL);
	table_add_column(table, "time", NULL, COLUMN_TEXT);
	table_add_column(table, "share", "Share", COLUMN_SHARE);
	table->kept_whole = BIT(table->columns.len);
	table_add_column(table, NULL, "When", COLUMN_TEXT);
	for (enum trait trait = 0; (int)trait < FEATURES; trait++) {
		bool known = false;
		for (size_t i = 0; i < phases->count; i++)
			known |= describe_leaders(&phases->at[i], trait, arena) != NULL;
		table_add_column(table, names[trait], NULL, COLUMN_TEXT);
		table_add_column(table, arena_printf(arena, "%s_share", names[trait]), NULL,
				 COLUMN_SHARE);
		table_add_column(table, NULL, known ? headings[trait] : NULL, COLUMN_TEXT);
	}
}

static void add_phase(const struct phases *phases, const struct phase *phase, struct table *table,
		      struct document *document)
{
	enum { LEADING = 5 };
	struct arena *arena = &document->arena;
	const char *span = spell_span(phases, phase, arena);
	struct cell cells[LEADING + 3 * FEATURES] = {
		cell_number((double)phase->start / 1e9), cell_number((double)phase->stop / 1e9),
		cell_text(span), cell_number(phase->share),
		cell_text(arena_printf(arena, "--time %s", span))
	};
	struct cell *cell = cells + LEADING;
	for (enum trait trait = 0; (int)trait < FEATURES; trait++) {
		const struct leader *leader = phase->leaders[trait];
		*cell++ = cell_text(leader->name);
		*cell++ = cell_number(leader->name ? leader->share : NAN);
		*cell++ = cell_text(describe_leaders(phase, trait, arena) ?: "-");
	}
	table_add_row(document, table, cells);
}

void first_screen_add_phases(struct phase_finder *finder, size_t event, struct document *document)
{
	struct phases phases;
	phases_find(finder, event, &document->arena, &phases);
	struct table *table = document_add_table(
		document, "phases",
		phases.count
			? arena_printf(&document->arena, "The run has %zu phases%s", phases.count,
				       phases.is_simulated
					       ? ", in seconds of the simulator's slower run"
					       : "")
			: NULL);
	if (phases.rounds)
		table_add_remark(
			document, table,
			"The run repeats itself about %zu times: --sort=time,sym shows how.",
			phases.rounds);
	if (phases.count)
		add_phase_columns(&phases, table, &document->arena);
	for (size_t i = 0; i < phases.count; i++)
		add_phase(&phases, &phases.at[i], table, document);
}
