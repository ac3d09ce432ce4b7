/* A set of blocks that do not overlap, searched by address.
 *
 * Millions come and go, nearly all of them small. Those lie in a sorted array for each 4 KiB of
 * addresses, so a search takes a few cache misses however many there are. Larger ones are in a
 * tree. A pointer to a block lasts until the set changes. */
#pragma once

#include "base/rowmap.h"
#include "base/vec.h"

struct block {
	uint64_t start, size; /* the size is not 0 */
	/* The rest is for the user of the set. */
	uint64_t time;
	uint32_t id;
	uint8_t kind;
	bool written, moving;
};

struct block_set {
	struct rowmap zones; /* start / ZONE_SIZE -> struct zone *, or 0 */
	void *large;	     /* a tsearch() tree */
	void *listed;	     /* another, of the zones' numbers as blocks of size 1 */
	u64_vec to_list;     /* numbers that go there once a wide search needs them */
};

void block_set_init(struct block_set *set);
void block_set_deinit(struct block_set *set);

/* Any block with a byte in the range, or NULL. `size` is not 0. */
struct block *block_set_find(struct block_set *set, uint64_t start, uint64_t size);
/* Fetches into the cache what finding these addresses will read, all at once. */
enum { BLOCK_SET_MOST_EXPECTED = 32 };
void block_set_expect(const struct block_set *set, const uint64_t *addresses, size_t count);
/* Copies the block, which must overlap no other. */
void block_set_add(struct block_set *set, const struct block *block);
void block_set_remove(struct block_set *set, struct block *block);

typedef void block_visitor(void *context, struct block *block);
void block_set_visit(struct block_set *set, block_visitor *visit, void *context);
