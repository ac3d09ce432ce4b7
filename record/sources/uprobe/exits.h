/* Where to stop a thread to see what a function returns.
 *
 * The kernel's uretprobes replace the return address, which ends a program that throws an exception
 * through the function, moves its stack as Go does, or switches stacks. So the function's own
 * return instructions are probed, and those of the functions that it jumps to. If it may jump to
 * where nobody can tell, as into a library, the instructions after the calls of it are probed too.
 *
 * A probe amid an instruction would corrupt the program. So each place comes from decoding the
 * whole of a function whose bounds the binary gives. */
#pragma once

#include "decode/arch/insn.h"
#include "decode/binary/binary.h"

/* In the binary's own addresses, in order. */
struct exits {
	u64_vec returns, after_calls;
};

void exits_find(const struct instruction_set *set, struct binary *binary, const u64_vec *functions,
		struct exits *exits);
void exits_deinit(struct exits *exits);
