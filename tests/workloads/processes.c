/* processes KIND WHEN HOW: a parent and its child work in some kind of memory.
 *
 * WHEN they map it is "before" the fork, "after" it, or after the child's "exec". HOW is near: they
 * count in neighbouring words.  logged: with many writes to a file.  padded: each in a line of its
 * own.  lent: they fill a buffer by turns.  killed, stopped: as near, until the parent does that to
 * the child and counts on.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 1 << 16, STEPS = 200000, LINE = 16, LOANS = 50, LOG_GAP = 128 };

static void *map(int protection, int flags, int fd)
{
	return mmap(NULL, SIZE, protection, flags, fd, 0);
}

static void *map_file(int fd)
{
	return ftruncate(fd, SIZE) ? NULL : map(PROT_READ | PROT_WRITE, MAP_SHARED, fd);
}

static void *obtain(const char *kind, const char *program)
{
	if (strcmp(kind, "sysv") == 0) {
		int id = shmget(IPC_PRIVATE, SIZE, 0600);
		void *segment = shmat(id, NULL, 0);
		shmctl(id, IPC_RMID, NULL);
		return segment;
	}
	if (strcmp(kind, "memfd") == 0)
		return map_file(memfd_create("slots", 0));
	if (strcmp(kind, "file") == 0)
		return map_file(open("slots", O_RDWR | O_CREAT, 0600));
	if (strcmp(kind, "zero") == 0)
		return map(PROT_READ | PROT_WRITE, MAP_SHARED, open("/dev/zero", O_RDWR));
	if (strcmp(kind, "read-only") == 0)
		return map(PROT_READ, MAP_SHARED, open(program, O_RDONLY));
	return map(PROT_READ | PROT_WRITE,
		   MAP_ANONYMOUS | (strcmp(kind, "private") == 0 ? MAP_PRIVATE : MAP_SHARED), -1);
}

static int log_fd = -1;

static void count(volatile long *slot, int writes)
{
	for (long i = 0; i < STEPS; i++) {
		if (i % LOG_GAP == 0 && log_fd >= 0 && write(log_fd, "", 1) != 1)
			return;
		long value = *slot;
		if (writes)
			*slot = value + 1;
	}
}

static void fill_by_turns(volatile long *buffer, int from, int to, int begins)
{
	char token = 0;
	for (int loan = 0; loan < LOANS; loan++) {
		if ((loan || !begins) && read(from, &token, 1) != 1)
			return;
		for (size_t i = 0; i < SIZE / sizeof(long) / 8; i++)
			buffer[i]++;
		if (write(to, &token, 1) != 1)
			return;
	}
}

int main(int argc, char **argv)
{
	int down[2], up[2];
	if (argc != 4 || pipe(down) || pipe(up))
		return 2;
	const char *kind = argv[1], *when = argv[2], *how = argv[3];
	volatile long *slots = strcmp(when, "before") == 0 ? obtain(kind, argv[0]) : NULL;
	pid_t child = strcmp(when, "executed") == 0 ? 0 : fork();
	if (!child && strcmp(when, "exec") == 0)
		execl(argv[0], argv[0], kind, "executed", how, NULL);
	if (!child)
		map(PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1); /* so that the addresses differ */
	slots = slots ? slots : obtain(kind, argv[0]);
	if (strcmp(how, "logged") == 0)
		log_fd = open("/dev/null", O_WRONLY);
	if (strcmp(how, "lent") == 0)
		fill_by_turns(slots, child ? up[0] : down[0], child ? down[1] : up[1], child);
	else
		count(&slots[child			  ? 0
			     : strcmp(how, "padded") == 0 ? LINE
							  : 1],
		      strcmp(kind, "read-only") != 0);
	int stops = strcmp(how, "stopped") == 0;
	if (stops || strcmp(how, "killed") == 0) {
		/* The child never stops counting, so the signal may find it at any point. */
		if (!child)
			for (;;)
				count(&slots[1], 1);
		kill(child, stops ? SIGSTOP : SIGKILL);
		count(slots, 1);
		kill(child, SIGKILL);
	}
	wait(NULL);
}
