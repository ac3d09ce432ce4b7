#include "decode/binary/kernel.h"

#include "decode/binary/binary_private.h"
#include "decode/elf/elf_symbols.h"

#define KERNEL_NAME "[kernel.kallsyms]"
#define RUNNING_LIST "/proc/kallsyms"

struct kernel {
	struct binary_set *set;
	const struct mapping *mapping; /* only while the timeline is being built */
	const char *build_id, *release;
	const char *reference;
	uint64_t address; /* of the reference symbol; 0 if that was hidden from the recorder */
	struct kernel_list list;
};

struct kernel_part {
	struct kernel *kernel;
	const char *module, *build_id; /* the former is "" for the kernel itself */
	uint64_t start;
};

static bool is_kernel_itself(const struct mapping *mapping)
{
	return mapping->flags & MAPPING_KERNEL && mapping->path &&
	       str_starts(mapping->path, "[kernel.kallsyms");
}

/* "[kernel.kallsyms]_text", or from old versions of perf "[kernel.kallsyms._text]". */
static const char *reference_of(const char *path, struct strset *strings)
{
	const char *name = path + strlen("[kernel.kallsyms");
	name += *name != 0;
	return *name ? strset_keep_n(strings, name, strcspn(name, "]")) : "_text";
}

static struct kernel *add_kernel(struct binary_set *set)
{
	struct kernel *kernel = arena_alloc(&set->arena, sizeof(*kernel));
	*kernel = (struct kernel){ set, .build_id = "", .reference = "_text" };
	kernel->release = set->recording->machine.release;
	pthread_mutex_init(&kernel->list.lock, NULL);
	vec_push(&set->kernel_lists, &kernel->list);
	return kernel;
}

struct kernel *kernel_create(struct binary_set *set, const struct sideband *sideband)
{
	struct kernel *kernel = set->kernel = set->kernel ?: add_kernel(set);
	kernel->mapping = NULL;
	vec_for_each(mapping, &sideband->mappings) {
		if (kernel->mapping || !is_kernel_itself(mapping))
			continue;
		kernel->mapping = mapping;
		kernel->address = mapping->offset;
		kernel->reference = reference_of(mapping->path, &set->strings);
		if (mapping->build_id && mapping->build_id[strspn(mapping->build_id, "0")])
			kernel->build_id = strset_keep(&set->strings, mapping->build_id);
	}
	return kernel;
}

const struct mapping *kernel_mapping(const struct kernel *kernel)
{
	return kernel->mapping;
}

static struct error *find_list(struct kernel *kernel)
{
	const char *given = kernel->set->search.kallsyms, *id = kernel->build_id;
	bool running = *id && locate_same_build(id, kallsyms_running_build_id("/sys", "").text);
	if (given && str_eq(given, RUNNING_LIST) && *id && !running)
		return error_new(ERR_FORMAT,
				 "%s is not of the recorded kernel, whose build ID is %s", given,
				 id);
	if (given)
		return kallsyms_read(given, &kernel->list.symbols);
	if (!kernel->address)
		return error_new(ERR_FORMAT,
				 "the trace does not say where the kernel was loaded, as when "
				 "kernel.kptr_restrict hides that: give --kallsyms from that boot");

	struct error *err =
		running ? kallsyms_read(RUNNING_LIST, &kernel->list.symbols)
			: error_new(ERR_FORMAT,
				    "the recorded kernel %s: give --kallsyms or --vmlinux",
				    *id ? "is not the one that runs here" : "has no build ID");
	kernel->list.is_running = !err;
	SCOPED(free_ptr)
	char *cached = err ? locate_in_cache(&kernel->set->search, id, "kallsyms") : NULL;
	if (!cached)
		return err;
	error_free(err);
	return kallsyms_read(cached, &kernel->list.symbols);
}

/* The list does not change once it is there. */
static struct error *need_list(struct kernel *kernel)
{
	pthread_mutex_lock(&kernel->list.lock);
	if (!kernel->list.symbols.entries.len && !kernel->list.failure)
		kernel->list.failure = find_list(kernel);
	pthread_mutex_unlock(&kernel->list.lock);
	return kernel->list.failure ? error_new(ERR_FORMAT, "%s", kernel->list.failure->message)
				    : NULL;
}

static struct error *load_from_list(struct kernel *kernel, struct symtab *table)
{
	TRY(need_list(kernel));
	uint64_t base =
		kernel->address ? kallsyms_address(&kernel->list.symbols, kernel->reference) : 0;
	if (kernel->address && !base)
		return error_new(
			ERR_FORMAT,
			"the list of kernel symbols lacks %s, by which the trace places it",
			kernel->reference);
	kallsyms_export(&kernel->list.symbols, "", base, table);
	return NULL;
}

