/* The target's time in the kernel, as the kernel accounts for it, for a timer that may not sample
 * there.
 *
 * A process's account passes to its parent when it is reaped. So the sum over the living processes,
 * each with its reaped children, and over memrec's own reaped children, grows by what they all did.
 */
#pragma once

#include "record/os/target.h"

struct kernel_account {
	uint64_t time, page_faults;
};

struct kernel_time {
	const struct target *target;	       /* NULL until it has begun */
	struct kernel_account at_first, grown; /* at the window's opening; in earlier windows */
	bool lost_tasks;		       /* one has ended in a window */
	/* Of each of the target's tasks, whose account is out of reach once it has ended. */
	VEC(struct kernel_account) last_seen;
	uint64_t next_look;
};

/* At each opening and closing of the window. `processes` are the recorded ones that are alive. */
void kernel_time_resume(struct kernel_time *clock, const struct target *target,
			const u64_vec *processes);
void kernel_time_pause(struct kernel_time *clock, const u64_vec *processes);
void kernel_time_discard(struct kernel_time *clock);
void kernel_time_deinit(struct kernel_time *clock);

/* Call it several times a second. It takes about a thousandth of the time at most. */
void kernel_time_look(struct kernel_time *clock);
/* `missed` is the CPU time that the timer ran for and that no sample stands for. The page faults
 * may be VALUE_UNKNOWN. */
struct kernel_account kernel_time_total(const struct kernel_time *clock, uint64_t missed);
