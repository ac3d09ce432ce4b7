#include "decode/name/heap_wrapper.h"
#include "decode/type/type_set.h"
#include "report/key/key.h"

/* What one thread remembers, so that a sample costs no lock and no string. */
struct typer {
	const struct key *key;
	struct slice *slice;
	struct rowmap *variables, *instructions, *names, *binaries;
};

static void pack(struct place place, uint64_t *words)
{
	words[0] = (uintptr_t)place.type;
	words[1] = place.offset;
}

struct place place_of_value(const uint64_t *value)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr): values are integers
	const struct type *type = (const struct type *)(uintptr_t)value[0];
	return value[0] == VALUE_UNKNOWN ? (struct place){ 0 } : (struct place){ type, value[1] };
}

const struct key own_field_key = { .name = "field",
				   .needs = TYPE_COLUMNS,
				   .two_words = true,
				   .param = TYPE_PART_OWN_FIELD,
				   .fill = fill_type,
				   .label = label_name };

const struct key place_key = { .name = "type",
			       .needs = TYPE_COLUMNS,
			       .two_words = true,
			       .param = TYPE_PART_PLACE,
			       .fill = fill_type };

static bool is_wanted(const struct typer *typer, uint32_t id)
{
	if (!typer->binaries)
		return true;
	if (id == SITE_NONE)
		return false;
	size_t known = typer->binaries->len;
	size_t row = rowmap_intern_n(typer->binaries, &(uint64_t){ id }, 1);
	if (row == known) {
		struct binary *binary = binary_set_get(typer->slice->dataset->binaries, id);
		*rowmap_values(typer->binaries, row) =
			!wrapper_binary(binary_path(binary)) && binary_status(binary).dwarf_path;
	}
	return *rowmap_values(typer->binaries, row);
}

static struct place place_by_address(const struct typer *typer, struct site data)
{
	enum { START = 2, SIZE };
	if (data.symbol == SITE_NONE || !is_wanted(typer, data.binary))
		return (struct place){ 0 };
	struct dataset *dataset = typer->slice->dataset;
	size_t known = typer->variables->len;
	size_t row = rowmap_intern_n(typer->variables, (uint64_t[]){ symbol_value(data) }, 1);
	uint64_t *variable = rowmap_values(typer->variables, row);
	if (row == known) {
		variable[START] =
			binary_symbol(binary_set_get(dataset->binaries, data.binary), data.symbol)
				->vaddr;
		pack(type_set_static(dataset->types, data.binary, variable[START], &variable[SIZE]),
		     variable);
	}
	struct place place = place_of_value(variable);
	uint64_t offset = data.vaddr - variable[START];
	return place.type && offset < variable[SIZE]
		       ? place_unwrap(
				 place_fold((struct place){ place.type, place.offset + offset }))
		       : (struct place){ 0 };
}

static struct rowmap *variables_memo(struct slice *slice)
{
	static const char owner;
	return slice_memo(slice, &owner, 1, 4);
}

struct place place_of_variable(struct slice *slice, struct site data)
{
	return place_by_address(
		&(struct typer){ .slice = slice, .variables = variables_memo(slice) }, data);
}

static struct place place_by_instruction(const struct typer *typer, struct site code)
{
	if (!is_wanted(typer, code.binary))
		return (struct place){ 0 };
	size_t known = typer->instructions->len;
	size_t row =
		rowmap_intern_n(typer->instructions, (uint64_t[]){ code.binary, code.vaddr }, 2);
	if (row == known) {
		struct place place = type_set_accessed(typer->slice->dataset->types, code);
		pack(place.type ? place_unwrap(place_fold(place)) : place,
		     rowmap_values(typer->instructions, row));
	}
	return place_of_value(rowmap_values(typer->instructions, row));
}

static uint64_t name_of(const struct typer *typer, struct place place)
{
	bool is_field = typer->key->param != TYPE_PART_NAME;
	size_t known = typer->names->len;
	size_t row = rowmap_intern_n(
		typer->names, (uint64_t[]){ (uintptr_t)place.type, is_field ? place.offset : 0 },
		2);
	if (row == known) {
		SCOPED(buffer_deinit) struct buffer field = { 0 };
		*rowmap_values(typer->names, row) =
			is_field && !place_put_field(place, &field)
				? VALUE_UNKNOWN
				: dataset_name_id(typer->slice->dataset,
						  is_field ? buffer_str(&field) : place.type->name);
	}
	return *rowmap_values(typer->names, row);
}

void fill_type(const struct key *key, struct slice *slice, struct key_out out)
{
	static const char instructions, binaries; /* owners of memos that these keys share */
	bool own_only = key->param == TYPE_PART_OWN_FIELD;
	struct typer typer = { key,
			       slice,
			       variables_memo(slice),
			       slice_memo(slice, &instructions, 2, 2),
			       slice_memo(slice, key, 2, 1),
			       own_only ? slice_memo(slice, &binaries, 1, 1) : NULL };
	const struct site *data = slice_data(slice);
	const struct site *code = slice->batch->col[COL_ADDR] ? slice_code(slice) : NULL;
	uint32_t unexplained[SCAN_ROWS];
	bool skid = false;
	for (size_t i = 0; i < slice->rows; i++) {
		uint64_t *value = &out.at[i * out.stride];
		uint64_t addr = batch_value(slice->batch, COL_ADDR, i, 0);
		struct place place = slice_address(slice, i) ? place_by_address(&typer, data[i])
							     : (struct place){ 0 };
		bool exact = code && slice_ip_is_exact(slice, i);
		/* A pool's declared type says nothing of what it has handed out. */
		if (place.type && slice_is_in_pool(slice, i))
			place.type = NULL;
		if (!place.type && addr && addr != VALUE_UNKNOWN) {
			if (exact)
				place = place_by_instruction(&typer, code[i]);
			skid |= !exact;
		}
		unexplained[i] = place.type		       ? SITE_NONE
				 : data[i].symbol != SITE_NONE ? data[i].binary
				 : exact		       ? code[i].binary
							       : SITE_NONE;
		if (key->param == TYPE_PART_PLACE)
			pack(place, value);
		if (!place.type)
			*value = VALUE_UNKNOWN;
		else if (key->param == TYPE_PART_SIZE)
			*value = place.type->size;
		else if (key->param != TYPE_PART_PLACE)
			*value = name_of(&typer, place);
		/* C lets each file have its own struct of a name. */
		if (key->two_words && key->param != TYPE_PART_PLACE)
			value[1] = *value == VALUE_UNKNOWN || !place.type ? 0 : place.type->shape;
	}
	if (own_only)
		return;
	slice_count_unexplained(slice, unexplained);
	if (skid)
		notes_add(slice->dataset->notes,
			  "only globals have types in the samples of %s that do not tell the exact "
			  "instruction",
			  slice->dataset->events.at[slice->event].name);
}
