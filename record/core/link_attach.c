/* A program that runs without memrec makes no system call to look for it, so it has to be told. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "decode/binary/mapped_file.h"
#include "decode/elf/elf_symbols.h"
#include "record/core/link_private.h"
#include "record/os/proc.h"

enum { MOST_SECTION_BYTES = 1 << 20 };

/* Where the header's section is in the process, if the mapping is of code that has one. */
static bool find_section(const struct mapping *mapping, uint64_t *start, uint64_t *size)
{
	if (!(mapping->flags & MAPPING_EXEC) || *mapping->path != '/')
		return false;
	struct stat status;
	SCOPED(close_fd)
	int fd = mapped_file_open(&(struct mount_roots){ 0 }, mapping, monotonic_ns(), &status);
	SCOPED(free_ptr) char *path = xasprintf("/proc/self/fd/%d", fd);
	SCOPED(elf_file_close) struct elf_file file = { 0 };
	error_free(elf_file_open(path, &file));
	GElf_Shdr section;
	if (!file.elf || !elf_file_section(&file, MEMREC_SECTION_, &section))
		return false;
	struct segments segments = { 0 };
	elf_read_segments(&file, &segments);
	uint64_t bias = 0;
	bool found = segments_bias(&segments, mapping, &bias);
	vec_deinit(&segments.list);
	*start = bias + section.sh_addr;
	*size = MIN(section.sh_size, MOST_SECTION_BYTES);
	return found && section.sh_flags & SHF_WRITE;
}

static uint64_t count_filters(uint64_t pid)
{
	SCOPED(free_ptr) char *status = file_read_text("/proc/%" PRIu64 "/status", pid);
	const char *count = proc_field(status, "Seccomp_filters");
	return strtoull(*count ? count : proc_field(status, "Seccomp"), NULL, 10);
}

static bool shares_network(uint64_t pid)
{
	SCOPED(free_ptr) char *path = xasprintf("/proc/%" PRIu64 "/ns/net", pid);
	struct stat its, ours;
	return stat(path, &its) < 0 || stat("/proc/self/ns/net", &ours) < 0 ||
	       file_is_same(&its, &ours);
}

static bool is_listening(uint64_t route)
{
	struct sockaddr_un address;
	socklen_t size = link_address(route, &address);
	SCOPED(close_fd) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	return connect(fd, (struct sockaddr *)&address, size) == 0 || errno == EAGAIN;
}

static bool write_word(int memory, uint64_t address, uint64_t word)
{
	return pwrite(memory, &word, sizeof(word), (off_t)address) == sizeof(word);
}

/* Returns what is in the way, or NULL. Each file that includes the header leaves a copy of the
 * variable, of which one is used. */
static const char *tell(const struct link *link, uint64_t pid, uint64_t start, uint64_t size)
{
	if (count_filters(pid) > count_filters(getpid()))
		return "its seccomp filter might end it for their system calls";
	if (!shares_network(pid))
		return "it is in another network namespace";
	SCOPED(free_ptr) char *path = xasprintf("/proc/%" PRIu64 "/mem", pid);
	SCOPED(close_fd) int memory = open(path, O_RDWR | O_CLOEXEC);
	if (memory < 0)
		return "memrec may not write to it, which needs the right to attach a debugger";
	struct memrec_link_ found;
	for (uint64_t at = start; at + sizeof(found) <= start + size; at += sizeof(found.magic)) {
		if (pread(memory, &found, sizeof(found), (off_t)at) != sizeof(found) ||
		    found.magic != MEMREC_MAGIC_ || found.route == link->route)
			continue;
		if (found.route == MEMREC_SIMULATED_ ||
		    (found.route > MEMREC_LAST_MARK_ && is_listening(found.route)))
			return "they go to another memrec";
		if (!write_word(memory, at + offsetof(struct memrec_link_, token), link->token) ||
		    !write_word(memory, at + offsetof(struct memrec_link_, route), link->route))
			return "memrec could not write to it";
	}
	return NULL;
}

void link_attach(const struct link *link, uint64_t pid, struct notes *notes)
{
	SCOPED(sideband_deinit) struct sideband process = { 0 };
	proc_describe(pid, &process);
	vec_for_each(mapping, &process.mappings) {
		uint64_t start, size;
		const char *obstacle =
			find_section(mapping, &start, &size) ? tell(link, pid, start, size) : NULL;
		if (obstacle)
			notes_add(notes,
				  "the macros of <memrec.h> do nothing in process %" PRIu64
				  ", because %s",
				  pid, obstacle);
	}
}
