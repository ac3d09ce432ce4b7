#include "record/sources/uprobe/probe_set.h"

#include <inttypes.h>

#include "decode/arch/arch.h"
#include "decode/elf/elf_file.h"
#include "record/os/machine.h"
#include "record/sources/uprobe/exits.h"

struct definer {
	const struct instruction_set *set;
	struct tracefs *tracefs;
	int file;
	struct binary *binary;
	const char *events[PROBE_KINDS];
};

struct error *probes_check_machine(void)
{
	const struct instruction_set *set = machine_instruction_set();
	if (!set)
		return error_new(ERR_USAGE, "memrec cannot read this architecture's code");
	return set->decode ? NULL
			   : error_new(ERR_USAGE, "this memrec was built without %s", set->lacking);
}

/* As the kernel calls it. */
static void put_register(const struct instruction_set *set, uint64_t number, struct buffer *out)
{
	static const char *const x86[] = { "ax", "dx", "cx", "bx", "si", "di", "bp", "sp" };
	if (set != &x86_64_instructions)
		buffer_printf(out, "%%x%" PRIu64, number);
	else if (number < ARRAY_LEN(x86))
		buffer_printf(out, "%%%s", x86[number]);
	else
		buffer_printf(out, "%%r%" PRIu64, number);
}

static struct error *add_probe(const struct definer *definer, enum probe_kind kind, uint64_t offset,
			       size_t probe, const struct watch_operand *operands)
{
	const struct instruction_set *set = definer->set;
	bool is_x86 = set == &x86_64_instructions;
	const char *returned = is_x86 ? "%ip" : "%pc", *returns = is_x86 ? "$stack0" : "%x30";
	SCOPED(buffer_deinit) struct buffer fields = { 0 };
	buffer_printf(&fields, "probe=\\%zu sp=$stack to=%s", probe,
		      probe == PROBE_AFTER_CALL ? returned : returns);
	for (size_t role = 0; role < WATCH_ROLES; role++) {
		buffer_printf(&fields, " value%zu=", role);
		if (operands[role].mask)
			put_register(set, operands[role].value, &fields);
		else
			buffer_puts(&fields, "\\0");
	}
	return tracefs_add_probe(definer->tracefs, definer->events[kind], definer->file, offset,
				 buffer_str(&fields));
}

static struct error *add_exits(const struct definer *definer, const u64_vec *places, size_t probe)
{
	struct watch_operand result[WATCH_ROLES] = { { definer->set->result_register,
						       UINT64_MAX } };
	vec_for_each(vaddr, places) {
		uint64_t offset;
		if (segments_offset(binary_segments(definer->binary), *vaddr, 1, &offset))
			TRY(add_probe(definer, PROBES_PLAIN, offset, probe, result));
	}
	return NULL;
}

static uint64_t vaddr_of(const struct binary *binary, uint64_t offset)
{
	vec_for_each(segment, &binary_segments(binary)->list)
		if (offset - segment->offset < segment->file_size)
			return segment->vaddr + offset - segment->offset;
	return 0;
}

/* Go passes arguments in other registers, and a call may go on in another thread. */
static bool is_go_function(struct binary *binary, uint64_t vaddr)
{
	uint32_t index = symtab_find(binary_symtab(binary), SYMBOL_FUNCTION, vaddr);
	if (index == SYMBOL_NONE || !strchr(binary_symbol(binary, index)->name, '.'))
		return false;
	SCOPED(elf_file_close) struct elf_file file = { 0 };
	error_free(elf_file_open(binary_path(binary), &file));
	return file.elf && elf_file_is_go(&file);
}

static struct error *add_watches(const struct definer *definer, const watch_vec *watches,
				 size_t first)
{
	SCOPED(u64_vec_deinit) u64_vec functions = { 0 };
	vec_for_each(watch, watches) {
		uint64_t vaddr = vaddr_of(definer->binary, watch->offset);
		if (is_go_function(definer->binary, vaddr))
			return error_new(ERR_USAGE, "uprobes cannot follow the calls of Go");
		bool returns = watch_needs_return(watch->action);
		if (returns)
			vec_push(&functions, vaddr);
		TRY(add_probe(definer, returns ? PROBES_WITH_STACK : PROBES_PLAIN, watch->offset,
			      PROBE_FIRST_WATCH + first + (watch - watches->at), watch->operands));
	}
	SCOPED(exits_deinit) struct exits exits = { 0 };
	exits_find(definer->set, definer->binary, &functions, &exits);
	TRY(add_exits(definer, &exits.returns, PROBE_RETURN));
	return add_exits(definer, &exits.after_calls, PROBE_AFTER_CALL);
}

struct error *probe_set_define(struct tracefs *tracefs, int file, const watch_vec *watches,
			       size_t first, struct probe_set *set)
{
	SCOPED(free_ptr) char *path = xasprintf("/proc/self/fd/%d", file);
	struct binary_set *binaries = binary_set_create(&(struct binary_search){ 0 }, NULL);
	struct mapping mapping = { .flags = MAPPING_EXEC, .path = path, .build_id = "" };
	binary_set_add_saved(binaries, &(struct sideband){ 0 });
	struct definer definer = { machine_instruction_set(), tracefs, file,
				   .binary = binary_set_add(binaries, &mapping) };
	for (size_t kind = 0; kind < PROBE_KINDS; kind++)
		definer.events[kind] = tracefs_add_event(tracefs);
	struct error *err = add_watches(&definer, watches, first);
	for (size_t kind = 0; kind < PROBE_KINDS; kind++)
		if (!tracefs_event_id(tracefs, definer.events[kind], &set->events[kind]))
			set->events[kind] = 0;
	binary_set_destroy(binaries);
	return err;
}
