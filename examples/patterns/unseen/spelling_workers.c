/* Two threads compare words of their own with a shared dictionary. Nothing is wrong: they only read
 * what they share and write to their own stacks. FIXED goes through the dictionary backwards.
 *
 * Pattern: none in edit_distance
 */
#include "../pattern.h"
#include "../two_threads.h"

enum { WORDS = 9000, LETTERS = 12, QUERIES = 5 };

static char dictionary[WORDS][LETTERS];

SEPARATE int edit_distance(const char *a, const char *b)
{
	int row[LETTERS + 1];
	for (int j = 0; j <= LETTERS; j++)
		row[j] = j;
	for (int i = 0; i < LETTERS; i++) {
		int diagonal = row[0]++;
		for (int j = 1; j <= LETTERS; j++) {
			int gap = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
			int change = diagonal + (a[i] != b[j - 1]);
			diagonal = row[j];
			row[j] = gap < change ? gap : change;
		}
	}
	return row[LETTERS];
}

static void *check_words(void *argument)
{
	long *job = argument, total = 0;
	for (long query = *job; query < *job + QUERIES; query++)
		for (int i = 0; i < WORDS; i++) {
#ifdef FIXED
			total += edit_distance(dictionary[query], dictionary[WORDS - 1 - i]);
#else
			total += edit_distance(dictionary[query], dictionary[i]);
#endif
		}
	*job = total;
	return NULL;
}

int main(void)
{
	uint64_t seed = 7;
	for (int i = 0; i < WORDS; i++)
		for (int j = 0; j < LETTERS; j++)
			dictionary[i][j] = 'a' + random_below(&seed, 26);
	long jobs[2] = { 0, 100 };
	run_two_threads(check_words, &jobs[0], &jobs[1]);
	printf("%ld\n", jobs[0] + jobs[1]);
}
