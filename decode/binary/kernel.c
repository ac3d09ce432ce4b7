#include "decode/binary/kernel.h"

#include <pthread.h>

#include "base/file.h"
#include "decode/binary/locate.h"
#include "decode/elf/elf_symbols.h"
#include "decode/elf/kallsyms.h"

#define KERNEL_NAME "[kernel.kallsyms]"
#define RUNNING_LIST "/proc/kallsyms"

struct kernel {
	size_t users;
	const struct binary_search *search;
	const struct mapping *mapping; /* only while the timeline is being built */
	struct arena strings;
	const char *build_id, *release;
	const char *reference;
	uint64_t address; /* of the reference symbol; 0 if that was hidden from the recorder */

	pthread_mutex_t lock; /* for what follows: the modules share one list */
	struct kallsyms list;
	bool list_is_running;
	struct error *list_failure;
};

struct kernel_part {
	struct symbol_loader loader;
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
static const char *reference_of(const char *path, struct arena *strings)
{
	const char *name = path + strlen("[kernel.kallsyms");
	name += *name != 0;
	return *name ? arena_strndup(strings, name, strcspn(name, "]")) : "_text";
}

struct kernel *kernel_create(struct loader_context *trace)
{
	struct kernel *kernel = xmalloc(sizeof(*kernel));
	*kernel = (struct kernel){ .users = 1,
				   .search = binary_set_search(trace->set),
				   .build_id = "",
				   .reference = "_text" };
	pthread_mutex_init(&kernel->lock, NULL);
	kernel->release = arena_strdup(&kernel->strings, trace->sideband->machine.release ?: "");
	vec_for_each(mapping, &trace->sideband->mappings) {
		if (kernel->mapping || !is_kernel_itself(mapping))
			continue;
		kernel->mapping = mapping;
		kernel->address = mapping->offset;
		kernel->reference = reference_of(mapping->path, &kernel->strings);
		if (mapping->build_id && mapping->build_id[strspn(mapping->build_id, "0")])
			kernel->build_id = arena_strdup(&kernel->strings, mapping->build_id);
	}
	return kernel;
}

void kernel_release(struct kernel *kernel)
{
	if (--kernel->users)
		return;
	kallsyms_deinit(&kernel->list);
	error_free(kernel->list_failure);
	arena_deinit(&kernel->strings);
	pthread_mutex_destroy(&kernel->lock);
	free(kernel);
}

const struct mapping *kernel_mapping(const struct kernel *kernel)
{
	return kernel->mapping;
}

static struct error *find_list(struct kernel *kernel)
{
	const char *given = kernel->search->kallsyms, *id = kernel->build_id;
	bool running = *id && locate_same_build(id, kallsyms_running_build_id("/sys", "").text);
	if (given && str_eq(given, RUNNING_LIST) && *id && !running)
		return error_new(ERR_FORMAT,
				 "%s is not of the recorded kernel, whose build ID is %s", given,
				 id);
	if (given)
		return kallsyms_read(given, &kernel->list);
	if (!kernel->address)
		return error_new(ERR_FORMAT,
				 "the trace does not say where the kernel was loaded, as when "
				 "kernel.kptr_restrict hides that: give --kallsyms from that boot");

