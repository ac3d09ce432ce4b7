#include "record/sources/heap/watch_finder.h"

#include <dwarf.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/rowmap.h"
#include "decode/binary/debug_file.h"
#include "decode/elf/die_walk.h"
#include "decode/elf/elf_symbols.h"
#include "decode/name/demangle.h"
#include "decode/name/heap_wrapper.h"
#include "record/sources/heap/arguments.h"
#include "record/sources/heap/known_functions.h"

/* One use of --alloc-fn or --free-fn. */
struct request {
	const char *text;
	char *name, *bare; /* the latter has no scope */
	struct watch_spec spec;
	bool allocates;
	bool found, watched, partly_inlined;
	char *refusal; /* the first reason not to watch one of that name, or NULL */
	char *similar; /* the name with a scope that it lacks, or NULL */
};

struct answer {
	char *path;
	watch_vec watches;
};

struct watch_finder {
	VEC(struct request) requests;
	struct rowmap files; /* device, inode, size, time; the index is that in `answers` */
	VEC(struct answer) answers;
};

struct function {
	const char *name;
	GElf_Sym symbol;
};

/* One binary. */
struct search {
	const char *path;
	struct elf_file file, symbols; /* the second is open if the first has lost its own */
	struct segments segments;
	VEC(struct function) functions;
	struct known_allocators known;
	struct debug_info *dwarf; /* locked, or NULL */
	Dwarf *units;
	bool dwarf_sought, is_library, is_static;
	watch_vec *out;
};

static const struct binary_search everywhere;

static void add_requests(struct watch_finder *finder, const str_vec *texts, bool allocates)
{
	vec_for_each(text, texts) {
		struct request request = { *text, .allocates = allocates };
		error_free(watch_spec_parse(*text, allocates, &request.spec));
		request.name = xasprintf("%.*s", (int)request.spec.name_len, *text);
		const char *colon = strrchr(request.name, ':');
		request.bare = xstrdup(colon ? colon + 1 : request.name);
		request.bare[strcspn(request.bare, "<")] = '\0';
		vec_push(&finder->requests, request);
	}
}

struct watch_finder *watch_finder_create(const struct watch_options *options)
{
	struct watch_finder *finder = xcalloc(1, sizeof(*finder));
	rowmap_init(&finder->files, 4, 0);
	add_requests(finder, &options->free_fns, false);
	add_requests(finder, &options->alloc_fns, true);
	return finder;
}

void watch_finder_destroy(struct watch_finder *finder)
{
	if (!finder)
		return;
	vec_for_each(request, &finder->requests) {
		free(request->name);
		free(request->bare);
		free(request->refusal);
		free(request->similar);
	}
	vec_for_each(answer, &finder->answers) {
		free(answer->path);
		vec_deinit(&answer->watches);
	}
	vec_deinit(&finder->requests);
	vec_deinit(&finder->answers);
	rowmap_deinit(&finder->files);
	free(finder);
}

static bool search_open(struct search *search)
{
	struct error *err = elf_file_open(search->path, &search->file);
	error_free(err);
	return !err && search->file.header.e_ident[EI_CLASS] == ELFCLASS64 &&
	       arguments_knows_machine(search->file.header.e_machine);
}

static void search_close(struct search *search)
{
	if (search->dwarf)
		debug_info_unlock(search->dwarf);
	debug_info_destroy(search->dwarf);
	known_allocators_deinit(&search->known);
	vec_deinit(&search->functions);
	vec_deinit(&search->segments.list);
	elf_file_close(&search->symbols);
	elf_file_close(&search->file);
}

static bool open_debug_file(const struct search *search, enum debug_content content,
			    struct elf_file *out)
{
	static const struct recording here;
	struct wanted wanted = { &everywhere, &here, search->path,
				 .build_id = search->file.build_id.text };
	return !debug_file_has(&search->file, content) &&
	       debug_file_open(&wanted, &search->file, content, out);
}

static struct debug_info *dwarf_of(struct search *search)
{
	if (search->dwarf_sought)
		return search->dwarf;
	search->dwarf_sought = true;
	SCOPED(elf_file_close) struct elf_file debug = { 0 };
	if (open_debug_file(search, DEBUG_DWARF, &debug) ||
	    debug_file_has(&search->file, DEBUG_DWARF))
		error_free(debug_info_create(debug.elf ? &debug : &search->file, &everywhere,
					     &search->dwarf));
	if (search->dwarf)
		search->units = debug_info_lock(search->dwarf);
	return search->dwarf;
}

static void read_linkage(struct search *search)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(elf_file_section(&search->file, ".dynamic", &header), NULL);
	search->is_library = search->file.header.e_type == ET_DYN;
	search->is_static = true;
	GElf_Dyn entry;
	for (int i = 0; data && i < INT_MAX && gelf_getdyn(data, i, &entry); i++) {
		search->is_static &= entry.d_tag != DT_NEEDED;
		search->is_library &= entry.d_tag != DT_FLAGS_1 || !(entry.d_un.d_val & DF_1_PIE);
	}
	search->is_static &= !search->is_library;
}

