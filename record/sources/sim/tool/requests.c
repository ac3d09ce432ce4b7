/* Hands each of the program's client requests to the part of the tool that it concerns. */
#include "record/sources/sim/tool/tool.h"

#define MEMREC_DISABLE
#include "include/memrec.h"

/* `args` are the request and its five arguments. False leaves the program its default result. */
static Bool answer(ThreadId id UNUSED, UWord *args, UWord *result)
{
	switch (args[0]) {
	case HEAP_CLIENT_REQUEST:
		return heap_answer_shim(args[1], result);
	case MEMREC_HELLO_:
		*result = 1;
		return True;
	case MEMREC_START_:
	case MEMREC_STOP_:
		window_ask(args[0] == MEMREC_START_ ? WINDOW_START : WINDOW_STOP);
		return True;
	default:
		allocators_hear_request(args);
		return window_answer_callgrind(args[0]);
	}
}

void requests_register(void)
{
	VG_(needs_client_requests)(answer);
}
