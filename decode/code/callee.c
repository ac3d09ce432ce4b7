#include "decode/code/callee.h"

#include <limits.h>

#include "base/rowmap.h"
#include "decode/elf/elf_file.h"
#include "decode/name/heap_wrapper.h"

enum { SLOT_VADDR, SLOT_NAME, SLOT_WORDS };

struct callees {
	struct binary_set *set;
	struct rowmap relocated; /* the binaries whose slots have been read */
	struct rowmap slots;	 /* by binary and address */
	struct strset names;
	struct rowmap
		definitions; /* by name: how many there are, and the last's binary and address */
};

struct callees *callees_create(struct binary_set *set)
{
	struct callees *callees = xmalloc(sizeof(*callees));
	*callees = (struct callees){ .set = set };
	rowmap_init(&callees->relocated, 1, 0);
	rowmap_init(&callees->slots, 2, SLOT_WORDS);
	rowmap_init(&callees->definitions, 1, 3);
	return callees;
}

void callees_destroy(struct callees *callees)
{
	if (!callees)
		return;
	rowmap_deinit(&callees->relocated);
	rowmap_deinit(&callees->slots);
	strset_deinit(&callees->names);
	rowmap_deinit(&callees->definitions);
	free(callees);
}

static void read_slots(struct callees *callees, uint32_t binary)
{
	const char *path = binary_status(binary_set_get(callees->set, binary)).path;
	SCOPED(elf_file_close) struct elf_file file = { 0 };
	if (path)
		error_free(elf_file_open(path, &file));
	GElf_Shdr got, symbols, header;
	if (!file.elf || !elf_file_section(&file, ".got", &got))
		return;
	Elf_Data *entries = elf_getdata(elf_file_section(&file, ".dynsym", &symbols), NULL);
	Elf_Data *data = elf_getdata(elf_file_section(&file, ".rela.dyn", &header), NULL);
	GElf_Rela entry;
	for (int i = 0; entries && i < INT_MAX && gelf_getrela(data, i, &entry); i++) {
		GElf_Sym symbol;
		if (entry.r_offset - got.sh_addr >= got.sh_size ||
		    GELF_R_SYM(entry.r_info) >= INT_MAX ||
		    !gelf_getsym(entries, (int)GELF_R_SYM(entry.r_info), &symbol) ||
		    GELF_ST_TYPE(symbol.st_info) == STT_TLS)
			continue;
		const char *name = elf_strptr(file.elf, symbols.sh_link, symbol.st_name) ?: "";
		uint64_t *slot = rowmap_at(&callees->slots, (uint64_t[]){ binary, entry.r_offset });
		slot[SLOT_VADDR] = (symbol.st_shndx ? symbol.st_value : 0) + entry.r_addend;
		slot[SLOT_NAME] = strset_id(&callees->names, name, strlen(name));
	}
}

static const uint64_t *find_slot(struct callees *callees, uint32_t binary, uint64_t vaddr)
{
	size_t known = callees->relocated.len;
	if (rowmap_intern(&callees->relocated, &(uint64_t){ binary }) == known)
		read_slots(callees, binary);
	return rowmap_get(&callees->slots, (uint64_t[]){ binary, vaddr });
}

uint64_t callees_slot(struct callees *callees, uint32_t binary, uint64_t slot)
{
	const uint64_t *found = find_slot(callees, binary, slot);
	return found ? found[SLOT_VADDR] : 0;
}

static void find_definitions(struct callees *callees, const char *name, uint64_t *found)
{
	for (uint32_t id = 0; id < binary_set_count(callees->set); id++) {
		struct binary *binary = binary_set_get(callees->set, id);
		if (binary_kind(binary) != BINARY_FILE || !binary_segments(binary)->list.len ||
		    wrapper_binary(binary_path(binary)) || !binary_status(binary).path)
			continue;
		const struct symtab *table = binary_symtab(binary);
		vec_for_each(symbol, &table->symbols) {
			if (symbol->kind != SYMBOL_FUNCTION || symbol->rank >= RANK_LOCAL ||
			    !str_eq(symbol->name, name) || (found[0] && found[1] == id))
				continue;
			found[0]++;
			found[1] = id;
			found[2] = symbol->vaddr;
		}
	}
}

static struct callee callee_at(struct callees *callees, uint32_t id, uint64_t vaddr)
{
	struct binary *binary = binary_set_get(callees->set, id);
	uint32_t symbol = symtab_find(binary_symtab(binary), SYMBOL_FUNCTION, vaddr);
	if (symbol == SYMBOL_NONE)
		return (struct callee){ { id, SITE_NONE, vaddr }, "" };
	const struct symbol *found = binary_symbol(binary, symbol);
	return (struct callee){ { found->vaddr == vaddr ? id : SITE_NONE, symbol, vaddr },
				found->name };
}

/* The commonest callees, for which it is not worth reading every library's symbols. */
static bool is_runtime_function(const char *name)
{
	static const char *const names[] = { "malloc", "calloc",	 "realloc", "aligned_alloc",
					     "free",   "posix_memalign", "mmap",    "memset",
					     "memcpy", "memmove",	 "_Znwm",   "_Znam" };
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (str_eq(name, names[i]))
			return true;
	return false;
}

static struct callee callee_named(struct callees *callees, uint64_t name)
{
	size_t known = callees->definitions.len;
	uint64_t *found = rowmap_at(&callees->definitions, &name);
	const char *text = callees->names.strings.at[name];
	if (callees->definitions.len > known && !is_runtime_function(text))
		find_definitions(callees, text, found);
	struct callee callee = { { .binary = SITE_NONE }, text };
	if (found[0] == 1)
		callee.entry = callee_at(callees, found[1], found[2]).entry;
	return callee;
}

struct callee callee_of(struct callees *callees, uint32_t binary, const struct insn *instruction)
{
	uint64_t target = instruction->target;
	if (!target) {
		const uint64_t *slot = find_slot(callees, binary, insn_global(instruction));
		if (!slot)
			return (struct callee){ { .binary = SITE_NONE }, "" };
		if (!slot[SLOT_VADDR])
			return callee_named(callees, slot[SLOT_NAME]);
		target = slot[SLOT_VADDR];
	}
	struct callee callee = callee_at(callees, binary, target);
	if (!str_ends(callee.name, "@plt"))
		return callee;
	return callee_named(callees, strset_id(&callees->names, callee.name,
					       strlen(callee.name) - strlen("@plt")));
}

bool is_tail_call(struct callees *callees, uint32_t binary, const struct disassembly *function,
		  const struct insn *instruction)
{
	if (instruction->kind != INSN_JUMP && instruction->kind != INSN_CONDITIONAL_JUMP)
		return false;
	if (!instruction->target)
		return !instruction->successors.len;
	return instruction->target - function->vaddr >= function->bytes.len &&
	       !strstr(callee_at(callees, binary, instruction->target).name, ".cold");
}
