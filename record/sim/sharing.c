#include "record/sim/sharing.h"

enum {
	TABLE_BITS = 16,
	/* On a busy host a runnable thread can miss many turns in a row. */
	RECENT_SLICES = 32,
	/* A hand-off there and back is one return; contention takes more. */
	MIN_RETURNS = 2,
	/* Uses of a line that lie within so many accesses are one visit, as when a buffer is
	 * filled. On hardware they would cost one transfer, however many they are. */
	VISIT = 1024,
	/* Slices are equal in blocks of code, not in time, so rates compare only roughly. */
	SPOILED_PER_ACCESS = 4,
};

/* What a core did with a line in a turn: the counts of its busiest slice, or 0 for mere visits. */
struct turn {
	uint32_t slice; /* its last */
	uint16_t core;
	uint16_t accesses, writes;
};

struct sim_shared_line {
	uint64_t line;
	uint64_t holders;		  /* by core modulo 64: who has a copy */
	uint64_t users;			  /* the same: who had one since the line was last idle */
	struct turn now, before, writer;  /* `writer` is the latest finished turn with writes */
	uint32_t first_clock, last_clock; /* this and the next: of the present slice */
	uint16_t accesses, writes;
	uint32_t written; /* the slice of the latest write */
	uint8_t returns;
};

void sim_sharing_start(struct sim_sharing *sharing, const uint32_t *threads,
		       sim_allocator *allocate)
{
	sharing->lines = allocate(sizeof(*sharing->lines) << TABLE_BITS);
	sharing->threads = threads;
	sharing->memory = RECENT_SLICES;
	sharing->slice = UINT16_MAX; /* so that slice 0, which stands for never, is long ago */
}

void sim_sharing_add_core(struct sim_sharing *sharing)
{
	sharing->memory += 2;
}

static bool is_recent(const struct sim_sharing *sharing, uint32_t slice)
{
	return sharing->slice - slice <= sharing->memory;
}

static bool is_watched(const struct sim_sharing *sharing, const struct sim_shared_line *entry)
{
	return is_recent(sharing, entry->before.slice) && is_recent(sharing, entry->written);
}

static void end_slice(struct sim_shared_line *entry)
{
	if (entry->last_clock - entry->first_clock >= VISIT) {
		if (entry->accesses > entry->now.accesses)
			entry->now.accesses = entry->accesses;
		if (entry->writes > entry->now.writes)
			entry->now.writes = entry->writes;
	}
	entry->accesses = entry->writes = 0;
}

static void change_hands(const struct sim_sharing *sharing, struct sim_shared_line *entry,
			 unsigned core)
{
	if (!is_recent(sharing, entry->now.slice))
		entry->users = entry->returns = 0;
	else if ((entry->users >> core % 64 & 1) && entry->returns < MIN_RETURNS)
		entry->returns++;
	entry->before = entry->now;
	if (entry->now.writes)
		entry->writer = entry->now;
	entry->now = (struct turn){ .core = core };
}

static bool is_contended(const struct sim_sharing *sharing, const struct sim_shared_line *entry,
			 bool writes)
{
	const struct turn *rival = writes ? &entry->before : &entry->writer;
	uint32_t spoiled = SPOILED_PER_ACCESS * (writes ? rival->accesses : rival->writes);
	return entry->returns >= MIN_RETURNS && rival->core != entry->now.core &&
	       is_recent(sharing, rival->slice) && sharing->threads[rival->core] &&
	       (writes ? entry->writes : entry->accesses) <= spoiled;
}

struct sim_verdict sim_sharing_access(struct sim_sharing *sharing, uint64_t line, unsigned core,
				      bool writes, uint32_t clock)
{
	/* Neighbours stay together, for the host's cache. */
	uint64_t index = line + (line >> TABLE_BITS) * 40503, self = UINT64_C(1) << core % 64;
	struct sim_shared_line *entry = &sharing->lines[index % (1 << TABLE_BITS)];
	if (entry->line != line) {
		/* A pass over a large array must not wash out the lines that matter. */
		if (entry->returns && is_watched(sharing, entry))
			return (struct sim_verdict){ 0 };
		*entry = (struct sim_shared_line){ .line = line, .now.core = core };
	}
	if (entry->now.slice != sharing->slice) {
		end_slice(entry);
		if (entry->now.core != core)
			change_hands(sharing, entry, core);
		entry->now.slice = sharing->slice;
		entry->first_clock = clock;
		entry->users |= self;
	}
	entry->last_clock = clock;
	entry->accesses += entry->accesses < UINT16_MAX;
	entry->holders |= self;
	uint64_t stale = 0;
	if (writes) {
		entry->writes += entry->writes < UINT16_MAX;
		entry->written = sharing->slice;
		stale = entry->holders & ~self;
		entry->holders = self;
	}
	bool watched = is_watched(sharing, entry);
	return (struct sim_verdict){ watched && is_contended(sharing, entry, writes), watched,
				     stale };
}
