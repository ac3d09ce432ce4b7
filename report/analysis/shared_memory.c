#include "report/analysis/shared_memory.h"

#include <math.h>

#include "report/analysis/name_list.h"

enum { NAMES_SHOWN = 3 };
enum { BY_MEMORY, BY_INPUT, BY_PID };

static const struct key shared_memory = { .name = "shared memory",
					  .needs = DATA_COLUMNS,
					  .two_words = true,
					  .fill = fill_shared_memory };

/* A process's use of one piece of shared memory. */
struct user {
	uint64_t memory, pid, events;
	struct shared_memory_use use;
	struct value_range life;
};

typedef VEC(struct user) user_vec;

/* The simulator that first modelled time was also the first to look across processes. */
static bool sees_processes_apart(const struct event *event)
{
	return event_has(event, CAP_MODELLED_CONTENTION) && !event_has(event, CAP_MODELLED_TIME);
}

bool shared_memory_is_unseen(const struct dataset *dataset)
{
	vec_for_each(event, &dataset->events)
		if (sees_processes_apart(event))
			return true;
	return false;
}

bool shared_memory_query(const struct dataset *dataset, struct query *out)
{
	/* A process that the filters leave out takes lines from the others too. */
	*out = (struct query){ .keys = { &shared_memory, &input_key, &keys[KEY_PID] },
			       .key_count = 3,
			       .unfiltered = true };
	bool mapped = false;
	vec_for_each(input, &dataset->inputs)
		vec_for_each(mapping, &input->trace->sideband.mappings)
			mapped |= mapping->flags & MAPPING_SHARED && mapping->flags & MAPPING_WRITE;
	return mapped && shared_memory_is_unseen(dataset);
}

static user_vec find_users(struct dataset *dataset, const struct result *result,
			   const struct rowmap *lifetimes)
{
	user_vec users = { 0 };
	for (size_t row = 0; row < result_rows(result); row++) {
		const uint64_t *memory = result_key(result, row, BY_MEMORY);
		uint64_t pid = *result_key(result, row, BY_PID);
		if (*memory != VALUE_UNKNOWN &&
		    sees_processes_apart(&dataset->events.at[result_event(result, row)]))
			vec_push(&users,
				 (struct user){
					 *memory, pid, tally_events(result_tally(result, row)),
					 shared_memory_use_of(dataset, memory),
					 lifetime_of(lifetimes, *result_key(result, row, BY_INPUT),
						     pid) });
	}
	return users;
}

static int compare_users(const void *left, const void *right)
{
	const struct user *a = left, *b = right;
	return COMPARE(a->memory, b->memory);
}

static bool has_rival(const struct user *user, const struct user *first, const struct user *end)
{
	for (const struct user *other = first; other < end && other->memory == user->memory;
	     other++)
		if (other->pid != user->pid && (user->use.writable || other->use.writable) &&
		    lifetimes_overlap(user->life, other->life))
			return true;
	return false;
}

void shared_memory_add_gap(struct dataset *dataset, const struct result *result,
			   const struct rowmap *lifetimes, const char *rule, struct gaps *gaps)
{
	user_vec users = find_users(dataset, result, lifetimes);
	vec_sort(&users, compare_users);
	SCOPED(name_list_deinit) struct name_list names = { 0 };
	SCOPED(u64_vec_deinit) u64_vec pids = { 0 };
	const struct user *first = users.at;
	vec_for_each(user, &users) {
		first = first->memory == user->memory ? first : user;
		if (has_rival(user, first, users.at + users.len)) {
			name_list_add(&names, user->use.path, user->events);
			vec_push(&pids, user->pid);
		}
	}
	vec_deinit(&users);
	u64_vec_sort_unique(&pids);
	if (pids.len)
		gaps_add(gaps, rule, NAN,
			 arena_printf(&gaps->arena,
				      "%zu processes use writable shared memory (%s), and the "
				      "simulator that made this trace could not see sharing "
				      "between processes",
				      pids.len, name_list_text(&names, NAMES_SHOWN, &gaps->arena)));
}
