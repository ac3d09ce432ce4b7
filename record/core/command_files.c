#include "record/core/command_files.h"

#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parse.h"
#include "decode/elf/elf_file.h"
#include "record/core/child.h"

enum { MOST_WORDS = 32, MOST_LISTED_BYTES = 1 << 20 };

void command_list_programs(const str_vec *command, struct strset *paths)
{
	for (size_t i = 0; i < MIN(command->len, MOST_WORDS) && command->at[i]; i++) {
		SCOPED(free_ptr) char *path = child_find_program(command->at[i]);
		struct stat status;
		if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_mode & 0111)
			strset_keep(paths, path);
	}
}

bool command_has_section(const str_vec *command, const char *name)
{
	SCOPED(strset_deinit) struct strset programs = { 0 };
	command_list_programs(command, &programs);
	vec_for_each(path, &programs.strings) {
		SCOPED(elf_file_close) struct elf_file file = { 0 };
		error_free(elf_file_open(*path, &file));
		if (file.elf && elf_file_section(&file, name, &(GElf_Shdr){ 0 }))
			return true;
	}
	return false;
}

static int find_loader(struct dl_phdr_info *module, size_t size UNUSED, void *path)
{
	if (module->dlpi_addr == getauxval(AT_BASE) && *module->dlpi_name)
		*(const char **)path = module->dlpi_name;
	return 0;
}

/* Ours and not the program's own, which could be anything. */
static void ask_loader(const char *program, struct buffer *out)
{
	const char *loader = NULL;
	dl_iterate_phdr(find_loader, &loader);
	SCOPED(free_ptr) char *path = realpath(program, NULL);
	int ends[2];
	if (!loader || !path || pipe2(ends, O_CLOEXEC) < 0)
		return;
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	const char *argv[] = { loader, "--list", path, NULL };
	pid_t pid;
	bool runs = !posix_spawn(&pid, loader, &actions, NULL, (char *const *)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	error_free(file_read_stream(ends[0], MOST_LISTED_BYTES, out));
	close(ends[0]);
	if (runs)
		waitpid(pid, NULL, 0);
}

/* A line is "NAME => PATH (ADDRESS)", or lacks the name. */
void command_list_libraries(const char *program, struct strset *paths)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec lines = { 0 };
	ask_loader(program, &text);
	parse_split(buffer_str(&text), "\n", &arena, &lines);
	vec_for_each(line, &lines) {
		const char *arrow = strstr(*line, " => "), *end = strrchr(*line, '(');
		const char *path = arrow ? arrow + strlen(" => ") : *line + strspn(*line, "\t");
		if (end && end > path + 1 && strchr(path, '/'))
			strset_keep_n(paths, path, end - 1 - path);
	}
}
