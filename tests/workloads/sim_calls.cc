/* Each after_*() and in_*() stores to `cell` once, where a call chain is easy to get wrong. */
#include <csetjmp>
#include <csignal>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define FUNCTION extern "C" __attribute__((noinline))
/* Keeps the call before it from being a tail call. */
#define STAY() __asm__ volatile("" ::: "memory")
#define STORER(name)             \
	FUNCTION void name()     \
	{                        \
		cell = __LINE__; \
	}

volatile int cell;
static sigjmp_buf landing;
enum way { RETURN, JUMP, THROW };

STORER(after_return)
STORER(after_jump)
STORER(after_throw)
STORER(after_tail_call)
STORER(after_signal)
STORER(in_handler)
STORER(in_depth)
STORER(in_thread)
STORER(in_child)

FUNCTION void descend(int depth, way out)
{
	if (depth)
		descend(depth - 1, out);
	else if (out == JUMP)
		siglongjmp(landing, 1);
	else if (out == THROW)
		throw out;
	else
		in_depth();
	STAY();
}

FUNCTION void tail_caller()
{
	after_tail_call();
}

FUNCTION void handler(int)
{
	in_handler();
	STAY();
}

FUNCTION void *worker(void *)
{
	in_thread();
	pthread_exit(nullptr);
}

FUNCTION void outer()
{
	descend(10000, RETURN);
	after_return();
	if (!sigsetjmp(landing, 0))
		descend(5, JUMP);
	after_jump();
	try {
		descend(5, THROW);
	} catch (way) {
		after_throw();
	}
	tail_caller();
	raise(SIGUSR1);
	after_signal();
	for (int i = 0; i < 2; i++) {
		pthread_t thread;
		pthread_create(&thread, nullptr, worker, nullptr);
		pthread_join(thread, nullptr);
	}
	if (!fork()) {
		in_child();
		_exit(0);
	}
	wait(nullptr);
	STAY();
}

int main() // NOLINT(bugprone-exception-escape): outer() catches it
{
	char above_outer[1 << 16];
	stack_t stack = { above_outer, 0, sizeof(above_outer) };
	struct sigaction action = {};
	action.sa_handler = handler;
	action.sa_flags = SA_ONSTACK;
	sigaltstack(&stack, nullptr);
	sigaction(SIGUSR1, &action, nullptr);
	outer();
	STAY();
}
