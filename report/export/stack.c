#include "report/export/stack.h"

static uint64_t name_stack(struct dataset *dataset, const site_vec *sites)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	vec_for_each(site, sites) {
		const uint64_t words[] = { site->binary, site->symbol, site->vaddr };
		for (size_t i = 0; i < ARRAY_LEN(words); i++) {
			buffer_putc(&text, ' ');
			buffer_put_hex(&text, words[i]);
		}
	}
	return dataset_name_id(dataset, buffer_str(&text));
}

void stack_sites(struct dataset *dataset, uint64_t value, site_vec *sites)
{
	sites->len = 0;
	for (char *text = (char *)dataset_name(dataset, value); *text;) {
		struct site site;
		site.binary = strtoull(text, &text, 16);
		site.symbol = strtoull(text, &text, 16);
		site.vaddr = strtoull(text, &text, 16);
		vec_push(sites, site);
	}
}

static void find_sites(struct slice *slice, size_t row, struct site sampled, site_vec *sites)
{
	sites->len = 0;
	if (slice->batch->col[COL_CHAIN])
		resolve_callers(slice_resolver(slice), slice->batch, row, sites);
	/* As for the key `callers`: what lies in no mapping at the far end is no caller. */
	while (sites->len && vec_last(sites)->binary == SITE_NONE)
		sites->len--;
	vec_reserve(sites, 1);
	memmove(sites->at + 1, sites->at, sites->len++ * sizeof(*sites->at));
	sites->at[0] = sampled;
}

static void fill_stack(const struct key *key, struct slice *slice, struct key_out out)
{
	/* The previous frame's row + 1 and a site -> the name's ID + 1, if a stack ends there. */
	struct rowmap *tree = slice_memo(slice, key, 3, 1);
	const struct site *sampled = slice_code(slice);
	site_vec sites = { 0 };
	for (size_t row = 0; row < slice->rows; row++) {
		find_sites(slice, row, sampled[row], &sites);
		uint64_t node = 0;
		vec_for_each(site, &sites)
			node = 1 + rowmap_intern_n(
					   tree,
					   (uint64_t[]){ node, variable_value(*site), site->vaddr },
					   3);
		uint64_t *name = rowmap_values(tree, node - 1);
		if (!*name)
			*name = 1 + name_stack(slice->dataset, &sites);
		out.at[row * out.stride] = *name - 1;
	}
	vec_deinit(&sites);
}

const struct key stack_key = { .name = "stack",
			       .needs = CODE_COLUMNS | BIT(COL_CHAIN),
			       .fill = fill_stack,
			       .label = label_name };

void stack_put_function(struct dataset *dataset, struct site site, struct buffer *out)
{
	if (put_symbol_name(dataset, symbol_value(site), out))
		return;
	if (site.binary != SITE_NONE) {
		put_symbol_name(dataset, binary_value(site.binary), out);
		buffer_putc(out, '+');
	}
	if (site.binary != SITE_NONE || (site.vaddr && site.vaddr != VALUE_UNKNOWN))
		buffer_put_hex(out, site.vaddr);
	else
		buffer_puts(out, "[unknown]");
}
