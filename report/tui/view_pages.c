/* The pages of `advise`, `c2c` and `layout`, with links to the code.
 *
 * These views judge by all samples: one level's, or one of two threads', would mislead them. The
 * zoom only chooses which findings, lines and structs are shown. */
#include "base/human.h"
#include "report/analysis/advice/advice.h"
#include "report/tui/screen.h"

static bool has_label(const struct condition *condition, struct dataset *dataset,
		      const uint64_t *value)
{
	SCOPED(buffer_deinit) struct buffer label = { 0 };
	return key_put_label(condition->key, dataset, value, &label) &&
	       str_eq(buffer_str(&label), condition->name);
}

static bool are_same(const char *a, const char *b)
{
	return a && b && str_eq(a, b);
}

/* A finding names one instruction of a loop, and one of the functions that share a line. */
static struct error *find_touched(const struct findings *findings, const struct filter *zoom,
				  bool *touched)
{
	struct dataset *dataset = findings->dataset;
	SCOPED(result_release) struct result *result = NULL;
	TRY(aggregate(dataset,
		      &(struct query){ .keys = { &keys[KEY_SYMOFF], &keys[KEY_DATA] },
				       .key_count = 2,
				       .filter = zoom },
		      &result));
	for (size_t row = 0; row < result_rows(result); row++) {
		SCOPED(arena_deinit) struct arena arena = { 0 };
		const uint64_t *site = result_key(result, row, 0);
		uint64_t function = symbol_value(site_of_instruction(site));
		const char *symoff = key_keep_label(&keys[KEY_SYMOFF], dataset, site, &arena);
		const char *sym = key_keep_label(&keys[KEY_SYM], dataset, &function, &arena);
		const char *data = key_keep_label(&keys[KEY_DATA], dataset,
						  result_key(result, row, 1), &arena);
		vec_for_each(finding, &findings->list)
			touched[finding - findings->list.at] |=
				are_same(finding->symoff, symoff) ||
				(are_same(finding->data, data) &&
				 (are_same(finding->sym, sym) ||
				  finding->rule == false_sharing_id ||
				  finding->rule == true_sharing_id));
	}
	return NULL;
}

void screen_forget_advice(struct screen *screen)
{
	if (screen->advice)
		advice_deinit(screen->advice);
	free(screen->advice);
	screen->advice = NULL;
}

static struct error *make_advice(struct screen *screen)
{
	const struct app *app = screen->browser.app;
	screen->advice = xcalloc(1, sizeof(*screen->advice));
	struct error *err = advice_make(app->dataset, app->settings->percent_limit, screen->advice);
	if (err)
		screen_forget_advice(screen);
	return err;
}

static struct error *write_advice(struct screen *screen, const struct filter *zoom,
				  struct text_page *page)
{
	if (!screen->advice)
		TRY(make_advice(screen));
	const struct findings *findings = &screen->advice->findings;
	SCOPED(free_ptr) bool *touched = xcalloc(findings->list.len + 1, sizeof(*touched));
	if (zoom && findings->list.len)
		TRY(find_touched(findings, zoom, touched));
	struct document *document = &page->document;
	struct table *preface = document_add_table(document, NULL, NULL);
	view_put_advice(screen->browser.app, screen->advice, document);
	size_t index = 0, hidden = 0;
	vec_for_each(each, &document->tables) {
		struct table *entry = *each;
		if (entry->tone != TONE_ALERT || index == findings->list.len)
			continue;
		const char *symoff = findings->list.at[index].symoff;
		if (zoom && !touched[index]) {
			entry->title = NULL;
			entry->remarks.len = 0;
			hidden++;
		} else if (symoff) {
			vec_push(&page->links,
				 (struct link){ entry, WHOLE_TABLE,
						.condition = { &keys[KEY_SYMOFF], .test = has_label,
							       .name = symoff } });
		}
		index++;
	}
	if (hidden)
		table_add_remark(document, preface, "Not shown: %zu finding%s outside this zoom.",
				 hidden, plural(hidden));
	return NULL;
}

