/* Symbols from ELF files that the tests write, and from what a trace has saved. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "decode/elf/elf_file.h"
#include "decode/save_names.h"
#include "tests/unit/scene.h"
#include "tests/unit/unit.h"

#define BUILD_ID "0123456789abcdef"

enum { PID = 7, BASE = 0x40000000 };
enum { TEXT = 1, RODATA, DATA, SYMBOLS, NAMES };

/* As lld lays a library out: every segment starts in the file's first page. */
static const GElf_Phdr program_headers[] = {
	{ PT_LOAD, PF_R, 0, 0, 0, 0x400, 0x400, 0x1000 },
	{ PT_LOAD, PF_R | PF_X, 0x400, 0x1400, 0, 0x200, 0x200, 0x1000 },
	{ PT_LOAD, PF_R | PF_W, 0x600, 0x2600, 0, 0x100, 0x100000, 0x1000 },
	{ PT_NOTE, PF_R, 0x200, 0x200, 0, 24, 24, 4 },
};

static const struct {
	const char *name;
	uint64_t vaddr, size;
	int bind, type, section;
} symbols[] = {
	{ "", 0, 0, STB_LOCAL, STT_NOTYPE, SHN_UNDEF },
	{ "a_local", 0x1400, 0x20, STB_LOCAL, STT_FUNC, TEXT },
	{ "a_weak", 0x1400, 0x20, STB_WEAK, STT_FUNC, TEXT },
	{ "__get", 0x1400, 0x20, STB_GLOBAL, STT_FUNC, TEXT },
	{ "fetch@@V2", 0x1400, 0x20, STB_GLOBAL, STT_FUNC, TEXT },
	{ "label", 0x1410, 0, STB_GLOBAL, STT_NOTYPE, TEXT },
	{ "outer", 0x1440, 0x40, STB_GLOBAL, STT_FUNC, TEXT },
	{ "inner", 0x1450, 0x10, STB_LOCAL, STT_FUNC, TEXT },
	{ "unsized", 0x1480, 0, STB_GLOBAL, STT_FUNC, TEXT },
	{ "$x", 0x1490, 0, STB_LOCAL, STT_NOTYPE, TEXT },
	{ "last", 0x14c0, 0, STB_GLOBAL, STT_NOTYPE, TEXT },
	{ "imported", 0x1420, 0x10, STB_GLOBAL, STT_FUNC, SHN_UNDEF },
	{ "per_thread", 0x2600, 8, STB_GLOBAL, STT_TLS, DATA },
	{ "table", 0x300, 0x40, STB_GLOBAL, STT_OBJECT, RODATA },
	{ "seeded", 0x2610, 0x10, STB_GLOBAL, STT_OBJECT, DATA },
	{ "huge", 0x2700, 0xfff00, STB_GLOBAL, STT_OBJECT, DATA },
};

static char *folder, *library;

static void add_section(Elf *elf, GElf_Shdr header, Elf_Data content)
{
	Elf_Scn *section = elf_newscn(elf);
	assert_true(gelf_update_shdr(section, &header));
	content.d_version = EV_CURRENT;
	content.d_align = 1;
	*elf_newdata(section) = content;
}

static void add_tables(Elf *elf, GElf_Word type, struct buffer *names)
{
	static Elf64_Sym entries[ARRAY_LEN(symbols)];
	size_t size = gelf_fsize(elf, ELF_T_SYM, ARRAY_LEN(symbols), EV_CURRENT);
	add_section(
		elf,
		(GElf_Shdr){
			.sh_type = type, .sh_offset = 0x700, .sh_size = size, .sh_link = NAMES },
		(Elf_Data){ .d_buf = entries, .d_type = ELF_T_SYM, .d_size = size });
	for (size_t i = 0; i < ARRAY_LEN(symbols); i++) {
		GElf_Sym entry = { names->len,
				   GELF_ST_INFO(symbols[i].bind, symbols[i].type),
				   0,
				   symbols[i].section,
				   symbols[i].vaddr,
				   symbols[i].size };
		assert_true(
			gelf_update_sym(elf_getdata(elf_getscn(elf, SYMBOLS), NULL), i, &entry));
		buffer_put(names, symbols[i].name, strlen(symbols[i].name) + 1);
	}
	add_section(elf,
		    (GElf_Shdr){ .sh_type = SHT_STRTAB, .sh_offset = 0xa00, .sh_size = names->len },
		    (Elf_Data){ .d_buf = names->data, .d_size = names->len });
}

