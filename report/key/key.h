/* Sort keys: the properties by which samples can be grouped.
 *
 * A key turns each sample into a value of one or two integers, and turns a value into text only for
 * rows that are shown. The same value means the same thing in every input. A value whose first word
 * is VALUE_UNKNOWN is not known. keys.c lists them all; each file beside it has one family. */
#pragma once

#include "base/buffer.h"
#include "base/cli/suggest.h"
#include "decode/code/disassembly.h"
#include "decode/type/type.h"
#include "report/dataset/slice.h"

enum { KEY_MOST_WORDS = 2 };

/* Where a key writes its values: row i's first word is at[i * stride]. */
struct key_out {
	uint64_t *at;
	size_t stride;
};

struct key;
typedef void key_fill_fn(const struct key *key, struct slice *slice, struct key_out out);
typedef void key_label_fn(const struct key *key, struct dataset *dataset, const uint64_t *value,
			  struct buffer *out);

struct key {
	const char *name, *alias; /* the alias may be NULL */
	const char *heading, *help;
	uint64_t needs; /* BIT() of each column that `fill` reads */
	bool two_words;
	unsigned param; /* tells apart keys that share their functions */
	key_fill_fn *fill;
	key_label_fn *label; /* NULL if the value is a plain number */
	/* Orders known values whose names are too long to be spelled out for that; or NULL. */
	int (*compare)(const struct key *key, struct dataset *dataset, uint64_t a, uint64_t b);
};

/* In the order of --help. Code names a key as &keys[KEY_SYM]. */
/* clang-format off */
enum key_id {
	KEY_MEM, KEY_SOURCE, KEY_OP, KEY_SNOOP, KEY_CONTENTION, KEY_TLB, KEY_LOCKED, KEY_BLOCKED,
	KEY_HOPS, KEY_REGION, KEY_PREFETCHED, KEY_ACTIVITY, KEY_ADDR_KIND, KEY_MISS_KIND,
	KEY_ACCESS_SIZE, KEY_STRIDE, KEY_LOCAL_WEIGHT,
	KEY_INS_LAT, KEY_P_STAGE_CYC, KEY_RETIRE_LAT, KEY_SYM, KEY_SYMOFF, KEY_SRCLINE, KEY_SYMLINE,
	KEY_SRCFILE, KEY_INLINE, KEY_DSO, KEY_CALLER, KEY_CALLERS, KEY_DATA, KEY_OBJECT, KEY_ALLOC, KEY_VAR,
	KEY_TYPE, KEY_FIELD, KEY_TYPE_SIZE, KEY_SYMBOL_DADDR, KEY_DSO_DADDR, KEY_ADDR,
	KEY_DCACHELINE, KEY_PAGE, KEY_HUGEPAGE, KEY_PHYS_DADDR, KEY_DATA_PAGE_SIZE, KEY_COMM, KEY_PID, KEY_TID,
	KEY_CGROUP, KEY_CPU, KEY_NODE, KEY_SOCKET, KEY_TIME, KEY_ELAPSED, KEY_FILE, KEY_COUNT
};
/* clang-format on */

extern const struct key keys[KEY_COUNT];
void key_list(struct words *out);

/* NULL if there is none. Letter case does not matter. */
const struct key *key_find(const char *name);
/* The key's name or its alias, whichever `typed` is. */
const char *key_spelling(const struct key *key, const char *typed);

static inline size_t key_words(const struct key *key)
{
	return 1 + key->two_words;
}

/* Whether the key reads no latency, and the time only to find code in the timeline. */
static inline bool key_allows_sums(const struct key *key)
{
	return key->needs == CODE_COLUMNS || !(key->needs & (BIT(COL_TIME) | BIT(COL_WEIGHT1)));
}

/* Appends the value's text. False, with nothing appended, if it is not known. */
bool key_put_label(const struct key *key, struct dataset *dataset, const uint64_t *value,
		   struct buffer *out);
/* The same, copied to the arena; NULL if it is not known. */
const char *key_keep_label(const struct key *key, struct dataset *dataset, const uint64_t *value,
			   struct arena *arena);
/* Whether values are IDs of things with names, so that their numbers mean nothing to a reader. */
bool key_has_names(const struct key *key);
/* For such a key: the name that a value's first word stands for, which lasts as long as the dataset
 * and the arena; or NULL if it is not known. */
const char *key_name_of(const struct key *key, struct dataset *dataset, uint64_t word,
			struct arena *arena);
/* An order of all values that depends neither on IDs nor on how threads ran. */
int key_compare(const struct key *key, struct dataset *dataset, const uint64_t *a,
		const uint64_t *b);

/* sample.c: what a sample carries itself. */
key_fill_fn fill_column, fill_nonzero_column, fill_comm, fill_latency, fill_file;
key_fill_fn fill_cpu_place, fill_address, fill_line, fill_page, fill_huge_page, fill_stride,
	fill_cgroup;
key_label_fn label_hex, label_name, label_size, label_yes_no, label_stride;
key_label_fn label_activity, label_addr_kind, label_miss_kind;

/* time.c: when. `time` is by the recording's clock, and `elapsed` from the start of each file's
 * run, which needs sweep_find_times(). */
key_fill_fn fill_time, fill_elapsed;
key_label_fn label_time;
/* From nanoseconds, with 1 to 9 decimals, which are not rounded. */
void put_seconds(uint64_t time, unsigned decimals, struct buffer *out);
/* What people get for `time`: `elapsed`, with a unit so that --time cannot mistake it. */
extern const struct key time_for_people;

