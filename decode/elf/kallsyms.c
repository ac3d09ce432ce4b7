#include "decode/elf/kallsyms.h"

#include <ctype.h>

#include "base/file.h"
#include "fmt/text_file.h"

/* A longer way to the next symbol crosses a gap. The symbol then ends with its page. */
enum { MAX_FUNCTION_BYTES = 1 << 20, MAX_VARIABLE_BYTES = 64 << 20, PAGE_BYTES = 4096 };

static void add_line(char *line, struct kallsyms *list)
{
	char *rest;
	struct kallsyms_entry entry = { .address = strtoull(line, &rest, 16), .module = "" };
	if (!entry.address || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return;
	entry.type = rest[1];
	rest += strlen(" T ");
	entry.name = strsep(&rest, " \t");
	if (rest && (rest = strchr(rest, '['))) {
		rest++;
		entry.module = strsep(&rest, "]");
	}
	/* Absolute symbols are no addresses, and those with a $ mark code and data on Arm. */
	if (tolower(entry.type) != 'a' && *entry.name && *entry.name != '$')
		vec_push(&list->entries, entry);
}

struct error *kallsyms_read(const char *path, struct kallsyms *list)
{
	kallsyms_deinit(list);
	TRY(file_read(path, &list->text));
	TRY(text_file_normalize(path, &list->text));
	for (char *rest = (char *)buffer_str(&list->text), *line; (line = strsep(&rest, "\n"));)
		add_line(line, list);
	if (!list->entries.len)
		return error_new(ERR_FORMAT,
				 "%s gives no addresses: it is no list of symbols, or "
				 "kernel.kptr_restrict hides them from this user",
				 path);
	vec_sort(&list->entries, compare_u64);
	return NULL;
}

void kallsyms_deinit(struct kallsyms *list)
{
	buffer_deinit(&list->text);
	vec_deinit(&list->entries);
	*list = (struct kallsyms){ 0 };
}

uint64_t kallsyms_address(const struct kallsyms *list, const char *name)
{
	vec_for_each(entry, &list->entries)
		if (!*entry->module && str_eq(entry->name, name))
			return entry->address;
	return 0;
}

static bool is_function(const struct kallsyms_entry *entry)
{
	return tolower(entry->type) == 't' || tolower(entry->type) == 'w';
}

uint64_t kallsyms_module_start(const struct kallsyms *list, const char *module)
{
	vec_for_each(entry, &list->entries)
		if (is_function(entry) && str_eq(entry->module, module))
			return entry->address;
	return 0;
}

/* The linker's marks end a symbol and name nothing. Without CONFIG_KALLSYMS_ALL they are all that
 * the list has among the data, and each would claim every variable up to the next. */
static bool is_boundary(const struct kallsyms_entry *entry)
{
	static const char *const marks[] = { "_text",	   "_stext",	   "_etext",
					     "_sinittext", "_einittext",   "_sdata",
					     "_edata",	   "_end",	   "__bss_start",
					     "__bss_stop", "__init_begin", "__init_end" };
	const char *name = entry->name;
	if (*name != '_')
		return false;
	for (size_t i = 0; i < ARRAY_LEN(marks); i++)
		if (str_eq(name, marks[i]))
			return true;
	if (is_function(entry))
		return str_ends(name, "_text_start") || str_ends(name, "_text_end");
	return str_starts(name, "__start_") || str_starts(name, "__stop_") ||
	       str_starts(name, "__end_");
}

void kallsyms_export(const struct kallsyms *list, const char *module, uint64_t base,
		     struct symtab *table)
{
	size_t next = 0;
	if (!*module)
		vec_reserve(&table->symbols, list->entries.len);
	vec_for_each(entry, &list->entries) {
		if (entry->address < base || !str_eq(entry->module, module) || is_boundary(entry))
			continue;
		while (next < list->entries.len && list->entries.at[next].address <= entry->address)
			next++;
		bool code = is_function(entry);
		uint64_t size = next < list->entries.len
					? list->entries.at[next].address - entry->address
					: UINT64_MAX;
		if (size > (code ? MAX_FUNCTION_BYTES : MAX_VARIABLE_BYTES))
			size = PAGE_BYTES - entry->address % PAGE_BYTES;
		symtab_add(table, (struct symbol){ .vaddr = entry->address - base,
						   .size = size,
						   .name = entry->name,
						   .kind = code ? SYMBOL_FUNCTION : SYMBOL_VARIABLE,
						   .rank = entry->type == 'W'	  ? RANK_WEAK
							   : isupper(entry->type) ? RANK_GLOBAL
										  : RANK_LOCAL });
	}
}

static struct cursor note_part(struct cursor *in, uint32_t size)
{
	struct cursor part = cursor_slice(in, size);
	cursor_take(in, -in->pos % 4);
	return part;
}

struct build_id kallsyms_running_build_id(const char *sysfs, const char *module)
{
	SCOPED(free_ptr)
	char *path = *module ? xasprintf("%s/module/%s/notes/.note.gnu.build-id", sysfs, module)
			     : xasprintf("%s/kernel/notes", sysfs);
	SCOPED(buffer_deinit) struct buffer notes = { 0 };
	error_free(file_read(path, &notes));
	struct cursor in = cursor_make(notes.data, notes.len, HOST_BIG_ENDIAN);
	while (cursor_left(&in) && !in.overrun) {
		uint32_t owner_size = cursor_u32(&in), size = cursor_u32(&in),
			 type = cursor_u32(&in);
		struct cursor owner = note_part(&in, owner_size), id = note_part(&in, size);
		if (type == NT_GNU_BUILD_ID && owner.size == sizeof(ELF_NOTE_GNU) &&
		    memcmp(owner.data, ELF_NOTE_GNU, owner.size) == 0)
			return build_id_of(id.data, id.size);
	}
	return (struct build_id){ "" };
}