static void write_library(int class, int byte_order, GElf_Word table_type)
{
	FILE *file = fopen(library, "w+");
	assert_present(file);
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fileno(file), ELF_C_WRITE, NULL);
	assert_non_null(gelf_newehdr(elf, class));
	GElf_Ehdr header = { .e_ident = { [EI_CLASS] = class, [EI_DATA] = byte_order },
			     .e_type = ET_DYN,
			     .e_version = EV_CURRENT,
			     .e_phoff = 0x40,
			     .e_shoff = 0xc00 };
	assert_true(gelf_update_ehdr(elf, &header));
	assert_non_null(gelf_newphdr(elf, ARRAY_LEN(program_headers)));
	for (size_t i = 0; i < ARRAY_LEN(program_headers); i++) {
		GElf_Phdr part = program_headers[i];
		assert_true(gelf_update_phdr(elf, i, &part));
	}
	static const GElf_Shdr loaded[] = {
		{ 0, SHT_NOBITS, SHF_ALLOC | SHF_EXECINSTR, 0x1400, .sh_size = 0x100 },
		{ 0, SHT_NOBITS, SHF_ALLOC, 0x300, .sh_size = 0x100 },
		{ 0, SHT_NOBITS, SHF_ALLOC | SHF_WRITE, 0x2600, .sh_size = 0x100000 },
	};
	for (size_t i = 0; i < ARRAY_LEN(loaded); i++)
		add_section(elf, loaded[i], (Elf_Data){ 0 });
	SCOPED(buffer_deinit) struct buffer names = { 0 };
	add_tables(elf, table_type, &names);
	struct {
		GElf_Nhdr header;
		uint8_t bytes[12];
	} note = { { 4, 8, NT_GNU_BUILD_ID },
		   { 'G', 'N', 'U', 0, 0x01, 0x23, 0x45, 0x67, 0x89, 0xab, 0xcd, 0xef } };
	add_section(elf,
		    (GElf_Shdr){ .sh_type = SHT_NOTE, .sh_offset = 0x200, .sh_size = sizeof(note) },
		    (Elf_Data){ .d_buf = &note, .d_type = ELF_T_NHDR, .d_size = sizeof(note) });
	elf_flagelf(elf, ELF_C_SET, ELF_F_LAYOUT);
	if (elf_update(elf, ELF_C_WRITE) < 0)
		fail_msg("%s", elf_errmsg(-1));
	elf_end(elf);
	fclose(file);
}

static void write_plain_library(void)
{
	write_library(ELFCLASS64, ELFDATA2LSB, SHT_SYMTAB);
}

static void map_code(struct scene *scene, const char *path, const char *build_id)
{
	struct mapping *code = scene_map(scene, 2, PID, BASE + 0x1000, 0x1000, path);
	code->flags |= MAPPING_EXEC;
	code->build_id = build_id;
}

static void map_data(struct scene *scene, const char *bss_name)
{
	scene_map(scene, 1, PID, BASE, 0x103000, library);
	scene_map(scene, 3, PID, BASE + 0x2000, 0x1000, library);
	scene_map(scene, 4, PID, BASE + 0x3000, 0x200000, bss_name);
}

static const char *code_at(struct scene *scene, uint64_t vaddr)
{
	return scene_code(scene, PID, 9, BASE + vaddr);
}

static const char *data_at(struct scene *scene, uint64_t vaddr)
{
	return scene_data(scene, PID, 9, BASE + vaddr);
}

static void assert_one_note(const struct scene *scene, const char *part)
{
	assert_int_equal(scene->notes.set.strings.len, 1);
	assert_non_null(strstr(scene->notes.set.strings.at[0], part));
}