static inline bool key_is_time(const struct key *key)
{
	return key->fill == fill_time || key->fill == fill_elapsed;
}

/* line.c: cache lines that threads share. */
#define LINE_COLUMNS (DATA_COLUMNS | BIT(COL_PHYS_ADDR) | BIT(COL_ADDR_KIND) | BIT(COL_ACTIVITY))
key_fill_fn fill_line_identity, fill_line_size, fill_contention;
/* The identity, which is unknown for other samples. */
key_fill_fn fill_contended_line;
key_label_fn label_contention;
/* For a value of `contention`, which is unknown for a timer's sample. */
bool is_contention(uint64_t value);
uint64_t size_of_line(const uint64_t *identity);
/* The first word is the same for all of a shared file or segment, and unknown for private memory.
 */
key_fill_fn fill_shared_memory;

struct shared_memory_use {
	const char *path;
	bool writable;
};

struct shared_memory_use shared_memory_use_of(struct dataset *dataset, const uint64_t *value);

/* caller.c: from call chains. */
key_fill_fn fill_caller, fill_callers;
key_label_fn label_callers;
int compare_chains(const struct key *key, struct dataset *dataset, uint64_t a, uint64_t b);

/* memory.c: what data_src says. */
key_fill_fn fill_place, fill_aspect, fill_power7_source, fill_prefetched;
key_label_fn label_place, label_aspect, label_power7_source;

/* object.c: what data belongs to. The values are names. */
key_fill_fn fill_alloc, fill_object;
/* The label of `object` that goes with one of `data`; other texts, and NULL, stay as they are. */
const char *object_of_data(struct dataset *dataset, const char *data);

/* srcline.c: from DWARF's lines. `param` says which part. */
enum key_srcline_part { SRCLINE_LINE, SRCLINE_OWN_LINE, SRCLINE_FILE, SRCLINE_INLINE };
key_fill_fn fill_srcline_place;

/* type.c: from DWARF's types. `param` says which part. */
enum key_type_part {
	TYPE_PART_NAME,
	TYPE_PART_FIELD,
	TYPE_PART_OWN_FIELD,
	TYPE_PART_SIZE,
	TYPE_PART_PLACE
};
#define TYPE_COLUMNS (SITE_COLUMNS | ADDRESS_COLUMNS | BIT(COL_EXACT_IP))
key_fill_fn fill_type;
/* For a view that was not asked for fields: it reads no runtime's DWARF, and misses none. */
extern const struct key own_field_key;
/* Its values mean nothing outside memrep, so it is not among the keys that users can sort by. */
extern const struct key place_key;
/* What the two words of a TYPE_PART_PLACE stand for. */
struct place place_of_value(const uint64_t *value);

/* The place in a global or static variable, which the address alone tells. */
struct place place_of_variable(struct slice *slice, struct site data);

/* type_hint.c: whether a sample may be in a struct that it does not count for. The second
 * word is a size that its variable or block does not exceed. */
enum type_hint {
	HINT_NONE,
	HINT_ADDRESS, /* it is in a variable of known type */
	/* It is the runtime's or the compiler's own business, such as a relocation or a spill. */
	HINT_INCIDENTAL,
};
key_fill_fn fill_type_hint;

/* symbol.c: names for addresses. `param` says which address. */
enum key_address { OF_CODE, OF_DATA };
key_fill_fn fill_binary, fill_symbol, fill_variable, fill_symbol_offset;
key_label_fn label_binary, label_symbol, label_symbol_offset;
/* These take a value of `sym` or `var`, or the first word of one with an offset. The first is
 * false, with nothing appended, if there is no name. */
bool put_symbol_name(struct dataset *dataset, uint64_t value, struct buffer *out);
/* The name as its binary has it; NULL if the key's value is no symbol. */
const char *raw_symbol_name(const struct key *key, struct dataset *dataset, uint64_t value);
int compare_symbol_values(struct dataset *dataset, uint64_t a, uint64_t b);
/* The value that fill_symbol() gives for a site. */
uint64_t symbol_value(struct site site);
/* The same for fill_variable(). */
uint64_t variable_value(struct site site);
/* The value of `var` that stands for a whole binary. */
uint64_t binary_value(uint64_t binary);
/* The same for fill_srcline_place(). */
uint64_t srcline_place_value(const struct key *key, struct dataset *dataset, struct site site);
/* Whether an inlined frame is of a language's own library, or of no known line. */
struct srcline_frame;
bool frame_is_of_library(const struct srcline_frame *frame);
/* Of a value of `symoff`: its innermost source line outside a language's own library, or else its
 * outermost; NULL if it has none. */
const char *user_line_of(struct dataset *dataset, const uint64_t *value, struct arena *arena);
/* The value of `symoff` for a site, and the reverse. */
void instruction_value(struct site site, uint64_t *value);
struct site site_of_instruction(const uint64_t *value);
/* Makes `out` the function that holds a value of `symoff`, unless it is already, or else empty. It
 * starts as zeros, and serves values with one first word, which stands for the symbol or binary.
 * The second is the instruction's address. */
void decode_function_of(struct dataset *dataset, const uint64_t *value, struct disassembly *out);

/* Where the function of a value of `symoff` that has no symbol ends, as that value's second word.
 * Without an unwind entry to say so, it takes in all up to the next function that has one. */
uint64_t unnamed_function_end(struct dataset *dataset, const uint64_t *value);

/* The bytes that a value of `stride` stands for. */
static inline int64_t stride_of_value(uint64_t value)
{
	return (int64_t)(value ^ BIT(63));
}
