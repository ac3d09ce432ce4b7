/* A kernel's list of symbols, as in /proc/kallsyms or System.map: "ADDRESS TYPE NAME [MODULE]".
 *
 * It gives no sizes, so a symbol ends where the next begins. The zero value is an empty list. */
#pragma once

#include "base/buffer.h"
#include "decode/elf/elf_file.h"
#include "decode/elf/symtab.h"

struct kallsyms_entry {
	uint64_t address;
	const char *name, *module; /* the latter is "" for the kernel itself */
	unsigned char type;
};

struct kallsyms {
	struct buffer text;
	VEC(struct kallsyms_entry) entries; /* by address */
};

/* Fails if the file has no addresses, as when kernel.kptr_restrict hides them. */
struct error *kallsyms_read(const char *path, struct kallsyms *list);
void kallsyms_deinit(struct kallsyms *list);

/* Of a symbol of the kernel itself; 0 if there is none. */
uint64_t kallsyms_address(const struct kallsyms *list, const char *name);
/* Of the module's first function; 0 if there is none. */
uint64_t kallsyms_module_start(const struct kallsyms *list, const char *module);
/* Adds the module's symbols from `base` on, at their distance from it. */
void kallsyms_export(const struct kallsyms *list, const char *module, uint64_t base,
		     struct symtab *table);

/* Of the running kernel, or of one of its modules unless that is "". `sysfs` stands for /sys. */
struct build_id kallsyms_running_build_id(const char *sysfs, const char *module);
