#include "decode/name/name_clash.h"

#include <pthread.h>

#include "decode/binary/file_match.h"
#include "decode/name/demangle.h"
#include "decode/name/heap_wrapper.h"

struct named {
	uint32_t binary, symbol;
	const char *path; /* of a source file */
	size_t previous;  /* of that name, counted from 1 */
};

struct index {
	struct strset names;
	u64_vec last; /* by name: a thing, counted from 1 */
	VEC(struct named) things;
	u64_vec listed; /* binaries */
	void (*list)(struct index *index, struct binary *binary);
};

struct name_clashes {
	struct binary_set *set;
	pthread_mutex_t lock;
	struct index files, variables;
};

static void add(struct index *index, const char *name, struct named thing)
{
	size_t id = strset_id(&index->names, name, strlen(name));
	while (index->last.len <= id)
		vec_push(&index->last, 0);
	thing.previous = index->last.at[id];
	vec_push(&index->things, thing);
	index->last.at[id] = index->things.len;
}

static void list_files(struct index *index, struct binary *binary)
{
	SCOPED(strset_deinit) struct strset paths = { 0 };
	if (binary_status(binary).dwarf_path)
		srcfile_list(binary, &paths);
	vec_for_each(path, &paths.strings)
		add(index, path_base(*path),
		    (struct named){ binary_id(binary), .path = strset_keep(&index->names, *path) });
}

static void list_variables(struct index *index, struct binary *binary)
{
	const struct symtab *table = binary_symtab(binary);
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	for (uint32_t i = 0; i < table->symbols.len; i++) {
		if (table->symbols.at[i].kind != SYMBOL_VARIABLE)
			continue;
		name.len = 0;
		demangle(table->symbols.at[i].name, &name);
		add(index, buffer_str(&name), (struct named){ binary_id(binary), .symbol = i });
	}
}

struct name_clashes *name_clashes_create(struct binary_set *set)
{
	struct name_clashes *clashes = xmalloc(sizeof(*clashes));
	*clashes = (struct name_clashes){ set, .files.list = list_files,
					  .variables.list = list_variables };
	pthread_mutex_init(&clashes->lock, NULL);
	return clashes;
}

static void index_deinit(struct index *index)
{
	strset_deinit(&index->names);
	vec_deinit(&index->last);
	vec_deinit(&index->things);
	vec_deinit(&index->listed);
}

void name_clashes_destroy(struct name_clashes *clashes)
{
	if (!clashes)
		return;
	index_deinit(&clashes->files);
	index_deinit(&clashes->variables);
	pthread_mutex_destroy(&clashes->lock);
	free(clashes);
}

/* Reading every library that a process maps would take long. A system's count only where the trace
 * has saved their names, which it does for those that samples touched. */
static bool is_users(struct binary *binary)
{
	if (binary_kind(binary) != BINARY_FILE || wrapper_binary(binary_path(binary)))
		return false;
	enum binary_state state = binary_status(binary).state;
	return state == BINARY_SAVED ||
	       (state == BINARY_FOUND && !is_system_path(binary_path(binary)));
}

static void list_once(struct index *index, struct binary *binary)
{
	if (u64_vec_has(&index->listed, binary_id(binary)))
		return;
	vec_push(&index->listed, binary_id(binary));
	index->list(index, binary);
}

static bool is_compared(const struct name_clashes *clashes, uint32_t own, uint32_t other)
{
	struct binary *binary = binary_set_get(clashes->set, other);
	return own == other || (is_users(binary) &&
				!str_eq(path_base(binary_path(binary)),
					path_base(binary_path(binary_set_get(clashes->set, own)))));
}

typedef VEC(struct named) named_vec;

static void find(struct name_clashes *clashes, struct index *index, uint32_t binary,
		 const char *name, named_vec *found)
{
	pthread_mutex_lock(&clashes->lock);
	if (!index->listed.len)
		for (uint32_t id = 0; id < binary_set_count(clashes->set); id++)
			if (is_users(binary_set_get(clashes->set, id)))
				list_once(index, binary_set_get(clashes->set, id));
	list_once(index, binary_set_get(clashes->set, binary));
	size_t id = strset_find(&index->names, name);
	for (size_t at = id < index->last.len ? index->last.at[id] : 0; at;
	     at = index->things.at[at - 1].previous)
		if (is_compared(clashes, binary, index->things.at[at - 1].binary))
			vec_push(found, index->things.at[at - 1]);
	pthread_mutex_unlock(&clashes->lock);
}

const char *path_end_unlike(const char *path, const char *other)
{
	if (str_eq(path, other))
		return path_base(path);
	const char *at = path + strlen(path), *theirs = other + strlen(other);
	while (at > path && theirs > other && at[-1] == theirs[-1])
		at--, theirs--;
	at -= at > path;
	while (at > path && at[-1] != '/')
		at--;
	return at;
}

void name_clash_put_file(struct name_clashes *clashes, uint32_t binary,
			 const struct srcline_frame *frame, struct buffer *out)
{
	SCOPED(free_ptr) char *path = srcfile_path(frame->folder, frame->file);
	const char *end = path_base(path);
	SCOPED(vec_release) named_vec found = { 0 };
	find(clashes, &clashes->files, binary, end, &found);
	vec_for_each(other, &found)
		end = MIN(end, path_end_unlike(path, other->path));
	buffer_puts(out, end);
}

void name_clash_list_variables(struct name_clashes *clashes, uint32_t binary, uint32_t symbol,
			       site_vec *others)
{
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	demangle(binary_symbol(binary_set_get(clashes->set, binary), symbol)->name, &name);
	SCOPED(vec_release) named_vec found = { 0 };
	find(clashes, &clashes->variables, binary, buffer_str(&name), &found);
	vec_for_each(other, &found)
		if (other->binary != binary || other->symbol != symbol)
			vec_push(others,
				 (struct site){ .binary = other->binary, .symbol = other->symbol });
}
