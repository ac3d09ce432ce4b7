#include "record/sources/heap/shim/loaded.h"

#include <sys/mman.h>
#include <unistd.h>

#include "record/sources/heap/shim/shim.h"

#if __ELF_NATIVE_CLASS == 64
#define SYMBOL_OF ELF64_R_SYM
#else
#define SYMBOL_OF ELF32_R_SYM
#endif

static uintptr_t number_at(const struct object *object, int tag)
{
	for (const ElfW(Dyn) *entry = object->dynamic; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/* The loader relocates these only where it may write them. */
static void *table_at(const struct object *object, int tag)
{
	uintptr_t address = number_at(object, tag);
	return (void *)(address && address < object->base ? address + object->base : address);
}

struct visit {
	object_visitor *visitor;
	void *context;
};

static int visit_object(struct dl_phdr_info *info, size_t size, void *context)
{
	(void)size;
	const struct visit *visit = context;
	struct object object = { .base = info->dlpi_addr,
				 .headers = info->dlpi_phdr,
				 .header_count = info->dlpi_phnum };
	for (size_t i = 0; i < object.header_count; i++)
		if (object.headers[i].p_type == PT_DYNAMIC)
			object.dynamic = (void *)(object.base + object.headers[i].p_vaddr);
	if (!object.dynamic)
		return 0;
	object.symbols = table_at(&object, DT_SYMTAB);
	object.names = table_at(&object, DT_STRTAB);
	if (object.symbols && object.names)
		visit->visitor(&object, visit->context);
	return 0;
}

void objects_visit(object_visitor *visit, void *context)
{
	dl_iterate_phdr(visit_object, &(struct visit){ visit, context });
}

/* DT_GNU_HASH. A bucket has the first of a run of symbols, whose last has an odd word in `chain`.
 */
struct hash_table {
	const uint32_t *buckets, *chain; /* the latter is indexed as the symbols are */
	uint32_t bucket_count;
};

static struct hash_table hash_table_of(const struct object *object)
{
	enum { BUCKET_COUNT, FIRST_SYMBOL, FILTER_WORDS, HEADER_WORDS = 4 };
	const uint32_t *header = table_at(object, DT_GNU_HASH);
	if (!header)
		return (struct hash_table){ 0 };
	const uint32_t *buckets = (const uint32_t *)((const uintptr_t *)(header + HEADER_WORDS) +
						     header[FILTER_WORDS]);
	return (struct hash_table){ buckets, buckets + header[BUCKET_COUNT] - header[FIRST_SYMBOL],
				    header[BUCKET_COUNT] };
}

static uint32_t end_of_run(struct hash_table table, uint32_t first)
{
	while (first && !(table.chain[first++] & 1))
		continue;
	return first;
}

ElfW(Sym) * object_symbols_end(const struct object *object)
{
	struct hash_table table = hash_table_of(object);
	const Elf_Symndx *old_table = table_at(object, DT_HASH);
	if (old_table)
		return object->symbols + old_table[1];
	uint32_t last = 0;
	for (uint32_t i = 0; i < table.bucket_count; i++)
		last = table.buckets[i] > last ? table.buckets[i] : last;
	return object->symbols + end_of_run(table, last);
}

bool symbol_is_function(const ElfW(Sym) * symbol)
{
	return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
}

bool object_defines(const struct object *object, const char *name)
{
	struct hash_table table = hash_table_of(object);
	const ElfW(Sym) *symbol = object->symbols, *end;
	if (table.bucket_count) {
		uint32_t hash = 5381;
		for (const char *at = name; *at; at++)
			hash = hash * 33 + (unsigned char)*at;
		uint32_t first = table.buckets[hash % table.bucket_count];
		symbol += first;
		end = object->symbols + end_of_run(table, first);
	} else {
		end = object_symbols_end(object);
	}
	for (; symbol < end; symbol++)
		if (symbol->st_shndx != SHN_UNDEF &&
		    same_name(object->names + symbol->st_name, name))
			return true;
	return false;
}

void object_visit_slots(const struct object *object, slot_visitor *visit, void *context)
{
	const size_t plain = sizeof(ElfW(Rel)), with_addend = sizeof(ElfW(Rela));
	/* The relocations that have no symbol come first, and are counted. */
	const struct {
		int table, bytes;
		size_t step, skipped;
	} kinds[] = {
		{ DT_REL, DT_RELSZ, plain, number_at(object, DT_RELCOUNT) },
		{ DT_RELA, DT_RELASZ, with_addend, number_at(object, DT_RELACOUNT) },
		{ DT_JMPREL, DT_PLTRELSZ,
		  number_at(object, DT_PLTREL) == DT_REL ? plain : with_addend, 0 },
	};
	for (size_t i = 0; i < COUNT(kinds); i++) {
		const char *table = table_at(object, kinds[i].table);
		size_t bytes = number_at(object, kinds[i].bytes), step = kinds[i].step;
		for (size_t at = kinds[i].skipped * step; at < bytes; at += step) {
			const ElfW(Rel) *row = (const void *)(table + at);
			if (SYMBOL_OF(row->r_info) && row->r_offset % sizeof(uintptr_t) == 0)
				visit(object, &object->symbols[SYMBOL_OF(row->r_info)],
				      (uintptr_t *)(object->base + row->r_offset), context);
		}
	}
}

static int protection_at(const struct object *object, uintptr_t address, uintptr_t page)
{
	int protection = 0;
	for (size_t i = 0; i < object->header_count; i++) {
		const ElfW(Phdr) *header = &object->headers[i];
		uintptr_t start = object->base + header->p_vaddr, end = start + header->p_memsz;
		if (header->p_type == PT_GNU_RELRO && address >= (start & -page) &&
		    address < (end & -page))
			return PROT_READ;
		if (header->p_type == PT_LOAD && address >= start && address < end)
			protection = PROT_READ | (header->p_flags & PF_W ? PROT_WRITE : 0) |
				     (header->p_flags & PF_X ? PROT_EXEC : 0);
	}
	return protection;
}

bool object_unprotect(const struct object *object, const void *start, const void *end, bool open)
{
	uintptr_t page = getpagesize(), first = (uintptr_t)start & -page;
	int usual = protection_at(object, (uintptr_t)start, page);
	return usual & PROT_WRITE || mprotect((void *)first, (uintptr_t)end - first,
					      usual | (open ? PROT_WRITE : 0)) == 0;
}
