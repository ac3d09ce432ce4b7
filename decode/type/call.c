/* What a call does to its caller's registers, by the callee's DWARF and the language's ABI. */
#include <dwarf.h>

#include "decode/binary/debug_info.h"
#include "decode/type/step.h"

enum { WORD = 8 };

static bool has_flag(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	bool flag;
	return dwarf_attr_integrate(die, name, &attribute) &&
	       dwarf_formflag(&attribute, &flag) == 0 && flag;
}

/* Go has its results among the parameters. */
static const struct type *result_type(const struct stepper *stepper, Dwarf_Die die)
{
	if (stepper->language != LANGUAGE_GO)
		return type_pool_type_of(stepper->pool, &die);
	for (int end = dwarf_child(&die, &die); !end; end = dwarf_siblingof(&die, &die))
		if (has_flag(&die, DW_AT_variable_parameter))
			return type_pool_type_of(stepper->pool, &die);
	return NULL;
}

/* Go's allocators are given the address of a type, in the register where they return their block.
 */
static const struct type *allocated_type(const struct stepper *stepper, const char *callee)
{
	static const char *const allocators[] = { "runtime.newobject", "runtime.newarray",
						  "runtime.makeslice", "runtime.makeslicecopy",
						  "runtime.growslice" };
	struct value argument = stepper->state.registers[stepper->set->result_register];
	for (size_t i = 0; !argument.base && !argument.step && i < ARRAY_LEN(allocators); i++)
		if (str_eq(callee, allocators[i]))
			return type_pool_go_type(stepper->pool, argument.offset);
	return NULL;
}

/* Rust returns a struct of one word, such as an Option of a reference, as that word. */
static const struct type *result_pointee(const struct stepper *stepper, Dwarf_Die callee)
{
	const struct type *type = result_type(stepper, callee);
	return type && (type->kind == TYPE_POINTER ||
			(type->language == LANGUAGE_RUST && type->size == WORD))
		       ? type_pool_pointee_at(stepper->pool, (struct place){ type, 0 })
		       : NULL;
}

/* Code reads a register after a call only if it has a result or was kept, and a compiler that knows
 * the callee keeps more than the ABI does. Results are in the first few, except in Go, whose write
 * barrier again keeps all but those of its result and of the linker, on x86-64 and arm64. */
static uint64_t registers_written(const struct stepper *stepper, const char *callee)
{
	if (stepper->language == LANGUAGE_OTHER)
		return stepper->instruction->writes;
	if (stepper->language != LANGUAGE_GO)
		return stepper->instruction->writes & (BIT(3) - 1);
	if (strstr(callee, "gcWriteBarrier"))
		return BIT(11) | BIT(16) | BIT(17) | BIT(25) | BIT(27) | BIT(30);
	return ~(BIT(stepper->set->stack_pointer) | BIT(stepper->set->frame_pointer));
}

/* Go's DWARF does not mark these. */
static bool panics(const char *callee)
{
	return str_starts(callee, "runtime.panicIndex") ||
	       str_starts(callee, "runtime.panicSlice") ||
	       str_starts(callee, "runtime.panicBounds") ||
	       str_starts(callee, "runtime.panicdottype") ||
	       str_eq(callee, "runtime.panicdivide") || str_eq(callee, "runtime.panicshift") ||
	       str_eq(callee, "runtime.gopanic") || str_eq(callee, "runtime.throw");
}

struct call_effect call_effect(const struct stepper *stepper)
{
	struct debug_scopes scopes;
	uint64_t target = stepper->instruction->target;
	if (!target || !debug_info_scopes(stepper->info, target, &scopes) || !scopes.len)
		return (struct call_effect){ registers_written(stepper, ""), VALUE_ANY, false };
	Dwarf_Die *callee = &scopes.at[0];
	const char *name = dwarf_diename(callee) ?: "";
	return (struct call_effect){ registers_written(stepper, name),
				     value_pointer(allocated_type(stepper, name)
							   ?: result_pointee(stepper, *callee)),
				     has_flag(callee, DW_AT_noreturn) || panics(name) };
}
