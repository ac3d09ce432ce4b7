#include "report/dataset/chains.h"

#include <pthread.h>

#include "base/rowmap.h"

enum { RUN = 14 }; /* frames, with which a node fills a cache line */

/* A chain's ID is the index of its last node plus 1. All its other nodes are full. */
struct __attribute__((may_alias, aligned(8))) node {
	uint32_t parent;
	uint32_t depth; /* of the chain that ends here */
	uint32_t frames[RUN];
};

enum { NODE_WORDS = sizeof(struct node) / sizeof(uint64_t) };

struct chains {
	pthread_mutex_t lock;
	struct rowmap sites, nodes;
};

struct chains *chains_create(void)
{
	struct chains *chains = xmalloc(sizeof(*chains));
	pthread_mutex_init(&chains->lock, NULL);
	rowmap_init(&chains->sites, 2, 0);
	rowmap_init(&chains->nodes, NODE_WORDS, 0);
	return chains;
}

void chains_destroy(struct chains *chains)
{
	if (!chains)
		return;
	pthread_mutex_destroy(&chains->lock);
	rowmap_deinit(&chains->sites);
	rowmap_deinit(&chains->nodes);
	free(chains);
}

uint32_t chains_frame(struct chains *chains, struct site site)
{
	const uint64_t key[] = { (uint64_t)site.binary << 32 | site.symbol, site.vaddr };
	pthread_mutex_lock(&chains->lock);
	uint32_t frame = rowmap_intern(&chains->sites, key);
	pthread_mutex_unlock(&chains->lock);
	return frame;
}

struct site chains_site(struct chains *chains, uint32_t frame)
{
	pthread_mutex_lock(&chains->lock);
	const uint64_t *key = rowmap_key(&chains->sites, frame);
	struct site site = { key[0] >> 32, (uint32_t)key[0], key[1] };
	pthread_mutex_unlock(&chains->lock);
	return site;
}

uint32_t chains_add(struct chains *chains, const uint32_t *frames, size_t depth)
{
	uint32_t chain = CHAIN_EMPTY;
	pthread_mutex_lock(&chains->lock);
	for (size_t first = 0; first < depth; first += RUN) {
		struct node node = { chain, .depth = MIN(first + RUN, depth) };
		memcpy(node.frames, frames + first, (node.depth - first) * sizeof(*frames));
		uint64_t key[NODE_WORDS];
		memcpy(key, &node, sizeof(key));
		chain = 1 + rowmap_intern_n(&chains->nodes, key, NODE_WORDS);
	}
	pthread_mutex_unlock(&chains->lock);
	return chain;
}

static const struct node *last_node(const struct chains *chains, uint32_t chain)
{
	return (const struct node *)rowmap_key(&chains->nodes, chain - 1);
}

/* The index in the chain of the node's first frame. */
static size_t start_of(const struct node *node)
{
	return (size_t)(node->depth - 1) / RUN * RUN;
}

size_t chains_depth(struct chains *chains, uint32_t chain)
{
	pthread_mutex_lock(&chains->lock);
	size_t depth = chain ? last_node(chains, chain)->depth : 0;
	pthread_mutex_unlock(&chains->lock);
	return depth;
}

void chains_get(struct chains *chains, uint32_t chain, frame_vec *frames)
{
	pthread_mutex_lock(&chains->lock);
	size_t depth = chain ? last_node(chains, chain)->depth : 0;
	frames->len = 0;
	vec_reserve(frames, depth);
	frames->len = depth;
	while (chain) {
		const struct node *node = last_node(chains, chain);
		memcpy(frames->at + start_of(node), node->frames,
		       (node->depth - start_of(node)) * sizeof(*frames->at));
		chain = node->parent;
	}
	pthread_mutex_unlock(&chains->lock);
}

uint32_t chains_at(struct chains *chains, uint32_t chain, size_t index, uint32_t *hint)
{
	pthread_mutex_lock(&chains->lock);
	if (!*hint || last_node(chains, *hint)->depth <= index)
		*hint = chain;
	while (start_of(last_node(chains, *hint)) > index)
		*hint = last_node(chains, *hint)->parent;
	uint32_t frame = last_node(chains, *hint)->frames[index % RUN];
	pthread_mutex_unlock(&chains->lock);
	return frame;
}
