#include "record/sources/pmu/kernel_maps.h"

#include <stdio.h>

#include "base/file.h"
#include "base/parse.h"
#include "decode/elf/kallsyms.h"

/* The list is sorted and slow to read in full. Before the text come at most the per-CPU symbols. */
enum { MAX_LINES_BEFORE_TEXT = 4096 };
enum { KERNEL_FLAGS = MAPPING_READ | MAPPING_EXEC | MAPPING_KERNEL };

/* As in perf.data, the path names a symbol and the offset holds its address, by which a reader can
 * undo the boot's random placement. The offset stays 0 if the address is hidden from us. */
static void find_reference(const char *procfs, struct mapping *mapping)
{
	SCOPED(free_ptr) char *path = xasprintf("%s/kallsyms", procfs);
	FILE *symbols = fopen(path, "re");
	if (!symbols)
		return;
	char line[1024];
	for (int i = 0; i < MAX_LINES_BEFORE_TEXT && fgets(line, sizeof(line), symbols); i++) {
		bool is_text = str_ends(line, " _text\n");
		uint64_t address = strtoull(line, NULL, 16);
		if (mapping->offset && address > mapping->offset)
			break;
		if (!is_text && !str_ends(line, " _stext\n"))
			continue;
		mapping->path = is_text ? "[kernel.kallsyms]_text" : "[kernel.kallsyms]_stext";
		mapping->offset = address;
		if (is_text || !address)
			break;
	}
	fclose(symbols);
}

/* "NAME SIZE USERS DEPENDENTS STATE ADDRESS" */
static void add_module(const char *sysfs, const char *line, struct sideband *sideband)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec words = { 0 };
	parse_split(line, " ", &arena, &words);
	struct mapping module = { .pid = VALUE_UNKNOWN, .flags = KERNEL_FLAGS };
	if (words.len < 6 || !parse_u64(words.at[1], &module.size) ||
	    !parse_u64(words.at[5], &module.start) || !module.start)
		return;
	module.path = sideband_keep(sideband, arena_printf(&arena, "[%s]", words.at[0]));
	module.build_id =
		sideband_keep(sideband, kallsyms_running_build_id(sysfs, words.at[0]).text);
	vec_push(&sideband->mappings, module);
}

void kernel_add_mappings(const char *sysfs, const char *procfs, struct sideband *sideband)
{
	struct mapping kernel = {
		.pid = VALUE_UNKNOWN,
		.flags = KERNEL_FLAGS,
		.path = "[kernel.kallsyms]",
		.build_id = sideband_keep(sideband, kallsyms_running_build_id(sysfs, "").text),
	};
	find_reference(procfs, &kernel);
	/* Without a reference, all that we know is the upper half. */
	kernel.start = kernel.offset ?: BIT(63);
	kernel.size = UINT64_MAX - kernel.start;
	vec_push(&sideband->mappings, kernel);

	SCOPED(free_ptr) char *modules = file_read_text("%s/modules", procfs);
	for (char *rest = modules, *line; (line = strsep(&rest, "\n"));)
		add_module(sysfs, line, sideband);
}