TEST(functions_in_every_class_and_byte_order)
{
	static const struct {
		uint64_t vaddr;
		const char *site;
	} cases[] = {
		{ 0x13ff, "lib.so" },	       { 0x1400, "lib.so:fetch+0" },
		{ 0x141f, "lib.so:fetch+1f" }, { 0x1420, "lib.so" },
		{ 0x144f, "lib.so:outer+f" },  { 0x1450, "lib.so:inner+0" },
		{ 0x1460, "lib.so:outer+20" }, { 0x14bf, "lib.so:unsized+3f" },
		{ 0x14ff, "lib.so:last+3f" },  { 0x1500, "lib.so" },
	};
	for (int form = 0; form < 8; form++) {
		write_library(form & 1 ? ELFCLASS32 : ELFCLASS64,
			      form & 2 ? ELFDATA2MSB : ELFDATA2LSB,
			      form & 4 ? SHT_DYNSYM : SHT_SYMTAB);
		SCENE scene = { 0 };
		map_code(&scene, library, BUILD_ID);
		scene_start(&scene);
		for (size_t i = 0; i < ARRAY_LEN(cases); i++)
			assert_string_equal(code_at(&scene, cases[i].vaddr), cases[i].site);

		SCOPED(close_fd) int fd = -1;
		assert_ok(file_open_regular(library, &fd));
		struct build_id id = elf_file_build_id(fd);
		assert_string_equal(id.text, BUILD_ID);
	}
}

TEST(variables_with_and_without_data_mappings)
{
	static const char *const behind[][2] = { { "//anon", "anon" },
						 { "[heap]", "[heap]" },
						 { NULL, "nowhere" } };
	write_plain_library();
	for (size_t i = 0; i < ARRAY_LEN(behind); i++) {
		SCENE scene = { 0 };
		map_code(&scene, library, BUILD_ID);
		if (behind[i][0])
			map_data(&scene, behind[i][0]);
		scene_start(&scene);
		assert_string_equal(data_at(&scene, 0x308), "lib.so:table+8");
		assert_string_equal(data_at(&scene, 0x2600), "lib.so");
		assert_string_equal(data_at(&scene, 0x2618), "lib.so:seeded+8");
		assert_string_equal(data_at(&scene, 0x2700), "lib.so:huge+0");
		assert_string_equal(data_at(&scene, 0x102600), behind[i][1]);
		assert_string_equal(data_at(&scene, 0x1025ff), "lib.so:huge+ffeff");
	}
}

TEST(memory_that_replaced_a_library_has_none_of_its_names)
{
	write_plain_library();
	SCENE scene = { 0 };
	map_code(&scene, library, BUILD_ID);
	map_data(&scene, "//anon");
	scene_map(&scene, 10, PID, BASE + 0x80000, 0x83000, "//anon");
	scene_map(&scene, 20, PID, BASE, 0x103000, "//anon");
	scene_map(&scene, 20, PID, 0x1000, 0x1000, library);
	scene_start(&scene);
	assert_string_equal(data_at(&scene, 0x82700), "lib.so:huge+80000");
	assert_string_equal(scene_data(&scene, PID, 10, BASE + 0x82700), "anon");
	assert_string_equal(scene_data(&scene, PID, 20, BASE + 0x2618), "anon");
	assert_string_equal(scene_data(&scene, PID, 20, BASE + 0x3000), "anon");
	assert_string_equal(scene_data(&scene, PID, 20, 0x1308), "lib.so"); /* read as a file */
}

TEST(a_stack_that_replaced_a_library_is_no_protected_bss)
{
	write_plain_library();
	SCENE scene = { 0 };
	map_code(&scene, library, BUILD_ID);
	scene_map(&scene, 4, PID, BASE + 0x3000, 0x100000, "//anon")->flags |= MAPPING_WRITE;
	for (uint64_t i = 1; i <= 2; i++) {
		uint64_t start = BASE + 0x103000 - i * 0x40000;
		scene_map(&scene, 3 + 2 * i, PID, start, 0x40000, "//anon")->flags = 0;
		scene_map(&scene, 4 + 2 * i, PID, start + 0x1000, 0x3f000, "//anon")->flags |=
			MAPPING_WRITE;
	}
	/* The kernel leaves a gap above what it aligns for huge pages. */
	scene_map(&scene, 9, PID, BASE + 0x40000, 0x20000, "//anon")->flags |= MAPPING_WRITE;
	scene_start(&scene);
	assert_string_equal(data_at(&scene, 0x100000), "anon");
	assert_string_equal(data_at(&scene, 0xc0000), "anon");
	assert_string_equal(data_at(&scene, 0x50000), "anon");
}

