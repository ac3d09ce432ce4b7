#include "decode/binary/srcline.h"

#include <dwarf.h>

#include "decode/binary/debug_info.h"
#include "decode/elf/die_walk.h"

/* Only the linkage name has the class and the namespace. */
static const char *function_name(Dwarf_Die *die)
{
	const char *name = die_text(die, DW_AT_linkage_name);
	if (!name)
		name = die_text(die, DW_AT_MIPS_linkage_name);
	bool mangled = name && (str_starts(name, "_Z") || str_starts(name, "_R"));
	return mangled ? name : die_text(die, DW_AT_name);
}

static void place_instruction(Dwarf_Die *unit, uint64_t vaddr, struct srcline_frame *frame)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, vaddr);
	int line;
	if (!row || dwarf_lineno(row, &line) != 0)
		return;
	frame->file = dwarf_linesrc(row, NULL, NULL);
	frame->line = MAX(line, 0);
}

static void place_call(Dwarf_Die *unit, Dwarf_Die *call, struct srcline_frame *frame)
{
	Dwarf_Files *files;
	Dwarf_Word file, line;
	frame->file = die_number(call, DW_AT_call_file, &file) &&
				      dwarf_getsrcfiles(unit, &files, NULL) == 0
			      ? dwarf_filesrc(files, file, NULL, NULL)
			      : NULL;
	frame->line = die_number(call, DW_AT_call_line, &line) ? line : 0;
}

static void list_frames(struct debug_scopes *scopes, uint64_t vaddr, srcline_frames *frames)
{
	struct srcline_frame frame = { .folder = die_text(&scopes->unit, DW_AT_comp_dir) };
	place_instruction(&scopes->unit, vaddr, &frame);
	if (!scopes->len && frame.file)
		vec_push(frames, frame);
	for (size_t i = scopes->len; i--;) {
		Dwarf_Die *scope = &scopes->at[i];
		if (i && dwarf_tag(scope) != DW_TAG_inlined_subroutine)
			continue;
		frame.function = function_name(scope);
		vec_push(frames, frame);
		place_call(&scopes->unit, scope, &frame);
	}
}

bool srcline_find(struct binary *binary, uint64_t vaddr, srcline_frames *frames)
{
	frames->len = 0;
	struct debug_info *info = binary_debug_info(binary);
	if (!info)
		return false;
	struct debug_scopes scopes;
	debug_info_lock(info);
	if (debug_info_scopes(info, vaddr, &scopes))
		list_frames(&scopes, vaddr, frames);
	debug_info_unlock(info);
	return frames->len > 0;
}

char *srcfile_path(const char *folder, const char *file)
{
	SCOPED(free_ptr)
	char *whole = *file != '/' && folder && *folder == '/' ? xasprintf("%s/%s", folder, file)
							       : xstrdup(file);
	char *path = xcalloc(strlen(whole) + 1, 1), *end = path;
	bool absolute = *whole == '/';
	for (char *rest = whole, *part; (part = strsep(&rest, "/"));) {
		if (str_eq(part, ".."))
			*(end = strrchr(path, '/') ?: path) = '\0';
		else if (*part && !str_eq(part, "."))
			end = stpcpy(stpcpy(end, end > path || absolute ? "/" : ""), part);
	}
	return path;
}

void srcfile_list(struct binary *binary, struct strset *paths)
{
	struct debug_info *info = binary_debug_info(binary);
	if (!info)
		return;
	Dwarf *dwarf = debug_info_lock(info);
	Dwarf_Die die;
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
		Dwarf_Files *files;
		size_t count;
		if (!die.addr || dwarf_getsrcfiles(&die, &files, &count) != 0)
			continue;
		const char *folder = die_text(&die, DW_AT_comp_dir);
		for (size_t i = 0; i < count; i++) {
			SCOPED(free_ptr)
			char *path =
				srcfile_path(folder, dwarf_filesrc(files, i, NULL, NULL) ?: "");
			strset_keep(paths, path);
		}
	}
	debug_info_unlock(info);
}

/* In DWARF 5 the file 0 is the unit's own, which clang uses. Older versions of libdw take it for
 * none. */
static const char *declaration_file(Dwarf_Die *die)
{
	const char *file = dwarf_decl_file(die);
	Dwarf_Attribute attribute;
	Dwarf_Word index;
	Dwarf_Half version;
	Dwarf_Die unit;
	Dwarf_Files *files;
	if (file || !dwarf_attr_integrate(die, DW_AT_decl_file, &attribute) ||
	    dwarf_formudata(&attribute, &index) != 0 || index ||
	    !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
	    version < 5 || dwarf_getsrcfiles(&unit, &files, NULL) != 0)
		return file;
	return dwarf_filesrc(files, 0, NULL, NULL);
}

struct srcline_frame srcline_declaration(Dwarf_Die *die)
{
	Dwarf_Die unit;
	int line;
	if (dwarf_decl_line(die, &line) != 0 || !dwarf_diecu(die, &unit, NULL, NULL))
		return (struct srcline_frame){ 0 };
	return (struct srcline_frame){ .file = declaration_file(die),
				       .folder = die_text(&unit, DW_AT_comp_dir),
				       .line = MAX(line, 0) };
}
