#include "record/sources/uprobe/pairing.h"

#include "base/vec.h"

/* Threads without an open call are dropped whenever there have come to be this many more. */
enum { MOST_OPEN = 64, IDLE_THREADS = 4096 };

struct open_call {
	const struct watch *watch;
	struct hit hit;
	struct call_stack stack;
};

typedef VEC(struct open_call) open_calls;

static open_calls *calls_at(const struct pairing *calls, size_t index)
{
	return (open_calls *)rowmap_values(&calls->threads, index);
}

void pairing_init(struct pairing *calls)
{
	rowmap_init(&calls->threads, 1, sizeof(open_calls) / sizeof(uint64_t));
}

void pairing_forget(struct pairing *calls)
{
	for (size_t i = 0; i < calls->threads.len; i++)
		vec_deinit(calls_at(calls, i));
	rowmap_clear(&calls->threads);
}

void pairing_deinit(struct pairing *calls)
{
	pairing_forget(calls);
	rowmap_deinit(&calls->threads);
}

static void drop_idle_threads(struct pairing *calls)
{
	struct pairing old = *calls;
	pairing_init(calls);
	for (size_t i = 0; i < old.threads.len; i++) {
		open_calls *open = calls_at(&old, i);
		if (open->len)
			*calls_at(calls, rowmap_intern(&calls->threads,
						       rowmap_key(&old.threads, i))) = *open;
		else
			vec_deinit(open);
	}
	rowmap_deinit(&old.threads);
}

/* Those that the thread may still be in. */
static open_calls *find_open(struct pairing *calls, const struct hit *hit)
{
	if (calls->threads.len % IDLE_THREADS == IDLE_THREADS - 1 &&
	    !rowmap_get(&calls->threads, &hit->tid))
		drop_idle_threads(calls);
	open_calls *open = calls_at(calls, rowmap_intern(&calls->threads, &hit->tid));
	for (; open->len && vec_last(open)->hit.stack_pointer < hit->stack_pointer; open->len--)
		calls->unfinished++;
	return open;
}

static bool is_same_frame(const struct hit *a, const struct hit *b)
{
	/* Above that, arm64 may have a signature. */
	const uint64_t address = BIT(48) - 1;
	return a->stack_pointer == b->stack_pointer &&
	       !((a->return_address ^ b->return_address) & address);
}

static bool is_hidden(const open_calls *open)
{
	vec_for_each(call, open)
		if (watch_hides_inner_calls(call->watch->action))
			return true;
	return false;
}

static void pass_on(const struct pairing *calls, const struct hit *hit, struct heap_event event,
		    const struct call_stack *stack)
{
	event.pid = hit->pid;
	event.time = hit->time;
	calls->receive(calls->context, event, stack);
}

/* A call in this very frame has jumped here, unless it is from elsewhere or this is its next. */
static void drop_replaced(struct pairing *calls, open_calls *open, const struct hit *hit,
			  const struct watch *watch)
{
	size_t kept = open->len;
	for (size_t i = open->len; i-- && open->at[i].hit.stack_pointer == hit->stack_pointer;)
		if (open->at[i].watch == watch || !is_same_frame(&open->at[i].hit, hit))
			kept = i;
	calls->unfinished += open->len - kept;
	open->len = kept;
}

void pairing_enter(struct pairing *calls, const struct hit *hit, const struct watch *watch,
		   const struct call_stack *stack)
{
	open_calls *open = find_open(calls, hit);
	drop_replaced(calls, open, hit, watch);
	struct heap_event event;
	if (watch_entry_event(watch->action, hit->values, &event))
		pass_on(calls, hit, event, &(struct call_stack){ 0 });
	if (watch_needs_return(watch->action) && open->len < MOST_OPEN)
		vec_push(open, (struct open_call){ watch, *hit, *stack });
}

void pairing_return(struct pairing *calls, const struct hit *hit)
{
	open_calls *open = find_open(calls, hit);
	while (open->len && is_same_frame(&vec_last(open)->hit, hit)) {
		const struct open_call *call = &open->at[--open->len];
		struct heap_event event;
		if (!is_hidden(open) && watch_return_event(call->watch->action, call->hit.values,
							   hit->values[0], &event))
			pass_on(calls, hit, event, &call->stack);
	}
}
