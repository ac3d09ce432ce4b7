/* Hands each of the program's client requests to the part of the tool that it concerns. */
#include "record/sources/sim/tool/tool.h"

/* `args` are the request and its five arguments. False leaves the program its default result. */
static Bool answer(ThreadId id UNUSED, UWord *args, UWord *result)
{
	switch (args[0]) {
	case HEAP_CLIENT_REQUEST:
		return heap_answer_shim(args[1], result);
	default:
		allocators_hear_request(args);
		return False;
	}
}

void requests_register(void)
{
	VG_(needs_client_requests)(answer);
}
