#include "report/analysis/busy_lock.h"

#include "report/analysis/shared_line.h"

enum {
	AROUND_SAMPLES = 4,
	/* With fewer atomic samples than one in so many, the line is mostly read. */
	SAMPLES_PER_ATOMIC = 40,
	MOST_USERS_ASKED = 256,
};

/* The samples of the functions that update the line atomically. */
struct lock {
	struct tick **at;
	size_t len, cap, atomics;
	struct rowmap functions, addresses, lockers, users;
};

static void lock_deinit(struct lock *lock)
{
	vec_deinit(lock);
	rowmap_deinit(&lock->functions);
	rowmap_deinit(&lock->addresses);
	rowmap_deinit(&lock->lockers);
	rowmap_deinit(&lock->users);
}

static void lock_init(struct lock *lock, struct tick *at, size_t len)
{
	*lock = (struct lock){ 0 };
	rowmap_init(&lock->functions, 1, 0);
	rowmap_init(&lock->addresses, 1, 0);
	rowmap_init(&lock->lockers, 1, 0);
	rowmap_init(&lock->users, 1, 0);
	for (const struct tick *tick = at; tick < at + len; tick++) {
		if (!tick->locked)
			continue;
		lock->atomics++;
		rowmap_intern(&lock->functions, tick->symoff);
		rowmap_intern(&lock->addresses, &(uint64_t){ tick->low_addr });
		rowmap_intern(&lock->lockers, &tick->thread);
	}
	for (struct tick *tick = at; lock->lockers.len > 1 && tick < at + len; tick++) {
		if (!rowmap_get(&lock->functions, tick->symoff))
			continue;
		vec_push(lock, tick);
		rowmap_intern(&lock->users, &tick->thread);
	}
}

static bool mingles(const struct lock *lock, size_t i)
{
	bool before = false, after = false;
	for (size_t step = 1; step <= AROUND_SAMPLES; step++) {
		before |= step <= i && lock->at[i - step]->thread != lock->at[i]->thread;
		after |= i + step < lock->len && lock->at[i + step]->thread != lock->at[i]->thread;
	}
	return before && after;
}

static bool has_company(const struct ticks *ticks, const struct lock *lock, const struct tick *tick)
{
	for (size_t i = 0; i < MIN(lock->users.len, MOST_USERS_ASKED); i++) {
		uint64_t thread = *rowmap_key(&lock->users, i);
		if (thread != tick->thread && ticks_ran_near(ticks, thread, tick))
			return true;
	}
	return false;
}

void busy_lock_mark(const struct ticks *ticks, struct tick *at, size_t len)
{
	size_t first_atomic = 0;
	while (first_atomic < len && !at[first_atomic].locked)
		first_atomic++;
	if (first_atomic == len)
		return;
	SCOPED(lock_deinit) struct lock lock;
	lock_init(&lock, at, len);
	size_t proofs = 0;
	for (size_t i = 0; i < lock.len; i++)
		proofs += mingles(&lock, i) && has_company(ticks, &lock, lock.at[i]);
	if (proofs < FEWEST_INFERRED || 4 * proofs < lock.len ||
	    lock.atomics * SAMPLES_PER_ATOMIC < lock.len)
		return;
	for (size_t i = 0; i < lock.len; i++) {
		struct tick *tick = lock.at[i];
		tick->takes_lock = mingles(&lock, i);
		tick->writes |= rowmap_get(&lock.addresses, &(uint64_t){ tick->low_addr }) != NULL;
	}
}