static void read_functions(struct search *search)
{
	const struct elf_file *file = search->symbols.elf ? &search->symbols : &search->file;
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, ".symtab", &header)
				   ?: elf_file_section(file, ".dynsym", &header);
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;
	for (int i = 0; data && i < INT_MAX && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
		if (!name || symbol.st_shndx == SHN_UNDEF)
			continue;
		known_allocators_see(&search->known, name);
		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
			vec_push(&search->functions, (struct function){ name, symbol });
	}
}

/* Sets the watch's place. On ppc64 a symbol is that of a descriptor, or has two entries. */
static bool locate(const struct search *search, const GElf_Sym *symbol, struct watch *watch,
		   uint64_t *vaddr)
{
	*vaddr = symbol->st_value;
	if (search->file.header.e_machine == EM_PPC64) {
		GElf_Shdr header;
		const Elf_Data *data = elf_file_bytes(&search->file, ".opd", &header);
		if (data && *vaddr - header.sh_addr < data->d_size) {
			struct cursor in =
				elf_file_cursor(&search->file, data->d_buf, data->d_size);
			cursor_take(&in, *vaddr - header.sh_addr);
			*vaddr = cursor_u64(&in);
		}
		watch->lead = PPC64_LOCAL_ENTRY_OFFSET(symbol->st_other);
	}
	*vaddr += watch->lead;
	return segments_offset(&search->segments, *vaddr, 1, &watch->offset);
}

/* An alias adds nothing. */
static void add_watch(const struct search *search, struct watch watch)
{
	vec_for_each(other, search->out) {
		if (other->offset != watch.offset ||
		    watch_needs_return(other->action) != watch_needs_return(watch.action))
			continue;
		other->is_shimmed |= watch.is_shimmed && other->action == watch.action;
		if (other->is_shimmed && other->action != watch.action)
			*other = watch;
		return;
	}
	vec_push(search->out, watch);
}

enum form {
	FORM_WHOLE,
	FORM_CLONE,
	FORM_REST, /* its first part has been inlined, and it may return nothing */
	FORM_NO_ENTRY,
};

/* Compilers put suffixes after a dot. Rust writes "::" as two. */
static enum form split_suffix(const char *name, size_t *len)
{
	const char *dot = name + strcspn(name, ".@");
	while (*dot == '.' && dot[1] == '.')
		dot += 2 + strcspn(dot + 2, ".@");
	*len = dot - name;
	if (strstr(dot, ".cold") || strstr(dot, ".resolver"))
		return FORM_NO_ENTRY;
	if (strstr(dot, ".part"))
		return FORM_REST;
	static const char *const harmless[] = { ".lto_priv.", ".llvm.", ".__uniq.", ".localalias" };
	for (; dot && *dot == '.'; dot = strchr(dot + 1, '.')) {
		bool is_harmless = dot[1] >= '0' && dot[1] <= '9';
		for (size_t i = 0; i < ARRAY_LEN(harmless); i++)
			is_harmless |= str_starts(dot, harmless[i]);
		if (!is_harmless)
			return FORM_CLONE;
	}
	return FORM_WHOLE;
}

static void add_known(struct search *search, const struct function *function, const char *name)
{
	struct known_function known = { WATCH_MAP, .size = 2, .count = 4 };
	struct watch watch = { .operands[WATCH_COUNT].value = 1 };
	struct callee callee = { .machine = search->file.header.e_machine };
	if (!((search->is_static && (str_eq(name, "mmap") || str_eq(name, "__mmap"))) ||
	      known_function_find(&search->known, name, &known)) ||
	    !locate(search, &function->symbol, &watch, &callee.vaddr))
		return;
	watch.action = known.action;
	watch.is_shimmed = known.shim_knows && search->is_library &&
			   GELF_ST_BIND(function->symbol.st_info) != STB_LOCAL;
	const unsigned numbers[] = { known.size, known.count, known.pointer };
	for (unsigned role = 0; role < ARRAY_LEN(numbers); role++)
		if (numbers[role])
			error_free(arguments_locate(&callee, numbers[role], role,
						    &watch.operands[role]));
	add_watch(search, watch);
}

static void drop_templates(char *name)
{
	int depth = 0;
	char *out = name;
	for (; *name; name++) {
		depth += *name == '<';
		if (!depth)
			*out++ = *name;
		depth -= depth && *name == '>';
	}
	*out = '\0';
}

