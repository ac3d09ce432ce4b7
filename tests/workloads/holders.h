/* For programs whose blocks are to be named. Each block has a number, and takes that many page
 * faults in touch(). A comment "N: name" stands on the line that the block's label must give. */
#pragma once

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

// Only the faults matter.
// NOLINTBEGIN(clang-analyzer-core.*)

#define APART __attribute__((noinline, weak))

enum { LARGEST_PAGE = 64 << 10, BYTES = 64 * LARGEST_PAGE };

/* After a fork every page faults again when it is written. */
APART void touch(const void *block, long number)
{
	if (fork() == 0) {
		for (long i = 1; i <= number; i++)
			((volatile char *)block)[i * LARGEST_PAGE] = 1;
		_exit(0);
	}
	wait(NULL);
}

/* Crowds are touched by a child of their own, and their comments say "crowd: name". */
APART void touch_member_of_crowd(const void *block)
{
	*(volatile char *)block = *(const char *)block;
}
// NOLINTEND(clang-analyzer-core.*)
