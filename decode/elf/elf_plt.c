#include "decode/elf/elf_plt.h"

#include <limits.h>

#include "base/cursor.h"
#include "base/rowmap.h"

struct slots {
	str_vec names;
	struct rowmap by_address; /* an index in `names` */
	u64_vec lazy;		  /* the addresses in the order of .rela.plt */
};

/* If a stub starts at the cursor, which is at `vaddr`, gives its slot's address; else 0. */
typedef uint64_t decode_fn(struct cursor in, uint64_t vaddr, const struct slots *slots);

static bool accept_bytes(struct cursor *in, const char *bytes)
{
	size_t len = strlen(bytes);
	return cursor_left(in) >= len && memcmp(in->data + in->pos, bytes, len) == 0 &&
	       cursor_take(in, len);
}

static uint64_t decode_x86_64(struct cursor in, uint64_t vaddr, const struct slots *slots)
{
	size_t start = in.pos;
	/* endbr64 and push: the half of a stub that stays in .plt when there is a .plt.sec. */
	if (accept_bytes(&in, "\xf3\x0f\x1e\xfa") && accept_bytes(&in, "\x68")) {
		uint32_t index = cursor_u32(&in);
		return !in.overrun && index < slots->lazy.len ? slots->lazy.at[index] : 0;
	}
	if (accept_bytes(&in, "\x41\xbb")) /* mold's mov $index, %r11d */
		cursor_u32(&in);
	accept_bytes(&in, "\xf2");	    /* bnd */
	if (!accept_bytes(&in, "\xff\x25")) /* jmp *offset(%rip) */
		return 0;
	int32_t offset = (int32_t)cursor_u32(&in);
	return in.overrun ? 0 : vaddr + (in.pos - start) + offset;
}

static uint64_t decode_aarch64(struct cursor in, uint64_t vaddr, const struct slots *slots UNUSED)
{
	if (accept_bytes(&in, "\x5f\x24\x03\xd5")) /* bti c */
		vaddr += 4;
	uint32_t adrp = cursor_u32(&in), ldr = cursor_u32(&in);
	/* adrp x16, page; ldr x17, [x16, offset] */
	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0;
	uint64_t pages = bit_field(adrp, 5, 19) << 2 | bit_field(adrp, 29, 2);
	pages = (pages ^ BIT(20)) - BIT(20);
	return (vaddr & ~UINT64_C(0xfff)) + (pages << 12) + 8 * bit_field(ldr, 10, 12);
}

static const struct plt_style {
	GElf_Half machine;
	uint32_t jump_slot, global_data, ifunc; /* types of relocation */
	size_t alignment, shortest, longest;	/* of a stub */
	decode_fn *decode;
} styles[] = {
	{ EM_X86_64, R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE, 8, 8, 16,
	  decode_x86_64 },
	{ EM_AARCH64, R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_IRELATIVE, 4, 16, 24,
	  decode_aarch64 },
};

static const char *const stub_sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

static const char *symbol_name(const struct elf_file *file, size_t section, size_t index)
{
	Elf_Scn *symbols = elf_getscn(file->elf, section);
	GElf_Shdr header;
	GElf_Sym entry;
	if (!gelf_getshdr(symbols, &header) || index >= INT_MAX ||
	    !gelf_getsym(elf_getdata(symbols, NULL), (int)index, &entry))
		return NULL;
	return elf_strptr(file->elf, header.sh_link, entry.st_name);
}

static void read_slots(const struct elf_file *file, const struct plt_style *style,
		       const struct symtab *table, struct slots *slots)
{
	GElf_Shdr header;
	Elf_Scn *lazy = elf_file_section(file, ".rela.plt", &header);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
		    !(header.sh_flags & SHF_ALLOC))
			continue;
		Elf_Data *data = elf_getdata(section, NULL);
		GElf_Rela entry;
		for (int i = 0; data && i < INT_MAX && gelf_getrela(data, i, &entry); i++) {
			if (section == lazy)
				vec_push(&slots->lazy, entry.r_offset);
			uint32_t type = GELF_R_TYPE(entry.r_info);
			const char *name = NULL;
			if (type == style->jump_slot || type == style->global_data)
				name = symbol_name(file, header.sh_link, GELF_R_SYM(entry.r_info));
			else if (type == style->ifunc)
				name = symtab_name_at(table, entry.r_addend);
			if (!name || !*name)
				continue;
			*rowmap_at(&slots->by_address, &entry.r_offset) = slots->names.len;
			vec_push(&slots->names, name);
		}
	}
}

static void name_stubs(const Elf_Data *code, uint64_t vaddr, const struct plt_style *style,
		       const struct slots *slots, struct symtab *table)
{
	struct cursor in = cursor_le(code->d_buf, code->d_size);
	while (in.pos < in.size) {
		size_t start = in.pos;
		uint64_t slot = style->decode(in, vaddr + start, slots);
		const uint64_t *index = slot ? rowmap_get(&slots->by_address, &slot) : NULL;
		in.pos = MIN(in.size, start + (index ? style->shortest : style->alignment));
		if (!index)
			continue;
		while (in.pos < MIN(in.size, start + style->longest) &&
		       !style->decode(in, vaddr + in.pos, slots))
			in.pos = MIN(in.size, in.pos + style->alignment);
		SCOPED(free_ptr) char *name = xasprintf("%s@plt", slots->names.at[*index]);
		symtab_add(table, (struct symbol){ .vaddr = vaddr + start,
						   .size = in.pos - start,
						   .name = name,
						   .kind = SYMBOL_FUNCTION,
						   .rank = RANK_GLOBAL });
	}
}

void elf_read_plt(const struct elf_file *file, struct symtab *table)
{
	const struct plt_style *style = styles;
	while (style->machine != file->header.e_machine)
		if (++style == styles + ARRAY_LEN(styles))
			return;
	struct slots slots = { 0 };
	rowmap_init(&slots.by_address, 1, 1);
	read_slots(file, style, table, &slots);
	for (size_t i = 0; i < ARRAY_LEN(stub_sections); i++) {
		GElf_Shdr header;
		const Elf_Data *code = elf_file_bytes(file, stub_sections[i], &header);
		if (code)
			name_stubs(code, header.sh_addr, style, &slots, table);
	}
	rowmap_deinit(&slots.by_address);
	vec_deinit(&slots.names);
	vec_deinit(&slots.lazy);
}