static bool is_meant(struct request *request, const char *name)
{
	if (str_eq(name, request->name))
		return true;
	if (*name != '_' ||
	    (!str_starts(request->bare, "operator") && !strstr(name, request->bare)))
		return false;
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	demangle(name, &text);
	SCOPED(free_ptr) char *copy = xstrdup(buffer_str(&text));
	static const char unnamed[] = "(anonymous namespace)::";
	for (char *at; !strstr(request->name, unnamed) && (at = strstr(copy, unnamed));)
		memmove(at, at + strlen(unnamed), strlen(at) - strlen(unnamed) + 1);
	if (!strchr(request->name, '<'))
		drop_templates(copy);
	SCOPED(free_ptr) char *scoped = xasprintf("::%s", request->name);
	if (!request->similar && str_ends(copy, scoped))
		request->similar = xstrdup(copy);
	return str_eq(copy, request->name);
}

static bool may_be_llvms_own(const struct search *search, const GElf_Sym *symbol)
{
	GElf_Shdr header;
	const Elf_Data *comment = elf_file_bytes(&search->file, ".comment", &header);
	return GELF_ST_BIND(symbol->st_info) == STB_LOCAL && comment &&
	       (memmem(comment->d_buf, comment->d_size, "clang", strlen("clang")) ||
		memmem(comment->d_buf, comment->d_size, "rustc", strlen("rustc")));
}

/* A pool is known by the first argument if that is a pointer, and else by `number`. */
static struct error *locate_operands(const struct callee *callee, const struct request *request,
				     uint64_t number, struct watch *watch)
{
	struct watch_operand *operands = watch->operands;
	const struct watch_spec *spec = &request->spec;
	if (!request->allocates)
		return arguments_locate(callee, spec->argument, WATCH_POINTER,
					&operands[WATCH_POINTER]);
	if (!arguments_returns_block(callee))
		return error_new(ERR_USAGE, "it returns no pointer");
	TRY(arguments_locate(callee, spec->argument, WATCH_SIZE, &operands[WATCH_SIZE]));
	if (spec->factor)
		TRY(arguments_locate(callee, spec->factor, WATCH_COUNT, &operands[WATCH_COUNT]));
	struct error *err = arguments_locate(callee, 1, WATCH_POOL, &operands[WATCH_POOL]);
	if (err || !memcmp(&operands[WATCH_POOL], &operands[WATCH_SIZE], sizeof(*operands)) ||
	    spec->factor == 1)
		operands[WATCH_POOL] = (struct watch_operand){ .value = number };
	error_free(err);
	return NULL;
}

static bool is_inlined_somewhere(Dwarf_Die *function)
{
	uint64_t how = DW_INL_not_inlined;
	die_number(function, DW_AT_inline, &how);
	return how == DW_INL_inlined || how == DW_INL_declared_inlined;
}

/* gcc calls a function inlined as soon as it has cloned it, so only a call is proof. */
static bool has_inlined_call(Dwarf_Die *unit, Dwarf_Die *function)
{
	Dwarf_Die origin, called;
	if (!die_follow(function, DW_AT_abstract_origin, &origin))
		return false;
	struct die_walk walk = { .path = { *unit } };
	for (Dwarf_Die *die = walk.path; (die = die_walk_next(&walk, die->addr != function->addr));)
		if (dwarf_tag(die) == DW_TAG_inlined_subroutine &&
		    die_follow(die, DW_AT_abstract_origin, &called) && called.addr == origin.addr)
			return true;
	return false;
}

static void add_requested(struct search *search, const struct function *function, enum form form,
			  struct request *request, uint64_t number)
{
	struct watch watch = { .action = request->allocates ? WATCH_CARVE : WATCH_UNCARVE,
			       .operands[WATCH_COUNT].value = 1 };
	struct callee callee = { .machine = search->file.header.e_machine };
	request->found = true;
	request->partly_inlined |= form == FORM_REST;
	if (form == FORM_REST || !locate(search, &function->symbol, &watch, &callee.vaddr))
		return;
	callee.convention = form == FORM_CLONE				  ? CONVENTION_CHANGED
			    : may_be_llvms_own(search, &function->symbol) ? CONVENTION_IN_DOUBT
									  : CONVENTION_KEPT;
	struct debug_scopes scopes;
	if (dwarf_of(search) && debug_info_scopes(search->dwarf, callee.vaddr, &scopes) &&
	    scopes.len)
		callee.function = &scopes.at[0];
	request->partly_inlined |=
		callee.function && has_inlined_call(&scopes.unit, callee.function);
	struct error *err = locate_operands(&callee, request, number, &watch);
	if (err && !request->refusal)
		request->refusal = xasprintf("%s in %s was not watched: %s",
					     form == FORM_CLONE ? function->name : request->name,
					     path_base(search->path), err->message);
	if (!err)
		add_watch(search, watch);
	request->watched |= !err;
	error_free(err);
}

