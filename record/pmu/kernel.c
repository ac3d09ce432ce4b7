#include "record/pmu/kernel.h"

#include <elf.h>
#include <stdio.h>

#include "base/cursor.h"
#include "base/file.h"

/* The list is sorted and slow to read in full. Before the text come at most the per-CPU symbols. */
enum { MAX_LINES_BEFORE_TEXT = 4096 };

/* Where the kernel was loaded at this boot; 0 if that is hidden from us. */
static uint64_t text_address(void)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	if (!symbols)
		return 0;
	uint64_t address = 0;
	char line[1024];
	for (int i = 0; i < MAX_LINES_BEFORE_TEXT && fgets(line, sizeof(line), symbols); i++) {
		if (str_ends(line, " _text\n") || str_ends(line, " _stext\n")) {
			address = strtoull(line, NULL, 16);
			break;
		}
	}
	fclose(symbols);
	return address;
}

static struct cursor note_part(struct cursor *in, uint32_t size)
{
	struct cursor part = cursor_slice(in, size);
	cursor_take(in, -size & 3);
	return part;
}

static void read_build_id(const char *sysfs, struct buffer *hex)
{
	SCOPED(free_ptr) char *path = xasprintf("%s/kernel/notes", sysfs);
	SCOPED(buffer_deinit) struct buffer notes = { 0 };
	error_free(file_read(path, &notes));
	struct cursor in = cursor_make(notes.data, notes.len, HOST_BIG_ENDIAN);
	while (cursor_left(&in) && !hex->len) {
		uint32_t owner_size = cursor_u32(&in), size = cursor_u32(&in),
			 type = cursor_u32(&in);
		struct cursor owner = note_part(&in, owner_size), id = note_part(&in, size);
		if (type == NT_GNU_BUILD_ID && owner.size == sizeof(ELF_NOTE_GNU) &&
		    memcmp(owner.data, ELF_NOTE_GNU, owner.size) == 0)
			while (cursor_left(&id))
				buffer_printf(hex, "%02x", cursor_u8(&id));
	}
}

void kernel_add_mapping(const char *sysfs, struct sideband *sideband)
{
	SCOPED(buffer_deinit) struct buffer build_id = { 0 };
	read_build_id(sysfs, &build_id);
	/* As in perf.data, the offset holds the address of the text, by which a reader can undo the
	 * boot's random placement. Without it, all that we know is the upper half. */
	uint64_t text = text_address(), start = text ? text : BIT(63);
	vec_push(&sideband->mappings,
		 (struct mapping){ .pid = VALUE_UNKNOWN,
				   .start = start,
				   .size = UINT64_MAX - start,
				   .offset = text,
				   .flags = MAPPING_READ | MAPPING_EXEC | MAPPING_KERNEL,
				   .path = "[kernel.kallsyms]",
				   .build_id = sideband_keep(sideband, buffer_str(&build_id)) });
}
