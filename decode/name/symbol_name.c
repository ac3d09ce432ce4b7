#include "decode/name/symbol_name.h"

#include <dwarf.h>

#include "decode/binary/debug_info.h"
#include "decode/binary/srcline.h"
#include "decode/elf/die_walk.h"
#include "decode/name/demangle.h"
#include "decode/name/outlined.h"

static struct debug_info *lock_info(struct binary *binary)
{
	struct debug_info *info =
		binary_status(binary).dwarf_path ? binary_debug_info(binary) : NULL;
	if (info)
		debug_info_lock(info);
	return info;
}

static void unlock_info(struct debug_info **info)
{
	if (*info)
		debug_info_unlock(*info);
}

enum language language_at(struct binary *binary, uint64_t vaddr)
{
	SCOPED(unlock_info) struct debug_info *info = lock_info(binary);
	struct debug_scopes scopes;
	return info && debug_info_scopes(info, vaddr, &scopes) && scopes.len
		       ? language_of(&scopes.at[0])
		       : LANGUAGE_OTHER;
}

static bool is_main_program(const char *name)
{
	return str_eq(name, "MAIN__") || str_eq(name, "MAIN_") || str_eq(name, "_QQmain");
}

/* NULL if the binary's DWARF does not tell. */
static const char *main_program_name(struct binary *binary, uint64_t vaddr)
{
	SCOPED(unlock_info) struct debug_info *info = lock_info(binary);
	struct debug_scopes scopes;
	if (!info || !debug_info_scopes(info, vaddr, &scopes))
		return NULL;
	Dwarf_Die die = debug_info_entries(info, scopes.unit);
	for (int end = dwarf_child(&die, &die); !end; end = dwarf_siblingof(&die, &die))
		if (dwarf_hasattr(&die, DW_AT_main_subprogram))
			return dwarf_diename(&die);
	return NULL;
}

/* `name` is that of the function at `vaddr`, or of its parent. */
static void put_function(struct binary *binary, uint64_t vaddr, const char *name,
			 struct buffer *out)
{
	size_t start = out->len;
	SCOPED(free_ptr) char *stem = xasprintf("%.*s", (int)strcspn(name, "."), name);
	const char *clone = name + strlen(stem);
	const char *program = is_main_program(stem) ? main_program_name(binary, vaddr) : NULL;
	if (program) {
		buffer_printf(out, "%s%s", program, clone);
		return;
	}
	demangle(name, out);
	if (str_ends(stem, "_") && *stem != '_' && !is_main_program(stem) &&
	    str_eq(buffer_str(out) + start, name) &&
	    language_at(binary, vaddr) == LANGUAGE_FORTRAN) {
		out->len = start + strlen(stem) - 1;
		buffer_puts(out, clone);
	}
}

/* A region is declared at its pragma, but the second function with its body only where that starts.
 */
static struct srcline_frame find_pragma(struct debug_info *info, struct debug_scopes *scopes)
{
	struct srcline_frame own = srcline_declaration(&scopes->at[0]), pragma = { 0 };
	Dwarf_Die die = debug_info_entries(info, scopes->unit);
	for (int end = dwarf_child(&die, &die); own.file && !end;
	     end = dwarf_siblingof(&die, &die)) {
		const char *name = dwarf_diename(&die) ?: "";
		if (!str_starts(name, ".omp_") || strstr(name, "_debug__"))
			continue;
		struct srcline_frame other = srcline_declaration(&die);
		if (str_eq(other.file ?: "", own.file) && other.line <= own.line &&
		    other.line > pragma.line)
			pragma = other;
	}
	return pragma;
}

/* Outside the region. Of the rows of one address only the last tells what the code is. */
static void list_pragma_code(struct binary *binary, uint64_t vaddr, u64_vec *addresses)
{
	SCOPED(unlock_info) struct debug_info *info = lock_info(binary);
	struct debug_scopes scopes;
	Dwarf_Lines *rows;
	size_t count;
	if (!info || !debug_info_scopes(info, vaddr, &scopes) || !scopes.len ||
	    dwarf_getsrclines(&scopes.unit, &rows, &count) != 0)
		return;
	struct srcline_frame pragma = find_pragma(info, &scopes);
	for (size_t i = 0; pragma.file && i < count; i++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i);
		Dwarf_Addr address;
		int line;
		bool ends;
		if (dwarf_lineno(row, &line) == 0 && (uint64_t)line == pragma.line &&
		    dwarf_lineendsequence(row, &ends) == 0 && !ends &&
		    dwarf_lineaddr(row, &address) == 0 &&
		    str_eq(dwarf_linesrc(row, NULL, NULL) ?: "", pragma.file) &&
		    dwarf_getsrc_die(&scopes.unit, address) == row &&
		    dwarf_haspc(&scopes.at[0], address) == 0)
			vec_push(addresses, address);
	}
}

/* Before version 17, clang's names do not tell the parent. That is the other function with code of
 * the pragma's line, which starts the threads. Of a template's instances it is the nearest before.
 */
static const char *find_parent(struct binary *binary, uint64_t vaddr)
{
	SCOPED(u64_vec_deinit) u64_vec addresses = { 0 };
	SCOPED(vec_release) srcline_frames frames = { 0 };
	list_pragma_code(binary, vaddr, &addresses);
	const char *parent = NULL;
	vec_for_each(address, &addresses) {
		struct outlined other;
		if ((!parent || *address < vaddr) && srcline_find(binary, *address, &frames) &&
		    frames.at->function && !outlined_parse(frames.at->function, &other))
			parent = frames.at->function;
	}
	return parent;
}

char *frame_function(struct binary *binary, uint64_t vaddr, const char *name)
{
	struct outlined outlined;
	if (!outlined_parse(name, &outlined) || outlined.parent_len)
		return xstrdup(name);
	/* The body is inlined in the region, whose number the symbol has. A region that runs in one
	 * thread may in turn be inlined in its parent. */
	SCOPED(vec_release) srcline_frames frames = { 0 };
	srcline_find(binary, vaddr, &frames);
	const char *region = NULL;
	vec_for_each(frame, &frames) {
		const char *function = frame->function ?: "";
		if (!region && !str_eq(function, name))
			continue;
		if (!outlined_parse(function, &outlined))
			return xasprintf("%s%s", function, region);
		region = function;
	}
	const char *parent = region ? find_parent(binary, vaddr) : NULL;
	return parent ? xasprintf("%s%s", parent, region) : xstrdup(name);
}

void symbol_put_name(struct binary *binary, const struct symbol *symbol, struct buffer *out)
{
	struct outlined outlined;
	if (symbol->kind != SYMBOL_FUNCTION) {
		demangle(symbol->name, out);
	} else if (!outlined_parse(symbol->name, &outlined)) {
		put_function(binary, symbol->vaddr, symbol->name, out);
	} else {
		SCOPED(free_ptr)
		char *own = xasprintf("%.*s", (int)outlined.parent_len, outlined.parent);
		const char *parent = *own ? own : find_parent(binary, symbol->vaddr);
		if (!parent) {
			buffer_puts(out, symbol->name);
			return;
		}
		put_function(binary, symbol->vaddr, parent, out);
		outlined_put_suffix(&outlined, out);
	}
}
