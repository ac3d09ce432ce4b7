/* Closes the ways round the shim's exported functions.
 *
 * An allocator has other names for them (__libc_free, sdallocx, mi_free), and its own can be had
 * from dlsym() or with RTLD_DEEPBIND. Every such way starts at a symbol of the library that defines
 * malloc(). So those symbols are pointed at stand-ins, as are the slots that the loader has already
 * filled from them. Exporting the other names instead would make programs believe that they have
 * an allocator which they lack. */
#include "record/sources/heap/shim/loaded.h"
#include "record/sources/heap/shim/shim.h"

struct target {
	any_function *original;
	struct allocator_function function;
};

/* EIGHT(F, 0) is F(00) to F(07), which are octal. */
#define EIGHT(F, n) F(n##0) F(n##1) F(n##2) F(n##3) F(n##4) F(n##5) F(n##6) F(n##7)
#define SIXTY_FOUR(F, n) \
	EIGHT(F, n##0)   \
	EIGHT(F, n##1)   \
	EIGHT(F, n##2) EIGHT(F, n##3) EIGHT(F, n##4) EIGHT(F, n##5) EIGHT(F, n##6) EIGHT(F, n##7)
#define EACH_TARGET(F) SIXTY_FOUR(F, 00) SIXTY_FOUR(F, 01) SIXTY_FOUR(F, 02)

static struct target targets[3 * 64];
static size_t target_count;

#define DEFINE(n)                                                                    \
	static uintptr_t stand_in_##n(ANY_PARAMETERS)                                \
	{                                                                            \
		return targets[n].function.handle(                                   \
			&THIS_CALL(targets[n].original, targets[n].function.first)); \
	}
#define NAME(n) stand_in_##n,
EACH_TARGET(DEFINE)
static any_function *const stand_ins[COUNT(targets)] = { EACH_TARGET(NAME) };

enum { MOST_STRANGERS = 8 };

struct survey {
	size_t objects;
	bool complete;
	struct object libc;
	/* Allocators of whose functions we know only the standard ones. */
	struct object strangers[MOST_STRANGERS];
	size_t stranger_count;
};

static bool is_shim(const struct object *object)
{
	return object->dynamic == _DYNAMIC;
}

static any_function *stand_in_for(uintptr_t address)
{
	for (size_t i = 0; i < target_count; i++)
		if ((uintptr_t)targets[i].original == address)
			return stand_ins[i];
	return NULL;
}

static bool redirect_symbol(const struct object *object, ElfW(Sym) * symbol)
{
	if (!symbol_is_function(symbol))
		return true;
	struct allocator_function function =
		allocator_function_named(object->names + symbol->st_name);
	if (!function.handle)
		return true;
	uintptr_t address = object->base + symbol->st_value;
	if (!stand_in_for(address)) {
		if (target_count == COUNT(targets))
			return false;
		targets[target_count++] = (struct target){ (any_function *)address, function };
	}
	/* On ppc64 the other bits give a second entry point, which only the original has. */
	symbol->st_other = ELF64_ST_VISIBILITY(symbol->st_other);
	symbol->st_value = (uintptr_t)stand_in_for(address) - object->base;
	return true;
}

/* A program's own malloc() is no part of this: its blocks are not recorded. */
static void redirect_symbols(const struct object *object, void *context)
{
	struct survey *survey = context;
	if (!survey->objects++ || is_shim(object) || !object_defines(object, "malloc"))
		return;
	if (object_defines(object, "__libc_start_main")) {
		survey->libc = *object;
	} else if (!object_defines(object, "mallocx") && !object_defines(object, "tc_malloc") &&
		   !object_defines(object, "mi_malloc")) {
		if (survey->stranger_count < MOST_STRANGERS)
			survey->strangers[survey->stranger_count++] = *object;
		else
			survey->complete = false;
	}
	ElfW(Sym) *end = object_symbols_end(object);
	if (!object_unprotect(object, object->symbols, end, true)) {
		survey->complete = false;
		return;
	}
	for (ElfW(Sym) *symbol = object->symbols; symbol < end; symbol++)
		survey->complete &= redirect_symbol(object, symbol);
	object_unprotect(object, object->symbols, end, false);
}

/* Whether it is of an allocator's own interface, and may free blocks for all we know. Reserved
 * names are a compiler's or a sanitizer's, and mallinfo() and its kin only report. */
static bool is_unknown_entry(const struct survey *survey, const char *name)
{
	for (size_t i = 0; i < survey->stranger_count; i++)
		if (object_defines(&survey->strangers[i], name))
			return *name != '_' && !after_prefix(name, "mall") &&
			       !allocator_function_named(name).handle &&
			       !(survey->libc.symbols && object_defines(&survey->libc, name));
	return false;
}

static void redirect_slot(const struct object *object, const ElfW(Sym) * symbol, uintptr_t *slot,
			  void *context)
{
	struct survey *survey = context;
	if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT)
		return;
	if (symbol->st_shndx == SHN_UNDEF &&
	    is_unknown_entry(survey, object->names + symbol->st_name))
		survey->complete = false;
	any_function *stand_in = stand_in_for(*slot);
	if (!stand_in)
		return;
	if (!object_unprotect(object, slot, slot + 1, true)) {
		survey->complete = false;
		return;
	}
	*slot = (uintptr_t)stand_in;
	object_unprotect(object, slot, slot + 1, false);
}

static void redirect_slots(const struct object *object, void *survey)
{
	if (!is_shim(object))
		object_visit_slots(object, redirect_slot, survey);
}

bool redirect_allocators(void)
{
	struct survey survey = { .complete = true };
	objects_visit(redirect_symbols, &survey);
	objects_visit(redirect_slots, &survey);
	return survey.complete;
}
