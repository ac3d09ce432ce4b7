/* A binary's call frame information, open through libdw: .eh_frame, and for what that lacks
 * .debug_frame, which may be in a separate debug file.
 *
 * It is read when first asked for, and keeps no descriptor. libdw is not thread-safe, so a table
 * and the frames from it may be used only while it is locked. Addresses are the binary's own. */
#pragma once

#include <elfutils/libdw.h>

#include "decode/binary/binary.h"

struct frame_table;

/* What else the file tells of an address. */
struct frame_facts {
	uint16_t elf_machine; /* 0 if the file is not to be had */
	bool is_go;	      /* the binary has Go code */
	bool at_entry;	      /* it is in the few instructions with which a process starts */
	bool in_stub;	      /* in a PLT */
	uint8_t stub_pushes;  /* words that such a stub of x86 has pushed by then */
};

struct frame_table *frame_table_lock(struct binary *binary);
void frame_table_unlock(struct frame_table *table);
void frame_table_destroy(struct frame_table *table);

struct frame_facts frame_table_facts(const struct frame_table *table, uint64_t vaddr);
/* These give a frame for the caller to free, or NULL. */
Dwarf_Frame *frame_table_find_eh(struct frame_table *table, uint64_t vaddr);
Dwarf_Frame *frame_table_find_debug(struct frame_table *table, uint64_t vaddr);
