/* Counts hashed DNA fragments in a large table of saturating counters. Every update waits for a
 * line that nothing predicted. The fix hashes a batch first and prefetches its counters.
 *
 * Pattern: random-access in count_kmers
 */
#include "../pattern.h"

enum { BUCKETS = 1 << 23, BATCH = 32, KMERS = 4000000 };

static inline uint32_t bucket_of(uint64_t kmer)
{
	for (int round = 0; round < 3; round++)
		kmer = (kmer ^ kmer >> 29) * 0xbf58476d1ce4e5b9U;
	return kmer >> 41;
}

SEPARATE long count_kmers(uint32_t *counts)
{
	uint64_t genome = 4, kmer = 0;
	long odd = 0;
	for (int done = 0; done < KMERS; done += BATCH) {
#ifdef FIXED
		uint32_t buckets[BATCH];
		for (int i = 0; i < BATCH; i++) {
			kmer = kmer << 2 | random_below(&genome, 4);
			buckets[i] = bucket_of(kmer);
			__builtin_prefetch(&counts[buckets[i]], 1);
		}
#endif
		for (int i = 0; i < BATCH; i++) {
#ifdef FIXED
			uint32_t *count = &counts[buckets[i]];
#else
			kmer = kmer << 2 | random_below(&genome, 4);
			uint32_t *count = &counts[bucket_of(kmer)];
#endif
			if (*count < 2)
				++*count;
			odd += *count & 1;
		}
	}
	return odd;
}

int main(void)
{
	uint32_t *counts = zeroed(BUCKETS, sizeof(*counts));
	for (int i = 0; i < BUCKETS; i += 1024)
		counts[i] = 1;
	printf("%ld\n", count_kmers(counts));
	free(counts);
}
