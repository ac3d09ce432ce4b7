/* Hash functions for tables in memory. Their values are never stored. */
#pragma once

#include "base/util.h"

/* Folds one more word into a hash. All bits of the result are usable. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word ^ word >> 32) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 29;
}

/* A cheaper step, for all words but the last: the result is good only as an input to hash_mix(). */
static inline uint64_t hash_fold(uint64_t hash, uint64_t word)
{
	hash *= UINT64_C(0xbf58476d1ce4e5b9);
	return (hash << 27 | hash >> 37) + word;
}

static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
	uint64_t hash = size, word = 0;
	const uint8_t *at = bytes;
	for (; size >= sizeof(word); at += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		hash = hash_mix(hash, word);
	}
	word = 0;
	memcpy(&word, at, size);
	return hash_mix(hash, word);
}
