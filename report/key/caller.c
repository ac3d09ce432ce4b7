#include "decode/process/site.h"
#include "report/key/key.h"

void fill_caller(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	site_vec callers = { 0 };
	for (size_t i = 0; i < slice->rows; i++) {
		resolve_callers(slice_resolver(slice), slice->batch, i, &callers);
		out.at[i * out.stride] = callers.len ? symbol_value(callers.at[0]) : VALUE_UNKNOWN;
	}
	vec_deinit(&callers);
}

static uint64_t name_chain(struct dataset *dataset, const site_vec *callers)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	vec_for_each(site, callers) {
		buffer_puts(&text, text.len ? " <- " : "");
		if (!put_symbol_name(dataset, symbol_value(*site), &text))
			buffer_puts(&text, "[unknown]");
	}
	return dataset_name_id(dataset, buffer_str(&text));
}

/* Chains are remembered as a tree, so that each is spelled out only once. */
void fill_callers(const struct key *key, struct slice *slice, struct key_out out)
{
	struct rowmap *tree =
		slice_memo(slice, key, 2, 1); /* parent + 1, function -> name's ID + 1 */
	site_vec callers = { 0 };
	for (size_t i = 0; i < slice->rows; i++) {
		resolve_callers(slice_resolver(slice), slice->batch, i, &callers);
		/* Code without frame pointers ends a chain with garbage. */
		while (callers.len && vec_last(&callers)->binary == SITE_NONE)
			callers.len--;
		uint64_t node = 0;
		vec_for_each(site, &callers)
			node = rowmap_intern(tree, (uint64_t[]){ node, symbol_value(*site) }) + 1;
		uint64_t *id = node ? rowmap_values(tree, node - 1) : NULL;
		if (id && !*id)
			*id = name_chain(slice->dataset, &callers) + 1;
		out.at[i * out.stride] = id ? *id - 1 : VALUE_UNKNOWN;
	}
	vec_deinit(&callers);
}
