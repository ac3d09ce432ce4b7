/* Work that is hard on a recorder: `jobs JOB COUNT` takes that many page faults, makes that many
 * mappings or starts that many processes. Files are made in the current directory. One of them,
 * job-seconds, gets the job's own CPU time, so that the rest of a run's is the recorder's. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Linux allows a process 65,530 mappings at once, so older ones give way. */
enum { PAGES = 1 << 15, WIDEST_MAPPING = 64 };

static size_t page;
static char *area;

static void require(int done, const char *what)
{
	if (!done) {
		perror(what);
		exit(1);
	}
}

static void touch(size_t index)
{
	*(volatile char *)(area + index * page) = 1;
}

static void fault(long count, int shuffle)
{
	static size_t order[PAGES];
	for (size_t i = 0; i < PAGES; i++)
		order[i] = i;
	for (long done = 0; done < count; done++) {
		size_t next = done % PAGES;
		size_t other = shuffle ? next + random() % (PAGES - next) : next;
		size_t index = order[other];
		order[other] = order[next];
		order[next] = index;
		if (!next)
			madvise(area, PAGES * page, MADV_DONTNEED);
		touch(index);
	}
}

static void regular(long count)
{
	fault(count, 0);
}

static void shuffled(long count)
{
	fault(count, 1);
}

static void map_and_touch(size_t first, size_t pages, int fd)
{
	/* Shared mappings are never merged with their neighbours. */
	int flags = MAP_FIXED | MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0);
	require(mmap(area + first * page, pages * page, PROT_READ | PROT_WRITE, flags, fd, 0) !=
			MAP_FAILED,
		"mmap");
	touch(first);
}

static void adjacent(long count)
{
	for (long i = 0; i < count; i++)
		map_and_touch(i % PAGES, 1, -1);
}

static void overlapping(long count)
{
	for (long i = 0; i < count; i++)
		map_and_touch(random() % (PAGES - WIDEST_MAPPING), 1 + random() % WIDEST_MAPPING,
			      -1);
}

static void files(long count)
{
	for (long i = 0; i < count; i++) {
		char name[32];
		snprintf(name, sizeof(name), "mapped-%ld", i);
		int fd = open(name, O_RDWR | O_CREAT, 0600);
		require(fd >= 0 && ftruncate(fd, (off_t)page) == 0, name);
		map_and_touch(i % PAGES, 1, fd);
		close(fd);
		unlink(name);
	}
}

static void processes(long count)
{
	for (long i = 0; i < count; i++) {
		pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
		if (child == 0) {
			execl("/bin/true", "true", NULL);
			_exit(1);
		}
		require(waitpid(child, NULL, 0) == child, "vfork");
	}
}

static double cpu_seconds(int who)
{
	struct rusage usage;
	getrusage(who, &usage);
	return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static void finish(void)
{
	munmap(area, PAGES * page);
	FILE *out = fopen("job-seconds", "w");
	require(out != NULL, "job-seconds");
	fprintf(out, "%f\n", cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN));
	fclose(out);
}

static const struct {
	const char *name;
	void (*run)(long count);
} jobs[] = {
	{ "regular", regular },		{ "random", shuffled }, { "adjacent", adjacent },
	{ "overlapping", overlapping }, { "files", files },	{ "processes", processes },
};

int main(int argc, char **argv)
{
	page = sysconf(_SC_PAGESIZE);
	area = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(area != MAP_FAILED, "mmap");
	madvise(area, PAGES * page, MADV_NOHUGEPAGE);
	for (size_t i = 0; argc == 3 && i < sizeof(jobs) / sizeof(*jobs); i++) {
		if (strcmp(argv[1], jobs[i].name) == 0) {
			jobs[i].run(strtol(argv[2], NULL, 10));
			finish();
			return 0;
		}
	}
	fputs("usage: jobs JOB COUNT\n", stderr);
	return 2;
}
