#include "decode/code/disassembly.h"

#include <elf.h>

#include "decode/binary/unwind_table.h"
#include "decode/code/built_address.h"

/* A symbol's size comes from outside, and an instruction takes some thirty times its bytes. */
enum { LARGEST_FUNCTION = 4 << 20 };
/* Beyond this many edges, a function's indirect jumps are left without successors. */
enum { MOST_EDGES = 4 << 20 };

void disassembly_deinit(struct disassembly *function)
{
	buffer_deinit(&function->bytes);
	vec_deinit(&function->instructions);
	vec_deinit(&function->cases);
}

const struct instruction_set *binary_instruction_set(const struct binary *binary)
{
	return arch_of(binary_machine(binary))->instruction_set;
}

const struct insn *disassembly_find(const struct disassembly *function, uint64_t vaddr)
{
	size_t count = vec_count_up_to(&function->instructions, vaddr);
	const struct insn *last = count ? &function->instructions.at[count - 1] : NULL;
	return last && vaddr - last->vaddr < last->length ? last : NULL;
}

static void link_directly(struct disassembly *function, size_t index)
{
	struct insn *instruction = &function->instructions.at[index];
	uint32_t *out = instruction->direct_successors;
	enum insn_kind kind = instruction->kind;
	size_t count = 0;
	if (kind != INSN_JUMP && kind != INSN_RETURN && kind != INSN_TRAP && kind != INSN_INVALID &&
	    index + 1 < function->instructions.len)
		out[count++] = index + 1;
	if (instruction->target && (kind == INSN_JUMP || kind == INSN_CONDITIONAL_JUMP)) {
		const struct insn *target = disassembly_find(function, instruction->target);
		if (target && target->vaddr == instruction->target)
			out[count++] = target - function->instructions.at;
	}
	instruction->successors.at = out;
	instruction->successors.len = count;
}

/* The instructions that no direct edge leads to, apart from the entry and padding. */
static void find_cases(struct disassembly *function)
{
	SCOPED(free_ptr) bool *reached = xcalloc(function->instructions.len + 1, sizeof(bool));
	reached[0] = true;
	vec_for_each(instruction, &function->instructions)
		vec_for_each(next, &instruction->successors)
			reached[*next] |= instruction->kind != INSN_NOP;
	for (size_t i = 0; i < function->instructions.len; i++) {
		enum insn_kind kind = function->instructions.at[i].kind;
		if (kind == INSN_NOP)
			reached[i + 1] |= reached[i];
		else if (!reached[i] && kind != INSN_TRAP && kind != INSN_INVALID)
			vec_push(&function->cases, i);
	}
}

static void link_instructions(struct disassembly *function)
{
	for (size_t i = 0; i < function->instructions.len; i++)
		link_directly(function, i);
	find_cases(function);
	size_t edges = 0;
	vec_for_each(instruction, &function->instructions) {
		/* A jump through one fixed slot is a tail call. */
		if (instruction->kind == INSN_JUMP && !instruction->target &&
		    instruction->operands[0].base != REGISTER_PC && edges < MOST_EDGES) {
			instruction->successors.at = function->cases.at;
			instruction->successors.len = function->cases.len;
		}
		edges += instruction->successors.len;
	}
}

void disassembly_decode_at(const struct disassembly *function, uint64_t vaddr,
			   struct insn *instruction)
{
	const struct instruction_set *set = function->set;
	size_t offset = vaddr - function->vaddr;
	*instruction = (struct insn){ .vaddr = vaddr, .length = set->shortest };
	if (!set->decode(function->bytes.data + offset, function->bytes.len - offset, instruction))
		instruction->kind = INSN_INVALID;
}

void disassembly_decode(struct disassembly *function)
{
	for (size_t offset = 0; offset < function->bytes.len;
	     offset += vec_last(&function->instructions)->length) {
		vec_reserve(&function->instructions, 1);
		disassembly_decode_at(function, function->vaddr + offset,
				      &function->instructions.at[function->instructions.len++]);
	}
	link_instructions(function);
	if (function->set->builds_addresses)
		find_built_addresses(function->instructions.at, function->instructions.len);
}

static struct error *take_bytes(const struct instruction_set *set, const void *bytes, size_t size,
				uint64_t vaddr, struct disassembly *function)
{
	disassembly_deinit(function);
	if (set->lacking)
		return error_new(ERR_UNSUPPORTED,
				 "this build cannot disassemble: install %s, and build again",
				 set->lacking);
	function->set = set;
	function->vaddr = vaddr;
	buffer_put(&function->bytes, bytes, size);
	return NULL;
}

struct error *disassemble_bytes(const struct instruction_set *set, const void *bytes, size_t size,
				uint64_t vaddr, struct disassembly *function)
{
	TRY(take_bytes(set, bytes, size, vaddr, function));
	disassembly_decode(function);
	return NULL;
}

/* A 64-bit kernel also runs 32-bit programs, and an emulator those of any machine. Their file's
 * header tells, where it is loaded. */
static bool is_foreign(struct binary *binary)
{
	enum { MACHINE = offsetof(Elf64_Ehdr, e_machine) };
	SCOPED(buffer_deinit) struct buffer header = { 0 };
	if (!binary_read(binary, binary_segments(binary)->start, MACHINE + 2, &header) ||
	    memcmp(header.data, ELFMAG, SELFMAG) != 0)
		return false;
	bool big = header.data[EI_DATA] == ELFDATA2MSB;
	unsigned machine = header.data[MACHINE + big] | header.data[MACHINE + !big] << 8;
	return header.data[EI_CLASS] != ELFCLASS64 ||
	       machine != arch_of(binary_machine(binary))->elf_machines[0];
}

struct error *disassembly_read(struct binary *binary, uint32_t symbol, uint64_t vaddr,
			       struct disassembly *function)
{
	disassembly_deinit(function);
	struct span span;
	if (symbol != SYMBOL_NONE) {
		const struct symbol *found = binary_symbol(binary, symbol);
		span = (struct span){ found->vaddr, found->vaddr + found->size - 1 };
	} else if (!unwind_table_find(binary, vaddr, &span)) {
		return error_new(ERR_FORMAT, "the code belongs to no known function");
	}
	uint64_t size = span.last - span.first + 1;
	const struct instruction_set *set = binary_instruction_set(binary);
	if (!set)
		return error_new(ERR_UNSUPPORTED, "only x86-64 and arm64 code can be disassembled");
	if (is_foreign(binary))
		return error_new(ERR_UNSUPPORTED, "%s is no 64-bit code for %s",
				 binary_path(binary), binary_machine(binary)->arch);
	if (size > LARGEST_FUNCTION)
		return error_new(ERR_UNSUPPORTED, "the function is larger than %d MiB",
				 LARGEST_FUNCTION >> 20);
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	if (!binary_read(binary, span.first, size, &bytes))
		return error_new(ERR_FORMAT, "the code of %s is not to be had",
				 binary_path(binary));
	return take_bytes(set, bytes.data, bytes.len, span.first, function);
}

struct error *disassemble(struct binary *binary, uint32_t symbol, uint64_t vaddr,
			  struct disassembly *function)
{
	TRY(disassembly_read(binary, symbol, vaddr, function));
	disassembly_decode(function);
	return NULL;
}

void disassembly_put_text(const struct disassembly *function, const struct insn *instruction,
			  struct buffer *out)
{
	size_t offset = instruction->vaddr - function->vaddr;
	if (!function->set->put_text(function->bytes.data + offset, function->bytes.len - offset,
				     instruction->vaddr, out))
		buffer_puts(out, "(bad)");
}
