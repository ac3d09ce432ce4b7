#include "decode/type/type_set.h"

#include <pthread.h>

#include "base/rowmap.h"
#include "decode/binary/debug_info.h"
#include "decode/type/access.h"

/* One binary's. The lock of its debug_info guards the rest. */
struct shelf {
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
	VEC(struct shelf *) shelves; /* by binary; NULL until needed */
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
	vec_for_each(shelf, &set->shelves) {
		if (!*shelf)
			continue;
		type_pool_destroy((*shelf)->pool);
		rowmap_deinit(&(*shelf)->analysed);
		rowmap_deinit(&(*shelf)->accesses);
		vec_deinit(&(*shelf)->places);
		free(*shelf);
	}
	vec_deinit(&set->shelves);
	pthread_mutex_destroy(&set->lock);
	free(set);
}

/* NULL if the binary has no DWARF. */
static struct shelf *lock_shelf(struct type_set *set, uint32_t binary)
{
	struct debug_info *info = binary_debug_info(binary_set_get(set->binaries, binary));
	if (!info)
		return NULL;
	Dwarf *dwarf = debug_info_lock(info);
	pthread_mutex_lock(&set->lock);
	while (set->shelves.len <= binary)
		vec_push(&set->shelves, NULL);
	struct shelf *shelf = set->shelves.at[binary];
	if (!shelf) {
		shelf = set->shelves.at[binary] = xcalloc(1, sizeof(*shelf));
		shelf->info = info;
		shelf->pool = type_pool_create(info, dwarf);
		rowmap_init(&shelf->analysed, 1, 0);
		rowmap_init(&shelf->accesses, 1, 0);
	}
	pthread_mutex_unlock(&set->lock);
	return shelf;
}

static void unlock_shelf(struct shelf **shelf)
{
	if (*shelf)
		debug_info_unlock((*shelf)->info);
}

struct place type_set_static(struct type_set *set, uint32_t binary, uint64_t vaddr, uint64_t *left)
{
	SCOPED(unlock_shelf) struct shelf *shelf = lock_shelf(set, binary);
	return shelf ? type_pool_static(shelf->pool, vaddr, left) : (struct place){ 0 };
}

struct srcline_frame type_set_declaration(struct type_set *set, uint32_t binary, uint64_t vaddr)
{
	SCOPED(unlock_shelf) struct shelf *shelf = lock_shelf(set, binary);
	return shelf ? type_pool_declaration(shelf->pool, vaddr) : (struct srcline_frame){ 0 };
}

const struct type *type_set_named(struct type_set *set, uint32_t binary, const char *name)
{
	SCOPED(unlock_shelf) struct shelf *shelf = lock_shelf(set, binary);
	return shelf ? type_pool_named(shelf->pool, name) : NULL;
}

static struct error *analyse(struct shelf *shelf, struct binary *binary, uint32_t symbol)
{
	SCOPED(x86_function_deinit) struct x86_function function = { 0 };
	TRY(x86_decode(binary, symbol, &function));
	SCOPED(free_ptr)
	struct place *places = xcalloc(function.instructions.len + 1, sizeof(*places));
	access_find_places(shelf->info, shelf->pool, &function, places);
	for (size_t i = 0; i < function.instructions.len; i++) {
		uint64_t key[] = { function.instructions.at[i].vaddr };
		if (places[i].type && rowmap_intern(&shelf->accesses, key) == shelf->places.len)
			vec_push(&shelf->places, places[i]);
	}
	return NULL;
}

struct place type_set_accessed(struct type_set *set, struct site code)
{
	SCOPED(unlock_shelf)
	struct shelf *shelf = code.symbol == SITE_NONE ? NULL : lock_shelf(set, code.binary);
	if (!shelf)
		return (struct place){ 0 };
	struct binary *binary = binary_set_get(set->binaries, code.binary);
	size_t known = shelf->analysed.len;
	if (!binary_is_x86_64(binary)) {
		notes_add(set->notes,
			  "only globals have types: heap and stack data need x86-64 code");
	} else if (rowmap_intern(&shelf->analysed, &(uint64_t){ code.symbol }) == known) {
		struct error *err = analyse(shelf, binary, code.symbol);
		if (err)
			notes_add(set->notes, "no types for heap and stack data: %s", err->message);
		error_free(err);
	}
	size_t index = rowmap_find(&shelf->accesses, &code.vaddr);
	return index == ROWMAP_ABSENT ? (struct place){ 0 } : shelf->places.at[index];
}
