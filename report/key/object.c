#include <inttypes.h>

#include "decode/heap/range_name.h"
#include "decode/holder/data_name.h"
#include "decode/name/name_clash.h"
#include "decode/process/thread_stack.h"
#include "decode/type/type_set.h"
#include "report/key/key.h"

enum name_kind { NAME_OF_ALLOCATION, NAME_OF_HOLDER, NAME_OF_STACK, NAME_OF_RANGE, NAME_OF_SYMBOL };

/* Gives the dataset's ID for each thing's name. Runs of samples are often in the same thing. */
struct namer {
	struct slice *slice;
	enum name_kind of_blocks;
	struct rowmap *memo; /* kind, thing -> ID */
	struct {
		uint64_t thing, id;
		bool used;
	} last[NAME_OF_SYMBOL + 1];
};

static struct namer namer_for(const struct key *key, struct slice *slice)
{
	static const char owner;
	return (struct namer){ slice, key == &keys[KEY_DATA] ? NAME_OF_HOLDER : NAME_OF_ALLOCATION,
			       .memo = slice_memo(slice, &owner, 2, 1) };
}

/* Appends "file:line", if DWARF tells it. */
static void put_declaration(struct dataset *dataset, struct site variable, struct buffer *out)
{
	struct binary *binary = binary_set_get(dataset->binaries, variable.binary);
	if (!binary_status(binary).dwarf_path)
		return;
	struct srcline_frame frame = type_set_declaration(
		dataset->types, variable.binary, binary_symbol(binary, variable.symbol)->vaddr);
	if (!frame.file)
		return;
	name_clash_put_file(dataset->clashes, variable.binary, &frame, out);
	buffer_printf(out, ":%" PRIu64, frame.line);
}

/* Appends what sets a variable apart from the others of its name, if there are any. */
static void put_distinction(struct dataset *dataset, struct site variable, struct buffer *out)
{
	site_vec others = { 0 };
	name_clash_list_variables(dataset->clashes, variable.binary, variable.symbol, &others);
	SCOPED(buffer_deinit) struct buffer own = { 0 };
	SCOPED(buffer_deinit) struct buffer theirs = { 0 };
	if (others.len)
		put_declaration(dataset, variable, &own);
	for (size_t i = 0; own.len && i < others.len; i++) {
		theirs.len = 0;
		put_declaration(dataset, others.at[i], &theirs);
		if (str_eq(buffer_str(&own), buffer_str(&theirs)))
			own.len = 0;
	}
	struct binary *binary = binary_set_get(dataset->binaries, variable.binary);
	if (own.len)
		buffer_printf(out, " (%s)", buffer_str(&own));
	else if (others.len)
		buffer_printf(out, " (%s+0x%" PRIx64 ")", path_base(binary_path(binary)),
			      binary_symbol(binary, variable.symbol)->vaddr);
	vec_deinit(&others);
}

static void put_mapping(struct dataset *dataset, uint32_t binary, struct buffer *out)
{
	const char *path = binary_path(binary_set_get(dataset->binaries, binary)),
		   *end = path_base(path);
	for (uint32_t id = 0; id < binary_set_count(dataset->binaries); id++) {
		const struct binary *other = binary_set_get(dataset->binaries, id);
		if (binary_kind(other) == BINARY_FILE &&
		    str_eq(path_base(binary_path(other)), path_base(path)))
			end = MIN(end, path_end_unlike(path, binary_path(other)));
	}
	buffer_puts(out, end);
}

/* Takes a value of `var`. */
static void put_variable_or_mapping(struct dataset *dataset, uint64_t value, struct buffer *out)
{
	struct site site = site_of_instruction((uint64_t[]){ value, 0 });
	if (site.binary == SITE_NONE)
		return;
	if (site.symbol == SITE_NONE) {
		put_mapping(dataset, site.binary, out);
		return;
	}
	put_symbol_name(dataset, value, out);
	put_distinction(dataset, site, out);
}

static uint64_t spell(struct slice *slice, enum name_kind kind, uint64_t thing)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	if (kind == NAME_OF_ALLOCATION)
		buffer_puts(&text, heap_site_label(slice_objects(slice)->sites, thing) ?: "");
	else if (kind == NAME_OF_HOLDER)
		buffer_puts(&text,
			    data_name_label(dataset_data_names(slice->dataset, slice->input), thing)
				    ?: "");
	else if (kind == NAME_OF_SYMBOL)
		put_variable_or_mapping(slice->dataset, thing, &text);
	else if (kind == NAME_OF_RANGE)
		buffer_puts(&text, (const char *)(uintptr_t)thing);
	else if (thing == VALUE_UNKNOWN)
		buffer_puts(&text, "[stack of a thread]");
	else
		buffer_printf(&text, "[stack of %" PRIu64 "]", thing);
	return text.len ? dataset_name_id(slice->dataset, buffer_str(&text)) : VALUE_UNKNOWN;
}