TEST(another_build_is_never_used)
{
	static const struct {
		const char *recorded;
		bool same;
	} cases[] = {
		{ "", true },
		{ BUILD_ID "000000000000000000000000", true },
		{ BUILD_ID "000000000000000000000001", false },
		{ "01234567", false },
		{ "f123456789abcdef", false },
	};
	write_plain_library();
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		SCENE scene = { 0 };
		map_code(&scene, library, cases[i].recorded);
		scene_start(&scene);
		assert_string_equal(code_at(&scene, 0x1400),
				    cases[i].same ? "lib.so:fetch+0" : "lib.so");
		assert_string_equal(data_at(&scene, 0x1500), "lib.so");
		if (!cases[i].same)
			assert_one_note(&scene, "has changed since the recording");
	}
}

TEST(only_binaries_that_samples_need_are_missed)
{
	static const char *const quiet[] = { "//anon", "[vdso]", "/memfd:jit (deleted)",
					     "/dev/zero" };
	SCENE scene = { 0 };
	map_code(&scene, "/absent/program", NULL);
	scene_map(&scene, 1, PID, BASE + 0x8000, 0x1000, "/absent/data");
	scene_map(&scene, 1, PID, BASE + 0x9000, 0x1000, "/absent/idle")->flags |= MAPPING_EXEC;
	for (size_t i = 0; i < ARRAY_LEN(quiet); i++)
		scene_map(&scene, 1, PID, BASE + i, 1, quiet[i])->flags |= MAPPING_EXEC;
	scene_start(&scene);
	for (size_t i = 0; i < ARRAY_LEN(quiet); i++)
		assert_string_not_equal(code_at(&scene, i), "nowhere");
	assert_string_equal(data_at(&scene, 0x8000), "data");
	assert_string_equal(code_at(&scene, 0x1400), "program");
	assert_int_equal(resolve_code(scene.resolver, PID, 9, MODE_USER, BASE + 0x1408).vaddr,
			 0x408);
	assert_one_note(&scene, "/absent/program: No such file");
}

TEST(a_pipe_is_not_opened)
{
	unlink(library);
	assert_int_equal(mkfifo(library, 0600), 0);
	SCENE scene = { 0 };
	map_code(&scene, library, NULL);
	scene_start(&scene);
	assert_string_equal(code_at(&scene, 0x1400), "lib.so");
	assert_one_note(&scene, "not a regular file");
	unlink(library);
}

TEST(a_cut_file_gives_no_wrong_names)
{
	write_plain_library();
	for (off_t size = 0xc00; size >= 0; size -= 8) {
		assert_int_equal(truncate(library, size), 0);
		SCENE scene = { 0 };
		map_code(&scene, library, NULL);
		scene_start(&scene);
		assert_string_equal(code_at(&scene, 0x1400), "lib.so");
	}
}

TEST(files_are_found_under_symfs_and_by_any_of_their_paths)
{
	write_plain_library();
	SCENE scene = { .search.symfs = folder };
	map_code(&scene, "/absent/copy.so", BUILD_ID);
	map_code(&scene, "/lib.so (deleted)", BUILD_ID);
	scene_start(&scene);
	assert_string_equal(code_at(&scene, 0x1400), "copy.so:fetch+0");
}

static void *no_scratch(const struct trace *trace UNUSED)
{
	return NULL;
}

