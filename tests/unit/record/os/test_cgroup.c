#include <sys/mman.h>

#include "base/file.h"
#include "record/os/cgroup.h"
#include "tests/unit/unit.h"

static void assert_gives(char *found, const char *expected)
{
	assert_string_equal(found ?: "none", expected);
	free(found);
}

static char *mount_among(const char *mounts)
{
	SCOPED(close_fd) int fd = memfd_create("mounts", 0);
	assert_ok(file_write(fd, mounts, strlen(mounts)));
	SCOPED(free_ptr) char *path = xasprintf("/proc/self/fd/%d", fd);
	return cgroup_find_mount(path);
}

#define UNIFIED "cgroup2 /c/uni\\040fied cgroup2 rw 0 0\n"
#define MEMORY "cgroup /c/memory cgroup rw,memory 0 0\n"
#define OWN "cgroup /c/both cgroup rw,pids,perf_event 0 0\n"

TEST(test_the_controllers_own_hierarchy_wins)
{
	assert_gives(mount_among(MEMORY UNIFIED), "/c/uni fied");
	assert_gives(mount_among(UNIFIED MEMORY OWN), "/c/both");
	assert_gives(mount_among(OWN UNIFIED), "/c/both");
	assert_gives(mount_among(MEMORY), "none");
	assert_gives(cgroup_of_listing("4:memory:/m\n1:name=systemd:/s\n0::/a:b"), "/a:b");
	assert_gives(cgroup_of_listing("0::/a\n5:pids,perf_event:/docker/1"), "/docker/1");
	assert_gives(cgroup_of_listing("4:memory:/m\n\n3"), "none");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_controllers_own_hierarchy_wins),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