static int compare_watches(const void *left, const void *right)
{
	const struct watch *a = left, *b = right;
	return COMPARE(a->offset, b->offset) ?: COMPARE(b->action, a->action);
}

/* Its dot is no compiler's suffix. */
static void refuse_go_function(struct watch_finder *finder, const char *name)
{
	vec_for_each(request, &finder->requests)
		if (!request->refusal && strchr(name, '.') && str_eq(name, request->name))
			request->refusal = xstrdup("Go's functions cannot be watched");
}

static void search_file(struct watch_finder *finder, const char *path, watch_vec *out)
{
	SCOPED(search_close) struct search search = { path, .out = out };
	if (str_eq(path_base(path), HEAP_SHIM_NAME) || !search_open(&search))
		return;
	elf_read_segments(&search.file, &search.segments);
	read_linkage(&search);
	if (!wrapper_binary(path))
		open_debug_file(&search, DEBUG_SYMBOLS, &search.symbols);
	read_functions(&search);
	bool has_known = known_allocators_any(&search.known), is_go = elf_file_is_go(&search.file);
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	for (size_t i = 0; (has_known || finder->requests.len) && i < search.functions.len; i++) {
		const struct function *function = &search.functions.at[i];
		if (is_go)
			refuse_go_function(finder, function->name);
		size_t len;
		enum form form = split_suffix(function->name, &len);
		name.len = 0;
		buffer_put(&name, function->name, len);
		if (has_known && form == FORM_WHOLE)
			add_known(&search, function, buffer_str(&name));
		vec_for_each(request, &finder->requests)
			if (form != FORM_NO_ENTRY && is_meant(request, buffer_str(&name)))
				add_requested(&search, function, form, request,
					      1 + request - finder->requests.at);
	}
	vec_sort(out, compare_watches);
}

const watch_vec *watch_finder_find(struct watch_finder *finder, const char *path)
{
	static const watch_vec none;
	struct stat status;
	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return &none;
	uint64_t changed = status.st_mtim.tv_sec * UINT64_C(1000000000) + status.st_mtim.tv_nsec;
	size_t index = rowmap_intern(&finder->files, (uint64_t[]){ status.st_dev, status.st_ino,
								   status.st_size, changed });
	if (index == finder->answers.len) {
		vec_push(&finder->answers, (struct answer){ .path = xstrdup(path) });
		search_file(finder, path, &vec_last(&finder->answers)->watches);
	}
	return &finder->answers.at[index].watches;
}

static bool has_inline_function(struct debug_info *info, Dwarf *dwarf, const char *name)
{
	Dwarf_Die unit;
	for (Dwarf_CU *cu = NULL; !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &unit, NULL);) {
		struct die_walk walk = { .path = { debug_info_entries(info, unit) } };
		for (Dwarf_Die *die = die_walk_next(&walk, true); die;
		     die = die_walk_next(&walk, dwarf_tag(die) == DW_TAG_namespace))
			if (dwarf_tag(die) == DW_TAG_subprogram && is_inlined_somewhere(die) &&
			    str_eq(die_text(die, DW_AT_name) ?: "", name))
				return true;
	}
	return false;
}

static bool was_inlined(const struct watch_finder *finder, const struct request *request)
{
	vec_for_each(answer, &finder->answers) {
		SCOPED(search_close) struct search search = { .path = answer->path };
		if (!wrapper_binary(answer->path) && search_open(&search) && dwarf_of(&search) &&
		    has_inline_function(search.dwarf, search.units, request->bare))
			return true;
	}
	return false;
}

#define INLINE_REMEDY "mark it __attribute__((noinline)), or use MEMREC_ALLOC and MEMREC_FREE"

static void explain(const struct watch_finder *finder, const struct request *request,
		    struct notes *notes)
{
	SCOPED(free_ptr)
	char *option =
		xasprintf("--%s-fn %s", request->allocates ? "alloc" : "free", request->text);
	if (request->refusal)
		notes_add(notes, "%s: %s", option, request->refusal);
	if (request->partly_inlined && request->watched)
		notes_add(notes,
			  "%s: some of its calls were inlined, and are missing: " INLINE_REMEDY,
			  option);
	if (request->watched || request->refusal)
		return;
	if (request->similar)
		notes_add(notes, "%s: no function has that name; did you mean %s?", option,
			  request->similar);
	else if (request->found || was_inlined(finder, request))
		notes_add(notes,
			  "%s: the function was inlined, so there is no call to "
			  "watch: " INLINE_REMEDY,
			  option);
	else
		notes_add(notes,
			  "%s: found no such function in the command or its libraries; it may "
			  "be a macro, or inlined, or its symbol stripped",
			  option);
}

void watch_finder_explain(const struct watch_finder *finder, struct notes *notes)
{
	for (size_t i = 0; finder->answers.len && i < finder->requests.len; i++)
		explain(finder, &finder->requests.at[i], notes);
}