	struct error *err =
		running ? kallsyms_read(RUNNING_LIST, &kernel->list)
			: error_new(ERR_FORMAT,
				    "the recorded kernel %s: give --kallsyms or --vmlinux",
				    *id ? "is not the one that runs here" : "has no build ID");
	kernel->list_is_running = !err;
	SCOPED(free_ptr)
	char *cached = err ? locate_in_cache(kernel->search, id, "kallsyms") : NULL;
	if (!cached)
		return err;
	error_free(err);
	return kallsyms_read(cached, &kernel->list);
}

/* The list does not change once it is there. */
static struct error *need_list(struct kernel *kernel)
{
	pthread_mutex_lock(&kernel->lock);
	if (!kernel->list.entries.len && !kernel->list_failure)
		kernel->list_failure = find_list(kernel);
	pthread_mutex_unlock(&kernel->lock);
	return kernel->list_failure ? error_new(ERR_FORMAT, "%s", kernel->list_failure->message)
				    : NULL;
}

static struct error *load_from_list(struct kernel *kernel, struct symtab *table)
{
	TRY(need_list(kernel));
	uint64_t base = kernel->address ? kallsyms_address(&kernel->list, kernel->reference) : 0;
	if (kernel->address && !base)
		return error_new(
			ERR_FORMAT,
			"the list of kernel symbols lacks %s, by which the trace places it",
			kernel->reference);
	kallsyms_export(&kernel->list, "", base, table);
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
		if (locate_build(file, kernel->build_id, "%s%s%s%s", search_root(kernel->search),
				 places[i][0], kernel->release, places[i][1]))
			return true;
	return locate_by_build_id(kernel->search, kernel->build_id, LOCATE_DEBUG, file) ||
	       locate_by_build_id(kernel->search, kernel->build_id, LOCATE_BINARY, file);
}

static struct error *load_kernel(struct symbol_loader *loader, struct symtab *table)
{
	struct kernel *kernel = ((struct kernel_part *)loader)->kernel;
	SCOPED(elf_file_close) struct elf_file file = { 0 };
	if (kernel->search->vmlinux && (kernel->address || !kernel->search->kallsyms)) {
		TRY(elf_file_open(kernel->search->vmlinux, &file));
		return load_from_image(kernel, &file, table);
	}
	struct error *err = load_from_list(kernel, table);
	if (!err || kernel->search->kallsyms || !find_image(kernel, &file))
		return err;
	error_free(err);
	return load_from_image(kernel, &file, table);
}

static struct error *load_module(struct symbol_loader *loader, struct symtab *table)
{
	enum { PAGE_BYTES = 4096 };
	const struct kernel_part *part = (struct kernel_part *)loader;
	struct kernel *kernel = part->kernel;
	TRY(need_list(kernel));
	/* A module that lies elsewhere was loaded anew, and may have been rebuilt for that. */
	bool same = kallsyms_module_start(&kernel->list, part->module) - part->start < PAGE_BYTES;
	if (same && kernel->list_is_running && *part->build_id)
		same = locate_same_build(part->build_id,
					 kallsyms_running_build_id("/sys", part->module).text);
	if (!same)
		return error_new(ERR_FORMAT,
				 "the list of kernel symbols does not have the module %s as it was "
				 "recorded: give --kallsyms from that boot",
				 part->module);
	kallsyms_export(&kernel->list, part->module, part->start, table);
	return NULL;
}

static void destroy_part(void *loader)
{
	kernel_release(((struct kernel_part *)loader)->kernel);
	free(loader);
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
static struct binary *add_binary(const struct kernel *kernel, struct loader_context *trace,
				 const struct mapping *mapping, uint64_t bias)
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
		binary_set_add_private(trace->set, plain.path);
	}
	return binary_set_add(trace->set, &plain);
}

struct binary *kernel_add(struct kernel *kernel, struct loader_context *trace,
			  const struct mapping *mapping, uint64_t *bias)
{
	bool itself = is_kernel_itself(mapping);
	*bias = itself ? kernel->address : mapping->start;
	struct binary *binary = add_binary(kernel, trace, mapping, *bias);
	const char *path = binary_path(binary);
	/* perf also lists the kernel's entry trampolines and BPF programs, which are no modules. */
	if (loader_context_has_saved(trace, path) ||
	    !(itself || *path == '[' || strstr(path, ".ko")))
		return binary;
	struct kernel_part *part = xmalloc(sizeof(*part));
	*part = (struct kernel_part){
		.loader = { itself ? load_kernel : load_module, destroy_part },
		.kernel = kernel,
		.module = itself ? "" : module_name(path, &kernel->strings),
		.build_id = arena_strdup(&kernel->strings, mapping->build_id ?: ""),
		.start = mapping->start
	};
	kernel->users++;
	binary_set_loader(binary, &part->loader);
	return binary;
}
