#include "record/sources/sim/program.h"

#include <elf.h>

enum { MAX_INTERPRETERS = 5 }; /* the kernel's limit */

/* The linker's name for this executable's own ELF header. */
extern const char own_header[] __asm__("__ehdr_start");

static bool is_like_ours(const char *head, size_t start, size_t size)
{
	for (size_t i = start; i < start + size; i++)
		if (head[i] != own_header[i])
			return false;
	return true;
}

static const char *find_obstacle(const struct sim_program *program)
{
	const char *head = program->head;
	if (program->privileged)
		return "is setuid or setgid, or has capabilities";
	if (!program->readable)
		return "may be executed but not read";
	if (!is_like_ours(head, 0, SELFMAG))
		return NULL;
	if (!is_like_ours(head, EI_CLASS, 1))
		return head[EI_CLASS] == ELFCLASS32 ? "is a 32-bit program" : "is a 64-bit program";
	if (!is_like_ours(head, offsetof(Elf64_Ehdr, e_machine), sizeof(Elf64_Half)))
		return "is for another kind of CPU";
	return NULL;
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

/* Cuts the name out of `head`. NULL if there is none. */
static const char *find_interpreter(char *head)
{
	if (head[0] != '#' || head[1] != '!')
		return NULL;
	char *name = head + 2;
	while (is_blank(*name))
		name++;
	char *end = name;
	while (*end && *end != '\n' && !is_blank(*end))
		end++;
	*end = '\0';
	return *name ? name : NULL;
}

struct sim_program_verdict sim_program_judge(const char *path, sim_program_reader *read_program)
{
	struct sim_program programs[1 + MAX_INTERPRETERS] = { 0 };
	struct sim_program_verdict verdict = { 0 };
	for (int i = 0; path && i <= MAX_INTERPRETERS && !verdict.obstacle; i++) {
		verdict.interpreted = i > 0;
		verdict.errnum = read_program(path, &programs[i]);
		if (verdict.errnum)
			break;
		verdict.obstacle = find_obstacle(&programs[i]);
		path = find_interpreter(programs[i].head);
	}
	return verdict;
}
