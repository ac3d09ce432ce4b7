#include "report/key/caller.h"

/* What the numbers in a key's chains stand for. */
enum grain { BY_NAME, BY_FUNCTION, BY_CALL };

void find_callers(struct slice *slice, size_t row, site_vec *callers)
{
	resolve_callers(slice_resolver(slice), slice->batch, row, callers);
	/* Code without frame pointers ends a chain with garbage. */
	while (callers->len && vec_last(callers)->binary == SITE_NONE)
		callers->len--;
	if (slice->dataset->max_stack)
		callers->len = MIN(callers->len, slice->dataset->max_stack - 1);
}

void fill_caller(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	SCOPED(vec_release) site_vec callers = { 0 };
	for (size_t i = 0; i < slice->rows; i++) {
		find_callers(slice, i, &callers);
		out.at[i * out.stride] = callers.len ? symbol_value(callers.at[0]) : VALUE_UNKNOWN;
	}
}

static uint32_t name_of(struct dataset *dataset, struct site site)
{
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	return dataset_name_id(dataset, put_symbol_name(dataset, symbol_value(site), &name)
						? buffer_str(&name)
						: "[unknown]");
}

static inline uint32_t frame_of(struct dataset *dataset, struct rowmap *memo, enum grain grain,
				struct site site)
{
	site.vaddr = grain == BY_CALL ? site.vaddr : 0;
	size_t known = memo->len;
	size_t row = rowmap_intern_n(memo, (uint64_t[]){ variable_value(site), site.vaddr }, 2);
	if (row == known)
		*rowmap_values(memo, row) = grain == BY_NAME ? name_of(dataset, site)
							     : chains_frame(dataset->chains, site);
	return *rowmap_values(memo, row);
}

/* A chain of names has only the callers. */
static void fill_chains(const struct key *key, struct slice *slice, enum grain grain,
			struct key_out out)
{
	struct dataset *dataset = slice->dataset;
	struct rowmap *memo = slice_memo(slice, key, 2, 1);
	SCOPED(vec_release) site_vec callers = { 0 };
	SCOPED(vec_release) frame_vec frames = { 0 };
	for (size_t row = 0; row < slice->rows; row++) {
		find_callers(slice, row, &callers);
		frames.len = 0;
		for (size_t i = callers.len; i--;)
			vec_push(&frames, frame_of(dataset, memo, grain, callers.at[i]));
		if (grain != BY_NAME)
			vec_push(&frames, frame_of(dataset, memo, grain, slice_code(slice)[row]));
		out.at[row * out.stride] =
			frames.len ? chains_add(dataset->chains, frames.at, frames.len)
				   : VALUE_UNKNOWN;
	}
}

void fill_callers(const struct key *key, struct slice *slice, struct key_out out)
{
	fill_chains(key, slice, BY_NAME, out);
}

static void fill_stack(const struct key *key, struct slice *slice, struct key_out out)
{
	fill_chains(key, slice, key->param, out);
}

void label_callers(const struct key *key UNUSED, struct dataset *dataset, const uint64_t *value,
		   struct buffer *out)
{
	SCOPED(vec_release) frame_vec names = { 0 };
	chains_get(dataset->chains, *value, &names);
	for (size_t i = names.len; i--;) {
		buffer_puts(out, dataset_name(dataset, names.at[i]));
		buffer_puts(out, i ? " <- " : "");
	}
}

int compare_frames(struct dataset *dataset, uint32_t a, uint32_t b)
{
	struct site first = chains_site(dataset->chains, a),
		    second = chains_site(dataset->chains, b);
	return compare_symbol_values(dataset, variable_value(first), variable_value(second))
		       ?: COMPARE(first.vaddr, second.vaddr);
}

/* From the inner end. */
int compare_chains(const struct key *key, struct dataset *dataset, uint64_t a, uint64_t b)
{
	struct chains *chains = dataset->chains;
	size_t left[] = { chains_depth(chains, a), chains_depth(chains, b) };
	uint32_t hints[2] = { 0 };
	while (left[0] && left[1]) {
		uint32_t first = chains_at(chains, a, --left[0], &hints[0]);
		uint32_t second = chains_at(chains, b, --left[1], &hints[1]);
		if (first != second)
			return key->fill == fill_callers ? strcmp(dataset_name(dataset, first),
								  dataset_name(dataset, second))
							 : compare_frames(dataset, first, second);
	}
	return COMPARE(left[0], left[1]);
}

#define STACK .name = "stack", .needs = CODE_COLUMNS | BIT(COL_CHAIN), .fill = fill_stack

const struct key function_stack_key = { STACK, .param = BY_FUNCTION };
const struct key stack_key = { STACK, .param = BY_CALL, .compare = compare_chains };

void put_function_name(struct dataset *dataset, struct site site, struct buffer *out)
{
	if (put_symbol_name(dataset, symbol_value(site), out))
		return;
	const char *name =
		site.binary == SITE_NONE
			? "unknown"
			: path_base(binary_path(binary_set_get(dataset->binaries, site.binary)));
	buffer_printf(out, *name == '[' ? "%s" : "[%s]", name);
}

void put_function_or_address(struct dataset *dataset, struct site site, struct buffer *out)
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

bool key_needs_calls(const struct key *key)
{
	return key == &keys[KEY_SYMOFF] || key->fill == fill_srcline_place;
}

bool key_follows_frames(const struct key *key)
{
	return key == &keys[KEY_SYM] || key == &keys[KEY_DSO] || key == &keys[KEY_CALLER] ||
	       key == &keys[KEY_CALLERS] || key_needs_calls(key);
}

static uint64_t name_callers(struct dataset *dataset, const uint32_t *frames, size_t depth)
{
	SCOPED(vec_release) frame_vec names = { 0 };
	for (size_t i = 0; i < depth; i++)
		vec_push(&names, name_of(dataset, chains_site(dataset->chains, frames[i])));
	return depth ? chains_add(dataset->chains, names.at, depth) : VALUE_UNKNOWN;
}

void key_value_of_frames(const struct key *key, struct dataset *dataset, const uint32_t *frames,
			 size_t depth, uint64_t value[KEY_MOST_WORDS])
{
	struct site site = chains_site(dataset->chains, frames[depth - 1]);
	value[0] = VALUE_UNKNOWN;
	value[1] = 0;
	if (key == &keys[KEY_CALLERS])
		value[0] = name_callers(dataset, frames, depth - 1);
	else if (key == &keys[KEY_CALLER] && depth > 1)
		value[0] = symbol_value(chains_site(dataset->chains, frames[depth - 2]));
	else if (key == &keys[KEY_SYM])
		value[0] = symbol_value(site);
	else if (key == &keys[KEY_DSO] && site.binary != SITE_NONE)
		value[0] = site.binary;
	else if (key == &keys[KEY_SYMOFF])
		instruction_value(site, value);
	else if (key->fill == fill_srcline_place)
		value[0] = srcline_place_value(key, dataset, site);
}
