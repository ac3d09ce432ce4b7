/* Two shards each have a rate limiter of their own, but both limiters lie in one cache
 * line. The fix gives each its own line.
 *
 * Pattern: false-sharing in admit
 */
#include "../pattern.h"
#include "../two_threads.h"

enum { REQUESTS = 7000000 };

struct limiter {
	long tokens, admitted;
#ifdef FIXED
	char padding[112];
#endif
};

SEPARATE void admit(struct limiter *limiter, int cost)
{
	if (__atomic_add_fetch(&limiter->tokens, 3, __ATOMIC_RELAXED) < cost)
		return;
	__atomic_fetch_sub(&limiter->tokens, cost, __ATOMIC_RELAXED);
	__atomic_fetch_add(&limiter->admitted, 1, __ATOMIC_RELAXED);
}

static void *serve(void *limiter)
{
	for (int i = 0; i < REQUESTS; i++)
		admit(limiter, 1 + (i & 7));
	return NULL;
}

int main(void)
{
	static _Alignas(128) struct limiter limiters[2];
	run_two_threads(serve, &limiters[0], &limiters[1]);
	printf("%ld\n", limiters[0].admitted + limiters[1].admitted);
}
