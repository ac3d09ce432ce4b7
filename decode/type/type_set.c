#include "decode/type/type_set.h"

#include <pthread.h>

#include "base/rowmap.h"
#include "decode/binary/debug_info.h"
#include "decode/type/access.h"

/* One binary's. The lock of its debug_info guards the rest. */
struct binary_types {
	struct debug_info *info;
	struct type_pool *pool;
	struct rowmap analysed; /* symbols */
	struct rowmap accesses; /* from an instruction's address to its index in `places` */
	VEC(struct place) places;
};

struct type_set {
	struct binary_set *binaries;
	struct notes *notes;
	pthread_mutex_t lock;
	VEC(struct binary_types *) by_binary; /* NULL until needed */
};

struct type_set *type_set_create(struct binary_set *binaries, struct notes *notes)
{
	struct type_set *set = xcalloc(1, sizeof(*set));
	set->binaries = binaries;
	set->notes = notes;
	pthread_mutex_init(&set->lock, NULL);
	return set;
}

void type_set_destroy(struct type_set *set)
{
	if (!set)
		return;
	vec_for_each(types, &set->by_binary) {
		if (!*types)
			continue;
		type_pool_destroy((*types)->pool);
		rowmap_deinit(&(*types)->analysed);
		rowmap_deinit(&(*types)->accesses);
		vec_deinit(&(*types)->places);
		free(*types);
	}
	vec_deinit(&set->by_binary);
	pthread_mutex_destroy(&set->lock);
	free(set);
}

/* NULL if the binary has no DWARF. */
static struct binary_types *lock_types(struct type_set *set, uint32_t binary)
{
	struct debug_info *info = binary_debug_info(binary_set_get(set->binaries, binary));
	if (!info)
		return NULL;
	Dwarf *dwarf = debug_info_lock(info);
	pthread_mutex_lock(&set->lock);
	while (set->by_binary.len <= binary)
		vec_push(&set->by_binary, NULL);
	struct binary_types *types = set->by_binary.at[binary];
	if (!types) {
		types = set->by_binary.at[binary] = xcalloc(1, sizeof(*types));
		types->info = info;
		types->pool = type_pool_create(info, dwarf);
		rowmap_init(&types->analysed, 1, 0);
		rowmap_init(&types->accesses, 1, 0);
	}
	pthread_mutex_unlock(&set->lock);
	return types;
}

static void unlock_types(struct binary_types **types)
{
	if (*types)
		debug_info_unlock((*types)->info);
}

struct place type_set_static(struct type_set *set, uint32_t binary, uint64_t vaddr, uint64_t *left)
{
	SCOPED(unlock_types) struct binary_types *types = lock_types(set, binary);
	return types ? type_pool_static(types->pool, vaddr, left) : (struct place){ 0 };
}

struct srcline_frame type_set_declaration(struct type_set *set, uint32_t binary, uint64_t vaddr)
{
	SCOPED(unlock_types) struct binary_types *types = lock_types(set, binary);
	return types ? type_pool_declaration(types->pool, vaddr) : (struct srcline_frame){ 0 };
}

const struct type *type_set_named(struct type_set *set, uint32_t binary, const char *name)
{
	SCOPED(unlock_types) struct binary_types *types = lock_types(set, binary);
	return types ? type_pool_named(types->pool, name) : NULL;
}

static struct error *analyse(struct binary_types *types, struct binary *binary, struct site code)
{
	SCOPED(disassembly_deinit) struct disassembly function = { 0 };
	TRY(disassemble(binary, code.symbol, code.vaddr, &function));
	SCOPED(free_ptr)
	struct place *places = xcalloc(function.instructions.len + 1, sizeof(*places));
	access_find_places(types->info, types->pool, &function, places);
	for (size_t i = 0; i < function.instructions.len; i++) {
		uint64_t key[] = { function.instructions.at[i].vaddr };
		if (places[i].type && rowmap_intern(&types->accesses, key) == types->places.len)
			vec_push(&types->places, places[i]);
	}
	return NULL;
}

struct place type_set_accessed(struct type_set *set, struct site code)
{
	SCOPED(unlock_types)
	struct binary_types *types = code.symbol == SITE_NONE ? NULL : lock_types(set, code.binary);
	if (!types)
		return (struct place){ 0 };
	struct binary *binary = binary_set_get(set->binaries, code.binary);
	size_t known = types->analysed.len;
	if (!binary_instruction_set(binary)) {
		notes_add(set->notes,
			  "only globals have types: heap and stack data need x86-64 or arm64 code");
	} else if (rowmap_intern(&types->analysed, &(uint64_t){ code.symbol }) == known) {
		struct error *err = analyse(types, binary, code);
		if (err)
			notes_add(set->notes, "no types for heap and stack data: %s", err->message);
		error_free(err);
	}
	size_t index = rowmap_find(&types->accesses, &code.vaddr);
	return index == ROWMAP_ABSENT ? (struct place){ 0 } : types->places.at[index];
}
