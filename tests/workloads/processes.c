/* processes KIND WHEN: a parent and its child count in neighbouring words of some kind of memory.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 1 << 16, STEPS = 500000 };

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
	if (strcmp(kind, "read-only") == 0)
		return map(PROT_READ, MAP_SHARED, open(program, O_RDONLY));
	return map(PROT_READ | PROT_WRITE,
		   MAP_ANONYMOUS | (strcmp(kind, "private") == 0 ? MAP_PRIVATE : MAP_SHARED), -1);
}

/* `when` is "before" the fork or "after" it, or "alone" for no child. */
int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	const char *kind = argv[1], *when = argv[2];
	volatile long *slots = strcmp(when, "before") == 0 ? obtain(kind, argv[0]) : NULL;
	int is_child = strcmp(when, "alone") != 0 && fork() == 0;
	slots = slots ? slots : obtain(kind, argv[0]);
	int writes = strcmp(kind, "read-only") != 0;
	for (long i = 0; i < STEPS; i++) {
		long value = slots[is_child];
		if (writes)
			slots[is_child] = value + 1;
	}
	wait(NULL);
}