/* By the name that scripts know it by. */
static struct cell cell_named(const struct table *table, size_t row, const char *name)
{
	for (size_t i = 0; table->stored.len && i < table->columns.len; i++)
		if (are_same(table->columns.at[i].name, name))
			return table->stored.at[row * table->columns.len + i];
	return cell_unknown();
}

static void link_cache_line(struct text_page *page, const struct table *table, size_t row)
{
	struct cell line = cell_named(table, row, "line"),
		    offset = cell_named(table, row, "offset");
	if (line.kind != CELL_TEXT)
		return;
	bool is_part = offset.kind == CELL_INTEGER;
	uint64_t address = strtoull(line.text, NULL, 16) + (is_part ? offset.integer : 0);
	vec_push(&page->links,
		 (struct link){
			 table, row,
			 condition_of_value(&keys[is_part ? KEY_ADDR : KEY_DCACHELINE], &address),
			 .label = is_part ? arena_printf(&page->document.arena,
							 "offset %ju of line %s",
							 (uintmax_t)offset.integer, line.text)
					  : arena_printf(&page->document.arena, "line %s",
							 line.text) });
}

/* The condition's value has the field's offset and size. A flexible array has no size. */
static bool is_in_field(const struct condition *condition, struct dataset *dataset UNUSED,
			const uint64_t *value)
{
	if (*value == VALUE_UNKNOWN)
		return false;
	struct place place = place_of_value(value);
	return place.type && place.type->size == condition->param &&
	       are_same(place.type->name, condition->name) && place.offset >= condition->value[0] &&
	       (!condition->value[1] || place.offset - condition->value[0] < condition->value[1]);
}

static void link_field(struct text_page *page, const struct table *table, size_t row)
{
	struct cell samples = cell_named(table, row, "samples"),
		    type = cell_named(table, row, "type");
	struct cell field = cell_named(table, row, "field");
	if (samples.kind != CELL_INTEGER || !samples.integer || type.kind != CELL_TEXT ||
	    field.kind != CELL_TEXT)
		return;
	struct condition condition = { &place_key, .test = is_in_field, .name = type.text,
				       .param = cell_named(table, row, "type_size").integer,
				       .value = { cell_named(table, row, "offset").integer,
						  cell_named(table, row, "size").integer } };
	vec_push(&page->links, (struct link){ table, row, condition,
					      .label = arena_printf(&page->document.arena, "%s.%s",
								    type.text, field.text) });
}

struct error *write_view(struct screen *screen, struct text_page *page)
{
	struct browser *browser = &screen->browser;
	SCOPED(filter_deinit) struct filter filter = { 0 };
	size_t depth = page->ignores_zoom ? 0 : browser->panes.len - 1;
	browser_put_zoom(browser, depth, &filter);
	const struct filter *zoom = depth ? &filter : NULL;
	const char *noun = page->kind == PAGE_ADVICE ? "Findings"
			   : page->kind == PAGE_C2C  ? "Contended lines"
						     : "Structs";
	page->caption =
		arena_printf(&page->document.arena,
			     zoom ? "%s that this zoom touches; figures are of the whole run"
				  : "%s of the whole run",
			     noun);
	if (page->kind == PAGE_ADVICE)
		return write_advice(screen, zoom, page);
	struct settings settings = *browser->app->settings;
	struct app app = *browser->app;
	app.settings = &settings;
	/* top's command and -g are for its recorder. */
	settings.operands.len = 0;
	settings.calls = (struct call_style){ 0 };
	TRY((page->kind == PAGE_C2C ? view_c2c : view_layout)(&app, zoom, &page->document));
	vec_for_each(table, &page->document.tables)
		for (size_t row = 0; row < (*table)->rows; row++)
			(page->kind == PAGE_C2C ? link_cache_line : link_field)(page, *table, row);
	return NULL;
}
