#include "fmt/perf_data/deferred.h"

#include "fmt/perf_abi/abi.h"
#include "fmt/trace/limits.h"

void deferred_init(struct deferred_chains *chains)
{
	*chains = (struct deferred_chains){ 0 };
	rowmap_init(&chains->starts, 1, 1);
	rowmap_init(&chains->distinct, 1, 1);
}

void deferred_deinit(struct deferred_chains *chains)
{
	rowmap_deinit(&chains->starts);
	rowmap_deinit(&chains->distinct);
	vec_deinit(&chains->words);
}

/* The chain from `start` to the end of `words` is dropped if it is there already. Returns where
 * the one that stays starts. */
static size_t keep_once(struct deferred_chains *chains, size_t start)
{
	u64_vec *words = &chains->words;
	size_t bytes = (words->len - start) * sizeof(*words->at);
	uint64_t hash = hash_bytes(words->at + start, bytes);
	const uint64_t *earlier = rowmap_get(&chains->distinct, &hash);
	if (earlier && !memcmp(words->at + *earlier, words->at + start, bytes)) {
		words->len = start;
		return *earlier;
	}
	*rowmap_at(&chains->distinct, &hash) = start;
	return start;
}

bool deferred_add(struct deferred_chains *chains, const struct perf_record *record)
{
	struct cursor in = record->body;
	uint64_t cookie = cursor_u64(&in), depth = cursor_u64(&in);
	if (in.overrun || depth > cursor_left(&in) / PERF_WORD)
		return false;
	size_t start = chains->words.len;
	vec_push(&chains->words, depth);
	for (size_t i = 0; i < depth; i++)
		vec_push(&chains->words, cursor_u64(&in));
	*rowmap_at(&chains->starts, &cookie) = keep_once(chains, start);
	return true;
}

bool deferred_join(const struct deferred_chains *chains, struct batch *batch)
{
	size_t depth;
	const uint64_t *frames = batch_chain(batch, batch->rows - 1, &depth);
	bool has_cookie = depth >= 2 && frames[depth - 2] == CONTEXT_USER_DEFERRED;
	/* The kernel counts the cookie among the marks, of which it allows only so many. */
	if (!has_cookie && !(depth && frames[depth - 1] == CONTEXT_USER_DEFERRED))
		return true;
	const uint64_t *start = has_cookie ? rowmap_get(&chains->starts, &frames[depth - 1]) : NULL;
	batch->frames.len -= 1 + has_cookie;
	if (start) {
		const uint64_t *rest = chains->words.at + *start;
		vec_push(&batch->frames, PERF_CONTEXT_USER);
		for (size_t i = 0; i < *rest && depth + i <= LIMIT_CHAIN_DEPTH; i++)
			vec_push(&batch->frames, rest[1 + i]);
	}
	batch->col[COL_CHAIN][batch->rows - 1] = batch->frames.len;
	return start;
}
