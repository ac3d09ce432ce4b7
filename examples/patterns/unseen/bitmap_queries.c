/* Answers a batch of queries against a bitmap index. Each query streams the whole index through the
 * caches. The fix runs all queries on one block before moving to the next.
 *
 * Pattern: repeated-pass in scan_index
 */
#include "../pattern.h"

typedef uint64_t bits __attribute__((vector_size(16)));

enum { WORDS = 1 << 22, QUERIES = 16 };

#ifdef FIXED
enum { BLOCK = 1024 };
#else
enum { BLOCK = WORDS };
#endif

SEPARATE bits scan_index(const bits *index, size_t count, bits mask)
{
	bits even = { 0 }, odd = { 0 };
#pragma GCC unroll 8
	for (size_t i = 0; i < count; i += 2) {
		even += index[i] & mask;
		odd += index[i + 1] & mask;
	}
	return even + odd;
}

int main(void)
{
	bits *index = zeroed(WORDS, sizeof(*index));
	for (size_t i = 0; i < WORDS; i += 64)
		index[i] = (bits){ i * 0x9e3779b9U, ~i };
	bits total = { 0 };
	for (size_t start = 0; start < WORDS; start += BLOCK)
		for (uint64_t query = 1; query <= QUERIES; query++)
			total += scan_index(index + start, BLOCK,
					    (bits){ query * 0x10421, query << 8 });
	printf("%lu\n", total[0] ^ total[1]);
	free(index);
}