static inline uint64_t name_of(struct namer *namer, enum name_kind kind, uint64_t thing)
{
	if (namer->last[kind].used && namer->last[kind].thing == thing)
		return namer->last[kind].id;
	size_t known = namer->memo->len;
	size_t row = rowmap_intern_n(namer->memo, (uint64_t[]){ kind, thing }, 2);
	if (row == known)
		*rowmap_values(namer->memo, row) = spell(namer->slice, kind, thing);
	namer->last[kind].used = true;
	namer->last[kind].thing = thing;
	return namer->last[kind].id = *rowmap_values(namer->memo, row);
}

static uint64_t site_of(struct namer *namer, const struct heap_block *block)
{
	return block->size ? name_of(namer, namer->of_blocks, block->stack_id) : VALUE_UNKNOWN;
}

void fill_alloc(const struct key *key, struct slice *slice, struct key_out out)
{
	if (!slice->input->trace->allocation_parts)
		notes_add(slice->dataset->notes,
			  "no allocations were recorded in %s: to get them, record with 'memrec "
			  "--heap'",
			  slice->input->trace->path);
	const struct heap_block *blocks = slice_blocks(slice);
	struct namer namer = namer_for(key, slice);
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] = site_of(&namer, &blocks[i]);
}

/* The answers of thread_stacks_find(), by the high bits of an address. */
enum { STACK_SLOTS = 64, STACK_SHIFT = 23 };

struct stack_slot {
	struct extent valid;
	uint64_t pid, tid;
};

static uint64_t stack_owner(const struct thread_stacks *stacks, struct stack_slot *slots,
			    const struct batch *batch, size_t row)
{
	uint64_t pid = batch_value(batch, COL_PID, row, VALUE_UNKNOWN);
	uint64_t time = batch_value(batch, COL_TIME, row, VALUE_UNKNOWN);
	uint64_t addr = batch_value(batch, COL_ADDR, row, VALUE_UNKNOWN);
	struct stack_slot *slot = &slots[(addr >> STACK_SHIFT) % STACK_SLOTS];
	if (slot->pid != pid || !span_has(slot->valid.addr, addr) ||
	    !span_has(slot->valid.time, time)) {
		*slot = (struct stack_slot){ .valid = EXTENT_ALL, .pid = pid };
		slot->tid = thread_stacks_find(stacks, pid, time, addr, &slot->valid);
	}
	return slot->tid;
}

/* What the program itself calls the row's address. */
static uint64_t given_name(struct namer *namer, const struct range_names *names, size_t row)
{
	const struct batch *batch = namer->slice->batch;
	const struct range_name *given =
		range_names_find(names, batch_value(batch, COL_PID, row, VALUE_UNKNOWN),
				 batch_value(batch, COL_TIME, row, VALUE_UNKNOWN),
				 batch_value(batch, COL_ADDR, row, VALUE_UNKNOWN));
	return given ? name_of(namer, NAME_OF_RANGE, (uintptr_t)given->name) : VALUE_UNKNOWN;
}

void fill_object(const struct key *key, struct slice *slice, struct key_out out)
{
	const struct site *sites = slice_data(slice);
	const struct heap_block *blocks =
		slice->input->trace->allocation_parts ? slice_blocks(slice) : NULL;
	const struct thread_stacks *stacks = slice_objects(slice)->stacks;
	const struct range_names *names = slice_objects(slice)->ranges;
	struct stack_slot slots[STACK_SLOTS] = { 0 };
	struct namer namer = namer_for(key, slice);
	uint32_t mapped = SITE_NONE;
	bool managed = false;
	for (size_t i = 0; i < slice->rows; i++) {
		uint64_t name = names ? given_name(&namer, names, i) : VALUE_UNKNOWN;
		if (sites[i].binary != mapped) {
			mapped = sites[i].binary;
			managed = mapped != SITE_NONE && binary_is_managed_heap(binary_set_get(
								 slice->dataset->binaries, mapped));
		}
		/* The call that mapped a managed heap says less than its name. */
		if (name == VALUE_UNKNOWN && ((sites[i].symbol == SITE_NONE && !managed) ||
					      (blocks && blocks[i].kind >= ALLOCATION_CARVED))) {
			if (blocks)
				name = site_of(&namer, &blocks[i]);
			uint64_t tid = stacks && name == VALUE_UNKNOWN
					       ? stack_owner(stacks, slots, slice->batch, i)
					       : 0;
			if (tid)
				name = name_of(&namer, NAME_OF_STACK, tid);
		}
		if (name == VALUE_UNKNOWN)
			name = name_of(&namer, NAME_OF_SYMBOL, variable_value(sites[i]));
		out.at[i * out.stride] = name;
	}
}

const char *object_of_data(struct dataset *dataset, const char *data)
{
	vec_for_each(input, &dataset->inputs) {
		const char *site =
			data && input->trace->allocation_parts
				? data_name_site(dataset_data_names(dataset, input), data)
				: NULL;
		if (site)
			return site;
	}
	return data;
}
