#include "decode/binary/frame_table.h"

#include "base/file.h"
#include "base/memory.h"
#include "decode/binary/binary_private.h"
#include "decode/binary/debug_file.h"
#include "decode/binary/vdso.h"
#include "decode/elf/dwarf_file.h"

/* The first is the one that binds lazily. */
static const char *const stub_sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

struct frame_table {
	struct binary *binary;
	struct elf_file file; /* without its descriptor */
	uint64_t base;	      /* of the vDSO, whose own addresses start from 0 */
	bool is_go, is_dynamic;
	struct {
		uint64_t start, size;
	} stubs[ARRAY_LEN(stub_sections)];
	Dwarf_CFI *eh;
	bool debug_sought;
	struct dwarf_file debug;
};

static void open_file(const struct binary *binary, struct elf_file *file)
{
	struct wanted vdso = binary->file;
	/* perf's pipes have no build IDs, but one kernel has only one vDSO for a word size. */
	if (binary_is_vdso(binary) && !*vdso.build_id && vdso_is_of_own_kernel(vdso.recording)) {
		struct build_id own = vdso_own_build_id();
		vdso.build_id = own.text;
		error_free(vdso_open(&vdso, file));
	} else {
		error_free(binary_open_file(binary, file));
	}
}

static struct frame_table *create(struct binary *binary)
{
	struct frame_table *table = xcalloc(1, sizeof(*table));
	struct elf_file *file = &table->file;
	table->binary = binary;
	open_file(binary, file);
	if (!file->elf)
		return table;
	GElf_Phdr first;
	if (binary_is_vdso(binary) && elf_file_program_header(file, 0, &first))
		table->base = first.p_vaddr - first.p_offset;
	GElf_Shdr section;
	table->is_go = elf_file_is_go(file);
	table->is_dynamic = elf_file_section(file, ".dynamic", &section);
	for (size_t i = 0; i < ARRAY_LEN(stub_sections); i++) {
		if (!elf_file_section(file, stub_sections[i], &section))
			continue;
		table->stubs[i].start = section.sh_addr;
		table->stubs[i].size = section.sh_size;
	}
	table->eh = dwarf_getcfi_elf(file->elf);
	elf_cntl(file->elf, ELF_C_FDDONE);
	close_fd(&file->fd);
	return table;
}

void frame_table_destroy(struct frame_table *table)
{
	if (!table)
		return;
	if (table->eh)
		dwarf_cfi_end(table->eh);
	elf_file_close(&table->file);
	dwarf_file_close(&table->debug);
	free(table);
}

struct frame_table *frame_table_lock(struct binary *binary)
{
	pthread_mutex_lock(&binary->lock);
	if (!binary->frames)
		binary->frames = create(binary);
	return binary->frames;
}

void frame_table_unlock(struct frame_table *table)
{
	pthread_mutex_unlock(&table->binary->lock);
}

/* Entries have 16 bytes. Each pushes its number and jumps to the first, which pushes once more. */
static uint8_t lazy_stub_pushes(uint64_t offset)
{
	return offset < 16 ? 1 + (offset >= 6) : offset % 16 >= 9;
}

struct frame_facts frame_table_facts(const struct frame_table *table, uint64_t vaddr)
{
	enum { ENTRY_BYTES = 96 };
	const GElf_Ehdr *header = &table->file.header;
	if (!table->file.elf)
		return (struct frame_facts){ 0 };
	struct frame_facts facts = { header->e_machine, table->is_go,
				     .at_entry = header->e_entry &&
						 !binary_is_vdso(table->binary) &&
						 vaddr - header->e_entry < ENTRY_BYTES };
	for (size_t i = 0; i < ARRAY_LEN(stub_sections) && !facts.in_stub; i++) {
		uint64_t offset = vaddr - table->stubs[i].start;
		facts.in_stub = offset < table->stubs[i].size;
		/* A static program's stubs only jump, and have half the size. */
		if (facts.in_stub && !i && table->is_dynamic)
			facts.stub_pushes = lazy_stub_pushes(offset);
	}
	return facts;
}

/* libdw makes room for all registers up to the highest number that the table names. */
static Dwarf_Frame *find(Dwarf_CFI *cfi, uint64_t vaddr)
{
	Dwarf_Frame *frame;
	memory_cap_blocks(1 << 17);
	bool found = cfi && dwarf_cfi_addrframe(cfi, vaddr, &frame) == 0;
	memory_cap_blocks(0);
	return found ? frame : NULL;
}

Dwarf_Frame *frame_table_find_eh(struct frame_table *table, uint64_t vaddr)
{
	return find(table->eh, table->base + vaddr);
}

static void open_debug_frame(struct frame_table *table)
{
	SCOPED(elf_file_close) struct elf_file file = { 0 };
	SCOPED(elf_file_close) struct elf_file separate = { 0 };
	open_file(table->binary, &file);
	if (file.elf && debug_file_has(&file, DEBUG_FRAMES))
		error_free(dwarf_file_open_frames(&file, &table->debug));
	else if (debug_file_open(&table->binary->file, &file, DEBUG_FRAMES, &separate))
		error_free(dwarf_file_open_frames(&separate, &table->debug));
}

Dwarf_Frame *frame_table_find_debug(struct frame_table *table, uint64_t vaddr)
{
	if (!table->debug_sought)
		open_debug_frame(table);
	table->debug_sought = true;
	return find(dwarf_getcfi(table->debug.dwarf), table->base + vaddr);
}
