/* How much a sample tells of the structs that it is not known to be in. */
#include "decode/name/heap_wrapper.h"
#include "report/key/key.h"

struct judge {
	struct slice *slice;
	struct rowmap *binaries, *instructions;
};

enum role { ROLE_KNOWN = 1, ROLE_RUNTIME = 2, ROLE_LOADER = 4, ROLE_IMAGE = 8, ROLE_STACK = 16 };

static uint64_t roles_of(struct judge *judge, uint32_t id)
{
	if (id == SITE_NONE)
		return 0;
	uint64_t *roles = rowmap_at(judge->binaries, &(uint64_t){ id });
	if (*roles)
		return *roles;
	const struct binary *binary = binary_set_get(judge->slice->dataset->binaries, id);
	const char *path = binary_path(binary);
	bool runtime = wrapper_binary(path) || binary_kind(binary) == BINARY_KERNEL;
	return *roles = ROLE_KNOWN | (runtime ? ROLE_RUNTIME : 0) |
			(runtime && str_starts(path_base(path), "ld") ? ROLE_LOADER : 0) |
			(binary_segments(binary)->list.len ? ROLE_IMAGE : 0) |
			(str_eq(path, "[stack]") ? ROLE_STACK : 0);
}

/* Whether the instruction stays in its function's own frame, as a spill or a call does. */
static bool keeps_to_frame(struct judge *judge, struct site code)
{
	size_t known = judge->instructions->len;
	uint64_t *answer = rowmap_at(judge->instructions, (uint64_t[]){ code.binary, code.vaddr });
	if (judge->instructions->len == known)
		return *answer;
	struct binary *binary = binary_set_get(judge->slice->dataset->binaries, code.binary);
	const struct instruction_set *set = binary_instruction_set(binary);
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	/* The last instructions of a segment have fewer bytes behind them. */
	size_t size = set && set->decode && binary_status(binary).path ? set->longest : 0;
	while (size && !binary_read(binary, code.vaddr, size, &bytes))
		size--;
	struct insn instruction = { .vaddr = code.vaddr };
	if (!size || !set->decode(bytes.data, size, &instruction))
		return false;
	const struct operand *operand = insn_memory(&instruction);
	/* A call through the GOT has that for its operand, and touches the stack too. */
	if (operand && operand->base != REGISTER_PC)
		*answer = operand->base == set->stack_pointer;
	else
		*answer = instruction.kind == INSN_CALL ||
			  instruction.writes & BIT(set->stack_pointer);
	return *answer;
}

static bool is_incidental(struct judge *judge, size_t row)
{
	struct slice *slice = judge->slice;
	struct site code = slice_code(slice)[row], data = slice_data(slice)[row];
	uint64_t of_code = roles_of(judge, code.binary), of_data = roles_of(judge, data.binary);
	if (of_code & ROLE_LOADER || of_data & ROLE_RUNTIME)
		return true;
	if (data.symbol != SITE_NONE)
		return false;
	if (of_data & ROLE_IMAGE) /* the GOT, or a literal */
		return true;
	bool outside_blocks =
		slice->input->trace->allocation_parts && of_data && !slice_blocks(slice)[row].size;
	if (of_code & ROLE_RUNTIME)
		return of_data & ROLE_STACK || outside_blocks;
	return of_code && slice_ip_is_exact(slice, row) && keeps_to_frame(judge, code);
}

/* Rounded up, so that blocks of many sizes make few rows. */
static uint64_t room_at(struct slice *slice, size_t row)
{
	struct site data = slice_data(slice)[row];
	uint64_t size = 0;
	if (data.symbol != SITE_NONE && !slice_is_in_pool(slice, row))
		size = binary_symbol(binary_set_get(slice->dataset->binaries, data.binary),
				     data.symbol)
			       ->size;
	else if (slice->input->trace->allocation_parts)
		size = slice_blocks(slice)[row].size;
	return size ? UINT64_MAX >> __builtin_clzll(size) : UINT64_MAX;
}

void fill_type_hint(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	static const char binaries, instructions;
	struct judge judge = { slice, slice_memo(slice, &binaries, 1, 1),
			       slice_memo(slice, &instructions, 2, 1) };
	for (size_t i = 0; i < slice->rows; i++) {
		uint64_t *value = &out.at[i * out.stride];
		value[0] = place_of_variable(slice, slice_data(slice)[i]).type &&
					   !slice_is_in_pool(slice, i)
				   ? HINT_ADDRESS
			   : is_incidental(&judge, i) ? HINT_INCIDENTAL
						      : HINT_NONE;
		value[1] = room_at(slice, i);
	}
}