static struct error *load_from_image(const struct kernel *kernel, const struct elf_file *file,
				     struct symtab *table)
{
	if (*kernel->build_id && !locate_same_build(kernel->build_id, file->build_id.text))
		return error_new(ERR_FORMAT,
				 "%s is not the recorded kernel: its build ID is %s, not %s",
				 file->path, *file->build_id.text ? file->build_id.text : "missing",
				 kernel->build_id);
	if (!kernel->address)
		return error_new(ERR_FORMAT,
				 "%s cannot be placed, as the trace does not say where the kernel "
				 "was loaded: give --kallsyms from that boot",
				 file->path);
	SCOPED(symtab_deinit) struct symtab linked = { 0 };
	elf_read_symbols(file, file, &linked);
	const struct symbol *reference = NULL;
	vec_for_each(symbol, &linked.symbols)
		if (str_eq(symbol->name, kernel->reference))
			reference = symbol;
	if (!reference)
		return error_new(ERR_FORMAT, "%s lacks %s, by which the trace places the kernel",
				 file->path, kernel->reference);
	vec_for_each(symbol, &linked.symbols) {
		struct symbol moved = *symbol;
		moved.vaddr -= reference->vaddr;
		if (symbol->vaddr >= reference->vaddr)
			symtab_add(table, moved);
	}
	return NULL;
}

static bool find_image(const struct kernel *kernel, struct elf_file *file)
{
	static const char *const places[][2] = {
		{ "/usr/lib/debug/boot/vmlinux-", "" },
		{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "/lib/modules/", "/build/vmlinux" },
		{ "/boot/vmlinux-", "" },
	};
	if (!*kernel->build_id || !kernel->address)
		return false;
	for (size_t i = 0; i < ARRAY_LEN(places); i++)
		if (locate_build(file, kernel->build_id, "%s%s%s%s",
				 search_root(&kernel->set->search), places[i][0], kernel->release,
				 places[i][1]))
			return true;
	return locate_by_build_id(&kernel->set->search, kernel->build_id, LOCATE_DEBUG, file) ||
	       locate_by_build_id(&kernel->set->search, kernel->build_id, LOCATE_BINARY, file);
}

static struct error *load_kernel(void *context, struct symtab *table)
{
	struct kernel *kernel = ((struct kernel_part *)context)->kernel;
	SCOPED(elf_file_close) struct elf_file file = { 0 };
	if (kernel->set->search.vmlinux && (kernel->address || !kernel->set->search.kallsyms)) {
		TRY(elf_file_open(kernel->set->search.vmlinux, &file));
		return load_from_image(kernel, &file, table);
	}
	struct error *err = load_from_list(kernel, table);
	if (!err || kernel->set->search.kallsyms || !find_image(kernel, &file))
		return err;
	error_free(err);
	return load_from_image(kernel, &file, table);
}

static struct error *load_module(void *context, struct symtab *table)
{
	enum { PAGE_BYTES = 4096 };
	const struct kernel_part *part = context;
	struct kernel *kernel = part->kernel;
	TRY(need_list(kernel));
	/* A module that lies elsewhere was loaded anew, and may have been rebuilt for that. */
	bool same = kallsyms_module_start(&kernel->list.symbols, part->module) - part->start <
		    PAGE_BYTES;
	if (same && kernel->list.is_running && *part->build_id)
		same = locate_same_build(part->build_id,
					 kallsyms_running_build_id("/sys", part->module).text);
	if (!same)
		return error_new(ERR_FORMAT,
				 "the list of kernel symbols does not have the module %s as it was "
				 "recorded: give --kallsyms from that boot",
				 part->module);
	kallsyms_export(&kernel->list.symbols, part->module, part->start, table);
	return NULL;
}

/* From "[name]" or ".../name.ko.xz". The kernel spells a dash as an underscore. */
static const char *module_name(const char *path, struct arena *strings)
{
	const char *base = path_base(path) + (*path == '[');
	char *name = arena_strndup(strings, base, strcspn(base, ".]"));
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

/* Traces share a binary only if its own addresses mean the same in all of them. */
static struct binary *add_binary(const struct kernel *kernel, const struct mapping *mapping,
				 uint64_t bias)
{
	struct mapping plain = *mapping;
	if (is_kernel_itself(mapping))
		plain.path = KERNEL_NAME;
	if (!bias)
		plain.build_id = "";
	bool comparable = plain.build_id && *plain.build_id &&
			  (!is_kernel_itself(mapping) || str_eq(kernel->reference, "_text"));
	if (bias && !comparable && plain.path) {
		plain.build_id = "";
		binary_set_add_private(kernel->set, plain.path);
	}
	return binary_set_add(kernel->set, &plain);
}

struct binary *kernel_add(struct kernel *kernel, const struct mapping *mapping, uint64_t *bias)
{
	struct binary_set *set = kernel->set;
	bool itself = is_kernel_itself(mapping);
	*bias = itself ? kernel->address : mapping->start;
	struct binary *binary = add_binary(kernel, mapping, *bias);
	const char *path = binary_path(binary);
	/* perf also lists the kernel's entry trampolines and BPF programs, which are no modules. */
	if (binary_set_has_saved(set, path) || !binary_takes_loader(binary) ||
	    !(itself || *path == '[' || strstr(path, ".ko")))
		return binary;
	struct kernel_part *part = arena_alloc(&set->arena, sizeof(*part));
	*part = (struct kernel_part){ .kernel = kernel,
				      .module = itself ? "" : module_name(path, &set->arena),
				      .build_id =
					      arena_strdup(&set->arena, mapping->build_id ?: ""),
				      .start = mapping->start };
	vec_push(&binary->loaders,
		 (struct symbol_loader){ itself ? load_kernel : load_module, part });
	return binary;
}
