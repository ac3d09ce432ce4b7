#include "report/view/view.h"

#include "report/provenance/provenance.h"

struct error *view_run(const struct view *view, struct app *app)
{
	SCOPED(document_deinit) struct document document = { 0 };
	TRY(view->run(app, &document));
	return document.facts.len ? app_show(app, &document) : NULL;
}

static void release_result(void *result)
{
	result_destroy(result);
}

struct error *view_query(struct app *app, const struct query *query, struct document *document,
			 const struct result **out)
{
	TRY(app_open(app));
	struct result *result;
	TRY(aggregate(app->dataset, query, &result));
	document_own(document, release_result, result);
	*out = result;
	return provenance_describe(app, result, document);
}
