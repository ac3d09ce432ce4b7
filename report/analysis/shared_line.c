/* Each contended access is judged by how much of its trouble would stay if its bytes had a line of
 * their own. That part is true sharing, and the rest is false. It is all true sharing once the
 * conflicts on its bytes reach a quarter of its own thread's uses of them, or a quarter of the
 * conflicts on the busiest byte. Only threads that existed at the same time conflict. */
#include "report/analysis/shared_line.h"

#include <math.h>

enum {
	MAJOR_OVER_MINOR = 10,	   /* for "both" */
	BUSIEST_OVER_QUIETER = 20, /* for both sides to count as marked */
	/* Fields that are all shared truly are still not used equally often, nor sampled evenly. */
	UNEVENNESS = 4,
	/* Among fewer samples, those of a lock's users may fall on different bytes by chance. */
	FEWEST_ON_OTHER_LOCKS = 12,
};

/* What some threads did to a byte. */
struct byte_use {
	struct amount reads, writes;
};

/* One thread's accesses to the line. */
struct user {
	struct line_access *at;
	size_t len;
	struct value_range life;
};

typedef VEC(struct user) user_vec;

static struct amount amount_of(struct tally tally)
{
	return (struct amount){ (double)tally.samples, (double)tally_events(tally) };
}

static struct amount sum(struct amount a, struct amount b)
{
	return (struct amount){ a.samples + b.samples, a.events + b.events };
}

static struct amount least(struct amount a, struct amount b)
{
	return (struct amount){ fmin(a.samples, b.samples), fmin(a.events, b.events) };
}

static struct amount most(struct amount a, struct amount b)
{
	return (struct amount){ fmax(a.samples, b.samples), fmax(a.events, b.events) };
}

static struct amount times(struct amount amount, double factor)
{
	return (struct amount){ amount.samples * factor, amount.events * factor };
}

static bool counts(const struct shared_line *line, const struct line_access *access)
{
	bool precedes_lock = access->takes_lock && !access->writes;
	return !precedes_lock && (access->contention || !line->both_sides_marked);
}

/* The offset that follows the access's last byte in the line. */
static uint64_t end_in(const struct shared_line *line, const struct line_access *access)
{
	return MIN(end_of(access->addr % line->size, MAX(access->size, 1)), line->size);
}

static void add_uses(const struct shared_line *line, const struct user *user,
		     struct byte_use *bytes)
{
	vec_for_each(access, user) {
		uint64_t end = counts(line, access) ? end_in(line, access) : 0;
		for (uint64_t i = access->addr % line->size; i < end; i++) {
			struct amount *to = access->writes ? &bytes[i].writes : &bytes[i].reads;
			*to = sum(*to, amount_of(access->tally));
		}
	}
}

/* Others' writes take the line from a thread, and their reads do once for each write of its own. */
static struct amount conflicts(struct byte_use others, struct amount own_writes)
{
	return sum(others.writes, least(others.reads, own_writes));
}

static double true_part(double own, double on_its_bytes, double on_busiest_byte)
{
	return fmin(1, UNEVENNESS * on_its_bytes / fmin(own, on_busiest_byte));
}

static void weigh(struct shared_line *line, struct line_access *victim, const struct byte_use *own,
		  const struct byte_use *others)
{
	struct amount uses = { 0 }, writes = { 0 }, here = { 0 }, anywhere = { 0 };
	for (uint64_t i = victim->addr % line->size; i < end_in(line, victim); i++) {
		uses = most(uses, sum(own[i].reads, own[i].writes));
		writes = most(writes, own[i].writes);
		here = most(here, conflicts(others[i], own[i].writes));
	}
	for (uint64_t i = 0; i < line->size; i++)
		anywhere = most(anywhere, conflicts(others[i], writes));
	if (!anywhere.samples)
		return;
	/* A sample or two beside many prove nothing, whatever their periods. */
	bool stray = here.samples < FEWEST_CONTENDED && 2 * here.samples < anywhere.samples;
	double truly = stray ? 0 : true_part(uses.events, here.events, anywhere.events);
	double falsely =
		1 - (stray ? true_part(uses.samples, here.samples, anywhere.samples) : truly);
	if (truly > 0 && truly * MAJOR_OVER_MINOR >= falsely)
		victim->shares |= VERDICT_TRUE;
	if (falsely > 0 && falsely * MAJOR_OVER_MINOR >= truly)
		victim->shares |= VERDICT_FALSE;
	if (victim->contention) {
		struct amount suffered = amount_of(victim->tally);
		line->true_evidence = sum(line->true_evidence, times(suffered, truly));
		line->false_evidence = sum(line->false_evidence, times(suffered, falsely));
	}
}

static void weigh_user(struct shared_line *line, const struct user *user, const user_vec *users)
{
	SCOPED(free_ptr) struct byte_use *own = xcalloc(2 * line->size, sizeof(*own));
	struct byte_use *others = own + line->size;
	add_uses(line, user, own);
	vec_for_each(other, users)
		if (other != user && lifetimes_overlap(user->life, other->life))
			add_uses(line, other, others);
	vec_for_each(access, user)
		if (counts(line, access))
			weigh(line, access, own, others);
}

static bool are_both_sides_marked(const user_vec *users)
{
	uint64_t first = 0, second = 0;
	vec_for_each(user, users) {
		uint64_t marked = 0;
		vec_for_each(access, user)
			if (access->contention == CONTENTION_SIMULATED)
				marked += tally_events(access->tally);
		second = MAX(second, MIN(first, marked));
		first = MAX(first, marked);
	}
	return second && second >= first / BUSIEST_OVER_QUIETER;
}

static double proven(struct amount evidence)
{
	return evidence.samples >= FEWEST_CONTENDED ? evidence.events : 0;
}

void shared_line_judge(struct shared_line *line, const struct rowmap *lifetimes)
{
	user_vec users = { 0 };
	vec_for_each(access, line) {
		if (!users.len || access->tid != access[-1].tid)
			vec_push(&users,
				 (struct user){ .at = access,
						.life = lifetime_of(lifetimes, access->input,
								    access->tid) });
		vec_last(&users)->len++;
	}
	line->both_sides_marked = line->at->timer || are_both_sides_marked(&users);
	vec_for_each(user, &users)
		if (user->at->tid != VALUE_UNKNOWN)
			weigh_user(line, user, &users);
	vec_deinit(&users);

	double falsely = proven(line->false_evidence), truly = proven(line->true_evidence);
	vec_for_each(access, line)
		if (access->takes_lock && line->false_evidence.samples < FEWEST_ON_OTHER_LOCKS)
			falsely = 0;
	if (!falsely && !truly)
		line->verdict = VERDICT_UNCLEAR;
	else if (fmin(falsely, truly) * MAJOR_OVER_MINOR >= fmax(falsely, truly))
		line->verdict = VERDICT_BOTH;
	else
		line->verdict = truly > falsely ? VERDICT_TRUE : VERDICT_FALSE;
}

struct tally shared_line_part(const struct shared_line *line, enum verdict kind, struct tally all)
{
	if (line->verdict != VERDICT_BOTH)
		return all;
	struct amount own = kind == VERDICT_FALSE ? line->false_evidence : line->true_evidence;
	struct amount both = sum(line->false_evidence, line->true_evidence);
	return tally_scale(all, own.samples / both.samples, own.events / both.events);
}

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = { "unclear", "false sharing", "true sharing", "both" };
	return names[verdict];
}
