/* A scheduler scans its tasks for the earliest deadline. Each task carries saved registers and a
 * name that the scan never reads. The fix moves those to a separate array.
 *
 * Pattern: fat-struct in pick_next
 */
#include "../pattern.h"

#include <array>

constexpr int task_count = 120000, ticks = 160;

struct Context {
	std::array<uint64_t, 25> registers;
	std::array<char, 32> name;
};

struct Task {
	uint32_t deadline, penalty;
#ifndef FIXED
	Context context;
#endif
};

static std::array<Task, task_count> tasks;

static Context &context_of(int id)
{
#ifdef FIXED
	static std::array<Context, task_count> contexts;
	return contexts[id];
#else
	return tasks[id].context;
#endif
}

extern "C" SEPARATE int pick_next()
{
	uint32_t earliest = UINT32_MAX;
	const Task *chosen = tasks.data();
	for (const Task &task : tasks)
		if (__builtin_expect(task.deadline + task.penalty < earliest, 0)) {
			earliest = task.deadline + task.penalty;
			chosen = &task;
		}
	return chosen - tasks.data();
}

int main()
{
	uint64_t seed = 2, total = 0;
	for (Task &task : tasks)
		task.deadline = random_below(&seed, 1 << 24);
	for (int tick = 0; tick < ticks; tick++) {
		int id = pick_next();
		tasks[id].penalty += 5000;
		total += id + context_of(id).registers[0]++;
	}
	printf("%lu\n", total);
}
