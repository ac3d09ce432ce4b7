#include "decode/binary/unwind_table.h"
#include "decode/name/symbol_name.h"
#include "report/key/key.h"

/* A symbol's value is its binary's ID and its index. With SITE_NONE for the index it stands for the
 * binary itself; this one stands for no binary either, where an address follows. */
#define BARE_ADDRESS (VALUE_UNKNOWN - 1)

uint64_t variable_value(struct site site)
{
	return (uint64_t)site.binary << 32 | site.symbol;
}

uint64_t symbol_value(struct site site)
{
	return site.symbol == SITE_NONE ? VALUE_UNKNOWN : variable_value(site);
}

uint64_t binary_value(uint64_t binary)
{
	return variable_value((struct site){ .binary = binary, .symbol = SITE_NONE });
}

static const struct site *sites_of(const struct key *key, struct slice *slice)
{
	return key->param == OF_CODE ? slice_code(slice) : slice_data(slice);
}

void fill_binary(const struct key *key, struct slice *slice, struct key_out out)
{
	const struct site *sites = sites_of(key, slice);
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] =
			sites[i].binary == SITE_NONE ? VALUE_UNKNOWN : sites[i].binary;
}

void label_binary(const struct key *key UNUSED, struct dataset *dataset, const uint64_t *value,
		  struct buffer *out)
{
	put_symbol_name(dataset, binary_value(*value), out);
}

void fill_symbol(const struct key *key, struct slice *slice, struct key_out out)
{
	const struct site *sites = sites_of(key, slice);
	for (size_t i = 0, rows = slice->rows; i < rows; i++)
		out.at[i * out.stride] = symbol_value(sites[i]);
}

void fill_variable(const struct key *key, struct slice *slice, struct key_out out)
{
	const struct site *sites = sites_of(key, slice);
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] = variable_value(sites[i]);
}

static const struct symbol *symbol_of(struct dataset *dataset, uint64_t value)
{
	return binary_symbol(binary_set_get(dataset->binaries, value >> 32), (uint32_t)value);
}

static bool has_symbol(uint64_t value)
{
	return (uint32_t)value != SITE_NONE;
}

bool put_symbol_name(struct dataset *dataset, uint64_t value, struct buffer *out)
{
	if (value >= BARE_ADDRESS)
		return false;
	if (has_symbol(value))
		symbol_put_name(binary_set_get(dataset->binaries, value >> 32),
				symbol_of(dataset, value), out);
	else
		buffer_puts(out,
			    path_base(binary_path(binary_set_get(dataset->binaries, value >> 32))));
	return true;
}

const char *raw_symbol_name(const struct key *key, struct dataset *dataset, uint64_t value)
{
	return key->label == label_symbol && value < BARE_ADDRESS && has_symbol(value)
		       ? symbol_of(dataset, value)->name
		       : NULL;
}

/* Within a binary, indices rise with addresses. */
int compare_symbol_values(struct dataset *dataset, uint64_t a, uint64_t b)
{
	if (a >> 32 == b >> 32 || a >= BARE_ADDRESS || b >= BARE_ADDRESS)
		return COMPARE(a, b);
	const struct binary *first = binary_set_get(dataset->binaries, a >> 32);
	const struct binary *second = binary_set_get(dataset->binaries, b >> 32);
	int order = strcmp(binary_path(first), binary_path(second));
	order = order ?: strcmp(binary_build_id(first), binary_build_id(second));
	return order ?: COMPARE(a, b);
}

void label_symbol(const struct key *key UNUSED, struct dataset *dataset, const uint64_t *value,
		  struct buffer *out)
{
	put_symbol_name(dataset, *value, out);
}

/* Without a symbol, code is known by its place in its binary, which is the same in every process,
 * and data by its address. */
void fill_symbol_offset(const struct key *key, struct slice *slice, struct key_out out)
{
	const struct site *sites = sites_of(key, slice);
	const uint64_t *raw = slice->batch->col[key->param == OF_CODE ? COL_IP : COL_ADDR];
	for (size_t i = 0; i < slice->rows; i++) {
		uint64_t *value = &out.at[i * out.stride];
		if (key->param == OF_DATA && !slice_address(slice, i)) {
			value[0] = VALUE_UNKNOWN;
			value[1] = 0;
		} else if (sites[i].symbol != SITE_NONE ||
			   (key->param == OF_CODE && sites[i].binary != SITE_NONE)) {
			value[0] = variable_value(sites[i]);
			value[1] = sites[i].vaddr;
		} else {
			bool known = raw && raw[i] && raw[i] != VALUE_UNKNOWN;
			value[0] = known ? BARE_ADDRESS : VALUE_UNKNOWN;
			value[1] = known ? raw[i] : 0;
		}
	}
}

void label_symbol_offset(const struct key *key UNUSED, struct dataset *dataset,
			 const uint64_t *value, struct buffer *out)
{
	uint64_t offset = value[1];
	if (put_symbol_name(dataset, value[0], out)) {
		buffer_putc(out, '+');
		if (has_symbol(value[0]))
			offset -= symbol_of(dataset, value[0])->vaddr;
	}
	buffer_put_hex(out, offset);
}

void instruction_value(struct site site, uint64_t *value)
{
	bool known = site.binary != SITE_NONE || (site.vaddr && site.vaddr != VALUE_UNKNOWN);
	value[0] = site.binary != SITE_NONE ? variable_value(site)
		   : known		    ? BARE_ADDRESS
					    : VALUE_UNKNOWN;
	value[1] = known ? site.vaddr : 0;
}

struct site site_of_instruction(const uint64_t *value)
{
	if (value[0] >= BARE_ADDRESS)
		return (struct site){ .binary = SITE_NONE, .symbol = SITE_NONE };
	return (struct site){ .binary = value[0] >> 32,
			      .symbol = (uint32_t)value[0],
			      .vaddr = value[1] };
}

void decode_function_of(struct dataset *dataset, const uint64_t *value, struct disassembly *out)
{
	struct site site = site_of_instruction(value);
	if (site.binary == SITE_NONE || disassembly_find(out, site.vaddr))
		return;
	struct binary *binary = binary_set_get(dataset->binaries, site.binary);
	error_free(disassemble(binary, site.symbol, site.vaddr, out));
}

uint64_t unnamed_function_end(struct dataset *dataset, const uint64_t *value)
{
	struct site site = site_of_instruction(value);
	if (site.binary == SITE_NONE)
		return UINT64_MAX;
	return unwind_table_end(binary_set_get(dataset->binaries, site.binary), site.vaddr);
}