static struct error *scan_one_sample(const struct trace *trace UNUSED, void *scratch UNUSED,
				     size_t block UNUSED, uint64_t columns,
				     const u64_vec *changes UNUSED, batch_fn *receive,
				     void *context)
{
	SCOPED(batch_deinit) struct batch batch;
	batch_init(&batch, 0, columns, 1);
	vec_push(&batch.frames, BASE + 0x1404); /* a chain starts with the sampled instruction */
	vec_push(&batch.frames, BASE + 0x1480); /* returns from the last instruction of `outer` */
	batch_push(&batch, (uint64_t[COLUMN_COUNT]){ [COL_IP] = BASE + 0x1404,
						     [COL_PID] = PID,
						     [COL_TIME] = 9,
						     [COL_ADDR] = BASE + 0x9000 });
	return receive(context, &batch);
}

static const struct trace_format one_sample = { .scratch_create = no_scratch,
						.scratch_destroy = free,
						.scan = scan_one_sample };

TEST(saved_symbols_outlive_the_file)
{
	write_plain_library();
	SCENE scene = { 0 };
	map_code(&scene, library, NULL);
	map_data(&scene, "//anon");
	struct trace trace = { .format = &one_sample,
			       .sideband = scene.sideband,
			       .block_count = 1 };
	struct binary_set *set = binary_set_create(&scene.search, NULL);
	assert_ok(symbols_save(&trace, set, &scene.sideband));
	binary_set_destroy(set);
	assert_int_equal(scene.sideband.segments.len, 3);
	assert_int_equal(scene.sideband.symbols.len, 3);

	unlink(library);
	scene_start(&scene);
	assert_string_equal(code_at(&scene, 0x1404), "lib.so:fetch+4");
	assert_string_equal(code_at(&scene, 0x147f), "lib.so:outer+3f");
	assert_string_equal(data_at(&scene, 0x9000), "lib.so:huge+6900");
	assert_int_equal(scene.notes.set.strings.len, 0);
}

TEST(two_traces_keep_their_own_builds_of_one_path)
{
	static const char *const names[] = { "old", "new" };
	struct scene scenes[2] = { 0 };
	for (size_t i = 0; i < 2; i++) {
		map_code(&scenes[i], "/app", NULL);
		vec_push(&scenes[i].sideband.segments,
			 (struct saved_segment){ "/app", NULL, 0, 0x1000, 0x800, 0x800, PF_X });
		vec_push(&scenes[i].sideband.symbols,
			 (struct saved_symbol){ "/app", NULL, SYMBOL_FUNCTION, 0x1400, 8,
						names[i] });
	}
	scene_start(&scenes[0]);
	scenes[1].timeline = timeline_create(&scenes[1].sideband, scenes[0].set);
	scenes[1].resolver = resolver_create(scenes[1].timeline);
	struct site site = resolve_code(scenes[1].resolver, PID, 9, MODE_USER, BASE + 0x1400);
	assert_string_equal(scene_describe(&scenes[0], site), "app:new+0");
	assert_string_equal(code_at(&scenes[0], 0x1400), "app:old+0");
	scene_deinit(&scenes[1]);
	scene_deinit(&scenes[0]);
}

static int make_folder(void **state UNUSED)
{
	folder = xasprintf("%s/symbols-XXXXXX", file_temp_dir());
	if (!mkdtemp(folder))
		return -1;
	library = xasprintf("%s/lib.so", folder);
	return 0;
}

static int remove_folder(void **state UNUSED)
{
	unlink(library);
	return rmdir(folder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(functions_in_every_class_and_byte_order),
		cmocka_unit_test(variables_with_and_without_data_mappings),
		cmocka_unit_test(memory_that_replaced_a_library_has_none_of_its_names),
		cmocka_unit_test(another_build_is_never_used),
		cmocka_unit_test(only_binaries_that_samples_need_are_missed),
		cmocka_unit_test(a_pipe_is_not_opened),
		cmocka_unit_test(a_cut_file_gives_no_wrong_names),
		cmocka_unit_test(files_are_found_under_symfs_and_by_any_of_their_paths),
		cmocka_unit_test(saved_symbols_outlive_the_file),
		cmocka_unit_test(two_traces_keep_their_own_builds_of_one_path),
		cmocka_unit_test(a_stack_that_replaced_a_library_is_no_protected_bss),
	};
	return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
