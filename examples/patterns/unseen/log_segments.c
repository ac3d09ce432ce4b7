/* A logger maps a fresh buffer for each segment and unmaps it after the flush, so the kernel
 * supplies and clears the same pages again and again. The fix keeps one buffer.
 *
 * Pattern: page-churn in write_segment
 */
#include "../pattern.h"

#include <sys/mman.h>

enum { ENTRIES = 6000, SEGMENTS = 400 };

struct entry {
	uint64_t time;
	struct message {
		char text[88];
	} message;
};

static const struct message messages[] = { { "connection accepted" },
					   { "request served" },
					   { "cache entry expired" },
					   { "peer closed the connection" } };

SEPARATE uint64_t write_segment(uint64_t time)
{
	static struct entry *buffer;
	size_t size = ENTRIES * sizeof(*buffer);
	if (!buffer) {
		void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				   -1, 0);
		buffer = checked(pages == MAP_FAILED ? NULL : pages);
	}
	for (int i = 0; i < ENTRIES; i++)
		buffer[i] = (struct entry){ time + i, messages[i % 4] };
	const struct entry *sample = &buffer[time % ENTRIES];
	uint64_t receipt = sample->time + sample->message.text[3];
#ifndef FIXED
	munmap(buffer, size);
	buffer = NULL;
#endif
	return receipt;
}

int main(void)
{
	uint64_t total = 0;
	for (int segment = 0; segment < SEGMENTS; segment++)
		total += write_segment(segment * 7919UL);
	printf("%lu\n", total);
}
